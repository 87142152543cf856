"""Download what a benchmark or an import needs."""

from drybench.workflow.inputs import fetch
from drybench.workflow.job import run_job

run_job(fetch)
