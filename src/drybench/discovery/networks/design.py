"""Initial concentrations that tell rate laws apart."""

from collections.abc import Sequence

import numpy as np

from drybench.discovery.networks.slopes import Run

# Each plan: decades by which all species are shifted, decades over which each is spread, and the share set to zero.
_PLANS = (
    (0.0, 0.5, 0.0),
    (-0.5, 1.0, 0.0),
    (0.0, 1.0, 0.3),
    (1.0, 1.0, 0.0),
    (-1.5, 1.0, 0.0),
    (-0.3, 0.7, 0.5),
    (0.3, 1.5, 0.0),
    (-1.0, 2.0, 0.15),
    (1.5, 1.0, 0.3),
    (-2.5, 1.0, 0.15),
)


def next_start(runs: Sequence[Run], failures: int, rng: np.random.Generator) -> np.ndarray:
    """The initial concentrations to try after these runs, of which the first is the unperturbed one."""
    shift, spread, zeros = _PLANS[(len(runs) - 1 - (len(runs) + 2) // 5 + failures) % len(_PLANS)]
    if len(runs) % 5 == 2:
        # Near the unperturbed run: its start, or some later state of it.
        row = int(len(runs[0].times) ** rng.uniform(0.2, 0.9)) * (len(runs) % 2)
        state = np.maximum(runs[0].values[row], 0)
        if state.any() and failures < 10:
            return state * 10 ** rng.uniform(-0.7, 0.7, len(state))
    own = _scales(runs)
    count = len(own)
    # A species that stays scarce by itself must sometimes be as plentiful as its partners, or it moves none of them.
    common = np.maximum(own, np.exp(np.quantile(np.log(own), 0.6)))
    centre = own * (common / own) ** (rng.random() if len(runs) % 3 == 0 else 0)
    caution = 0.85**failures
    start = centre * 10 ** (caution * (shift + spread * rng.uniform(-1, 1, count)))
    absent = rng.random(count) < zeros
    absent[rng.integers(count)] = False
    if shift < 0.5:  # A species that stays just below 1 may be a fraction, whose laws make no sense above 1.
        start = np.where((own > 0.05) & (own <= 1) & (start > 1), 1 / start, start)
    # From an exact zero, a solver keeps an absolute tolerance that swamps a species on a tiny scale.
    return np.where(absent, 1e-6 * centre * (centre < 1e-4), start)


def _scales(runs: Sequence[Run]) -> np.ndarray:
    """Each species' peak in the first run; for one that is absent there, that of the others."""
    peaks = np.abs(runs[0].values).max(axis=0)
    present = peaks > 1e-25 * peaks.max()
    return np.where(present, peaks, np.median(peaks[present]) if present.any() else 1.0)
