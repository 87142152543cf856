"""A plain harness that works as SciGym's does: a process per episode, and a fresh load for every simulation."""

import json
import re
import sys
from functools import partial
from pathlib import Path

import libsbml
import numpy as np
import pandas as pd
import roadrunner
from harness import main


def run(folder, text, initial=None):
    course = Path(folder, "truth.sedml").read_text()
    end = float(re.search(r'outputEndTime="([^"]+)"', course)[1])
    steps = int(re.search(r'numberOf(?:Steps|Points)="(\d+)"', course)[1])
    document = libsbml.readSBMLFromString(text)
    for name, value in (initial or {}).items():
        document.getModel().getSpecies(name).setInitialConcentration(value)
    runner = roadrunner.RoadRunner(libsbml.writeSBMLToString(document))
    species = sorted(one.getId() for one in document.getModel().getListOfSpecies())
    values = runner.simulate(0, end, steps + 1, [*(f"[{name}]" for name in species), "time"])
    return pd.DataFrame(np.asarray(values), columns=[*species, "Time"])


def ste(truth, prediction):
    true, predicted = (table.drop(columns="Time").to_numpy() for table in (truth, prediction))
    return float(np.mean(abs(true - predicted) / np.maximum(abs(true) + abs(predicted), 5e-324)))


def episode(folder, replies):
    truth, history = Path(folder, "truth.xml").read_text(), {}
    names = {"input_sbml_string": Path(folder, "partial.xml").read_text(), "simulate": simulator(folder)}
    for turn, reply in enumerate(replies):
        tag, block = re.search(r"```(\w+)\n(.*?)```", reply, re.DOTALL).groups()
        if tag == "json":
            history[f"iteration_{turn}"] = table = run(folder, truth, json.loads(block).get("meta_data"))
            print(table.iloc[:: max(1, len(table) // 49)].to_string())
        else:
            exec(block, scope := names | {"experiment_history": history})
    return scorer(folder)(scope["final_sbml"])


def simulator(folder):
    return partial(run, folder)


def scorer(folder):
    truth = run(folder, Path(folder, "truth.xml").read_text())
    return lambda text: ste(truth, run(folder, text))


def perturber(folder):
    truth = Path(folder, "truth.xml").read_text()
    start = run(folder, truth).iloc[0].drop("Time")
    draws = [(start * factors).to_dict() for factors in np.random.default_rng(0).normal(1, 0.1, (50, len(start)))]
    return lambda text: np.mean([ste(run(folder, truth, draw), run(folder, text, draw)) for draw in draws])


if __name__ == "__main__":
    main(sys.modules[__name__])
