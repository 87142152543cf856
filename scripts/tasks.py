"""Make a benchmark's tasks."""

from drybench.workflow.inputs import tasks
from drybench.workflow.job import run_job

run_job(tasks)
