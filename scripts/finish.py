"""Show the results, and fail if episodes are unfinished."""

from drybench.workflow.finish import finish
from drybench.workflow.job import run_job

run_job(finish)
