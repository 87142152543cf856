"""How a baseline spends its budget."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from drybench.agents.autoscilab.spaces.space import Fit, Space, Unusable
from drybench.agents.autoscilab.textbook import textbook_laws
from drybench.agents.contract import Context
from drybench.discovery.designs import latin_hypercube, spread_batch
from drybench.labs.open_lab import OpenLab

_CANDIDATES = 2000
_RESTARTS = 1
_MOST_ROUNDS = 50


class Adaptive(NamedTuple):
    first: int
    """The points of the Latin hypercube that it starts from."""
    choose: Callable[[Space, np.ndarray, int, np.random.Generator], np.ndarray]
    batch: int | None = None
    """Default: the protocol's."""


def collect(lab: OpenLab, context: Context, space: Space) -> Space:
    """The space once the whole budget is spent."""
    name, rng, dimensions = context.settings.design, context.rng, len(space.axes)
    if not lab.remaining:
        return space
    if name == "random":
        return space.measured(lab, space.at(rng.random((lab.remaining, dimensions))))
    design = _ADAPTIVE.get(name)
    first = min(design.first, lab.remaining) if design else lab.remaining
    space = space.measured(lab, space.at(latin_hypercube(first, dimensions, rng)))
    while design and lab.remaining:
        count = min(lab.remaining, max(design.batch or lab.protocol.batch_size, lab.budget // _MOST_ROUNDS))
        choose = partial(context.compute, _choose, design, space, count, rng.spawn(1)[0])
        space = space.measured(lab, np.array(context.step("queries", choose)))
    return space


def textbook_fits(space: Space, rng: np.random.Generator) -> list[Fit]:
    """Best first."""
    fits = []
    for law in textbook_laws(space.brief).values():
        with suppress(Unusable):
            fits.append(space.fit(law, rng, restarts=_RESTARTS))
    return sorted(fits, key=lambda fit: fit.cost)


def _choose(design: Adaptive, space: Space, count: int, rng: np.random.Generator) -> np.ndarray:
    return space.at(design.choose(space, rng.random((max(_CANDIDATES, count), len(space.axes))), count, rng))


def _most_promising(space: Space, candidates: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return space.process().most_promising(candidates, count)


def _least_certain(space: Space, candidates: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return space.process().least_certain(candidates, count)


def _most_disputed(space: Space, candidates: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return spread_batch(candidates, space.disagreement(textbook_fits(space, rng), candidates), count, space.shares)


_ADAPTIVE = {
    "bayesian-optimisation": Adaptive(10, _most_promising),
    "bayesian-design": Adaptive(10, _most_disputed),
    "uncertainty": Adaptive(5, _least_certain, batch=4),
}
