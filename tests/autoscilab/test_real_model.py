import signal

import pytest
from autoscilab.helpers import benchmark, events, notes, queries
from support.llama import llama_server
from support.processes import start_script, wait_until

from drybench.api import run_episode
from drybench.episodes.journal import read_events

PROTOCOL = {"budget": 6, "batch_size": 2}
TASK = "c0_michaelis_menten"


@pytest.mark.external
def test_an_episode_on_a_real_server_resumes_after_a_kill(tmp_path):
    def recorded(kind):
        journals = (tmp_path / "journals").glob("??/*.jsonl")
        return [event for path in journals for event in read_events(path) if event["event"] == kind]

    with llama_server() as llama:
        settings = {"engine": "operon", "iterations": 20, "ensemble_batch": 1, "ensemble_size": 2}
        agent = {"method": "autoscilab", "model": llama.model(), **settings}
        script = f"""
            from drybench.api import load_benchmark, run_episode
            run_episode(load_benchmark("chem", **{PROTOCOL}), {TASK!r}, {agent}, results_dir=".")
        """
        with start_script(tmp_path, script) as first:
            wait_until(lambda: len(recorded("reply")) >= 3, first)
            first.send_signal(signal.SIGKILL)
        bought = recorded("reply")
        assert not recorded("end")
        outcome = run_episode(benchmark("chem", **PROTOCOL), TASK, agent, results_dir=tmp_path)

    assert outcome.status == "submitted" and len(queries(outcome)) == 6 and len(notes(outcome, "Round")) == 2
    assert events(outcome, "reply")[: len(bought)] == bought
    attempts = [attempt["conversation"] for attempt in events(outcome, "attempt")]
    assert all(attempts.count(reply["conversation"]) == 1 for reply in bought)
    assert len(events(outcome, "reply")) == len(set(attempts)) >= 6
