"""Import episodes that were run elsewhere."""

from drybench.workflow.inputs import recorded
from drybench.workflow.job import run_job

run_job(recorded)
