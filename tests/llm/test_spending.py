import json
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest
from support.calls import HELLO, Log, connect
from support.processes import wait_until
from support.provider import in_turn

from drybench.errors import Unfinished
from drybench.llm.spending import Lane, Ledger, spent_usd

HOLDER = """
import sys
from drybench.llm.spending import Lane, Ledger
with Ledger(sys.argv[1], 10) as ledger:
    ledger.settle(ledger.reserve(Lane("m", 1), 5), 1)
    ledger.reserve(Lane("m", 1), 6)
    print(flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def flock_does_nothing(monkeypatch):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor(64)
    yield pool
    pool.shutdown(cancel_futures=True)


def spend(folder, usd):
    with Ledger(folder, None) as ledger:
        ledger.settle(ledger.reserve(Lane("m", 1), usd), usd)


def wanted(folder):
    """How many calls the jobs have written down as in flight or waiting."""
    last_lines = [json.loads(["{}", *path.read_text().split("\n")][-2]) for path in folder.glob("*.jsonl")]
    return sum(calls[1] for line in last_lines for calls in line.get("calls", {}).values())


@contextmanager
def files_cannot_grow_past(size):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_parallel_jobs_stay_under_the_cap_and_the_concurrency(tmp_path, provider, threads):
    provider.reply, provider.delay_s, cap = in_turn("word" * 900), 0.01, 1.0

    def call_until_stopped(client):
        with pytest.raises(Unfinished, match="raise max_cost_usd"):
            while True:
                client.complete(HELLO, Log())

    with ExitStack() as jobs:
        model = provider.model(concurrency=6, max_output_tokens=1000)
        clients = [connect(model, jobs.enter_context(Ledger(tmp_path, cap))) for _ in range(4)]
        list(threads.map(call_until_stopped, clients * 8))
    assert cap - 0.018 < provider.bill_usd <= cap
    assert spent_usd(tmp_path) == pytest.approx(provider.bill_usd)
    assert provider.peak_in_flight <= 6
    with Ledger(tmp_path, 2 * cap) as ledger:
        assert connect(model, ledger).complete(HELLO, Log()).text


@pytest.mark.parametrize(("concurrency", "cap"), [(1, None), (3, None), (100, 60)])
def test_racing_jobs_never_overshoot(concurrency, cap, tmp_path, threads):
    in_flight, peaks, paid = [], [], []

    def call(ledger):
        with suppress(Unfinished):
            reservation = ledger.reserve(Lane("m", concurrency), 1)
            in_flight.append(reservation)
            time.sleep(0.001)
            peaks.append(len(in_flight))
            in_flight.remove(reservation)
            ledger.settle(reservation, 1)
            paid.append(1)

    with ExitStack() as jobs:
        list(threads.map(call, [jobs.enter_context(Ledger(tmp_path, cap)) for _ in range(6)] * 12))
    assert max(peaks) <= concurrency
    assert len(paid) == spent_usd(tmp_path) == (cap or 72)


@pytest.mark.parametrize("jobs", [1, 2])
def test_calls_wait_for_live_reservations_and_go_in_order_of_priority(jobs, tmp_path, threads):
    order, lane = [], Lane("m", 100)

    def call(ledger, priority):
        reservation = ledger.reserve(lane, 6, priority)
        order.append(priority)
        if jobs == 1:
            return ledger.settle(reservation, 0)
        return reservation

    with Ledger(tmp_path, 10) as first, Ledger(tmp_path, 10) as second:
        blocker = first.reserve(lane, 9)
        places = {3: first, 1: first, 2: first} if jobs == 1 else {3: first, 1: second}
        calls = {priority: threads.submit(call, ledger, priority) for priority, ledger in places.items()}
        wait_until(lambda: wanted(tmp_path) == 1 + len(calls))
        assert not order
        first.settle(blocker, 1)
        if jobs == 2:
            second.settle(calls[1].result(), 0)
        calls[3].result()
    assert order == sorted(places)


def test_a_lone_job_has_all_the_concurrency_and_yields_half_to_a_second(tmp_path, threads):
    lane = Lane("m", 8)
    with Ledger(tmp_path, None) as first, Ledger(tmp_path, None) as second:
        held = [first.reserve(lane, 0) for _ in range(8)]
        calls = [[threads.submit(ledger.reserve, lane, 0) for _ in range(8)] for ledger in (first, second)]
        wait_until(lambda: wanted(tmp_path) == 24)
        second.settle(second.reserve(Lane("another model", 1), 0), 0)
        for reservation in held:
            first.settle(reservation, 0)
        wait_until(lambda: sum(call.done() for job in calls for call in job) == 8)
        assert [sum(call.done() for call in job) for job in calls] == [4, 4]


def test_a_rate_limit_halves_the_calls_in_flight_once_and_replies_restore_them(tmp_path, threads):
    lane = Lane("m", 8)
    with Ledger(tmp_path, None) as ledger:
        for reservation in [ledger.reserve(lane, 0) for _ in range(8)]:
            ledger.settle(reservation, 0, rate_limit_s=500)
        held = [ledger.reserve(lane, 0) for _ in range(4)]
        fifth = threads.submit(ledger.reserve, lane, 0)
        with pytest.raises(TimeoutError):
            fifth.result(0.1)
        for reservation in held:
            ledger.settle(reservation, 0)
        for _ in range(30):
            ledger.settle(ledger.reserve(lane, 0), 0)
        assert len([ledger.reserve(lane, 0) for _ in range(7)]) == 7


def test_rate_limits_at_one_call_in_flight_pause_the_model(tmp_path, threads):
    lane = Lane("m", 8)
    with Ledger(tmp_path, None) as ledger:
        for _ in range(2):
            ledger.settle(ledger.reserve(lane, 0), 0, rate_limit_s=500)
        with pytest.raises(TimeoutError):
            threads.submit(ledger.reserve, lane, 0).result(0.1)
        assert ledger.reserve(Lane("another model", 1), 0)


def test_a_killed_jobs_call_counts_as_spent_and_frees_its_slot(tmp_path, threads):
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with Ledger(tmp_path, 10) as ledger, subprocess.Popen(command, stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        assert spent_usd(tmp_path) == 1
        waiting = threads.submit(ledger.reserve, Lane("m", 1), 4)
        wait_until(lambda: wanted(tmp_path) == 2)
        holder.kill()
        assert "3 of 10 USD is left" in str(waiting.exception())
        assert spent_usd(tmp_path) == 7
        ledger.reserve(Lane("m", 1), 3)


def test_a_job_that_was_taken_for_dead_spends_no_more(tmp_path):
    with Ledger(tmp_path, 10) as ledger:
        ledger.settle(ledger.reserve(Lane("m", 1), 1), 1)
        shutil.rmtree(tmp_path / "live")
        with pytest.raises(Unfinished, match="took it for dead"):
            ledger.reserve(Lane("m", 1), 1)
    assert spent_usd(tmp_path) == 1


def test_a_free_model_passes_a_spent_cap(tmp_path, provider):
    spend(tmp_path, 5)
    with Ledger(tmp_path, 0) as ledger:
        assert connect(provider.model(price={"input": 0, "output": 0}), ledger).complete(HELLO, Log()).cost_usd == 0
        with pytest.raises(Unfinished, match="max_cost_usd"):
            connect(provider.model(), ledger).complete(HELLO, Log())


def test_torn_lines_refuse_new_calls_and_lose_no_spending(tmp_path):
    lane = Lane("m", 5)
    with Ledger(tmp_path, 10) as ledger:
        in_flight = ledger.reserve(lane, 4)
        [path] = tmp_path.glob("*.jsonl")
        with files_cannot_grow_past(path.stat().st_size + 5):
            ledger.settle(in_flight, 3)
            with pytest.raises(Unfinished, match="cannot keep the spending record"):
                ledger.reserve(lane, 1)
            shutil.copyfile(path, tmp_path / "as if killed now")
        ledger.settle(ledger.reserve(lane, 2), 2)
    assert spent_usd(tmp_path) == 5
    (tmp_path / "as if killed now").replace(path)
    assert spent_usd(tmp_path) == 4


def test_folders_merge_by_copying_and_the_index_is_only_a_cache(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    for _ in range(52):
        spend(here, 1)
    shutil.copytree(here, there)
    spend(here, 10)
    spend(there, 100)
    shutil.copytree(there, here, dirs_exist_ok=True)
    assert (here / "closed.json").exists() and spent_usd(here) == 162
    (here / "closed.json").write_text('{"torn')
    assert spent_usd(here) == 162


def test_a_job_without_calls_leaves_nothing(tmp_path):
    with Ledger(tmp_path / "spending", 1):
        pass
    assert not list(tmp_path.iterdir()) and spent_usd(tmp_path / "spending") == 0


def test_hundreds_of_calls_are_in_flight_at_once(provider, ledger):
    everyone = threading.Barrier(300)
    provider.reply = lambda messages: str(everyone.wait(60))
    client = connect(provider.model(concurrency=300), ledger)
    with ThreadPoolExecutor(300) as many:
        assert len(set(many.map(lambda _: client.complete(HELLO, Log()).text, range(300)))) == 300
