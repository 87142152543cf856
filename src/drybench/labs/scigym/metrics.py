"""The names of SciGym's scores, and the settings that change them."""

from typing import Annotated

from pydantic import Field, NonNegativeInt

from drybench.labs.contract import Metric, Scoring


class SciGymScoring(Scoring):
    ste_floor: float = Field(default=1e-6, gt=0, le=1)
    """The share of a species' peak below which `ste_floored` stops magnifying differences."""
    perturbation_levels: tuple[Annotated[float, Field(ge=0, le=100)], ...] = Field((0.1, 0.3, 1.0), min_length=1)
    """For `perturbed_ste`: standard deviations of the initial concentrations, as shares of their values."""
    perturbation_draws: int = Field(default=50, ge=1, le=10_000)
    perturbation_seed: NonNegativeInt = 0


def _family(name: str, label: str, headline: tuple[str, ...] = ()) -> list[Metric]:
    parts = {"precision": "precision", "recall": "recall", "f1": "F1"}
    return [Metric(f"{name}_{part}", label.format(word), headline=part in headline) for part, word in parts.items()]


METRICS = (
    Metric("ste", "STE", higher_is_better=False, headline=True),
    *_family("rpm", "RMS {} with modifiers", headline=("precision", "recall", "f1")),
    *_family("rp", "RMS {}", headline=("precision", "recall", "f1")),
    *_family("reactant_product", "NTS {}, reactant-product", headline=("f1",)),
    *_family("reactant_modifier", "NTS {}, reactant-modifier"),
    *_family("modifier_product", "NTS {}, modifier-product"),
    *_family("species_edges_undirected", "NTS {}, undirected", headline=("f1",)),
    Metric("ste_floored", "STE, noise-floored", higher_is_better=False),
    Metric("ste_observed", "STE of observed species", higher_is_better=False),
    Metric("non_finite", "Non-finite output", higher_is_better=False),
)
