"""Write means and intervals."""

from drybench.workflow.job import run_job
from drybench.workflow.reports import summary

run_job(summary)
