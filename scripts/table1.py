"""Write Table 1."""

from drybench.workflow.job import run_job
from drybench.workflow.reports import table1

run_job(table1)
