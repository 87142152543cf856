import json

import pandas as pd
import pytest
from support.needs import reference_data

from drybench.errors import ExperimentError, InvalidSubmission
from drybench.labs.open_lab import OpenLab
from drybench.labs.tiny import python_rules

PERFECT = {"solved": 1, "pass_at_3": 1, "r2": 1, "accuracy": 1}
GC = "(s.count('G') + s.count('C')) / len(s)"
TEN = ["GATTACAGGC"] * 10


@pytest.fixture(scope="module")
def report(benches):
    return benches("tiny-properties")


def test_a_query_shows_three_decimals(report):
    lab = OpenLab(report["alternation_k1_L10"], 0)
    observation = lab.experiment({"query": [" gattacaggc", "AAAAAAAAAA", *TEN[2:]]})
    assert lab.display(observation).splitlines()[:3] == ["sequence value", "GATTACAGGC 0.778", "AAAAAAAAAA 0"]
    assert (lab.spent, lab.budget) == (1, 6)


def test_a_sample_says_when_its_target_is_out_of_reach(report):
    lab = OpenLab(report["weighted_count"], 0)
    missed, hit = lab.experiment({"sample": 1}), lab.experiment({"sample": 0.3})
    assert missed["value"].tolist() == [0.588] * 10
    assert "nearest reachable" in lab.display(missed)
    assert hit["value"].between(0.2, 0.4).all()
    assert "nearest" not in lab.display(hit)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"query": [*TEN[1:], "GATTACAGGU"]}, "sequence 10 .*'U' at position 9"),
        ({"query": ["GATT", *TEN[1:]]}, "sequence 1 .*length is 4, but must be 10"),
        ({"query": [7, *TEN[1:]]}, "must be text"),
        ({"query": TEN[1:]}, "exactly 10 sequences, not 9"),
        ({"sample": 1.5}, "from 0 to 1, not 1.5"),
        ({"sample": True}, "not True"),
        ({"sample": 0.5, "query": TEN}, "either"),
        ({"sampel": 0.5}, "did you mean 'sample'"),
    ],
)
def test_a_bad_request_is_named_and_free(report, request_, message):
    lab = OpenLab(report["gc"], 0)
    with pytest.raises(ExperimentError, match=message):
        lab.experiment(request_)
    assert lab.spent == 0


def test_each_truth_is_perfect_and_no_answer_is_not(report, benches):
    for bench in [*report.values(), *benches("tiny-properties", source="generated", count=9, length=8).values()]:
        assert bench.score(bench.lab.truth()) == pytest.approx(PERFECT), bench.task.id
    scores = report["gc"].score(report["gc"].lab.do_nothing())
    assert (scores["solved"], scores["r2"]) == (0, 0)


def test_solved_needs_a_rule_within_the_tolerance(report):
    assert report["gc"].score(f"def rule(s): return {GC} + 0.004")["solved"] == 1
    scores = report["gc"].score(f"def rule(s): return {GC} + 0.006")
    assert (scores["solved"], scores["accuracy"]) == (0, 0)
    assert scores["r2"] > 0.99


def test_a_runner_up_counts_only_for_pass_at_3(report):
    scores = report["gc"].score(f"rule = len\ndef rule_2(s): return 1 / 0\ndef rule_3(s): return {GC}")
    assert scores == {"solved": 0, "pass_at_3": 1, "r2": 0, "accuracy": 0}


def test_the_common_value_of_a_motif_does_not_pass(benches):
    scores = benches("tiny-properties", source="classic")["motif"].score("def rule(s): return 0")
    assert scores["accuracy"] < 0.65  # 88% of uniform sequences lack the motif


def test_a_rule_that_fails_on_rare_sequences_is_wrong_only_there(report):
    scores = report["gc"].score(f"def rule(s): return {GC} if {GC} else None")
    assert scores["accuracy"] == pytest.approx(1 - 1 / 22, abs=0.003)


