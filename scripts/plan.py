"""List the episodes, and batch those that are not finished."""

from drybench.workflow.job import run_job
from drybench.workflow.plan import write_plan

run_job(write_plan)
