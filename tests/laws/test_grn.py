import contextlib
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from drybench.api import load_benchmark
from drybench.errors import InvalidSubmission
from drybench.labs.grn.graph_text import read_graph
from drybench.labs.grn.public import multiplier
from drybench.labs.laws.public import as_request, points_at

NODES = ("signal", "A", "B", "C", "R")


@pytest.fixture(scope="module")
def labs():
    benchmark = load_benchmark("grn")
    return [benchmark.bench(task).lab for task in benchmark.tasks]


@pytest.mark.parametrize(
    "text",
    [
        '{"edges": [{"source": "signal", "target": "A", "sign": 1}, {"source": "A", "target": "B", "sign": -1}]}',
        '[{"src": "Signal", "dst": "a", "sign": "+"}, {"From": "A", "To": "B", "type": "Repression"}]',
        '{"why": "x", "graph": {"nodes": ["A"], "edges": [["signal", "A", "+1"], ["A", "B", -0.7]]}}',
        "edges = [('signal', 'A', +1), ('A', 'B', -1), ('A', 'B', -1),]  # twice",
        '{"signal": {"A": 1, "B": 0}, "A": {"B": -1}, "B": {}}',
        'Here:\n```json\n["signal -> A", "A -| B"]\n```',
        "signal -> A -| B",
        "signal → A, A ⊣ B",
        "\ufeffEdges:\r\n- signal --> A (+)\r\n\r\n- A --> B (−)\r\n",
        "1. signal activates A\n2. A represses B.",
        "Signal Activates A, A INHIBITS B",
        "signal -> A (activates)\nA -> B (inhibits)",
        "signal ⟶ A: activates, A ⊣ B: represses",
        "signal,A,activates\nA,B,represses",
        "| signal | A | activates |\n| A | B | represses |",
        "(signal, A, +1)\n(A, B, -1)",
        "edges = [\n  (signal, A, +), (A, B, -),\n]",
        "signal -> A: 1; A -> B: inhibition",
        "signal->A, sign=1\nA->B, sign=-1",
        "source,target,sign\nsignal,A,1\nA,B,-1",
        "| Source | Target | Sign |\n|---|---|---|\n| signal | A | + |\n| A | B | - |",
    ],
)
def test_a_graph_is_read_however_it_is_written(text):
    assert read_graph(text, NODES) == {("signal", "A", 1), ("A", "B", -1)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no edges"),
        ("no idea", "cannot read"),
        ("Edges:\n# none found", "no edges"),
        ("A ->", "cannot read"),
        ("(A, B, 1) and (B, C)", "cannot read"),
        ("A -| B (activates)", "both signs"),
        ("A -> B -> C (-)", "cannot read"),
        ('{"edges": [', "not valid JSON"),
        ('{"motif": "chain"}', "no list of edges"),
        ("{}", "no list of edges"),
        ('[["A", "B"]]', "needs a source, a target and a sign"),
        ('[["A", "B", 0]]', "sign must be"),
        ('[["A", "B", NaN]]', "sign must be"),
        ("sigal -> A", "did you mean 'signal'"),
        ("A -> signal", "no parents"),
        ("A -| A", "cannot regulate"),
        ("A -> B; A -| B", "both signs"),
        ("A -| B (+)", "both signs"),
        ("[" * 10_000, "not valid JSON"),
        ("A" + "-" * 99_000, "cannot read"),
        ("A -> B" + ", " * 45_000 + "?", "cannot read"),
        ("A -> B\n" * 20_000, "at most"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_graph_says_what_to_change(text, message):
    with pytest.raises(InvalidSubmission, match=message):
        read_graph(text, NODES)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"AB1-+,;:()[]{}\"' \n", "->", "-|", '"edges"', "signal"]), max_size=12).map("".join))
def test_any_text_is_a_graph_or_is_refused(text):
    with contextlib.suppress(InvalidSubmission):
        assert all(edge.source != edge.target and edge.sign in (1, -1) for edge in read_graph(text, NODES))


def test_a_wrong_sign_is_both_a_false_edge_and_a_miss(labs):
    chain = labs[0]
    assert chain.score("signal -> A -> B -| C -> R") == pytest.approx(
        {"edge_precision": 1 / 2, "edge_recall": 2 / 3, "edge_f1": 4 / 7, "sign_accuracy": 2 / 3, "exact_graph": 0}
    )
    assert set(chain.score(chain.do_nothing()).values()) == {0}
    true, submitted = chain.submission_views("signal -> A -> B -| C")
    assert [(edge.verdict, edge.head) for edge in true.edges if edge.source == "B"] == [("miss", "arrow")]
    assert [(edge.verdict, edge.head) for edge in submitted.edges if edge.source == "B"] == [("false", "bar")]


def test_the_fixed_guess_is_the_best_one_and_beats_the_paper(labs):
    scores = pd.DataFrame([lab.score(lab.floors()["fixed-guess"]) for lab in labs]).mean()
    assert_allclose(scores[["edge_f1", "exact_graph", "sign_accuracy"]], [0.815, 0.2, 0.95], atol=5e-4)
    graphs = {lab.network.edges for lab in labs}
    edges = set().union(*graphs)
    guesses = (set(guess) for size in range(len(edges)) for guess in combinations(edges, size + 1))
    best = max(np.mean([2 * len(guess & true) / (len(guess) + len(true)) for true in graphs]) for guess in guesses)
    assert scores["edge_f1"] == pytest.approx(best)


@pytest.mark.parametrize(
    "keys",
    [
        {"source": "generated", "count": 3, "genes": 4},
        {"source": "generated", "count": 3, "genes": 10},
        {"repaired": True, "tasks": ["g3_negative_feedback__hard__v0", "g3_negative_feedback__hard__v1"]},
    ],
    ids=str,
)
def test_levels_are_a_steady_state_whatever_the_batch(keys):
    benchmark = load_benchmark("grn", budget=21, batch_size=20, **keys)
    for task in benchmark.tasks:
        lab = benchmark.open(task)
        points = points_at(lab.brief.inputs, np.random.default_rng(1).random((20, len(lab.brief.inputs))))
        observed = lab.experiment(as_request(points))
        assert_allclose(lab.experiment(as_request(pd.DataFrame(points)[:1])), observed[:1], rtol=1e-13)
        for gene in task.content["genes"]:
            shares = [(observed[p["source"]] / p["K"]) ** p["n"] for p in gene["parents"]]
            terms = [(s if p["sign"] > 0 else 1) / (1 + s) for s, p in zip(shares, gene["parents"], strict=True)]
            combined = np.mean(terms, axis=0) if terms and gene["combine"] == "mean" else np.prod(terms, axis=0)
            expected = observed[multiplier(gene["name"])] * (gene["basal"] + gene["alpha"] * combined)
            assert_allclose(observed[gene["name"]], expected, rtol=1e-8)


def test_a_multiplier_that_is_left_out_is_one():
    benchmark = load_benchmark("grn", tasks=["g0_activation_chain__easy__v0"])
    observed = benchmark.open(benchmark.tasks[0]).experiment({"queries": [{"signal": 1, "pert_R": 2}]})
    assert_allclose(observed[["pert_A", "A", "R"]], [[1, 0.04 + 0.95 / (1 + 1.2**1.6), 0.04]])
