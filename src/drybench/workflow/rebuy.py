"""Stop a run that would buy stored episodes again because something in their key changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from drybench.episodes.episode import episode_key
from drybench.episodes.store import Store, Stored
from drybench.errors import UserError
from drybench.files import read_json, write_json
from drybench.hashing import digest
from drybench.workflow.state import totals


@dataclass(frozen=True)
class Series:
    """The episodes of one agent on one benchmark, under the names that the config gives them."""

    benchmark: str
    agent: str
    identity: dict[str, Any]
    tasks: dict[str, str]
    """Hashes by id."""
    repeats: int

    def key(self, task: str, repeat: int) -> str:
        return episode_key(self.identity, self.tasks[task], repeat)


def guard_against_rebuying(
    store: Store, planned: Sequence[Series], stored: Mapping[str, Stored], confirmation: str | None
) -> None:
    """Raise unless the user confirmed just these changes. Then remember the plan's names for later runs."""
    folder = store.root / "series"
    earlier = [Series(**read_json(path)) for path in sorted(folder.glob("[!.]*.json"))]
    findings = [line for series in planned for line in _rebought(series, earlier, planned, store, stored)]
    token = f"rebuy-{digest([asdict(series) for series in planned])[:8]}"
    if findings and confirmation != token:
        raise UserError(
            "this run would buy episodes again that are stored under other settings:\n  "
            + "\n  ".join(findings)
            + "\nNothing was bought. Undo the change to use the stored episodes. To buy new ones (the stored ones "
            f"are kept), add 'confirm_rebuy: {token}' to the config, or pass '--config confirm_rebuy={token}'."
        )
    for series in planned:
        if series not in earlier:
            write_json(folder / f"{digest(asdict(series))}.json", asdict(series))


def _rebought(
    series: Series, earlier: Sequence[Series], planned: Sequence[Series], store: Store, stored: Mapping[str, Stored]
) -> Iterator[str]:
    same_names = [old for old in earlier if (old.benchmark, old.agent) == (series.benchmark, series.agent)]
    accepted = {(task, h) for old in same_names if old.identity == series.identity for task, h in old.tasks.items()}
    tasks = [task for task, task_hash in series.tasks.items() if (task, task_hash) not in accepted]
    seen: set[str] = set()
    for old in earlier:
        if not _succeeds(series, old) or any(one.identity == old.identity != series.identity for one in planned):
            continue
        replaced = {
            old.key(task, repeat)
            for task in tasks
            for repeat in range(min(series.repeats, old.repeats) if task in old.tasks else 0)
            if series.key(task, repeat) not in stored
        }
        bought = [journal for journal in store.find_all(replaced - seen).values() if totals(journal).calls]
        seen |= replaced
        if bought:
            changes = list(_differences(old.identity, series.identity, ""))
            changes += ["the tasks' content changed"] * any(old.tasks.get(t, h) != h for t, h in series.tasks.items())
            yield f"{series.agent} on {series.benchmark}, {len(bought):,} episodes: {'; '.join(changes)}"


def _succeeds(new: Series, old: Series) -> bool:
    """Whether the user would call them the same: each of agent and benchmark kept its name or its content."""
    same_agent = new.agent == old.agent or new.identity["agent"] == old.identity["agent"]
    same_protocol = all(new.identity[part] == old.identity[part] for part in ("lab", "protocol"))
    return same_agent and (new.benchmark == old.benchmark or (same_protocol and new.tasks == old.tasks))


def _differences(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name, "the default"), new.get(name, "the default"), f"{path}.{name}")
    elif old != new:
        yield f"{path[1:]} was {old}, is {new}"
