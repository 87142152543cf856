"""The Python interface, for notebooks and method authors. docs/python.md shows it in use."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from drybench.episodes.agent import make_agent
from drybench.episodes.batch import Briefing, run_batch
from drybench.episodes.episode import Episode
from drybench.episodes.journal import SCORED, Event, read_events, read_submission
from drybench.episodes.runner import save_task
from drybench.episodes.store import Store
from drybench.errors import InvalidSubmission, UserError, unknown_name
from drybench.labs.bench import Bench
from drybench.labs.contract import Protocol, Scores, Scoring, Task, Workshop
from drybench.labs.open_lab import OpenLab
from drybench.labs.registry import split_settings, truth_paths
from drybench.labs.task_files import make_tasks
from drybench.llm.spending import Ledger
from drybench.sandbox.confined import Sandboxes
from drybench.sandbox.workers import Workers


@dataclass(frozen=True)
class LoadedBenchmark:
    lab: str
    protocol: Protocol
    scoring: Scoring
    tasks: Sequence[Task]
    hidden: tuple[Path, ...] = ()

    def task(self, task: Task | str) -> Task:
        """A task by its id."""
        by_id = {} if isinstance(task, Task) else {one.id: one for one in self.tasks}
        if isinstance(task, str) and task not in by_id:
            raise UserError(unknown_name("task", task, by_id))
        return by_id[task] if isinstance(task, str) else task

    def bench(self, task: Task | str) -> Bench:
        return Bench(self.lab, self.task(task), self.protocol, self.scoring, Sandboxes(hidden=self.hidden), _workers())

    def open(self, task: Task | str, seed: int = 0) -> OpenLab:
        """The lab as an agent gets it, with a fresh budget."""
        return OpenLab(self.bench(task), seed)

    def score(self, task: Task | str, submission: str) -> Scores:
        """Raises `InvalidSubmission` if it cannot be scored."""
        return self.bench(task).score(submission)


@dataclass(frozen=True)
class Outcome:
    status: str
    reason: str | None
    submission: str | None
    scores: Scores
    events: list[Event]


def load_benchmark(lab: str, results_dir: Path | str = "results", **settings: Any) -> LoadedBenchmark:
    """A benchmark from the keys of a config's entry. Downloads are kept under `results_dir`."""
    settings = {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}
    source, protocol, scoring = split_settings(lab, settings, lab)
    tasks = make_tasks(lab, source, Workshop(Path(results_dir) / "downloads", _workers())).tasks
    hidden = (Path(results_dir).resolve(), *truth_paths(lab, source))
    return LoadedBenchmark(lab, protocol, scoring, tasks, hidden)


def run_episode(
    benchmark: LoadedBenchmark,
    task: Task | str,
    agent: dict[str, Any],
    *,
    results_dir: Path | str | None = None,
    seed: int = 0,
    repeat: int = 0,
    max_cost_usd: float | None = 20,
) -> Outcome:
    """Run one episode of an agent, given as in a config, and score it.

    Its journal is kept under `results_dir`, where a later call or the workflow finds it. Without one it is thrown
    away, unless a model may cost money: then it is kept under `results`.
    """
    made = make_agent(str(agent.get("method")), agent, benchmark.lab)
    if made is None:
        raise UserError(f"the method '{agent['method']}' does not support the lab {benchmark.lab}")
    episode = Episode(benchmark.lab, made, benchmark.bench(task), repeat, seed)
    if any(model.price is None or model.price.input or model.price.output for model in made.models.values()):
        results_dir = results_dir or "results"
    with ExitStack() as stack:
        folder = results_dir or stack.enter_context(tempfile.TemporaryDirectory())
        store = Store(Path(folder) / "journals")
        save_task(store, episode.bench.task)
        ledger = stack.enter_context(Ledger(store.spending, max_cost_usd))
        reasons = run_batch([episode], store, ledger, Briefing(expected_models={made.name: made.entry.expect_models}))
        stored = store.find(episode.key)
        events = read_events(stored.path) if stored else []
        if episode.key in reasons or not (stored and stored.end):
            return Outcome("unfinished", reasons.get(episode.key), None, {}, events)
        status, reason, submission = stored.end["status"], stored.end["reason"], read_submission(stored.path)
    if submission is not None:
        try:
            return Outcome(status, reason, submission, episode.bench.score(submission), events)
        except InvalidSubmission as error:
            status, reason = "invalid_submission", str(error)
    scores = episode.bench.score(episode.bench.call("do_nothing")) if status in SCORED else {}
    return Outcome(status, reason, submission, scores, events)


@cache
def _workers() -> Workers:
    return Workers(os.cpu_count() or 1)
