"""Write the papers' other tables and their figures."""

from drybench.workflow.job import run_job
from drybench.workflow.reports import figures

run_job(figures)
