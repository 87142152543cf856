"""Your code also has these routines for fitting reaction networks.

- `discover_network(experiment_history, input_sbml_string, effort=1.0, seed=0)` searches for the reactions and rate
  laws that explain the experiments. It works best on many runs from widely varied initial concentrations. Its last
  fit is to the first experiment that you pass, and it takes every run to come from the same network, so leave out
  knockouts.
- `fit_reactions(reactions, experiment_history, input_sbml_string)` fits the constants of a list of reactions that you
  propose. `"A + 2 B -> C"`, `"-> A"`, `"A ->"` and `"A + B <-> C"` follow mass action. Another law comes after a colon,
  as in `"S -> P: E * saturate(S) * inhibit(I)"`: a product of species, `saturate(X)` = X / (K + X), `inhibit(X)` =
  K / (K + X), and the Hill curves `activate(X)` and `repress(X)`. Name no boundary or constant species.

Both take a dict or a list of experiments, and return a network. `print(network)` lists its reactions,
`network.predict(initial_concentrations, times)` simulates it, and `network.to_sbml(input_sbml_string)` gives the
completed model.
"""

from typing import Any

import numpy as np
import pandas as pd

from drybench.discovery.networks.fitting import discover_network, fit_reactions


def namespace() -> dict[str, Any]:
    return {"discover_network": discover_network, "fit_reactions": fit_reactions}


# A sandbox imports this before it is confined, and cannot load compiled code afterwards.
fit_reactions(["A ->"], pd.DataFrame({"Time": np.arange(12.0), "A": 0.8 ** np.arange(12.0)}))
