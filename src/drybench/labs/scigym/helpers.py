"""The names that an agent's code starts with.

A sandbox imports this before it is confined, so every import stands at the top, and none may hold a truth.
"""

from typing import Any

import pandas as pd

from drybench.sbml.simulate import simulate as simulate_course
from drybench.sbml.time_course import TimeCourse


def namespace(partial_sbml: str, time_course: TimeCourse) -> dict[str, Any]:
    def simulate(sbml_string: str, initial: dict[str, float] | None = None) -> pd.DataFrame:
        """Run SBML text on the experiments' time grid. `initial` replaces initial concentrations."""
        return simulate_course(sbml_string, time_course, initial)

    return {"input_sbml_string": partial_sbml, "simulate": simulate}
