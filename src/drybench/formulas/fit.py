"""Fit a formula's free constants to data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from drybench.formulas.descent import descend, finite
from drybench.formulas.formula import Formula, Values
from drybench.formulas.tree import FormulaError

FAILED = 1e3
"""The residual of a point at which the formula is undefined."""
_DRAWS_PER_RESTART = 32
_EXACT = 1e-10


@dataclass(frozen=True)
class Fit:
    formula: Formula
    """With numbers in place of the free constants."""
    constants: dict[str, float]
    error: float
    """The root mean square of the residuals."""


def fit(
    formula: Formula,
    inputs: Values,
    observed: ArrayLike,
    *,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    loss: Literal["log", "linear"] = "log",
    restarts: int = 6,
    steps: int = 60,
    rng: np.random.Generator | None = None,
) -> Fit:
    """Least squares from `start`, and from the `restarts` most promising of many random guesses.

    A `log` residual is ln(predicted/observed), continued through zero; a `linear` one is the difference over the root
    mean square of the observations. Rows whose observation is not finite are left out.
    """
    problem = _Problem(formula, inputs, np.asarray(observed, dtype=float), bounds or {}, loss)
    with np.errstate(all="ignore"):
        best = problem.solve(start, restarts, steps, rng or np.random.default_rng(0))
        error = np.sqrt(np.mean(problem.residuals(best)[0] ** 2))
    constants = dict(zip(formula.constants, best.tolist(), strict=True))
    return Fit(formula.bind(constants), constants, float(error))


class _Problem:
    def __init__(
        self, formula: Formula, inputs: Values, observed: np.ndarray, bounds: Mapping[str, tuple], loss: str
    ) -> None:
        kept = np.isfinite(observed)
        if not kept.any():
            raise FormulaError("there is no finite observation to fit")
        self.formula, self.names, self.log = formula, formula.constants, loss == "log"
        self.inputs = {
            name: np.broadcast_to(np.asarray(inputs[name], dtype=float), kept.shape)[kept]
            for name in formula.variables
            if name in inputs
        }
        sizes = np.abs(observed[kept & (observed != 0)])
        if not sizes.size:
            self.unit = 1.0
        elif self.log:
            self.unit = max(1e-4 * sizes.min(), 1e-200 * sizes.max(), 1e-300)
        else:
            self.unit = sizes.max() * np.sqrt(np.sum((sizes / sizes.max()) ** 2) / kept.sum())
        self.target = self._transformed(observed[kept])
        self.low, self.high = np.array([bounds.get(name, (-1e300, 1e300)) for name in self.names]).reshape(-1, 2).T
        self.is_exponent = np.array([name in formula.exponents for name in self.names], dtype=bool)

    def _transformed(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.unit) if self.log else values / self.unit

    def residuals(self, constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = self.formula.gradient(self.inputs, dict(zip(self.names, constants, strict=True)))
        values = np.broadcast_to(values, self.target.shape)
        divisor = np.hypot(values, self.unit) if self.log else np.full_like(values, self.unit)
        return finite(self._transformed(values) - self.target, FAILED), finite(slopes / divisor[:, None])

    def solve(
        self, start: Mapping[str, float] | None, restarts: int, steps: int, rng: np.random.Generator
    ) -> np.ndarray:
        best = np.clip([(start or {}).get(name, 1.0) for name in self.names], self.low, self.high)
        if not self.names:
            return best
        best, least = self._descend_in_logs(best, steps)
        exact = _EXACT**2 * len(self.target)
        for guess in self._guesses(restarts, rng) if least > exact and restarts else ():
            found, cost = self._descend_in_logs(guess, steps)
            if cost < least:
                best, least = found, cost
            if least < exact:
                break
        # Only on a linear scale can a constant change its sign.
        return descend(self.residuals, best, self.low, self.high, steps)[0]

    def _guesses(self, count: int, rng: np.random.Generator) -> np.ndarray:
        shape = (count * _DRAWS_PER_RESTART, len(self.names))
        decades = rng.normal(size=shape) * rng.choice([1, 1, 3, 9], shape)
        guesses = np.where(self.is_exponent, rng.uniform(0.3, 3.5, shape), 10**decades)
        guesses *= np.where(rng.random(shape) < rng.choice([0, 0.4], (shape[0], 1)), -1, 1)
        outside = (guesses < self.low) | (guesses > self.high)
        low, high = np.maximum(self.low, -1e12), np.minimum(self.high, 1e12)
        within = np.where(low > 0, low * (high / low) ** rng.random(shape), low + (high - low) * rng.random(shape))
        guesses = np.clip(np.where(outside, within, guesses), self.low, self.high)
        values = self.formula.evaluate(self.inputs, dict(zip(self.names, guesses.T[..., None], strict=True)))
        errors = finite(self._transformed(values) - self.target, FAILED)
        # An error that is common to all points counts little, since an overall factor mends it in one step.
        return guesses[np.argsort(errors.var(axis=1) + 0.01 * errors.mean(axis=1) ** 2)[:count]]

    def _descend_in_logs(self, start: np.ndarray, steps: int) -> tuple[np.ndarray, float]:
        """Constants other than exponents keep their sign and move by factors, since their size is unknown."""
        linear, sign = self.is_exponent | (start == 0), np.sign(start)

        def to_logs(constants: np.ndarray) -> np.ndarray:
            return np.where(linear, constants, np.log(np.maximum(constants * sign, 1e-300)))

        def from_logs(position: np.ndarray) -> np.ndarray:
            return np.where(linear, position, sign * np.exp(position))

        def residuals(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            constants = from_logs(position)
            errors, slopes = self.residuals(constants)
            return errors, slopes * np.where(linear, 1, constants)

        low, high = np.sort([to_logs(self.low), to_logs(self.high)], axis=0)
        position, cost = descend(residuals, to_logs(start), low, high, steps, stall=1e-4, reach=4)
        return from_logs(position), cost
