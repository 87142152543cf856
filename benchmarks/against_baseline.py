"""drybench beside a baseline on the same SciGym work, as ratios from one run.

Usage: python benchmarks/against_baseline.py [episodes] [simulate] [rescoring] [perturbed] [cores]

The baseline is SciGym's own code if SCIGYM_PYTHON names an interpreter that has it, and otherwise baselines/plain.py.
"""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from meter import metered
from support.needs import reference_data
from support.project import Project
from support.provider import Provider
from support.replies import SMALL, by_model_id, scripted_episodes
from support.stand_in import stand_in

from drybench.labs.contract import Task

HARNESSES = Path(__file__).parent / "baselines"
UPSTREAM = os.environ.get("SCIGYM_PYTHON")
BASELINE = [UPSTREAM, HARNESSES / "upstream.py"] if UPSTREAM else [sys.executable, HARNESSES / "plain.py"]
OURS = [sys.executable, HARNESSES / "ours.py"]
SYSTEMS = pd.read_parquet(reference_data(SMALL)).set_index("folder_name", drop=False)
SCRIPTS = scripted_episodes()
REPEATS = 10


def harness(command, work, argument, folder):
    (folder / "argument.json").write_text(json.dumps(argument))
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [*command, work, "argument.json"], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def unpacked(task, folder):
    (folder / task).mkdir(exist_ok=True)
    for column, name in {"truth_xml": "truth.xml", "partial": "partial.xml", "truth_sedml": "truth.sedml"}.items():
        (folder / task / name).write_text(SYSTEMS.loc[task, column])
    return str(folder / task)


def show(work, baseline, ours, unit):
    print(f"{work}: baseline {baseline:.3g} {unit}, drybench {ours:.3g} {unit}, {baseline / ours:.1f} times less")


def small(**keys):
    return {"small": {"lab": "scigym", "source": str(reference_data(SMALL)), **keys}}


def scripted_model():
    """Each submission gets a parameter of its own, so that no repeat can reuse another's compiled model."""
    reply = by_model_id([Task(task, {"partial": SYSTEMS.partial[task]}) for task in SCRIPTS], SCRIPTS)
    serial = itertools.count()

    def distinct(messages):
        text = reply(messages)
        return text.replace("k{n}", f"k{next(serial)}_{{n}}") if "final_sbml" in text else text

    return distinct


def episodes(folder):
    with metered() as baseline:
        theirs = {
            task: harness(BASELINE, "episode", {"folder": unpacked(task, folder), "replies": replies}, folder)
            for task, replies in SCRIPTS.items()
        }
    with Provider(scripted_model()) as provider, metered() as ours:
        agents = {"scripted": {"method": "chat", "model": provider.model()}}
        project = Project(
            folder, repeats=REPEATS, max_cost_usd=None, benchmarks=small(tasks=list(SCRIPTS)), agents=agents
        )
        project.snakemake("scores")
    gap = max(abs(ste - theirs[task]["ste"]) for (_, _, task, _), ste in project.scores("ste").items())
    show("CPU per chat episode", baseline.cpu_s / len(SCRIPTS), ours.cpu_s / len(SCRIPTS) / REPEATS, "s")
    print(f"  largest difference in STE: {gap:.1e}")
    print(f"  baseline memory per episode: {statistics.median(one['mb'] for one in theirs.values()):.0f} MB")


def candidates(task, rates):
    """What the scripted episode's own code builds."""
    scope = {"input_sbml_string": SYSTEMS.partial[task]}
    exec(re.search(r"```python\n(.*?)```", SCRIPTS[task][-1], re.DOTALL)[1], scope)
    return [scope["candidate"](rate) for rate in rates]


def simulate(folder):
    texts = {unpacked(task, folder): candidates(task, [0.002 * 1.15**n for n in range(21)]) for task in SCRIPTS}
    baseline, ours = (1000 * harness(command, "simulate", texts, folder) for command in (BASELINE, OURS))
    show("simulate with other constants", baseline, ours, "ms")


def rescoring_project(folder):
    rows = stand_in(SYSTEMS)
    project = Project(folder, benchmarks=small(), agents={"paper": {"method": "recorded", "path": "rows.parquet"}})
    rows.drop(columns="known_rp_f1").to_parquet(folder / "rows.parquet")
    return project, rows


def rescoring(folder):
    project, rows = rescoring_project(folder)
    texts = {unpacked(task, folder): list(own.final_model) for task, own in rows.groupby("system_id")}
    with metered() as baseline:
        harness(BASELINE, "score", texts, folder)
    with metered() as ours:
        project.snakemake("table1")
    show(f"Rescoring {len(rows):,} submissions", baseline.cpu_s, ours.cpu_s, "CPU s")


def perturbed(folder):
    tasks = ("BIOMD0000000484", "BIOMD0000000039", "BIOMD0000000763")
    texts = {unpacked(task, folder): candidates(task, [0.05, 0.02]) for task in tasks}
    baseline = harness(BASELINE, "perturb", {task: own[:1] for task, own in texts.items()}, folder)
    for task, (theirs,), (first, later) in zip(tasks, baseline, harness(OURS, "perturb", texts, folder), strict=True):
        show(f"Perturbed STE on {task}, first submission", theirs, first, "s")
        show(f"Perturbed STE on {task}, later ones", theirs, later, "s")


def cores(folder):
    walls = []
    for count in (1, 2):
        project = Project(folder / str(count), benchmarks=small(), agents={"reference": {"method": "reference"}})
        with metered() as cost:
            project.snakemake("scores", cores=count)
        walls.append(cost.wall_s)
    print(f"2 cores against 1: {walls[1]:.0f} s against {walls[0]:.0f} s, {walls[0] / walls[1]:.2f} times less")


if __name__ == "__main__":
    print("Baseline:", "SciGym" if UPSTREAM else "baselines/plain.py")
    parts = {part.__name__: part for part in (episodes, simulate, rescoring, perturbed, cores)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
