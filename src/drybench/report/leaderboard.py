"""The rows that stand side by side on a benchmark: our agents, the floors and the published results."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from drybench.episodes.journal import SCORED
from drybench.episodes.results import Results
from drybench.labs.contract import DO_NOTHING, Metric, Published
from drybench.report.statistics import Estimate
from drybench.report.summary import estimates, of_benchmark, planned
from drybench.report.tables import Cell, Table, estimate_cell, heading, headline_metrics, main_metrics

CALL_COUNTS = ("refused_replies", "cut_replies", "empty_replies", "truncated_requests")
INTERVAL_NOTE = "Means over tasks, with 95% intervals clustered by task."


@dataclass(frozen=True)
class Row:
    agent: str
    kind: Literal["agent", "floor", "quoted"]
    scores: Mapping[str, Estimate]
    finished: int | None = None
    planned: int | None = None
    tasks: int | None = None
    complete: bool = False
    """Whether every planned episode is scored and they cover every task. Only such rows are ranked."""
    outcomes: Mapping[str, int] = field(default_factory=dict)
    """Episodes by status other than `submitted`, then the counts of troubled calls. Zeros are left out."""
    cost_usd: float = math.nan
    """Per episode."""
    source: str = ""

    @property
    def label(self) -> str:
        return self.agent if self.kind == "agent" else f"{self.agent} ({self.kind})"

    def score(self, metric: Metric) -> Estimate:
        return self.scores.get(metric.name, Estimate())


class Leaderboard:
    """One benchmark's results, or those of one tier of its tasks."""

    def __init__(self, results: Results, name: str, tier: str | None = None) -> None:
        self.results, self.name, self.tier = results, name, tier
        self.benchmark = results.benchmarks[name]
        self.tasks = {
            key: task for key, task in self.benchmark.tasks.items() if tier in (None, str(task.info.get("tier")))
        }
        self.metrics = list(self.benchmark.lab.metrics)
        self.headline, self.main = headline_metrics(self.metrics), main_metrics(self.metrics)
        self.episodes, self.scores = self.own(results.episodes), self.own(results.scores)
        present = set(self.episodes["agent"])
        self.agents = [agent for agent in results.run["agents"] if agent in present]

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of a table of episodes or scores that belong here."""
        rows = of_benchmark(table, self.name)
        return rows if self.tier is None else rows[rows["task"].isin(self.tasks)]

    def extra_scores(self, group: str) -> pd.DataFrame | None:
        """None unless the config asks for the group."""
        if group not in self.results.run["config"].get("extra_scores", ()):
            return None
        return self.own(self.results.table(f"scores-{group}"))

    def labelled(self, data: pd.DataFrame) -> pd.DataFrame:
        """With the benchmark as its first column."""
        return data.assign(benchmark=self.name)[["benchmark", *data.columns.drop("benchmark", errors="ignore")]]

    def metric(self, name: str) -> Metric:
        return next(metric for metric in self.metrics if metric.name == name)

    def method(self, agent: str) -> str:
        return self.results.run["agents"][agent]["method"]

    @cached_property
    def published(self) -> list[Published]:
        rows = self.benchmark.lab.published(list(self.benchmark.tasks.values()), self.benchmark.protocol)
        return [row for row in rows if row.tier == self.tier]

    @cached_property
    def agent_rows(self) -> dict[str, Row]:
        scores = _by_agent(estimates(self.scores, self.metrics))
        episodes = self.episodes.groupby("agent", sort=False)
        return {agent: self._agent_row(agent, episodes.get_group(agent), scores[agent]) for agent in self.agents}

    @cached_property
    def floor_rows(self) -> list[Row]:
        floors = _by_agent(estimates(self.own(self.results.floors), self.metrics))
        return [Row(name, "floor", scores) for name, scores in floors.items()]

    @cached_property
    def rows(self) -> list[Row]:
        """Agents in the config's order, then the floors that no agent shows, then the published rows."""
        shown = any(row.complete and self.method(agent) == DO_NOTHING for agent, row in self.agent_rows.items())
        floors = [row for row in self.floor_rows if not (shown and row.agent == DO_NOTHING)]
        quoted = [
            Row(row.agent, "quoted", {name: Estimate(value) for name, value in row.scores.items()}, source=row.source)
            for row in self.published
        ]
        return [*self.agent_rows.values(), *floors, *quoted]

    def is_best(self, row: Row, metric: Metric) -> bool:
        """Among two or more complete rows, as printed, and not where a floor does better."""
        if not row.complete:
            return False
        rivals = [other for other in self.rows if other.complete or other.kind == "floor"]
        merits = [merit for other in rivals if not math.isnan(merit := _merit(other, metric))]
        return len(set(merits)) > 1 and _merit(row, metric) == max(merits)

    def rank(self, row: Row) -> int | None:
        """By the first headline metric, among complete rows."""
        merit = _merit(row, self.headline[0])
        if not row.complete or math.isnan(merit):
            return None
        return 1 + sum(other.complete and _merit(other, self.headline[0]) > merit for other in self.rows)

    def ranked(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: self.rank(row) or math.inf)

    def caveats(self) -> list[str]:
        """What a reader must know before comparing the rows."""
        notes = [
            f"Incomplete, so not ranked: {row.agent} has {row.finished} of {row.planned} episodes scored, "
            f"on {row.tasks} of {len(self.tasks)} tasks."
            for row in self.agent_rows.values()
            if not row.complete
        ]
        for agent, names in self.episodes.dropna(subset="model").groupby("agent", sort=False)["model"].unique().items():
            if len(names) > 1 and len(self.results.run["agents"][agent]["models"]) == 1:
                notes.append(f"Mixed models: the replies of {agent} came from {', '.join(names)}.")
        if mixed := mixed_versions(self.episodes["versions"], self.results.run["versions"]):
            listed = "; ".join(f"{name} {', '.join(versions)}" for name, versions in mixed.items())
            notes.append(f"Mixed versions: these episodes ran or were scored under {listed}.")
        return notes

    def quotations(self) -> list[str]:
        return quotations(self.published)

    def table(self, metrics: Sequence[Metric] = (), title: str = "") -> Table:
        metrics = metrics or self.headline
        rows = [row for row in self.rows if row.kind != "quoted" or any(m.name in row.scores for m in metrics)]
        cells = [
            [
                Cell(row.label),
                *(estimate_cell(row.score(metric), self.is_best(row, metric)) for metric in metrics),
                Cell("" if row.planned is None else f"{row.finished}/{row.planned}"),
            ]
            for row in rows
        ]
        outcomes = [f"Outcomes of {row.agent}: {describe(row.outcomes)}." for row in rows if row.outcomes]
        notes = [f"{INTERVAL_NOTE} Bold: the best complete row.", *outcomes, *self.caveats()]
        shown = {row.agent for row in rows if row.kind == "quoted"}
        notes += quotations([row for row in self.published if row.agent in shown])
        data = pd.DataFrame([self._record(row, metrics) for row in rows])
        data = data.astype({name: "Int64" for name in ("finished", "planned") if name in data})
        return Table(title or self.title, ["Agent", *map(heading, metrics), "Finished"], cells, data, notes)

    @property
    def title(self) -> str:
        tier = "" if self.tier is None else f", tier {self.tier}"
        return f"{self.name}{tier} ({self.benchmark.lab_name}, {len(self.tasks)} task{'s' * (len(self.tasks) != 1)})"

    def _agent_row(self, agent: str, episodes: pd.DataFrame, scores: Mapping[str, Estimate]) -> Row:
        scored = episodes[episodes["status"].isin(SCORED)]
        counts = episodes["status"].value_counts().to_dict() | episodes[list(CALL_COUNTS)].sum().to_dict()
        outcomes = {name: int(count) for name, count in counts.items() if count and name != "submitted"}
        tasks = scored["task"].nunique()
        full_set = planned(self.results, self.name, agent, len(episodes)) if self.tier is None else len(episodes)
        complete = len(scored) == full_set and tasks == len(self.tasks)
        cost = float(scored["cost_usd"].astype(float).mean(skipna=False))
        return Row(agent, "agent", scores, len(scored), full_set, tasks, complete, outcomes, cost)

    def _record(self, row: Row, metrics: Sequence[Metric]) -> dict[str, Any]:
        record: dict[str, Any] = {"benchmark": self.name} | ({} if self.tier is None else {"tier": self.tier})
        record |= {"agent": row.agent, "kind": row.kind, "finished": row.finished, "planned": row.planned}
        record |= {"outcomes": describe(row.outcomes), "cost_usd_per_episode": row.cost_usd, "source": row.source}
        for metric in metrics:
            for part, value in asdict(row.score(metric)).items():
                record[metric.name if part == "mean" else f"{metric.name}_{part}"] = value
        return record


