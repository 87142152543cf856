"""Finding and fitting reaction networks. Data come from SciPy's solver, and models are checked by libRoadRunner."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint

from drybench.discovery.networks import discover_network, fit_network, fit_reactions, laws
from drybench.discovery.networks.laws import Factor, Term
from drybench.discovery.networks.model import Network, Reaction
from drybench.discovery.networks.tables import read_runs
from drybench.errors import UserError
from drybench.sbml.build import write_model
from drybench.sbml.network import read_network
from drybench.sbml.simulate import simulate
from drybench.sbml.time_course import TimeCourse


def pathway(x, _):
    converted = 2 * x[0] / (0.5 + x[0])
    return [-converted, converted - 0.3 * x[1]]


def courses(rates, names, times, count, noise=0.0):
    rng = np.random.default_rng(0)
    tables = []
    for _ in range(count):
        values = odeint(rates, 10 ** rng.uniform(-0.7, 0.8, len(names)), times, rtol=1e-9, atol=1e-14)
        tables.append(pd.DataFrame(values * rng.normal(1, noise, values.shape), columns=names).assign(Time=times))
    return tables


def structure(sbml):
    return {("".join(sorted(r.reactants)), "".join(sorted(r.products))) for r in read_network(sbml).reactions}


def test_a_saturating_law_and_its_constants_are_found():
    network = discover_network(courses(pathway, ["S", "P"], np.linspace(0, 8, 401), 6))
    assert sorted(str(network).splitlines()) == ["P -> : 0.3 * P", "S -> P: 2 * S / (0.5 + S)"]


def test_a_fast_equilibrium_on_a_coarse_grid_is_one_reversible_reaction():
    def enzyme(x, _):
        bound, made = 300 * x[0] * x[1] - 500 * x[2], 0.4 * x[2]
        return [made - bound, -bound, bound - made, made]

    sbml = fit_network(courses(enzyme, list("ESCP"), np.linspace(0, 20, 401), 12))
    assert structure(sbml) == {("ES", "C"), ("C", "EP")}


def test_noisy_uneven_data_give_a_model_that_predicts_a_new_start():
    times = np.r_[0, np.geomspace(0.05, 8, 29)]
    sbml = fit_network(courses(pathway, ["S", "P"], times, 8, noise=0.02), effort=0.3)
    assert structure(sbml) == {("S", "P"), ("P", "")}
    predicted = simulate(sbml, TimeCourse(end=4, steps=8), {"S": 5, "P": 0.2})
    assert predicted["P"].to_numpy() == pytest.approx(odeint(pathway, [5, 0.2], predicted["Time"])[:, 1], rel=0.05)


def test_compartments_amounts_and_a_fixed_sink_are_respected():
    partial = write_model({"S": 3.0, "P": 0.0, "waste": 0.0}, {}, []).replace('size="1"', 'size="0.25"')
    partial = partial.replace('hasOnlySubstanceUnits="false"', 'hasOnlySubstanceUnits="true"')
    head, _, tail = partial.rpartition('boundaryCondition="false"')
    tables = [table.assign(waste=0.0) for table in courses(pathway, ["S", "P"], np.linspace(0, 8, 401), 6)]
    sbml = fit_network(tables, f'{head}boundaryCondition="true"{tail}')
    assert structure(sbml) == {("S", "P"), ("P", "waste")}
    predicted = simulate(sbml, TimeCourse(end=2, steps=4))
    assert predicted[["S", "P"]].to_numpy() == pytest.approx(odeint(pathway, [3, 0], predicted["Time"]), rel=1e-3)


def test_the_constants_of_proposed_reactions_are_fitted():
    tables = courses(pathway, ["S", "P"], np.linspace(0, 8, 25), 4)
    network = fit_reactions("S -> P: saturate(S)\nP ->", tables)
    assert network.constants == pytest.approx([4, 0.3], rel=1e-2)
    assert np.exp(network.logs[-1]) == pytest.approx(0.5, rel=1e-2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("S -> Q", "unknown species 'Q'"),
        ("S -> P: saturated(S)", "did you mean 'saturate'"),
        ("S = P", "write 'A"),
        ("5 S -> P", "at most 4 species"),
        ("", "no reactions"),
    ],
)
def test_a_wrong_reaction_is_explained(line, message):
    with pytest.raises(UserError, match=message):
        fit_reactions([line], courses(pathway, ["S", "P"], np.linspace(0, 8, 9), 1))


FACTORS = [
    Factor.of(laws.BINDING, 0, 0.4),
    Factor(laws.BINDING, ((0, laws.NONE), (0, 1), (1, laws.NONE)), (0.1, -0.3, 0.5)),
    Factor.of(laws.ACTIVATION, 1, 0.4, 2.5),
    Factor.of(laws.REPRESSION, 1, 0.4, 4),
    Factor.of(laws.POWER, 1, 0.7),
    Factor.of(laws.PLATEAU, 1, 0.4),
    Factor.of(laws.DECAY, 1, 0.4),
    Factor.of(laws.GOMPERTZ, 1, 3),
    Factor.of(laws.REMAINDER, 1, 0.1, 2),
]


def test_every_kind_of_factor_runs_as_its_sbml_does_and_has_the_right_sensitivities():
    reactions = [Reaction((0,), (1,), (0.1,), (Term((0,), (factor,)),)) for factor in FACTORS]
    network = Network(("A", "B"), (1.0, 1.0), (*reactions, Reaction((1, 1), (), (0.2,), (Term((1, 1)),))))
    expected = simulate(network.to_sbml(write_model({"A": 1.0, "B": 0.1}, {}, [])), TimeCourse(end=3, steps=60))
    pd.testing.assert_frame_equal(network.predict({"A": 1, "B": 0.1}, expected["Time"]), expected, rtol=1e-4)

    def run(logs, sensitive=False):
        return network.with_logs(logs).path([1, 0.1], expected["Time"], [1e-6] * 2, 1e-8, sensitive=sensitive)

    exact = run(network.logs, sensitive=True)
    nudged = [run(network.logs + step).values[-1] for step in 1e-4 * np.eye(len(network.logs))]
    assert pytest.approx((nudged - exact.values[-1]) / 1e-4, rel=0.02, abs=1e-4) == exact.sensitivities[-1].T


def test_a_model_that_blows_up_gives_nan_and_returns():
    network = Network(("A",), (1.0,), (Reaction((), (0,), (1.0,), (Term((0, 0)),)),))
    predicted = network.predict({"A": 1}, [0, 0.5, 2])["A"]
    assert predicted[1] == pytest.approx(2, rel=1e-4)
    assert np.isnan(predicted[2])


CLEAN = pd.DataFrame({"Time": [0.0, 1, 2, 3, 4], "A": [5.0, 4, 3, 2, 1]})


@pytest.mark.parametrize(
    "table",
    [
        CLEAN.rename(columns={"Time": " time ", "A": "A "}),
        CLEAN.iloc[::-1],
        CLEAN.astype(str),
        CLEAN.reindex(range(7)),
        CLEAN.assign(A=[5, 4, None, 2, 1]),
        pd.concat([CLEAN.assign(A=CLEAN["A"] + 1), CLEAN.assign(A=CLEAN["A"] - 1)]).sort_values("Time"),
    ],
)
def test_a_table_as_people_keep_it_reads_like_a_clean_one(table):
    names, [(times, values)] = read_runs(table, None, None)
    assert (names, times.tolist(), values[:, 0].tolist()) == (["A"], [0, 1, 2, 3, 4], [5, 4, 3, 2, 1])


@pytest.mark.parametrize(
    ("experiments", "message"),
    [
        ([], "no time courses"),
        ("data.csv", "must be a pandas DataFrame"),
        (CLEAN.rename(columns={"Time": "times"}), "did you mean 'times'"),
        (CLEAN.assign(A=["5", "4", "3,1", "2", "1"]), "holds '3,1'"),
        (CLEAN.assign(A=np.inf), "holds 'inf'"),
        (CLEAN.assign(A=np.nan), "empty cells"),
        (CLEAN[:3], "at least 4 times"),
        (pd.concat([CLEAN, CLEAN]), "starts over"),
        ([CLEAN, CLEAN.assign(B=1)], "only some have 'B'"),
    ],
)
def test_a_wrong_table_is_explained(experiments, message):
    with pytest.raises(UserError, match=message):
        fit_network(experiments)


def test_runs_in_one_table_with_awkward_names_give_valid_sbml():
    hours = np.arange(12.0)
    parts = [
        pd.DataFrame({"h": hours, "IL-2 (nM)": level * 0.7**hours, "cell": 1.0, "well": level}) for level in (1, 3)
    ]
    table = simulate(fit_network(pd.concat(parts), time="h", run="well", effort=0.1), TimeCourse(end=2, steps=2))
    assert table[["IL_2__nM_", "cell_"]].iloc[-1].tolist() == pytest.approx([0.49, 1], rel=1e-3)


def test_the_manuals_example_finds_its_mechanism_and_no_opposed_terms():
    manual = (Path(__file__).parents[2] / "docs/reference-scigym.md").read_text(encoding="utf-8")
    names = {}
    exec(manual.split("```python")[1].split("```")[0], names)
    assert structure(names["sbml"]) == {("S", "P"), ("P", "")}
