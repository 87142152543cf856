"""Rate laws as compositions of mechanisms: one core, and any number of modifiers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from drybench.labs.laws.public import Input

Ranges = Sequence[tuple[float, float]]

INPUTS = (
    Input("C_A", 0.01, 100.0, "log", "mM", "concentration of the substrate A"),
    Input("C_I", 0.0, 50.0, "linear", "mM", "concentration of the effector I"),
    Input("C_B", 0.01, 100.0, "log", "mM", "concentration of B, a second substrate or an effector"),
    Input("C_P", 0.0, 20.0, "linear", "mM", "concentration of the product P"),
    Input("Enz", 0.01, 10.0, "log", "mg/mL", "concentration of the enzyme"),
    Input("T", 278.0, 368.0, "linear", "K", "temperature"),
    Input("pH", 4.0, 10.0, "linear", "", "acidity of the buffer"),
)
BINDING: Ranges = [(0.2, 10.0)]
_HILL: Ranges = [(0.4, 0.75), (1.4, 3.5)]


@dataclass(frozen=True)
class Mechanism:
    """Pieces of formula. In a mechanism named `name:X`, `{x}` stands for the species X."""

    constants: Mapping[str, Ranges] = field(default_factory=dict)
    """The ranges from which generated tasks draw each constant."""
    core: str = ""
    """Has the places `{free}` and `{bound}`, for what binds the free enzyme and the enzyme-substrate complex."""
    free: str = ""
    bound: str = ""
    factor: str = ""
    site: str = ""
    """A term that is added to the core."""
    enzyme: str = ""
    distinct: Sequence[tuple[str, str | float]] = ()
    """Pairs that make it a simpler mechanism when they are equal."""
    simpler: Sequence[str] = ()
    """Mechanisms that could be mistaken for it."""


_BINDS = "*(1 + C_{x}/K_{x})"

CORES = {
    "michaelis-menten": Mechanism({"Km": BINDING}, core="C_A/(Km{free} + C_A{bound})"),
    "hill": Mechanism(
        {"Km": BINDING, "n": _HILL},
        core="C_A**n/((Km{free})**n + C_A**n{bound})",
        distinct=[("n", 1)],
        simpler=["michaelis-menten", "power-law"],
    ),
    "substrate-inhibition": Mechanism(
        {"Km": BINDING, "Ks": [(10.0, 100.0)]},
        core="C_A/(Km{free} + C_A{bound} + C_A**2/Ks)",
        simpler=["michaelis-menten"],
    ),
    "power-law": Mechanism({"n": [(0.4, 0.75)]}, core="C_A**n", distinct=[("n", 1)]),
    "ping-pong": Mechanism({"Km": BINDING, "KmB": BINDING}, core="C_A*C_B/(Km{free}*C_B + KmB*C_A + C_A*C_B{bound})"),
    "ordered": Mechanism(
        {"KiA": BINDING, "Km": BINDING, "KmB": BINDING},
        core="C_A*C_B/(KiA{free}*KmB + KmB*C_A + Km*C_B + C_A*C_B{bound})",
        distinct=[("KiA", "Km")],
        simpler=["ping-pong"],
    ),
}
TEMPERATURE = {"arrhenius": Mechanism({"Ea": [(30_000.0, 80_000.0)]}, factor="*exp(-Ea/8.314*(1/T - 1/310))")}
ACIDITY = {
    "acid-limb": Mechanism({"pKa": [(5.0, 7.0)]}, factor="/(1 + 10**(pKa - pH))"),
    "base-limb": Mechanism({"pKb": [(7.0, 9.0)]}, factor="/(1 + 10**(pH - pKb))"),
    "bell": Mechanism(
        {"pKa": [(5.0, 6.5)], "pKb": [(7.5, 9.0)]},
        factor="/(1 + 10**(pKa - pH) + 10**(pH - pKb))",
        simpler=["acid-limb", "base-limb"],
    ),
}
ROLES = {
    "competitive": Mechanism({"K_{x}": BINDING}, free=_BINDS),
    "uncompetitive": Mechanism({"K_{x}": BINDING}, bound=_BINDS),
    "noncompetitive": Mechanism({"K_{x}": BINDING}, factor="/(1 + C_{x}/K_{x})"),
    "mixed": Mechanism(
        {"K_{x}": BINDING, "Ku_{x}": BINDING},
        free=_BINDS,
        bound="*(1 + C_{x}/Ku_{x})",
        distinct=[("K_{x}", "Ku_{x}")],
        simpler=["competitive:{x}", "uncompetitive:{x}", "noncompetitive:{x}"],
    ),
    "cooperative": Mechanism(
        {"K_{x}": BINDING, "n_{x}": _HILL},
        factor="/(1 + (C_{x}/K_{x})**n_{x})",
        distinct=[("n_{x}", 1)],
        simpler=["noncompetitive:{x}"],
    ),
    "saturating-activation": Mechanism({"K_{x}": BINDING}, factor="*C_{x}/(K_{x} + C_{x})"),
    "linear-activation": Mechanism({"K_{x}": BINDING}, factor=_BINDS),
    "hill-activation": Mechanism(
        {"K_{x}": BINDING, "n_{x}": _HILL},
        factor="*C_{x}**n_{x}/(K_{x}**n_{x} + C_{x}**n_{x})",
        distinct=[("n_{x}", 1)],
        simpler=["saturating-activation:{x}"],
    ),
}
TWISTS = {
    "enzyme-power": Mechanism({"n_E": [(0.5, 0.8), (1.3, 2.0)]}, enzyme="Enz**n_E", distinct=[("n_E", 1)]),
    "partial-inhibition": Mechanism(
        {"K_{x}": BINDING, "beta": [(0.1, 0.4)]},
        factor="*(1 + beta*C_{x}/K_{x})/(1 + C_{x}/K_{x})",
        distinct=[("beta", 1)],
        simpler=["noncompetitive:{x}", "cooperative:{x}"],
    ),
    "second-site": Mechanism({"share": [(0.5, 3.0)], "K2": [(10.0, 60.0)]}, site=" + share*C_A/(K2 + C_A)"),
    "denaturation": Mechanism({"Tm": [(315.0, 345.0)], "dT": [(3.0, 8.0)]}, factor="/(1 + exp((T - Tm)/dT))"),
    "ph-dependent-binding": Mechanism({"pKm": [(6.0, 8.0)]}, free="*(1 + 10**(pKm - pH))", simpler=["acid-limb"]),
    "joint-inhibition": Mechanism({"K_IP": [(2.0, 100.0)]}, factor="/(1 + C_I*C_P/K_IP)"),
}
_MECHANISMS = CORES | TEMPERATURE | ACIDITY | ROLES | TWISTS


def mechanism(name: str) -> Mechanism:
    """The mechanism of a name such as `hill` or `competitive:I`."""
    kind, _, species = name.partition(":")

    def filled(part: Any) -> Any:
        if isinstance(part, dict):
            return {filled(key): value for key, value in part.items()}
        if isinstance(part, list | tuple):
            return [filled(item) for item in part]
        return part.replace("{x}", species) if isinstance(part, str) else part

    return Mechanism(**{key: filled(part) for key, part in vars(_MECHANISMS[kind]).items()})


def compose(names: Sequence[str]) -> str:
    """The rate law of a core and its modifiers."""
    parts = [mechanism(name) for name in names]

    def joined(piece: str) -> str:
        return "".join(getattr(part, piece) for part in parts)

    core = joined("core").format(free=joined("free"), bound=joined("bound"))
    if joined("site"):
        core = f"({core}{joined('site')})"
    return f"kcat*{joined('enzyme') or 'Enz'}*{core}{joined('factor')}"


def task_content(names: Sequence[str], constants: Mapping[str, float], consumes_b: bool) -> dict[str, Any]:
    parts = [mechanism(name) for name in names]
    return {
        "formula": compose(names),
        "constants": {name: constants[name] for name in ["kcat", *(name for part in parts for name in part.constants)]},
        "distinct": [pair for part in parts for pair in part.distinct],
        "inputs": [{key: value for key, value in vars(entry).items() if value not in (None, ())} for entry in INPUTS],
        "domains": {"T": [100.0, 100_000.0], "pH": [0.0, 20.0]},
        "consumes_B": consumes_b,
        "reaction_minutes": 2.0,
    }