@pytest.mark.parametrize(
    ("submission", "message"),
    [
        ("It is the GC content.", "SyntaxError"),
        ("", r"define a function rule\(sequence\)"),
        ("def rule(s):\n    return s[99]", r"IndexError.*line 2"),
        ("def rule(s): return '0.5'", "not a finite number"),
        ("def rule(s): return float('nan')", "not a finite number"),
        ("def rule(s): return [0.5]", "TypeError"),
        ("raise SystemExit", "SystemExit"),
        ("#" * 100_001, "at most 100,000 characters"),
    ],
    ids=range(8),
)
def test_junk_is_invalid_with_its_cause(report, submission, message):
    with pytest.raises(InvalidSubmission, match=message):
        report["gc"].score(submission)


def test_a_loop_spoils_only_its_own_rule(report, monkeypatch):
    monkeypatch.setattr(python_rules, "CPU_SECONDS", 0.3)
    with pytest.raises(InvalidSubmission, match="stopped"):
        report["gc"].check("def rule(s):\n    while True: pass")
    assert report["gc"].score(f"def rule(s): return {GC}\ndef rule_2(s):\n    while True: pass")["solved"] == 1


def test_a_random_rule_scores_the_same_each_time(report):
    draws = "random.random() + random.Random().random() + np.random.rand() + np.random.default_rng().random()"
    submission = f"import random, numpy as np\ndef rule(s): return {GC} + ({draws} - 2) / 50"
    first = report["gc"].score(submission)
    assert 0 < first["accuracy"] < 1
    assert report["gc"].score(submission) == first


@pytest.mark.parametrize("length", [10, 14])
def test_predictions_are_for_sequences_that_no_experiment_shows(benches, length):
    bench = benches("tiny-properties", answer="predictions", length=length, tolerance=0)["hamming"]
    lab = OpenLab(bench, 0)
    held_out = lab.brief.held_out
    assert len(set(held_out)) == 50
    assert not set(lab.experiment({"sample": 0})["sequence"]) & set(held_out)
    with pytest.raises(ExperimentError, match="to predict"):
        lab.experiment({"query": held_out[:10]})
    assert bench.score(bench.lab.truth()) == PERFECT
    assert bench.score(lab.do_nothing())["solved"] == 0
    with pytest.raises(InvalidSubmission, match=held_out[0]):
        bench.score(json.dumps(dict.fromkeys(held_out[1:], 0.5)))


def test_the_page_plots_prediction_against_truth(report):
    trace = report["gc"].lab.submission_views(f"def rule(s): return {GC} / 2")[-1].traces[0]
    assert trace.x == pytest.approx([count / 10 for count in range(11)])
    assert trace.y == pytest.approx([count / 20 for count in range(11)])


def test_published_rows_are_those_of_the_report(report):
    table = pd.read_csv(reference_data("published/tinylabs.csv"))
    table = table[table["setting"].str.startswith("properties/")]
    lab = report["gc"].lab
    rows = lab.published([bench.task for bench in report.values()], lab.protocol)
    assert all("by eye" in row.caveat for row in rows)
    quoted = {(row.agent, f"properties/{row.tier}"): row.scores["pass_at_3"] for row in rows if row.tier}
    assert quoted == table.set_index(["model", "setting"])["value"].to_dict()
    assert [row.scores["pass_at_3"] for row in rows if not row.tier] == [1.5 / 7, 5 / 7]
    assert [row.tier for row in lab.published([report["gc"].task], lab.protocol)] == ["gc", "gc"]


def test_scoring_leaves_nothing_for_the_next_submission(report):
    remembering = "import math\nmath.runs = getattr(math, 'runs', 0) + 1\ndef rule(s): return math.runs / 10"
    assert report["gc"].score(remembering) == report["gc"].score(remembering)


@pytest.mark.parametrize("answer", ["rule", "predictions"])
def test_a_submission_may_keep_its_fence(benches, answer):
    bench = benches("tiny-properties", length=6, answer=answer)["gc"]
    assert bench.score(f"```\n{bench.lab.truth()}\n```\n")["solved"] == 1
