"""Which factor, put on which term of a law, would explain most of what is left. All pairs are screened at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from drybench.discovery.laws import kernel
from drybench.discovery.laws.fitting import Data, Fitted
from drybench.discovery.laws.mutations import everywhere
from drybench.discovery.laws.trees import Power, Sum, Term, free, one_plus, term

_CROSSINGS = (0.2, 0.5, 0.8, 0.95)
"""The shares of the points at which a new term starts below 1."""
_PAIR_HANDICAP = 0.85


@dataclass(frozen=True)
class Ingredient:
    feature: int
    width: float = 1.0
    """Of the prior on its exponent."""
    order: float | None = 1.0
    """Its usual exponent in a term of a sum; None if it only ever multiplies."""


class Dictionary:
    """Each feature x, and each 1 + c x^n and 1 + c x^n y^m, rising or falling. A family differs only in c."""

    def __init__(self, ingredients: Sequence[Ingredient], data: Data) -> None:
        self._data, self._plain = data, ingredients
        signed = [
            [free(entry.feature, side * entry.order, entry.width) for side in (1, -1)]
            for entry in ingredients
            if entry.order
        ]
        self._families: list[tuple[Power, ...]] = [(power,) for both in signed for power in both]
        self._families += [pair for first, second in combinations(signed, 2) for pair in product(first, second)]
        logs = np.array([sum(p.value * data.features[p.base] for p in family) for family in self._families])
        logs = logs.reshape(-1, len(data.logs))
        self._levels = np.quantile(logs, _CROSSINGS, axis=1).T
        plain = data.features[[entry.feature for entry in ingredients]]
        shapes = np.logaddexp(0, logs[:, None] - self._levels[..., None])
        self._shapes = np.concatenate([np.repeat(plain[:, None], len(_CROSSINGS), axis=1), shapes])
        self._worth = np.array([1.0] * len(plain) + [_PAIR_HANDICAP ** (len(f) - 1) for f in self._families])

    def growths(self, fitted: Fitted, count: int) -> Iterator[Term]:
        """The most promising trees with one more factor; half of them have a factor of one feature."""
        gains, exponents = self._screen(fitted)
        crossings = gains.argmax(axis=2)
        best = gains.max(axis=2) * self._worth
        ranked = np.column_stack(np.unravel_index(np.argsort(-best, axis=None), best.shape))
        simple = self._worth[ranked[:, 1]] == 1
        factors: list[list[Power]] = [[] for _ in best]
        for place, family in [*ranked[simple][: count // 2], *ranked[~simple][: count // 2]]:
            crossing = crossings[place, family]
            factors[place] += self._factors(int(family), crossing, float(exponents[place, family, crossing]))
        waiting = iter(factors)
        return everywhere(fitted.tree, lambda part: [part.times(factor) for factor in next(waiting)])

    def _screen(self, fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
        """To first order, by term, family and crossing: the fall in squared error, and the factor's exponent."""
        data, program = self._data, fitted.program
        logs, slopes, pulls = kernel.evaluate(program, data.features)
        is_term = np.isin(program[:, kernel.OPERATION], (kernel.ADD_TERM, kernel.ADD_ONE))
        places = [*program[is_term, kernel.SOURCE].astype(int), len(data.features)]
        weights = 1 / (data.deviations * np.sqrt(max(fitted.misfit, 1)))
        # What the law's own constants could absorb, within their priors, is no gain.
        absorbed = np.linalg.inv(fitted.precision_root).T @ (slopes * weights)
        effects = (pulls[places] * weights)[:, None, None] * self._shapes
        flat = effects.reshape(-1, len(logs))
        lengths = np.maximum(np.einsum("ij,ij->i", flat, flat) - ((flat @ absorbed.T) ** 2).sum(axis=1), 0) + 0.5
        errors = (data.logs - logs) * weights
        pull = flat @ errors
        gains, exponents = np.nan_to_num([pull**2 / lengths, pull / lengths]).reshape(2, *effects.shape[:3])
        return gains, exponents

    def _factors(self, family: int, crossing: int, exponent: float) -> list[Power]:
        if family < len(self._plain):
            return [free(self._plain[family].feature, 0.0, self._plain[family].width)]
        family -= len(self._plain)
        powers = self._families[family]
        width = 3.0 * max(abs(power.value) for power in powers)
        new = term(*powers, mean=-float(self._levels[family, crossing]), width=width)
        # The first goes on changing, and the second levels off.
        side = 1.0 if exponent > 0 else -1.0
        fraction = Sum((Term((Power(one_plus(new), -1.0),)), term(mean=-1.0)))
        return [Power(one_plus(new), side), Power(fraction, -side)]
