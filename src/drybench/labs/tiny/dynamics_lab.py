"""Dynamics and Evolution: find what drives evolving sequences, and where they end up."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from drybench.discovery.sequences.objects import decode, distinct, encode, reverse_complement, uniform, varied
from drybench.discovery.sequences.operators import SETTLING_STEPS, cycle_means, evolve
from drybench.discovery.sequences.properties import Measure
from drybench.discovery.sequences.sampling import balanced, reach
from drybench.errors import ExperimentError, InvalidSubmission, UserError, unknown_name
from drybench.hashing import derive_seed
from drybench.labs.contract import Lab, Metric, Published, Request, Scores, Task, TaskSet, Workshop
from drybench.labs.display import display_table
from drybench.labs.reading import is_number, without_fence
from drybench.labs.tiny import published
from drybench.labs.tiny.generate import draw_dynamics
from drybench.labs.tiny.inputs import check_keys, read_json, read_sequence
from drybench.labs.tiny.public import (
    ATTRACTOR_TOLERANCE,
    DynamicsBrief,
    DynamicsProtocol,
    EvolutionProtocol,
    Measurable,
    TinyProtocol,
)
from drybench.labs.tiny.python_rules import HELPERS, Python, RuleError, Script, reusing_sandboxes
from drybench.labs.tiny.sources import TinySource, file_tasks, generated_tasks
from drybench.labs.tiny.truths import HiddenDynamics, Process
from drybench.labs.views import Plot, Text, Trace, View

TEST_STARTS = 200
_SHOWN_PATHS = 9


class TinyDynamics(Lab):
    source_type = TinySource
    protocol_type: ClassVar[type[TinyProtocol]] = DynamicsProtocol
    protocol: TinyProtocol
    metrics = (
        Metric("solved", "Solved", headline=True),
        Metric("driving_f1", "Driving F1", headline=True),
        Metric("attractor_f1", "Attractor F1", headline=True),
        Metric("step_error", "Step rule error", higher_is_better=False),
    )
    prompts = Path(__file__).parent / "prompts" / "dynamics"
    helpers = HELPERS
    runs_code = True

    challenge: ClassVar[str] = "dynamics"
    published_length: ClassVar[int] = 30
    step_range: ClassVar[tuple[int, int]] = (1, 20)

    @classmethod
    def tasks(cls, source: TinySource, workshop: Workshop) -> TaskSet:
        length = source.length or cls.published_length
        if source.source == "published":
            return TaskSet([published.dynamics_task(cls.challenge, length)])
        if source.source == "generated":
            return TaskSet(generated_tasks(source, draw_dynamics, f"tiny-{cls.challenge}", length))
        return TaskSet(file_tasks(source, HiddenDynamics, length, ["published", "generated"], workshop.sandboxes))

    @classmethod
    def published(cls, tasks: Sequence[Task], protocol: Any) -> Sequence[Published]:
        original = published.dynamics_task(cls.challenge, cls.published_length)
        if [task.hash for task in tasks] != [original.hash] or protocol.hints != cls.protocol_type().hints:
            return ()
        return published.dynamics_rows(cls.challenge)

    def brief(self) -> DynamicsBrief:
        hidden = self._hidden
        batchable = {name: found for name, found in hidden.measurables.items() if not isinstance(found, Python)}
        measurables = {name: Measurable(text, batchable.get(name)) for name, text in hidden.definitions().items()}
        hints = (len(hidden.attractors), _palindromes(hidden.length)) if self.protocol.hints else (None, ())
        return DynamicsBrief(hidden.length, measurables, *self.step_range, *hints)

    def helper_arguments(self) -> dict[str, Any]:
        return {"definitions": self._hidden.preamble()}

    @reusing_sandboxes()
    def experiment(self, request: Request, rng: np.random.Generator) -> pd.DataFrame:
        check_keys(request, ["sequence", "measurables", "steps"])
        if "sequence" not in request:
            raise ExperimentError("'sequence' is missing")
        start = encode([read_sequence(request["sequence"], self._hidden.length, "sequence")])
        names, steps = self._read_measurables(request), self._read_steps(request)
        path = evolve(self._hidden.operator(self._hidden, self.sandboxes), start, steps, rng)[:, 0]
        values = self._hidden.space(names, self.sandboxes)(path).round(9).round(3)
        return pd.DataFrame(
            {"step": range(steps + 1), "sequence": decode(path), **dict(zip(names, values.T, strict=True))}
        )

    def display(self, observation: pd.DataFrame, max_chars: int) -> str:
        return display_table(observation, max_chars, ".3f")

    def check(self, submission: str) -> None:
        self._read_claim(submission)

    def do_nothing(self) -> str:
        return json.dumps({"driving": [], "attractors": []})

    def truth(self) -> str:
        return json.dumps({name: self.task.content[name] for name in Process.model_fields}, indent=2)

    @reusing_sandboxes()
    def score(self, submission: str) -> Scores:
        claim, hidden = self._read_claim(submission), self._hidden
        driving = _f1(len(set(claim.driving) & set(hidden.driving)), len(claim.driving), len(hidden.driving))
        # True attractors lie over twice the tolerance apart, so no claim is near two, and this matching is one to one.
        near = self._distances(claim.points(hidden.driving)) <= ATTRACTOR_TOLERANCE
        attractors = _f1(int(near.any(axis=0).sum()), len(claim.attractors), len(hidden.attractors))
        return {
            "solved": float(driving == attractors == 1),
            "driving_f1": driving,
            "attractor_f1": attractors,
            "step_error": self._step_error(claim),
        }

    def experiment_views(self, request: Request, observation: pd.DataFrame) -> Sequence[View]:
        path = self._plane(encode(observation["sequence"]))
        return [self._plot("Path", [_trace("Path", path, joined=True), _trace("Start", path[:1])])]

    @reusing_sandboxes()
    def submission_views(self, submission: str) -> Sequence[View]:
        claim = self._read_claim(submission)
        paths = self._paths(self._hidden, self._candidate_starts(_SHOWN_PATHS))
        traces = [_trace("True paths", self._plane(path), joined=True) for path in paths.swapaxes(0, 1)]
        traces.append(_trace("Claimed attractors", claim.points(self._hidden.driving), role="submission"))
        plot = self._plot("True and claimed attractors", traces)
        return [plot, Text("Truth", self.truth()), Text("Submission", submission)]

    def _plot(self, title: str, traces: list[Trace]) -> Plot:
        driving = self._hidden.driving
        attractors = _trace("True attractors", self._hidden.points(driving), role="truth")
        return Plot(title, driving[0], driving[:2][-1], [*(trace for trace in traces if trace.x), attractors])

    def _read_measurables(self, request: Request) -> list[str]:
        known = sorted(self._hidden.measurables)
        names = request.get("measurables", known)
        if not isinstance(names, list) or not names:
            raise ExperimentError(f"'measurables' must be a list of one or more of: {', '.join(known)}")
        for name in names:
            if name not in known:
                raise ExperimentError(unknown_name("measurable", f"{name!s:.50}", known))
        return list(dict.fromkeys(names))

    def _read_steps(self, request: Request) -> int:
        low, high = self.step_range
        steps: Any = request.get("steps", low if low == high else None)
        if not is_number(steps, low, high) or steps % 1:
            allowed = str(low) if low == high else f"a whole number from {low} to {high}"
            raise ExperimentError(
                f"'steps' must be {allowed}, but is {'missing' if steps is None else f'{steps!r:.50}'}"
            )
        return int(steps)

    def _read_claim(self, submission: str) -> Process:
        """From a JSON object, or from Python that sets the same names and may define `step`."""
        submission = without_fence(submission)
        try:
            if submission.lstrip("\ufeff \t\r\n").startswith("{"):
                given = read_json(submission)
            else:
                script = Script(submission, self.sandboxes, self._hidden.preamble())
                given = script.variables(list(Process.model_fields))
                if given.pop("has_step", False):
                    given["operators"] = [Python(code=submission)]
            claim = Process.parse(_with_named_coordinates(given), "submission")
            claim.check_against(self._hidden.measurables)
        except (UserError, ValueError) as error:
            raise InvalidSubmission(f"{error!s:.2000}") from None
        return claim

    def _step_error(self, claim: Process) -> float | None:
        """How far the claimed paths end from the true ones, as a share of how far those travel. At most 1."""
        if not claim.operators:
            return 1.0
        starts, ends = self._test_paths
        try:
            claimed = cycle_means(self._plane, self._paths(claim, starts))
        except RuleError:
            return 1.0
        error, travel = (np.linalg.norm(points - ends, axis=1).mean() for points in (claimed, self._plane(starts)))
        return float(min(1, error / travel)) if travel > 1e-9 else None

    def _paths(self, process: Process, starts: np.ndarray) -> np.ndarray:
        return evolve(self._hidden.operator(process, self.sandboxes), starts, SETTLING_STEPS, self._rng("paths"))

    def _candidate_starts(self, count: int) -> np.ndarray:
        """Starts round each attractor in turn, since uniform sequences may all lie in one basin."""
        rng, attractors = self._rng("starts"), self._hidden.points(self._hidden.driving)
        around = np.repeat(attractors, 20, axis=0)
        aimed = reach(self._plane, around + rng.normal(0, 0.2, around.shape), self._hidden.length, rng)
        # A few random changes turn each aimed sequence into many starts.
        copies = np.repeat(aimed, 10, axis=0)
        copies = np.where(rng.random(copies.shape) < 0.1, uniform(len(copies), self._hidden.length, rng), copies)
        pool = np.concatenate([copies, varied(TEST_STARTS * 2, self._hidden.length, rng)])
        pool = pool[distinct(pool)]
        return pool[balanced(self._distances(self._plane(pool)).argmin(axis=1), count, rng)]

    def _distances(self, points: np.ndarray) -> np.ndarray:
        """From each point to each true attractor."""
        return np.linalg.norm(points[:, None] - self._hidden.points(self._hidden.driving), axis=2).round(9)

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(purpose, self.task.hash))

    @cached_property
    def _hidden(self) -> HiddenDynamics:
        return HiddenDynamics.model_validate(self.task.content)

    @cached_property
    def _plane(self) -> Measure:
        return self._hidden.space(self._hidden.driving, self.sandboxes)

    @cached_property
    def _test_paths(self) -> tuple[np.ndarray, np.ndarray]:
        """Starts that are balanced over the basins in which they end, and their true ends."""
        candidates = self._candidate_starts(TEST_STARTS * 3 // 2)
        basins = self._distances(cycle_means(self._plane, self._paths(self._hidden, candidates))).argmin(axis=1)
        starts = candidates[balanced(basins, TEST_STARTS, self._rng("basins"))]
        # Run again, so that a random operator draws the same numbers for the truth as for a claim.
        return starts, cycle_means(self._plane, self._paths(self._hidden, starts))


class TinyEvolution(TinyDynamics):
    """Dynamics with hints, shorter sequences, more rounds and a fixed number of steps."""

    protocol_type = EvolutionProtocol
    challenge = "evolution"
    published_length = 10
    step_range = (15, 15)


def _with_named_coordinates(claim: dict[str, Any]) -> dict[str, Any]:
    """An attractor may be a list with a number for each driving measurable, in their order."""
    driving, attractors = claim.get("driving"), claim.get("attractors")
    if not (isinstance(driving, list) and isinstance(attractors, list)):
        return claim
    named = [
        dict(zip(map(str, driving), point, strict=True))
        if isinstance(point, list) and len(point) == len(driving)
        else point
        for point in attractors
    ]
    return claim | {"attractors": named}


def _f1(hits: int, claimed: int, true: int) -> float:
    return 2 * hits / (claimed + true)


def _palindromes(length: int) -> tuple[str, ...]:
    """Three of this length, with low, middling and high GC content. An odd length's middle letter cannot pair."""
    firsts = encode((unit * length)[:length] for unit in ("AAT", "GATC", "GGC"))
    return tuple(decode(np.where(np.arange(length) < length / 2, firsts, reverse_complement(firsts))))


def _trace(name: str, points: np.ndarray, joined: bool = False, **style: Any) -> Trace:
    """The first two coordinates of some points; a single coordinate stands on both axes."""
    return Trace(name, points[:, 0].tolist(), points[:, :2][:, -1].tolist(), joined=joined, **style)
