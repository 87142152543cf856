"""Tables that any lab has, beyond its headline."""

from collections.abc import Iterator
from dataclasses import asdict

import pandas as pd

from drybench.episodes.journal import SCORED
from drybench.labs.contract import Metric
from drybench.report.leaderboard import INTERVAL_NOTE, Leaderboard, describe
from drybench.report.papers.run import Run, marked
from drybench.report.statistics import UNBOUNDED, Estimate, task_means
from drybench.report.summary import estimates
from drybench.report.tables import Cell, Table, estimate_cell, heading
from drybench.report.text import number

_TIER_ORDER = {"easy": 0, "medium": 1, "hard": 2}


def tier_tables(run: Run) -> Iterator[Table]:
    for board in run.boards:
        tiers = dict.fromkeys(str(tier) for task in board.tasks.values() if (tier := task.info.get("tier")) is not None)
        for tier in sorted(tiers, key=lambda name: _TIER_ORDER.get(name, len(_TIER_ORDER))):
            yield Leaderboard(run.results, board.name, tier).table()
        if tiers:
            yield board.table()


def metrics_table(board: Leaderboard) -> Table | None:
    if board.scores.empty:
        return None
    found = {(agent, name): value for agent, row in board.agent_rows.items() for name, value in row.scores.items()}
    titles = {metric.name: heading(metric) for metric in board.metrics}
    for group in board.benchmark.lab.extra_scores:
        if (scores := board.extra_scores(group)) is not None:
            found |= _extra_estimates(scores)
            titles |= {name: name for name in scores["metric"].unique()}
    rows = [
        [Cell(title), *(estimate_cell(found.get((agent, name), Estimate())) for agent in board.agents)]
        for name, title in titles.items()
    ]
    data = pd.DataFrame([{"agent": agent, "metric": name} | asdict(value) for (agent, name), value in found.items()])
    header = ["Metric", *map(marked, board.agent_rows.values())]
    return Table(board.title, header, rows, board.labelled(data), [INTERVAL_NOTE, *board.caveats()])


def _extra_estimates(scores: pd.DataFrame) -> dict[tuple[str, str], Estimate]:
    """A lab declares no bounds for extra scores. One that is never negative is taken to start at 0."""
    lowest = scores.groupby("metric")["value"].min()
    metrics = [Metric(name, name, bounds=UNBOUNDED if low < 0 else (0, UNBOUNDED[1])) for name, low in lowest.items()]
    return estimates(scores, metrics)


def task_table(board: Leaderboard) -> Table | None:
    names = [metric.name for metric in board.headline]
    means = task_means(board.scores[board.scores["metric"].isin(names)], "agent", "metric")
    if means.empty:
        return None
    order = pd.MultiIndex.from_product([list(board.tasks), board.agents], names=["task", "agent"])
    counts = board.episodes.assign(scored=board.episodes["status"].isin(SCORED)).groupby(["task", "agent"])["scored"]
    counts = counts.agg(finished="sum", planned="size")
    data = means.unstack("metric").swaplevel().reindex(index=order[order.isin(counts.index)], columns=names)
    data = data.join(counts).reset_index()
    rows = [
        [Cell(task), Cell(agent), *(Cell(number(value)) for value in values), Cell(f"{finished}/{planned}")]
        for task, agent, *values, finished, planned in data.itertuples(index=False)
    ]
    header = ["Task", "Agent", *map(heading, board.headline), "Finished"]
    return Table(board.title, header, rows, board.labelled(data), ["Means over repeats."], labels=2)


def usage_table(board: Leaderboard) -> Table | None:
    if board.episodes.empty:
        return None
    used = ["experiments", "calls", "input_tokens", "output_tokens", "cost_usd"]
    rows, records = [], []
    for agent, row in board.agent_rows.items():
        episodes = board.episodes[board.episodes["agent"] == agent]
        means = episodes.loc[episodes["status"].isin(SCORED), used].astype(float).mean(skipna=False)
        total = episodes["cost_usd"].astype(float).sum(skipna=False)
        figures = map(number, [*means, total], [1, 1, 0, 0, 4, 2])
        rows.append([*map(Cell, [agent, describe(row.outcomes), f"{row.finished}/{row.planned}", *figures])])
        record = {"agent": agent, "finished": row.finished, "planned": row.planned, "outcomes": describe(row.outcomes)}
        records.append(record | means.to_dict() | {"total_cost_usd": total})
    header = ["Agent", "Outcomes", "Finished", "Budget spent", "Calls", "Tokens in", "Tokens out", "USD", "Total USD"]
    note = "Means per scored episode. The total also counts episodes that did not finish."
    return Table(board.title, header, rows, board.labelled(pd.DataFrame(records)), [note], labels=2)


def rejection_table(board: Leaderboard) -> Table | None:
    path = board.results.folder / "tasks" / f"{board.name}.rejected.csv"
    rejected = pd.read_csv(path, dtype=str, keep_default_na=False) if path.exists() else pd.DataFrame()
    if rejected.empty:
        return None
    rows = [[Cell(task), Cell(reason)] for task, reason in zip(rejected["task"], rejected["reason"], strict=True)]
    return Table(f"{board.name}: {len(rows)} rejected", ["Input", "Reason"], rows, board.labelled(rejected), labels=2)
