"""The job that runs a batch. It writes its manifest whatever becomes of the episodes."""

import multiprocessing
import signal
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from drybench.episodes.batch import Briefing, run_batch
from drybench.episodes.episode import Episode
from drybench.errors import Unfinished, UserError
from drybench.files import read_json, write_json
from drybench.labs.bench import Bench, workers_for
from drybench.labs.contract import Task
from drybench.llm.spending import Ledger
from drybench.workflow.job import Job, end_with_snakemake, notices_folder


def run_episodes(job: Job) -> None:
    """Episodes run in a child, so that a method that brings its process down costs only the episode it was in."""
    batch = read_json(job.layout.batch(job.item))
    manifest, store = job.layout.manifest(job.item), job.layout.store
    episodes = _episodes(job, batch["episodes"])
    lost: dict[str, str] = {}
    while episodes:
        manifest.unlink(missing_ok=True)
        child = multiprocessing.get_context("fork").Process(target=_run, args=(job, batch, episodes))
        child.start()
        child.join()
        if child.exitcode == 0:
            lost |= read_json(manifest)
            break
        reason = f"the job's process ended with {_describe(child.exitcode)}"
        if job.run["cluster"] and child.exitcode in (-signal.SIGKILL, -signal.SIGTERM):
            raise Unfinished(reason)  # a retry gets more memory and time
        stored = store.find_all(episode.key for episode in episodes)
        left = [episode for episode in episodes if not (episode.key in stored and stored[episode.key].finished)]
        in_flight = [e for e in left if e.key in stored and store.lock_path(e.key).exists()]
        one_to_blame = in_flight and not episodes[0].agent.paid
        lost |= {episode.key: reason for episode in (in_flight if one_to_blame else left)}
        episodes = [episode for episode in left if episode.key not in lost]
    write_json(manifest, lost)


def _episodes(job: Job, rows: Sequence[list[Any]]) -> list[Episode]:
    config, sandboxes = job.config, job.config.sandboxes
    tasks = {
        (task, task_hash): Task(task, read_json(job.layout.store.task_path(task_hash))["content"])
        for task, task_hash in {(row[2], row[-1]) for row in rows}
    }
    episodes = []
    for benchmark, agent, task, repeat, key, task_hash in rows:
        entry = config.benchmarks[benchmark]
        bench = Bench(entry.lab, tasks[task, task_hash], entry.protocol, entry.scoring, sandboxes)
        episode = Episode(benchmark, config.agents[agent].on[benchmark], bench, repeat, config.settings.seed)
        if episode.key != key:
            raise UserError(f"agents.{agent}: its code or prompts changed after the run began; start the run again")
        episodes.append(episode)
    return episodes


def _run(job: Job, batch: dict[str, Any], episodes: Sequence[Episode]) -> None:
    end_with_snakemake()
    store = job.layout.store
    labs = [episode.bench.lab_name for episode in episodes]
    with workers_for(labs, job.threads) as workers, Ledger(store.spending, job.config.settings.max_cost_usd) as ledger:
        episodes = [replace(episode, bench=replace(episode.bench, workers=workers)) for episode in episodes]
        reasons = run_batch(episodes, store, ledger, Briefing(**batch["briefing"], notices=notices_folder()))
    write_json(job.layout.manifest(job.item), reasons)


def _describe(exit_code: int | None) -> str:
    if exit_code and exit_code < 0:
        return signal.Signals(-exit_code).name + " (out of memory?)" * (exit_code == -signal.SIGKILL)
    return f"exit status {exit_code}"
