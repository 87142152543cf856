import pytest

from drybench.labs.contract import Workshop
from drybench.labs.scigym.sources.settings import SciGymSource
from drybench.labs.task_files import make_tasks
from drybench.sandbox.workers import Workers


@pytest.fixture(scope="package")
def workers():
    with Workers(1, preload=["drybench.labs.scigym.sources.load"]) as pool:
        yield pool


@pytest.fixture
def load(tmp_path, workers):
    def load(source, **settings):
        parsed = SciGymSource.parse({"source": str(source), **settings}, "benchmark")
        return make_tasks("scigym", parsed, Workshop(tmp_path / "downloads", workers))

    return load


@pytest.fixture
def folder(tmp_path):
    """Writes `{relative path: text or bytes}` into one folder, and returns it."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "models" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "models"

    return write
