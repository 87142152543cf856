"""Write the episode and score tables."""

from drybench.workflow.job import run_job
from drybench.workflow.score import score

run_job(score)
