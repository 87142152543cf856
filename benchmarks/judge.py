"""Try the judge of symbolic accuracy on right and wrong answers to every published law and to generated ones.

Usage: python benchmarks/judge.py [generated laws per lab] [seed]
"""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np
import sympy

from drybench.api import load_benchmark
from drybench.formulas.formula import Formula
from drybench.formulas.tree import Call, Node, call, walk
from drybench.labs.chem.generator import simpler_compositions
from drybench.labs.chem.mechanisms import compose
from drybench.labs.laws.lab import LawLab
from drybench.labs.laws.points import scoring_points

Case = tuple[str, str]
"""A kind of answer, and its text."""

REARRANGEMENTS = {
    "as one fraction": sympy.together,
    "expanded": sympy.expand,
    "expanded above and below the line": lambda law: sympy.Mul(
        *(sympy.expand(part) ** power for part, power in zip(sympy.fraction(sympy.together(law)), (1, -1), strict=True))
    ),
}


def open_labs(lab: str, **settings: object) -> list[LawLab]:
    benchmark = load_benchmark(lab, **settings)
    return [benchmark.bench(task).lab for task in benchmark.tasks]


def right_answers(lab: LawLab, rng: np.random.Generator) -> Iterator[Case]:
    law = lab.law
    yield "the law", lab.truth()
    yield "6 digits", in_six_digits(as_sympy(lab.true_formula()))
    for spread in (2, 10):
        yield f"constants within {spread}x", (other := with_other_constants(lab, spread, rng)).text(6)
    other = with_other_constants(lab, 2, rng)
    for kind, rearrange in REARRANGEMENTS.items():
        yield f"other constants, {kind}, 6 digits", in_six_digits(rearrange(as_sympy(other)))
    if law.optional is not None:
        measured = law.with_optional.bind({**law.constants, **law.optional_constants})
        yield "with the background", str(measured)
        yield "with the background, expanded, 6 digits", in_six_digits(sympy.expand(as_sympy(measured)))


def with_other_constants(lab: LawLab, spread: float, rng: np.random.Generator) -> Formula:
    """Exponents, pK values and temperatures change by a factor of at most 1.5, so that the law stays finite."""
    law = lab.law
    in_exponents = {*law.formula.exponents, "pKa", "pKb", "pKm", "Tm"}
    constants = {
        name: value * (1.5 if name in in_exponents else spread) ** rng.uniform(-1, 1)
        for name, value in law.constants.items()
    }
    tree = law.formula.bind(constants).tree
    return Formula(tree if constants else call("*", float(spread ** rng.uniform(-1, 1)), tree), law.formula.variables)


def as_sympy(formula: Formula) -> sympy.Expr:
    return sympy.sympify(str(formula), {name: sympy.Symbol(name, positive=True) for name in formula.variables})


def in_six_digits(law: sympy.Expr) -> str:
    numbers = law.atoms(sympy.Float, sympy.NumberSymbol, sympy.Rational) - law.atoms(sympy.Integer)
    return str(law.xreplace({number: sympy.Float(f"{float(number):.6g}") for number in numbers}))


