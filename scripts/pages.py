"""Write the HTML report."""

from drybench.workflow.job import run_job
from drybench.workflow.reports import site

run_job(site)
