import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.needs import reference_data
from support.sbml_models import DECAY, MATH, edited, real_systems
from support.scigym import lab_of, small_lab

from drybench.errors import InvalidSubmission
from drybench.labs.scigym.structure import graph_edit_distance, links
from drybench.labs.scigym.trajectories import smape
from drybench.sbml.build import Step, write_model
from drybench.sbml.network import Network, Reaction


def test_scores_equal_those_of_the_papers_code():
    reference = pd.read_parquet(reference_data("scigym-scores/reference.parquet"))
    structural = [name for name in reference if name.endswith(("_precision", "_recall", "_f1"))]
    assert (len(reference), len(structural)) == (600, 18)
    for system, rows in reference.groupby("system"):
        lab = lab_of(real_systems()[system])
        for row in rows.to_dict("records"):
            try:
                scores, valid = lab.score(row["final_model"]), True
            except InvalidSubmission:
                scores, valid = lab.score(lab.do_nothing()), False
            case = (system, row["kind"])
            if row["ste_stable"]:
                assert (valid, scores["ste"]) == (row["success"], pytest.approx(row["observe_smape"], abs=1e-4)), case
            if case != ("BIOMD0000000885", "scaled_parameters"):  # Only the paper's older solver fails on this one.
                expected = [None if pd.isna(row[name]) else pytest.approx(row[name]) for name in structural]
                assert [scores[name] for name in structural] == expected, case


def test_doing_nothing_on_the_small_split():
    scores = pd.DataFrame(lab.score(lab.do_nothing()) for lab in map(lab_of, real_systems().values()))
    assert (len(scores), round(scores["ste"].mean(), 4), scores["rp_f1"].max()) == (137, 0.5725, 0)


def test_the_truth_is_perfect_on_every_metric():
    lab = small_lab(hidden_species=0.5)
    assert lab.score(lab.truth()) == {metric.name: float(metric.higher_is_better) for metric in lab.metrics}


def test_species_are_matched_by_id():
    renamed = edited(edited(DECAY, '"B"', '"C"'), 'id="m"', 'id="other"')
    assert small_lab().score(renamed)["ste"] == 1


def test_non_finite_output_is_flagged_and_counts_as_wholly_wrong():
    rule = f'<listOfRules><assignmentRule variable="Z">{MATH.format("<infinity/>")}</assignmentRule></listOfRules>'
    truth = write_model({"A": 1, "Z": 1}, {"k": 1}, [Step.parse("A -> : k * A")])
    scores = small_lab(truth).score(edited(truth, "<listOfReactions>", rule + "<listOfReactions>"))
    assert (scores["non_finite"], scores["ste"]) == (1, pytest.approx(0.5, abs=1e-4))


@given(st.lists(st.tuples(st.floats(), st.floats()), min_size=1, max_size=5), st.floats(0, 10))
def test_smape_is_a_symmetric_share_that_a_floor_can_only_lower(pairs, floor):
    true, predicted = np.array(pairs).T
    assert 0 <= smape(true, predicted, floor) <= smape(true, predicted) == smape(predicted, true) <= 1
    assert smape(true, true) == 0


def test_the_floor_forgives_solver_noise_but_not_a_wrong_rate():
    def model(rate, leak):
        return write_model({"A": 1, "Z": 0}, {"k": rate, "leak": leak}, map(Step.parse, ["A -> : k * A", "-> Z: leak"]))

    lab = small_lab(model(1, 0))
    nearly, wrong = lab.score(model(1, 1e-20)), lab.score(model(2, 0))
    assert nearly["ste"] > 0.49 and nearly["ste_floored"] < 1e-5
    assert wrong["ste_floored"] == pytest.approx(wrong["ste"]) and wrong["ste"] > 0.1


def perturbed(lab, submission):
    return lab.score_extra("perturbed_ste", submission)


def test_perturbed_ste_is_seeded_and_exposes_a_model_that_only_fits_the_observed_run():
    species = {"A": 1, "B": 1}
    truth = write_model(species, {"k": 1}, [Step.parse("A -> : k * A * B")])
    fitted = write_model(species, {"k": 1}, [Step.parse("A -> : k * A")])
    scoring = {"perturbation_levels": [0, 0.1, 0.5], "perturbation_draws": 10}
    lab = small_lab(truth, scoring=scoring)
    assert set(perturbed(lab, truth).values()) == {0}
    scores = perturbed(lab, fitted)
    assert scores["perturbed_ste@0"] < 1e-5 < 0.01 < scores["perturbed_ste@0.1"] < scores["perturbed_ste@0.5"]
    assert perturbed(small_lab(truth, scoring=scoring), fitted) == scores
    assert perturbed(small_lab(truth, scoring=scoring | {"perturbation_seed": 1}), fitted) != scores


def test_a_draw_that_fails_counts_against_the_submission_but_not_if_the_truth_fails_too():
    steady, explosive = (write_model({"A": 0.2}, {"k": k}, [Step.parse("-> A: k * A * A")]) for k in (0, 1))
    scoring = {"perturbation_levels": [1], "perturbation_draws": 20}
    scores = perturbed(small_lab(steady, scoring=scoring), explosive)
    assert 0 < scores["perturbed_failed_draws@1"] / 20 < scores["perturbed_ste@1"] < 1
    scores = perturbed(small_lab(explosive, scoring=scoring), explosive)
    assert scores["perturbed_skipped_draws@1"] > scores["perturbed_failed_draws@1"] == scores["perturbed_ste@1"] == 0


def test_graph_edit_distance_counts_reactions_links_and_species():
    lab = small_lab()
    texts = (DECAY, lab.do_nothing(), edited(DECAY, '"B"', '"C"'))
    assert [lab.score_extra("graph_edit_distance", text)["graph_edit_distance"] for text in texts] == [0, 4, 4]


_SIDES = st.frozensets(st.sampled_from("AB"))
_NETWORKS = st.lists(st.builds(Reaction, st.just("r"), _SIDES, _SIDES, st.just(frozenset())), max_size=3)


@settings(max_examples=15)
@given(_NETWORKS, _NETWORKS)
def test_graph_edit_distance_equals_an_exhaustive_search(ours, theirs):
    def graph(reactions):
        result = nx.DiGraph()
        result.add_nodes_from((name, {"species": name}) for name in "AB")
        for number, reaction in enumerate(reactions):
            result.add_node(number, species=None)
            result.add_edges_from((name, number)[:: 1 if role == "reactant" else -1] for role, name in links(reaction))
        return result

    expected = nx.graph_edit_distance(graph(ours), graph(theirs), node_subst_cost=lambda a, b: 0 if a == b else 99)
    assert graph_edit_distance(Network((), tuple(ours)), Network((), tuple(theirs))) == expected
