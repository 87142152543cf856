"""SciGym's Tables 2 and S2 (Duan et al. 2025), and the gap between real systems and their twins."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import pandas as pd

from drybench.labs.contract import Metric
from drybench.report.comparisons import PAIRED_NOTE, by_task, difference_cells, differences
from drybench.report.leaderboard import Leaderboard
from drybench.report.papers.run import Run, key_metrics
from drybench.report.tables import Cell, Table, heading
from drybench.report.text import number

_EDGES = ("reactant_product", "reactant_modifier", "modifier_product")
_KNOCKOUT = "knockout_species"


def topology_tables(run: Run) -> Iterator[Table]:
    for board in run.of_lab("scigym"):
        yield board.table([board.metric(f"{edge}_{part}") for part in ("precision", "recall") for edge in _EDGES])


def knockout_tables(run: Run) -> Iterator[Table | None]:
    for allowed, plain in permutations(run.of_lab("scigym"), 2):
        actions = [_KNOCKOUT in board.benchmark.protocol.model_dump()["actions"] for board in (allowed, plain)]
        if actions == [True, False] and _same_but_for(allowed, plain, "actions"):
            shared = {
                key: key
                for key, task in allowed.tasks.items()
                if key in plain.tasks and task.hash == plain.tasks[key].hash
            }
            title = f"With knockouts ({allowed.name}) and without ({plain.name})"
            yield _contrast(title, allowed, plain, shared, ("With", "Without"))


def twin_tables(run: Run) -> Iterator[Table | None]:
    """The originals are looked for in the twins' own benchmark first, then in those with the same protocol."""
    boards = run.of_lab("scigym")
    for twins in boards:
        origins = {key: task.info["twin_of"] for key, task in twins.tasks.items() if task.info.get("twin_of")}
        for real in sorted(boards, key=lambda board: board is not twins) if origins else ():
            found = {
                twin: origin
                for twin, origin in origins.items()
                if origin in real.tasks and not real.tasks[origin].info.get("twin_of")
            }
            if found and _same_but_for(real, twins):
                title = f"Originals ({real.name}) and their twins ({twins.name})"
                yield _contrast(title, real, twins, found, ("Original", "Twin"))
                if real is twins:
                    break


def _same_but_for(first: Leaderboard, second: Leaderboard, *settings: str) -> bool:
    ours, theirs = (board.benchmark.protocol.model_dump(exclude=set(settings)) for board in (first, second))
    return ours == theirs and first.benchmark.scoring == second.benchmark.scoring


def _contrast(
    title: str, first: Leaderboard, second: Leaderboard, partner: dict[str, str], names: Sequence[str]
) -> Table | None:
    """Each agent against itself. `partner` gives, for a task of `second`, the task of `first` that it pairs with."""
    paired_scores = second.scores.assign(task=second.scores["task"].map(partner)).dropna(subset="task")
    agents = [agent for agent in first.agents if agent in second.agents]
    parts = [_gaps(first.scores, paired_scores, agents, metric) for metric in key_metrics(first)]
    found = pd.concat(parts, ignore_index=True)
    if found.empty:
        return None
    rows = [
        [
            *map(Cell, [row["agent"], heading(first.metric(row["metric"]))]),
            *(Cell(number(row[side])) for side in ("first", "second")),
            *difference_cells(row),
        ]
        for agent in agents
        for _, row in found[found["agent"] == agent].iterrows()
    ]
    columns = {"first": names[0].lower(), "second": names[1].lower(), "mean": "difference"}
    data = first.labelled(found.rename(columns=columns).assign(other_benchmark=second.name))
    header = ["Agent", "Metric", *names, "Tasks", f"{names[0]} − {names[1].lower()}", "p (Holm)"]
    return Table(title, header, rows, data, [*dict.fromkeys([PAIRED_NOTE, *first.caveats(), *second.caveats()])], 2)


def _gaps(first: pd.DataFrame, second: pd.DataFrame, agents: Sequence[str], metric: Metric) -> pd.DataFrame:
    sides = [by_task(scores, metric).reindex(columns=agents) for scores in (first, second)]
    ours, theirs = sides[0].align(sides[1], join="inner", axis="index")
    both = ours.notna() & theirs.notna()
    values = ours.add_prefix("1").join(theirs.add_prefix("2"))
    found = differences(values, metric, [(f"1{agent}", f"2{agent}") for agent in agents]).drop(columns="better")
    found.insert(0, "agent", [name[1:] for name in found["first"]])
    return found.assign(first=found["agent"].map(ours[both].mean()), second=found["agent"].map(theirs[both].mean()))
