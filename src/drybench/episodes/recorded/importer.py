"""Turn episodes that were run elsewhere into finished journals."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from drybench import hub
from drybench.episodes.journal import FORMAT_VERSION, SCORED, Totals
from drybench.episodes.recorded.folders import read_folders
from drybench.episodes.recorded.rows import Found, Recorded
from drybench.episodes.recorded.settings import RecordedSettings
from drybench.episodes.recorded.table import read_table
from drybench.episodes.recorded.transcripts import transcript_events
from drybench.episodes.results import Benchmark
from drybench.episodes.store import Store
from drybench.errors import UserError
from drybench.files import write_text
from drybench.hashing import digest
from drybench.labs.bench import MAX_SUBMISSION_CHARS, Bench
from drybench.sandbox.workers import WorkerKilled, Workers

_WHOLE_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0*)?")


def locate(settings: RecordedSettings, downloads: Path) -> Path:
    if settings.repository and settings.revision and settings.sha256:
        return hub.download(settings.repository, settings.path, settings.revision, settings.sha256, downloads)
    if not (path := Path(settings.path).expanduser()).exists():
        raise UserError(f"{path} does not exist (relative paths start at {Path.cwd()})")
    return path


def import_episodes(
    name: str, settings: RecordedSettings, benchmarks: Sequence[Benchmark], store: Store, downloads: Path
) -> dict[str, Any]:
    """Gives `episodes` as a plan lists them, `planned` (a full set's size, by agent and benchmark), `not_imported`."""
    path = locate(settings, downloads)
    task_ids = {task.lower() for benchmark in benchmarks for task in benchmark.tasks}
    found = read_folders(path, task_ids) if path.is_dir() else read_table(path, settings.columns, task_ids)
    several_models = len({episode.model for episode in found.episodes}) > 1
    groups = _by_benchmark_model_and_task(found, benchmarks)
    by_name = {benchmark.name: benchmark for benchmark in benchmarks}
    listed = []
    planned: dict[str, Counter[str]] = {model or name: Counter() for _, model, _ in groups} if several_models else {}
    with Workers() as workers:
        for (benchmark, model, task), group in sorted(groups.items(), key=lambda item: item[0][2]):
            agent, bench = model if several_models and model else name, by_name[benchmark].bench(task, workers)
            repeats = dict(_numbered(group, found))
            for repeat, episode in repeats.items():
                names = {"benchmark": benchmark, "agent": agent, "task": task}
                listed.append([*names.values(), repeat, _store(episode, repeat, names, bench, store)])
            sizes = planned.setdefault(agent, Counter())
            sizes[benchmark] = max(sizes[benchmark], len(repeats) * len(by_name[benchmark].tasks))
    if not listed:
        reasons = "".join(f"\n  {row['where']}: {row['reason']}" for row in found.not_imported[:5])
        raise UserError(f"{path}: no episode could be imported{reasons}")
    return {"episodes": sorted(listed), "planned": planned, "not_imported": found.not_imported}


def _by_benchmark_model_and_task(
    found: Found, benchmarks: Sequence[Benchmark]
) -> dict[tuple[str, str, str], list[Recorded]]:
    spellings = {one.name: {t.lower(): t for t in one.tasks} | {t: t for t in one.tasks} for one in benchmarks}
    labels = {episode.benchmark for episode in found.episodes}
    # A table's own benchmark names count if they are this config's, or if there are several to tell apart.
    names_count = len(labels) > 1 or bool(labels & set(spellings))
    groups = defaultdict(list)
    for episode in found.episodes:
        homes = [
            (name, task)
            for name, spelling in spellings.items()
            if not names_count or episode.benchmark == name
            if (task := spelling.get(episode.task) or spelling.get(episode.task.lower()))
        ]
        if not homes:
            within = f" '{episode.benchmark}' of this config" if names_count else ""
            found.leave_out(episode.where, f"'{episode.task[:100]}' is not a task of the benchmark{within}")
        elif _never_ended(episode):
            found.leave_out(episode.where, f"its status is {episode.status}")
        elif len(episode.submission) > MAX_SUBMISSION_CHARS:
            found.leave_out(episode.where, f"its submission has over {MAX_SUBMISSION_CHARS:,} characters")
        else:
            for benchmark_name, task in homes:
                groups[benchmark_name, episode.model, task].append(episode)
    return groups


def _never_ended(episode: Recorded) -> bool:
    """With no submission, a status that is not ours may well mean that the infrastructure failed."""
    status = (episode.status or "").lower()
    return status in ("unfinished", "crashed") or bool(
        status and status not in SCORED and not episode.submission.strip()
    )


def _numbered(group: list[Recorded], found: Found) -> Iterator[tuple[int, Recorded]]:
    """Whole numbers stay as they are. Other labels, such as time stamps, are counted in their order."""
    whole = [_WHOLE_NUMBER.fullmatch(episode.repeat or "") for episode in group]
    labels = sorted({episode.repeat or "" for episode in group})
    first: dict[int, str] = {}
    for position, (episode, number) in enumerate(zip(group, whole, strict=True)):
        if episode.repeat is None:
            repeat = position
        else:
            repeat = int(number[1]) if number and all(whole) else labels.index(episode.repeat)
        if first.setdefault(repeat, episode.where) == episode.where:
            yield repeat, episode
        else:
            found.leave_out(episode.where, f"it has the task, model and repeat of {first[repeat]}")


def _store(episode: Recorded, repeat: int, names: dict[str, str], bench: Bench, store: Store) -> str:
    status, reason = _status(episode, bench)
    events = list(transcript_events(episode.transcript))
    used = replace(
        Totals.of(events),
        input_tokens=episode.input_tokens,
        output_tokens=episode.output_tokens,
        cost_usd=None,
        models={"main": episode.model} if episode.model else {},
    )
    events += [{"event": "submission", "text": episode.submission}] if episode.submission.strip() else []
    events.append({"event": "end", "status": status, "reason": reason, "time": 0, **asdict(used)})
    identity = {"lab": bench.lab_name, "task": bench.task.hash, "repeat": repeat, "recorded": digest(events)}
    key = digest(identity)
    if not ((stored := store.find(key)) and stored.finished):
        start = {"event": "start", "format": FORMAT_VERSION, "key": key, "identity": identity, **names, "seed": 0}
        write_text(store.new_path(key), "".join(json.dumps(event) + "\n" for event in [start, *events]))
    return key


def _status(episode: Recorded, bench: Bench) -> tuple[str, str | None]:
    """Whether a submission is valid is left to scoring, which has to simulate it anyway."""
    if (status := (episode.status or "").lower()) in SCORED and status != "submitted":
        return status, "as recorded"
    if not episode.submission.strip():
        return "invalid_submission", "no submission was recorded"
    try:
        fits = bench.call("fits", episode.submission)
    except WorkerKilled as killed:
        return "invalid_submission", f"reading the submission was stopped: {killed}"
    return ("submitted", None) if fits else ("foreign_submission", "its ids are not those of this task")
