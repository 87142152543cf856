"""Choose the queries about which a committee of fitted laws is least sure."""

from collections.abc import Sequence

import numpy as np

from drybench.discovery.laws.fitting import Fitted, shares

_TEMPERATURE = 2.0
_WIDEST = 3.0
"""A larger doubt about a logarithm counts as this much, or wild extrapolations would decide."""


def doubts(committee: Sequence[tuple[Fitted, np.ndarray]]) -> np.ndarray:
    """Loadings whose products are the covariances of the log predictions, from doubt of constants and of form.

    Each law comes with its features at the candidate points.
    """
    weights = shares([fitted for fitted, _ in committee], _TEMPERATURE)
    logs, loadings = zip(*(fitted.predict(features) for fitted, features in committee), strict=True)
    gaps = np.array(logs) - weights @ np.array(logs)
    rows = [np.sqrt(weight) * np.vstack([gap, own]) for weight, gap, own in zip(weights, gaps, loadings, strict=True)]
    return np.clip(np.nan_to_num(np.vstack(rows)), -_WIDEST, _WIDEST)


def most_informative(outputs: Sequence[np.ndarray], count: int) -> list[int]:
    """Candidates, each with the largest gain of information after those before it.

    Each output has loadings in units of its noise, with a column for each candidate.
    """
    outputs = [loadings.copy() for loadings in outputs]
    chosen: list[int] = []
    for _ in range(count):
        gains = np.sum([np.log1p((loadings**2).sum(axis=0)) for loadings in outputs], axis=0)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        for loadings in outputs:
            seen = loadings[:, chosen[-1]].copy()
            total = 1 + seen @ seen
            loadings -= np.outer(seen, seen @ loadings) / (total + np.sqrt(total))
    return chosen
