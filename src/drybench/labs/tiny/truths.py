"""The content of a task: plain data, checked here whether it was generated, stored or typed by a user."""

import builtins
import itertools
import keyword
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from drybench.discovery.sequences.objects import varied
from drybench.discovery.sequences.operators import (
    Anisotropic,
    DirectedEvolution,
    Gaussian,
    GcMutation,
    Kernel,
    Majority,
    Operator,
    PalindromePull,
    Share,
    chain,
)
from drybench.discovery.sequences.properties import Families, Measure, space
from drybench.errors import unknown_name
from drybench.labs.contract import Task
from drybench.labs.tiny.public import ATTRACTOR_TOLERANCE
from drybench.labs.tiny.python_rules import Python, RuleError, Script
from drybench.sandbox.confined import Sandboxes
from drybench.settings import Settings

Length = Annotated[int, Field(ge=6, le=100)]
_RESERVED = {"step", "sequence", "driving", "attractors", "operators", *keyword.kwlist, *dir(builtins)}


class Directed(Settings):
    """Directed evolution toward the attractors."""

    kind: Literal["directed"] = "directed"
    kernel: Kernel = Gaussian()
    intensity: Share = 0.1


AnyProperty = Annotated[Families | Python, Field(discriminator="kind")]
AnyOperator = Annotated[Directed | Majority | GcMutation | PalindromePull | Python, Field(discriminator="kind")]


class Truth(Settings):
    length: Length

    def task(self, name: str, origin: str, tier: str) -> Task:
        return Task(name, self.model_dump(mode="json"), {"origin": origin, "tier": tier, "length": self.length})

    def try_out(self, sandboxes: Sandboxes) -> None:
        """Raise `ValueError` or `RuleError` if a part fails on sequences of this length."""
        raise NotImplementedError

    def _probes(self) -> np.ndarray:
        return varied(200, self.length, np.random.default_rng(0))


class HiddenProperty(Truth):
    property: AnyProperty

    def measure(self, sandboxes: Sandboxes) -> Measure:
        return _measure(self.property, sandboxes)

    def try_out(self, sandboxes: Sandboxes) -> None:
        _check_range("the property", self.measure(sandboxes)(self._probes()))


class Process(Settings):
    """A way in which sequences evolve, true or claimed."""

    driving: list[str]
    attractors: list[dict[str, Annotated[float, Field(ge=-1e3, le=1e3)]]] = Field(max_length=100)
    operators: list[AnyOperator] = Field(default=[], max_length=5)
    """Applied in turn, they make one step."""

    def check_against(self, measurables: Mapping[str, object]) -> None:
        """Raise `ValueError` unless the process is complete and names only these measurables."""
        for name in itertools.chain(self.driving, *self.attractors):
            if name not in measurables:
                raise ValueError(unknown_name("measurable", name, measurables))
        if len(set(self.driving)) < len(self.driving):
            raise ValueError("driving names a measurable twice")
        for number, attractor in enumerate(self.attractors, 1):
            if missing := [name for name in self.driving if name not in attractor]:
                raise ValueError(f"attractor {number} has no coordinate for {missing[0]}")
        for operator in self.operators:
            if isinstance(operator, Directed):
                self._check_directed(operator.kernel)

    def _check_directed(self, kernel: Kernel) -> None:
        count, size = len(self.attractors), len(self.driving)
        if not (count and size):
            raise ValueError("directed evolution needs a driving measurable and an attractor")
        shape = [[size] * size] * count
        if isinstance(kernel, Anisotropic) and [list(map(len, matrix)) for matrix in kernel.precisions] != shape:
            raise ValueError(f"the kernel needs {count} precisions of {size} by {size} numbers")

    def points(self, names: Sequence[str]) -> np.ndarray:
        """The attractors that have all these coordinates, one per row."""
        rows = [[point[name] for name in names] for point in self.attractors if set(names) <= set(point)]
        return np.array(rows, dtype=float).reshape(len(rows), len(names))


class HiddenDynamics(Truth, Process):
    measurables: dict[str, AnyProperty] = Field(max_length=20)
    operators: list[AnyOperator] = Field(default=[Directed()], min_length=1, max_length=5)

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        for name in self.measurables:
            if not name.isidentifier() or name in _RESERVED or name != name.lower():
                raise ValueError(f"the measurable '{name}' needs a name in lower case that is free in Python")
        if not (self.driving and self.attractors):
            raise ValueError("a task needs a driving measurable and an attractor")
        self.check_against(self.measurables)
        pairs = itertools.combinations(self.points(self.driving), 2)
        if any(math.dist(*pair) <= 2 * ATTRACTOR_TOLERANCE for pair in pairs):
            raise ValueError(f"attractors must lie more than {2 * ATTRACTOR_TOLERANCE} apart")
        return self

    def definitions(self) -> dict[str, str]:
        return {name: self.measurables[name].definition(name) for name in sorted(self.measurables)}

    def preamble(self) -> str:
        """The Python that all code starts with."""
        return "\n".join(self.definitions().values())

    def space(self, names: Sequence[str], sandboxes: Sandboxes) -> Measure:
        return space([_measure(self.measurables[name], sandboxes) for name in names])

    def operator(self, process: Process, sandboxes: Sandboxes) -> Operator:
        """One step of this truth, or of a claim about it."""
        return chain([self._build(operator, process, sandboxes) for operator in process.operators])

    def _build(self, operator: AnyOperator, process: Process, sandboxes: Sandboxes) -> Operator:
        if isinstance(operator, Python):
            return Script(operator.code, sandboxes, self.preamble()).step
        if isinstance(operator, Directed):
            driving = self.space(process.driving, sandboxes)
            return DirectedEvolution(driving, process.points(process.driving), operator.kernel, operator.intensity)
        return operator

    def try_out(self, sandboxes: Sandboxes) -> None:
        for name, measurable in self.measurables.items():
            _check_range(name, _measure(measurable, sandboxes)(self._probes()))
        self.operator(self, sandboxes)(self._probes()[:10], np.random.default_rng(0))


def _measure(found: AnyProperty, sandboxes: Sandboxes) -> Measure:
    return partial(_run_property, Script(found.code, sandboxes)) if isinstance(found, Python) else found


def _run_property(script: Script, sequences: np.ndarray) -> np.ndarray:
    try:
        return script.values(sequences)
    except RuleError as error:
        raise RuleError(f"a property that the task defines in Python failed: {error}") from None


def _check_range(name: str, values: np.ndarray) -> None:
    if values.min() < -1e-9 or values.max() > 1 + 1e-9:
        raise ValueError(f"{name} must lie between 0 and 1, but runs from {values.min():.3g} to {values.max():.3g}")
