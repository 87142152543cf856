"""Run many episodes in one process."""

import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drybench.episodes.admission import Admission
from drybench.episodes.agent import Agent
from drybench.episodes.episode import Episode
from drybench.episodes.runner import Outcome, Outfit, run_episode
from drybench.episodes.store import Store
from drybench.errors import UserError
from drybench.files import read_json, write_json
from drybench.hashing import digest
from drybench.llm import client
from drybench.llm.spending import CapReached, Ledger
from drybench.sandbox.confined import Sandboxes
from drybench.sandbox.launch import allow_many_open_files

_WAIT_FOR_OTHER_RUN_S = 0.5
# Until an agent has finished an episode, one is taken to cost this many of its dearest short calls.
_GUESSED_CALLS, _GUESSED_INPUT_TOKENS = 4, 5000


@dataclass(frozen=True)
class Briefing:
    """What a batch knows of the rest of its run. The mappings are by agent."""

    parallel_jobs: int = 1
    expected_models: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    mean_cost_usd: Mapping[str, float] = field(default_factory=dict)
    notices: Path | None = None
    """A folder in which the run's jobs tell each other that an agent is stopped, and what its replies are named."""


def preflight(agent: Agent, sandboxes: Sandboxes | None) -> dict[str, str]:
    """Raise `UserError` for what would stop the agent's episodes. Returns the versions of its engines."""
    try:
        for model in agent.models.values():
            client.preflight(model)
        if agent.runs_code and sandboxes:
            sandboxes.self_test()
        return agent.method.preflight(agent.settings, agent.lab) if agent.method.preflight else {}
    except UserError as error:
        raise UserError(f"agents.{agent.name}: {error}") from None


def run_batch(episodes: Sequence[Episode], store: Store, ledger: Ledger, briefing: Briefing) -> dict[str, str]:
    """Agents that call models run side by side, each with its share of its concurrency; others one at a time.

    Returns the reason for each episode that stays unfinished.
    """
    allow_many_open_files()  # each call in flight holds a socket
    by_agent: dict[str, list[Episode]] = {}
    for episode in episodes:
        by_agent.setdefault(episode.agent.name, []).append(episode)
    admission = Admission(ledger, briefing.parallel_jobs)
    queues = [AgentQueue(own, store, ledger, admission, briefing) for own in by_agent.values()]
    threads = [threading.Thread(target=queue.work, daemon=True) for queue in queues for _ in range(queue.threads)]
    for thread in threads:
        thread.start()
    for queue in queues:
        if not queue.threads:
            queue.work()
    for thread in threads:
        thread.join()
    return {key: reason for queue in queues for key, reason in queue.reasons.items()}


class AgentQueue:
    """One agent's episodes, taken in order by its threads until they are done or nothing more can be."""

    def __init__(
        self, episodes: Sequence[Episode], store: Store, ledger: Ledger, admission: Admission, briefing: Briefing
    ) -> None:
        agent = episodes[0].agent
        concurrency = max((model.concurrency for model in agent.models.values()), default=0)
        self.threads = min(len(episodes), -(-concurrency // briefing.parallel_jobs))
        self.reasons: dict[str, str] = {}
        """Why each episode that this queue left unfinished is so."""
        self._waiting = deque(episodes)
        self._store = store
        self._admission = admission
        self._notice = briefing.notices / digest(agent.name) if briefing.notices and agent.paid else None
        self._stopped: str | None = None
        self._models = dict(briefing.expected_models.get(agent.name, {}))
        self._costs: list[float] = []
        self._clients: dict[str, client.Client] = {}
        try:
            by_lab = {episode.agent.lab: episode.agent for episode in episodes}
            self._engines = {lab: preflight(one, episodes[0].bench.sandboxes) for lab, one in by_lab.items()}
            self._clients = {role: client.Client(model, ledger) for role, model in agent.models.items()}
        except UserError as error:
            self._stopped = str(error)
        dearest = max((one.worst_case_usd(_GUESSED_INPUT_TOKENS) for one in self._clients.values()), default=0)
        self._expected_usd = dearest and briefing.mean_cost_usd.get(agent.name, _GUESSED_CALLS * dearest)

    def work(self) -> None:
        held_elsewhere: Counter[str] = Counter()
        while self._waiting:
            with self._admission.admitted(0 if self._stopped else self._expected_usd):
                try:
                    episode = self._waiting.popleft()
                except IndexError:
                    return
                outcome = self._run(episode)
            if outcome is None:
                time.sleep(_WAIT_FOR_OTHER_RUN_S if held_elsewhere[episode.key] else 0)
                held_elsewhere[episode.key] += 1
                self._waiting.append(episode)
            elif outcome.status == "unfinished" and outcome.reason:
                self.reasons[episode.key] = outcome.reason

    def _run(self, episode: Episode) -> Outcome | None:
        self._stopped = self._stopped or self._read_notice("stopped")
        if self._stopped:
            return Outcome("unfinished", self._stopped)
        self._models = (self._read_notice("models") or {}) | self._models
        outcome = run_episode(
            episode, self._store, Outfit(self._clients, self._models, self._engines[episode.agent.lab])
        )
        if reason := next((one.stopped for one in self._clients.values() if one.stopped), None):
            self._stopped = reason
            self._write_notice("stopped", reason)
        elif outcome and isinstance(outcome.stopped_by, CapReached):
            self._stopped = outcome.reason  # what the cap has left belongs to the episodes that have begun
        elif outcome and outcome.totals and not outcome.stopped_by:
            self._write_notice("models", outcome.totals.models)
            if self._expected_usd and outcome.totals.cost_usd:
                self._costs.append(outcome.totals.cost_usd)
                self._expected_usd = statistics.fmean(self._costs[-100:])
        return outcome

    def _read_notice(self, kind: str) -> Any:
        path = self._notice and self._notice.with_suffix(f".{kind}")
        return read_json(path) if path and path.exists() else None

    def _write_notice(self, kind: str, value: Any) -> None:
        """The first one stands."""
        if self._notice and value and not (path := self._notice.with_suffix(f".{kind}")).exists():
            with suppress(OSError):
                write_json(path, value)
