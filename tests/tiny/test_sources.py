import json
import re
from collections import Counter

import numpy as np
import pytest
from support.needs import ROOT

from drybench.api import load_benchmark
from drybench.discovery.sequences.objects import numbered
from drybench.errors import UserError
from drybench.labs.open_lab import OpenLab
from drybench.labs.tiny.truths import HiddenProperty

MANUAL = (ROOT / "docs" / "labs" / "tiny.md").read_text()


def example(language, start):
    return re.search(rf"```{language}\n({start}.*?)```", MANUAL, re.DOTALL)[1]


def generated(lab, **keys):
    return {task.id: task for task in load_benchmark(lab, source="generated", length=8, **keys).tasks}


@pytest.mark.parametrize("lab", ["tiny-properties", "tiny-dynamics"])
def test_generated_tasks_are_plain_different_and_nested(lab):
    tasks = generated(lab, count=9)
    assert Counter(task.info["tier"] for task in tasks.values()) == {"easy": 3, "medium": 3, "hard": 3}
    assert all(json.loads(json.dumps(task.content)) == task.content for task in tasks.values())
    assert len({task.hash for task in tasks.values()}) == 9
    assert all(tasks[name] == task for name, task in generated(lab, count=2, level="hard").items())
    assert generated(lab, count=1, level="hard", seed=1)["hard-1-000"].hash != tasks["hard-0-000"].hash


def test_generated_rules_span_0_to_1_and_have_no_dominant_value():
    everything = numbered(np.arange(4**8), 8)
    for task in generated("tiny-properties", count=30).values():
        values, counts = np.unique(HiddenProperty(**task.content).property(everything).round(5), return_counts=True)
        assert (values[0], values[-1]) == (0, 1)
        assert len(values) >= 4
        assert counts.max() < 0.82 * 4**8


def test_the_manuals_property_is_a_task_that_outlives_its_file(benches, tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("\ufeff" + example("yaml", "# For tiny-properties"), newline="\r\n")
    bench = benches("tiny-properties", source=str(path))["longest-run"]
    path.unlink()
    lab = OpenLab(bench, 0)
    assert set(lab.experiment({"sample": 1})["sequence"]) == {letter * 8 for letter in "AGCT"}
    assert bench.score(bench.lab.truth())["solved"] == 1


def test_the_manuals_operator_is_a_task(benches, tmp_path):
    (tmp_path / "mine.yaml").write_text(example("yaml", "# For tiny-dynamics"))
    bench = benches("tiny-dynamics", source=str(tmp_path / "mine.yaml"))["conveyor"]
    path = OpenLab(bench, 0).experiment({"sequence": "AT" * 6, "steps": 12})
    assert path["gc_content"].iloc[-1] > 0.8
    assert bench.score('{"driving": ["gc_content"], "attractors": [{"gc_content": 0.9}]}')["solved"] == 1


def test_the_manuals_library_example_runs(capsys):
    exec(example("python", "import numpy"), {})
    assert len(re.findall("'[AGCT]{12}'", capsys.readouterr().out)) == 5


DYNAMICS = "a: {measurables: {x: {kind: alternation}}, "


@pytest.mark.parametrize(
    ("lab", "text", "message"),
    [
        ("properties", "a: {property: {kind: motif, motif: GU}}", "'U' at position 1"),
        ("properties", "a: {property: {kind: distance, reference: GATT}}", "has 4 letters, but must have 10"),
        ("properties", "a: {property: {kind: letters, weights: {A: 3}}}", "between 0 and 1"),
        ("properties", "a: {property: {kind: window, start: 20, of: {kind: entropy}}}", "does not fit"),
        ("properties", "a: {property: {kind: python, code: 'def rule(s): return t'}}", "NameError"),
        ("properties", "a: {propery: {kind: entropy}}", "did you mean 'property'"),
        ("properties", "a: {property: {kind: entropy}}\na: {property: {kind: pairing}}", "'a' occurs twice"),
        ("properties", "length: 10", "keys under its id"),
        ("properties", "a: [", "line 1"),
        ("properties", "", "no tasks"),
        ("dynamics", DYNAMICS + "driving: [y], attractors: [{y: 1}]}", "unknown measurable 'y'"),
        ("dynamics", DYNAMICS + "driving: [x], attractors: [{x: 1}, {x: 0.9}]}", "more than 0.3 apart"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, lab, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=f"mine.yaml.*{message}"):
        load_benchmark(f"tiny-{lab}", source=str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize("keys", [{"count": 20}, {"level": "easy"}])
def test_settings_of_generated_tasks_are_not_silently_ignored(keys):
    with pytest.raises(UserError, match="no effect unless the source is generated"):
        load_benchmark("tiny-properties", **keys)


def test_a_mistyped_source_names_the_nearest():
    with pytest.raises(UserError, match="did you mean 'generated'"):
        load_benchmark("tiny-evolution", source="generate")
