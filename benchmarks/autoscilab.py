"""Run the `autoscilab` loop with a scripted proposer: what it recovers, its CPU time, and the gain over random queries.

The proposer draws from a fixed pool and reads no data, so no figure here is a result for a language model. No engine
runs. CPU time is that of this process and its workers, and includes the stand-in provider's.

Usage: python benchmarks/autoscilab.py LAB [--limit N] [--budget N] [--noise SHARE] [--ablations NAME ...]
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.proposer import GRAPHS, LAWS, Proposer
from support.provider import Provider

from drybench.api import LoadedBenchmark, load_benchmark, run_episode
from drybench.report.statistics import paired

POOLS = {"chem": LAWS, "grn": GRAPHS}
METRICS = {"chem": ["symbolic", "exact_05"], "grn": ["edge_f1", "exact_graph"]}


def cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in [own, *own.children(recursive=True)])


def play(benchmark: LoadedBenchmark, number: int, ablation: str) -> dict[str, float]:
    """Every ablation gets the same draws on a task."""
    with Provider(Proposer(POOLS[benchmark.lab], seed=number)) as provider:
        model = provider.model(price={"input": 0, "output": 0})
        agent = {"method": "autoscilab", "engine": "none", "ablation": ablation, "model": model}
        before = cpu_seconds()
        outcome = run_episode(benchmark, benchmark.tasks[number], agent)
        assert outcome.status == "submitted", outcome.reason
        return outcome.scores | {"cpu_s": cpu_seconds() - before, "calls": len(provider.log)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lab", choices=POOLS)
    for name, kind in (("limit", int), ("budget", int), ("noise", float)):
        parser.add_argument(f"--{name}", type=kind, default=argparse.SUPPRESS)
    parser.add_argument("--ablations", nargs="+", default=["no-confidence", "random-queries"])
    keys = vars(parser.parse_args())
    ablations = keys.pop("ablations")
    benchmark = load_benchmark(**keys)
    play(benchmark, 0, ablations[0])  # Imports are paid once a job.
    numbers = range(len(benchmark.tasks))
    runs = {name: pd.DataFrame([play(benchmark, number, name) for number in numbers]) for name in ablations}
    print(f"Scripted proposer, {len(numbers)} tasks: {keys}")
    for name, run in runs.items():
        means = ", ".join(
            f"{column} {run[column].mean():.3f}" for column in [*METRICS[benchmark.lab], "calls", "cpu_s"]
        )
        print(f"{name}: {means}, most cpu_s {run['cpu_s'].max():.2f}")
    for name in ablations[:-1]:
        for metric in METRICS[benchmark.lab]:
            gain, p = paired(runs[name][metric] - runs[ablations[-1]][metric], (0, 1))
            interval = f"[{gain.ci_low:+.3f}, {gain.ci_high:+.3f}]"
            print(f"{name} minus {ablations[-1]}, {metric}: {gain.mean:+.3f} {interval}, p = {p:.2f}")


if __name__ == "__main__":
    main()
