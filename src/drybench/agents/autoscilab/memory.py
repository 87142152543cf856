"""What an episode knows of its hypotheses: their latest fits, and which held and which failed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from drybench.agents.autoscilab.spaces.space import Fit

_FAILURES_TO_SUPPRESS = 2


@dataclass(eq=False)
class Entry:
    fit: Fit
    origin: str
    rows: int = 0
    """The experiments to which it was last fitted."""
    verdict: str = "uncertain"
    failures: set[int] = field(default_factory=set)
    """The counts of experiments at which it was falsified."""

    @property
    def suppressed(self) -> bool:
        return len(self.failures) >= _FAILURES_TO_SUPPRESS

    def summary(self) -> dict[str, Any]:
        error = float(f"{self.fit.error:.3g}")
        return {"hypothesis": self.fit.shown, "from": self.origin, "error": error, "verdict": self.verdict}


class Memory:
    def __init__(self, verdicts: tuple[float, float]) -> None:
        self.entries: dict[str, Entry] = {}
        """By skeleton."""
        self.history: list[dict[str, Any]] = []
        """The leader of each earlier round."""
        self._valid, self._false = verdicts

    def record(self, judged: Iterable[tuple[Any, float]], origin: str, rows: int) -> None:
        """Take fits to `rows` experiments, each with its error on the latest of them."""
        for values, recent_error in judged:
            fit = Fit(*values)
            entry = self.entries.setdefault(fit.skeleton, Entry(fit, origin))
            if entry.rows == rows and entry.fit.cost <= fit.cost:
                continue
            entry.fit, entry.rows = fit, rows
            held = recent_error <= self._valid and fit.error <= 2 * self._valid
            entry.verdict = "falsified" if recent_error >= self._false else "validated" if held else "uncertain"
            entry.failures |= {rows} if entry.verdict == "falsified" else set()

    def ranked(self) -> list[Entry]:
        """Those that were fitted to the most data, best first."""
        rows = max((entry.rows for entry in self.entries.values()), default=0)
        return sorted((entry for entry in self.entries.values() if entry.rows == rows), key=lambda one: one.fit.cost)

    @property
    def leader(self) -> Fit | None:
        return next((entry.fit for entry in self.ranked()), None)

    @property
    def suppressed(self) -> dict[str, Entry]:
        """The leader stays, however it fails, so that there is always an answer."""
        leader = self.leader
        return {key: entry for key, entry in self.entries.items() if entry.suppressed and entry.fit is not leader}

    def forget(self) -> None:
        """Keep the leader alone."""
        self.entries = {one.fit.skeleton: Entry(one.fit, one.origin, one.rows) for one in self.ranked()[:1]}
        self.history = []
