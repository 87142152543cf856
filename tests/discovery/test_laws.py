"""The search for laws, on a user's tables and in a sandbox."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drybench.discovery.laws.measurements import fit_law, fit_rate_law
from drybench.errors import UserError
from drybench.formulas.parse import parse
from drybench.sandbox.confined import Limits, Sandboxes


def table_of(text, count=40, noise=0.0, seed=0, decades=1.5):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(10 ** rng.uniform(-decades, decades, (count, 3)), columns=["a", "b", "c"])
    return table.assign(y=parse(text, "abc").evaluate(table) * (1 + noise * rng.standard_normal(count)))


def log_errors(formula, table):
    return np.abs(np.log(formula.evaluate(table) / table["y"].to_numpy()))


def test_the_documented_example_prints_what_the_page_says(capsys):
    page = (Path(__file__).parents[2] / "docs/reference-laws.md").read_text(encoding="utf-8")
    code, printed = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == printed


@pytest.mark.parametrize(
    ("text", "mechanism"),
    [
        ("3*a/(2 + a*(1 + b/0.5))", {"a": "Michaelis-Menten", "b": "uncompetitive"}),
        ("3*a*b/(2*b + a + a*b)/(1 + c)", {"a": "Michaelis-Menten", "b": "ping-pong", "c": "noncompetitive"}),
        ("a**2/(1 + a**2)*c/(2 + c)", {"a": "Hill", "c": "saturating activation"}),
    ],
)
def test_a_mechanism_is_named_when_the_noise_is_unknown(text, mechanism):
    law = fit_rate_law(table_of(text, noise=0.03), "y", "a", ["b", "c"], effort=0.2)
    assert (law.mechanism, law.beyond_grammar) == (mechanism, False)
    assert law.error == pytest.approx(0.03, rel=0.4)


def test_a_term_from_outside_the_grammar_is_predicted():
    text = "4*a/(1 + a)*(0.2 + b/(b + c))"
    law = fit_rate_law(table_of(text, 60, noise=0.01), "y", "a", ["b", "c"], noise=0.01)
    assert law.beyond_grammar
    assert np.median(log_errors(law.formula, table_of(text, seed=1))) < 0.02


def test_units_blanks_and_empty_rows_do_not_change_the_law():
    table = table_of("3*a/(2*(1 + b) + a)", noise=0.02)
    messy = pd.concat([table, pd.DataFrame({"a": [0, None], "b": [1, 1], "y": [1e-4, 2]})]).astype(object)
    messy = (messy * 1e-6).rename(columns={"a": "[S] (M)"})
    clean, other = fit_rate_law(table, "y", "a", "b", noise=0.02), fit_rate_law(messy, "y", "[S] (M)", "b", noise=0.02)
    assert list(other.mechanism.values()) == list(clean.mechanism.values()) == ["Michaelis-Menten", "competitive"]
    assert other.error == pytest.approx(clean.error, rel=0.01)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({}, {"enzyme": "C"}, "did you mean 'c'"),
        ({}, {"enzyme": "a"}, "occurs twice"),
        ({"a": "1,5"}, {}, "'a' must hold only numbers"),
        ({"a": -1.0}, {}, "none may be negative"),
        ({"y": 0.0}, {}, "positive rates"),
        ({"y": np.nan}, {}, "complete rows"),
        ({"c": 37.0}, {"temperature": "c"}, "kelvin"),
        ({}, {"noise": 5}, "0.05 for 5%"),
    ],
)
def test_bad_measurements_are_explained(change, keys, message):
    with pytest.raises(UserError, match=message):
        fit_rate_law(table_of("a").assign(**change), "y", "a", **keys)


@pytest.mark.parametrize(
    "text",
    ["-2*a**1.3/c", "(a - b)**2*c", "a - 3*b/c", "a*exp(-b**1.5*c/9)", "(a + 2*b)**1.5/(1 + c**2)", "atan(a*b/c**2)"],
)
def test_an_exact_law_holds_far_outside_the_data(text):
    found = fit_law(table_of(text, 20, decades=1), "y", ["a", "b", "c"])
    assert found.explained
    assert log_errors(found.formula, table_of(text, seed=1)).max() < 1e-6


def test_an_approximation_says_that_it_is_one():
    assert not fit_law(table_of("2 + sin(40*a)"), "y", ["a"], effort=0.02).explained


def test_confined_code_can_use_the_toolbox():
    sandbox = Sandboxes().open(Limits(), [("drybench.discovery.laws.toolbox", {})])
    try:
        sandbox.add_experiment("iteration_1", table_of("3*a/(a + 2)"))
        result = sandbox.run(
            "for found in (fit_rate_law(experiment_history, 'y', 'a'), fit_law(experiment_history, 'y', ['a', 'b']),"
            " fit_formula(experiment_history, 'y', 'v*a/(a + k)')): print(found.formula.text(3))"
        )
    finally:
        sandbox.close()
    assert (result.error, result.output.splitlines()) == (None, ["3*a/(a + 2)"] * 3)
