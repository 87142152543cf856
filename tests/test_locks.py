import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from support.processes import wait_until

from drybench import locks
from drybench.locks import Lease, is_held

START = """
import fcntl, socket, sys
fcntl.flock = fcntl.lockf = lambda *_: None
if sys.argv[2]:
    socket.gethostname = lambda: sys.argv[2]
import drybench.locks
from drybench.locks import Lease
drybench.locks.HEARTBEAT_S = 3600
lease = Lease(sys.argv[1])
"""
HOLD = "with lease:\n    print(flush=True)\n    input()\n    print(lease.held())"
COUNT = """
counter = lease.path.with_name("counter")
for _ in range(100):
    with lease:
        counter.write_text(str(int(counter.read_text()) + 1))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "locks" / "episode"


def start(code, path, host="", prefix=()):
    return subprocess.Popen([*prefix, sys.executable, "-c", START + code, path, host], stdin=-1, stdout=-1, text=True)


@contextmanager
def holder(path, host="", prefix=()):
    with start(HOLD, path, host, prefix) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


def last_beat(path, seconds_ago):
    [token] = path.iterdir()
    os.utime(token, (token.stat().st_mtime - seconds_ago,) * 2)


def test_one_holder_at_a_time(path):
    first, second = Lease(path), Lease(path)
    assert not is_held(path) and not first.held()
    assert first.try_acquire() and not second.try_acquire()
    second.release()
    assert first.held() and is_held(path)
    first.release()
    assert not first.held() and not list(path.parent.iterdir())
    assert second.try_acquire()


def test_processes_on_several_hosts_exclude_each_other(path):
    path.parent.mkdir()
    path.with_name("counter").write_text("0")
    with ExitStack() as running:
        processes = [running.enter_context(start(COUNT, path, host)) for host in ("", "", "node-2")]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert path.with_name("counter").read_text() == "300"


def test_a_holder_on_this_host_is_dead_exactly_when_its_process_is(path):
    with holder(path) as process:
        last_beat(path, 3600)
        assert is_held(path) and not Lease(path).try_acquire()
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # leaves a zombie
        assert not is_held(path) and Lease(path).try_acquire()


def test_a_reused_process_id_does_not_keep_a_lock(path):
    Lease(path).try_acquire()
    [token] = path.iterdir()
    machine, pid, started, *rest = token.name.split("-")
    token.rename(path / "-".join([machine, pid, f"1{started}", *rest]))
    assert not is_held(path)


def test_a_holder_in_another_pid_namespace_is_judged_by_its_heartbeat(path):
    unshare = ["unshare", "--user", "--pid", "--fork", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("no pid namespaces here")
    with holder(path, prefix=unshare):
        assert is_held(path)
        last_beat(path, 61)
        assert not is_held(path)


def test_a_holder_on_another_host_loses_the_lock_when_its_heartbeat_stops(path, monkeypatch):
    with holder(path, "node-2") as process:
        monkeypatch.setattr(time, "time", lambda: 4e9)  # this host's clock is far ahead
        assert is_held(path) and not Lease(path).try_acquire()
        last_beat(path, 61)
        successor = Lease(path)
        assert successor.try_acquire()
        assert process.communicate("\n")[0] == "False\n"
    assert successor.held()


def test_a_heartbeat_dated_in_the_future_expires_by_being_watched(path, monkeypatch):
    with holder(path, "node-2"):
        pass
    last_beat(path, -86_400)
    assert is_held(path)
    monkeypatch.setattr(locks, "STALE_S", 0.01)
    wait_until(lambda: not is_held(path))


def test_only_one_of_many_breaks_a_stale_lock(path):
    together = threading.Barrier(8)

    def compete(lease):
        together.wait()
        return lease.try_acquire()

    with ThreadPoolExecutor(8) as threads:
        for _ in range(30):
            path.mkdir(parents=True)
            (path / "elsewhere-1-1-1-a").touch()
            last_beat(path, 61)
            leases = [Lease(path) for _ in range(8)]
            assert sum(threads.map(compete, leases)) == sum(lease.held() for lease in leases) == 1
            for lease in leases:
                lease.release()


def test_a_copy_of_a_held_lock_expires_while_its_holder_lives(path, tmp_path):
    with Lease(path) as original:
        copy = shutil.copytree(path.parent, tmp_path / "copy") / path.name
        last_beat(copy, 61)
        assert Lease(copy).try_acquire() and original.held()


def test_one_thread_keeps_every_lease_fresh(path):
    code = """
import os, threading, time
drybench.locks.HEARTBEAT_S = 0.01
leases = [Lease(f"{lease.path}{number}") for number in range(500)]
assert all(lease.try_acquire() for lease in leases) and threading.active_count() == 2
tokens = [token for lease in leases for token in lease.path.iterdir()]
for token in tokens:
    os.utime(token, (0, 0))
while not all(token.stat().st_mtime for token in tokens):
    time.sleep(0.01)
if os.fork() == 0:
    leases[0].release()
    os._exit(0)
os.wait()
assert leases[0].held()
"""
    with start(code, path) as process:
        try:
            assert process.wait(60) == 0
        finally:
            process.kill()
