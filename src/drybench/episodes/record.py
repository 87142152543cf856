"""A journal while its episode runs: what is recorded stands, and the rest is appended."""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from drybench.episodes.journal import Event, Journal, Totals, read_events
from drybench.errors import ExperimentError, Unfinished
from drybench.labs.contract import Request

# The fields that tell one event of a kind from another.
_NAMED_BY = {
    "start": (),
    "message": ("conversation", "turn"),
    "reply": ("conversation", "turn"),
    "experiment": ("number",),
    "code": ("number",),
    "step": ("name", "number"),
    "note": ("title", "number"),
}


class Record:
    def __init__(self, path: Path) -> None:
        events = read_events(path) if path.exists() else []
        self.path = path
        self.totals = Totals.of(events)
        self.stopped_by: Unfinished | None = None
        self._journal = Journal(path)
        self._lock = threading.Lock()
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._past = {
            (event["event"], *(event[name] for name in _NAMED_BY[event["event"]])): event
            for event in events
            if event["event"] in _NAMED_BY
        }

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Remember a stop, since a method's own thread or bare `except` may swallow it and hand in a guess."""
        try:
            yield
        except Unfinished as stop:
            self.stopped_by = self.stopped_by or stop
            raise

    def past(self, kind: str, *name: Any) -> Event | None:
        """An event of an earlier attempt."""
        return self._past.get((kind, *name))

    def next_number(self, *of: str) -> int:
        with self._lock:
            self._counts[of] += 1
            return self._counts[of] - 1

    def append(self, kind: str, *, durable: bool = False, **fields: Any) -> Event:
        with self.watching():
            event = self._journal.append(kind, durable=durable, **fields)
        if kind in ("failure", "reply"):
            with self._lock:
                self.totals.add(event)
        return event

    def step(self, name: str, function: Callable[[], Any]) -> Any:
        number = self.next_number("step", name)
        if past := self.past("step", name, number):
            return past["value"]
        return self.append("step", name=name, number=number, value=_as_json(function()))["value"]

    def note(self, title: str, content: Any) -> None:
        number = self.next_number("note", title)
        if not self.past("note", title, number):
            self.append("note", title=title, number=number, content=_as_json(content))

    def experiment(self, request: Request, cost: int, run: Callable[[int], pd.DataFrame]) -> pd.DataFrame:
        number = self.next_number("experiment")
        past = self.past("experiment", number)
        if past and past["request"] != request:
            past = None
        if past and "error" in past:
            raise ExperimentError(past["error"])
        try:
            with self.watching():
                observation = run(number)
        except ExperimentError as error:
            self.append("experiment", number=number, request=request, error=str(error))
            raise
        if not past:
            self.append("experiment", number=number, request=request, cost=cost, data=_data_hash(observation))
        return observation


def _as_json(value: Any) -> Any:
    """The value as a later attempt will read it, so that the first attempt does not differ from a replay."""
    return json.loads(json.dumps(value, default=_from_numpy))


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a journal holds JSON values, and cannot store a {type(value).__name__}")
    return value.tolist()


def _data_hash(observation: pd.DataFrame) -> str:
    values = observation.to_numpy()
    data = repr(values.tolist()).encode() if values.dtype == object else values.tobytes(order="F")
    return hashlib.sha256(repr(list(observation.columns)).encode() + data).hexdigest()[:32]
