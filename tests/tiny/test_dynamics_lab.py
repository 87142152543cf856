import json
import re

import pandas as pd
import pytest
from support.needs import reference_data

from drybench.discovery.sequences.objects import encode
from drybench.discovery.sequences.properties import Pairing
from drybench.errors import ExperimentError, InvalidSubmission
from drybench.labs.open_lab import OpenLab
from drybench.labs.templates import Templates
from drybench.sandbox.confined import Limits

DRIVING = ["gc_content", "palindrome_score"]
START = "GATTACAGGC" * 3


@pytest.fixture(scope="module")
def dynamics(benches):
    return benches("tiny-dynamics")["dynamics"]


@pytest.fixture(scope="module")
def evolution(benches):
    return benches("tiny-evolution")["evolution"]


def claim(*points, driving=DRIVING):
    attractors = [dict(zip(driving, point, strict=True)) for point in points]
    return json.dumps({"driving": driving, "attractors": attractors})


def test_a_path_of_30_letters_has_upstreams_steps_on_the_right_scale(dynamics):
    table = pd.read_csv(reference_data("tinylabs/reference.csv"))
    for row in table[table["length"] == 30].tail(3).itertuples():
        path = OpenLab(dynamics, 0).experiment({"sequence": row.sequence, "steps": 15, "measurables": DRIVING[::-1]})
        assert list(path) == ["step", "sequence", "palindrome_score", "gc_content"]
        assert path["sequence"][[0, 1, 15]].tolist() == [row.sequence, row.step1_spec, row.step15_spec]
        assert path.loc[0, DRIVING].tolist() == pytest.approx([row.gc, row.pal], abs=5e-4)


def test_the_two_protocols(dynamics, evolution):
    plain, hinted = OpenLab(dynamics, 0), OpenLab(evolution, 0)
    assert (plain.budget, plain.brief.attractor_count, len(plain.brief.measurables)) == (5, None, 4)
    assert (hinted.budget, hinted.brief.attractor_count, len(hinted.brief.measurables)) == (8, 2, 3)
    assert Pairing()(encode(hinted.brief.palindromes)).tolist() == [1, 1, 1]
    assert len(hinted.experiment({"sequence": hinted.brief.palindromes[0]})) == 16
    with pytest.raises(ExperimentError, match="'steps' must be 15, but is 3"):
        hinted.experiment({"sequence": START[:10], "steps": 3})


def test_length_rounds_and_hints_are_settings(benches):
    lab = OpenLab(benches("tiny-dynamics", length=12, rounds=2, hints=True)["dynamics"], 0)
    assert (lab.brief.length, lab.budget, lab.protocol.max_iterations, lab.brief.attractor_count) == (12, 2, 2, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sequence": START[:10]}, "length is 10, but must be 30"),
        ({"sequence": "N" + START[1:]}, "'N' at position 0"),
        ({"measurables": ["gc_content", "entropy"]}, "'entropy'; did you mean 'entropy_score'"),
        ({"measurables": [["gc_content"]]}, "unknown measurable"),
        ({"measurables": []}, "one or more"),
        ({"steps": 21}, "from 1 to 20, but is 21"),
        ({"steps": 2.5}, "but is 2.5"),
        ({"steps": None}, "but is missing"),
        ({"step": 3}, "did you mean 'steps'"),
    ],
)
def test_a_bad_request_is_named(dynamics, change, message):
    with pytest.raises(ExperimentError, match=message):
        OpenLab(dynamics, 0).experiment({"sequence": START, "steps": 3} | change)


@pytest.mark.parametrize(
    ("submission", "expected"),
    [
        (claim((0.4, 0.35), (0.7, 0.7)), (1, 1, 1)),
        (claim((0.2, 0.4), (0.8, 0.8), driving=DRIVING[::-1]), (1, 1, 1)),
        (claim((0.4, 0.36), (0.7, 0.7)), (0, 1, 1 / 2)),
        (claim((0.4, 0.2)), (0, 1, 2 / 3)),
        (claim((0.4, 0.2), (0.41, 0.2), (0.8, 0.8)), (0, 1, 4 / 5)),
        (claim((0.4, 0.2, 0), (0.8, 0.8, 0), driving=[*DRIVING, "entropy_score"]), (0, 4 / 5, 1)),
        (claim((0.4,), (0.8,), driving=DRIVING[:1]), (0, 2 / 3, 0)),
        (claim(driving=[]), (0, 0, 0)),
        (f"```json\n{claim((0.4, 0.2), (0.8, 0.8))}\n```", (1, 1, 1)),
        (f"```python\ndriving = {DRIVING[::-1]}\nattractors = [(0.2, 0.4), (0.8, 0.8)]\n```", (1, 1, 1)),
    ],
    ids=range(10),
)
def test_drivers_and_attractors_are_matched(dynamics, submission, expected):
    scores = dynamics.score(submission)
    assert (scores["solved"], scores["driving_f1"], scores["attractor_f1"]) == pytest.approx(expected)
    assert scores["step_error"] == 1


