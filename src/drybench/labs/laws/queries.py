"""Labs whose experiment is a batch of queries, each of which sets some bounded inputs."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from drybench.errors import ExperimentError, UserError, unknown_name
from drybench.hashing import derive_seed
from drybench.labs.contract import Lab, Protocol, Request, Source, Task, TaskSet, Workshop
from drybench.labs.display import display_table
from drybench.labs.laws.public import Input, QueryBrief
from drybench.labs.reading import is_number

Points = dict[str, np.ndarray]

_ROUNDING = 1e-9  # A bound that has been through exp(log(x)) is still in range.


class QuerySource(Source):
    count: int = Field(default=20, ge=1, le=10_000)
    """The number of generated tasks."""
    tiers: list[str] | None = Field(default=None, min_length=1)
    """The tiers to keep or to generate. Default: all."""


class QueryProtocol(Protocol):
    budget: int = Field(default=20, ge=0, le=100_000)
    """The queries of an episode."""
    batch_size: int = Field(default=5, ge=1, le=100_000)
    """The most queries in one request."""
    noise: float = Field(default=0.0, ge=0, le=10)
    """The standard deviation of each output's error, as a share of its value."""

    @model_validator(mode="after")
    def _fill_dependent_defaults(self) -> Self:
        self.__dict__.update({k: v for k, v in self.query_defaults().items() if k not in self.model_fields_set})
        if "max_iterations" not in self.model_fields_set:
            self.__dict__["max_iterations"] = min(2 * math.ceil(self.budget / self.batch_size) + 2, 1000)
        return self

    def query_defaults(self) -> dict[str, int]:
        """The budget and the batch size, where their defaults depend on other settings."""
        return {}

    def identity(self) -> dict[str, Any]:
        return super().identity() | self.model_dump(include={"budget", "batch_size", "max_iterations"})

    @property
    def experiment_budget(self) -> int:
        return self.budget


class QueryLab(Lab):
    protocol: QueryProtocol
    prompts = Path(__file__).with_name("prompts")
    number_format: ClassVar[str] = ".7g"
    published_tiers: ClassVar[Sequence[str]] = ("easy", "medium", "hard")
    generated_tiers: ClassVar[Sequence[str]]
    published_only: ClassVar[Sequence[str]] = ("repaired",)
    generated_only: ClassVar[Sequence[str]] = ("count", "genes")

    @classmethod
    def tasks(cls, source: QuerySource, workshop: Workshop) -> TaskSet:
        if source.source not in ("published", "generated"):
            problem = unknown_name("source", source.source, ["published", "generated"])
            raise UserError(f"{problem} (a path must be a task file from an earlier run of this lab)")
        published = source.source == "published"
        for key in cls.generated_only if published else cls.published_only:
            if key in source.identity():
                raise UserError(f"'{key}' does not apply to source: {source.source}")
        known = cls.published_tiers if published else cls.generated_tiers
        for tier in source.tiers or ():
            if tier not in known:
                raise UserError(f"source: {source.source}: {unknown_name('tier', tier, known)}")
        tiers = [tier for tier in known if tier in (source.tiers or known)]
        if published:
            return TaskSet([task for task in cls.published_tasks(source) if task.info["tier"] in tiers])
        return TaskSet(cls.generated_tasks(source, tiers))

    @classmethod
    @abstractmethod
    def published_tasks(cls, source: Any) -> list[Task]: ...

    @classmethod
    @abstractmethod
    def generated_tasks(cls, source: Any, tiers: Sequence[str]) -> list[Task]: ...

    @abstractmethod
    def brief(self) -> QueryBrief: ...

    @abstractmethod
    def measure(self, points: Points, rng: np.random.Generator) -> Points:
        """The columns of the observation, inputs first."""

    def cost(self, request: Request) -> int:
        return len(self._queries(request))

    def experiment(self, request: Request, rng: np.random.Generator) -> pd.DataFrame:
        queries = self._queries(request)
        points = {name: np.array([query[name] for query in queries]) for name in queries[0]}
        with np.errstate(all="ignore"):
            return pd.DataFrame(self.measure(points, rng))

    def with_noise(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Noisy readings, which never have the wrong sign."""
        return values * np.maximum(0, 1 + self.protocol.noise * rng.standard_normal(values.shape))

    def display(self, observation: pd.DataFrame, max_chars: int) -> str:
        return display_table(observation, max_chars, self.number_format)

    def _queries(self, request: Request) -> list[dict[str, float]]:
        queries = request.get("queries")
        if list(request) != ["queries"] or not isinstance(queries, list) or not queries:
            raise ExperimentError('an experiment is {"queries": [{"<input>": <number>, ...}, ...]}, with no other key')
        if len(queries) > self.protocol.batch_size:
            raise ExperimentError(
                f"an experiment may hold at most {self.protocol.batch_size} queries, but this one has {len(queries)}"
            )
        inputs = self.brief().inputs
        return [_read_query(query, inputs, f"query {number}") for number, query in enumerate(queries, 1)]


def read_inputs(entries: Sequence[dict[str, Any]]) -> tuple[Input, ...]:
    """The inputs in a task's content."""
    return tuple(Input(**entry) for entry in entries)


def generate(
    lab: str, source: QuerySource, tiers: Sequence[str], draw: Callable[[str, int, np.random.Generator], tuple | None]
) -> list[Task]:
    """Tasks of each tier in turn. `draw` gives content and info, or None to be called again.

    A task depends only on the seed, its tier and its number in the tier, so a larger count keeps earlier tasks.
    """
    tasks = []
    for position in range(source.count):
        tier, number = tiers[position % len(tiers)], position // len(tiers)
        rng = np.random.default_rng(derive_seed(lab, source.seed, tier, number))
        while (drawn := draw(tier, number, rng)) is None:
            pass
        content, info = drawn
        tasks.append(
            Task(f"{lab}-{tier}-{source.seed}-{number}", content, {"origin": "generated", "tier": tier} | info)
        )
    return tasks


def draw_between(low: float, high: float, rng: np.random.Generator, log: bool = False) -> float:
    """A uniform or log-uniform number, rounded to four digits so that it is the same on every machine."""
    return float(f"{Input('', low, high, 'log' if log else 'linear').at(rng.random()):.4g}")


def _read_query(query: Any, inputs: Sequence[Input], where: str) -> dict[str, float]:
    if not isinstance(query, dict):
        raise ExperimentError(f"{where} must be an object that gives each input a number")
    names = {name: entry.name for entry in inputs for name in (*entry.aliases, entry.name)}
    for key in query:
        if key not in names:
            raise ExperimentError(f"{where}: {unknown_name('input', key[:50], [entry.name for entry in inputs])}")
    given = {names[key]: value for key, value in query.items()}
    if len(given) < len(query):
        raise ExperimentError(f"{where} gives one input under two names")
    if missing := [entry.name for entry in inputs if entry.name not in given and entry.default is None]:
        raise ExperimentError(f"{where} lacks a value for {', '.join(missing)}")
    return {entry.name: _read_value(given.get(entry.name, entry.default), entry, where) for entry in inputs}


def _read_value(value: Any, entry: Input, where: str) -> float:
    low, high = entry.limits or (entry.low, entry.high)
    if not is_number(value, low - _ROUNDING * abs(low), high + _ROUNDING * abs(high)):
        raise ExperimentError(
            f"{where}: {entry.name} must be a number from {low:.10g} to {high:.10g}, not {value!r:.40}"
        )
    return float(min(max(value, low), high))
