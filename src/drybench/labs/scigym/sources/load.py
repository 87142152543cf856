"""From a source's settings to its tasks."""

from pathlib import Path

from drybench import hub
from drybench.errors import UserError, unknown_name
from drybench.labs.contract import TaskSet, Workshop
from drybench.labs.scigym.sources import builtin, stored
from drybench.labs.scigym.sources.settings import PINNED_SHA256, SciGymSource
from drybench.sandbox.workers import WorkerKilled


def fetch(source: SciGymSource, downloads: Path) -> None:
    if source.source == "published":
        _published_file(source, downloads)


def load_tasks(source: SciGymSource, workshop: Workshop) -> TaskSet:
    if source.source == "builtin":
        return TaskSet([builtin.builtin_task(name) for name in builtin.NAMES])
    path = _published_file(source, workshop.downloads) if source.source == "published" else Path(source.source)
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    found = stored.task_folders(path, source.split) if path.is_dir() else stored.table_rows(path, source.split)
    names = [one.name for one in found]
    for name in source.tasks or ():
        if name not in names:
            raise UserError(f"{source.source}: {unknown_name('task', name, names)}")
    found = [one for one in found if source.tasks is None or one.name in source.tasks]
    tasks = []
    for one, task in zip(found, workshop.workers.map(stored.read_stored, found), strict=True):
        if isinstance(task, WorkerKilled):
            raise UserError(f"{one.where('truth_xml')}: {task}")
        tasks.append(task)
    return TaskSet(tasks)


def _published_file(source: SciGymSource, downloads: Path) -> Path:
    split = source.split or "small"
    file = f"data/{split}-00000-of-00001.parquet"
    return hub.download(source.repository, file, source.revision, source.sha256 or PINNED_SHA256[split], downloads)
