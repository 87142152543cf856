import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.processes import has_ended, wait_until

from drybench.errors import Unfinished
from drybench.sandbox.confined import Limits, Sandboxes
from drybench.sandbox.variables import entries
from drybench.sandbox.workers import Workers

TABLE = pd.DataFrame(np.arange(50_005.0).reshape(-1, 5), columns=list("abcde"))
STORE_GENERATOR = "shared_variables.add('numbers', (n for n in range(9)))"
CRASH = "import ctypes; ctypes.string_at(0)"
EVERY_DESCRIPTOR = """
import os
for descriptor in range(3, 200):
    try:
        os.write(descriptor, {!r})
    except OSError:
        pass
"""


@pytest.fixture
def sandbox():
    with Sandboxes().open(Limits()) as opened:
        yield opened


def value(sandbox, expression):
    result = sandbox.run(f"import os, random, numpy as np\nanswer = {expression}", "answer")
    assert result.error is None
    return result.value


def test_globals_are_fresh_and_shared_variables_last(sandbox):
    assert sandbox.run("x = 1; shared_variables.add('y', [2]); print('hello')").output == "hello\n"
    assert "NameError" in sandbox.run("x").error
    expression = "shared_variables.access('y'), shared_variables.return_variables(), shared_variables.to_dict()"
    assert value(sandbox, expression) == [[2], ["y"], {"y": [2]}]
    assert "stored: ['y']" in sandbox.run("shared_variables.access('z')").error


def test_inputs_and_results(sandbox):
    assert sandbox.run("twice = 2 * given", "twice", {"given": np.array([1, 2])}).value == [2, 4]
    assert "did not set the variable 'final'" in sandbox.run("pass", "final").error
    assert "not object" in sandbox.run("final = object()", "final").error
    assert sandbox.run("final = 'done'; exit()", "final").value == "done"


@pytest.mark.parametrize("table", [TABLE, TABLE[:3], TABLE[:0], TABLE.assign(a="text"), TABLE[::2]])
def test_changing_an_experiment_does_not_reach_later_runs(sandbox, table):
    sandbox.add_experiment("first", table)
    change = "t = experiment_history.pop('first'); t.iloc[:, 1] = -1.0; t['new'] = 0"
    assert sandbox.run(change).error is None
    sandbox.add_experiment("second", table)
    check = "same = [table.equals(t) for t in experiment_history.values()]"
    assert sandbox.run(check, "same", {"table": table}).value == [True, True]


def test_an_error_shows_its_type_the_agents_lines_and_earlier_output(sandbox):
    code = "import pandas as pd\nshared_variables.add('a', 1)\nprint('before')\ndef f():\n    pd.DataFrame()['x']\nf()"
    result = sandbox.run(code)
    assert (result.output, result.variables, result.killed) == ("before\n", ["a"], False)
    assert result.error.splitlines()[1:] == [
        '  File "<code 1>", line 6, in <module>',
        "    f()",
        '  File "<code 1>", line 5, in f',
        "    pd.DataFrame()['x']",
        "KeyError: 'x'",
    ]


def test_no_path_of_this_machine_is_shown(sandbox):
    code = "import numpy as np, os; np.mean([]); print(os.getcwd()); from numpy import nothing"
    result = sandbox.run(code)
    assert result.output.startswith("RuntimeWarning: Mean of empty slice")
    assert result.output.endswith("\n.\n")
    assert result.error.endswith("(numpy/__init__.py)")


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("def f(:", "SyntaxError"),
        ("x = '\0\ud800'", "Error"),
        ("input()", "EOFError"),
        ("import sys; sys.exit(3)", "SystemExit: 3"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("def f(): f()\nf()", "RecursionError"),
        ("raise ValueError('\\ud800' + 'x' * 10**7)", "ValueError: \\ud800xxx"),
        ("import numpy as np; np.ones(10**10 // 8)", "MemoryError: Unable to allocate"),
        ("import os; os.fork()", "PermissionError"),
        ("import subprocess; subprocess.run(['/bin/true'])", "PermissionError"),
        ("import resource; resource.setrlimit(resource.RLIMIT_CPU, (0, 0))", "not allowed"),
        ("f = open('big', 'wb'); f.seek(100 << 20); f.write(b'x'); f.flush()", "File too large"),
    ],
)
def test_bad_code_gives_an_error_and_keeps_its_process(sandbox, code, error):
    pid = value(sandbox, "os.getpid()")
    result = sandbox.run(code)
    assert error in result.error
    assert len(result.error.encode()) < 5000
    assert not result.killed
    assert value(sandbox, "os.getpid()") == pid


