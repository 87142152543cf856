"""Sandbox runs that are journalled, with stored variables that outlast a kill of the job."""

import hashlib
from dataclasses import asdict, fields, replace
from pathlib import Path

import pandas as pd

from drybench.episodes.journal import Event
from drybench.episodes.record import Record
from drybench.episodes.store import key_of
from drybench.files import replacing
from drybench.sandbox.confined import CodeResult, Sandbox
from drybench.sandbox.launch import machine_faults


class RecordedPython:
    """The variables lie beside the journal until the episode finishes, as bytes that only a sandbox opens."""

    def __init__(self, record: Record, sandbox: Sandbox) -> None:
        self._record = record
        self._sandbox = sandbox
        self._replayed: Event | None = None
        self._snapshot: str | None = None

    def add_experiment(self, name: str, observation: pd.DataFrame) -> None:
        self._sandbox.add_experiment(name, observation)

    def run(self, code: str, result: str | None = None) -> CodeResult:
        number = self._record.next_number("code")
        past = self._record.past("code", number)
        if past and past["code"] == code:
            self._replayed, self._snapshot = past, past["snapshot"]
            return CodeResult(**{field.name: past[field.name] for field in fields(CodeResult)})
        with self._record.watching():
            lost = self._restore()
            outcome = self._sandbox.run(code, result)
        if lost:
            notice = f"[The run was interrupted, and these shared variables could not be restored: {', '.join(lost)}]"
            outcome = replace(outcome, output=f"{notice}\n{outcome.output}")
        previous, self._snapshot = self._snapshot, self._save() if outcome.variables else None
        self._record.append("code", number=number, code=code, snapshot=self._snapshot, **asdict(outcome))
        if previous and previous != self._snapshot:
            self._path(previous).unlink(missing_ok=True)
        return outcome

    def _restore(self) -> list[str]:
        """Bring the sandbox to where the last replayed run left it, and name what is lost."""
        replayed, self._replayed = self._replayed, None
        if replayed is None or self._snapshot is None:
            return []
        path = self._path(self._snapshot)
        if not path.exists() or _name(snapshot := path.read_bytes()) != self._snapshot:
            return replayed["variables"]
        return self._sandbox.restore(snapshot)

    def _save(self) -> str:
        snapshot = self._sandbox.snapshot()
        name = _name(snapshot)
        if not self._path(name).exists():
            with self._record.watching(), machine_faults(), replacing(self._path(name)) as temporary:
                temporary.write_bytes(snapshot)
        return name

    def _path(self, snapshot: str) -> Path:
        return self._record.path.with_name(f"{key_of(self._record.path)}.{snapshot}.variables")


def drop_variables(journal: Path) -> None:
    for path in journal.parent.glob(f"{key_of(journal)}.*.variables"):
        path.unlink(missing_ok=True)


def _name(snapshot: bytes) -> str:
    return hashlib.sha256(snapshot).hexdigest()[:16]
