"""The choice of a symbolic regression engine, and one search by it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from drybench.agents.autoscilab.steps import computed
from drybench.agents.contract import Context
from drybench.settings import Settings

if TYPE_CHECKING:
    from drybench.agents.autoscilab.spaces.laws import Laws
    from drybench.agents.autoscilab.spaces.space import Fit

_LEAST_ROWS = 3


class EngineSettings(Settings):
    iterations: int = Field(default=800, ge=1, le=100_000)
    """The length of the engine's last search."""
    functions: tuple[Literal["exp", "log", "sqrt", "sin", "cos"], ...] = ("exp", "log")
    """What the engine may use beside + - * / and powers."""
    pysr_python: str | None = Field(default=None, exclude=True)
    """The interpreter that has PySR. Default: DRYBENCH_PYSR_PYTHON, or else this one. It is in no episode's key."""


def engine_version(engine: str, settings: EngineSettings) -> dict[str, str]:
    """Raises `UserError` if the engine is missing."""
    from drybench.discovery.regression import operon, pysr_process

    if engine == "pysr":
        return {"pysr": pysr_process.version(pysr_process.interpreter(settings.pysr_python))}
    return {"pyoperon": operon.version()} if engine == "operon" else {}


def search_laws(context: Context, engine: str, space: "Laws", variables: Sequence[str], iterations: int) -> list["Fit"]:
    """The engine's best laws in some variables, best first. A resumed episode repeats no search."""
    from drybench.agents.autoscilab.spaces.space import Fit
    from drybench.discovery.regression import operon, pysr_process

    if len(space.observations.values) < _LEAST_ROWS:
        return []
    settings: EngineSettings = context.settings
    search = space.search(variables, settings.functions, iterations, int(context.rng.integers(1, 2**31)))
    if engine == "pysr":
        found = context.step(engine, lambda: pysr_process.run(search, pysr_process.interpreter(settings.pysr_python)))
    else:
        found = computed(context, engine, [], operon.run, search, cpu_seconds=60 + iterations)
    return [Fit(*fit) for fit in computed(context, "laws", [], space.best_of, search, found)]
