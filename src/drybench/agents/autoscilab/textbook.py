"""Laws that are known before any experiment: the Bayesian design's candidates, and the optional primer."""

from drybench.labs.laws.public import LawBrief

ENZYME_LAWS = {
    "Michaelis-Menten": "k*Enz*C_A/(Km + C_A)",
    "competitive inhibition": "k*Enz*C_A/(Km*(1 + C_I/Ki) + C_A)",
    "uncompetitive inhibition": "k*Enz*C_A/(Km + C_A*(1 + C_I/Ki))",
    "noncompetitive inhibition": "k*Enz*C_A/((Km + C_A)*(1 + C_I/Ki))",
    "product inhibition": "k*Enz*C_A/(Km*(1 + C_P/Kp) + C_A)",
    "substrate inhibition": "k*Enz*C_A/(Km + C_A + C_A**2/Ks)",
    "Hill cooperativity": "k*Enz*C_A**n/(Km**n + C_A**n)",
    "ping-pong": "k*Enz*C_A*C_B/(Km*C_B + Kb*C_A + C_A*C_B)",
    "Arrhenius": "k*Enz*C_A/(Km + C_A)*exp(a*(1 - 310/T))",
    "bell-shaped pH": "k*Enz*C_A/(Km + C_A)/(1 + a*10**(7 - pH) + b*10**(pH - 7))",
}


def textbook_laws(brief: LawBrief) -> dict[str, str]:
    """For enzymes, the ten textbook mechanisms. Otherwise, general shapes that favour no law."""
    if brief.lab == "chem":
        return ENZYME_LAWS
    names = brief.variable_names
    powers = {name: f"{name}**p_{name}" for name in names}
    laws = {
        "product of powers": "*".join(["factor", *powers.values()]),
        "sum of powers": " + ".join(f"w_{name}*{power}" for name, power in powers.items()),
    }
    for entry in brief.variables:
        others = ["factor", *(power for name, power in powers.items() if name != entry.name)]
        laws[f"exponential in {entry.name}"] = "*".join([*others, f"exp(rate*{entry.name}/{entry.high:g})"])
        laws |= {f"powers without {entry.name}": "*".join(others)} if len(names) > 1 else {}
    return laws
