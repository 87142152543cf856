"""Journals that a release wrote must open in every later one. Never regenerate the files in `stored/`."""

import shutil
from pathlib import Path

import pytest
from support.provider import Provider
from support.replies import SUBMIT_UNCHANGED, code, script

from drybench import load_benchmark, run_episode


@pytest.mark.parametrize("folder", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name)
def test_stored_episodes_are_not_bought_again(folder, tmp_path):
    """Repeat 0 is finished. Repeat 1 stopped after an experiment and a block of code that stored `kept`."""
    shutil.copytree(folder, tmp_path / "journals")
    benchmark = load_benchmark("scigym", source="builtin", limit=1)
    reply = script(
        None, None, code("print(shared_variables.access('kept'), len(experiment_history))"), SUBMIT_UNCHANGED
    )
    with Provider(reply) as provider:
        agent = {"method": "chat", "model": provider.model()}
        finished = run_episode(benchmark, benchmark.tasks[0], agent, results_dir=tmp_path)
        assert (finished.status, provider.log) == ("submitted", [])
        resumed = run_episode(benchmark, benchmark.tasks[0], agent, results_dir=tmp_path, repeat=1)
    assert (resumed.scores, len(provider.log)) == (finished.scores, 2)
    assert "42 1" in provider.log[1].messages[-1]["content"]
