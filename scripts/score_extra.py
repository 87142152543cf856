"""Write the table of one group of costly scores."""

from drybench.workflow.job import run_job
from drybench.workflow.score import score_extra

run_job(score_extra)
