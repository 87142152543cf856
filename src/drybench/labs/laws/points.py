"""The fixed points at which submissions are scored."""

from collections.abc import Mapping, Sequence

import numpy as np

from drybench.labs.laws.public import Input, points_at
from drybench.labs.laws.queries import Points

_INSIDE, _OUTSIDE = 128, 384
_WIDEST_DECADES = 12


def scoring_points(variables: Sequence[Input], count: int) -> Points:
    """LLM-AutoSciLab's test points: drawn variable by variable from seed 42."""
    return points_at(variables, np.random.default_rng(42).random((len(variables), count)).T)


def judging_points(variables: Sequence[Input], domains: Mapping[str, Sequence[float]]) -> tuple[Points, Points]:
    """Points in the ranges, and points with some variables up to 12 decades outside, but within their `domains`."""
    rng = np.random.default_rng(0)
    inside = points_at(variables, rng.random((_INSIDE, len(variables))))
    outside = points_at(variables, rng.random((_OUTSIDE, len(variables))))
    widening = 10 ** rng.uniform(0, _WIDEST_DECADES, _OUTSIDE)
    for entry in variables:
        least, most = domains.get(entry.name, (0, np.inf))
        low = np.maximum((entry.low or entry.high / 1000) / widening, least)
        high = np.minimum(entry.high * widening, most)
        wide = low * (high / low) ** rng.random(_OUTSIDE)
        outside[entry.name] = np.where(rng.random(_OUTSIDE) < 0.6, wide, outside[entry.name])
    return inside, outside
