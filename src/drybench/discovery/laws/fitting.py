"""Fit trees to data, and rank them by their evidence."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from drybench.discovery.laws import kernel
from drybench.discovery.laws.trees import CONSTANT, Term, term, to_program, with_values

NORMAL = 1e6
"""Student errors with this many degrees of freedom are normal."""


@dataclass(frozen=True)
class Fitted:
    start: Term
    program: np.ndarray
    cost: float
    """-2 ln of the posterior probability, but for a constant."""
    misfit: float
    """The mean squared error, in units of the noise."""
    precision_root: np.ndarray

    @cached_property
    def tree(self) -> Term:
        return with_values(self.start, self.program)

    def predict(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of the law at each point, and loadings whose products are its covariances."""
        logs, slopes, _ = kernel.evaluate(self.program, np.require(features, float, ["C", "W"]))
        return logs, np.linalg.inv(self.precision_root).T @ slopes


@dataclass(frozen=True)
class Data:
    features: np.ndarray
    """A row for each feature and a column for each point."""
    logs: np.ndarray
    deviations: np.ndarray
    """Of the logs. A fit takes the errors to be larger by a common factor if it must."""
    tails: float = NORMAL
    feature_noise: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        # Any other layout would be compiled anew.
        for name in ("features", "logs", "deviations", "feature_noise"):
            object.__setattr__(self, name, np.require(getattr(self, name), float, ["C", "W"]))

    def fit(self, tree: Term, penalty: float = 0.0, steps: int = 40, stall: float = 0.02) -> Fitted:
        program = to_program(tree, len(self.features))
        cost, misfit, root = self._descend(program, steps, stall)
        return Fitted(tree, program, cost + penalty, misfit, root)

    def settle(self, tree: Term) -> Term:
        """Fit all but the exponents inside sums, which would wander off while the rest is still far from right."""
        program = to_program(tree, len(self.features))
        is_feature = (program[:, kernel.SOURCE] > CONSTANT) & (program[:, kernel.SOURCE] < len(self.features))
        program[is_feature & (program[:, kernel.TARGET] > len(self.features)), kernel.WIDTH] = 0
        self._descend(program, 60, 1e-3)
        return with_values(tree, program)

    def _descend(self, program: np.ndarray, steps: int, stall: float) -> tuple[float, float, np.ndarray]:
        errors = self.deviations, self.feature_noise, self.tails
        return kernel.descend(program, self.features, self.logs, *errors, steps, stall)

    def explained_by(self, fitted: Fitted, deviations: float = 2.0) -> bool:
        """Whether the errors are no more than noise, within some standard deviations of chi-squared."""
        spare = max(len(self.logs) - len(fitted.precision_root), 1)
        return bool(fitted.misfit * len(self.logs) < spare + deviations * np.sqrt(2 * spare) + 2)


def load_compiled_code() -> None:
    """A sandbox must do this before it is confined, after which it cannot read the package."""
    data = Data(np.ones((1, 1)), np.zeros(1), np.ones(1))
    data.fit(term()).predict(data.features)


def by_cost(fitted: Fitted) -> float:
    return fitted.cost


def shares(fits: list[Fitted], temperature: float = 1.0) -> np.ndarray:
    """Posterior probabilities, flattened by a temperature above 1."""
    costs = np.array([fitted.cost for fitted in fits])
    weights = np.exp((costs.min() - costs) / (2 * temperature))
    return weights / weights.sum()
