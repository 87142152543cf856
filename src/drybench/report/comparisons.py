"""Whether one agent really beats another, and how much a score moves between repeats."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations

import numpy as np
import pandas as pd

from drybench.labs.contract import Metric
from drybench.report.leaderboard import Leaderboard
from drybench.report.statistics import ALPHA, Estimate, holm, paired, task_means
from drybench.report.tables import Cell, Table, estimate_cell, heading
from drybench.report.text import number

PAIRED_NOTE = (
    "Differences are paired over the tasks that both have scored, with 95% intervals. "
    "P-values are two-sided and Holm-corrected over the pairs of each metric; intervals are not corrected."
)
DIFFERENCE_COLUMNS = ["metric", "first", "second", "tasks", "mean", "ci_low", "ci_high", "p", "p_holm", "better"]


def by_task(scores: pd.DataFrame, metric: Metric, columns: str = "agent") -> pd.DataFrame:
    """A row per task and a column per value of `columns`."""
    return task_means(scores[scores["metric"] == metric.name], columns).unstack(columns)


def differences(values: pd.DataFrame, metric: Metric, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """First minus second, for pairs of columns that share a row. `better` is set where the corrected test says so."""
    arrays = {name: values[name].to_numpy() for name in values}
    rows = []
    for first, second in pairs:
        gaps = arrays[first] - arrays[second] if first in arrays and second in arrays else np.empty(0)
        gaps = gaps[~np.isnan(gaps)]
        if gaps.size:
            gap, p = paired(gaps, metric.bounds)
            rows.append({"first": first, "second": second, "tasks": gaps.size, "p": p} | asdict(gap))
    found = pd.DataFrame(rows, columns=DIFFERENCE_COLUMNS).assign(metric=metric.name)
    found["p_holm"] = holm(found["p"])
    leader = found["first"].where((found["mean"] > 0) == metric.higher_is_better, found["second"])
    return found.assign(better=leader.where(found["p_holm"] < ALPHA))


def agent_differences(board: Leaderboard, metric: Metric) -> pd.DataFrame:
    return differences(by_task(board.scores, metric), metric, list(combinations(board.agents, 2)))


def difference_cells(row: pd.Series) -> list[Cell]:
    """Tasks, the difference and its corrected p-value, from a row of `differences`."""
    gap = estimate_cell(Estimate(row["mean"], row["ci_low"], row["ci_high"]), row["p_holm"] < ALPHA, signed=True)
    return [Cell(str(row["tasks"])), gap, Cell("<0.001" if row["p_holm"] < 0.001 else number(row["p_holm"], 3))]


def paired_table(board: Leaderboard) -> Table | None:
    found = pd.concat([agent_differences(board, metric) for metric in board.headline])
    if found.empty:
        return None
    rows = [
        [Cell(heading(board.metric(row["metric"]))), Cell(row["first"]), Cell(row["second"]), *difference_cells(row)]
        for _, row in found.iterrows()
    ]
    header = ["Metric", "First", "Second", "Tasks", "First − second", "p (Holm)"]
    notes = [f"{PAIRED_NOTE} Bold: p < {ALPHA}.", *board.caveats()]
    return Table(board.title, header, rows, board.labelled(found), notes, labels=3)


def repeats_table(board: Leaderboard) -> Table | None:
    """Over the tasks that have a score in every repeat, so that a missing episode does not pass for variance."""
    rows, records = [], []
    for (agent, name), scores in board.scores.groupby(["agent", "metric"], sort=False):
        if name not in [metric.name for metric in board.headline]:
            continue
        values = by_task(scores, board.metric(name), "repeat").sort_index(axis="columns").dropna()
        if values.shape[1] < 2 or values.empty:
            continue
        means, within = values.mean(), values.var(axis="columns").mean() ** 0.5
        each = ", ".join(map(number, means))
        figures = [means.mean(), means.std(), within]
        names = [agent, heading(board.metric(name)), each, str(len(values))]
        rows.append([*map(Cell, names), *(Cell(number(value)) for value in figures)])
        record = {"agent": agent, "metric": name, "tasks": len(values), "repeats": len(means)}
        record |= dict(zip(["mean", "sd_between_repeats", "sd_within_task"], figures, strict=True))
        records.append(record | {f"repeat_{repeat}": mean for repeat, mean in means.items()})
    if not rows:
        return None
    header = ["Agent", "Metric", "Each repeat", "Tasks", "Mean", "SD between repeats", "SD within a task"]
    note = "Each repeat has its own seed. Only tasks with a score in every repeat count."
    return Table(board.title, header, rows, board.labelled(pd.DataFrame(records)), [note], labels=3)
