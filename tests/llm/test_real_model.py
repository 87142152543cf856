"""Both SDKs against a real server. The model is too small to play well, so only the protocol is checked."""

import pytest
from support.calls import Log, connect, converse
from support.llama import llama_server

from drybench.api import load_benchmark, run_episode

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def llama():
    with llama_server() as server:
        yield server


def test_a_conversation(sdk, llama, ledger):
    questions = ["What is the capital of France?", "Write a long story about it."]
    first, second = converse(connect(llama.model(sdk, max_output_tokens=10), ledger), questions)
    assert "Paris" in first.text and first.model == "smollm2"
    assert (second.ending, second.output_tokens, second.cost_usd) == ("length", 10, 0)
    assert second.input_tokens > first.input_tokens + first.output_tokens


def test_a_full_context(sdk, llama, ledger):
    reply = connect(llama.model(sdk), ledger).complete([{"role": "user", "content": "word " * 9000}], Log())
    assert reply.ending == "context_full"


def test_a_short_episode(sdk, llama, tmp_path):
    protocol = {"max_iterations": 1, "grace_turns": 0, "eval_debug_rounds": 0}
    benchmark = load_benchmark("scigym", tmp_path, source="builtin", **protocol)
    task = min(benchmark.tasks, key=lambda task: len(str(task.content)))
    outcome = run_episode(benchmark, task, {"method": "chat", "code": False, "model": llama.model(sdk)})
    replies = [event for event in outcome.events if event["event"] == "reply"]
    assert outcome.status == "invalid_submission" and 0 < outcome.scores["ste"] <= 1
    assert len(replies) == 2 and all(reply["text"] and reply["input_tokens"] > 500 for reply in replies)