def test_each_truth_is_perfect(dynamics, benches):
    for bench in [dynamics, *benches("tiny-evolution", source="generated", count=3).values()]:
        assert bench.score(bench.lab.truth()) == {"solved": 1, "driving_f1": 1, "attractor_f1": 1, "step_error": 0}


def test_a_step_rule_is_scored_by_where_it_ends(evolution):
    def scores(body):
        answer = json.loads(claim((0.4, 0.2), (0.8, 0.8)))
        return evolution.score(f"driving = {DRIVING}\nattractors = {answer['attractors']}\ndef step(s): return {body}")

    high, low = "'GGCGAAGGCC'", "'GGAAGAAAAC'"
    both = scores(f"{high} if gc_content(s) * 2 + palindrome_score(s) * 3 > 2.7 else {low}")["step_error"]
    assert both < 0.7 < scores(low)["step_error"]  # half of the starts lie in the rare basin
    assert scores("s[1:]") == {"solved": 1, "driving_f1": 1, "attractor_f1": 1, "step_error": 1}


@pytest.mark.parametrize(
    ("submission", "message"),
    [
        ("{driving: []}", "not valid JSON"),
        ("driving = ['gc_content']", "attractors: Field required"),
        ("driving = [gc_content]\nattractors = []", "not a function"),
        (claim(driving=["gc"]), "unknown measurable 'gc'"),
        (claim(driving=["gc_content"] * 2), "twice"),
        (claim((float("nan"), 0)), "finite"),
        ('{"driving": ["gc_content"], "attractors": [{}]}', "attractor 1 has no coordinate for gc_content"),
        ('{"driving": [], "attractors": [], "operators": [{"kind": "directed"}]}', "needs a driving measurable"),
    ],
    ids=range(8),
)
def test_junk_is_invalid_with_its_cause(dynamics, submission, message):
    with pytest.raises(InvalidSubmission, match=message):
        dynamics.check(submission)


def test_pages_plot_paths_with_true_and_claimed_attractors(evolution):
    traces = {trace.role: trace for trace in evolution.lab.submission_views(claim((0.1, 0.9)))[0].traces}
    assert (traces["truth"].x, traces["truth"].y) == ([0.8, 0.4], [0.8, 0.2])
    assert (traces["submission"].x, traces["submission"].y) == ([0.1], [0.9])
    request = {"sequence": START[:10]}
    path = OpenLab(evolution, 0).experiment(request)
    assert evolution.lab.experiment_views(request, path)[0].traces[0].y == path["palindrome_score"].tolist()


def test_published_rows_quote_the_rubric_and_only_for_its_protocol(dynamics):
    table = pd.read_csv(reference_data("published/tinylabs.csv"))
    rows = {row.agent: row for row in dynamics.lab.published([dynamics.task], dynamics.protocol)}
    marks = table[table["setting"] == "dynamics/no_hints"]
    assert len(marks) == 15
    for mark in marks.itertuples():
        assert f"{mark.metric.split('_')[1]} {mark.value:g}" in rows[mark.model.split()[0]].caveat
    assert not dynamics.lab.published([dynamics.task], dynamics.protocol.model_copy(update={"hints": True}))


@pytest.mark.parametrize("name", ["tiny-properties", "tiny-dynamics", "tiny-evolution"])
def test_every_example_in_the_prompts_works(benches, name):
    lab = OpenLab(next(iter(benches(name, length=13, hints=True).values())), 0)
    prompts = Templates(lab.prompts, brief=lab.brief, protocol=lab.protocol, code=True, one_shot=False)
    examples = re.findall(r"```json\n(.*?)```", prompts.render("system"), re.DOTALL)
    assert examples
    assert all(len(lab.experiment(json.loads(example))) >= 10 for example in examples)
    assert "Hints" in prompts.render("task")


def test_an_agents_code_can_call_the_measurables(dynamics):
    path = OpenLab(dynamics, 0).experiment({"sequence": START, "steps": 1})
    names = list(path)[2:]
    with dynamics.sandboxes.open(Limits(), [(dynamics.lab.helpers, dynamics.lab.helper_arguments())]) as sandbox:
        run = sandbox.run(f"found = [f({START!r}) for f in ({', '.join(names)})]", result="found")
    assert run.value == pytest.approx(path.loc[0, names].tolist(), abs=5e-4)
