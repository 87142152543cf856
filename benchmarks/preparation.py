"""Prepare BioModels' curated models and compare each task with its original; compare generated networks with real ones.

python benchmarks/preparation.py prepare RAW.parquet     (columns id, split, sbml)
python benchmarks/preparation.py generate SMALL.parquet LARGE.parquet     (the Hub's files)
"""

import argparse
import contextlib
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import libsbml
import numpy as np
import pandas as pd
import psutil
import roadrunner

from drybench.labs.contract import Workshop
from drybench.labs.scigym.sources.load import load_tasks
from drybench.labs.scigym.sources.settings import SciGymSource
from drybench.sandbox.workers import Workers
from drybench.sbml.read import read_document
from drybench.sbml.simulate import simulate
from drybench.sbml.time_course import read_sedml

AGREEMENT = 1e-6


def timed_load(cores, **settings):
    """The tasks, the wall seconds, and the CPU seconds of this process and its workers."""

    def cpu():
        return sum(sum(one.cpu_times()[:4]) for one in [psutil.Process(), *psutil.Process().children(recursive=True)])

    with Workers(cores) as workers, tempfile.TemporaryDirectory() as downloads:
        wall, before = time.perf_counter(), cpu()
        found = load_tasks(SciGymSource(**settings), Workshop(Path(downloads), workers))
        return found, time.perf_counter() - wall, cpu() - before


def runner_for(text, species):
    """libRoadRunner on the text itself. Only what it refuses is mended: diagrams, `fast` flags and missing values."""
    roadrunner.Logger.disableLogging()
    try:
        runner = roadrunner.RoadRunner(text)
    except RuntimeError:
        document = libsbml.readSBMLFromString(text)
        for package in ("render", "layout"):
            if plugin := document.getPlugin(package):
                document.enablePackage(plugin.getURI(), package, False)
        for reaction in document.getModel().getListOfReactions():
            reaction.setFast(False)
        for parameter in document.getModel().getListOfParameters():
            parameter.setValue(parameter.getValue() if parameter.isSetValue() else 0)
        runner = roadrunner.RoadRunner(libsbml.writeSBMLToString(document))
    runner.timeCourseSelections = [f"[{name}]" for name in species]
    return runner


def trajectory(runner, course, tolerance):
    runner.resetAll()
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = tolerance, tolerance * 1e-6
    return np.array(runner.simulate(course.start, course.end, steps=course.steps))


def rates(runner, species, state, when):
    runner.model.setTime(when)
    for name, value in zip(species, state, strict=True):
        with contextlib.suppress(RuntimeError):  # A rule sets this species.
            runner[f"[{name}]"] = value
    by_id = dict(zip(runner.model.getReactionIds(), runner.getReactionRates(), strict=True))
    matrix = runner.getFullStoichiometryMatrix()
    terms = dict(zip(matrix.rownames, np.array(matrix) * [by_id[name] for name in matrix.colnames], strict=True))
    return np.array([np.sort(terms.get(name, np.zeros(len(by_id)))) for name in species])


def compare(pair):
    """How a task's truth is known to follow its original, and the CPU seconds of one plain run of the original."""
    task, text = pair
    course = read_sedml(task.content["truth_sedml"])
    document = read_document(task.content["truth_xml"])
    new = [species.getId() for species in document.getModel().getListOfSpecies()]
    old = [task.info["original_ids"][name] for name in new]
    truth = runner_for(task.content["truth_xml"], new)
    found = simulate(task.content["truth_xml"], course)[new].to_numpy()
    started = time.process_time()
    original = runner_for(text, old)
    start = [original[f"[{name}]"] for name in old]
    try:
        expected = trajectory(original, course, 1e-6)
    except RuntimeError:
        expected = None
    plain_cost = time.process_time() - started

    def agree(first, second):
        return (np.abs(first - second) <= AGREEMENT * np.ptp(first, axis=0) + 1e-14 * np.abs(first)).all()

    if expected is not None and agree(expected, found):
        return "agrees at the default tolerance", plain_cost
    with contextlib.suppress(RuntimeError):
        if len(new) < 200 and agree(trajectory(original, course, 1e-10), trajectory(truth, course, 1e-10)):
            return "agrees at a tolerance of 1e-10", plain_cost
    rows = np.linspace(0, course.steps, 10).astype(int)
    same = np.allclose(start, found[0], rtol=1e-12, atol=0) and all(
        np.allclose(
            *(rates(*side, found[row], course.end * row / course.steps) for side in ((original, old), (truth, new))),
            rtol=1e-9,
            atol=1e-13 * np.abs(found).max(),
        )
        for row in rows
    )
    verdict = "same start, and same rates along the run" if same else "DIFFERS"
    return (verdict if expected is not None else f"THE ORIGINAL FAILS on this grid; {verdict}"), plain_cost


