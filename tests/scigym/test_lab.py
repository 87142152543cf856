import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.needs import reference_data
from support.sbml_models import DECAY, edited, real_systems
from support.scigym import lab_of, small_lab

from drybench.errors import ExperimentError, InvalidSubmission, UserError
from drybench.labs.contract import Task
from drybench.labs.scigym import helpers
from drybench.labs.scigym.lab import SciGym
from drybench.labs.scigym.public import SciGymProtocol
from drybench.labs.templates import Templates
from drybench.sbml.build import Step, write_model, write_sedml
from drybench.sbml.time_course import TimeCourse

OBSERVE = {"action": "observe", "meta_data": {}}
ALL_ACTIONS = ["observe", "change_initial_concentration", "knockout_species"]


def run(lab, request=OBSERVE, seed=0):
    return lab.experiment(request, np.random.default_rng(seed))


def change(**values):
    return {"action": "change_initial_concentration", "meta_data": values}


def knockout(**values):
    return {"action": "knockout_species", "meta_data": values}


def test_each_experiment_starts_from_the_truth():
    lab = small_lab()
    changed, observed = run(lab, change(A=10)), run(lab, {"action": "observe"})
    assert list(observed) == ["A", "B", "E", "Time"]
    np.testing.assert_allclose(changed["A"], 10 * np.exp(-0.5 * changed["Time"]), rtol=1e-4)
    np.testing.assert_allclose(observed["A"], 3 * np.exp(-0.5 * observed["Time"]), rtol=1e-4)


def test_a_knockout_removes_the_reactions_that_a_species_takes_part_in_but_not_those_it_modifies():
    steps = [Step.parse("A -> B: k * A"), Step.parse("C -> : k * C / (1 + B)")]
    lab = small_lab(write_model({"A": 1, "B": 2, "C": 3}, {"k": 1}, steps), actions=ALL_ACTIONS)
    table = run(lab, knockout(B=True, C=False))
    assert (set(table["A"]), set(table["B"])) == ({1}, {0})
    np.testing.assert_allclose(table["C"], 3 * np.exp(-table["Time"]), rtol=1e-4)
    assert run(lab)["B"].iloc[0] == 2


@pytest.mark.parametrize("remarks", [{"note": "baseline"}, {"species": ["A"]}, "none", None])
def test_observe_ignores_what_sets_no_species(remarks):
    lab, request = small_lab(), {"action": "observe", "meta_data": remarks}
    assert run(lab, request).equals(run(lab))
    assert lab.experiment_views(request, run(lab))[0].title == "Observation"


def test_a_submission_may_keep_its_fence():
    lab = small_lab()
    assert lab.score(f"```xml\n{lab.truth()}\n```\n") == lab.score(lab.truth())
    assert not lab.fits(f"```xml\n{write_model({'X': 1}, {'k': 1}, [Step.parse('X -> : k * X')])}```")


def test_knockouts_need_the_protocols_leave():
    with pytest.raises(ExperimentError, match="must be one of: observe, change_initial_concentration$"):
        run(small_lab(), knockout(A=True))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        *[(change(A=value), "finite number") for value in (np.nan, np.inf, -1, True, 10**400, "1", None, [1], {})],
        (change(E=1), "boundary"),
        (change(k=1), "unknown species 'k'"),
        (change(a=1), "did you mean 'A'"),
        (knockout(A=1), "true or false"),
        ({}, "action"),
        ({"action": ["observe"]}, "action"),
        ({"action": "observe", "meta_data": {"A": 1}}, "cannot set a species"),
        ({"action": "change_initial_concentration", "A": 1}, "meta_data"),
        ({"action": "change_initial_concentration", "meta_data": [["A", 1]]}, "meta_data"),
    ],
    ids=range(18),
)
def test_a_bad_request_says_why(bad, cause):
    with pytest.raises(ExperimentError, match=cause):
        run(small_lab(actions=ALL_ACTIONS), bad)


_VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), st.lists)


@given(st.sampled_from(ALL_ACTIONS) | _VALUES, st.dictionaries(st.sampled_from("ABEk"), _VALUES) | _VALUES)
def test_any_request_gives_data_or_an_experiment_error(action, meta_data):
    try:
        table = run(small_lab(actions=ALL_ACTIONS), {"action": action, "meta_data": meta_data})
    except ExperimentError as error:
        assert "CVODE" not in str(error)
    else:
        assert table.shape == (201, 4)


