"""Times SciGym's own code, in an interpreter that already has it."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import main
from scigym.actions import create_simulate_function
from scigym.api import LLM
from scigym.controller import Controller
from scigym.data import SBML, Question
from scigym.eval import Evaluator


class Scripted(LLM):
    def initialize(self, replies):
        self.replies, self.messages = iter(replies), []

    def add_message(self, role, content):
        self.messages.append({"role": role, "content": content})

    def get_messages(self):
        return self.messages

    def get_response(self, user_message):
        self.add_message("user", user_message)
        self.add_message("assistant", next(self.replies))
        return self.messages[-1]["content"], {}


def episode(folder, replies):
    with tempfile.TemporaryDirectory() as output:
        manuals = ("prompts/experiment_actions_perturb.md", "prompts/customized_functions_sim.md")
        controller = Controller(folder, 20, False, output, *manuals, 3, 1.0)
        controller.run_benchmark(Scripted("scripted", "", controller._create_system_prompt(), replies=replies))
        return json.loads(Path(output, "evaluation.json").read_text())["observe_smape"]


def simulator(folder):
    return create_simulate_function(f"{folder}/truth.sedml")


def scorer(folder, **options):
    task = Question(folder, "fully_observable")
    evaluator = Evaluator(task.get_original_sbml(), task.get_partial_sbml(), task.get_runnable_partial_sbml())
    return lambda text: evaluator(SBML(text), **options)


perturber = partial(scorer, perturb=True, noise=0.1)

if __name__ == "__main__":
    main(sys.modules[__name__])