def prepare(raw, cores):
    table = pd.read_parquet(raw).set_index("id")
    for label, ids in table.groupby(np.where(table.split == "other", "outside SciGym", "in SciGym")).groups.items():
        found, wall, cpu = timed_load(cores, source=str(raw), tasks=list(ids))
        print(f"{label}: {len(found.tasks)} tasks of {len(ids)} models in {wall:.0f} s, {cpu:.0f} CPU s", flush=True)
        for name, reason in found.rejected.items():
            print(f"  {name}: {reason}")
        verdicts, plain_cost = Counter(), 0.0
        with Workers(cores) as workers:
            outcomes = workers.map(compare, [(task, table.sbml[task.id]) for task in found.tasks], cpu_seconds=120)
            for task, outcome in zip(found.tasks, outcomes, strict=True):
                verdict, cost = outcome if isinstance(outcome, tuple) else (f"NOT COMPARED: {outcome}", 0.0)
                verdicts[verdict] += 1
                plain_cost += cost
                if not verdict[0].islower():
                    print(f"  {task.id}: {verdict}", flush=True)
        print(
            f"  {dict(verdicts)}\n  {cpu / plain_cost:.1f} times the CPU of loading and running each original once",
            flush=True,
        )


def features(text):
    document = read_document(text)
    model = document.getModel()
    free = [one.getId() for one in model.getListOfSpecies() if not (one.getBoundaryCondition() or one.getConstant())]
    matrix = np.zeros((len(free), model.getNumReactions()))
    rows = []
    for column, reaction in enumerate(model.getListOfReactions()):
        sides = reaction.getListOfReactants(), reaction.getListOfProducts()
        for sign, side in zip((-1, 1), sides, strict=True):
            for one in side:
                if one.getSpecies() in free:
                    matrix[free.index(one.getSpecies()), column] += sign * one.getStoichiometry()
        left, right = (len({one.getSpecies() for one in side}) for side in sides)
        law = reaction.getKineticLaw().getMath()
        rows.append(
            {
                "synthesis": left == 0,
                "degradation": right == 0,
                "conversion": left == right == 1,
                "binding, splitting or transfer": min(left, right) > 0 and left + right > 2,
                "with a modifier": reaction.getNumModifiers() > 0,
                "divides by a species": any(
                    names_one_of(node.getRightChild(), free)
                    for node in nodes(law)
                    if node.getType() == libsbml.AST_DIVIDE
                ),
                "has a difference of terms": any(node.getType() == libsbml.AST_MINUS for node in nodes(law)),
            }
        )
    matrix = matrix[np.abs(matrix).sum(axis=1) > 0]
    conserved = np.linalg.matrix_rank(matrix) < len(matrix)
    sizes = {"species": model.getNumSpecies(), "reactions": model.getNumReactions()}
    return sizes | pd.DataFrame(rows).mean().to_dict() | {"conservation law": conserved}


def nodes(node):
    yield node
    for index in range(node.getNumChildren()):
        yield from nodes(node.getChild(index))


def names_one_of(node, names):
    return any(part.isName() and part.getName() in names for part in nodes(node))


def generate(small, large, cores):
    columns = {}
    for split, path, count, species in (("small", small, 200, (3, 8)), ("large", large, 40, (6, 50))):
        found, wall, cpu = timed_load(cores, source="generated", count=count, species=species)
        print(f"{len(found.tasks)} of {count} tasks of {species} species: {wall:.0f} s, {cpu:.0f} CPU s")
        texts = {
            split: pd.read_parquet(path).truth_xml,
            f"generated {species}": [task.content["truth_xml"] for task in found.tasks],
        }
        for label, models in texts.items():
            table = pd.DataFrame(map(features, models)).astype(float)
            columns[label] = table.mean().to_dict() | table[["species", "reactions"]].median().to_dict()
    print(pd.DataFrame(columns).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["prepare", "generate"])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--cores", type=int, default=min(2, os.cpu_count()))
    arguments = parser.parse_args()
    {"prepare": prepare, "generate": generate}[arguments.job](*arguments.files, arguments.cores)
