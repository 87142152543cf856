import numpy as np
import pytest
from autoscilab.helpers import benchmark, notes, queries

from drybench.api import run_episode
from drybench.config.config import load_config
from drybench.config.files import WORKFLOW, read_mapping
from drybench.discovery.causal.structure import learn
from drybench.discovery.designs import GaussianProcess, disagreement, latin_hypercube, spread_batch
from drybench.discovery.regression import operon
from drybench.discovery.regression.search import Search
from drybench.errors import UserError

RNG = np.random.default_rng


def baseline(loaded, task, **settings):
    return run_episode(loaded, task, {"method": "baseline", **settings})


def test_a_latin_hypercube_has_one_point_in_each_slice():
    assert (np.arange(9) == np.sort((latin_hypercube(9, 3, RNG(0)) * 9).astype(int), axis=0).T).all()


def test_disagreement_leaves_out_what_is_not_finite():
    assert disagreement(np.array([[0, 1, np.nan], [2, 1, np.nan], [np.inf, 1, 5]])).tolist() == [1, 0, 0]


def test_a_batch_covers_both_peaks_of_the_score():
    line = np.linspace(0, 1, 101)[:, None]
    scores = np.abs(line[:, 0] - 0.48)
    assert sorted(spread_batch(line, scores, 2)[:, 0]) == [0, 1]
    assert spread_batch(line, np.zeros(101), 1, taken=line[[0, -1]]).item() == 0.5


def test_a_gaussian_process_finds_the_input_that_matters_its_peak_and_its_gap():
    points = latin_hypercube(20, 2, RNG(0)) * [0.6, 1]
    process, candidates = GaussianProcess(points, -((points[:, 0] - 0.3) ** 2)), RNG(1).random((300, 2))
    assert process.length_scales[1] > 20 * process.length_scales[0]
    assert process.least_certain(candidates, 1)[0, 0] > 0.95
    assert process.most_promising(candidates * [0.6, 1], 1)[0, 0] == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("name", ["gies", "notears", "genie3"])
def test_learners_find_the_signed_edges_of_a_linear_system(name):
    signal, first, second = RNG(0).normal(size=(3, 60))
    found = learn(name, np.column_stack([signal, first, 2 * signal - 2 * first + second]), 0)
    linked = {(frozenset(edge[:2]), edge[2]) for edge in found}
    assert {(frozenset({0, 2}), 1), (frozenset({1, 2}), -1)} <= linked
    assert name != "gies" or found == {(0, 2, 1), (1, 2, -1)}


@pytest.mark.parametrize("name", ["gies", "notears"])
def test_learners_take_two_rows_and_a_constant_level(name):
    assert all(target for _, target, _ in learn(name, np.array([[1.0, 2, 0, 5], [2, 3, 0, 1]]), 0))


@pytest.mark.parametrize("design", ["random", "latin-hypercube", "bayesian-optimisation", "bayesian-design"])
def test_each_design_spends_the_budget_and_the_textbook_has_its_law(design):
    outcome = baseline(benchmark("chem", budget=13), "c8_hill_cooperativity", fitter="textbook", design=design)
    assert len(queries(outcome)) == 13 and outcome.scores["symbolic"] == 1


def test_beam_search_recovers_a_graph_from_uncertainty_sampling():
    outcome = baseline(benchmark("grn"), "g4_toggle_switch__easy__v2", fitter="beam-search", design="uncertainty")
    assert outcome.scores["exact_graph"] == 1
    assert [len(e["request"]["queries"]) for e in outcome.events if e["event"] == "experiment"] == [5, 4, 4, 4, 3]


def test_operon_gets_the_variables_that_matter():
    outcome = baseline(benchmark("chem"), "c1_competitive_inhibition", fitter="operon", iterations=60)
    assert notes(outcome, "Variables") == [["C_A", "C_I", "Enz"]] and outcome.scores["log_error"] < 0.2


def test_a_fitter_for_another_lab_is_named():
    with pytest.raises(UserError, match="does not support the lab chem"):
        baseline(benchmark("chem"), "c8_hill_cooperativity", fitter="gies")


def test_a_baseline_needs_its_fitter():
    with pytest.raises(UserError, match="fitter"):
        baseline(benchmark("chem"), "c8_hill_cooperativity")


@pytest.mark.parametrize("name", ["paper", "baselines"])
def test_the_presets_give_each_fitter_its_labs(name):
    config = load_config(read_mapping(WORKFLOW / "config" / f"autoscilab-{name}.yaml"))
    agents = [agent for entry in config.agents.values() for agent in entry.on.values()]
    labs = {(agent.settings.fitter, agent.lab) for agent in agents if agent.entry.method == "baseline"}
    assert {fitter for fitter, lab in labs if lab == "grn"} == {"beam-search", "genie3", "gies", "notears"}
    assert {fitter for fitter, lab in labs if lab != "grn"} <= {"pysr", "operon", "textbook"}


@pytest.mark.parametrize(
    "observed",
    [[1.0] * 5, [0.0] * 5, [np.nan, np.nan, 1, 2, 3], [-1e200, 1e-200, 0, -1, -2], [0, 1e-310, 0, 3e-310, 0]],
)
def test_operon_takes_degenerate_observations(observed):
    search = Search.of({"x": np.arange(1.0, 6)}, np.array(observed), ("log",), 5, 1)
    assert search.laws(operon.run(search), ("x",))


def test_gies_orients_a_chain_away_from_the_signal():
    assert learn("gies", RNG(0).normal(size=(200, 3)).cumsum(axis=1), 0) == {(0, 1, 1), (1, 2, 1)}
