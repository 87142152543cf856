"""The spending record on disk: one append-only file per job, whose last whole line is that job's account."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from drybench.files import read_json, write_json
from drybench.locks import break_if_dead, is_held

_TAIL_BYTES = (1024, 65_536)
_INDEX = "closed.json"
_INDEX_EVERY = 50


@dataclass
class Account:
    spent: float = 0.0
    reserved: float = 0.0
    """The worst case of the calls in flight."""
    calls: dict[str, tuple[int, int, float]] = field(default_factory=dict)
    """Per model: calls in flight, calls in flight or waiting, and the priority of the first that waits."""
    short: tuple[float, float] | None = None
    """The priority and the worst case of the first call that waits for money."""
    closed: bool = False

    def line(self) -> bytes:
        return json.dumps({key: value for key, value in vars(self).items() if value}, separators=(",", ":")).encode()


def account_path(folder: Path, job: str) -> Path:
    return folder / f"{job}.jsonl"


def lease_path(folder: Path, job: str) -> Path:
    return folder / "live" / job


def read_account(path: Path) -> Account:
    with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        for tail in (*_TAIL_BYTES, size):
            file.seek(max(0, size - tail))
            for line in reversed(file.readall().split(b"\n")):
                with suppress(ValueError, TypeError):  # torn by a kill or a full disk
                    if line:
                        fields = json.loads(line)
                        return Account(**{name: fields[name] for name in Account.__annotations__ if name in fields})
    return Account()


class Accounts:
    """The jobs of a folder other than `own`, as of the last `refresh`."""

    def __init__(self, folder: Path, own: str = "") -> None:
        self.folder = folder
        self.live: dict[str, Account] = {}
        self._ended_usd = 0.0
        self._seen = {account_path(folder, own).name}
        self._unindexed = 0
        self._closed: dict[str, float] = {}
        with suppress(OSError, ValueError):  # only a cache, which spares opening thousands of files
            self._closed = read_json(folder / _INDEX)

    @property
    def spent(self) -> float:
        return self._ended_usd + sum(account.spent for account in self.live.values())

    def refresh(self) -> None:
        names = set(os.listdir(self.folder)) - self._seen  # noqa: PTH208 (a Path for each name is slow)
        self._seen |= names
        for job in (name.removesuffix(".jsonl") for name in names if name.endswith(".jsonl")):
            if job in self._closed:
                self._ended_usd += self._closed[job]
            else:
                self.live[job] = Account()
        for job in list(self.live):
            account = self.live[job] = read_account(account_path(self.folder, job))
            if account.closed:
                self._closed[job] = self._end(job)
                self._unindexed += 1

    def bury_the_dead(self) -> None:
        """Count dead jobs' calls in flight as spent. Breaking the lease first stops a job that only seemed dead."""
        for job in list(self.live):
            if break_if_dead(lease_path(self.folder, job)):
                self._end(job)

    def save_index(self) -> None:
        if self._unindexed >= _INDEX_EVERY:
            with suppress(OSError):
                write_json(self.folder / _INDEX, self._closed)

    def _end(self, job: str) -> float:
        account = read_account(account_path(self.folder, job))
        del self.live[job]
        self._ended_usd += account.spent + account.reserved
        return account.spent + account.reserved


def spent_usd(folder: Path) -> float:
    """What all jobs have spent. A call that was in flight when its job died counts at its worst case."""
    if not folder.is_dir():
        return 0.0
    accounts = Accounts(folder)
    accounts.refresh()
    dead = [job for job, account in accounts.live.items() if account.reserved and not is_held(lease_path(folder, job))]
    return accounts.spent + sum(accounts.live[job].reserved for job in dead)
