import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from drybench.formulas.formula import Formula
from drybench.formulas.operations import OPERATIONS
from drybench.formulas.parse import parse
from drybench.formulas.tree import FormulaError, call

X, Y = np.array([0.3, 0.7, 2.5]), np.array([0.9, 0.2, 4.0])
POINTS = {"x": X, "y": Y}
SATURATION = 2 * X**2 / (3 + Y)
seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    "text",
    [
        "2*x**2/(3 + y)",
        "2*x^2/(3+y)",
        "2x^2/(3+y)",
        "2 x² / (3 + y)",
        "2·x²·(3 + y)⁻¹",
        "(2x)(x)/(3 − (−y))",
        "x(2x)/(3 + y)",
        "r0 = 2*x^2/(3 + y)",
        "v(x, y) = 2*x^2/(3 + y)",
        "$2*x^2/(3 + y)$",
        "`2*x**2/(3 + y)`",
        "\ufeff  2*x**2/(3 + y)\r\n\r\n",
        "2*x**2\n  / (3 + y)",
        "2*x**2/(3 + y)  # a comment, with x^2 and 2x",
        "The law is:\n```python\n2*x**2/(3 + y)\n```\nI am sure.",
        "```Python\n2*x**2/(3 + y)\n```",
        "```\n2*x**2/(3 + y)\n```",
        "2*np.power(x, 2)/(3 + math.exp(numpy.log(y)))",
        "2*pow(x, 2)/(3 + e^ln(y))",
        "2*Abs(x)**2/(3 + log(10**y, 10))",
        "2*x**2/[3 + y]",
        "2*[x]**2/(3 + [y])",
        "V = 2\nK = 3\nr0 = V*x**2/(K + y)",
        "V = 2; K = 3; V*x**2/(K + y)",
        "r0 = V*x**2/(K + y)\nV = 2\nK = 3",
        "r0 = V*x^2/(K + y), where V = 2, K = 3.",
        "r0 = V*x^2/(K + y) with V = 2 and K = 3",
        "r0 = V*x^2/(K + y)\nwhere:\n- V = 2\n- K = V + 1",
        "r0 = E*x**2/(e(3 + y))\nE = 4\ne = 2",
        "V*x^2/(K + y), V=2, K=3",
        "lambda x, y: 2*x**2/(3 + y)",
        "return 2*x**2/(3 + y)",
        "def law(x, y):\n    return 2*x**2/(3 + y)",
        "def law(y, x): return 2*x**2/(3 + y)",
        "def law(a, b):\n    return 2*a**2/(3 + b)",
        "def law(x: float, y: float, V: float = 2, *, K=3) -> float:\n    return V*x**2/(K + y)",
        'K = 3\ndef law(x, y):\n    """It\'s 2x."""\n    V, n = 2, 2\n    V /= K + y\n    return V*x**n',
        "def law(x, y):\n    if x <= 0 or not y > 0:\n        return float('nan')\n    return 2*x**2/(3 + y)",
        "def law(x, y):\n    try:\n        return 2*x**2/(3 + y)\n    except Exception:\n        return 0",
        "def law(x, y):\n    p = [2, 3]\n    return p[0]*x**2/(p[1] + y)\nprint(law(1, 2))",
        "def law(x, y):\n    p = {'V': 2, 'K': 3}\n    return p['V']*x**2/(p['K'] + y)",
        "def law(inputs):\n    return 2*inputs['x']**2/(3 + inputs['y'])",
        "np.where(x > 0, 2*x**2/(3 + y), 0)",
        "2*x**2/(3 + y) if 0 < x < 100 else 0",
        "max(0, np.clip(2*x**2/(3 + y), 0, np.inf))",
        "2*x**2/(3 + why)",
        '"2*x**2/(3 + y)"',
        "'2*x**2/(3 + y)'",
        'formula = "2*x**2/(3 + y)"',
        "2*x^{2}/{3 + y}",
        "r0 = 2*x**2 \\\n    / (3 + y)",
        "def law(x, y):\n    return 2*x**2 \\\n        / (3 + y)",
        "(1/(3 + y))(2x)(x)",
        '{"formula": "2*x**2/(3 + y)"}',
    ],
)
def test_a_formula_is_read_however_it_is_written(text):
    formula = parse(text, ["x", "y"], aliases={"why": "y"})
    assert formula.constants == ()
    assert_allclose(formula.evaluate(POINTS), SATURATION)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -(X**2)),
        ("2^x^2", 2 ** (X**2)),
        ("x^-2*y", Y / X**2),
        ("1e-3x", X / 1000),
        ("2e", np.full(3, 2 * np.e)),
        ("2π x", 2 * np.pi * X),
        ("np.degrees(np.arctan(np.radians(x)))", np.degrees(np.arctan(np.radians(X)))),
        ("√(x)", np.sqrt(X)),
        ("min(x, y, 0.5)", [0.3, 0.2, 0.5]),
        ("y = 2*x*y", 2 * X * Y),
        ("def f(x, y):\n    if x > 0.5:\n        y = 1\n    return x*y", [0.27, 0.7, 2.5]),
    ],
)
def test_notation_means_what_it_means_on_paper(text, expected):
    assert_allclose(parse(text, ["x", "y"]).evaluate(POINTS), expected)


