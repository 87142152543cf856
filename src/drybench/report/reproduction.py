"""Imported episodes, rescored, beside the figures that were published for them."""

import re

import pandas as pd

from drybench.labs.contract import Published
from drybench.report.leaderboard import Leaderboard, quotations
from drybench.report.statistics import task_means
from drybench.report.tables import Cell, Table, heading
from drybench.report.text import number

_RELEASE = re.compile(r"-(preview|exp)\b.*|-\d{4}-?\d\d-?\d\d$")


def reproduction_table(board: Leaderboard) -> Table | None:
    """None unless a `recorded` agent has the name of a published row."""
    papers = {agent: paper for agent in board.agents if (paper := _published_as(board, agent))}
    metrics = [metric for metric in board.headline if any(metric.name in paper.scores for paper in papers.values())]
    if not metrics:
        return None
    rows, records = [], []
    for agent, paper in papers.items():
        quoted = [paper.scores.get(metric.name, float("nan")) for metric in metrics]
        rows.append([Cell(agent), Cell("quoted"), Cell(""), *(Cell(number(value)) for value in quoted)])
        for repeat, scores in _by_repeat(board.scores[board.scores["agent"] == agent]).items():
            means = task_means(scores, "metric").groupby(level="metric").mean()
            tasks = scores["task"].nunique()
            cells = [Cell(""), Cell("all repeats" if repeat == "all" else f"repeat {repeat}"), Cell(str(tasks))]
            for metric, theirs in zip(metrics, quoted, strict=True):
                ours = means.get(metric.name, float("nan"))
                cells.append(Cell(number(ours), f"({number(ours - theirs, signed=True)})"))
                records.append((board.name, agent, repeat, tasks, metric.name, ours, theirs, ours - theirs))
            rows.append(cells)
    columns = ["benchmark", "agent", "repeat", "tasks", "metric", "ours", "published", "difference"]
    return Table(
        f"{board.name}: recorded episodes beside the published figures",
        ["Agent", "Figures", "Tasks", *map(heading, metrics)],
        rows,
        pd.DataFrame(records, columns=columns),
        ["In parentheses: our figure minus the published one.", *quotations(list(papers.values()))],
        labels=2,
    )


def _by_repeat(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    repeats = {str(repeat): rows for repeat, rows in scores.groupby("repeat")}
    return {"all": scores} | (repeats if len(repeats) > 1 else {})


def _published_as(board: Leaderboard, agent: str) -> Published | None:
    """The row of the same model. A name without its release date will do where no other row fits it."""
    if board.method(agent) != "recorded":
        return None
    entry = board.results.run["agents"][agent]["entry"]
    models = board.episodes.loc[board.episodes["agent"] == agent, "model"].dropna().unique()
    names = [agent, agent.removeprefix(entry), agent.rpartition("/")[2], *(models if len(models) == 1 else ())]
    for simplify in (_letters, lambda name: _letters(_RELEASE.sub("", name.lower()))):
        matches = [row for row in board.published if simplify(row.agent) in map(simplify, names)]
        if matches:
            return matches[0] if len({row.agent for row in matches}) == 1 else None
    return None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
