"""What agents may know of the three tiny labs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, model_validator

from drybench.discovery.sequences.properties import Property
from drybench.labs.contract import Protocol

BATCH = 10
"""The sequences in one experiment of `tiny-properties`."""
RULE_NAMES = ("rule", "rule_2", "rule_3")
RULE_TOLERANCE = 0.005
ATTRACTOR_TOLERANCE = 0.15


class TinyProtocol(Protocol):
    rounds: int = Field(default=6, ge=0, le=1000)
    """The experiments that an episode may run. This and `max_iterations` default to each other."""
    max_iterations: int = Field(default=6, ge=0, le=1000)
    hints: bool = False

    @model_validator(mode="before")
    @classmethod
    def _one_turn_per_round(cls, given: Any) -> Any:
        names = ("rounds", "max_iterations")
        if isinstance(given, dict) and (found := [given[name] for name in names if name in given]):
            return dict.fromkeys(names, found[0]) | given
        return given

    @property
    def experiment_budget(self) -> int:
        return self.rounds


class PropertiesProtocol(TinyProtocol):
    tolerance: float = Field(default=0.1, ge=0, le=1)
    """How far a sampled sequence's value may lie from the target."""
    answer: Literal["rule", "predictions"] = "rule"


class DynamicsProtocol(TinyProtocol):
    rounds: int = Field(default=5, ge=0, le=1000)
    max_iterations: int = Field(default=5, ge=0, le=1000)


class EvolutionProtocol(TinyProtocol):
    rounds: int = Field(default=8, ge=0, le=1000)
    max_iterations: int = Field(default=8, ge=0, le=1000)
    hints: bool = True


@dataclass(frozen=True)
class PropertiesBrief:
    length: int
    held_out: tuple[str, ...] = ()
    """Under `answer: predictions`, the sequences to predict. No experiment shows them."""


@dataclass(frozen=True)
class Measurable:
    definition: str
    """A Python function of the measurable's name."""
    property: Property | None
    """The same as a function of a batch; None if the task defines it in Python."""


@dataclass(frozen=True)
class DynamicsBrief:
    length: int
    measurables: Mapping[str, Measurable]
    min_steps: int
    max_steps: int
    attractor_count: int | None = None
    """Given only as a hint, like `palindromes`."""
    palindromes: tuple[str, ...] = ()