def wrong_answers(lab: LawLab, rng: np.random.Generator) -> Iterator[Case]:
    law, variables = lab.law, lab.brief().variables
    points = scoring_points(variables, 200)

    def extra_term(beside: Node) -> Node:
        """A power of a random variable, typically a thousandth the size of what it is added to."""
        power = call("**", str(rng.choice(law.formula.variables)), 1.37)
        sizes = Formula(call("/", beside, power), law.formula.variables).evaluate(points, law.constants)
        return call("*", float(np.nanmedian(np.abs(sizes))) / 1000, power)

    def changes(node: Node) -> Iterator[tuple[str, Node]]:
        match node:
            case Call("+" | "-" as sign, (left, right)):
                if not is_in_exponent(node):
                    if not is_absorbed(right, left):
                        yield "term dropped", left
                    yield "term dropped", right if sign == "+" else call("neg", right)
                yield "term added", call("+", node, extra_term(node))
            case Call("*" | "/", (left, right)) if has_variable(right):
                yield "factor dropped", left
            case Call("**", (base, exponent)) if not any(isinstance(part, str) for part in walk(exponent)):
                yield from (("exponent moved", call("**", base, call("+", exponent, step))) for step in (0.02, -0.02))
            case Call("sqrt", (base,)):
                yield from (("exponent moved", call("**", base, exponent)) for exponent in (0.52, 0.48))
            case str() if has_variable(node) and node not in absorbing:
                yield "exponent moved", call("**", node, float(rng.choice([0.98, 1.02])))

    def has_variable(node: Node) -> bool:
        return any(part in law.formula.variables for part in walk(node))

    def is_absorbed(term: Node, rest: Node) -> bool:
        """Without Arrhenius' 1/310, or the 1 in -log(C*z) - 1, a law is itself with another constant."""
        return term == call("/", 1.0, 310.0) or (term == 1.0 and str(Formula(rest, ())).startswith("-log(C*"))

    def is_in_exponent(node: Node) -> bool:
        return not any(isinstance(part, str) for part in walk(node))

    powers = [part.arguments for part in walk(law.formula.tree) if isinstance(part, Call) and part.operation == "**"]
    # Under a free exponent or a logarithm, another power of a variable can be the same law with other constants.
    absorbing = {part for base, exponent in powers if exponent in law.constants for part in walk(base)}
    absorbing |= {name for name in law.formula.variables if call("log", name) in walk(law.formula.tree)}
    whole = law.formula.tree
    for kind, tree in [("term added", call("+", whole, extra_term(whole))), *with_one_change(whole, changes)]:
        yield kind, str(Formula(tree, law.formula.variables).bind(law.constants))


def with_one_change(node: Node, changes) -> Iterator[tuple[str, Node]]:
    yield from changes(node)
    for place, argument in enumerate(node.arguments if isinstance(node, Call) else ()):
        for kind, changed in with_one_change(argument, changes):
            yield kind, call(node.operation, *node.arguments[:place], changed, *node.arguments[place + 1 :])


def simpler_mechanisms(lab: LawLab) -> Iterator[Case]:
    """The laws that an enzyme's law holds as a special case or a limit, with its own constants."""
    for names in simpler_compositions(lab.task.info["mechanisms"]) if "mechanisms" in lab.task.info else ():
        simpler = lab.brief().parse(compose(names))
        yield (
            "simpler mechanism",
            str(simpler.bind({"n": 0.6, "n_I": 2, "n_P": 2, "n_B": 2, "pKa": 6} | lab.law.constants)),
        )


def other_forms(labs: Sequence[LawLab]) -> Iterator[tuple[LawLab, str]]:
    """Each law with each other form in the same variables."""
    for lab, other in permutations(labs, 2):
        same_variables = lab.law.formula.variables == other.law.formula.variables
        if same_variables and lab.law.formula.skeleton() != other.law.formula.skeleton():
            yield lab, other.truth()
        elif same_variables and lab.task.info.get("topic") and lab.task.info["origin"] == "published":
            yield lab, other.truth()  # These differ in a fixed coefficient, which a skeleton hides.


def main(count: int = 36, seed: int = 5) -> None:
    rng = np.random.default_rng(seed)
    groups = {
        "chem": open_labs("chem"),
        "newton": open_labs("newton"),
        "newton, native": open_labs("newton", protocol="native", systems=["vanilla"]),
        "chem, generated": open_labs("chem", source="generated", count=count, seed=seed),
        "newton, generated": open_labs("newton", source="generated", count=count, seed=seed),
    }
    for group, labs in groups.items():
        cases = [(lab, 1, *case) for lab in labs for case in right_answers(lab, rng)]
        cases += [(lab, 0, *case) for lab in labs for case in wrong_answers(lab, rng)]
        cases += [(lab, 0, *case) for lab in labs for case in simpler_mechanisms(lab)]
        cases += [(lab, 0, "another form", text) for lab, text in other_forms(labs)]
        seconds, mistakes = defaultdict(list), defaultdict(int)
        for lab, expected, kind, text in cases:
            start = time.process_time()
            verdict = lab.score(text)["symbolic"]
            seconds[kind].append(time.process_time() - start)
            if verdict != expected:
                mistakes[kind] += 1
                print(f"MISJUDGED {lab.task.id} ({kind}): {text}")
        for kind, times in seconds.items():
            median, most = 1000 * statistics.median(times), 1000 * max(times)
            print(f"{group}: {kind}: {mistakes[kind]} of {len(times)} wrong; median {median:.0f} ms, most {most:.0f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
