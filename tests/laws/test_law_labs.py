"""Queries, settings, metrics and generated tasks of `chem` and `newton`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.needs import reference_data

from drybench.api import load_benchmark
from drybench.errors import ExperimentError, InvalidSubmission, UserError
from drybench.hashing import digest
from drybench.labs.laws.metrics import numeric_scores
from drybench.labs.laws.public import as_request, points_at
from drybench.labs.registry import lab_type
from drybench.labs.task_files import write_tasks

QUERY = {"C_A": 10, "C_I": 1, "C_B": 1, "C_P": 1, "Enz": 0.1, "T": 310, "pH": 7}


def one_task(lab, task, **keys):
    benchmark = load_benchmark(lab, tasks=[task], **keys)
    return benchmark.open(benchmark.tasks[0]), benchmark.bench(benchmark.tasks[0]).lab


def enzyme(**keys):
    return one_task("chem", "c0_michaelis_menten", **keys)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (QUERY, "an experiment is"),
        ({"queries": []}, "an experiment is"),
        ({"queries": [QUERY], "noise": 0}, "no other key"),
        ({"queries": [QUERY] * 6}, "at most 5 queries"),
        ({"queries": [QUERY, 3]}, "query 2 must be an object"),
        ({"queries": [{"C_A": 1}]}, "lacks a value for C_I, C_B"),
        ({"queries": [QUERY | {"ph": 7}]}, "did you mean 'pH'"),
        *(
            ({"queries": [QUERY | {"C_A": value}]}, "C_A must be a number from 0.01 to 100")
            for value in (0, 100.001, 10**400, "1", True, None, [1])
        ),
    ],
)
def test_a_bad_request_says_what_to_change_and_costs_nothing(request_, message):
    lab, _ = enzyme()
    with pytest.raises(ExperimentError, match=message):
        lab.experiment(request_)
    assert lab.remaining == 60


def test_each_query_takes_one_from_the_budget():
    lab, _ = enzyme(budget=7)
    assert lab.experiment({"queries": [QUERY | {"C_A": 100.00000000000004}] * 5})["C_A"].tolist() == [100] * 5
    with pytest.raises(ExperimentError, match="2 of 7 remain"):
        lab.experiment({"queries": [QUERY] * 3})


@pytest.mark.parametrize(
    ("lab", "keys", "expected"),
    [
        ("chem", {}, (60, 5, 26)),
        ("chem", {"budget": 100, "batch_size": 3}, (100, 3, 70)),
        ("chem", {"max_iterations": 20}, (60, 5, 20)),
        ("grn", {}, (20, 5, 10)),
        ("newton", {}, (20, 4, 12)),
        ("newton", {"budget": 50}, (50, 10, 12)),
        ("newton", {"protocol": "native"}, (200, 20, 22)),
        ("newton", {"protocol": "native", "budget": 20, "batch_size": 5}, (20, 5, 10)),
    ],
)
def test_the_turns_suffice_for_the_budget(lab, keys, expected):
    protocol = lab_type(lab).protocol_type.parse(keys, lab)
    for each in (protocol, type(protocol).parse(protocol.identity(), lab)):
        assert (each.budget, each.batch_size, each.max_iterations) == expected


@pytest.mark.parametrize("name", ["chem", "grn", "newton"])
def test_noise_is_drawn_for_each_query_and_output(name):
    tables = []
    for noise in (0, 0.05):
        benchmark = load_benchmark(name, noise=noise, budget=1000, batch_size=1000)
        lab = benchmark.open(benchmark.tasks[0])
        tables.append(lab.experiment({"queries": lab.brief.example["queries"] * 1000}))
    outputs = [output.name for output in lab.brief.outputs if tables[0][output.name].iloc[0]]
    errors = tables[1][outputs] / tables[0][outputs] - 1
    assert_allclose(errors.std(), 0.05, rtol=0.1)
    assert_allclose(errors.corr(), np.eye(len(outputs)), atol=0.15)
    pd.testing.assert_frame_equal(*(table[list(lab.brief.input_names)] for table in tables))


def test_noise_has_a_floor_and_leaves_times_alone():
    lab, _ = one_task("newton", "m1_coulomb_force__easy__v0__simple", protocol="native", noise=0.01)
    observed = lab.experiment(lab.brief.example)
    assert_allclose(observed["time"], np.arange(20) * 0.01)
    assert 0 < abs(observed["velocity"][0]) < 1e-11


def test_only_the_native_protocol_lets_a_query_leave_the_range():
    request = {"queries": [{"mass1": 1e6, "mass2": 1, "distance": 0}, {"mass1": 1e6, "mass2": 1, "distance": 100}]}
    with pytest.raises(ExperimentError, match="from 1 to 1000"):
        one_task("newton", "m0_gravity__easy__v0")[0].experiment(request)
    observed = one_task("newton", "m0_gravity__easy__v0", protocol="native")[0].experiment(request)
    assert_allclose(observed["force"], [np.nan, 0.06674])


@pytest.mark.filterwarnings("error")
def test_every_system_answers_any_allowed_query_or_says_why_not():
    benchmark = load_benchmark("newton", protocol="native", noise=0.01, tiers=["hard"])
    rng = np.random.default_rng(0)
    for task in (task for task in benchmark.tasks if "v2" in task.id):
        lab = benchmark.open(task)
        observed = lab.experiment(lab.brief.example)
        assert list(observed) == [*lab.brief.input_names, *(output.name for output in lab.brief.outputs)]
        assert observed.notna().all(axis=None), task.id
        for _ in range(4):
            query = {entry.name: rng.choice([*entry.limits, entry.low, entry.high]) for entry in lab.brief.inputs}
            try:
                assert not np.isinf(lab.experiment({"queries": [query]})).any(axis=None)
            except ExperimentError as error:
                assert str(error).startswith(("time_step must", "bandwidth must"))


def test_each_series_of_a_full_batch_is_shown_whole_and_drawn_apart():
    lab, hidden = one_task("newton", "m0_gravity__easy__v0__complex", protocol="native")
    request = {"queries": [{"mass1": 500, "mass2": 20, "distance": 4, "initial_velocity": 0.1}] * 20}
    observed = lab.experiment(request)
    text = lab.display(observed)
    assert (text.count("mass1 = 500"), text.count("\n1.9 "), text.count("...")) == (20, 20, 0)
    assert len(lab.display(observed, 2000)) <= 2000
    assert [len(plot.traces) for plot in hidden.experiment_views(request, observed)] == [20] * 4


def test_the_random_heat_systems_follow_their_description():
    request = {"queries": [{"m": 2, "c": 500, "delta_T": 100}] * 20}
    power = 100 * 100**2.5
    split = one_task("newton", "m11_heat_transfer__easy__v0__simple", protocol="native")[0].experiment(request)
    kept = split[["P_cond", "P_conv", "P_rad"]].sum(axis=1) / power
    assert kept.between(0.78, 0.82).all() and kept.nunique() == 20
    bulbs = one_task("newton", "m11_heat_transfer__easy__v0__complex", protocol="native")[0].experiment(request)
    assert bulbs["light_bulbs"].between(0, 0.3 * 0.82 * power).all() and (bulbs["light_bulbs"] % 1 == 0).all()
    assert bulbs["light_bulbs"].max() > 0.1 * power


@pytest.mark.parametrize(
    ("text", "message"),
    [("Vmax*C_A/(Km + C_A)", "no value for Vmax, Km"), ("5*Enz*CA", "did you mean 'C_A'"), ("9**9**9", "too large")],
)
def test_a_bad_formula_says_what_to_change(text, message):
    with pytest.raises(InvalidSubmission, match=message):
        enzyme()[0].check(text)


def test_rmsle_is_the_papers():
    points = pd.read_parquet(reference_data("activescibench/chem-test-inputs.parquet"))
    true = 5 * points["Enz"] * points["C_A"] / (1 + points["C_A"])
    scores = enzyme()[1].score("5.2*Enz*C_A/(1 + C_A)")
    expected = np.sqrt(np.mean((np.log1p(1.04 * true) - np.log1p(true)) ** 2))
    assert scores == pytest.approx(
        {"symbolic": 1, "exact": 0, "exact_05": 1, "rmsle": expected, "log_error": np.log10(1.04)}
    )


def test_the_background_is_scored_only_if_asked():
    plain, measured = enzyme()[1], enzyme(score_background=True)[1]
    assert plain.score(measured.truth())["rmsle"] > 0.01
    assert measured.score(measured.truth())["rmsle"] == 0
    assert plain.score(measured.truth())["symbolic"] == measured.score(plain.truth())["symbolic"] == 1


def test_the_scale_free_error_sees_what_rmsle_misses():
    scores = one_task("newton", "m1_coulomb_force__easy__v1")[1].score("0")
    assert (scores["exact"], scores["log_error"]) == (1, 3)


def test_one_failed_prediction_is_not_exact():
    true = np.full(5000, 1e-9)
    scores = numeric_scores(np.append(true[1:], np.nan), true)
    assert (scores["exact"], scores["exact_05"]) == (0, 0)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.floats(), st.floats(allow_nan=False, allow_infinity=False))
def test_scores_are_finite_and_failing_never_beats_doing_nothing(predicted, true):
    scores, failed, nothing = (numeric_scores(np.array([p]), np.array([true])) for p in (predicted, np.nan, 0.0))
    assert all(np.isfinite(value) and value >= 0 for value in scores.values())
    assert failed["rmsle"] > nothing["rmsle"] and failed["log_error"] == 3 >= scores["log_error"]


@pytest.mark.parametrize(
    ("lab", "keys", "message"),
    [
        ("chem", {"source": "generate"}, "did you mean 'generated'"),
        ("chem", {"tiers": ["twisted"]}, "unknown tier"),
        ("chem", {"count": 5}, "'count' does not apply"),
        ("chem", {"source": "generated", "repaired": True}, "'repaired' does not apply"),
        ("grn", {"genes": 7}, "'genes' does not apply"),
        ("grn", {"source": "generated", "genes": 11}, "genes"),
        ("newton", {"systems": ["hard"]}, "vanilla"),
    ],
)
def test_a_bad_source_is_refused(lab, keys, message):
    with pytest.raises(UserError, match=message):
        load_benchmark(lab, **keys)


@pytest.mark.parametrize(
    ("lab", "published", "generated"),
    [("chem", "6c409261", "8bbaa672"), ("grn", "85c5c212", "4fe984e3"), ("newton", "8724cab6", "b312758c")],
)
def test_tasks_are_the_same_on_every_machine_and_in_a_file(lab, published, generated, tmp_path):
    tasks = load_benchmark(lab, source="generated", count=6, seed=1).tasks
    assert digest([task.hash for task in load_benchmark(lab).tasks])[:8] == published
    assert digest([task.hash for task in tasks])[:8] == generated
    assert load_benchmark(lab, source="generated", count=2, seed=1).tasks == tasks[:2]
    assert load_benchmark(lab, source="generated", count=1, seed=2).tasks[0].hash != tasks[0].hash
    write_tasks(tmp_path / "tasks.parquet", lab, tasks)
    stored = load_benchmark(lab, source=str(tmp_path / "tasks.parquet"))
    assert stored.tasks == tasks
    assert stored.score(tasks[0], stored.bench(tasks[0]).lab.truth())[lab_type(lab).metrics[0].name] == 1


@pytest.mark.parametrize("lab", ["chem", "newton"])
def test_a_generated_law_is_measured_as_it_is_scored_and_is_no_published_one(lab):
    known = load_benchmark(lab)
    known = [known.bench(task).lab.law.formula for task in known.tasks]
    benchmark = load_benchmark(lab, source="generated", count=12, batch_size=20)
    for task in benchmark.tasks:
        opened = benchmark.open(task)
        brief = opened.brief
        points = points_at(brief.inputs, np.random.default_rng(0).random((20, len(brief.inputs))))
        truth = brief.parse(benchmark.bench(task).lab.truth())
        observed = opened.experiment(as_request(points))[brief.target.name]
        assert_allclose(observed.dropna(), truth.evaluate(points)[observed.notna()], rtol=1e-12)
        assert observed.notna().sum() > 4
        assert task.content["formula"] not in map(str, known)


@pytest.mark.parametrize(("lab", "keys"), [("chem", {}), ("grn", {}), ("newton", {"protocol": "native"})])
def test_a_brief_tells_nothing_but_the_topic_and_the_system(lab, keys):
    benchmark = load_benchmark(lab, **keys)
    briefs = {}
    for task in benchmark.tasks:
        brief = benchmark.open(task).brief
        assert briefs.setdefault((task.info.get("topic"), task.info.get("system")), brief) == brief


def test_published_rows_stand_only_beside_the_published_tasks():
    def rows(lab, **keys):
        benchmark = load_benchmark(lab, **keys)
        return {(row.agent, row.tier): row for row in lab_type(lab).published(benchmark.tasks, benchmark.protocol)}

    best = "LLM-AutoSciLab (GPT-4o-mini)"
    assert rows("chem")[best, None].scores["symbolic"] == pytest.approx(0.351, abs=5e-4)
    assert rows("grn")[best, None].scores["edge_f1"] == pytest.approx(0.725, abs=5e-4)
    assert rows("newton")[best, "hard"].scores == {"symbolic": 0.514, "exact": 0.667, "rmsle": 0.404}
    assert rows("newton", protocol="native")["GPT-5", None].scores["symbolic"] == 0.759
    assert rows("newton", protocol="native", systems=["complex"])["GPT-5", "hard"].scores["symbolic"] == 0.403
    assert all(row.caveat for lab in ("chem", "grn", "newton") for row in rows(lab).values())
    assert {tier for _, tier in rows("chem", tiers=["easy"])} == {"easy"}
    assert not rows("chem", noise=0.01) and not rows("chem", repaired=True) and not rows("grn", budget=10)
    assert not rows("newton", source="generated", count=1)


@pytest.mark.parametrize("text", ["0", "nan", "-Enz", "5*Enz*C_A/(1 + C_A)", "exp(T**3)"])
def test_any_submission_can_be_drawn(text):
    plot, true, submitted = enzyme()[1].submission_views(text)
    assert np.isfinite([*plot.traces[0].x, *plot.traces[0].y]).all()
    assert not plot.log_y or min(plot.traces[0].y) > 0
    assert (true.text, submitted.text) == ("r0 = 5*Enz*C_A/(1 + C_A)", f"r0 = {text}")