@pytest.mark.parametrize(
    "flood", ["print('é' * 10**6)", "os.write(1, 'é'.encode() * 10**6); os.write(2, b'x' * 10**6)"]
)
def test_output_is_cut_and_marked(flood, capfd):
    with Sandboxes().open(Limits(output_chars=10)) as sandbox:
        assert sandbox.run(f"import os; {flood}").output == "é" * 10 + "\n[output cut at 10 characters]"
        assert sandbox.run("print('é' * 9)").output == "é" * 9 + "\n"
    assert capfd.readouterr() == ("", "")


def test_a_forgotten_alarm_or_closed_stream_does_not_reach_later_runs(sandbox):
    assert sandbox.run("import os, signal, sys; signal.alarm(100); sys.stdout.close(); os.close(1)").error is None
    assert sandbox.run("import signal; print(signal.alarm(0))").output == "0\n"


MANY_THREADS = "import threading, time\nfor _ in range(80): threading.Thread(target=time.sleep, args=[99]).start()"
MANY_FILES = "for n in range(6): open(str(n), 'wb').truncate(60 << 20)"
DELETED_FILES = (
    "import tempfile\nfs = [tempfile.TemporaryFile() for _ in range(6)]\nfor f in fs: f.truncate(60 << 20)\n"
)


@pytest.mark.parametrize("stand_by", [False, True])
@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("sum(range(10**14))", "0.3 s of CPU time"),
        ("import time; time.sleep(10**6)", "without computing"),
        (CRASH, "crashed"),
        ("import os; os._exit(0)", "exit code 0"),
        ("import os; os.closerange(3, 200)", "exit code"),
        (EVERY_DESCRIPTOR.format(b"x"), "file descriptor"),
        (EVERY_DESCRIPTOR.format(b"\xff" * 64), "file descriptor"),
        (MANY_THREADS, "64 threads"),
        (MANY_FILES, "files were deleted"),
        (DELETED_FILES + "import time; time.sleep(99)", "256 MB"),
    ],
)
def test_after_a_kill_the_agent_is_told_and_keeps_what_it_stored(code, reason, stand_by):
    with Sandboxes().open(Limits(cpu_seconds=0.3)) as sandbox:
        sandbox.add_experiment("first", TABLE)
        sandbox.run("shared_variables.add('list', [1])\n" + STORE_GENERATOR * stand_by)
        result = sandbox.run(f"print('begun'); shared_variables.access('list').append(2)\n{code}")
        assert (result.killed, result.output[:6]) == (True, "begun\n")
        assert reason in result.error
        assert result.error.endswith("are kept.")
        assert result.variables == ["list", "numbers"][: 1 + stand_by]
        assert value(sandbox, "shared_variables.access('list'), len(experiment_history['first'])") == [[1], 10_001]


def test_filling_the_memory_with_stored_values_costs_one_run():
    with Sandboxes().open(Limits(memory_mb=60)) as sandbox:
        sandbox.run("shared_variables.add('a', 1)")
        result = sandbox.run("x = []; shared_variables.add('x', x)\nwhile True: x.append(bytes(100_000))")
        assert "memory limit" in result.error
        assert sandbox.run("shared_variables.add('x', 0); a = shared_variables.access('a')", "a").value == 1


def test_variables_that_cannot_be_pickled_outlast_kill_after_kill(sandbox):
    store = """
import libsbml, numpy as np
document = libsbml.SBMLDocument(3, 1)
document.createModel("kept")
shared_variables.add("document", document)
shared_variables.add("oversized", np.ones(3_000_000))
class Fragile(Exception):
    def __init__(self, a, b): pass
shared_variables.add("loads badly", Fragile(a=1, b=2))
"""
    assert sandbox.run(store + STORE_GENERATOR).error is None
    for turn in range(6):
        assert sandbox.run(CRASH).variables == ["document", "oversized", "loads badly", "numbers"]
        assert value(sandbox, "next(shared_variables.access('numbers'))") == turn
    assert value(sandbox, "shared_variables.access('document').getModel().getId()") == "kept"
    assert "PermissionError" in sandbox.run("import os; os.fork()").error
    assert len(sandbox.snapshot()) < 10_000
    assert sandbox.restore(sandbox.snapshot())[-3:] == ["oversized", "loads badly", "numbers"]


