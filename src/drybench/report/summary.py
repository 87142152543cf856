"""Means with intervals for every benchmark, agent and metric."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from drybench.episodes.journal import SCORED
from drybench.episodes.results import Results
from drybench.files import replacing
from drybench.labs.contract import Metric
from drybench.labs.registry import lab_type
from drybench.report.statistics import Estimate, estimate, task_means

_TYPES = {
    **dict.fromkeys(["benchmark", "agent", "metric"], "string"),
    **dict.fromkeys(["mean", "ci_low", "ci_high"], "float64"),
    **dict.fromkeys(["finished", "planned"], "int64"),
}


def write_summary(results: Results) -> None:
    """Write tables/summary.parquet. `finished` counts the episodes that are in the mean."""
    episodes = results.table("episodes", ["benchmark", "agent", "status"])
    rows = []
    for benchmark, entry in results.run["benchmarks"].items():
        metrics = lab_type(entry["lab"]).metrics
        found = estimates(of_benchmark(results.scores, benchmark), metrics)
        for agent, statuses in of_benchmark(episodes, benchmark).groupby("agent", sort=False)["status"]:
            counts = {
                "finished": statuses.isin(SCORED).sum(),
                "planned": planned(results, benchmark, agent, len(statuses)),
            }
            for metric in metrics:
                names = {"benchmark": benchmark, "agent": agent, "metric": metric.name}
                rows.append(names | asdict(found.get((agent, metric.name), Estimate())) | counts)
    with replacing(results.folder / "tables" / "summary.parquet") as temporary:
        pd.DataFrame(rows, columns=list(_TYPES)).astype(_TYPES).to_parquet(temporary, index=False)


def estimates(scores: pd.DataFrame, metrics: Sequence[Metric], by: str = "agent") -> dict[tuple[str, str], Estimate]:
    """The estimate for each value of the column `by` and each metric, from the scores of one benchmark."""
    bounds = {metric.name: metric.bounds for metric in metrics}
    means = task_means(scores[scores["metric"].isin(bounds)], by, "metric")
    return {key: estimate(values, bounds[key[1]]) for key, values in means.groupby(level=[0, 1], sort=False)}


def planned(results: Results, benchmark: str, agent: str, listed: int) -> int:
    """An import lists only the episodes that it found, which may be fewer than a full set."""
    return max(listed, results.run["agents"][agent].get("planned", {}).get(benchmark, 0))


def of_benchmark(table: pd.DataFrame, benchmark: str) -> pd.DataFrame:
    return table[table["benchmark"] == benchmark]
