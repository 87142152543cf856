"""Under a cap, start only as many episodes as it can be expected to finish."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from drybench.llm.spending import Ledger, spent_usd

_RECHECK_S = 1.0


class Admission:
    """One per job. It only paces: the ledger keeps the cap, and one episode may always run."""

    def __init__(self, ledger: Ledger, parallel_jobs: int) -> None:
        self._ledger = ledger
        self._parallel_jobs = parallel_jobs
        self._promised: list[float] = []
        self._door = threading.Lock()
        self._changed = threading.Condition()

    @contextmanager
    def admitted(self, expected_usd: float) -> Iterator[None]:
        if not expected_usd or self._ledger.cap_usd is None:
            yield
            return
        with self._door, self._changed:
            while self._promised and sum(self._promised) + expected_usd > self._share_of_unspent(self._ledger.cap_usd):
                self._changed.wait(_RECHECK_S)
            self._promised.append(expected_usd)
        try:
            yield
        finally:
            with self._changed:
                self._promised.remove(expected_usd)
                self._changed.notify()

    def _share_of_unspent(self, cap_usd: float) -> float:
        return (cap_usd - spent_usd(self._ledger.folder)) / self._parallel_jobs
