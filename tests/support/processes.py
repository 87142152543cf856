"""Watch the processes that a test has started."""

import subprocess
import sys
import textwrap
import time

import psutil


def wait_until(condition, process=None):
    """If `process` ends first, fail with its output."""
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert process is None or process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_script(folder, text, **options):
    script = folder / "script.py"
    script.write_text(textwrap.dedent(text))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, script], cwd=folder, text=True, **pipes, **options)
