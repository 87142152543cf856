"""The plan: every episode of the config, and batches of those that are not yet finished."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from drybench.config.config import Config
from drybench.config.public import describe_agent, describe_import, public_config
from drybench.episodes.batch import preflight
from drybench.episodes.episode import episode_key, series_identity
from drybench.episodes.results import Benchmark
from drybench.episodes.runner import save_task
from drybench.episodes.store import Stored
from drybench.errors import UserError
from drybench.files import read_json, write_json
from drybench.hashing import digest
from drybench.llm.spending import spent_usd
from drybench.workflow.job import Job
from drybench.workflow.layout import import_item
from drybench.workflow.made import check_made, own_benchmark
from drybench.workflow.rebuy import Series, guard_against_rebuying
from drybench.workflow.state import Tally, totals

MAX_EPISODES = 2_000_000
_THREADS_PER_MODEL_JOB = 4


class Planned(NamedTuple):
    benchmark: str
    agent: str
    task: str
    repeat: int
    key: str


def write_plan(job: Job) -> None:
    config, layout = job.config, job.layout
    described = {name: benchmark.describe() for name, benchmark in config.benchmarks.items()}
    benchmarks = {name: own_benchmark(job, name) for name in described}
    series = _series(config, benchmarks)
    episodes = [
        Planned(one.benchmark, one.agent, task, repeat, episode_key(one.identity, task_hash, repeat))
        for one in series
        for task, task_hash in one.tasks.items()
        for repeat in range(one.repeats)
    ]
    plan = _with_recorded(job, episodes, described)
    stored = layout.store.find_all(episode.key for episode in plan["episodes"])
    pending = [episode for episode in episodes if not (episode.key in stored and stored[episode.key].finished)]
    for benchmark, agent in dict.fromkeys(episode[:2] for episode in pending):
        preflight(config.agents[agent].on[benchmark], None if job.run["cluster"] else config.sandboxes)
    paid = [one for one in series if config.agents[one.agent].any.paid]
    guard_against_rebuying(layout.store, paid, stored, config.settings.confirm_rebuy)
    for benchmark, task in {(episode.benchmark, episode.task) for episode in pending}:
        save_task(layout.store, benchmarks[benchmark].tasks[task])

    done = {name: Tally() for name in plan["agents"]}
    waiting = set(pending)
    for episode in plan["episodes"]:
        if episode not in waiting:
            done[episode.agent].add(stored.get(episode.key))
    mean_costs = {name: t.cost_usd / t.finished for name, t in done.items() if t.finished and t.cost_usd}
    briefing = {"expected_models": _expected_models(config, episodes, stored), "mean_cost_usd": mean_costs}
    plan |= {
        "time": time.time(),
        "max_cost_usd": config.settings.max_cost_usd,
        "done": {name: asdict(tally) for name, tally in done.items()},
        "pending": [[episode.agent, episode.key] for episode in pending],
        "batches": _write_batches(job, pending, stored, benchmarks, briefing),
    }
    write_json(layout.plan(job.plan_name), plan)
    write_json(layout.latest_plan, job.plan_name)
    _announce(job, pending, done, mean_costs)


def _series(config: Config, benchmarks: Mapping[str, Benchmark]) -> list[Series]:
    repeats, seed = config.settings.repeats, config.settings.seed
    hashes = {name: {task.id: task.hash for task in one.tasks.values()} for name, one in benchmarks.items()}
    series = [
        Series(
            name,
            agent.name,
            series_identity(benchmark.lab_name, benchmark.protocol.identity(), agent.identity, seed),
            hashes[name],
            repeats,
        )
        for name, benchmark in benchmarks.items()
        for entry in config.agents.values()
        if (agent := entry.on.get(name))
    ]
    if (count := sum(len(one.tasks) for one in series) * repeats) > MAX_EPISODES:
        raise UserError(f"this config has {count:,} episodes, and a run may have at most {MAX_EPISODES:,}")
    return series


def _with_recorded(job: Job, episodes: list[Planned], described: dict[str, Any]) -> dict[str, Any]:
    """The config, agents, episodes and imports of the plan, with those that were run elsewhere."""
    config = job.config
    plan: dict[str, Any] = {"config": public_config(config), "agents": {}, "episodes": [], "imports": {}}
    if config.settings.exported_plan:
        plan = read_json(config.settings.exported_plan)
        for name, entry in described.items():
            entry["sweep"] = plan["benchmarks"].get(name, entry)["sweep"]
        plan["episodes"] = [Planned(*row) for row in plan["episodes"] if row[0] in config.benchmarks]
    plan["benchmarks"] = described
    plan["episodes"] += episodes

    def add_agent(name: str, description: dict[str, Any]) -> None:
        if plan["agents"].setdefault(name, description) is not description:
            raise UserError(f"two agents would be named '{name}' in the tables; rename agents.{description['entry']}")

    for name in config.agent_order:
        if name in config.agents:
            add_agent(name, describe_agent(config.agents[name]))
            continue
        check_made(job, import_item(name), name)
        listing = read_json(job.layout.imported(import_item(name)))
        taken = {*plan["agents"], *config.agent_order} - {name}
        names = {model: f"{name}/{model}" if model in taken else model for model in listing["planned"]}
        for model, planned in listing["planned"].items():
            add_agent(names[model], describe_import(name) | {"planned": planned})
        plan["episodes"] += [Planned(row[0], names[row[1]], *row[2:]) for row in listing["episodes"]]
        plan["imports"][name] = listing["not_imported"]
    return plan


def _expected_models(config: Config, episodes: list[Planned], stored: Mapping[str, Stored]) -> dict[str, dict]:
    """By agent and role, the name in the earliest stored replies, so that one row never mixes two models unasked."""
    expected: dict[str, dict[str, str]] = {name: {} for name, agent in config.agents.items() if agent.any.paid}
    begun = [(episode.agent, stored[episode.key]) for episode in episodes if episode.key in stored]
    for agent, journal in sorted(begun, key=lambda pair: pair[1].end["time"] if pair[1].end else time.time()):
        if agent in expected:
            expected[agent] = totals(journal).models | expected[agent]
    return {name: names | config.agents[name].any.entry.expect_models for name, names in expected.items()}


def _write_batches(
    job: Job,
    pending: list[Planned],
    stored: Mapping[str, Stored],
    benchmarks: Mapping[str, Benchmark],
    briefing: dict[str, Any],
) -> list[str]:
    """Deal the episodes to batches: begun ones first, and then in a seeded random order."""
    config, cores = job.config, job.run["cores"]
    distinct = {episode.key: episode for episode in pending}.values()
    # One place in the order for all agents on a task, so that a run cut short still has pairs to compare.
    ordered = sorted(distinct, key=lambda e: (e.key not in stored, digest([config.settings.seed, e.task, e.repeat])))
    batches = []
    for kind, paid in (("model", True), ("free", False)):
        own = [episode for episode in ordered if config.agents[episode.agent].any.paid == paid]
        side_by_side = -(-cores // _THREADS_PER_MODEL_JOB) if paid else cores
        if per_job := config.settings.episodes_per_job:
            count = -(-len(own) // per_job)
        else:
            count = min(side_by_side, len(own))
        threads = max(1, cores // count) if paid and count else 1
        if not paid:
            own.sort(key=lambda episode: (episode.agent, episode.benchmark))  # each batch gets its part of slow ones
        for number in range(count):
            rows = [[*e, benchmarks[e.benchmark].tasks[e.task].hash] for e in own[number::count]]
            name = f"{kind}-{digest([job.plan_name, rows])[:12]}"
            content = {"episodes": rows, "briefing": briefing | {"parallel_jobs": min(count, cores)}}
            write_json(job.layout.batch(name), content | {"threads": min(threads, len(rows))})
            job.layout.manifest(name).unlink(missing_ok=True)
            batches.append(name)
    return batches


def _announce(job: Job, pending: list[Planned], done: Mapping[str, Tally], mean_costs: Mapping[str, float]) -> None:
    stored = sum(tally.finished for tally in done.values())
    planned = len(pending) + sum(tally.planned for tally in done.values())
    print(f"Plan: {planned:,} episodes, {stored:,} already stored, {len(pending):,} to run.")
    to_buy = {name: sum(e.agent == name for e in pending) for name, a in job.config.agents.items() if a.any.paid}
    for name, count in to_buy.items():
        forecast = ""
        if count and name in mean_costs:
            forecast = f", about {mean_costs[name] * count:,.2f} USD at the mean cost of those stored"
        print(f"  {name}: {done[name].finished:,} stored, {count:,} to run{forecast}")
    if any(to_buy.values()):
        cap = job.config.settings.max_cost_usd
        limit = "no cap" if cap is None else f"the cap is {cap:,.2f} USD"
        print(f"Spent so far in {job.layout.root}: {spent_usd(job.layout.store.spending):,.2f} USD; {limit}.")
