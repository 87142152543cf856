"""What agents may know of the labs that answer queries: `chem`, `newton` and `grn`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from drybench.formulas.formula import Formula
from drybench.formulas.parse import parse


@dataclass(frozen=True)
class Input:
    """A number that a query sets, or that a law depends on. Every value from `low` to `high` is allowed."""

    name: str
    low: float
    high: float
    scale: Literal["log", "linear"] = "log"
    unit: str = ""
    meaning: str = ""
    default: float | None = None
    """The value when a query leaves it out. Without one, a query must give it."""
    aliases: Sequence[str] = ()
    limits: Sequence[float] | None = None
    """The lowest and highest value allowed, where the protocol lets queries leave the range."""

    def at(self, shares: ArrayLike) -> np.ndarray:
        """The values at these shares, from 0 to 1, of the range on its scale."""
        low, high = np.log([self.low, self.high]) if self.scale == "log" else (self.low, self.high)
        values = low + (high - low) * np.asarray(shares)
        return np.clip(np.exp(values) if self.scale == "log" else values, self.low, self.high)


@dataclass(frozen=True)
class Output:
    name: str
    meaning: str


@dataclass(frozen=True)
class QueryBrief:
    """An observation has a column for each input and output, and a row for each query or each point of its series."""

    lab: str
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.inputs)

    @property
    def example(self) -> dict[str, Any]:
        """A valid request of one query."""
        return {"queries": [{entry.name: entry.default or float(f"{entry.at(0.5):.2g}") for entry in self.inputs}]}


@dataclass(frozen=True)
class LawBrief(QueryBrief):
    variables: tuple[Input, ...]
    """What the law may depend on, with the ranges in which it is tested. They are the inputs if `direct`."""
    target: Output
    """The law's value."""
    apparatus: str = ""
    """How the outputs follow from the law's value, if that is not measured itself."""

    @property
    def direct(self) -> bool:
        """Whether the target is one of the outputs."""
        return not self.apparatus

    @property
    def variable_names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.variables)

    def parse(self, text: str) -> Formula:
        """A formula in the variables, perhaps with free constants. Raises `FormulaError`."""
        aliases = {alias: entry.name for entry in self.variables for alias in entry.aliases}
        return parse(text, self.variable_names, aliases)


def points_at(inputs: Sequence[Input], shares: np.ndarray) -> dict[str, np.ndarray]:
    """Points of the unit cube, with a row for each point and a column for each input, as values of the inputs."""
    return {entry.name: entry.at(column) for entry, column in zip(inputs, np.transpose(shares), strict=True)}


def as_request(points: pd.DataFrame | Mapping[str, Any]) -> dict[str, Any]:
    """The request that queries these points, of which there may be at most the protocol's `batch_size`."""
    return {"queries": pd.DataFrame(points).to_dict("records")}
