"""Baselines with no language model: a design chooses the queries, and a fitter reads the answer from them."""

from typing import Literal

from drybench.agents.autoscilab.engines import EngineSettings, engine_version
from drybench.agents.contract import Context, method
from drybench.labs.open_lab import OpenLab


class BaselineSettings(EngineSettings):
    design: Literal["random", "latin-hypercube", "bayesian-optimisation", "bayesian-design", "uncertainty"] = (
        "latin-hypercube"
    )
    fitter: Literal["pysr", "operon", "textbook", "beam-search", "genie3", "gies", "notears"]


def supported_labs(settings: BaselineSettings) -> tuple[str, ...]:
    if settings.fitter in ("pysr", "operon", "textbook"):
        return "chem", "newton"
    return () if settings.design == "bayesian-design" else ("grn",)


def preflight(settings: BaselineSettings, lab: str) -> dict[str, str]:
    return engine_version(settings.fitter, settings)


@method(settings=BaselineSettings, labs=supported_labs, roles=(), preflight=preflight)
def solve(lab: OpenLab, context: Context) -> str:
    from drybench.agents.autoscilab.spaces.graphs import Graphs
    from drybench.agents.autoscilab.spaces.laws import Laws
    from drybench.agents.baselines.designs import collect
    from drybench.agents.baselines.fitters import answer

    space = collect(lab, context, Graphs.of(lab) if lab.name == "grn" else Laws.of(lab))
    return (len(space.x) > 1 and answer(context, space)) or lab.do_nothing()
