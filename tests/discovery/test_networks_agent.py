"""The reference scientist on SciGym, and its toolbox in a sandbox."""

import numpy as np
import pandas as pd
import pytest

from drybench.api import load_benchmark, run_episode
from drybench.sandbox.confined import Limits, Sandboxes


def episode(task, effort=1, **protocol):
    benchmark = load_benchmark("scigym", source="builtin", tasks=[task], **protocol)
    return run_episode(benchmark, task, {"method": "reference", "effort": effort})


@pytest.mark.parametrize("task", ["enzyme", "toggle-switch"])
def test_a_textbook_network_is_recovered(task):
    scores = episode(task).scores
    assert scores["ste_floored"] < 1e-3
    assert scores["rpm_f1"] == 1


def test_the_same_seed_gives_the_same_submission():
    first, second = (episode("epidemic", effort=0.1, noise=0.05, max_iterations=5) for _ in range(2))
    assert first.submission == second.submission
    assert first.scores["ste"] < 0.1


@pytest.mark.parametrize(
    "protocol",
    [{"time_points": 2}, {"hidden_species": 0.5}, {"actions": ["observe"]}, {"max_iterations": 0}, {"noise": 1.0}],
)
def test_a_harsh_protocol_still_gets_a_valid_submission(protocol):
    assert episode("enzyme", effort=0.03, **{"max_iterations": 3} | protocol).status == "submitted"


def test_confined_code_can_use_the_toolbox():
    sandbox = Sandboxes().open(Limits(), [("drybench.discovery.networks.toolbox", {})])
    try:
        times = np.linspace(0, 5, 101)
        for level in (1, 4):
            sandbox.add_experiment(f"iteration_{level}", pd.DataFrame({"A": level * np.exp(-times / 2), "Time": times}))
        result = sandbox.run("print(discover_network(experiment_history), fit_reactions('A ->', experiment_history))")
    finally:
        sandbox.close()
    assert (result.error, result.output.strip()) == (None, "A -> : 0.5 * A A -> : 0.5 * A")
