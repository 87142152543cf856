"""Whether a formula with bare numbers has the form of a law.

The law's constants are fitted to the candidate, on points that reach far beyond the range of the experiments, where
a dropped or added term cannot hide. Then the candidate's own numbers may move a little, as they are rounded, and
the two must agree to about seven digits everywhere.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from drybench.formulas.descent import descend, finite
from drybench.formulas.formula import Formula, Values
from drybench.formulas.guards import without_guards
from drybench.formulas.tree import call

CONSTANT_RANGE = 100
"""The factor by which each of the law's constants may differ."""
EXPONENT_SLACK = 0.005
NUMBER_SLACK = 0.001
"""The share by which a number of the candidate that is not an exponent may be off."""

_TOLERANCE = 1e-7
_LOG_LIMIT = 230.0  # Beyond 1e100 and 1e-100, overflow depends on how a formula is arranged.
_COINCIDENCE = 1e-4
_RESTARTS = 24
_RESTARTS_PER_MINIMUM = 4


@dataclass(frozen=True)
class Law:
    formula: Formula
    constants: Mapping[str, float]
    distinct: Sequence[Sequence[str | float]] = ()
    """Pairs of a constant and another one or a number. Where the two are equal, the law is a simpler one."""
    positive: bool = False
    """Whether the law is undefined where its formula is negative."""
    optional: Formula | None = None
    """A factor that the candidate may carry, with each of `optional_constants` from 0 to twice its value."""
    optional_constants: Mapping[str, float] = field(default_factory=dict)

    @property
    def with_optional(self) -> Formula:
        if self.optional is None:
            return self.formula
        return Formula(call("*", self.formula.tree, self.optional.tree), self.formula.variables)


def same_form(law: Law, candidate: Formula, inside: Values, outside: Values) -> bool:
    """`inside` are points in the range of the experiments. At the points `outside`, the candidate may be undefined."""
    with np.errstate(all="ignore"):
        defined = np.isfinite(law.formula.evaluate(inside, law.constants))
        candidate = without_guards(candidate, {name: inside[name][defined] for name in inside})
        if not set(law.formula.used_variables) <= set(candidate.used_variables):
            return False
        points = {name: np.concatenate([inside[name], outside[name]]) for name in inside}
        family, written = _Family(law, points), _Candidate(candidate, points)
        is_inside = np.arange(len(written.logs)) < len(defined)
        return any(
            family.is_generic(position) and _agree(family, position, written, is_inside)
            for position in _close_fits(family, written, is_inside)
        )