def test_a_solver_failure_tells_nothing():
    lab = small_lab(write_model({"A": 0.1}, {"secret": 1}, [Step.parse("-> A: secret * A * A")]))
    with pytest.raises(ExperimentError, match="^the system could not be run under these conditions; try others$"):
        run(lab, change(A=100))


def test_noise_is_seeded_relative_and_spares_time_and_scores():
    lab, exact = small_lab(steps=2000, noise=0.05), run(small_lab(steps=2000))
    assert run(lab).equals(run(lab)) and not run(lab).equals(run(lab, seed=1))
    assert run(lab)["Time"].equals(exact["Time"])
    ratios = (run(lab) / exact).iloc[:, :-1].to_numpy()
    assert (ratios.mean(), ratios.std()) == pytest.approx((1, 0.05), abs=0.003)
    assert lab.score(DECAY)["ste"] == 0


def test_fewer_time_points_change_experiments_and_the_helper_but_not_scores():
    lab = small_lab(time_points=5)
    assert run(lab)["Time"].tolist() == [0, 1, 2, 3, 4]
    assert helpers.namespace(**lab.helper_arguments())["simulate"](DECAY).equals(run(lab))
    assert lab.score(lab.do_nothing()) == small_lab().score(lab.do_nothing())
    assert len(run(small_lab(time_points=1000))) == 201


def test_a_long_oscillation_can_be_seen_at_two_time_points():
    steps = [Step.parse("-> X: k * X"), Step.parse("X -> Y: X * Y"), Step.parse("Y -> : Y")]
    lab = small_lab(write_model({"X": 2, "Y": 1}, {"k": 1}, steps), end=5000, steps=100, time_points=2)
    assert run(lab).shape == (2, 3)


def test_hidden_species_are_neither_measured_nor_changed_but_are_scored():
    lab = small_lab(hidden_species=0.9)
    (hidden,) = [one.id for one in lab.brief().species if not one.observed]
    assert hidden in "AB" and set(run(lab)) == {"A", "B", "E", "Time"} - {hidden}
    with pytest.raises(ExperimentError, match="hidden"):
        run(lab, change(**{hidden: 1}))
    scores, truth = lab.score(lab.do_nothing()), run(small_lab()).drop(columns=["Time", hidden])
    assert scores["ste"] == small_lab().score(lab.do_nothing())["ste"]
    start = truth.iloc[0]
    assert scores["ste_observed"] == pytest.approx(((truth - start).abs() / (truth + start)).mean(axis=None))
    assert f"account for them: {hidden}." in rendered(lab, "task")


def test_the_order_of_actions_changes_no_key():
    assert SciGymProtocol(actions=["change_initial_concentration", "observe"]).identity() == {}
    assert SciGymProtocol().extra_turns == 1
    with pytest.raises(UserError, match="must include 'observe'"):
        SciGymProtocol.parse({"actions": ["knockout_species"]}, "small")


def test_the_published_episode_gives_its_tables_and_its_score():
    demo = json.loads(reference_data("published/scigym-demo-episode.json").read_text())
    texts = (demo["truth_sbml_reconstructed"], demo["partial_sbml"], write_sedml(TimeCourse(end=920, steps=10_000)))
    lab = lab_of(dict(zip(("truth_xml", "partial", "truth_sedml"), texts, strict=True)))
    turns = [turn for turn in demo["turns"] if turn.get("request")]
    assert len(turns) == 4
    for turn in turns:
        assert lab.display(run(lab, turn["request"]), 40_000).split() == turn["observation"]["table_text"].split()
    assert round(lab.score(demo["submitted_sbml"])["ste"], 4) == 0.0465


@pytest.mark.parametrize("rows", [2, 50, 51, 75, 97])
def test_a_short_table_is_sampled_evenly(rows):
    lab = small_lab(end=rows - 1, steps=rows - 1)
    times = [float(line.split()[0]) for line in lab.display(run(lab), 40_000).splitlines()[1:] if line != "..."]
    assert (len(times), times[0], times[-1]) == (min(rows, 50), 0, rows - 1)
    assert np.diff(times).max() <= 2 and np.median(times) == pytest.approx((rows - 1) / 2, abs=1)


@pytest.mark.parametrize("text", ["", "truth.xml", DECAY[:-9], edited(DECAY, "<ci>k</ci>", "<ci>q</ci>")], ids=range(4))
def test_what_cannot_run_is_invalid_for_any_task(text):
    lab = small_lab()
    for judge in (lab.check, lab.score):
        with pytest.raises(InvalidSubmission):
            judge(text)
    assert lab.fits(text)