def leaderboards(results: Results) -> list[Leaderboard]:
    return [Leaderboard(results, name) for name in results.benchmarks]


def quotations(rows: Sequence[Published]) -> list[str]:
    """Where published rows come from. Each sentence of their caveats is said once, with the rows it applies to."""
    if not rows:
        return []
    sources, sentences, notes = defaultdict(list), defaultdict(list), defaultdict(list)
    for row in rows:
        sources[row.source].append(row.agent)
        for sentence in dict.fromkeys(re.split(r"(?<=\.) (?=[A-Z])", row.caveat)):
            sentences[sentence].append(row.agent)
    for sentence, agents in sentences.items():
        notes[", ".join(agents) if len(agents) < len(rows) else ""].append(sentence)
    listed = [f"{source} ({', '.join(agents)})" if len(sources) > 1 else source for source, agents in sources.items()]
    opening = " ".join([f"Quoted from {' and '.join(listed)}, not measured here.", *notes.pop("", [])])
    return [opening, *(f"{agents}: {' '.join(said)}" for agents, said in notes.items())]


def describe(outcomes: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in outcomes.items())


def mixed_versions(recorded: Iterable[Any], scoring: Mapping[str, Any]) -> dict[str, list[str]]:
    """The programs of which the episodes and their scoring used more than one version."""
    seen = defaultdict(set)
    for versions in [scoring, *(json.loads(text) or {} for text in set(recorded) if isinstance(text, str))]:
        for name, version in versions.items():
            if version is not None:
                seen[name].add(str(version))
    return {name: sorted(versions) for name, versions in sorted(seen.items()) if len(versions) > 1}


def _merit(row: Row, metric: Metric) -> float:
    return round(row.score(metric).mean, 4) * (1 if metric.higher_is_better else -1)


def _by_agent(found: Mapping[tuple[str, str], Estimate]) -> dict[str, dict[str, Estimate]]:
    scores: dict[str, dict[str, Estimate]] = defaultdict(dict)
    for (agent, metric), value in found.items():
        scores[agent][metric] = value
    return scores
