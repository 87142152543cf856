"""The process round PySR, with a stand-in for the package; and PySR itself."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from autoscilab.helpers import benchmark, events, play
from support.needs import missing
from support.processes import has_ended, start_script, wait_until

from drybench.api import run_episode
from drybench.discovery.regression import pysr_process
from drybench.discovery.regression.search import Search
from drybench.episodes.agent import make_agent
from drybench.errors import Unfinished

GRAVITY = "m0_gravity__easy__v0"
SPINS, DIES, RAISES = 2, 3, 4
STAND_IN = f"""
import json, os, pathlib

class PySRRegressor:
    def __init__(self, niterations, **options):
        self.iterations = niterations

    def fit(self, x, y):
        pathlib.Path(__file__).with_name("pid").write_text(str(os.getpid()))
        while self.iterations == {SPINS}:
            pass
        if self.iterations == {DIES}:
            print("out of memory", flush=True)
            os._exit(1)
        assert self.iterations != {RAISES}, "no such operator"
        self.equations_ = dict(equation=[os.getpid(), dict(os.environ), os.getcwd(), self.iterations])
"""


def search(iterations):
    return Search.of({"x": np.arange(1.0, 5)}, np.arange(4.0), (), iterations, 0)


@pytest.fixture(autouse=True)
def _no_process_stays():
    yield
    pysr_process.close()


@pytest.fixture
def stand_in(tmp_path):
    """An interpreter with a package named pysr, and that package's folder."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    packages = next((tmp_path / "env" / "lib").glob("python*/site-packages"))
    (packages / "pysr.py").write_text(STAND_IN)
    (packages / "numpy.py").write_text("array = list")
    return str(tmp_path / "env" / "bin" / "python"), packages


def test_threads_share_one_process_that_has_no_key(stand_in, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda number: pysr_process.run(search(number), stand_in[0]), range(10, 18)))
    assert len({reply[0] for reply in replies}) == 1 and [reply[3] for reply in replies] == list(range(10, 18))
    assert "not-a-real-key" not in json.dumps(replies)
    pysr_process.close()
    assert has_ended(replies[0][0]) and not Path(replies[0][2]).exists()


@pytest.mark.parametrize(("fault", "reason"), [(SPINS, "limit"), (DIES, "out of memory"), (RAISES, "no such operator")])
def test_a_failure_leaves_the_episode_unfinished_and_the_next_search_works(stand_in, monkeypatch, fault, reason):
    with monkeypatch.context() as patch, pytest.raises(Unfinished, match=reason):
        if fault == SPINS:
            patch.setattr(pysr_process, "START_CPU_SECONDS", 0.1)
            patch.setattr(pysr_process, "CPU_SECONDS_PER_ITERATION", 0)
        pysr_process.run(search(fault), stand_in[0])
    assert pysr_process.run(search(1), stand_in[0])[3] == 1


def test_a_busy_process_dies_with_its_owner(stand_in, tmp_path):
    python, packages = stand_in
    script = f"""
        from drybench.discovery.regression import pysr_process
        pysr_process._Server({python!r}).ask(dict(x=[], y=[], options=dict(niterations={SPINS})), 600)
    """
    with start_script(tmp_path, script) as owner:
        pid = int(wait_until(lambda: (packages / "pid").exists() and (packages / "pid").read_text()))
        owner.send_signal(signal.SIGKILL)
    wait_until(lambda: has_ended(pid))


def test_a_missing_engine_is_reported_before_any_call(stand_in, tmp_path):
    for python, reason in [(stand_in[0], "has no PySR"), (str(tmp_path / "none"), "is not a program")]:
        outcome, log = play(lambda messages: "", benchmark("newton"), GRAVITY, engine="pysr", pysr_python=python)
        assert outcome.status == "unfinished" and reason in outcome.reason and "envs/pysr.yaml" in outcome.reason
        assert not log


def test_the_interpreter_is_not_in_the_key_but_the_engine_is():
    def identity(**settings):
        return make_agent("a", {"method": "baseline", "fitter": "pysr"} | settings, "chem").identity

    assert identity(pysr_python="/some/python") == identity() != identity(fitter="operon")


@pytest.mark.external
def test_pysr_recovers_a_law_alone_and_in_the_loop():
    if not os.environ.get(pysr_process.VARIABLE):
        missing(f"no PySR; run `.ci/install-pysr DIR` and set {pysr_process.VARIABLE} to DIR/bin/python")
    alone = run_episode(benchmark("newton"), GRAVITY, {"method": "baseline", "fitter": "pysr", "iterations": 20})
    in_loop, _ = play(lambda messages: "", benchmark("newton"), GRAVITY, engine="pysr", iterations=20)
    for outcome in (alone, in_loop):
        assert outcome.status == "submitted", outcome.reason
        assert outcome.scores["symbolic"] == 1 and events(outcome, "end")[0]["versions"]["pysr"]
