"""Computations whose outcome a resumed episode must get again."""

from collections.abc import Callable
from typing import Any

from drybench.agents.contract import Context
from drybench.sandbox.workers import WorkerKilled


def computed(
    context: Context, name: str, otherwise: Any, function: Callable[..., Any], *arguments: Any, cpu_seconds: float = 600
) -> Any:
    """A function's journalled result. If its worker is killed, the episode notes that and goes on with `otherwise`."""

    def attempt() -> dict[str, Any]:
        try:
            return {"result": context.compute(function, *arguments, cpu_seconds=cpu_seconds)}
        except WorkerKilled as killed:
            return {"result": otherwise, "stopped": str(killed)}

    outcome = context.step(name, attempt)
    if "stopped" in outcome:
        context.note("Stopped", {"step": name, "reason": outcome["stopped"]})
    return outcome["result"]
