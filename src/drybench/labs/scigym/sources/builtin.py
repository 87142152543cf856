"""Twelve textbook networks. Episode keys hash these tasks: add networks, but never edit one."""

from dataclasses import dataclass

from drybench.labs.contract import Task
from drybench.labs.scigym.sources.assemble import assemble
from drybench.sbml.build import Step, write_model, write_sedml
from drybench.sbml.deidentify import deidentify
from drybench.sbml.time_course import TimeCourse


@dataclass(frozen=True)
class _Network:
    end: float
    species: dict[str, float]
    parameters: dict[str, float]
    reactions: list[str]


_STEPS = 500
_NETWORKS = {
    "enzyme": _Network(
        40,
        {"enzyme": 1, "substrate": 8, "complex": 0, "product": 0},
        {"on": 0.6, "off": 0.3, "cat": 0.45},
        [
            "enzyme + substrate <-> complex: on * enzyme * substrate - off * complex",
            "complex -> enzyme + product: cat * complex",
        ],
    ),
    "competitive-inhibition": _Network(
        60,
        {"substrate": 10, "product": 0, "inhibitor": 4},
        {"vmax": 0.7, "km": 2, "ki": 0.8, "clearance": 0.06},
        [
            "substrate -> product: vmax * substrate / (km * (1 + inhibitor / ki) + substrate)",
            "inhibitor -> : clearance * inhibitor",
        ],
    ),
    "two-compartment-drug": _Network(
        24,
        {"gut": 100, "plasma": 0, "tissue": 0},
        {"absorption": 0.9, "uptake": 0.45, "release": 0.2, "clearance": 0.25},
        [
            "gut -> plasma: absorption * gut",
            "plasma <-> tissue: uptake * plasma - release * tissue",
            "plasma -> : clearance * plasma",
        ],
    ),
    "epidemic": _Network(
        150,
        {"susceptible": 990, "exposed": 0, "infectious": 10, "recovered": 0},
        {"contact": 0.0005, "onset": 0.25, "recovery": 0.12, "waning": 0.01},
        [
            "susceptible -> exposed: contact * susceptible * infectious",
            "exposed -> infectious: onset * exposed",
            "infectious -> recovered: recovery * infectious",
            "recovered -> susceptible: waning * recovered",
        ],
    ),
    "viral-infection": _Network(
        40,
        {"target_cell": 100, "infected_cell": 0, "virus": 1},
        {"supply": 2, "death": 0.02, "infection": 0.004, "lysis": 0.5, "burst": 8, "clearance": 1.5},
        [
            " -> target_cell: supply",
            "target_cell -> : death * target_cell",
            "target_cell -> infected_cell: infection * target_cell * virus",
            "infected_cell -> : lysis * infected_cell",
            " -> virus: burst * infected_cell",
            "virus -> : clearance * virus",
        ],
    ),
    "predator-prey": _Network(
        30,
        {"prey": 10, "predator": 4},
        {"birth": 0.9, "predation": 0.12, "death": 0.6},
        [
            "prey -> prey + prey: birth * prey",
            "prey + predator -> predator + predator: predation * prey * predator",
            "predator -> : death * predator",
        ],
    ),
    "brusselator": _Network(
        30,
        {"activator": 1, "reservoir": 1.5},
        {"inflow": 1, "conversion": 2.6, "autocatalysis": 1, "outflow": 1},
        [
            " -> activator: inflow",
            "activator -> reservoir: conversion * activator",
            "activator + activator + reservoir -> activator + activator + activator:"
            "autocatalysis * activator ** 2 * reservoir",
            "activator -> : outflow * activator",
        ],
    ),
    "repressilator": _Network(
        40,
        {"LacI": 4, "TetR": 1, "cI": 0.5},
        {"v1": 9, "v2": 11, "v3": 10, "half": 1.2, "d1": 0.6, "d2": 0.7, "d3": 0.5},
        [
            " -> LacI: v1 / (1 + (cI / half) ** 3)",
            " -> TetR: v2 / (1 + (LacI / half) ** 3)",
            " -> cI: v3 / (1 + (TetR / half) ** 3)",
            "LacI -> : d1 * LacI",
            "TetR -> : d2 * TetR",
            "cI -> : d3 * cI",
        ],
    ),
    "toggle-switch": _Network(
        20,
        {"first_repressor": 1.5, "second_repressor": 1.2},
        {"v1": 4, "v2": 3.5, "half": 1.1, "d1": 0.8, "d2": 0.65},
        [
            " -> first_repressor: v1 / (1 + (second_repressor / half) ** 2)",
            " -> second_repressor: v2 / (1 + (first_repressor / half) ** 2)",
            "first_repressor -> : d1 * first_repressor",
            "second_repressor -> : d2 * second_repressor",
        ],
    ),
    "signalling-cascade": _Network(
        60,
        {"signal": 2, "MEK": 3, "MEK_P": 0, "ERK": 5, "ERK_P": 0},
        {"decay": 0.08, "k1": 0.25, "k2": 0.2, "k3": 0.5, "km3": 1.5, "v4": 0.6, "km4": 2},
        [
            "signal -> : decay * signal",
            "MEK -> MEK_P: k1 * signal * MEK",
            "MEK_P -> MEK: k2 * MEK_P",
            "ERK -> ERK_P: k3 * MEK_P * ERK / (km3 + ERK)",
            "ERK_P -> ERK: v4 * ERK_P / (km4 + ERK_P)",
        ],
    ),
    "gene-expression": _Network(
        80,
        {"mRNA": 0, "protein": 0, "dimer": 0},
        {"transcription": 1.2, "half": 3, "dm": 0.3, "translation": 0.5, "dp": 0.1, "on": 0.04, "off": 0.25},
        [
            " -> mRNA: transcription / (1 + dimer / half)",
            "mRNA -> : dm * mRNA",
            " -> protein: translation * mRNA",
            "protein -> : dp * protein",
            "protein + protein <-> dimer: on * protein ** 2 - off * dimer",
        ],
    ),
    "receptor-trafficking": _Network(
        80,
        {"ligand": 6, "receptor": 2, "bound": 0, "internalised": 0},
        {"on": 0.15, "off": 0.1, "uptake": 0.2, "recycling": 0.09},
        [
            "ligand + receptor <-> bound: on * ligand * receptor - off * bound",
            "bound -> internalised: uptake * bound",
            "internalised -> receptor: recycling * internalised",
        ],
    ),
}
NAMES = tuple(_NETWORKS)


def builtin_task(name: str, seed: int = 0, keep_species_names: bool = False) -> Task:
    network = _NETWORKS[name]
    model = write_model(network.species, network.parameters, [Step.parse(text) for text in network.reactions])
    sedml = write_sedml(TimeCourse(end=network.end, steps=_STEPS))
    return assemble(name, deidentify(model, seed, keep_species_names), sedml, origin="builtin", end_time=network.end)