def test_a_submission_for_another_preparation_does_not_fit():
    content = real_systems()["BIOMD0000000027"]
    lab = lab_of(content)
    assert lab.fits(content["truth_xml"]) and lab.fits(edited(content["truth_xml"], "id_stcx", "renamed"))
    assert not lab.fits(edited(content["truth_xml"], "id_", "id_x"))


def rendered(lab, name, code=True, one_shot=False):
    return Templates(lab.prompts).render(name, brief=lab.brief(), protocol=lab.protocol, code=code, one_shot=one_shot)


@pytest.mark.parametrize("code", [True, False])
def test_the_prompts_example_submission_works(code):
    lab = small_lab()
    kind, example = re.search(r"```(python|xml)\n(.*?)```", rendered(lab, "system", code), re.DOTALL).groups()
    assert kind == ("python" if code else "xml")
    names = helpers.namespace(**lab.helper_arguments())
    if code:
        exec(example, names)
    else:
        reaction = edited(example, 'stoichiometry="1"', 'stoichiometry="1" constant="true"')
        additions = f"""<listOfParameters><parameter id="k1" value="1" constant="true"/></listOfParameters>
            <listOfReactions>{edited(reaction, "<reaction ", '<reaction fast="false" ')}</listOfReactions></model>"""
        names["final_sbml"] = edited(names["input_sbml_string"], "</model>", additions)
    assert lab.score(names["final_sbml"])["rpm_f1"] == 1


def test_prompts_offer_only_what_the_agent_may_do():
    assert "knockout_species" not in rendered(small_lab(), "system")
    assert "knockout_species" in rendered(small_lab(actions=ALL_ACTIONS), "system")
    assert "simulate(" not in rendered(small_lab(), "system", code=False)
    assert "observe" not in rendered(small_lab(), "system", code=False, one_shot=True)


def test_the_lab_loads_no_solver_and_its_helpers_no_truth():
    def loaded(module):
        code = f"import sys, drybench.labs.scigym.{module}; print(*sys.modules)"
        return set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())

    of_lab = loaded("lab")
    assert "drybench.labs.scigym.lab" in of_lab and not of_lab & {"libsbml", "roadrunner"}
    assert {name for name in loaded("helpers") if name.startswith("drybench.labs.scigym.")} == {SciGym.helpers}


def test_views_use_real_names_and_mark_hits_misses_and_false_additions():
    species = {"A": 1, "B": 2, "C": 3}
    truth = write_model(species, {"k": 1}, [Step.parse("A -> B: k * A * C"), Step.parse("B -> : B")])
    lab = small_lab(truth, info={"names": {"A": "glucose"}})
    (plot,) = lab.experiment_views(change(A=2), run(lab, change(A=2)))
    assert (plot.title, [trace.name for trace in plot.traces]) == ("Start with glucose = 2", ["glucose", "B", "C"])
    both, graph = lab.submission_views(write_model(species, {"k": 1}, [Step.parse("A -> B: A"), Step.parse("-> C: k")]))
    assert [trace.role for trace in both.traces] == ["truth"] * 3 + ["submission"] * 3
    assert [(edge.source, edge.target, edge.verdict) for edge in graph.edges] == [
        ("A", "reaction 1", "hit"),
        ("reaction 1", "B", "hit"),
        ("C", "reaction 1", "miss"),
        ("B", "reaction 2", "miss"),
        ("reaction 3", "C", "false"),
    ]


def tasks(count, **info):
    return [Task(str(number), {}, {"origin": "published", "split": "small"} | info) for number in range(count)]


def test_published_rows_say_how_the_run_differs():
    def caveat(tasks, **protocol):
        return SciGym.published(tasks, SciGymProtocol(**protocol))[0].caveat

    same = caveat(tasks(137, hub_files=True))
    assert not re.search("Hub|protocol|cover", same)
    assert "not the Hub's own files" in caveat(tasks(137))
    assert "all 137 tasks of the split, and ours 10" in caveat(tasks(10, hub_files=True))
    assert "max_iterations is 5 here and 20 there" in caveat(tasks(137), max_iterations=5)
    assert not SciGym.published(tasks(3, origin="generated"), SciGymProtocol())


def test_published_figures_are_those_of_their_sources():
    table = pd.read_csv(reference_data("published/scigym.csv"))
    quoted = set(table[["split", "model", "metric", "value"]].itertuples(index=False, name=None))
    for split, count in (("small", 11), ("large", 3)):
        rows = SciGym.published(tasks(1, split=split), SciGymProtocol(actions=ALL_ACTIONS))
        assert len(rows) == count
        assert {(split, row.agent.split()[0], *score) for row in rows for score in row.scores.items()} <= quoted
