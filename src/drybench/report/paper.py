"""Every table but Table 1, and every figure. One that lacks its input is listed with the reason."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from drybench.episodes.results import Results
from drybench.files import write_json
from drybench.report.charts import Chart, file_name, save
from drybench.report.comparisons import paired_table, repeats_table
from drybench.report.leaderboard import Leaderboard
from drybench.report.papers import breakdowns, overview, scigym_figures, scigym_tables, scigym_tasks, sweeps
from drybench.report.papers.run import Run
from drybench.report.provenance import provenance_table
from drybench.report.settings import ReportSettings
from drybench.report.tables import Table, remove_tables, write_tables


@dataclass(frozen=True)
class Tables:
    """One file per format, with a section for each table that `make` gives."""

    name: str
    caption: str
    make: Callable[[Run], Iterable[Table | None]]
    needs: str


@dataclass(frozen=True)
class Figures:
    name: str
    make: Callable[[Run], Iterable[Chart]]
    needs: str


def _each(make: Callable[[Leaderboard], Table | None]) -> Callable[[Run], Iterable[Table | None]]:
    return lambda run: map(make, run.boards)


# fmt: off
TABLES = (
    Tables("paired", "Paired differences between agents.", _each(paired_table),
           "two agents with scores on the same tasks"),
    Tables("repeats", "Each repeat's score, and the spread between repeats.", _each(repeats_table),
           "two or more repeats"),
    Tables("metrics", "Every metric, with the extra scores.", _each(breakdowns.metrics_table), "scored episodes"),
    Tables("tiers", "Scores by tier of task.", breakdowns.tier_tables, "tasks with tiers"),
    Tables("per-task", "Scores on each task.", _each(breakdowns.task_table), "scored episodes"),
    Tables("usage", "Outcomes, experiments, tokens and cost.", _each(breakdowns.usage_table), "an agent"),
    Tables("agent-sweeps", "Ablations, backbone models and other swept settings.", sweeps.agent_tables,
           "an agent with a sweep"),
    Tables("table2", "SciGym's Table 2: network topology by type of edge.", scigym_tables.topology_tables,
           "a scigym benchmark"),
    Tables("knockouts", "SciGym's Table S2: scores with and without knockouts.", scigym_tables.knockout_tables,
           "an agent on two scigym benchmarks that differ only in allowing knockout_species"),
    Tables("twins", "Scores on real systems minus those on their counterfactual twins.", scigym_tables.twin_tables,
           "an agent with scores on twins and on their originals"),
    Tables("rejections", "Inputs that did not become tasks.", _each(breakdowns.rejection_table), "a rejected input"),
    Tables("provenance", "Methods, models, versions and hashes.", _each(provenance_table), "a benchmark"),
)
FIGURES = (
    Figures("scores", overview.score_charts, "scored episodes on a benchmark without a sweep"),
    Figures("cost", overview.cost_charts, "scored episodes with a cost above zero"),
    Figures("figure5-one-shot", scigym_figures.one_shot_charts,
            "two agents with one model on a scigym benchmark, one of them with one_shot: true"),
    Figures("figure6-size", scigym_figures.size_charts, "scores on scigym tasks of different sizes"),
    Figures("figure7-perturbed", scigym_figures.perturbation_charts,
            "a scigym benchmark and extra_scores: [perturbed_ste]"),
    Figures("figureS2-systems", scigym_tasks.system_charts, "a scigym benchmark"),
    Figures("figureS3-time-course", scigym_tasks.time_course_charts,
            "scigym tasks prepared from raw models whose own time course ends before 10,000"),
    Figures("agent-sweep", sweeps.agent_charts, "an agent with a sweep, such as over ablation or model.name"),
    Figures("benchmark-sweep", sweeps.benchmark_charts, "a benchmark with a sweep, such as over budget or noise"),
    Figures("queries-to-match", sweeps.matching_charts, "two agents on a benchmark with a sweep over its budget"),
)
# fmt: on


def write_paper(results: Results, settings: ReportSettings) -> None:
    """Write the tables, the figures and figures/index.json, which lists both. Those of earlier runs are removed."""
    run = Run(results, settings)
    index = [entry for figures in FIGURES for entry in _write_figures(run, figures)]
    index += [_write_tables(run, tables) for tables in TABLES]
    write_json(results.folder / "figures" / "index.json", index)


def _write_figures(run: Run, figures: Figures) -> Iterator[dict[str, Any]]:
    folder = run.results.folder / "figures"
    for stale in [*folder.glob(f"{figures.name}.*"), *folder.glob(f"{figures.name}--*")]:
        stale.unlink()
    charts = list(figures.make(run))
    for chart in charts:
        name = f"{figures.name}--{file_name(chart.subject)}" if chart.subject else figures.name
        files = save(chart, folder / name, run.settings)
        yield _entry("figure", name, files) | {"caption": chart.caption, "benchmarks": list(chart.benchmarks)}
    if not charts:
        yield _entry("figure", figures.name, []) | {"left_out": f"it needs {figures.needs}."}


def _write_tables(run: Run, tables: Tables) -> dict[str, Any]:
    folder = run.results.folder / "tables"
    if made := [replace(table, title=f"{tables.caption[:-1]} – {table.title}") for table in tables.make(run) if table]:
        return _entry("table", tables.name, write_tables(folder, tables.name, made)) | {"caption": tables.caption}
    remove_tables(folder, tables.name)
    return _entry("table", tables.name, []) | {"left_out": f"it needs {tables.needs}."}


def _entry(kind: str, name: str, files: Iterable[Path]) -> dict[str, Any]:
    paths = [f"{path.parent.name}/{path.name}" for path in files]
    return {"kind": kind, "name": name, "files": paths, "caption": None, "benchmarks": [], "left_out": None}
