"""An episode's journal: append-only JSON Lines, one event a line. docs/formats.md lists the events."""

import errno
import json
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from drybench.errors import Unfinished, UserError

FORMAT_VERSION = 1
SCORED = ("submitted", "invalid_submission", "refused", "context_full")
FINISHED = (*SCORED, "foreign_submission")
"""`unfinished` and `crashed` end an attempt, not the episode."""

Event = dict[str, Any]
_TAIL_BYTES = 4096


@dataclass
class Totals:
    """What an episode has used over all its attempts. Each `end` event carries these, so that tables read one line."""

    experiments: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    refused_replies: int = 0
    cut_replies: int = 0
    empty_replies: int = 0
    truncated_requests: int = 0
    models: dict[str, str] = field(default_factory=dict)
    """The name that the replies carried, by role."""

    @classmethod
    def of(cls, events: Iterable[Event]) -> Self:
        totals = cls()
        open_attempts: list[Event] = []
        spent: dict[int, int] = {}
        for event in events:
            kind = event["event"]
            if kind == "experiment":
                spent[event["number"]] = event.get("cost", 0)
            elif kind == "attempt":
                open_attempts.append(event)
            elif kind in ("failure", "reply"):
                _close_attempt(open_attempts, event)
                totals.add(event)
        for killed in open_attempts:
            totals._spend(killed["worst_case_usd"])
        totals.experiments = sum(spent.values())
        return totals

    def add(self, event: Event) -> None:
        """Count a `failure` or a `reply`."""
        self._spend(event["cost_usd"])
        self.input_tokens += event["input_tokens"]
        self.output_tokens += event["output_tokens"]
        if event["event"] == "reply":
            self.calls += 1
            if event["model"]:
                self.models[event["role"]] = event["model"]
            self.refused_replies += event["ending"] == "refused"
            self.truncated_requests += bool(event["details"].get("input_truncated"))
            self.cut_replies += event["ending"] == "length"
            self.empty_replies += event["ending"] == "stop" and not event["text"].strip()

    def _spend(self, usd: float | None) -> None:
        self.cost_usd = None if usd is None or self.cost_usd is None else self.cost_usd + usd


def _close_attempt(open_attempts: list[Event], outcome: Event) -> None:
    for position in reversed(range(len(open_attempts))):
        if all(open_attempts[position][name] == outcome[name] for name in ("conversation", "turn")):
            del open_attempts[position]
            return


def read_events(path: Path) -> list[Event]:
    """Every whole event. A line torn by a kill or a full disk is passed over."""
    with path.open("rb") as lines:
        events = [event for line in lines if (event := _parse(line))]
    if events and events[0].get("format", FORMAT_VERSION) > FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer drybench; upgrade to read it")
    return events


def read_end(path: Path) -> Event | None:
    """The last event if it is an `end`, without reading the rest."""
    event = _line_from_end(path, 1)
    return event if event and event["event"] == "end" else None


def read_submission(path: Path) -> str | None:
    """What a finished episode handed in. It stands just before the `end`."""
    event = _line_from_end(path, 2)
    return event["text"] if event and event["event"] == "submission" else None


def _line_from_end(path: Path, position: int) -> Event | None:
    with path.open("rb", buffering=0) as file:
        size, length = file.seek(0, os.SEEK_END), _TAIL_BYTES
        while True:
            file.seek(max(0, size - length))
            lines = file.read().rstrip().rsplit(b"\n", position)
            if len(lines) > position or length >= size:
                return _parse(lines[-position]) if len(lines) >= position else None
            length *= 8


def _parse(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) and "event" in event else None


class Journal:
    """Appends events. The caller holds the episode's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._torn = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")

    def append(self, event: str, *, durable: bool = False, **fields: Any) -> Event:
        """Write an event. `durable` also waits for the disk, so that a paid reply outlasts a power cut."""
        record = {"event": event, **fields}
        line = json.dumps(record).encode() + b"\n"
        with self._lock:
            try:
                with self.path.open("ab") as file:
                    file.write(b"\n" * self._torn + line)
                    file.flush()
                    if durable:
                        os.fsync(file.fileno())
            except OSError as error:
                self._torn = True
                full = error.errno in (errno.ENOSPC, errno.EDQUOT)
                raise Unfinished(
                    "the disk is full" if full else f"cannot write the journal: {error.strerror}"
                ) from None
            self._torn = False
        return record
