"""One task set up in its lab, with every call that may hang sent to a killable worker."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from drybench.errors import ExperimentError, InvalidSubmission
from drybench.labs.contract import Lab, Protocol, Request, Scores, Scoring, Task
from drybench.labs.registry import lab_type
from drybench.sandbox.confined import Sandboxes
from drybench.sandbox.workers import WorkerKilled, Workers

CALL_CPU_SECONDS = 60
EXTRA_SCORE_CPU_SECONDS = 1800
MAX_SUBMISSION_CHARS = 20_000_000
_KEPT_LABS = 32

_labs: OrderedDict[tuple[str, ...], Lab] = OrderedDict()


@dataclass(frozen=True)
class Bench:
    """Not for agents: it holds the truth. Without `workers`, every call runs in this process."""

    lab_name: str
    task: Task
    protocol: Protocol
    scoring: Scoring
    sandboxes: Sandboxes
    workers: Workers | None = None

    @cached_property
    def lab(self) -> Lab:
        return lab_type(self.lab_name)(self.task, self.protocol, self.scoring, self.sandboxes)

    def call(self, method: str, *arguments: Any, killable: bool = False, cpu_seconds: float = CALL_CPU_SECONDS) -> Any:
        """Call a method of the lab. Raises `WorkerKilled` if it ran in a worker and passed its limits."""
        if self.workers is None or not (killable or self.lab.native):
            return getattr(self.lab, method)(*arguments)
        setup = (self.lab_name, self.task, self.protocol, self.scoring, self.sandboxes)
        return self.workers.call(_call_kept_lab, setup, method, arguments, cpu_seconds=cpu_seconds)

    def experiment(self, request: Request, rng: np.random.Generator) -> pd.DataFrame:
        try:
            return self.call("experiment", request, rng)
        except WorkerKilled as killed:
            raise ExperimentError(f"the experiment was stopped: {killed}") from None

    def check(self, submission: str) -> None:
        self._judge("check", submission, killable=False)

    def score(self, submission: str) -> Scores:
        return self._judge("score", submission, killable=True)

    def score_extra(self, group: str, submission: str) -> Scores:
        return self.call("score_extra", group, submission, killable=True, cpu_seconds=EXTRA_SCORE_CPU_SECONDS)

    def _judge(self, method: str, submission: str, killable: bool) -> Any:
        if not isinstance(submission, str):
            raise InvalidSubmission(f"a submission must be text, not {type(submission).__name__}")
        if len(submission) > MAX_SUBMISSION_CHARS:
            raise InvalidSubmission(f"a submission may have at most {MAX_SUBMISSION_CHARS:,} characters")
        try:
            return self.call(method, submission, killable=killable)
        except WorkerKilled as killed:
            raise InvalidSubmission(f"running the submission was stopped: {killed}") from None


def workers_for(labs: Iterable[str], threads: int) -> Workers:
    """A pool that is warm for these labs."""
    kinds = [lab_type(name) for name in sorted(set(labs))]
    return Workers(
        threads, [__name__, *(module for kind in kinds for module in (kind.__module__, *kind.worker_modules))]
    )


def _call_kept_lab(setup: tuple[str, Task, Protocol, Scoring, Sandboxes], method: str, arguments: tuple) -> Any:
    """In a worker: keep recent labs, since they cache parsed truths and their trajectories."""
    name, task, protocol, scoring, sandboxes = setup
    key = (name, task.id, task.hash, repr(protocol), repr(scoring))
    lab = _labs[key] = _labs.pop(key) if key in _labs else lab_type(name)(task, protocol, scoring, sandboxes)
    if len(_labs) > _KEPT_LABS:
        _labs.popitem(last=False)
    return getattr(lab, method)(*arguments)
