"""The jobs before the plan: downloads, tasks and imports."""

from pathlib import Path

import pandas as pd

from drybench.episodes.recorded.importer import import_episodes, locate
from drybench.errors import UserError
from drybench.files import write_json, write_text
from drybench.labs.contract import Workshop
from drybench.labs.registry import lab_type
from drybench.labs.task_files import make_tasks, write_tasks
from drybench.report.text import write_csv
from drybench.sandbox.workers import Workers
from drybench.workflow.job import Job
from drybench.workflow.layout import import_item
from drybench.workflow.made import mark_made, own_benchmark


def fetch(job: Job) -> None:
    if benchmark := job.config.benchmarks.get(job.item):
        lab_type(benchmark.lab).fetch(benchmark.source, job.layout.downloads)
    else:
        locate(job.config.imports[_agent_name(job)].settings, job.layout.downloads)
    write_text(job.layout.fetched(job.item), "")


def tasks(job: Job) -> None:
    benchmark = job.config.benchmarks[job.item]
    try:
        with Workers(job.threads) as workers:
            workshop = Workshop(job.layout.downloads, workers, job.config.sandboxes)
            made = make_tasks(benchmark.lab, benchmark.source, workshop)
    except UserError as error:
        raise UserError(f"benchmarks.{job.item}: {error}") from None
    path = job.layout.tasks(job.item)
    write_csv(pd.DataFrame(list(made.rejected.items()), columns=["task", "reason"]), _rejected(path))
    write_tasks(path, benchmark.lab, made.tasks)
    mark_made(job, made.tasks)
    if made.rejected:
        print(f"{job.item}: {len(made.tasks)} tasks; {len(made.rejected)} inputs rejected, see {_rejected(path)}")


def recorded(job: Job) -> None:
    name = _agent_name(job)
    entry = job.config.imports[name]
    benchmarks = [own_benchmark(job, benchmark) for benchmark in entry.benchmarks]
    try:
        listing = import_episodes(name, entry.settings, benchmarks, job.layout.store, job.layout.downloads)
    except UserError as error:
        raise UserError(f"agents.{name}: {error}") from None
    write_json(job.layout.imported(job.item), listing)
    mark_made(job)


def _agent_name(job: Job) -> str:
    return next(name for name in job.config.imports if import_item(name) == job.item)


def _rejected(tasks_file: Path) -> Path:
    return tasks_file.with_suffix(".rejected.csv")
