"""The report: static pages that open from disk."""

from drybench.episodes.results import Results
from drybench.report.html.index import write_index
from drybench.report.html.pages import write_pages
from drybench.report.settings import ReportSettings
from drybench.sandbox.workers import Workers


def write_report(results: Results, settings: ReportSettings, workers: Workers) -> None:
    """Write report/index.html and the episode pages that are missing or out of date.

    The first page shows the figures and tables that figures/index.json lists, so `write_paper` comes first.
    """
    write_index(results, write_pages(results, settings, workers))
