"""Where the tasks of the tiny labs come from, apart from the published ones."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from drybench.errors import UserError, unknown_name
from drybench.hashing import derive_seed
from drybench.labs.contract import Source, Task
from drybench.labs.tiny.python_rules import RuleError
from drybench.labs.tiny.truths import Length, Truth
from drybench.sandbox.confined import Sandboxes
from drybench.yaml_files import read_mapping

LEVELS = ("easy", "medium", "hard")
MAX_DRAWS = 5000

Draw = Callable[[str, int, np.random.Generator], Truth | None]
"""Takes a level, a length and a generator, and gives a truth, or None if what it drew is unfit."""


class TinySource(Source):
    count: int = Field(default=60, ge=1, le=10_000)
    level: Literal["easy", "medium", "hard", "all"] = "all"
    length: Length | None = None
    """None: the published length."""

    @model_validator(mode="after")
    def _refuse_idle_settings(self) -> Self:
        for name in ("count", "level"):
            if self.source in ("published", "classic") and name in self.identity():
                raise ValueError(f"'{name}' has no effect unless the source is generated")
        return self


def generated_tasks(source: TinySource, draw: Draw, lab: str, length: int) -> list[Task]:
    """Tasks with different truths. A larger count, or `level: all`, includes the same tasks under the same ids."""
    levels = LEVELS if source.level == "all" else (source.level,)
    tasks: dict[str, Task] = {}
    for position in range(source.count):
        number, level = position // len(levels), levels[position % len(levels)]
        rng = np.random.default_rng(derive_seed(lab, source.seed, level, number))
        for _ in range(MAX_DRAWS):
            truth = draw(level, length, rng)
            task = truth and truth.task(f"{level}-{source.seed}-{number:03}", "generated", level)
            if task and task.hash not in tasks:
                tasks[task.hash] = task
                break
        else:
            raise UserError(f"{lab}: found no new {level} task of length {length}; choose another length")
    return list(tasks.values())


def file_tasks(
    source: TinySource, kind: type[Truth], length: int, names: Sequence[str], sandboxes: Sandboxes
) -> list[Task]:
    """The tasks of a YAML or JSON file that maps each task's id to its truth. `names` are the lab's own sources."""
    path = Path(source.source)
    if not path.is_file():
        raise UserError(f"{path} is not a file of tasks, and is an {unknown_name('source', source.source, names)}")
    tasks = []
    for name, entry in read_mapping(path).items():
        where = f"{path}: {name}"
        if not isinstance(entry, dict):
            raise UserError(f"{where}: expected a task's keys under its id, such as 'length: 10'")
        truth = kind.parse({"length": length} | entry, where)
        try:
            truth.try_out(sandboxes)
        except (ValueError, RuleError) as error:
            raise UserError(f"{where}: {error}") from None
        tasks.append(truth.task(name, path.name, "own"))
    return tasks
