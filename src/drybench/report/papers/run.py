"""What the makers of tables and figures share."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

import pandas as pd

from drybench.episodes.results import Results
from drybench.labs.contract import Metric
from drybench.report.charts import Look, looks
from drybench.report.leaderboard import DO_NOTHING, Leaderboard, Row, leaderboards
from drybench.report.settings import ReportSettings

_COLUMNS = ["agent", "label", "kind", "complete", "metric", "mean", "ci_low", "ci_high"]


class Run:
    def __init__(self, results: Results, settings: ReportSettings) -> None:
        self.results, self.settings = results, settings
        self.boards = leaderboards(results)
        self.agents = results.run["agents"]
        self._nothing = [name for name, agent in self.agents.items() if agent["method"] == DO_NOTHING]

    def of_lab(self, lab: str) -> list[Leaderboard]:
        return [board for board in self.boards if board.benchmark.lab_name == lab]

    def looks(self, agents: Iterable[str]) -> dict[str, Look]:
        """An agent looks the same in every figure. Floors are grey."""
        known = looks(self.agents, self._nothing)
        return {agent: known.get(agent) or looks([], [agent])[agent] for agent in agents}


def points(rows: Iterable[Row], metrics: Sequence[Metric]) -> pd.DataFrame:
    """A record for each row and metric that has a score."""
    records = [
        (row.agent, marked(row), row.kind, row.complete, metric.name, *asdict(row.score(metric)).values())
        for row in rows
        for metric in metrics
    ]
    return pd.DataFrame(records, columns=_COLUMNS).dropna(subset="mean")


def marked(row: Row) -> str:
    return f"{row.agent} (incomplete)" if row.kind == "agent" and not row.complete else row.label


def incomplete(*boards: Leaderboard) -> str:
    """A sentence for a caption, or nothing."""
    rows = {row.agent: None for board in boards for row in board.agent_rows.values() if not row.complete}
    return f" Episodes are missing for {', '.join(rows)}." if rows else ""


def key_metrics(board: Leaderboard) -> list[Metric]:
    """As many as fit side by side in a figure."""
    return board.main[:3]
