"""How a baseline gets from its data to an answer."""

import numpy as np

from drybench.agents.autoscilab.engines import search_laws
from drybench.agents.autoscilab.spaces.graphs import Graphs
from drybench.agents.autoscilab.spaces.laws import Laws
from drybench.agents.autoscilab.spaces.space import Space
from drybench.agents.baselines.designs import textbook_fits
from drybench.agents.contract import Context
from drybench.discovery.causal.structure import learn

_FEW_VARIABLES = 4
_LONGEST_SCALE = 60


def answer(context: Context, space: Space) -> str | None:
    settings, rng = context.settings, context.rng.spawn(1)[0]
    if not isinstance(space, Laws):
        return context.step("graph", lambda: context.compute(_graph, space, settings.fitter, rng))
    if settings.fitter == "textbook":
        fits = context.compute(textbook_fits, space, rng)
    else:
        variables = context.step("variables", lambda: context.compute(_variables, space, settings.design, rng))
        context.note("Variables", variables)
        fits = search_laws(context, settings.fitter, space, variables, settings.iterations)
    context.note("Fits", [{"law": fit.shown, "error": round(fit.error, 6)} for fit in fits])
    return space.submission(fits[0]) if fits else None


def _variables(space: Laws, design: str, rng: np.random.Generator) -> list[str]:
    """Those of the best textbook law, or, of many, those along which a Gaussian process changes."""
    if design == "bayesian-design":
        return [name for best in textbook_fits(space, rng)[:1] for name in space.variables_of(best)]
    if len(space.axes) <= _FEW_VARIABLES:
        return list(space.columns)
    scales = space.process().length_scales
    return [axis.name for axis, scale in zip(space.axes, scales, strict=True) if scale < _LONGEST_SCALE]


def _graph(space: Graphs, fitter: str, rng: np.random.Generator) -> str:
    data = space.measurements
    if fitter == "beam-search":
        return space.submission_of(data.beam_search())
    return space.submission_of(learn(fitter, np.column_stack([data.signal, data.levels]), int(rng.integers(2**31))))
