"""The reference scientists' fitting routines, as offered to a chat agent's code."""

from dataclasses import dataclass
from importlib import import_module

_MODULES = {
    "scigym": "drybench.discovery.networks.toolbox",
    "chem": "drybench.discovery.laws.toolbox",
    "newton": "drybench.discovery.laws.toolbox",
    "grn": "drybench.discovery.graphs.toolbox",
}


@dataclass(frozen=True)
class Toolbox:
    module: str
    manual: str


def toolbox_for(lab: str) -> Toolbox | None:
    """A toolbox module has `namespace()`, and its docstring is what the model is told."""
    if lab not in _MODULES:
        return None
    return Toolbox(_MODULES[lab], (import_module(_MODULES[lab]).__doc__ or "").strip())
