"""A lab as an agent sees it."""

import json
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from drybench.errors import ExperimentError
from drybench.labs.bench import Bench
from drybench.labs.contract import Request

Recorder = Callable[[Request, int, Callable[[int], pd.DataFrame]], pd.DataFrame]
"""Wraps each experiment: takes the request, its cost and a function that runs it, given its number in the episode."""


class OpenLab:
    """Gives the brief, runs experiments and enforces the budget."""

    def __init__(self, bench: Bench, seed: int, budget: int | None = None, record: Recorder | None = None) -> None:
        self._bench = bench
        self._seed = seed
        self._record = record or self._count
        self._requests = 0
        self._lock = threading.Lock()
        self.name = bench.lab_name
        self.protocol: Any = bench.protocol
        self.brief: Any = bench.call("brief")
        self.budget = bench.protocol.experiment_budget if budget is None else budget
        self.spent = 0
        self.prompts = bench.lab.prompts
        self.submission_variable = bench.lab.submission_variable

    @property
    def remaining(self) -> int:
        return self.budget - self.spent

    def experiment(self, request: Request) -> pd.DataFrame:
        """Run an experiment. One that raises `ExperimentError` costs nothing."""
        request = _as_json_object(request)
        with self._lock:
            cost = self._bench.lab.cost(request)
            if cost > self.remaining:
                raise ExperimentError(f"over budget: this costs {cost}, and {self.remaining} of {self.budget} remain")
            observation = self._record(request, cost, lambda number: observe(self._bench, self._seed, number, request))
            self.spent += cost
        return observation

    def display(self, observation: pd.DataFrame, max_chars: int = 40_000) -> str:
        """An observation as text for a language model."""
        return self._bench.lab.display(observation, max_chars)

    def check(self, submission: str) -> None:
        """Raise `InvalidSubmission` unless the text can be scored. This tells nothing of the score."""
        self._bench.check(submission)

    def do_nothing(self) -> str:
        """The valid submission that stands for no answer."""
        return self._bench.call("do_nothing")

    def _count(self, request: Request, cost: int, run: Callable[[int], pd.DataFrame]) -> pd.DataFrame:
        self._requests += 1
        return run(self._requests - 1)


def observe(bench: Bench, seed: int, number: int, request: Request) -> pd.DataFrame:
    """The data of an episode's experiment. Journals hold only a hash of it, since this gives it again."""
    return bench.experiment(request, np.random.default_rng([seed, number]))


def _as_json_object(request: Any) -> Request:
    """The request as a journal would give it back, so that a replay is the same experiment."""
    if not isinstance(request, dict):
        raise ExperimentError("an experiment must be a JSON object")
    try:
        return json.loads(json.dumps(request, allow_nan=False, default=lambda value: value.tolist()))
    except (AttributeError, TypeError, ValueError, RecursionError):
        raise ExperimentError("an experiment may hold only finite numbers, text, lists and objects") from None
