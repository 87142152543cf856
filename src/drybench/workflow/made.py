"""Task files and imports go by name, so a second run with other settings may replace them. This notices."""

from collections.abc import Iterable

from drybench.episodes.results import Benchmark, load_benchmark
from drybench.errors import UserError
from drybench.files import read_json, write_json
from drybench.hashing import digest
from drybench.labs.contract import Task
from drybench.workflow.job import Job


def mark_made(job: Job, tasks: Iterable[Task] = ()) -> None:
    write_json(job.layout.made(job.item), _mark(job, job.item, tasks))


def check_made(job: Job, item: str, name: str, tasks: Iterable[Task] = ()) -> None:
    path = job.layout.made(item)
    if not path.exists() or read_json(path) != _mark(job, item, tasks):
        job.layout.stamp(item).unlink(missing_ok=True)  # so that the next run makes it again
        raise UserError(
            f"the tasks or imports of '{name}' were replaced, by hand or by a run with other settings in the same "
            "results folder. Nothing is lost: when no other run is going, start this one again."
        )


def own_benchmark(job: Job, name: str) -> Benchmark:
    benchmark = load_benchmark(job.layout.root, name, job.config.benchmarks[name].describe(), job.config.sandboxes)
    check_made(job, name, name, benchmark.tasks.values())
    return benchmark


def _mark(job: Job, item: str, tasks: Iterable[Task]) -> dict[str, str]:
    return {"stamp": job.run["stamps"][item], "tasks": digest([(task.id, task.hash) for task in tasks])}
