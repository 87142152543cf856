"""The versions that can change a result."""

from functools import cache
from importlib.metadata import version

from drybench import __version__

_SOLVERS = ("libroadrunner", "python-libsbml", "numpy", "scipy")


@cache
def versions() -> dict[str, str]:
    return {"drybench": __version__} | {name: version(name) for name in _SOLVERS}
