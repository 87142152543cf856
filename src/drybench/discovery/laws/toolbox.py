"""These fitting functions are defined in your code. None of them runs an experiment. `table` is a DataFrame, or
`experiment_history` for all of your data. Other arguments name its columns, and `noise` is the standard deviation of
a measurement as a share of its value. Each result has a `formula`, and `str(result.formula)` can be submitted.

- `fit_rate_law(table, rate, substrate, species=(), enzyme=None, temperature=None, ph=None, noise=None)` is for enzyme
  kinetics. It compares combinations of textbook mechanisms, and changes the best one freely if that leaves more than
  noise unexplained. `species` lists the other concentrations. The result also has `mechanism` (each variable's
  effect), `rivals` (probabilities of the best mechanisms), `beyond_grammar` and `error` (root mean square log ratio).
- `fit_law(table, target, variables, angles=None, noise=0)` is for any law of positive variables. It searches products
  of powers, sums and exponentials, also under an outer function. `angles` is like `{"x": "degrees"}` or
  `{"x": "radians"}`. The result's `explained` is False if the formula is only an approximation.
- `fit_formula(table, target, text)` fits the constants of your own formula, such as `"a*x**n/(b + x)"`, in which each
  name that is not a column is a constant. The result also has `constants` and `error`.

They work best on points that vary all inputs at once, over their whole ranges, and need more points than constants.
"""

from typing import Any

from drybench.discovery.laws.fitting import load_compiled_code
from drybench.discovery.laws.measurements import fit_law, fit_rate_law
from drybench.discovery.laws.tables import Table, as_one, read_columns
from drybench.formulas.fit import Fit, fit
from drybench.formulas.parse import parse


def fit_formula(table: Table, target: str, text: str) -> Fit:
    formula = parse(text, [name for name in as_one(table) if name != target])
    columns = read_columns(table, (*formula.used_variables, target))
    return fit(formula, columns, columns[target])


def namespace() -> dict[str, Any]:
    return {"fit_rate_law": fit_rate_law, "fit_law": fit_law, "fit_formula": fit_formula}


load_compiled_code()
