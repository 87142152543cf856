"""The jobs that read the tables. Each imports only its own part of `report`, as plotting is slow to import."""

from drybench.episodes.results import Results
from drybench.report.settings import ReportSettings
from drybench.sandbox.workers import Workers
from drybench.workflow.job import Job


def table1(job: Job) -> None:
    from drybench.report.table1 import write_table1

    write_table1(Results(job.layout.root))


def figures(job: Job) -> None:
    from drybench.report.paper import write_paper

    write_paper(Results(job.layout.root), _settings(job))


def site(job: Job) -> None:
    from drybench.report.site import write_report

    results = Results(job.layout.root)
    with Workers(job.threads, sorted({one.lab.__module__ for one in results.benchmarks.values()})) as workers:
        write_report(results, _settings(job), workers)


def _settings(job: Job) -> ReportSettings:
    return ReportSettings(**job.run["config"].get("report", {}))
