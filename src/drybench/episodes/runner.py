"""Run one episode, from its start or from where its journal ends."""

import time
import traceback
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from drybench.agents.contract import ContextFull, Refused
from drybench.episodes.context import RecordedContext
from drybench.episodes.episode import Episode
from drybench.episodes.journal import FINISHED, FORMAT_VERSION, Totals, read_events
from drybench.episodes.record import Record
from drybench.episodes.store import Store
from drybench.errors import InvalidSubmission, Unfinished
from drybench.files import write_json
from drybench.labs.contract import Task
from drybench.labs.open_lab import OpenLab
from drybench.llm.client import Client
from drybench.locks import Lease
from drybench.versions import versions

_MAX_REASON_CHARS = 1000


@dataclass(frozen=True)
class Outfit:
    """What the episodes of one agent share within a job."""

    clients: Mapping[str, Client] = field(default_factory=dict)
    expected_models: Mapping[str, str] = field(default_factory=dict)
    engine_versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    status: str
    reason: str | None = None
    stopped_by: Unfinished | None = None
    totals: Totals | None = None


def save_task(store: Store, task: Task) -> None:
    if not (path := store.task_path(task.hash)).exists():
        write_json(path, {"id": task.id, "content": task.content, "info": task.info})


def run_episode(episode: Episode, store: Store, outfit: Outfit) -> Outcome | None:
    """Run an episode unless it is finished. None means that another run holds it."""
    lease = Lease(store.lock_path(episode.key))
    try:
        if not lease.try_acquire():
            return None
        stored = store.find(episode.key)
        if stored and stored.end and stored.finished:
            return Outcome(stored.end["status"], stored.end["reason"])
        path = store.renamed(stored.path) if stored else store.new_path(episode.key)
        outcome = _attempt(episode, Record(path), lease, outfit)
        if outcome.status in FINISHED and episode.agent.paid:
            store.renamed(path)
        return outcome
    except Unfinished as stop:  # the journal itself cannot be written
        return Outcome("unfinished", str(stop), stop)
    except OSError as error:
        return Outcome("unfinished", f"cannot use the journal: {error.strerror}")
    finally:
        lease.release()


def _attempt(episode: Episode, record: Record, lease: Lease, outfit: Outfit) -> Outcome:
    if not record.past("start"):
        names: dict[str, Any] = {
            "benchmark": episode.benchmark,
            "agent": episode.agent.name,
            "task": episode.bench.task.id,
        }
        record.append(
            "start", format=FORMAT_VERSION, key=episode.key, identity=episode.identity, **names, seed=episode.seed
        )
    used_versions = versions() | dict(outfit.engine_versions)
    record.append("run", time=time.time(), versions=used_versions)
    context = RecordedContext(episode, record, lease, outfit.clients, outfit.expected_models)
    finished = False
    try:
        outcome = _solve(episode, record, context)
        if not lease.held():
            raise Unfinished("another run took this episode over")
        totals = Totals.of(read_events(record.path))
        record.append(
            "end",
            status=outcome.status,
            reason=outcome.reason and outcome.reason[:_MAX_REASON_CHARS],
            time=time.time(),
            versions=used_versions,
            confinement=context.confinement,
            prompt_hash=episode.agent.prompt_hash,
            **asdict(totals),
        )
        finished = outcome.status in FINISHED
    finally:
        context.close(finished)
    return replace(outcome, totals=totals)


def _solve(episode: Episode, record: Record, context: RecordedContext) -> Outcome:
    protocol, method = episode.bench.protocol, episode.agent.method
    budget = protocol.experiment_budget + method.converses * protocol.extra_turns
    try:
        try:
            submission = method.solve(OpenLab(episode.bench, episode.seed, budget, record.experiment), context)
        finally:
            if record.stopped_by:
                raise record.stopped_by
        if not isinstance(submission, str):
            raise TypeError(f"the method returned {type(submission).__name__}; a submission is text")
    except Unfinished as stop:
        return Outcome("unfinished", str(stop), stop)
    except MemoryError:
        return Outcome("unfinished", "the machine ran out of memory")
    except InvalidSubmission as error:
        return Outcome("invalid_submission", str(error))
    except Refused as error:
        return Outcome("refused", str(error))
    except ContextFull as error:
        return Outcome("context_full", str(error))
    except (Exception, SystemExit) as error:
        record.append("crash", traceback=traceback.format_exc())
        return Outcome("crashed", f"{type(error).__name__}: {error}")
    record.append("submission", text=submission)
    return Outcome("submitted")
