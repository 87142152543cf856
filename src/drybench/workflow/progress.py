"""Progress and spending, for the running workflow and for `drybench status`."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from drybench.files import read_json
from drybench.llm.spending import spent_usd
from drybench.locks import is_held
from drybench.workflow.layout import Layout
from drybench.workflow.state import Tally

_TERMINAL_INTERVAL_S = 1
_LOG_INTERVAL_S = 30
_MAX_SHARE_OF_A_CORE = 0.02


class Progress:
    """Reads each finished journal once, however often it is asked."""

    def __init__(self, layout: Layout, plan: dict[str, Any]) -> None:
        self._store = layout.store
        self._plan = plan
        self._done = {agent: Tally(**tally) for agent, tally in plan["done"].items()}
        self._pending = plan["pending"]
        self.batches = plan["batches"]
        self.agents: dict[str, Tally] = {}
        self.spent_usd = 0.0

    def update(self) -> None:
        stored = self._store.find_all(key for _, key in self._pending)
        left = []
        for agent, key in self._pending:
            if key in stored and stored[key].finished:
                self._done[agent].add(stored[key])
            else:
                left.append((agent, key))
        self._pending = left
        self.agents = {agent: Tally(**vars(tally)) for agent, tally in self._done.items()}
        for agent, key in left:
            self.agents[agent].add(stored.get(key), key in stored and is_held(self._store.lock_path(key)))
        self.spent_usd = spent_usd(self._store.spending)

    def table(self) -> Table:
        table = Table(box=box.SIMPLE_HEAD, caption=Text(self.summary()), caption_justify="left", min_width=70)
        table.add_column("Agent", overflow="fold")
        for title in ("Finished", "Running", "Unfinished", "Tokens", "USD"):
            table.add_column(title, justify="right", no_wrap=True)
        for agent, tally in self.agents.items():
            counts = (f"{count:,}" for count in (tally.running, tally.unfinished, tally.tokens))
            table.add_row(Text(agent), f"{tally.finished:,}/{tally.planned:,}", *counts, _usd(tally.cost_usd))
        return table

    def lines(self) -> str:
        lines = [
            f"{agent}: {tally.finished:,}/{tally.planned:,} finished, {tally.running:,} running, "
            f"{tally.unfinished:,} unfinished, {tally.tokens:,} tokens, {_usd(tally.cost_usd)} USD"
            for agent, tally in self.agents.items()
        ]
        return "\n".join([*lines, self.summary()])

    def summary(self) -> str:
        cap = self._plan["max_cost_usd"]
        text = f"Spent {_usd(self.spent_usd)} USD" + (" (no cap)." if cap is None else f" of a cap of {_usd(cap)}.")
        left = self._seconds_left()
        return text if left is None else f"{text} About {timedelta(seconds=round(left))} left."

    def _seconds_left(self) -> float | None:
        """At the pace since the plan was made, for the agent that needs longest."""
        elapsed = time.time() - self._plan["time"]
        estimates = [
            elapsed * (tally.planned - tally.finished) / gained
            for agent, tally in self.agents.items()
            if tally.running and (gained := tally.finished - self._plan["done"][agent]["finished"])
        ]
        return max(estimates, default=None)


def print_status(results: Path) -> None:
    layout = Layout(results)
    if not layout.latest_plan.exists() or not (plan := layout.plan(read_json(layout.latest_plan))).exists():
        print(f"No run is planned in {results}. Spent there so far: {_usd(spent_usd(layout.store.spending))} USD.")
        return
    progress = Progress(layout, read_json(plan))
    progress.update()
    if sys.stdout.isatty():
        Console().print(progress.table())
    else:
        print(progress.lines())


def _usd(amount: float | None) -> str:
    return "unknown" if amount is None else f"{amount:,.4f}" if 0 < amount < 1 else f"{amount:,.2f}"


@contextmanager
def showing_progress(layout: Layout, plan_name: str) -> Iterator[None]:
    """While the plan's episodes run: a live table on a terminal, plain lines elsewhere."""
    stop = threading.Event()
    thread = threading.Thread(target=_show, args=(layout, plan_name, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _show(layout: Layout, plan_name: str, stop: threading.Event) -> None:
    progress = None
    while progress is None:
        if stop.wait(0.5):
            return
        with suppress(FileNotFoundError):
            progress = Progress(layout, read_json(layout.plan(plan_name)))
    batches = [layout.manifest(batch) for batch in progress.batches]
    with ExitStack() as stack:
        live = stack.enter_context(_live()) if sys.stderr.isatty() else None
        pause = _TERMINAL_INTERVAL_S if live else _LOG_INTERVAL_S
        busy = 0.0
        while not stop.wait(max(pause, busy / _MAX_SHARE_OF_A_CORE)) and not all(path.exists() for path in batches):
            began = time.thread_time()
            progress.update()
            busy = time.thread_time() - began
            if live:
                live.update(progress.table(), refresh=True)
            else:
                print(progress.lines(), file=sys.stderr, flush=True)


@contextmanager
def _live() -> Iterator[Live]:
    """Snakemake's messages scroll above the table."""
    terminal = sys.stderr
    handlers = [handler for handler in _log_handlers() if handler.stream is terminal]
    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        for handler in handlers:
            handler.setStream(sys.stderr)
        try:
            yield live
        finally:
            for handler in handlers:
                handler.setStream(terminal)


def _log_handlers() -> list[logging.StreamHandler]:
    handlers = logging.getLogger("snakemake.logging").handlers
    return [handler for handler in handlers if isinstance(handler, logging.StreamHandler)]
