import pytest

from drybench.api import load_benchmark
from drybench.labs.bench import Bench
from drybench.sandbox.confined import Sandboxes


@pytest.fixture(scope="session")
def benches():
    """The benches of a benchmark by task id, without workers, whose start would cost more than these tests."""

    def load(lab, **keys):
        found = load_benchmark(lab, **keys)
        return {task.id: Bench(lab, task, found.protocol, found.scoring, Sandboxes()) for task in found.tasks}

    return load
