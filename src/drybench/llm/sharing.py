"""How many of a model's calls one job may have in flight."""

import math
import time
from dataclasses import dataclass

_LEAST_RECOVERY = 0.25


@dataclass
class Throttle:
    """A rate limit halves the calls in flight, and other answers restore them. At one call, it pauses them all."""

    window: float = math.inf
    back_offs: int = 0
    paused_until: float = -math.inf

    def back_off(self, flying: int, pause_s: float) -> None:
        self.back_offs += 1
        if self.window < 2:
            self.paused_until = time.monotonic() + pause_s
        self.window = max(1, min(flying, self.window) / 2)

    def recover(self) -> None:
        self.window += max(1 / self.window, _LEAST_RECOVERY)

    def allow(self, calls: int) -> int:
        return 0 if time.monotonic() < self.paused_until else int(min(calls, self.window))


def divide(concurrency: int, calls: dict[str, tuple[int, int, float]]) -> dict[str, int]:
    """Every job computes the same division. Slots that do not divide evenly go to the most urgent."""
    shares = {}
    by_demand = sorted(calls, key=lambda job: calls[job][1])
    while by_demand and calls[by_demand[0]][1] * len(by_demand) <= concurrency:
        job = by_demand.pop(0)
        shares[job] = calls[job][1]
        concurrency -= shares[job]
    for place, job in enumerate(sorted(by_demand, key=lambda job: (calls[job][2], job))):
        shares[job] = concurrency // len(by_demand) + (place < concurrency % len(by_demand))
    return shares
