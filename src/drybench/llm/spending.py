"""The spending cap and each model's concurrency, over all jobs and nodes of a results folder.

No lock is shared, so no job can stall the rest. A job first writes down the calls that it means to make, then reads
the others' accounts, and makes only those that still fit. Of two jobs that race, at least one sees the other.
"""

import bisect
import errno
import itertools
import math
import os
import random
import threading
import time
import uuid
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from drybench.errors import Unfinished
from drybench.llm.accounts import Account, Accounts, account_path, lease_path, spent_usd
from drybench.llm.sharing import Throttle, divide
from drybench.locks import Lease

__all__ = ["CapReached", "Lane", "Ledger", "Reservation", "spent_usd"]

_FIRST_PAUSE_S = 0.01
_LONGEST_PAUSE_S = 0.5


class CapReached(Unfinished):
    """Settled spending leaves no room for a call."""


@dataclass(eq=False)
class Lane:
    """One client's calls. Lanes with the same `model` share its concurrency, in whichever job they are."""

    model: str
    concurrency: int
    stopped: str | None = None


@dataclass(eq=False)
class Reservation:
    lane: Lane
    usd: float
    rank: tuple[float, int]
    """Priority, then order of arrival."""
    decided: threading.Event = field(default_factory=threading.Event)
    refusal: str | None = None
    over_the_cap: bool = False
    back_offs: int = 0
    """How often the model had been slowed when this call went out."""


