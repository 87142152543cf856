"""The context that a method gets, with the recording put in."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from drybench.episodes.episode import Episode
from drybench.episodes.record import Record
from drybench.episodes.recorded_model import RecordedModel
from drybench.episodes.recorded_python import RecordedPython, drop_variables
from drybench.errors import Unfinished, UserError
from drybench.hashing import derive_seed
from drybench.llm.client import Client
from drybench.llm.types import CallLog, Message, Reply
from drybench.locks import Lease
from drybench.sandbox.confined import Limits, Sandbox

T = TypeVar("T")


class RecordedContext:
    def __init__(
        self,
        episode: Episode,
        record: Record,
        lease: Lease,
        clients: Mapping[str, Client],
        expected_models: Mapping[str, str],
    ) -> None:
        self.settings: Any = episode.agent.settings
        self.rng = np.random.default_rng(derive_seed(episode.seed, "agent"))
        self.step = record.step
        self.note = record.note
        self.confinement: str | None = None
        self._episode = episode
        self._record = record
        self._lease = lease
        self._clients = clients
        self._expected_models = expected_models
        self._owner = threading.get_ident()
        self._began = time.time()
        self._sandbox: Sandbox | None = None
        self._python: RecordedPython | None = None

    def model(self, role: str = "main") -> RecordedModel:
        given = role if role in self._clients else "main"
        if given not in self._clients:
            raise UserError(f"agents.{self._episode.agent.name}: the method calls a model, but has no 'model'")

        def complete(messages: list[Message], log: CallLog) -> Reply:
            with self._record.watching():
                return self._clients[given].complete(messages, log, self._began, self._expected_models.get(given))

        return RecordedModel(self._record, given, complete, self._may_spend, self._owner)

    def sandbox(self, memory_mb: int = 4096, output_chars: int = 10_000, helpers: Sequence[str] = ()) -> RecordedPython:
        if self._python is None:
            bench = self._episode.bench
            try:
                self.confinement = bench.sandboxes.self_test()
            except UserError as error:
                raise Unfinished(str(error)) from None
            modules = [(bench.lab.helpers, bench.call("helper_arguments"))] if bench.lab.helpers else []
            limits = Limits(bench.protocol.code_timeout_s, memory_mb, output_chars)
            modules += [(name, {}) for name in helpers]
            seed = derive_seed(self._episode.seed, "sandbox")
            self._sandbox = bench.sandboxes.open(limits, modules, bench.workers, seed)
            self._python = RecordedPython(self._record, self._sandbox)
        return self._python

    def compute(self, function: Callable[..., T], *arguments: Any, cpu_seconds: float = 600) -> T:
        workers = self._episode.bench.workers
        with self._record.watching():
            return workers.call(function, *arguments, cpu_seconds=cpu_seconds) if workers else function(*arguments)

    def close(self, finished: bool) -> None:
        if self._sandbox is not None:
            self._sandbox.close()
            if finished:
                drop_variables(self._record.path)

    def _may_spend(self) -> None:
        entry, used = self._episode.agent.entry, self._record.totals
        if not self._lease.held():
            raise Unfinished("another run took this episode over")
        if entry.max_tokens_per_episode and used.input_tokens + used.output_tokens >= entry.max_tokens_per_episode:
            raise Unfinished(
                f"an episode used its {entry.max_tokens_per_episode:,} tokens; raise max_tokens_per_episode"
            )
        if (limit := entry.max_cost_per_episode_usd) and (used.cost_usd is None or used.cost_usd >= limit):
            raise Unfinished(f"an episode used its {limit:g} USD, or has no known cost; raise max_cost_per_episode_usd")
