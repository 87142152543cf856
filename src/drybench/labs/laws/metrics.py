"""How far a formula's predictions are from a law's values."""

import numpy as np

from drybench.labs.contract import Metric

FAILURE_COST = 10.0
"""What a prediction that is not finite adds to the log error of predicting zero."""
WORST_DECADES = 3.0
_NEGLIGIBLE = 1e-100

METRICS = (
    Metric("symbolic", "Symbolic accuracy", headline=True),
    Metric("exact", "Exact (RMSLE < 0.01)", headline=True),
    Metric("exact_05", "Exact (RMSLE < 0.05)"),
    Metric("rmsle", "RMSLE", higher_is_better=False, headline=True, bounds=(0.0, np.inf)),
    Metric("log_error", "Log error (decades)", higher_is_better=False, bounds=(0.0, WORST_DECADES)),
)


def numeric_scores(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """Every metric but `symbolic`. The true values are finite."""
    error = rmsle(predicted, true)
    return {
        "exact": float(error < 0.01),
        "exact_05": float(error < 0.05),
        "rmsle": error,
        "log_error": log_error(predicted, true),
    }


def rmsle(predicted: np.ndarray, true: np.ndarray) -> float:
    logs = np.log1p(np.abs(true))
    errors = np.where(np.isfinite(predicted), np.log1p(np.abs(predicted)) - logs, logs + FAILURE_COST)
    return float(np.sqrt(np.mean(errors**2)))


def log_error(predicted: np.ndarray, true: np.ndarray) -> float:
    """The mean of |log10(predicted/true)|, at most `WORST_DECADES` a point, which a wrong sign or a failure costs."""
    predicted, true = (np.where(np.abs(values) < _NEGLIGIBLE, _NEGLIGIBLE, values) for values in (predicted, true))
    with np.errstate(all="ignore"):
        return float(np.mean(np.fmin(np.abs(np.log10(predicted / true)), WORST_DECADES)))
