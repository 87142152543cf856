"""Measure how well AI agents discover hidden mechanisms by experiment. docs/python.md describes these names."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: the command line must start quickly, and a sandbox must not import the labs.
_PUBLIC = {
    "drybench.api": ("load_benchmark", "run_episode"),
    "drybench.agents.contract": ("Context", "ContextFull", "Refused", "method"),
    "drybench.episodes.results": ("Results",),
    "drybench.errors": ("ExperimentError", "InvalidSubmission", "UserError"),
    "drybench.labs.contract": ("Lab", "Metric", "Protocol", "Scoring", "Source", "Task", "TaskSet"),
    "drybench.labs.contract_check": ("check_lab",),
    "drybench.labs.open_lab": ("OpenLab",),
    "drybench.labs.views": ("Edge", "Graph", "Node", "Plot", "Text", "Trace"),
    "drybench.settings": ("Settings",),
}
__all__ = [name for names in _PUBLIC.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _PUBLIC.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'drybench' has no attribute '{name}'")
