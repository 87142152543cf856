"""What an agent may know of the SciGym lab."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import Field, field_validator

from drybench.labs.contract import Protocol
from drybench.sbml.species import Species as ModelSpecies
from drybench.sbml.time_course import TimeCourse

Action = Literal["observe", "change_initial_concentration", "knockout_species"]


class SciGymProtocol(Protocol):
    """The defaults are the paper's."""

    actions: tuple[Action, ...] = ("observe", "change_initial_concentration")
    grace_turns: int = Field(default=1, ge=0, le=100)
    """Turns past `max_iterations` in which a conversing agent may still act. The paper's code allows one."""
    noise: float = Field(default=0.0, ge=0, le=1)
    """The standard deviation of each measurement, as a share of its true value."""
    time_points: int | None = Field(default=None, ge=2)
    """The most rows that an experiment returns. Scores still use the task's full grid."""
    hidden_species: float = Field(default=0.0, ge=0, lt=1)
    """The share of the changeable species that no experiment can measure or change."""

    @field_validator("actions")
    @classmethod
    def _in_one_order(cls, actions: tuple[Action, ...]) -> tuple[Action, ...]:
        if "observe" not in actions:
            raise ValueError("must include 'observe'")
        return tuple(action for action in get_args(Action) if action in actions)

    @property
    def extra_turns(self) -> int:
        return self.grace_turns


@dataclass(frozen=True)
class Species(ModelSpecies):
    observed: bool = True

    @property
    def changeable(self) -> bool:
        """Whether an experiment may set its initial concentration."""
        return self.observed and super().changeable


@dataclass(frozen=True)
class Brief:
    """A request is `{"action": ..., "meta_data": {...}}`. It returns the observed species, then `Time`."""

    partial_sbml: str
    """The normalised model without its reactions."""
    species: tuple[Species, ...]
    """In the order of a simulation's columns."""
    time_course: TimeCourse
    """The grid of every experiment."""
    actions: tuple[Action, ...]
