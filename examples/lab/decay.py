"""A lab in a page: find the half-life of a sample from noisy counts."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from drybench import ExperimentError, InvalidSubmission, Lab, Metric, Plot, Protocol, Source, Task, TaskSet, Trace

LONGEST_WAIT = 1000


class DecaySource(Source):
    source: str = "generated"
    count: int = 10


class DecayProtocol(Protocol):
    atoms: int = 100_000


@dataclass(frozen=True)
class Brief:
    longest_wait: int


class Decay(Lab):
    source_type = DecaySource
    protocol_type = DecayProtocol
    prompts = Path(__file__).parent / "decay_prompts"
    metrics = (
        Metric("close", "Within 5%", headline=True),
        Metric("log_error", "Log error", higher_is_better=False, headline=True, bounds=(0, math.inf)),
    )

    @classmethod
    def tasks(cls, source, workshop):
        half_lives = np.random.default_rng(source.seed).uniform(2, 200, source.count).round(3)
        return TaskSet([Task(f"sample-{n}", {"half_life": float(value)}) for n, value in enumerate(half_lives)])

    def brief(self):
        return Brief(LONGEST_WAIT)

    def experiment(self, request, rng):
        wait = request.get("wait")
        if not isinstance(wait, int | float) or not 0 <= wait <= LONGEST_WAIT:
            raise ExperimentError(f"'wait' must be a number from 0 to {LONGEST_WAIT}")
        times = np.linspace(0, wait, 10)
        left = rng.binomial(self.protocol.atoms, 0.5 ** (times / self.task.content["half_life"]))
        return pd.DataFrame({"time": times, "atoms": left})

    def check(self, submission):
        try:
            positive = 0 < float(submission) < math.inf
        except ValueError:
            positive = False
        if not positive:
            raise InvalidSubmission("submit one positive number")

    def do_nothing(self):
        return "1"

    def truth(self):
        return str(self.task.content["half_life"])

    def score(self, submission):
        self.check(submission)
        error = abs(math.log(float(submission)) - math.log(self.task.content["half_life"]))
        return {"close": float(error < 0.05), "log_error": error}

    def experiment_views(self, request, observation):
        return [Plot("Atoms left", "time", "atoms", [Trace("atoms", observation["time"], observation["atoms"])])]
