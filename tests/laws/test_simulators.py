"""The simulators against upstream's own outputs."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.needs import reference_data

from drybench.api import load_benchmark
from drybench.labs.contract import Task
from drybench.labs.laws.points import scoring_points
from drybench.labs.laws.public import as_request

UNLIMITED = {"budget": 1000, "batch_size": 1000}
CHEM_OUTPUTS = ["r0", "C_A_t", "C_B_t", "C_P_t", "C_I_t", "conversion"]


def observe(benchmark, task, rows):
    lab = benchmark.open(task)
    return lab.experiment(as_request(rows[list(lab.brief.input_names)]))


@pytest.fixture(scope="module")
def chem_domains():
    domains = json.loads(reference_data("activescibench/chem-tasks.json").read_text())["domains"]
    return {domain["id"]: domain for domain in domains}


@pytest.fixture(scope="module")
def chem_rows():
    return pd.read_parquet(reference_data("activescibench/chem-reference.parquet"))


def assert_chem_matches(observed, rows):
    assert_allclose(observed["r0"], rows["r0"], rtol=1e-10)
    # What is left of a substrate is a difference, so its error is relative to what there was.
    assert_allclose(observed[CHEM_OUTPUTS], rows[CHEM_OUTPUTS], rtol=1e-10, atol=1e-10)


def test_the_published_enzymes_match_upstream(chem_rows, chem_domains):
    benchmark = load_benchmark("chem", **UNLIMITED)
    tiers = {name: domain["tier"] for name, domain in chem_domains.items() if domain["in_paper"]}
    assert {task.id: task.info["tier"] for task in benchmark.tasks} == tiers
    published = chem_rows.query("difficulty == 'easy' and version == 'v0'")
    for task in benchmark.tasks:
        rows = published[published["domain"] == task.id]
        assert len(rows) == 20
        assert_chem_matches(observe(benchmark, task, rows), rows)


def test_the_enzyme_simulator_matches_upstream_on_all_its_laws_and_constants(chem_rows, chem_domains):
    benchmark = load_benchmark("chem", **UNLIMITED)
    observed, expected = [], []
    columns = {name: chem_rows[name].to_numpy() for name in benchmark.open(benchmark.tasks[0]).brief.input_names}
    for (name, difficulty, version), rows in chem_rows.groupby(["domain", "difficulty", "version"]).indices.items():
        domain = chem_domains[name]
        law = {"formula": domain["formula"], "constants": domain["values"][difficulty][version]}
        task = Task(name, benchmark.tasks[0].content | law | {"consumes_B": domain["consumes_B"]})
        points = {key: values[rows] for key, values in columns.items()}
        measured = benchmark.bench(task).lab.measure(points, np.random.default_rng(0))
        observed += zip(*(measured[key] for key in CHEM_OUTPUTS), strict=True)
        expected += list(rows)
    assert len(expected) == len(chem_rows)
    assert_chem_matches(pd.DataFrame(observed, columns=CHEM_OUTPUTS), chem_rows.iloc[expected])


def test_repaired_enzymes_follow_their_repaired_formulas(chem_domains):
    benchmark = load_benchmark("chem", repaired=True)
    points = pd.read_parquet(reference_data("activescibench/chem-test-inputs.parquet"))
    assert sum(task.info["origin"] == "repaired" for task in benchmark.tasks) == 8
    for task in benchmark.tasks:
        domain, lab = chem_domains[task.id], benchmark.bench(task).lab
        expected = lab.brief().parse(domain["repaired_formula"] or domain["formula"])
        values = expected.evaluate(points, domain["values"]["easy"]["v0"])
        assert_allclose(lab.brief().parse(lab.truth()).evaluate(points), values, rtol=1e-10)


def test_enzymes_are_scored_on_upstreams_points():
    benchmark = load_benchmark("chem", limit=1)
    expected = pd.read_parquet(reference_data("activescibench/chem-test-inputs.parquet"))
    points = scoring_points(benchmark.open(benchmark.tasks[0]).brief.variables, 1000)
    assert_allclose(pd.DataFrame(points)[expected.columns], expected, rtol=1e-12)


def test_the_published_networks_match_upstream():
    reference = pd.read_parquet(reference_data("activescibench/grn-reference.parquet"))
    motifs = json.loads(reference_data("activescibench/grn-tasks.json").read_text())["motifs"]
    benchmark = load_benchmark("grn", **UNLIMITED)
    assert {task.id for task in benchmark.tasks} == set(reference["task"])
    for task in benchmark.tasks:
        rows = reference[reference["task"] == task.id]
        outputs = ["A", "B", "C", "R", "reporter"]
        assert_allclose(observe(benchmark, task, rows)[outputs], rows[outputs], rtol=1e-10, err_msg=task.id)
        assert benchmark.score(task, json.dumps(motifs[rows["domain"].iloc[0]]["edges"]))["exact_graph"] == 1


@pytest.mark.parametrize("protocol", ["autoscilab", "native"])
def test_the_published_laws_of_physics_match_upstream(protocol):
    reference = pd.read_parquet(reference_data("newtonbench/reference.parquet")).query("box == @protocol")
    upstream = json.loads(reference_data("newtonbench/laws.json").read_text())
    laws = {law["id"]: law for law in upstream["laws"]}
    benchmark = load_benchmark("newton", protocol=protocol, systems=["vanilla"], **UNLIMITED)
    assert {task.id for task in benchmark.tasks} == set(laws)
    for task in benchmark.tasks:
        law, brief = laws[task.id], benchmark.open(task).brief
        ranges = [entry[f"{protocol}_bounds"] for entry in upstream["domains"][law["domain"]]["variables"]]
        assert [[entry.low, entry.high] for entry in brief.inputs] == ranges
        rows = reference[reference["law_id"] == task.id]
        rows = rows.rename(columns={f"x{place}": name for place, name in enumerate(law["variables"])})
        ours, theirs = observe(benchmark, task, rows)[brief.target.name].to_numpy(), rows["y"].to_numpy()
        if law.get("formula_stable"):
            # Upstream computes 1/(exp(z) - 1), which is off by one rounding of exp(z), and fails if that gives 1.
            kept = ~np.isnan(theirs)
            assert_allclose(1 / ours[kept], 1 / theirs[kept], rtol=1e-12, atol=2.3e-16, err_msg=task.id)
            assert not (ours[~kept] < 1e15).any()
        else:
            assert_allclose(ours, theirs, rtol=1e-12, err_msg=task.id)


def test_the_simple_and_complex_systems_match_upstream():
    benchmark = load_benchmark("newton", protocol="native")
    tasks = {task.id: task for task in benchmark.tasks}
    assert len(tasks) == 324
    runs = [json.loads(line) for line in reference_data("newtonbench/systems.jsonl").read_text().splitlines()]
    assert len(runs) == 66
    for run in runs:
        name = f"{run['law_id']}__{run['system'].removesuffix('_system')}"
        lab = benchmark.open(tasks[name])
        known = {key for entry in lab.brief.inputs for key in (entry.name, *entry.aliases)}
        observed = lab.experiment({"queries": [{key: value for key, value in run["inputs"].items() if key in known}]})
        outputs = run["output"] if isinstance(run["output"], dict) else {lab.brief.outputs[0].name: run["output"]}
        for key, expected in outputs.items():
            ours = observed[key if key in observed else [f"{key}_x", f"{key}_y"]]
            # A velocity that swings back to 0 ends as rounding error.
            assert_allclose(ours, expected, rtol=1e-6, atol=1e-14 * np.abs(expected).max(), err_msg=f"{name}: {key}")
