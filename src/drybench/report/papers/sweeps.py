"""Tables and figures of swept settings: ablations, backbones, budget and noise, as in arXiv 2605.24043."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from drybench.labs.contract import Metric
from drybench.report.charts import COLOURS, Chart, Look, draw_curves, draw_intervals, label, legend, panels, row_labels
from drybench.report.comparisons import PAIRED_NOTE, by_task, difference_cells, differences
from drybench.report.leaderboard import DO_NOTHING, INTERVAL_NOTE, Leaderboard, Row
from drybench.report.papers.run import Run, incomplete, key_metrics, marked, points
from drybench.report.tables import Cell, Table, estimate_cell, heading

_BUDGETS = ("budget", "max_iterations")


@dataclass(frozen=True)
class Series:
    """Benchmarks that differ in one swept setting alone."""

    name: str
    setting: str
    values: Sequence[Any]
    boards: Sequence[Leaderboard]

    def points(self, metrics: Sequence[Metric]) -> pd.DataFrame:
        parts = [
            board.labelled(points([row for row in board.rows if row.kind != "quoted"], metrics)).assign(
                setting=self.setting, value=value if self.numeric else str(value)
            )
            for value, board in zip(self.values, self.boards, strict=True)
        ]
        return pd.concat(parts, ignore_index=True)

    @property
    def numeric(self) -> bool:
        return all(type(value) in (int, float) for value in self.values)


def _agent_sweeps(run: Run) -> Iterator[tuple[Leaderboard, str, list[Row]]]:
    for board in run.boards:
        entries = defaultdict(list)
        for agent, row in board.agent_rows.items():
            if sweep := run.agents[agent]["sweep"]:
                entries[sweep["of"]].append(row)
        for entry, rows in entries.items():
            if len(rows) > 1 and any(row.finished for row in rows):
                yield board, entry, rows


def _short(row: Row, entry: str) -> Row:
    return replace(row, agent=row.agent.removeprefix(f"{entry}@"))


def agent_tables(run: Run) -> Iterator[Table]:
    for board, entry, rows in _agent_sweeps(run):
        metric, metrics = board.headline[0], key_metrics(board)
        pairs = [(row.agent, rows[0].agent) for row in rows[1:]]
        gaps = differences(by_task(board.scores, metric), metric, pairs).set_index("first")
        cells = [
            [
                Cell(marked(_short(row, entry))),
                *(estimate_cell(row.score(shown)) for shown in metrics),
                *(difference_cells(gaps.loc[row.agent]) if row.agent in gaps.index else [Cell("")] * 3),
            ]
            for row in rows
        ]
        header = ["Setting", *map(heading, metrics), "Tasks", f"{metric.label} minus the first row's", "p (Holm)"]
        gaps = gaps.set_index("metric", append=True).add_prefix("difference_")
        data = points(rows, metrics).join(gaps, on=["agent", "metric"])
        notes = [INTERVAL_NOTE, PAIRED_NOTE, *board.caveats()]
        yield Table(f"{entry} on {board.title}", header, cells, board.labelled(data), notes)


def agent_charts(run: Run) -> Iterator[Chart]:
    for board, entry, rows in _agent_sweeps(run):
        metrics = key_metrics(board)
        data = points([*(_short(row, entry) for row in rows), *board.floor_rows], metrics)
        swept = " and ".join(run.agents[rows[0].agent]["sweep"]["values"])
        caption = f"{entry} by {swept}, on {board.title}. {INTERVAL_NOTE}"
        draw = partial(draw_intervals, data=data, metrics=metrics)
        yield Chart(f"{entry}_on_{board.name}", [board.name], caption, data, draw)


def _benchmark_sweeps(run: Run) -> Iterator[Series]:
    groups = defaultdict(list)
    for board in run.boards:
        sweep = run.results.run["benchmarks"][board.name]["sweep"]
        for setting, value in sweep["values"].items() if sweep else ():
            others = "".join(f", {name}={other}" for name, other in sweep["values"].items() if name != setting)
            groups[sweep["of"] + others, setting].append((value, board))
    for (name, setting), members in groups.items():
        if len(members) > 1 and any(len(board.scores) for _, board in members):
            yield Series(name, setting, [value for value, _ in members], [board for _, board in members])


def benchmark_charts(run: Run) -> Iterator[Chart]:
    for series in _benchmark_sweeps(run):
        metrics = key_metrics(series.boards[0])
        data = series.points(metrics)
        caption = f"Scores on {series.name} against {series.setting}, whose values are evenly spaced. {INTERVAL_NOTE}"
        caption += incomplete(*series.boards)
        draw = partial(_draw_series, series=series, data=data, metrics=metrics, styles=run.looks(data["agent"]))
        yield Chart(f"{series.name}_by_{series.setting}", [board.name for board in series.boards], caption, data, draw)


def _draw_series(
    figure: Figure, series: Series, data: pd.DataFrame, metrics: Sequence[Metric], styles: Mapping[str, Look]
) -> None:
    """Values are evenly spaced in their order, since sweeps mostly step by factors and often include zero."""
    values = sorted(series.values) if series.numeric else list(map(str, series.values))
    placed = data.assign(place=data["value"].map(values.index))
    for axes, metric in zip(panels(figure, len(metrics)), metrics, strict=True):
        draw_curves(axes, placed[placed["metric"] == metric.name], "place", styles, metric)
        labels = [label(str(value), 14) for value in values]
        axes.set_xticks(range(len(values)), labels, rotation=45 if len("".join(labels)) > 16 else 0)
        axes.set_xlabel(label(series.setting))
    legend(figure, styles)


def matching_charts(run: Run) -> Iterator[Chart]:
    for series in _benchmark_sweeps(run):
        if series.setting not in _BUDGETS:
            continue
        metric = series.boards[0].headline[0]
        data = series.points([metric])
        methods = {name: agent["method"] for name, agent in run.agents.items()}
        data = data[data["complete"] & (data["agent"].map(methods) != DO_NOTHING)].sort_values("value", kind="stable")
        data = data.assign(merit=data["mean"] * (1 if metric.higher_is_better else -1))
        if data["agent"].nunique() < 2 or (target := _target(run, data)) is None:
            continue
        rows = [
            (agent, *_budget_to_reach(curve["value"].to_numpy(float), curve["merit"].to_numpy(), target["merit"]))
            for agent, curve in data[data["agent"] != target["agent"]].groupby("agent", sort=False)
        ]
        needed = pd.DataFrame(rows, columns=["agent", "budget", "relation"])
        needed = needed.assign(multiple=needed["budget"] / target["value"]).sort_values("multiple", kind="stable")
        caption = (
            f"The budget at which each agent reaches the {metric.label} of {target['agent']} at {series.setting} "
            f"{target['value']} ({target['mean']:.3f}) on {series.name}, as a multiple of that. It is interpolated "
            "between the means of complete rows and has no interval. A hollow bar never reached it."
        )
        draw = partial(_draw_multiples, data=needed, leader=target["agent"])
        yield Chart(series.name, [board.name for board in series.boards], caption, needed, draw)


def _target(run: Run, data: pd.DataFrame) -> pd.Series | None:
    """The row to match, or None if the settings name one that did not run."""
    ours = [agent for agent in run.agents if run.agents[agent]["method"] == "autoscilab" and agent in {*data["agent"]}]
    leader = run.settings.match_agent or next(iter(ours), None) or data.groupby("agent")["merit"].mean().idxmax()
    curve = data[(data["agent"] == leader) & (data["value"] > 0)]
    if curve.empty:
        return None
    rows = curve[curve["value"] == (run.settings.match_budget or median_low(curve["value"]))]
    return None if rows.empty else rows.iloc[0]


def _budget_to_reach(budgets: np.ndarray, merits: np.ndarray, target: float) -> tuple[float, str]:
    reached = np.flatnonzero(merits >= target)
    if not reached.size:
        return budgets[-1], "more than"
    if reached[0] == 0:
        return budgets[0], "at most"
    around = slice(reached[0] - 1, reached[0] + 1)
    return float(np.interp(target, merits[around], budgets[around])), "about"


def _draw_multiples(figure: Figure, data: pd.DataFrame, leader: str) -> None:
    figure.set_figheight(0.8 + 0.26 * len(data))
    axes = figure.subplots()
    fills = ["white" if relation == "more than" else COLOURS[0] for relation in data["relation"]]
    bars = axes.barh(range(len(data)), data["multiple"], 0.6, color=fills, edgecolor=COLOURS[0])
    signs = data["relation"].map({"more than": "> ", "at most": "≤ ", "about": ""})
    axes.bar_label(
        bars, [f"{sign}{value:.1f}×" for sign, value in zip(signs, data["multiple"], strict=True)], padding=3
    )
    axes.axvline(1, color="black", linestyle="--", linewidth=0.7)
    axes.set_yticks(range(len(data)), row_labels(figure, data["agent"]))
    axes.set(xlim=(0, max(1, data["multiple"].max()) * 1.25), ylim=(len(data) - 0.4, -0.6))
    axes.set_xlabel(label(f"Budget needed to match {leader}", int(figure.get_figwidth() * 9)))
    axes.grid(axis="y", visible=False)
