"""Run many episodes in one process."""

import threading
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence

from drybench.episodes.agent import Agent
from drybench.episodes.episode import Episode
from drybench.episodes.runner import Outfit, run_episode
from drybench.episodes.store import Store
from drybench.errors import UserError
from drybench.llm.spending import CapReached, Ledger
from drybench.sandbox.confined import Sandboxes
from drybench.sandbox.launch import allow_many_open_files

_WAIT_FOR_OTHER_RUN_S = 0.5


def preflight(agent: Agent, sandboxes: Sandboxes | None) -> dict[str, str]:
    """Raise `UserError` for what would stop the agent's episodes. Returns the versions of its engines."""
    try:
        if agent.paid:
            from drybench.llm import client

            for model in agent.models.values():
                client.preflight(model)
        if agent.runs_code and sandboxes:
            sandboxes.self_test()
        return agent.method.preflight(agent.settings) if agent.method.preflight else {}
    except UserError as error:
        raise UserError(f"agents.{agent.name}: {error}") from None


class AgentQueue:
    """One agent's episodes, taken in order by its threads until they are done or nothing more can be."""

    def __init__(self, episodes: Sequence[Episode], store: Store, ledger: Ledger, expected: Mapping[str, str]) -> None:
        self.waiting = deque(episodes)
        self.reasons: dict[str, str] = {}
        """Why each episode that this queue left unfinished is so."""
        self._store = store
        self._stopped: str | None = None
        self._outfits: dict[str, Outfit] = {}
        agents = {episode.agent.lab: episode.agent for episode in episodes}
        try:
            engines = {lab: preflight(agent, episodes[0].bench.sandboxes) for lab, agent in agents.items()}
            self._clients = _clients(episodes[0].agent, ledger)
        except UserError as error:
            self._stopped = str(error)
        else:
            self._outfits = {lab: Outfit(self._clients, expected, engines[lab]) for lab in agents}

    def work(self) -> None:
        held_elsewhere: Counter[str] = Counter()
        while episode := self._take():
            if self._stopped:
                self.reasons[episode.key] = self._stopped
                continue
            outcome = run_episode(episode, self._store, self._outfits[episode.agent.lab])
            if outcome is None:
                time.sleep(_WAIT_FOR_OTHER_RUN_S if held_elsewhere[episode.key] else 0)
                held_elsewhere[episode.key] += 1
                self.waiting.append(episode)
            elif stop := outcome.stopped_by:
                self.reasons[episode.key] = str(stop)
                # What the cap has left belongs to the episodes that have begun.
                if isinstance(stop, CapReached) or any(client.stopped for client in self._clients.values()):
                    self._stopped = str(stop)

    def _take(self) -> Episode | None:
        try:
            return self.waiting.popleft()
        except IndexError:
            return None


def run_batch(
    episodes: Sequence[Episode],
    store: Store,
    ledger: Ledger,
    parallel_jobs: int,
    expected_models: Mapping[str, Mapping[str, str]],
) -> dict[str, str]:
    """Agents that call models run side by side, each with its share of its concurrency; others one at a time.

    Returns the reason for each episode that stays unfinished.
    """
    allow_many_open_files()  # each call in flight holds a socket
    by_agent: dict[str, list[Episode]] = {}
    for episode in episodes:
        by_agent.setdefault(episode.agent.name, []).append(episode)
    queues = [AgentQueue(own, store, ledger, expected_models.get(name, {})) for name, own in by_agent.items()]
    threads = []
    for queue, own in zip(queues, by_agent.values(), strict=True):
        concurrency = max((model.concurrency for model in own[0].agent.models.values()), default=0)
        share = min(len(own), -(-concurrency // parallel_jobs))
        threads += [threading.Thread(target=queue.work, daemon=True) for _ in range(share)]
    for thread in threads:
        thread.start()
    for queue, own in zip(queues, by_agent.values(), strict=True):
        if not own[0].agent.paid:
            queue.work()
    for thread in threads:
        thread.join()
    return {key: reason for queue in queues for key, reason in queue.reasons.items()}


def _clients(agent: Agent, ledger: Ledger) -> dict:
    if not agent.paid:
        return {}
    from drybench.llm.client import Client

    return {role: Client(model, ledger) for role, model in agent.models.items()}
