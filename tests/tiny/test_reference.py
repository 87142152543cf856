from types import SimpleNamespace

import numpy as np
import pytest

from drybench.agents.registry import find_method
from drybench.labs.open_lab import OpenLab


def solved(benches):
    marks = []
    for bench in benches.values():
        context = SimpleNamespace(rng=np.random.default_rng(0), compute=lambda function, *values: function(*values))
        marks.append(bench.score(find_method("reference", bench.lab_name)(OpenLab(bench, 0), context))["solved"])
    return marks


@pytest.mark.parametrize(("lab", "count"), [("tiny-properties", 7), ("tiny-dynamics", 1), ("tiny-evolution", 1)])
def test_it_solves_every_published_task(benches, lab, count):
    assert solved(benches(lab)) == [1] * count


@pytest.mark.parametrize(("lab", "count"), [("tiny-properties", 9), ("tiny-dynamics", 3), ("tiny-evolution", 3)])
def test_it_solves_most_generated_tasks(benches, lab, count):
    assert np.mean(solved(benches(lab, source="generated", count=count, seed=5))) > 0.6


def test_it_can_answer_with_predictions(benches):
    assert solved(benches("tiny-properties", answer="predictions", tasks=["hamming"])) == [1]


@pytest.mark.parametrize("lab", ["tiny-properties", "tiny-evolution"])
@pytest.mark.parametrize("rounds", [0, 1])
def test_it_submits_on_any_budget(benches, lab, rounds):
    assert solved(benches(lab, rounds=rounds, limit=1)) in ([0], [1])
