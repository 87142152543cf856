"""The reference scientist on gene networks, and its toolbox in a sandbox."""

import numpy as np
import pandas as pd
import pytest

from drybench.api import load_benchmark, run_episode
from drybench.discovery.graphs.toolbox import fit_graph
from drybench.sandbox.confined import Limits, Sandboxes


def episode(**keys):
    benchmark = load_benchmark("grn", **keys)
    outcome = run_episode(benchmark, benchmark.tasks[0], {"method": "reference"})
    assert outcome.status == "submitted", outcome.reason
    return outcome


def chain():
    """The signal activates A, which represses B."""
    signal, pert_a, pert_b = 10 ** np.random.default_rng(0).uniform(-1, 0.6, (3, 16))
    a = pert_a * (0.05 + signal**2 / (1 + signal**2))
    b = pert_b * (0.05 + 1 / (1 + (a / 0.3) ** 2))
    return pd.DataFrame({"signal": signal, "pert_A": pert_a, "pert_B": pert_b, "A": a, "B": b})


@pytest.mark.parametrize(
    "keys",
    [
        {"source": "published", "tasks": ["g4_toggle_switch__hard__v0"], "budget": 10, "batch_size": 1},
        {"source": "published", "tasks": ["g3_negative_feedback__medium__v0"]},
        {"source": "generated", "count": 1, "genes": 5, "noise": 0.05},
    ],
)
def test_a_graph_is_recovered(keys):
    assert episode(**keys).scores["exact_graph"] == 1


@pytest.mark.parametrize(("budget", "noise"), [(0, 0), (1, 0), (2, 0.1), (7, 3)])
def test_any_protocol_gives_the_same_valid_submission_twice(budget, noise):
    first, second = (episode(source="published", limit=1, budget=budget, noise=noise).submission for _ in range(2))
    assert first == second


def test_the_limit_on_edges_is_kept():
    found = fit_graph(chain(), ["A", "B"], max_edges=1)
    assert len(found["edges"]) == 1
    assert found["probabilities"]["probability"].round(2).tolist() == [1, 1]


def test_confined_code_can_use_the_toolbox():
    sandbox = Sandboxes().open(Limits(), [("drybench.discovery.graphs.toolbox", {})])
    try:
        sandbox.add_experiment("iteration_1", chain())
        result = sandbox.run("print([list(e.values()) for e in fit_graph(experiment_history, ['A', 'B'])['edges']])")
    finally:
        sandbox.close()
    assert (result.error, result.output.strip()) == (None, "[['signal', 'A', 1], ['A', 'B', -1]]")
