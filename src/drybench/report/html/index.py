"""The report's first page."""

import math
import shutil
from typing import Any

import pandas as pd

from drybench.episodes.results import EPISODE, Results
from drybench.files import read_json, write_text
from drybench.labs.contract import Metric
from drybench.report.comparisons import PAIRED_NOTE, agent_differences
from drybench.report.html.pages import Links
from drybench.report.html.render import render
from drybench.report.leaderboard import Leaderboard, leaderboards
from drybench.report.provenance import provenance_table
from drybench.report.reproduction import reproduction_table

_REASON_CHARS = 300


def write_index(results: Results, links: Links) -> None:
    boards = leaderboards(results)
    sections = [
        {
            "board": board,
            "rows": board.ranked(),
            "scales": {metric.name: _scale(board, metric) for metric in board.headline},
            "reproduction": reproduction_table(board),
            "provenance": provenance_table(board),
        }
        for board in boards
    ]
    html = render(
        "index.html",
        sections=sections,
        run=results.run,
        episodes=results.episodes,
        scored=sum(row.finished or 0 for board in boards for row in board.agent_rows.values()),
        outputs=_copy_outputs(results),
        paired_note=PAIRED_NOTE,
        data=[_browser_data(board, links) for board in boards],
    )
    write_text(results.folder / "report" / "index.html", html)


def _scale(board: Leaderboard, metric: Metric) -> tuple[float, float]:
    """The range of a metric's bars and colours: its bounds, or that of the intervals where it has none."""
    scores = [row.score(metric) for row in board.rows]
    seen = [end for score in scores for end in (score.ci_low, score.mean, score.ci_high) if math.isfinite(end)]
    low = metric.bounds[0] if math.isfinite(metric.bounds[0]) else min(seen, default=0)
    high = metric.bounds[1] if math.isfinite(metric.bounds[1]) else max(seen, default=1)
    return low, high if high > low else low + 1


def _browser_data(board: Leaderboard, links: Links) -> dict[str, Any]:
    """What the script draws. Episodes are columns, with agents, tasks and reasons as positions in their lists."""
    episodes = board.episodes
    keys = list(zip(*(episodes[name].tolist() for name in EPISODE), strict=True))
    values = board.scores.set_index([*EPISODE, "metric"])["value"].astype(float).unstack("metric")
    values = values.reindex(index=pd.MultiIndex.from_frame(episodes[EPISODE]), columns=[m.name for m in board.headline])
    agents = [row.agent for row in board.ranked() if row.kind == "agent"]
    agent_index, task_index = pd.Index(agents), pd.Index(list(board.tasks))
    reason, reasons = pd.factorize(episodes["reason"].astype("string").fillna("").str[:_REASON_CHARS])
    status, statuses = pd.factorize(episodes["status"])
    columns = {
        "agent": agent_index.get_indexer(episodes["agent"]).tolist(),
        "task": task_index.get_indexer(episodes["task"]).tolist(),
        "repeat": episodes["repeat"].tolist(),
        "status": status.tolist(),
        "reason": reason.tolist(),
        "experiments": _numbers(episodes["experiments"]),
        "cost": _numbers(episodes["cost_usd"]),
        "page": [links.get(key, "") for key in keys],
    }
    metrics = [
        {
            "label": metric.label,
            "higher": metric.higher_is_better,
            "scale": _scale(board, metric),
            "values": _numbers(values[metric.name]),
            "pairs": _pairs(board, metric, agent_index),
        }
        for metric in board.headline
    ]
    names = {"agents": agents, "tasks": list(board.tasks), "statuses": list(statuses), "reasons": list(reasons)}
    return {"name": board.name, "episodes": columns, "metrics": metrics} | names


def _pairs(board: Leaderboard, metric: Metric, agents: pd.Index) -> list[tuple[Any, ...]]:
    found = agent_differences(board, metric)
    positions = [agents.get_indexer(found[name]).tolist() for name in ("first", "second")]
    figures = [_numbers(found[name]) for name in ("tasks", "mean", "ci_low", "ci_high", "p_holm")]
    return list(zip(*positions, *figures, found["better"].notna().tolist(), strict=True))


def _numbers(values: pd.Series) -> list[float | None]:
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values.astype(float).tolist()]


def _copy_outputs(results: Results) -> list[dict[str, Any]]:
    """The paper's figures and tables are copied in, so that the report's folder can be sent on by itself."""
    index, copies = results.folder / "figures" / "index.json", results.folder / "report" / "files"
    outputs = read_json(index) if index.exists() else []
    shutil.rmtree(copies, ignore_errors=True)
    for output in outputs:
        output["files"] = [name for name in output["files"] if (results.folder / name).exists()]
        for name in output["files"]:
            (copies / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(results.folder / name, copies / name)
    return outputs
