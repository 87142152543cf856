"""drybench's own `simulate` and perturbed STE, timed in the same way as the baselines'."""

import sys
from functools import partial
from pathlib import Path

from harness import main

from drybench.labs.contract import Task
from drybench.labs.scigym.helpers import namespace
from drybench.labs.scigym.lab import SciGym
from drybench.sandbox.confined import Sandboxes


def _lab(folder):
    files = {"truth_xml": "truth.xml", "partial": "partial.xml", "truth_sedml": "truth.sedml"}
    task = Task(folder, {name: Path(folder, file).read_text() for name, file in files.items()})
    return SciGym(task, SciGym.protocol_type(), SciGym.scoring_type(perturbation_levels=[0.1]), Sandboxes())


def simulator(folder):
    return namespace(**_lab(folder).helper_arguments())["simulate"]


def perturber(folder):
    lab = _lab(folder)
    lab.score(lab.truth())
    return partial(lab.score_extra, "perturbed_ste")


if __name__ == "__main__":
    main(sys.modules[__name__])
