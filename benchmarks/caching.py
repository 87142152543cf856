"""Measure the billed input of a 20-turn episode with and without prompt caching, and the CPU time of its calls.

The provider is a stand-in on loopback that applies Anthropic's and OpenAI's caching rules. The CPU time of our
client is set beside that of the SDK's typed methods on the same requests; the stand-in's own is left out.

Usage: python benchmarks/caching.py
"""

import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import anthropic
import openai

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.calls import Log, connect
from support.provider import Provider, Request
from support.replies import OBSERVE, SUBMIT_UNCHANGED, code, script

from drybench.api import load_benchmark, run_episode
from drybench.llm.spending import Ledger

TURNS = 20
THOUGHTS = "## Thoughts\n" + "The data so far fit more than one mechanism. " * 20 + "\n\n"
DESCRIBE = code("print(list(experiment_history.values())[-1].describe())")
ACTIONS = [*([OBSERVE, DESCRIBE] * TURNS)[: TURNS - 1], SUBMIT_UNCHANGED]
SCRIPT = script(*(THOUGHTS + action for action in ACTIONS))


def requests_of_an_episode(folder: Path, sdk: str, **model: object) -> list[Request]:
    benchmark = load_benchmark("scigym", folder, source="builtin", limit=1)
    with Provider(SCRIPT) as provider, tempfile.TemporaryDirectory() as results:
        agent = {"method": "chat", "model": provider.model(sdk, **model)}
        outcome = run_episode(benchmark, benchmark.tasks[0], agent, results_dir=results)
    assert outcome.status == "submitted" and len(provider.log) == TURNS, outcome.reason
    return provider.log


def typed_call(sdk: str, url: str) -> Callable[[list[dict]], object]:
    if sdk == "openai":
        chat = openai.OpenAI(base_url=url, api_key="none").chat.completions
        return lambda messages: chat.create(model="m", messages=messages, max_completion_tokens=8192)
    client = anthropic.Anthropic(base_url=url, api_key="none")

    def call(messages: list[dict]) -> object:
        system, *turns = messages
        with client.messages.stream(model="m", system=system["content"], messages=turns, max_tokens=8192) as stream:
            return stream.get_final_message()

    return call


def cpu_seconds(call: Callable[[list[dict]], object], requests: list[Request]) -> float:
    """Of this thread and the ledger's; the best of three."""
    call(requests[0].messages)
    threads = [threading.main_thread(), *(thread for thread in threading.enumerate() if thread.name == "ledger")]
    clocks = [time.pthread_getcpuclockid(thread.ident) for thread in threads]
    times = []
    for _ in range(3):
        before = sum(map(time.clock_gettime, clocks))
        for request in requests:
            call(request.messages)
        times.append(sum(map(time.clock_gettime, clocks)) - before)
    return min(times)


def compare_cpu(folder: Path, sdk: str, requests: list[Request]) -> None:
    with Provider(SCRIPT, chunk_chars=20) as provider, Ledger(folder / sdk, None) as ledger:
        client = connect(provider.model(sdk), ledger)
        ours = cpu_seconds(lambda messages: client.complete(messages, Log()), requests)
        typed = cpu_seconds(typed_call(sdk, provider.model(sdk)["base_url"]), requests)
    print(f"CPU, {sdk}: {ours:.3f} s with the ledger; the SDK's typed method alone {typed:.3f} s ({typed / ours:.1f}x)")


def main(folder: Path) -> None:
    plain = requests_of_an_episode(folder, "anthropic", cache_ttl=None)
    plain_usd = sum(request.input_usd for request in plain)
    size = sum(len(message["content"]) for message in plain[-1].messages)
    print(f"Input without caching: {plain_usd:.3f} USD for {TURNS} turns that end at {size / 1000:.0f} kB")
    for sdk, model in [("anthropic", {"cache_ttl": "5m"}), ("anthropic", {"cache_ttl": "1h"}), ("openai", {})]:
        usd = sum(request.input_usd for request in requests_of_an_episode(folder, sdk, **model))
        print(f"Input, {sdk} {model.get('cache_ttl', 'automatic')}: {usd:.3f} USD ({plain_usd / usd:.1f}x less)")
    for sdk in ("openai", "anthropic"):
        compare_cpu(folder, sdk, plain)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
