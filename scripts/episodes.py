"""Run a batch of episodes."""

from drybench.workflow.batch_job import run_episodes
from drybench.workflow.job import run_job

run_job(run_episodes)
