import faulthandler
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from support.processes import has_ended, start_script, wait_until

from drybench.errors import ExperimentError, Unfinished
from drybench.sandbox.confined import Limits, Sandboxes
from drybench.sandbox.workers import WorkerKilled, Workers


@pytest.fixture
def workers():
    with Workers(2) as pool:
        yield pool


def test_a_worker_is_another_process_and_is_reused(workers):
    assert workers.call(os.getpid) == workers.call(os.getpid) != os.getpid()


def test_a_large_table_goes_there_and_back(workers):
    table = pd.DataFrame(np.random.default_rng(0).random((100_000, 10)))
    returned = workers.call(lambda table: table, table)
    pd.testing.assert_frame_equal(returned, table)
    returned.iloc[0, 0] = 5


def test_exceptions_are_raised_with_the_workers_traceback(workers):
    def refuse():
        raise ExperimentError("no such species")

    with pytest.raises(ExperimentError) as raised:
        workers.call(refuse)
    assert str(raised.value) == "no such species"
    assert "in refuse" in str(raised.value.__cause__)


def test_an_exception_or_result_that_cannot_travel_is_still_reported(workers):
    def fail():
        raise ValueError("holds", (n for n in range(3)))

    with pytest.raises(RuntimeError, match="ValueError.*holds"):
        workers.call(fail)
    with pytest.raises(TypeError, match="generator"):
        workers.call(lambda: (n for n in range(3)))


@pytest.mark.parametrize(
    ("function", "cpu_seconds", "reason"),
    [
        (lambda: sum(range(10**14)), 0.1, "0.1 s of CPU time"),  # a loop in C, which no signal handler interrupts
        (faulthandler._sigsegv, 60, "crashed"),
        (lambda: os._exit(3), 60, "exit code 3"),
        (lambda: bytearray(10**15), 60, "memory limit"),
        (lambda: (b"x" * 100_000_000, time.sleep(600)), 60, "memory limit"),
    ],
)
def test_a_call_past_its_limits_is_killed_and_the_pool_goes_on(function, cpu_seconds, reason):
    with Workers(memory_mb=50) as workers:
        with pytest.raises(WorkerKilled, match=reason):
            workers.call(function, cpu_seconds=cpu_seconds)
        assert workers.call(abs, -1) == 1


def test_waiting_does_not_count_as_cpu_time(workers):
    workers.call(time.sleep, 0.5, cpu_seconds=0.2)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_kill_from_outside_is_not_the_calls_fault(workers, number):
    with pytest.raises(Unfinished, match=number.name):
        workers.call(lambda: os.kill(os.getpid(), number))


def test_a_killed_template_or_idle_worker_is_replaced(workers):
    for victim in (os.getpid, os.getppid):
        worker = workers.call(os.getpid)
        os.kill(workers.call(victim), signal.SIGKILL)
        wait_until(lambda worker=worker: not psutil.pid_exists(worker) or has_ended(worker))
        assert workers.call(os.getpid) != worker


def test_a_worker_that_has_leaked_is_replaced():
    with Workers(memory_mb=100) as workers:
        leaky = workers.call(lambda: (setattr(sys, "leak", b"x" * 40_000_000), os.getpid())[1])
        assert workers.call(os.getpid) != leaky


def test_map_keeps_the_order_and_yields_kills(workers):
    results = list(workers.map(lambda n: os._exit(1) if n == 7 else n * n, range(100)))
    assert isinstance(results.pop(7), WorkerKilled)
    assert results == [n * n for n in range(100) if n != 7]


def test_many_threads_share_as_many_processes_as_the_pool_has(workers):
    workers.call(os.getpid)
    crowd = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]
    try:
        with ThreadPoolExecutor(200) as threads:
            results = list(threads.map(lambda n: workers.call(lambda: (n, os.getpid())), range(400)))
    finally:
        for descriptor in crowd:
            os.close(descriptor)
    assert [n for n, _ in results] == list(range(400))
    assert len({pid for _, pid in results}) <= 2


def test_a_worker_outlives_the_thread_that_started_it(workers):
    with ThreadPoolExecutor(1) as thread:
        pid = thread.submit(workers.call, os.getpid).result()
    assert workers.call(os.getpid) == pid


def test_closing_ends_the_workers():
    with Workers() as workers:
        pid = workers.call(os.getpid)
    assert has_ended(pid)


def test_a_module_that_cannot_be_preloaded_is_named():
    with pytest.raises(RuntimeError, match="No module named 'no_such_module'"):
        Workers(preload=["no_such_module"]).call(abs, 1)


def test_a_worker_can_open_a_sandbox(workers):
    def score():
        with Sandboxes().open(Limits()) as sandbox:
            return sandbox.run("answer = 6 * 7", "answer").value

    assert workers.call(score) == 42


@pytest.mark.parametrize("cold", [False, True])
def test_a_plain_script_gets_quiet_workers_without_its_keys(tmp_path, cold):
    (tmp_path / "plug_in.py").write_text("def double(n): return 2 * n")
    script = f"""
        import os, plug_in
        from drybench.sandbox import launch
        from drybench.sandbox.workers import Workers
        launch.COLD = {cold}
        def chatter():
            os.write(1, b"out"), os.write(2, b"err")
            return os.environ.get("DUMMY_KEY"), os.environ["OPENBLAS_NUM_THREADS"], os.path.exists("plug_in.py")
        workers = Workers()
        print(workers.call(plug_in.double, 2), *workers.call(chatter))
        parents = workers.call(os.getpid)
        if os.fork() == 0:
            os._exit(workers.call(os.getpid) == parents)
        print(os.wait()[1], workers.call(os.getpid) == parents)
    """
    owner = start_script(tmp_path, script, env=os.environ | {"DUMMY_KEY": "secret", "OPENBLAS_NUM_THREADS": "4"})
    assert owner.communicate() == ("4 None 1 True\n0 True\n", "")


def test_nothing_outlasts_a_killed_owner(tmp_path):
    script = """
        import threading
        from drybench.sandbox.confined import Limits, Sandboxes
        from drybench.sandbox.workers import Workers
        idle, busy = Sandboxes().open(Limits()), Sandboxes().open(Limits())
        for sandbox in (idle, busy):
            sandbox.run("shared_variables.add('needs a stand-by', (n for n in range(3)))")
        threading.Thread(target=busy.run, args=["open('sandbox.busy', 'w'); sum(range(10**14))"]).start()
        Workers().call(lambda: (open("worker.busy", "w"), sum(range(10**14))))
    """
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    with start_script(tmp_path, script, env=os.environ | {"TMPDIR": str(temporary)}) as owner:
        try:
            wait_until(lambda: (tmp_path / "worker.busy").exists() and any(temporary.glob("*/*/*/sandbox.busy")))
            children = psutil.Process(owner.pid).children(recursive=True)
        finally:
            owner.kill()
    assert len(children) >= 5
    wait_until(lambda: all(has_ended(child.pid) for child in children))
    assert not any(temporary.iterdir())