def test_a_snapshot_restores_what_it_can_in_another_sandbox(sandbox):
    store = """
import numpy as np
class Model:
    def rate(self): return shared_variables.access("table").a.sum() + np.ones(3).sum()
shared_variables.add("table", experiment_history["first"][:2])
shared_variables.add("model", Model())
"""
    sandbox.add_experiment("first", TABLE)
    sandbox.run(store + STORE_GENERATOR)
    with Sandboxes().open(Limits()) as other:
        other.run("shared_variables.add('replaced', 0)")
        assert other.restore(sandbox.snapshot()) == ["numbers"]
        assert value(other, "shared_variables.access('model').rate()") == 8
        assert other.run(CRASH).variables == ["table", "model"]


def test_a_snapshot_is_opened_only_inside_a_sandbox(sandbox, tmp_path):
    def snapshot_of(pickled):
        return b'[["trap", %d]]\n' % len(pickled) + pickled

    assert sandbox.restore(snapshot_of(b"cos\nmkdir\n(V%s\ntR." % bytes(tmp_path / "made"))) == ["trap"]
    assert not (tmp_path / "made").exists()
    assert sandbox.restore(snapshot_of(b"cos\n_exit\n(I1\ntR.")) == ["trap"]
    assert value(sandbox, "1") == 1


@given(st.binary() | st.text('[]{}",:-19enul\n').map(str.encode))
def test_a_damaged_snapshot_raises_nothing(snapshot):
    assert all(isinstance(name, str) for name, _ in entries(snapshot))


def test_nothing_computes_between_runs(sandbox):
    sandbox.run("import threading, time; threading.Thread(target=time.sleep, args=[99]).start()")
    process = psutil.Process(value(sandbox, "os.getpid()"))
    wait_until(lambda: process.status() == psutil.STATUS_STOPPED)


def test_new_processes_are_stopped_even_without_confinement():
    with Sandboxes("off").open(Limits()) as sandbox:
        result = sandbox.run("import os, time; os.fork(); os.fork(); os.fork(); time.sleep(99)")
        assert "started other processes" in result.error
        assert value(sandbox, "1") == 1


def test_a_kill_from_outside_is_not_the_codes_fault(sandbox):
    pid, folder = value(sandbox, "os.getpid(), os.getcwd()")
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(sandbox.run, "import time; open('begun', 'w'); time.sleep(99)")
        wait_until(Path(folder, "begun").exists)
        os.kill(pid, signal.SIGKILL)
        assert isinstance(running.exception(), Unfinished)


def test_a_kill_between_runs_matters_only_if_a_variable_is_lost(sandbox):
    def kill():
        pid = value(sandbox, "os.getpid()")
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not psutil.pid_exists(pid))
        Sandboxes().open(Limits()).run("")  # once the template has forked again, it has reported the exit

    sandbox.run("shared_variables.add('a', 1)")
    kill()
    assert sandbox.run(STORE_GENERATOR).variables == ["a", "numbers"]
    kill()
    with pytest.raises(Unfinished):
        sandbox.run("pass")


def test_closing_ends_the_process_and_removes_its_files():
    with Sandboxes().open(Limits()) as sandbox:
        pid, folder = value(sandbox, "os.getpid(), os.getcwd()")
        sandbox.run("import os\nos.mkdir('shut', 0)\nfor _ in range(1050): os.mkdir('d'); os.chdir('d')")
    assert has_ended(pid)
    assert not Path(folder).parent.exists()


def test_a_run_takes_one_of_the_pools_slots(tmp_path):
    with Workers(1) as workers, Sandboxes().open(Limits(), workers=workers) as sandbox, ThreadPoolExecutor(1) as thread:
        folder = Path(value(sandbox, "os.getcwd()"))
        code = "import os, time\nopen('begun', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)"
        running = thread.submit(sandbox.run, code)
        wait_until((folder / "begun").exists)
        free = workers.slots.acquire(blocking=False)
        (folder / "go").touch()
        assert (free, running.result().error) == (False, None)


def test_random_streams_follow_the_seed_and_are_not_shared():
    def draws(seed):
        with Sandboxes().open(Limits(), seed=seed) as sandbox:
            return value(sandbox, "random.random(), np.random.random()")

    assert draws(1) == draws(1)
    assert len({number for seed in (1, 2, None, None) for number in draws(seed)}) == 8


def test_libraries_can_be_imported_late_and_used(sandbox):
    code = """
import numpy as np, scipy.stats, sympy
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor
x = np.arange(8.0)[:, None]
RandomForestRegressor(2, n_jobs=-1).fit(x, x[:, 0])
answer = scipy.stats.norm.cdf(0), str(sympy.sympify("x + x")), len(set(KMeans(2).fit(x).labels_))
"""
    result = sandbox.run(code, "answer")
    assert (result.error, result.value) == (None, [0.5, "2*x", 2])
