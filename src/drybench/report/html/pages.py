"""Which episode pages to build, keep and remove."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from drybench.episodes.results import EPISODE, Results
from drybench.files import write_text
from drybench.hashing import digest
from drybench.report.html.episode import Page, first_line, write_page, write_without_pictures
from drybench.report.html.render import ASSETS, FOLDER
from drybench.report.settings import ReportSettings
from drybench.report.summary import of_benchmark
from drybench.sandbox.workers import WorkerKilled, Workers
from drybench.source_hash import folders_hash, module_hash

PAGE_CPU_SECONDS = 60
_PAGE_ASSETS = ("report.css", "dom.js", "pictures.js")

Links = dict[tuple[Any, ...], str]
"""The name of each page, by benchmark, agent, task and repeat."""


def write_pages(results: Results, settings: ReportSettings, workers: Workers) -> Links:
    """A page for each episode that has begun."""
    folder = results.folder / "report"
    for name in _PAGE_ASSETS:
        write_text(folder / name, (ASSETS / name).read_text(encoding="utf-8"))
    links: Links = {}
    for benchmark in results.benchmarks if settings.episode_pages else ():
        new = []
        for page in _pages(results, benchmark, settings):
            links[tuple(page.episode[name] for name in EPISODE)] = page.path.stem
            if not _is_current(page):
                new.append(page)
        for page, outcome in zip(new, workers.map(write_page, new, cpu_seconds=PAGE_CPU_SECONDS), strict=True):
            if isinstance(outcome, WorkerKilled):
                write_without_pictures(page, f"drawing was stopped: {outcome}")
    wanted = set(links.values())
    for path in folder.glob("episodes/*/*.html"):
        if path.stem not in wanted:
            path.unlink()
    return links


def _pages(results: Results, name: str, settings: ReportSettings) -> Iterator[Page]:
    benchmark = results.benchmarks[name]
    code = [module_hash(benchmark.lab.__module__), folders_hash(FOLDER)]
    shared = digest([code, results.run["benchmarks"][name], settings.plot_points])
    scores: dict[tuple[Any, ...], dict[str, float | None]] = defaultdict(dict)
    for *episode, metric, value in _rows(of_benchmark(results.scores, name)[[*EPISODE, "metric", "value"]]):
        scores[tuple(episode)][metric] = value
    begun = of_benchmark(results.episodes, name).dropna(subset="journal").sort_values("task", kind="stable")
    benches = {task: benchmark.bench(task) for task in begun["task"].unique()}
    stamps = {task: digest([shared, bench.task.info]) for task, bench in benches.items()}
    for values in _rows(begun):
        row = dict(zip(begun.columns, values, strict=True))
        key = tuple(row[column] for column in EPISODE)
        journal = results.folder / "journals" / row["journal"]
        # A journal is only ever appended to, so its size tells whether it changed.
        stamp = digest([stamps[row["task"]], row, scores[key], journal.exists() and journal.stat().st_size])
        page = digest(key)[:16]
        path = Path(results.folder, "report", "episodes", page[:2], f"{page}.html")
        yield Page(path, stamp, row, scores[key], journal, benches[row["task"]], settings.plot_points)


def _rows(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Plain Python values, with None for a missing one."""
    return zip(*(table[name].to_numpy(dtype=object, na_value=None).tolist() for name in table), strict=True)


def _is_current(page: Page) -> bool:
    if not page.path.exists():
        return False
    with page.path.open(encoding="utf-8", errors="replace") as file:
        return file.readline() == first_line(page.stamp)
