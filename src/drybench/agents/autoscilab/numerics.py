"""The loop's computations. Each runs in a worker and returns what a journal can hold."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from drybench.agents.autoscilab.replies import Region
from drybench.agents.autoscilab.spaces.space import Fit, Space, Unusable
from drybench.discovery.designs import spread_batch

Judged = list[tuple[Fit, float]]
"""Fits, each with its error on the latest experiments."""

_RECENT = slice(-16, None)
_NEW_RESTARTS = 2
_HELD_OUT = 0.2
_LEAST_ROWS_FOR_CONFIDENCE = 10
_QUOTED_CHARS = 200


def judge(space: Space, fits: Sequence[Fit]) -> Judged:
    return [(fit, space.misfit(fit, _RECENT)) for fit in fits]


def admit(
    space: Space, texts: Sequence[str], fitted: Container[str], suppressed: Container[str], rng: np.random.Generator
) -> dict[str, Any]:
    """Read hypotheses, and fit those whose skeleton is not among the `fitted`."""
    fits: dict[str, Fit] = {}
    skeletons, dropped = [], []
    for text in texts:
        try:
            if not text.strip():
                raise Unusable("it is empty")
            form, skeleton = space.parse(text)
            if skeleton in suppressed:
                raise Unusable("it has failed twice before")
            if skeleton not in fitted and skeleton not in fits:
                fits[skeleton] = space.fit(form, rng, restarts=_NEW_RESTARTS)
            skeletons.append(skeleton)
        except Unusable as error:
            dropped.append(f"{text[:_QUOTED_CHARS]!r} is dropped: {error!s:.{_QUOTED_CHARS}}")
    return {"skeletons": skeletons, "fits": judge(space, list(fits.values())), "dropped": dropped}


def refit(space: Space, fits: Sequence[Fit], restarts: int, rng: np.random.Generator) -> Judged:
    refits = []
    for fit in fits:
        with suppress(Unusable):
            refits.append(space.fit(fit.form, rng, fit.constants, restarts))
    return judge(space, refits)


def vary(space: Space, ranked: list[Fit], rng: np.random.Generator) -> Judged:
    return judge(space, space.vary(ranked, rng))


def confidence(space: Space, leader: Fit, bootstraps: int, rng: np.random.Generator) -> float:
    """One minus the relative spread, at held-out experiments, of the leader's refits to resamples of the others."""
    usable = rng.permutation(np.flatnonzero(np.isfinite(space.y).reshape(len(space.y), -1).all(axis=1)))
    if len(usable) < _LEAST_ROWS_FOR_CONFIDENCE:
        return 0.0
    held_out, kept = np.split(usable, [round(_HELD_OUT * len(usable))])
    try:
        refits = [
            space.only(rng.choice(kept, len(kept))).fit(leader.form, rng, leader.constants) for _ in range(bootstraps)
        ]
    except Unusable:
        return 0.0
    predictions = np.array([space.predict(fit, space.x[held_out]) for fit in refits])
    with np.errstate(all="ignore"):
        return float(1 - np.fmin(predictions.std(axis=0, ddof=1) / np.abs(predictions.mean(axis=0)), 1).mean())


def disputed_points(
    space: Space, rivals: list[Fit], regions: Sequence[Region], count: int, rng: np.random.Generator
) -> np.ndarray:
    """In each region, its share of the queries where the rivals disagree most."""
    taken = space.shares
    for region, share in _allotted(regions, count):
        candidates = _draw(space, region, max(space.candidates, share), rng)
        taken = np.vstack([taken, spread_batch(candidates, space.disagreement(rivals, candidates), share, taken)])
    return space.at(taken[len(space.x) :])


def uncertain_points(space: Space, regions: Sequence[Region], count: int, rng: np.random.Generator) -> np.ndarray:
    """Where in the regions a Gaussian process of the data is least sure."""
    each = -(-space.candidates // count)
    candidates = np.vstack([_draw(space, region, each * share, rng) for region, share in _allotted(regions, count)])
    return space.at(space.process().least_certain(candidates, count))


def _allotted(regions: Sequence[Region], count: int) -> list[tuple[Region, int]]:
    """Regions get what they ask for while it lasts. The rest goes to the whole range."""
    allotted = []
    for region in [*regions, Region({}, count, 0)]:
        if share := min(region.queries, count):
            allotted.append((region, share))
            count -= share
    return allotted


def _draw(space: Space, region: Region, count: int, rng: np.random.Generator) -> np.ndarray:
    low, high = region.corners(space.axes)
    return rng.uniform(low, high, (count, len(space.axes)))


def entropy(sizes: Mapping[str, int]) -> float:
    """In bits."""
    shares = np.array(list(sizes.values())) / (sum(sizes.values()) or 1)
    return float(shares @ np.log2(1 / shares))