def test_other_names_are_free_constants():
    formula = parse("Vmax*x**n/(params[0] + gamma*x)", ["x", "y"])
    assert (formula.constants, formula.exponents) == (("Vmax", "n", "params_0", "gamma"), {"n"})
    assert formula.used_variables == ("x",)
    assert str(formula.bind({"Vmax": 2, "n": -1.5, "params_0": 0.25})) == "2*x**(-1.5)/(0.25 + gamma*x)"
    with pytest.raises(FormulaError, match="no value for Vmax"):
        formula.evaluate(POINTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found none"),
        ("x +", "cannot read"),
        ("I do not know", "cannot read"),
        (r"\frac{x}{y}", "LaTeX"),
        ("x\x00", "cannot read"),
        ("x\ud800", "cannot read"),
        ("x\ny", "found 2"),
        ("x = 3\n2*x", "is an input"),
        ("expo(x)", "did you mean 'exp'"),
        ("exp(x, y)", "cannot take 2"),
        ("x/(1 + x)(1 + y/(2 + x))", "two ways"),
        ("x % 2", "cannot be part"),
        ("x.real", "cannot be part"),
        ("open('file')", "cannot be part"),
        ("[v for v in x]", "cannot be part"),
        ("def f(x):\n    while x: x -= 1\n    return x", "cannot be part"),
        ("def f(x):\n    y = x", "returning"),
        ("9**9**9", "too large"),
        ("x + 1/0", "undefined"),
        ("1e999*x", "too large"),
        ("9" * 5000, "cannot read|too large"),
        ("(" * 10_000 + "x" + ")" * 10_000, "too long"),
        ("(" * 5000 + "x" + ")" * 5000, "nested"),
        ("-" * 19_000 + "x", "nested"),
        ("x" + "**x" * 6000, "nested"),
        ("x" + "+x" * 9000, "nested"),
        ("a = x\n" + "a = a*a\n" * 100 + "a", "too large"),
        ("a = x\n" * 3000, "too many statements"),
        ("def f(x):\n" + "    if x > 1:\n        a = 1\n" * 100 + "    return x", "too many|too large"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_is_no_formula_is_refused_with_the_reason(text, message):
    with pytest.raises(FormulaError, match=message):
        parse(text, ["x", "y"])


PIECES = [*"xy12.e+-*/^()[]{},=:;<> \n'\"#`", "exp(", "def f(x):", "return ", "lambda ", " if ", " else ", " where "]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_is_a_formula_or_is_refused(text):
    with contextlib.suppress(FormulaError):
        formula = parse(text, ["x", "y"])
        assert formula.evaluate(POINTS, dict.fromkeys(formula.constants, 1.0)).shape == X.shape


TREES = st.recursive(
    st.sampled_from(["x", "y", "x", "y", 2.0, -0.5, 1e-7]),
    lambda parts: (
        st.builds(call, st.sampled_from(["+", "-", "*", "/", "**", "<", "max"]), parts, parts)
        | st.builds(call, st.sampled_from(["neg", "atan"]), parts)
    ),
    max_leaves=8,
)


@seeded
@given(TREES)
def test_a_printed_formula_reads_back_with_the_same_values(tree):
    formula = Formula(tree, ("x", "y"))
    try:
        again = parse(str(formula), formula.variables)
    except FormulaError as error:
        assert "undefined" in str(error)
    else:
        np.testing.assert_array_equal(again.evaluate(POINTS), formula.evaluate(POINTS))


@pytest.mark.parametrize("name", [name for name, operation in OPERATIONS.items() if operation.arity])
def test_derivatives_match_differences(name):
    formula = Formula(call(name, *"abc"[: OPERATIONS[name].arity]), ())
    constants = {"a": 1.4 if name == "acosh" else 0.4, "b": 0.7, "c": 0.2}
    for constant, slope in zip(formula.constants, formula.gradient({}, constants)[1], strict=True):
        below, above = formula.evaluate({}, constants | {constant: constants[constant] + np.array([-1e-6, 1e-6])})
        assert slope == pytest.approx((above - below) / 2e-6, abs=1e-7)


@pytest.mark.parametrize("text", ["exp(x) - 1", "-1 + e**x", "-(1 - exp(x))", "(2*exp(x) - 2)/2", "1 - exp(-x)"])
def test_an_exponential_less_one_keeps_its_digits(text):
    assert parse(text, ["x"]).evaluate({"x": 1e-20}) == pytest.approx(1e-20, abs=0)


def test_a_skeleton_ignores_constants_and_order():
    def skeleton(text, **options):
        return parse(text, ["x", "y"]).skeleton(**options)

    assert skeleton("5*x*y/(2 + x)") == skeleton("y*a*b*x/(x + K)") != skeleton("5*x*y/(2 + y)")
    assert skeleton("x/y") != skeleton("y/x")
    assert skeleton("x - y") != skeleton("x + y")
    assert skeleton("x**2") != skeleton("x**3")
    assert skeleton("x**2", exponents=False) == skeleton("x**n")


def test_a_formula_that_was_used_can_be_sent_to_a_worker():
    formula = parse("2*x**2/(3 + y)", ["x", "y"])
    formula.evaluate(POINTS)
    assert_allclose(pickle.loads(pickle.dumps(formula)).evaluate(POINTS), SATURATION)
