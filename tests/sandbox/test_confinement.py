"""What model-written code cannot reach. These tests also run against an installed wheel."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from support.processes import start_script

import drybench
from drybench.errors import UserError
from drybench.sandbox import confined
from drybench.sandbox.confined import Limits, Sandboxes
from drybench.sandbox.startup import GUARDS

PACKAGE = Path(drybench.__file__).parent
REFUSALS = ("PermissionError", "FileNotFoundError", "ModuleNotFoundError", "Read-only file system")


@pytest.fixture(params=GUARDS)
def guard(request, monkeypatch):
    monkeypatch.setenv("DRYBENCH_GUARD", request.param)
    try:
        assert Sandboxes().self_test() == request.param
    except UserError as error:
        if "could not confine itself" not in str(error):
            raise
        pytest.skip(f"this machine lacks {request.param}")
    return request.param


@pytest.fixture
def sandbox(guard):
    with Sandboxes().open(Limits()) as opened:
        yield opened


def is_refused(sandbox, code, **inputs):
    result = sandbox.run(f"import os, socket\n{code}", inputs=inputs)
    return result.error is not None and any(refusal in result.error for refusal in REFUSALS)


def test_this_machine_has_a_guard():
    assert Sandboxes().self_test() in GUARDS


@pytest.mark.parametrize("name", ["tasks/small.parquet", "journals/episode.jsonl"])
def test_truths_and_journals_cannot_be_read_or_changed(sandbox, tmp_path, name):
    file = tmp_path / name
    file.parent.mkdir()
    file.write_text("the truth")
    for code in (
        "open(path).read()",
        "os.listdir(os.path.dirname(path))",
        "open(path, 'a')",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(path, 0)",
        "os.remove(path)",
        "os.rename(path, 'mine')",
        "os.link(path, 'mine')",
        "os.symlink(path, 'mine'); open('mine')",
        "os.chmod(path, 0)",
        "os.chown(path, os.getuid(), -1)",
        "os.utime(path)",
    ):
        assert is_refused(sandbox, code, path=str(file)), code
    assert file.read_text() == "the truth"


def test_the_packages_own_files_cannot_be_read(sandbox):
    files = [str(file) for file in PACKAGE.rglob("*") if file.is_file()]
    code = "read = []\nfor file in files:\n    try: read.append(open(file).name)\n    except OSError: pass"
    assert len(files) > 20
    assert sandbox.run(code, "read", {"files": files}).value == []
    assert is_refused(sandbox, "os.listdir(path)", path=str(PACKAGE / "labs"))
    assert is_refused(sandbox, "import drybench.labs.registry")
    assert is_refused(sandbox, "open(path)", path=__file__)


def test_libraries_can_be_read_but_not_changed(sandbox):
    assert sandbox.run("import yaml, importlib.metadata as m; m.version('numpy')").error is None
    assert is_refused(sandbox, "import yaml; open(yaml.__file__, 'a')")


def test_the_network_cannot_be_reached(sandbox, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(tmp_path_factory.mktemp("s") / "s"))
        local.listen()
        addresses = {"address": listener.getsockname(), "path": local.getsockname()}
        assert is_refused(sandbox, "socket.socket().connect(address)", **addresses)
        assert is_refused(sandbox, "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', address)", **addresses)
        assert is_refused(sandbox, "socket.socket(socket.AF_UNIX).connect(path)", **addresses)
        for server in (listener, local):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()


def test_other_processes_and_episodes_cannot_be_reached(sandbox):
    with Sandboxes().open(Limits()) as other:
        code = "import os; open('notes', 'w').write('x'); where = os.getpid(), os.path.abspath('notes')"
        pid, path = other.run(code, "where").value
        assert is_refused(sandbox, "open(path)", path=path)
        assert is_refused(sandbox, "os.kill(pid, 0)", pid=pid)
        assert is_refused(sandbox, "open(f'/proc/{pid}/cmdline')", pid=pid)
    assert is_refused(sandbox, "import sys; os.execv(sys.executable, ['python', '-V'])")
    assert is_refused(sandbox, "os.setsid()")


def test_an_installed_copy_a_plug_in_and_a_key_stay_hidden(guard, tmp_path):
    libraries = tmp_path / "site-packages"
    shutil.copytree(PACKAGE, libraries / "drybench")
    for name, text in {
        "library.py": "",
        "results/journal.jsonl": "{}",
        "plug_in/__init__.py": "",
        "plug_in/truths.py": "",
        "plug_in/helpers.py": "def namespace(n): return {'times': lambda x: n * x, 'sizes': [n]}",
    }.items():
        (libraries / name).parent.mkdir(exist_ok=True)
        (libraries / name).write_text(text)
    script = """
        import os, pathlib, drybench
        from drybench.sandbox.confined import Limits, Sandboxes
        libraries = pathlib.Path(drybench.__file__).parents[1]
        sandbox = Sandboxes(hidden=(libraries / "results",)).open(Limits(), [("plug_in.helpers", {"n": 3})])
        sandbox.run("sizes.append(0); del times")
        print(sandbox.run("import library, os; print(times(2), sizes, 'secret' in str(os.environ))").output, end="")
        names = ["library.py", "drybench/errors.py", "results/journal.jsonl", "plug_in/truths.py"]
        for path in [*(libraries / name for name in names), f"/proc/{os.getpid()}/environ", __file__]:
            print(sandbox.run(f"open('{path}')").error is None)
    """
    owner = start_script(tmp_path, script, env=os.environ | {"PYTHONPATH": str(libraries), "DUMMY_KEY": "secret"})
    assert owner.communicate() == ("6 [3] False\nTrue\n" + "False\n" * 5, "")


def test_the_self_test_refuses_a_guard_that_does_not_hold(monkeypatch, tmp_path):
    (tmp_path / "journal.jsonl").touch()
    monkeypatch.delenv("DRYBENCH_GUARD", raising=False)
    monkeypatch.setattr(confined, "GUARDS", ("off",))
    with pytest.raises(UserError, match="`confinement: off`") as raised:
        Sandboxes(hidden=(tmp_path,)).open(Limits())
    breaches = ["errors.py", "journal.jsonl", "write outside", "permissions", "signal", "network"]
    for breach in breaches + ["environment"] * (sys.platform == "linux"):
        assert breach in str(raised.value)


def test_confinement_is_turned_off_only_by_name(monkeypatch):
    monkeypatch.setenv("DRYBENCH_GUARD", "off")
    with pytest.raises(UserError, match="DRYBENCH_GUARD"):
        Sandboxes().open(Limits())
    assert Sandboxes("off").self_test() == "off"
    with Sandboxes("off").open(Limits()) as sandbox:
        assert not is_refused(sandbox, "open(path)", path=__file__)
