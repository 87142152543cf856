"""The Slurm profile on a real one-node cluster. The test starts this file again inside that cluster's namespaces."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.faults import REPLIES, faithful, project_for, scores_by_task, undisturbed
from support.needs import ROOT, missing, program
from support.processes import wait_until
from support.project import finish
from support.provider import Provider
from support.replies import turn_of

TASKS = 2
# This cluster keeps no accounts, so jobs are watched with squeue.
QUICK_POLLING = (
    "--slurm-status-command=squeue",
    "--slurm-init-seconds-before-status-checks=2",
    "--seconds-between-status-checks=2",
    "--latency-wait=5",
)


@pytest.mark.external
def test_slurm_gives_the_local_scores_and_recovers_from_scancel(tmp_path):
    program("slurmctld")
    if os.geteuid() != 0:
        missing("starting Slurm needs root")
    command = [ROOT / ".ci" / "with-slurm", sys.executable, __file__, tmp_path]
    trial = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}, capture_output=True, text=True
    )
    assert trial.returncode == 0, trial.stdout + trial.stderr


def jobs(*options):
    return subprocess.check_output(["squeue", "--noheader", *options], text=True).split()


def trial(folder):
    local_scores, _ = undisturbed(folder / "local", TASKS)
    held, cancelled = threading.Semaphore(0), threading.Event()

    def waits_in_mid_episode(messages):
        if turn_of(messages) == 3 and not cancelled.is_set():
            held.release()
            cancelled.wait(300)
        return faithful(messages)

    with Provider(waits_in_mid_episode) as provider:
        project = project_for(folder / "cluster", provider, TASKS, 1, concurrency=4, model_calls_on="online")
        project.config["agents"]["scripted"]["model"].update(idle_timeout_s=300, timeout_s=300)
        project.configure()
        process = project.start("scores", "--profile", ROOT / "profiles" / "slurm", *QUICK_POLLING, cores=4)
        for _ in range(TASKS):
            wait_until(lambda: held.acquire(blocking=False), process)
        (job,) = jobs("--format=%i", "--partition=online")
        subprocess.run(["scancel", job], check=True)
        wait_until(lambda: job not in jobs("--format=%i"))
        cancelled.set()
        finish(process)
    assert scores_by_task(project) == local_scores
    assert len(provider.log) == TASKS * (len(REPLIES) + 1)
    assert sorted(jobs("--format=%T", "--states=all", "--partition=online")) == ["CANCELLED", "COMPLETED"]


if __name__ == "__main__":
    trial(Path(sys.argv[1]))
