"""Figures that any lab has: scores, and score against cost."""

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from drybench.labs.contract import Metric
from drybench.report.charts import Chart, Look, draw_intervals, error_bars, label, legend
from drybench.report.leaderboard import INTERVAL_NOTE
from drybench.report.papers.run import Run, incomplete, key_metrics, points
from drybench.report.tables import heading


def score_charts(run: Run) -> Iterator[Chart]:
    for board in run.boards:
        if board.scores.empty or run.results.run["benchmarks"][board.name]["sweep"]:
            continue
        metrics = key_metrics(board)
        data = points(board.ranked(), metrics)
        caption = " ".join([f"Scores on {board.title}. {INTERVAL_NOTE}{incomplete(board)}", *board.quotations()])
        yield Chart(board.name, [board.name], caption, data, partial(draw_intervals, data=data, metrics=metrics))


def cost_charts(run: Run) -> Iterator[Chart]:
    for board in run.boards:
        metric = board.headline[0]
        costs = {row.agent: row.cost_usd for row in board.agent_rows.values()}
        data = points([row for row in board.rows if row.kind != "quoted"], [metric])
        data["cost_usd"] = data["agent"].map(costs).where(data["kind"] == "agent", 0.0)
        if not (data["cost_usd"] > 0).any():
            continue
        unmetered = ", ".join(data.loc[data["cost_usd"].isna(), "agent"])
        caption = f"{metric.label} against the cost of an episode on {board.title}. {INTERVAL_NOTE}"
        caption += " Dashed lines are rows that cost nothing." + incomplete(board)
        caption += f" Not metered, so not shown: {unmetered}." if unmetered else ""
        data = data.dropna(subset="cost_usd")
        draw = partial(_draw_cost, data=data, metric=metric, styles=run.looks(data["agent"]))
        yield Chart(board.name, [board.name], caption, data, draw)


def _draw_cost(figure: Figure, data: pd.DataFrame, metric: Metric, styles: Mapping[str, Look]) -> None:
    axes = figure.subplots()
    entries = {}
    for name, row in data.groupby("label", sort=False):
        look = styles[row["agent"].iloc[0]]
        if row["cost_usd"].iloc[0] > 0:
            axes.errorbar(row["cost_usd"], row["mean"], error_bars(row), elinewidth=0.7, markersize=5, **look)
        else:
            look = {"color": look["color"], "linestyle": "--"}
            axes.axhline(row["mean"].iloc[0], **look)
        entries[name] = look
    axes.set(xscale="log", xlabel="Cost per episode (USD)", ylabel=label(heading(metric)))
    paid = data.loc[data["cost_usd"] > 0, "cost_usd"]
    axes.set_xlim(paid.min() / 2, paid.max() * 2)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if paid.max() < 300 * paid.min() else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    legend(figure, entries)
