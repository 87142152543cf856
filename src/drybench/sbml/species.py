"""A species as plain data, which needs no libSBML to import."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Species:
    id: str
    initial_concentration: float
    boundary: bool
    constant: bool
    compartment: str
    volume: float
    """The size of its compartment. A rate law gives amount per time, which is concentration per time x volume."""

    @property
    def changeable(self) -> bool:
        """Whether reactions, and experiments, can change it."""
        return not (self.boundary or self.constant)
