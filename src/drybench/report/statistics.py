"""Intervals and paired tests over tasks. docs/report.md gives the method and its measured coverage."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

ALPHA = 0.05
UNBOUNDED = (-math.inf, math.inf)
_ROUNDING = 1e-9

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    mean: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan


def task_means(scores: pd.DataFrame, *by: str) -> pd.Series:
    """Repeats averaged within each task, indexed by `by` and then the task. Undefined values are left out."""
    return scores["value"].astype(float).groupby([scores[name] for name in (*by, "task")], sort=False).mean().dropna()


def estimate(values: ArrayLike, bounds: Bounds) -> Estimate:
    """The mean of one value per task, with a 95% interval.

    Each end is a quantile of the Bayesian bootstrap with one more task at that end's bound (Gaffke's bound).
    For 0/1 values this is the Clopper-Pearson interval.
    """
    sample = np.asarray(values, dtype=float)
    if not sample.size:
        return Estimate()
    mean = float(sample.mean())
    if sample.size == 1:
        return Estimate(mean, min(bounds[0], mean), max(bounds[1], mean))
    # Where there is no bound, the extra task lies beyond the sample: the fewer the tasks, the further.
    beyond = (np.ptp(sample) or max(abs(mean), 1.0)) * (0.5 + 30 / sample.size)
    low = bounds[0] if math.isfinite(bounds[0]) else sample.min() - beyond
    high = bounds[1] if math.isfinite(bounds[1]) else sample.max() + beyond
    return _between(mean, _MeanWith(sample, low), _MeanWith(sample, high))


def paired(differences: ArrayLike, bounds: Bounds) -> tuple[Estimate, float]:
    """The mean of one difference per task, with its interval and the two-sided p-value that matches it.

    The extra task reverses the largest difference seen. At the metric's bound it would hide a clear, small gain.
    """
    sample = np.asarray(differences, dtype=float)
    width = bounds[1] - bounds[0]
    if sample.size < 2 or np.abs(sample).max() <= _ROUNDING:
        return estimate(sample, (-width, width)), 1.0 if sample.size else math.nan
    mean, reach = float(sample.mean()), float(np.abs(sample).max())
    limit = max(width, reach)
    low = _MeanWith(sample, max(min(mean, 0) - reach, -limit))
    high = _MeanWith(sample, min(max(mean, 0) + reach, limit))
    return _between(mean, low, high), min(1.0, 2 * low.share_below(0), 2 * (1 - high.share_below(0)))


def holm(p_values: ArrayLike) -> np.ndarray:
    """P-values corrected so that the chance of any false finding among them stays within the level."""
    given = np.asarray(p_values, dtype=float)
    order = np.argsort(given)
    corrected = np.empty_like(given)
    corrected[order] = np.minimum(1, np.maximum.accumulate(given[order] * np.arange(given.size, 0, -1)))
    return corrected


class _MeanWith:
    """The Dirichlet-weighted mean of a sample and one extra value, as the beta distribution of equal moments."""

    def __init__(self, sample: np.ndarray, extra: float) -> None:
        values = np.append(sample, extra)
        self.start, self.width = float(values.min()), float(np.ptp(values))
        scaled = (values - self.start) / self.width if self.width else np.array([0.0, 1.0])
        mean, variance = scaled.mean(), scaled.var() / (values.size + 1)
        weight = mean * (1 - mean) / variance - 1
        self.shape = (mean * weight, (1 - mean) * weight)

    def quantile(self, share: float) -> float:
        return self.start + self.width * float(betaincinv(*self.shape, share))

    def share_below(self, value: float) -> float:
        if not self.width:
            return float(self.start < value)
        return float(betainc(*self.shape, np.clip((value - self.start) / self.width, 0, 1)))


def _between(mean: float, low: _MeanWith, high: _MeanWith) -> Estimate:
    return Estimate(mean, min(mean, low.quantile(ALPHA / 2)), max(mean, high.quantile(1 - ALPHA / 2)))
