import numpy as np
import pandas as pd
import pytest

from drybench.formulas.fit import fit
from drybench.formulas.parse import parse
from drybench.formulas.tree import FormulaError

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": 10 ** RNG.uniform(-2, 2, 40), "T": RNG.uniform(278, 368, 40)})


@pytest.mark.parametrize(
    ("text", "constants"),
    [
        ("V*x/(K + x)", {"V": 5, "K": 0.3}),
        ("V*x**n/(K**n + x**n)", {"V": 2e-9, "K": 4, "n": 2.6}),
        ("V*exp(-Ea/8.314*(1/T - 1/310))*x/(K + x + x**2/Ks)", {"V": 5, "Ea": 55000, "K": 2, "Ks": 60}),
        ("a*x**n*T**m", {"a": 3e12, "n": -1.5, "m": -2.8}),
        ("a*x + b", {"a": -2, "b": 7}),
        ("1/(exp(C*x*T) - 1)", {"C": 1e-14}),
        ("a*x**3.4 + b*sqrt(x) + c/x**3", {"a": 462, "b": 1241, "c": 12.5}),
    ],
)
def test_constants_of_any_size_and_sign_are_recovered(text, constants):
    formula = parse(text, DATA.columns)
    found = fit(formula, DATA, formula.evaluate(DATA, constants))
    assert found.constants == pytest.approx(constants, rel=1e-6)
    assert found.error < 1e-9
    assert found.formula.constants == ()


def test_the_error_is_the_root_mean_square_log_ratio():
    found = fit(parse("a*x", ["x"]), {"x": [1, 1]}, [np.e, 1 / np.e])
    assert (found.constants["a"], found.error) == pytest.approx((1, 1), rel=1e-4)


def test_a_linear_loss_is_ordinary_least_squares():
    observed = 2 * DATA["x"] + np.random.default_rng(1).normal(size=len(DATA))
    found = fit(parse("a*x + b", ["x"]), DATA, observed, loss="linear")
    assert list(found.constants.values()) == pytest.approx(np.polyfit(DATA["x"], observed, 1), rel=1e-5)


def test_bounds_hold_and_missing_observations_are_left_out():
    found = fit(parse("a*x", ["x"]), {"x": [1, 2, 3]}, [5, np.nan, 15], bounds={"a": (1, 4)})
    assert found.constants == pytest.approx({"a": 4})
    with pytest.raises(FormulaError, match="no finite observation"):
        fit(parse("a*x", ["x"]), {"x": [1]}, [np.nan])


@pytest.mark.parametrize("text", ["sqrt(-x - a*a)", "exp(exp(exp(a*T)))", "a", "3", "x/(a - a)"])
@pytest.mark.parametrize("observed", [np.zeros(len(DATA)), DATA["x"] - 1])
def test_a_hopeless_formula_gets_a_finite_error(text, observed):
    assert np.isfinite(fit(parse(text, DATA.columns), DATA, observed, restarts=1).error)


def test_bare_numbers_can_be_refitted():
    formula, start = parse("4*x**2/(1 + x**2)", ["x"]).free_numbers()
    found = fit(formula, DATA, 7 * DATA["x"] ** 2 / (3 + DATA["x"] ** 2), start=start)
    assert found.formula.text(6) == "7*x**2/(3 + x**2)"
