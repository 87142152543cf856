"""From a source's settings to its tasks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from drybench import hub
from drybench.errors import UserError, unknown_name
from drybench.hashing import derive_seed
from drybench.labs.contract import Task, TaskSet, Workshop
from drybench.labs.scigym.sources import biomodels, builtin, generated, inputs, stored
from drybench.labs.scigym.sources.files import column_names
from drybench.labs.scigym.sources.prepare import prepare, reidentify
from drybench.labs.scigym.sources.settings import NAMED_SOURCES, PINNED_SHA256, TWIN_SUFFIX, SciGymSource
from drybench.labs.scigym.sources.twins import make_twin
from drybench.labs.task_files import ranked_ids
from drybench.sandbox.workers import WorkerKilled
from drybench.sbml.read import SbmlError

Maker = Callable[[SciGymSource, Any], Task]
"""Makes one task in a worker. `SbmlError` rejects that task; `UserError` stops the run."""
Named = Sequence[tuple[str, Any]]
"""Each task's id, and what its maker takes."""


def fetch(source: SciGymSource, downloads: Path) -> None:
    if source.source == "published":
        _published_file(source, downloads)
    elif source.source == "biomodels":
        _biomodels(source, downloads, retry_missing=True)


def load_tasks(source: SciGymSource, workshop: Workshop) -> TaskSet:
    make, named = _catalogue(source, workshop.downloads)
    waiting = _wanted(source, named)
    # Twins count towards the limit, which must not part a pair.
    places = len(waiting) if source.limit is None else max(1, source.limit // (1 + source.twins))
    tasks: dict[str, Task] = {}
    rejected: dict[str, str] = {}

    def run(maker: Maker, batch: Named) -> None:
        for name, outcome in _outcomes(maker, batch, source, workshop):
            if isinstance(outcome, Task):
                tasks[name] = outcome
            else:
                rejected[name] = outcome

    while waiting and (free := places - len(tasks)):
        batch, waiting = waiting[:free], waiting[free:]
        run(make, batch)
    if source.twins:
        run(make_twin, [(name + TWIN_SUFFIX, task) for name, task in tasks.items()])
    order = dict.fromkeys(name + suffix for name, _ in named for suffix in ("", TWIN_SUFFIX))
    return TaskSet([tasks[name] for name in order if name in tasks], dict(sorted(rejected.items())))


def _catalogue(source: SciGymSource, downloads: Path) -> tuple[Maker, Named]:
    found: Sequence[stored.Stored | inputs.Input]
    if source.source == "builtin":
        return _builtin, [(name, name) for name in builtin.NAMES]
    if source.source == "generated":
        return generated.generate, [(name, name) for name in generated.generated_names(source.count)]
    if source.source == "published":
        found = stored.table_rows(_published_file(source, downloads))
    else:
        found = _biomodels(source, downloads) if source.source == "biomodels" else _at_path(source)
    make = _stored if found and isinstance(found[0], stored.Stored) else prepare
    if source.split and found:
        chosen = [replace(one, split=source.split) for one in found if one.split in (None, source.split)]
        if not chosen:
            raise UserError(f"{source.source} holds nothing of the split '{source.split}'")
        found = chosen
    return make, [(one.name, one) for one in found]


def _at_path(source: SciGymSource) -> Sequence[stored.Stored | inputs.Input]:
    path = Path(source.source)
    if not path.exists():
        raise UserError(f"{path}: no such file or folder, and {unknown_name('source', path, NAMED_SOURCES)}")
    if source.split and (path / source.split).is_dir():
        path /= source.split
    if path.is_dir():
        return stored.task_folders(path) or inputs.file_inputs(path)
    if path.suffix.lower() not in (".parquet", ".pq"):
        return inputs.file_inputs(path)
    columns = column_names(path)
    if source.sbml_column not in columns and not stored.FILES.keys().isdisjoint(columns):
        return stored.table_rows(path)
    return inputs.table_inputs(path, source)


def _wanted(source: SciGymSource, named: Named) -> Named:
    """Those that `tasks` names, in the order in which `limit` takes them."""
    suffixes = ("", TWIN_SUFFIX) if source.twins else ("",)
    ranked = ranked_ids(source, (name + suffix for name, _ in named for suffix in suffixes))
    items = dict(named)
    return [(name, items[name]) for name in ranked if name in items]


def _outcomes(make: Maker, batch: Named, source: SciGymSource, workshop: Workshop) -> Iterator[tuple[str, Task | str]]:
    attempt, items = partial(_attempt, make, source), [item for _, item in batch]
    # The built-in networks call no solver, so they need not wait for a worker to start.
    outcomes = (
        map(attempt, items) if make is _builtin else workshop.workers.map(attempt, items, source.prepare_timeout_s)
    )
    for (name, item), outcome in zip(batch, outcomes, strict=True):
        if isinstance(outcome, WorkerKilled) and isinstance(item, stored.Stored):
            raise UserError(f"{item.where('truth_xml')}: reading it was stopped: {outcome}")
        yield name, f"its preparation was stopped: {outcome}" if isinstance(outcome, WorkerKilled) else outcome


def _attempt(make: Maker, source: SciGymSource, item: Any) -> Task | str:
    try:
        return make(source, item)
    except SbmlError as error:
        return " ".join(str(error).split())
    except LookupError as error:  # libSBML does not ask for every attribute and child that the standard does.
        return f"an element lacks a required part: {error}"
    except RecursionError:
        return "its XML is nested too deeply"


def _builtin(source: SciGymSource, name: str) -> Task:
    seed = derive_seed(source.seed) if source.reidentify else 0
    return builtin.builtin_task(name, seed, source.keep_species_names)


def _stored(source: SciGymSource, one: stored.Stored) -> Task:
    task = stored.read_stored(one)
    if source.keep_species_names and not task.info["names"]:
        raise UserError(f"{one.where('truth_xml')}: keep_species_names is set, but its species have no names")
    return reidentify(source, task) if source.reidentify else task


def _published_file(source: SciGymSource, downloads: Path) -> Path:
    split = source.split or "small"
    file = f"data/{split}-00000-of-00001.parquet"
    return hub.download(source.repository, file, source.revision, source.sha256 or PINNED_SHA256[split], downloads)


def _biomodels(source: SciGymSource, downloads: Path, retry_missing: bool = False) -> list[inputs.Input]:
    return biomodels.download(source.biomodels_url, list(dict.fromkeys(source.models)), downloads, retry_missing)
