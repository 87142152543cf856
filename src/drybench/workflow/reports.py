"""The jobs that read the tables. Each imports only its own part of `report`, as plotting is slow to import."""

from drybench.episodes.results import Results
from drybench.labs.bench import workers_for
from drybench.report.settings import ReportSettings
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
    with workers_for((one.lab_name for one in results.benchmarks.values()), job.threads) as workers:
        write_report(results, _settings(job), workers)


def _settings(job: Job) -> ReportSettings:
    return ReportSettings(**job.run["config"].get("report", {}))
