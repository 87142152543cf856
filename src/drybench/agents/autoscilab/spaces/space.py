"""All that differs between laws, graphs and reaction networks: how to parse, fit, predict and vary a hypothesis."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from drybench.discovery.designs import GaussianProcess, disagreement
from drybench.labs.laws.public import Input, as_request, points_at
from drybench.labs.open_lab import OpenLab

_FAILED = 10.0
_MOST_PROCESS_ROWS = 400


class Unusable(Exception):
    """A hypothesis cannot be read or fitted. The model reads the message."""


class Fit(NamedTuple):
    """A fitted hypothesis. Journals store it as a list."""

    form: str
    """Text that `parse` reads, with free constants."""
    skeleton: str
    """Equal for hypotheses that differ only in how they are written."""
    constants: Any
    shown: str
    """For a reader, with rounded constants."""
    error: float
    """The typical size of ln(predicted/observed)."""
    cost: float
    """Error and size together. The lowest is the best."""


@dataclass(frozen=True)
class Space(ABC):
    """The hypotheses of one task, and the data so far. It holds no truth, and is sent to workers."""

    brief: Any
    axes: tuple[Input, ...]
    """What an experiment sets, and within which ranges."""
    x: np.ndarray
    """A row for each experiment and a column for each axis."""
    y: np.ndarray
    """What each experiment measured."""

    kind: ClassVar[str]
    """Names its prompt template."""
    candidates: ClassVar[int]
    """The points that are scored in each region."""
    verdicts: ClassVar[tuple[float, float]]
    """The errors up to which a hypothesis is validated, and from which it is falsified."""

    @classmethod
    def of(cls, lab: OpenLab) -> Self:
        inputs = lab.brief.inputs
        return cls(lab.brief, inputs, np.zeros((0, len(inputs))), np.zeros((0, len(cls.outputs(lab.brief)))))

    @staticmethod
    @abstractmethod
    def outputs(brief: Any) -> list[str]:
        """The names along the last axis of `y`."""

    @abstractmethod
    def parse(self, text: str) -> tuple[str, str]:
        """A hypothesis's form and its skeleton. Raises `Unusable`."""

    @abstractmethod
    def fit(self, form: str, rng: np.random.Generator, start: Any = None, restarts: int = 0) -> Fit:
        """From the constants of an earlier fit, if there was one. Raises `Unusable`."""

    @abstractmethod
    def predict(self, fit: Fit, x: np.ndarray) -> np.ndarray:
        """What experiments would measure, shaped like `y`."""

    @abstractmethod
    def vary(self, ranked: list[Fit], rng: np.random.Generator) -> list[Fit]:
        """Fits of structures near those of the best hypotheses."""

    @abstractmethod
    def logs(self, y: np.ndarray) -> np.ndarray:
        """Measurements on a logarithmic scale."""

    @abstractmethod
    def submission(self, fit: Fit) -> str: ...

    @property
    def steerable(self) -> bool:
        """Whether the protocol lets an experiment set the axes."""
        return True

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return self.named(self.x)

    def named(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return {axis.name: column for axis, column in zip(self.axes, x.T, strict=True)}

    def at(self, shares: np.ndarray) -> np.ndarray:
        """Points of the unit cube as rows of `x`, rounded so that a prompt shows them exactly."""
        exact = np.column_stack(list(points_at(self.axes, shares).values()))
        low, high = np.array([(axis.low, axis.high) for axis in self.axes]).T
        return np.clip(np.vectorize(lambda value: float(f"{value:.5g}"), otypes=[float])(exact), low, high)

    @property
    def shares(self) -> np.ndarray:
        """The experiments so far, in the unit cube."""
        return np.column_stack([share_of(axis, column) for axis, column in zip(self.axes, self.x.T, strict=True)])

    def measured(self, lab: OpenLab, x: np.ndarray) -> Self:
        """The space after these experiments."""
        size = lab.protocol.batch_size
        tables = [lab.experiment(as_request(self.named(x[first : first + size]))) for first in range(0, len(x), size)]
        return self.extended(x, pd.concat(tables)[self.outputs(self.brief)].to_numpy())

    def extended(self, x: np.ndarray, y: np.ndarray) -> Self:
        return replace(self, x=np.vstack([self.x, x]), y=np.concatenate([self.y, y]))

    def only(self, rows: Any) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows])

    def table(self) -> pd.DataFrame:
        """The data, as a model is shown them."""
        return pd.DataFrame(np.hstack([self.x, self.y]), columns=[*self.columns, *self.outputs(self.brief)])

    def misfit(self, fit: Fit, rows: slice) -> float:
        """The root mean square of ln(predicted/observed) in some experiments."""
        errors = (self.logs(self.predict(fit, self.x[rows])) - self.logs(self.y[rows]))[np.isfinite(self.y[rows])]
        return float(np.sqrt(np.mean(np.where(np.isfinite(errors), errors, _FAILED) ** 2))) if errors.size else 0.0

    def disagreement(self, fits: list[Fit], shares: np.ndarray) -> np.ndarray:
        """How far the hypotheses' predictions are apart at these points of the unit cube."""
        if len(fits) < 2:
            return np.zeros(len(shares))
        x = np.column_stack(list(points_at(self.axes, shares).values()))
        return disagreement(np.array([self.logs(self.predict(fit, x)) for fit in fits]))

    def process(self) -> GaussianProcess:
        """Of each output's mean logarithm in the latest experiments. Where nothing was measured, it gets the mean."""
        y = self.y[-_MOST_PROCESS_ROWS:]
        logs = np.ma.masked_invalid(self.logs(y)).reshape(len(y), -1, y.shape[-1]).mean(axis=1)
        return GaussianProcess(self.shares[-len(y) :], (logs - logs.mean(axis=0)).filled(0.0))


def share_of(axis: Input, values: Any) -> np.ndarray:
    """The inverse of `Input.at`. Values out of range count as its ends."""
    values = np.clip(values, axis.low, axis.high)
    low, high = axis.low, axis.high
    return np.log(values / low) / np.log(high / low) if axis.scale == "log" else (values - low) / (high - low)