class Ledger:
    """This job's part of the spending record. A job that calls no model leaves no file."""

    def __init__(self, folder: Path, cap_usd: float | None) -> None:
        self.folder = Path(folder).absolute()
        self.cap_usd = cap_usd
        self._job = uuid.uuid4().hex
        self._path = account_path(self.folder, self._job)
        self._lease = Lease(lease_path(self.folder, self._job))
        self._changed = threading.Condition()
        self._dispatcher: threading.Thread | None = None
        self._arrivals = itertools.count()
        self._waiting: dict[Lane, list[Reservation]] = {}
        self._open: set[Reservation] = set()
        self._claimed: list[Reservation] = []
        """Written down as in flight, but waiting until the others' accounts have been read."""
        self._flying: Counter[str] = Counter()
        self._throttles: defaultdict[str, Throttle] = defaultdict(Throttle)
        self._spent = 0.0
        self._short: tuple[float, float] | None = None
        self._written: bytes | None = Account().line()
        self._begun = self._news = False
        self._closed: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = "the job is ending"
            self._changed.notify()
        if self._dispatcher:
            self._dispatcher.join()
        self._lease.release()

    def reserve(self, lane: Lane, usd: float, priority: float = 0) -> Reservation:
        """Wait for a free slot and for `usd` of room under the cap. The reservation must then be settled."""
        with self._changed:
            if reason := lane.stopped or self._closed:
                raise Unfinished(reason)
            reservation = Reservation(lane, usd, (priority, next(self._arrivals)))
            bisect.insort(self._waiting.setdefault(lane, []), reservation, key=lambda waiting: waiting.rank)
            if self._dispatcher is None:
                self._dispatcher = threading.Thread(target=self._dispatch, name="ledger", daemon=True)
                self._dispatcher.start()
            self._wake()
        reservation.decided.wait()
        if reservation.refusal:
            raise (CapReached if reservation.over_the_cap else Unfinished)(reservation.refusal)
        return reservation

    def settle(self, reservation: Reservation, usd: float, rate_limit_s: float | None = None) -> None:
        """Replace a worst case by the cost. `rate_limit_s` is the wait that a rate limit asks for, if one was hit."""
        model = reservation.lane.model
        with self._changed:
            throttle = self._throttles[model]
            if rate_limit_s is None:
                throttle.recover()
            elif reservation.back_offs == throttle.back_offs:
                throttle.back_off(self._flying[model], rate_limit_s)
            self._spent += usd
            self._land(reservation)
            with suppress(OSError):  # the line before is an upper bound, and the next one makes up for this
                self._write()
            if self._waiting:
                self._wake()

    def stop(self, lane: Lane, reason: str) -> None:
        """Turn away a lane's waiting and later calls."""
        with self._changed:
            lane.stopped = lane.stopped or reason
            for reservation in list(self._waiting.get(lane, ())):
                self._decide(reservation, lane.stopped)
            self._wake()

    def _wake(self) -> None:
        self._news = True
        self._changed.notify()

    def _dispatch(self) -> None:
        others = Accounts(self.folder, self._job)
        pause, buried = _FIRST_PAUSE_S, -math.inf
        while self._wait_for_work(pause):
            before = dict(others.live)
            try:
                if not self._begun:
                    self._begin(others)
                if time.monotonic() - buried > _LONGEST_PAUSE_S:
                    others.bury_the_dead()
                    buried = time.monotonic()
                moved = self._admit(others)
            except Exception as error:  # nobody else could release those who wait
                self._turn_all_away(_explain(error))
                continue
            pause = _FIRST_PAUSE_S if moved or others.live != before else min(1.5 * pause, _LONGEST_PAUSE_S)
        self._turn_all_away(self._closed)
        others.save_index()

    def _wait_for_work(self, pause: float) -> bool:
        """Other jobs cannot wake this one, so it looks again after a pause while any call waits."""
        with self._changed:
            if not (self._news or self._closed):
                self._changed.wait(pause * random.uniform(0.5, 1) if self._waiting else None)
            self._news = False
            return not self._closed

    def _begin(self, others: Accounts) -> None:
        self._lease.try_acquire()
        self._path.touch()
        others.refresh()
        self._begun = True

    def _admit(self, others: Accounts) -> bool:
        with self._changed:
            claimed = self._claimed = self._choose(others, self._waiting)
            for reservation in claimed:
                self._take_off(reservation)
            self._write()
        if any(reservation.usd for reservation in claimed):
            with self._path.open("ab") as file:
                os.fsync(file.fileno())
        if not self._lease.held():
            raise TimeoutError("this job stood still for so long that others took it for dead")
        others.refresh()
        with self._changed:
            still_waiting: dict[Lane, list[Reservation]] = {}
            for reservation in self._withdraw_claims():
                if not reservation.decided.is_set():
                    still_waiting.setdefault(reservation.lane, []).append(reservation)
            granted = self._choose(others, still_waiting) if claimed else []
            for reservation in granted:
                self._take_off(reservation)
                self._decide(reservation, None)
            if len(granted) == len(claimed) and self._choose(others, self._waiting):
                self._news = True
            with suppress(OSError):
                self._write()
        return bool(claimed)

    def _choose(self, others: Accounts, candidates: dict[Lane, list[Reservation]]) -> list[Reservation]:
        """Those that fit now, in order of priority. One that can never fit is turned away."""
        slots = {lane: self._free_slots(lane, others) for lane in candidates}
        unspent = (math.inf if self.cap_usd is None else self.cap_usd) - others.spent - self._spent
        room = unspent - self._reserved() - sum(account.reserved for account in others.live.values())
        shortfalls = [account.short for account in others.live.values() if account.short]
        heads = [reservation for lane, queue in candidates.items() for reservation in queue[: max(0, slots[lane])]]
        chosen: list[Reservation] = []
        taken: Counter[str] = Counter()
        self._short = None
        for reservation in sorted(heads, key=lambda head: head.rank):
            lane, usd, priority = reservation.lane, reservation.usd, reservation.rank[0]
            if taken[lane.model] >= slots[lane]:
                continue
            if usd and usd > unspent:
                reservation.over_the_cap = True
                self._decide(reservation, self._over_the_cap(unspent, usd))
                self._news = True
            elif usd and (self._short or usd > room - sum(need for rank, need in shortfalls if rank < priority)):
                self._short = self._short or (priority, usd)
            else:
                chosen.append(reservation)
                taken[lane.model] += 1
                room -= usd
        return chosen

    def _free_slots(self, lane: Lane, others: Accounts) -> int:
        """Jobs get equal shares of the concurrency, and what one does not want goes to the rest."""
        calls = {job: other.calls[lane.model] for job, other in others.live.items() if lane.model in other.calls}
        free = lane.concurrency - sum(flying for flying, _, _ in calls.values())
        calls[self._job] = self._calls(lane.model)
        share = divide(lane.concurrency, calls)[self._job]
        return self._throttles[lane.model].allow(min(free, share)) - self._flying[lane.model]

    def _calls(self, model: str) -> tuple[int, int, float]:
        queues = [queue for lane, queue in self._waiting.items() if lane.model == model]
        waiting = sum(map(len, queues))
        claimed = sum(reservation.lane.model == model for reservation in self._claimed)
        wanted = self._throttles[model].allow(self._flying[model] + waiting - claimed)
        return self._flying[model], wanted, min((queue[0].rank[0] for queue in queues), default=0)

    def _reserved(self) -> float:
        return math.fsum(reservation.usd for reservation in self._open)

    def _take_off(self, reservation: Reservation) -> None:
        self._open.add(reservation)
        self._flying[reservation.lane.model] += 1
        reservation.back_offs = self._throttles[reservation.lane.model].back_offs

    def _land(self, reservation: Reservation) -> None:
        self._open.remove(reservation)
        self._flying[reservation.lane.model] -= 1

    def _withdraw_claims(self) -> list[Reservation]:
        claimed, self._claimed = self._claimed, []
        for reservation in claimed:
            self._land(reservation)
        return claimed

    def _decide(self, reservation: Reservation, refusal: str | None) -> None:
        queue = self._waiting[reservation.lane]
        queue.remove(reservation)
        if not queue:
            del self._waiting[reservation.lane]
        reservation.refusal = refusal
        reservation.decided.set()

    def _turn_all_away(self, reason: str | None) -> None:
        with self._changed:
            for reservation in [reservation for queue in self._waiting.values() for reservation in queue]:
                self._decide(reservation, reason)
            self._withdraw_claims()
            self._short = None
            with suppress(OSError):
                self._write()

    def _over_the_cap(self, unspent: float, usd: float) -> str:
        return (
            f"the spending cap is reached: {max(unspent, 0):.4g} of {self.cap_usd:g} USD is left and the next call "
            f"could cost {usd:.4g}; raise max_cost_usd to continue"
        )

    def _write(self) -> None:
        models = {lane.model for lane in self._waiting} | set(+self._flying)
        calls = {model: self._calls(model) for model in sorted(models)}
        closed = bool(self._closed) and not self._open
        line = Account(self._spent, self._reserved(), calls, self._short, closed).line()
        if line != self._written:
            torn, self._written = self._written is None, None
            with self._path.open("ab") as file:  # closing is what shows it to other NFS clients
                file.write(b"\n" * torn + line + b"\n")
            self._written = line


def _explain(error: Exception) -> str:
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full"
    return f"cannot keep the spending record: {getattr(error, 'strerror', None) or error}"
