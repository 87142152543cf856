"""SciGym's Figures 5, 6 and 7 (Duan et al. 2025)."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from drybench.labs.contract import Metric
from drybench.report.charts import COLOURS, MARKERS, Chart, Look, draw_curves, legend, panels
from drybench.report.leaderboard import INTERVAL_NOTE, Leaderboard
from drybench.report.papers.run import Run, incomplete
from drybench.report.statistics import task_means
from drybench.report.summary import estimates
from drybench.report.tables import heading

_MODES = {"with experiments": COLOURS[1], "one shot": COLOURS[0]}
_SIZES = ("reactions", "species")
_SIZE_GROUPS = 5
_PERTURBED = "perturbed_ste@"


def one_shot_charts(run: Run) -> Iterator[Chart]:
    for board in run.of_lab("scigym"):
        agents = _one_shot_agents(run, board)
        scores = board.scores[
            board.scores["agent"].isin(agents["agent"]) & board.scores["metric"].isin(["ste", "rp_f1"])
        ]
        if scores.empty:
            continue
        data = task_means(scores, "agent", "metric").unstack("metric").reset_index().merge(agents, on="agent")
        caption = (
            f"Agents that experiment against the same models answering in one shot, on {board.title}. "
            f"A small mark is a task and a large one an agent's mean.{incomplete(board)}"
        )
        yield Chart(board.name, [board.name], caption, data, partial(_draw_one_shot, data=data, board=board))


def _one_shot_agents(run: Run, board: Leaderboard) -> pd.DataFrame:
    """`agent`, `model` and `mode` of the agents whose method and model ran in both modes."""
    groups = defaultdict(list)
    for name in board.agents:
        agent = run.agents[name]
        if agent["models"] and board.agent_rows[name].finished:
            model = " + ".join(model["name"] for model in agent["models"].values())
            mode = "one shot" if agent["settings"].get("one_shot") else "with experiments"
            groups[agent["method"], model].append((name, model, mode))
    rows = [row for group in groups.values() if len({mode for *_, mode in group}) == 2 for row in group]
    return pd.DataFrame(rows, columns=["agent", "model", "mode"])


def _draw_one_shot(figure: Figure, data: pd.DataFrame, board: Leaderboard) -> None:
    figure.set_figheight(2.8)
    axes = figure.subplots()
    markers = {model: MARKERS[index % len(MARKERS)] for index, model in enumerate(data["model"].unique())}
    means = data.groupby(["agent", "model", "mode"], as_index=False)[["ste", "rp_f1"]].mean()
    common = {"x": "ste", "y": "rp_f1", "hue": "mode", "style": "model", "palette": _MODES, "markers": markers}
    sns.scatterplot(data, s=9, alpha=0.6 if len(data) < 300 else 0.25, linewidth=0, legend=False, ax=axes, **common)
    sns.scatterplot(means, s=55, edgecolor="black", linewidth=0.7, legend=False, ax=axes, **common)
    axes.set(xlabel=heading(board.metric("ste")), ylabel=heading(board.metric("rp_f1")))
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.04))
    entries = {
        mode: {"color": colour, "linestyle": "-", "linewidth": 5, "solid_capstyle": "butt"}
        for mode, colour in _MODES.items()
    }
    legend(figure, entries | {model: {"color": "black", "marker": marker} for model, marker in markers.items()})


def size_charts(run: Run) -> Iterator[Chart]:
    for board in run.of_lab("scigym"):
        sizes = pd.DataFrame([task.info for task in board.tasks.values()], index=list(board.tasks), columns=_SIZES)
        sizes = sizes.dropna().astype(int)
        if board.scores.empty or sizes.nunique().max() < 2:
            continue
        data = pd.concat([_by_size(board, sizes[name]) for name in _SIZES], ignore_index=True)
        caption = (
            f"STE against the size of the system on {board.title}, in groups of about equally many tasks. "
            f"{INTERVAL_NOTE}{incomplete(board)}"
        )
        draw = partial(_draw_sizes, data=data, metric=board.metric("ste"), styles=run.looks(data["agent"]))
        yield Chart(board.name, [board.name], caption, data, draw)


def _by_size(board: Leaderboard, sizes: pd.Series) -> pd.DataFrame:
    """Tasks of one size stay in one group."""
    count = max(2, min(_SIZE_GROUPS, len(sizes) // 4))
    groups = ((sizes.rank() - 0.5) * count // len(sizes)).rank(method="dense").astype(int) - 1
    scores = board.scores[board.scores["metric"] == "ste"]
    records = []
    for place, members in sizes.groupby(groups):
        group = "–".join(map(str, dict.fromkeys([members.min(), members.max()])))
        found = estimates(scores[scores["task"].isin(members.index)], [board.metric("ste")])
        for (agent, _), value in found.items():
            record = {"agent": agent, "size": sizes.name, "place": place, "group": group, "tasks": len(members)}
            records.append(record | asdict(value))
    return pd.DataFrame(records)


def _draw_sizes(figure: Figure, data: pd.DataFrame, metric: Metric, styles: Mapping[str, Look]) -> None:
    for axes, size in zip(panels(figure, len(_SIZES), sharey=True), _SIZES, strict=True):
        rows = data[data["size"] == size]
        draw_curves(axes, rows, "place", styles, metric)
        ticks = rows.drop_duplicates("place")
        axes.set_xticks(ticks["place"], ticks["group"])
        axes.set(xlabel=f"Number of {size}", ylim=(-0.03, 1.03))
    legend(figure, styles)


def perturbation_charts(run: Run) -> Iterator[Chart]:
    for board in run.of_lab("scigym"):
        scores = board.extra_scores("perturbed_ste")
        if scores is None:
            continue
        metric = replace(board.metric("ste"), label="Perturbed STE")
        levels = [replace(metric, name=name) for name in scores["metric"].unique() if name.startswith(_PERTURBED)]
        records = [
            {"agent": agent, "level": float(name.removeprefix(_PERTURBED))} | asdict(value)
            for (agent, name), value in estimates(scores, levels).items()
        ]
        if not records:
            continue
        data = pd.DataFrame(records)
        caption = (
            f"STE when truth and submission both start from perturbed concentrations, on {board.title}. The level is "
            f"the standard deviation as a share of each concentration; levels are evenly spaced. "
            f"{INTERVAL_NOTE}{incomplete(board)}"
        )
        draw = partial(_draw_levels, data=data, metric=metric, styles=run.looks(data["agent"]))
        yield Chart(board.name, [board.name], caption, data, draw)


def _draw_levels(figure: Figure, data: pd.DataFrame, metric: Metric, styles: Mapping[str, Look]) -> None:
    axes = figure.subplots()
    levels = sorted(data["level"].unique())
    draw_curves(axes, data.assign(place=data["level"].map(levels.index)), "place", styles, metric)
    axes.set_xticks(range(len(levels)), [f"{level:g}" for level in levels])
    axes.set_xlabel("Noise level")
    legend(figure, styles)
