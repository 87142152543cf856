"""What every lab provides. The runner, the chat loop and the report know labs only through this."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from drybench.hashing import digest
from drybench.labs.display import display_table
from drybench.labs.views import Text, View
from drybench.sandbox.confined import Sandboxes
from drybench.sandbox.workers import Workers
from drybench.settings import Settings

DO_NOTHING = "do-nothing"

Request = dict[str, Any]
Scores = dict[str, float | None]


@dataclass(frozen=True)
class Task:
    """One hidden truth. Agents see neither its id nor this object."""

    id: str
    content: dict[str, Any]
    """JSON values: everything that determines the brief, the experiments and the scores."""
    info: dict[str, Any] = field(default_factory=dict)
    """JSON values for tables and pages (origin, tier, size, real names). They change no episode and no score."""

    @cached_property
    def hash(self) -> str:
        return digest(self.content)


@dataclass(frozen=True)
class TaskSet:
    tasks: Sequence[Task]
    rejected: Mapping[str, str] = field(default_factory=dict)
    """The reason why each input that is not a task was left out."""


@dataclass(frozen=True)
class Workshop:
    """What a lab may use while it makes tasks."""

    downloads: Path
    workers: Workers
    sandboxes: Sandboxes = field(default_factory=Sandboxes)


class Source(Settings):
    """The settings of a benchmark that choose its tasks."""

    source: str = "published"
    """A name that the lab knows, or a path. Tasks are rebuilt when the files at a path change."""
    tasks: list[str] | None = None
    limit: PositiveInt | None = None
    """The caller of `Lab.tasks` applies `tasks` and `limit`; a lab reads them only to save work."""
    seed: NonNegativeInt = 0
    """The config's seed unless the benchmark has its own."""

    @property
    def downloads(self) -> bool:
        """Whether `Lab.fetch` needs the network."""
        return False


class Protocol(Settings):
    """The settings of a benchmark that determine its episodes. Agents may read them. Defaults never change."""

    max_iterations: int = Field(default=20, ge=0, le=1000)
    """The turns in which a conversing agent may act before it must submit."""
    eval_debug_rounds: int = Field(default=3, ge=0, le=100)
    """Further turns for mending a submission that failed."""
    code_timeout_s: PositiveFloat = 600
    """CPU seconds for one block of an agent's code."""

    @property
    def experiment_budget(self) -> int:
        """What all experiments of an episode may cost together, in the units of `Lab.cost`."""
        return self.max_iterations

    @property
    def extra_turns(self) -> int:
        """Turns past `max_iterations` in which a conversing agent may still act, each with one more experiment."""
        return 0


class Scoring(Settings):
    """The settings of a benchmark that change only its scores."""


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    higher_is_better: bool = True
    headline: bool = False
    """Whether Table 1 and the leaderboard show it. The first headline metric ranks agents."""
    bounds: tuple[float, float] = (0.0, 1.0)


@dataclass(frozen=True)
class Published:
    """A row quoted from a publication, on the scale of our metrics."""

    agent: str
    source: str
    scores: Mapping[str, float]
    caveat: str
    """How its protocol or its tasks differ from ours."""
    tier: str | None = None
    """Set when the row covers only the tasks with this `info["tier"]`."""


