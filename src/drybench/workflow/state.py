"""How far a plan's episodes have come, read from their journals."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from drybench.episodes.journal import Totals, read_events
from drybench.episodes.store import Store, Stored
from drybench.hashing import digest


@dataclass
class Tally:
    """One agent's episodes."""

    planned: int = 0
    finished: int = 0
    running: int = 0
    unfinished: int = 0
    """Begun and stopped."""
    tokens: int = 0
    cost_usd: float | None = 0.0
    models: dict[str, str] = field(default_factory=dict)

    def add(self, stored: Stored | None, running: bool = False) -> None:
        self.planned += 1
        if stored is None:
            return
        used = totals(stored, running)
        self.finished += stored.finished
        self.running += running
        self.unfinished += not (stored.finished or running)
        self.tokens += used.input_tokens + used.output_tokens
        self.cost_usd = None if self.cost_usd is None or used.cost_usd is None else self.cost_usd + used.cost_usd
        self.models |= used.models


def totals(stored: Stored, running: bool = False) -> Totals:
    if stored.end:
        return Totals(**{name: stored.end[name] for name in _TOTALS if name in stored.end})
    try:
        events = read_events(stored.path)
    except FileNotFoundError:  # a running job has renamed it
        return Totals()
    # A running episode's open attempts are in flight, not killed, and so are not yet spent.
    return Totals.of(event for event in events if not (running and event["event"] == "attempt"))


def journals_fingerprint(store: Store, keys: Sequence[str]) -> str:
    paths = store.paths(keys)
    try:
        return digest([(path.name, path.stat().st_size) for key in sorted(paths) for path in paths[key]])
    except FileNotFoundError:
        return "changing"


_TOTALS = [one.name for one in fields(Totals)]
