"""Scores of a submission's time courses against the truth's."""

from functools import lru_cache

import numpy as np

from drybench.hashing import derive_seed
from drybench.labs.contract import Scores
from drybench.labs.scigym.metrics import SciGymScoring
from drybench.labs.scigym.system import Model, System, positions
from drybench.sbml.simulate import SimulationError, integrate

_KEPT_DRAW_BYTES = 128_000_000
_SMALLEST_SCALE = 1e-10


def trajectory_scores(system: System, model: Model, values: np.ndarray, scoring: SciGymScoring) -> Scores:
    species = system.truth.species
    hidden = bool(system.protocol.hidden_species)
    scores: Scores = {"ste": 1.0, "ste_floored": 1.0, "ste_observed": 1.0 if hidden else None}
    if set(model.species) == set(species):
        true, predicted = system.true_values()[:, :-1], values[:, positions(model.species, species)]
        scores["ste"] = smape(true, predicted)
        scores["ste_floored"] = smape(true, predicted, scoring.ste_floor * _peaks(true))
        if hidden:
            observed = positions(species, system.observed)
            scores["ste_observed"] = smape(true[:, observed], predicted[:, observed])
    return scores | {"non_finite": float(not np.isfinite(values).all())}


def smape(true: np.ndarray, predicted: np.ndarray, floor: np.ndarray | float = 0.0) -> float:
    """The mean of |y - p| / max(|y| + |p|, floor), where 0/0 is 0.

    A point that is not finite counts as 1, unless it is so in both.
    """
    with np.errstate(all="ignore"):
        errors = np.abs(true - predicted)
        errors /= np.maximum(np.abs(true) + np.abs(predicted), np.maximum(floor, np.finfo(float).smallest_subnormal))
        mean = errors.mean()
    if not np.isfinite(mean):
        mean = np.where(np.isfinite(errors), errors, np.isfinite(true) | np.isfinite(predicted)).mean()
    return float(mean)


def _peaks(true: np.ndarray) -> np.ndarray:
    """Each species' largest size. One that stays at 0 takes the smallest of the others'."""
    peaks = np.nan_to_num(np.abs(np.ascontiguousarray(true.T)).max(axis=1), posinf=0.0)
    return np.where(peaks > 0, peaks, peaks[peaks > 0].min() if peaks.any() else 0.0)


def perturbed_scores(system: System, model: Model, scoring: SciGymScoring) -> Scores:
    """A draw that the truth cannot run is skipped. One that the submission cannot run counts as 1."""
    scores: Scores = {}
    comparable = set(model.species) == set(system.truth.species)
    columns = positions(model.species, system.truth.species) if comparable else []
    for level in scoring.perturbation_levels:
        errors, failed = [], 0
        for initial in _draws(system, level, scoring):
            true = _true_run(system, initial)
            if true is None:
                continue
            predicted = _run(model, system, initial) if comparable else None
            failed += comparable and predicted is None
            errors.append(1.0 if predicted is None else smape(true, predicted[:, columns]))
        scores[f"perturbed_ste@{level:g}"] = float(np.mean(errors)) if errors else None
        scores[f"perturbed_failed_draws@{level:g}"] = float(failed)
        scores[f"perturbed_skipped_draws@{level:g}"] = float(scoring.perturbation_draws - len(errors))
    return scores


def _draws(system: System, level: float, scoring: SciGymScoring) -> list[dict[str, float]]:
    """Every level scales the same normal numbers, so that a curve over levels is smooth."""
    species = [one for one in system.partial.species if one.changeable]
    start = np.array([one.initial_concentration for one in species])
    rng = np.random.default_rng(derive_seed("perturbation", system.task.hash, scoring.perturbation_seed))
    normal = rng.standard_normal((scoring.perturbation_draws, len(species)))
    draws = np.maximum(0, start + normal * level * np.maximum(start, _SMALLEST_SCALE))
    return [{one.id: value for one, value in zip(species, draw, strict=True)} for draw in draws.tolist()]


def _run(model: Model, system: System, initial: dict[str, float]) -> np.ndarray | None:
    try:
        return integrate(model.template, system.time_course, initial)[:, :-1]
    except SimulationError:
        return None


def _true_run(system: System, initial: dict[str, float]) -> np.ndarray | None:
    kept, key = _kept_true_runs(system.task.hash), tuple(initial.values())
    if key in kept:
        return kept[key]
    run = _run(system.truth, system, initial)
    if run is None or (len(kept) + 1) * run.nbytes <= _KEPT_DRAW_BYTES:
        kept[key] = run
    return run


@lru_cache(maxsize=1)
def _kept_true_runs(task_hash: str) -> dict[tuple[float, ...], np.ndarray | None]:
    """These are large, so a process keeps one task's. Score a task's submissions one after another."""
    return {}
