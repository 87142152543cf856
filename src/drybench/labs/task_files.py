"""A benchmark's tasks: made from its source, chosen, and kept in one Parquet file."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from drybench.errors import UserError, unknown_name
from drybench.files import replacing
from drybench.hashing import digest
from drybench.labs.contract import Source, Task, TaskSet, Workshop
from drybench.labs.registry import lab_type

_OWN_COLUMNS = ("task", "lab", "info", "content")


def make_tasks(lab: str, source: Source, workshop: Workshop) -> TaskSet:
    """The tasks that a source's settings choose. A file from `write_tasks` is a source for its lab."""
    path = Path(source.source)
    written_for = _lab_of_task_file(path)
    if written_for not in (None, lab):
        raise UserError(f"{path} holds tasks of the lab '{written_for}', not '{lab}'")
    if written_for and (idle := source.identity().keys() - Source.model_fields):
        raise UserError(f"{path} holds finished tasks, on which '{min(idle)}' has no effect; remove that key")
    found = TaskSet(read_tasks(path)) if written_for else lab_type(lab).tasks(source, workshop)
    return TaskSet(_choose(found, source), found.rejected)


def ranked_ids(source: Source, ids: Iterable[str]) -> list[str]:
    """The ids that `tasks` names, in the order in which `limit` takes them."""
    counts = Counter(ids)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise UserError(f"{source.source}: the task id '{repeated[0]}' occurs more than once")
    for name in source.tasks or ():
        if name not in counts:
            raise UserError(f"{source.source}: {unknown_name('task', name, counts)}")
    # Ranking by a hash nests the samples, so that a larger pilot reuses a smaller one.
    return sorted(counts if source.tasks is None else set(source.tasks), key=lambda name: digest([source.seed, name]))


def _choose(found: TaskSet, source: Source) -> list[Task]:
    for name in source.tasks or ():
        if name in found.rejected:
            raise UserError(f"{source.source}: task '{name}' was rejected: {found.rejected[name]}")
    chosen = set(ranked_ids(source, (task.id for task in found.tasks))[: source.limit])
    tasks = [task for task in found.tasks if task.id in chosen]
    if not tasks:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in list(found.rejected.items())[:20])
        raise UserError(f"{source.source}: no tasks{reasons}")
    return tasks


def write_tasks(path: Path, lab: str, tasks: Sequence[Task]) -> None:
    """Content that is text in every task gets a column of its own; the rest is JSON under `content`."""
    texts = [
        name
        for name in tasks[0].content
        if name not in _OWN_COLUMNS and all(isinstance(task.content.get(name), str) for task in tasks)
    ]
    columns = {
        "task": [task.id for task in tasks],
        "lab": [lab] * len(tasks),
        "info": [json.dumps(task.info) for task in tasks],
        "content": [json.dumps({k: v for k, v in task.content.items() if k not in texts}) for task in tasks],
    } | {name: [task.content[name] for task in tasks] for name in texts}
    if id_column := lab_type(lab).id_column:
        columns[id_column] = columns["task"]
    with replacing(path) as temporary:
        pq.write_table(pa.table(columns, metadata={"drybench_lab": lab}), temporary, compression="zstd")


def read_tasks(path: Path) -> list[Task]:
    rows = pq.ParquetFile(path).read().to_pylist()
    not_content = (*_OWN_COLUMNS, lab_type(rows[0]["lab"]).id_column) if rows else ()
    return [
        Task(
            row["task"],
            {name: text for name, text in row.items() if name not in not_content} | json.loads(row["content"]),
            json.loads(row["info"]),
        )
        for row in rows
    ]


def _lab_of_task_file(path: Path) -> str | None:
    if path.suffix != ".parquet" or not path.is_file():
        return None
    try:
        lab = (pq.read_schema(path).metadata or {}).get(b"drybench_lab")
    except (OSError, pa.ArrowInvalid) as error:
        raise UserError(f"{path} is not a readable Parquet file: {error}") from None
    return lab and lab.decode()