class Lab(ABC):
    """A kind of world. An instance holds one task under one protocol, and no state of any episode.

    A subclass names its settings classes and annotates `protocol` and `scoring` with them. Its prompt templates
    are `system.md.j2` (the world, the experiment format, the submission format, the helpers) and `task.md.j2`
    (the first message) in `prompts`; both get `brief`, `protocol`, `code` (whether the agent may run Python) and
    `one_shot` (whether it must answer without experiments).
    """

    source_type: ClassVar[type[Source]] = Source
    protocol_type: ClassVar[type[Protocol]] = Protocol
    scoring_type: ClassVar[type[Scoring]] = Scoring
    metrics: ClassVar[Sequence[Metric]]
    extra_scores: ClassVar[Sequence[str]] = ()
    """Names of costly groups of scores, which `score_extra` computes only on demand."""
    prompts: ClassVar[Path]
    helpers: ClassVar[str | None] = None
    """A truth-free module whose `namespace(**lab.helper_arguments())` gives the names that agent code starts with."""
    submission_variable: ClassVar[str | None] = None
    """If set, a conversing agent may submit Python code that leaves the submission in this variable."""
    id_column: ClassVar[str | None] = None
    """A second name for the `task` column of the task file, for other programs that read it."""
    runs_code: ClassVar[bool] = False
    """Whether submissions are Python, so that the sandbox's self-test must pass before any episode."""
    worker_modules: ClassVar[Sequence[str]] = ()
    """Heavy modules that the lab imports late, and that workers should import once, before they fork."""
    native: ClassVar[bool] = False
    """Whether `brief`, `experiment` and `check` call code that may hang, and so must run in a killable worker."""

    def __init__(self, task: Task, protocol: Protocol, scoring: Scoring, sandboxes: Sandboxes) -> None:
        self.task = task
        self.protocol = protocol
        self.scoring = scoring
        self.sandboxes = sandboxes

    @classmethod  # noqa: B027
    def fetch(cls, source: Any, downloads: Path) -> None:
        """Download what `tasks` needs, so that it can then run offline."""

    @classmethod
    @abstractmethod
    def tasks(cls, source: Any, workshop: Workshop) -> TaskSet:
        """The tasks of a source, the same on every call. Raises `UserError` with the file and the cause."""

    @classmethod
    def published(cls, tasks: Sequence[Task], protocol: Any) -> Sequence[Published]:
        """Published rows that may stand beside results on these tasks."""
        return ()

    @abstractmethod
    def brief(self) -> Any:
        """All that an agent is told of the task: a frozen dataclass from the lab's `public` module."""

    def helper_arguments(self) -> dict[str, Any]:
        """Public, picklable arguments for the `namespace` function of `helpers`."""
        return {}

    def cost(self, request: Request) -> int:
        """What a request takes from the budget if it succeeds. Raises `ExperimentError` if it is malformed."""
        return 1

    @abstractmethod
    def experiment(self, request: Request, rng: np.random.Generator) -> pd.DataFrame:
        """Run an experiment. The request is any JSON object; a bad one raises `ExperimentError`."""

    def display(self, observation: pd.DataFrame, max_chars: int) -> str:
        """An observation as a language model reads it."""
        return display_table(observation, max_chars)

    @abstractmethod
    def check(self, submission: str) -> None:
        """Raise `InvalidSubmission` unless the text can be scored. The verdict must not depend on the truth."""

    def fits(self, submission: str) -> bool:
        """False for an imported submission that was made for another task or preparation."""
        return True

    @abstractmethod
    def do_nothing(self) -> str:
        """The valid submission that stands for no answer."""

    def floors(self) -> dict[str, str]:
        """Submissions that need no experiment, by name. Every table shows their scores."""
        return {DO_NOTHING: self.do_nothing()}

    @abstractmethod
    def truth(self) -> str:
        """A submission that scores perfectly."""

    @abstractmethod
    def score(self, submission: str) -> Scores:
        """A finite value for each metric, or None where the task leaves it undefined.

        A pure function of task, settings and submission. Raises `InvalidSubmission` where `check` does.
        """

    def score_extra(self, group: str, submission: str) -> Scores:
        """The scores of one of `extra_scores`, for a valid submission."""
        raise NotImplementedError(group)

    def experiment_views(self, request: Request, observation: pd.DataFrame) -> Sequence[View]:
        """Pictures of one experiment, for the episode's page."""
        return ()

    def submission_views(self, submission: str) -> Sequence[View]:
        """Truth beside a valid submission, for the episode's page."""
        return [Text("Truth", self.truth()), Text("Submission", submission)]