class _Family:
    """The law at a position: the logs of its constants' factors, the optional constants' factors, and a log scale."""

    def __init__(self, law: Law, points: Values) -> None:
        self.law, self.points, self.formula = law, points, law.with_optional
        values = {name: law.constants[name] for name in law.formula.constants} | dict(law.optional_constants)
        self.names, self.values = list(values), np.array(list(values.values()))
        self.in_logs = np.array([name not in law.optional_constants for name in values], dtype=bool)
        self.low = np.append(np.where(self.in_logs, -np.log(CONSTANT_RANGE * 1.001), 0), -np.inf)
        self.high = np.append(np.where(self.in_logs, np.log(CONSTANT_RANGE * 1.001), 2), np.inf)
        self.origin = np.zeros(len(values) + 1)

    def constants(self, position: np.ndarray) -> dict[str, np.ndarray]:
        factors = np.where(self.in_logs, np.exp(position[..., :-1]), position[..., :-1])
        return dict(zip(self.names, np.moveaxis(factors * self.values, -1, 0), strict=True))

    def at(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At each point: the sign, the log of the size, and its slopes by the position."""
        constants = self.constants(position)
        values, slopes = self.formula.gradient(self.points, constants, by=self.names)
        if self.law.positive:
            values[values < 0] = np.nan
        slopes = slopes / values[:, None] * np.where(self.in_logs, list(constants.values()), self.values)
        slopes = np.column_stack([finite(slopes), np.ones(len(values))])
        return np.sign(values), np.log(np.abs(values)) + position[-1], slopes

    def is_generic(self, position: np.ndarray) -> bool:
        """False where the constants coincide or cancel, so that the law collapses into a simpler one."""
        constants = self.constants(position)
        for pair in self.law.distinct:
            first, second = (constants[part] if isinstance(part, str) else part for part in pair)
            if abs(first / second - 1) < _COINCIDENCE:
                return False
        return self._rank(position, 1e-3) >= self._rank(self.origin, 1e-2)

    def _rank(self, position: np.ndarray, least_effect: float) -> int:
        _, logs, slopes = self.at(position)
        slopes = slopes[np.abs(logs - position[-1]) < _LOG_LIMIT]  # Slopes underflow before the scale is applied.
        return int(np.linalg.matrix_rank(slopes, tol=least_effect)) if len(slopes) else 0


class _Candidate:
    """The candidate with each of its numbers moved by a share, from -1 to 1, of its slack."""

    def __init__(self, candidate: Formula, points: Values) -> None:
        self.points = points
        self.formula, numbers = candidate.free_numbers(exponents=True)
        self.numbers = np.array([numbers[name] for name in self.formula.constants])
        is_exponent = np.array([name in self.formula.exponents for name in self.formula.constants], dtype=bool)
        self.slack = np.where(is_exponent, EXPONENT_SLACK, NUMBER_SLACK * np.abs(self.numbers))
        self.slack[is_exponent & (self.numbers % 1 == 0)] = 0  # Only a whole power of a negative base has a value.
        self.unmoved = np.zeros(len(self.numbers))
        _, self.logs, slopes = self.at(self.unmoved)
        self.leeway = np.abs(slopes).sum(axis=1)
        self.tolerance = self.tolerance_at(self.unmoved, slopes)
        self.usable = (np.abs(self.logs) < _LOG_LIMIT) & (self.tolerance < 1e-2)

    def constants(self, moves: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.formula.constants, self.numbers + moves * self.slack, strict=True))

    def at(self, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values, slopes = self.formula.gradient(self.points, self.constants(moves))
        return np.sign(values), np.log(np.abs(values)), finite(slopes / values[:, None] * self.slack)

    def tolerance_at(self, moves: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """How far off its log may be at each point: more where it is sensitive to its numbers or to rounding."""
        sensitivity = np.abs(slopes).sum(axis=1) / NUMBER_SLACK
        return _TOLERANCE * (1 + sensitivity) + _rounding(self.formula, self.points, self.constants(moves))


def _rounding(formula: Formula, points: Values, constants: Values) -> np.ndarray:
    """A safe bound on the relative rounding error."""
    share = 10 * formula.rounding_error(points, constants) / np.abs(formula.evaluate(points, constants))
    return np.where(np.isnan(share), 0, share)


def _close_fits(family: _Family, written: _Candidate, is_inside: np.ndarray) -> Iterator[np.ndarray]:
    """Positions at which the law is close to the candidate as it is written."""
    weights = np.where(written.usable, 1 / (1 + 10 * written.leeway), 0)

    def residuals(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, logs, slopes = family.at(position)
        gaps = weights * finite(np.clip(logs, -2 * _LOG_LIMIT, 2 * _LOG_LIMIT) - written.logs)
        # Large gaps count by their size and not by its square, or a few points near a pole would decide.
        softening = (1 + gaps**2) ** -0.25
        return gaps * softening, slopes * (weights * softening**5 * (1 + gaps**2 / 2))[:, None]

    def gaps_at(position: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        gaps = (family.at(position)[1] - written.logs)[chosen]
        return gaps[~np.isnan(gaps)]

    costs: list[float] = []
    for tried, start in enumerate(_starts(family, written)):
        if tried > _RESTARTS_PER_MINIMUM * len(costs):
            return
        if len(gaps := gaps_at(start, written.usable)):
            start[-1] = -finite(np.median(gaps))
        position, cost = descend(residuals, start, family.low, family.high, 60, stall=1e-2, enough=1e-9)
        if any(np.isclose(cost, earlier, rtol=0.02, atol=0) for earlier in costs):
            continue
        costs.append(cost)
        gaps = gaps_at(position, written.usable & is_inside)
        if len(gaps) and np.median(np.abs(gaps)) < 0.05:
            yield position


def _starts(family: _Family, written: _Candidate) -> Iterator[np.ndarray]:
    """The true constants, then the best of many others."""
    yield family.origin.copy()
    if len(family.names) == 0:
        return
    rng = np.random.default_rng(0)
    draws = rng.uniform(-1, 1, (96, len(family.origin))) * rng.choice([1.0, 2.5, 4.5], (96, 1))
    draws *= np.append(family.in_logs, False)
    chosen = np.flatnonzero(written.usable)[::4]
    points = {name: values[chosen] for name, values in family.points.items()}
    gaps = np.log(np.abs(family.formula.evaluate(points, family.constants(draws[:, None])))) - written.logs[chosen]
    gaps = finite(gaps, _LOG_LIMIT)
    if len(chosen):
        yield from draws[np.argsort(np.abs(gaps - np.median(gaps, axis=1, keepdims=True)).mean(axis=1))[:_RESTARTS]]


def _agree(family: _Family, position: np.ndarray, written: _Candidate, is_inside: np.ndarray) -> bool:
    """Move the law's constants and the candidate's numbers together, and compare the two at every point."""
    law_rounding = _rounding(family.formula, family.points, family.constants(position))
    tolerance = written.tolerance + law_rounding
    sharp = written.usable & (tolerance < 1e-3) & np.isfinite(family.at(position)[1])
    if sharp.mean() < 0.05:
        return False
    weights = np.where(sharp, 1 / tolerance, 0)
    split = len(position)

    def residuals(both: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, law_logs, law_slopes = family.at(both[:split])
        _, logs, slopes = written.at(both[split:])
        return weights * finite(law_logs - logs), weights[:, None] * np.hstack([law_slopes, -slopes])

    low, high = np.append(family.low, written.unmoved - 1), np.append(family.high, written.unmoved + 1)
    both, _ = descend(residuals, np.append(position, written.unmoved), low, high, 40, stall=1e-2, enough=1e-3)
    law_signs, law_logs, _ = family.at(both[:split])
    signs, logs, slopes = written.at(both[split:])
    tolerance = np.maximum(tolerance, written.tolerance_at(both[split:], slopes))
    gaps = np.abs(np.clip(law_logs, -_LOG_LIMIT, _LOG_LIMIT) - np.clip(logs, -_LOG_LIMIT, _LOG_LIMIT))
    equal = (gaps <= tolerance) & ((signs == law_signs) | (logs < -_LOG_LIMIT)) | (tolerance > 1)
    agreeing = np.isnan(law_logs) | np.where(np.isnan(logs), ~is_inside, equal)
    return bool(agreeing.all()) and family.is_generic(both[:split])
