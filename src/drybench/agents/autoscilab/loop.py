"""LLM-AutoSciLab (Kabra et al., arXiv 2605.24043). See docs/autoscilab.md."""

from drybench.agents.autoscilab.engines import engine_version
from drybench.agents.autoscilab.settings import PROMPTS, AutoSciLabSettings
from drybench.agents.contract import Context, method
from drybench.errors import UserError
from drybench.labs.open_lab import OpenLab


def preflight(settings: AutoSciLabSettings, lab: str) -> dict[str, str]:
    if lab in ("grn", "scigym"):
        return {}
    try:
        return engine_version(settings.engine, settings)
    except UserError as error:
        raise UserError(f"{error}. Or choose another `engine`.") from None


@method(
    settings=AutoSciLabSettings,
    labs=("chem", "newton", "grn", "scigym"),
    roles=("main", "small"),
    version="1",
    prompts=PROMPTS,
    preflight=preflight,
)
def solve(lab: OpenLab, context: Context) -> str:
    from drybench.agents.autoscilab.discovery import discover

    return discover(lab, context)
