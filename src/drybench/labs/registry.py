"""Labs by name."""

from functools import cache

from drybench.errors import UserError
from drybench.labs.contract import Lab
from drybench.plugins import resolve

LABS = {
    "scigym": "drybench.labs.scigym.lab:SciGym",
    "chem": "drybench.labs.chem.lab:Chem",
    "grn": "drybench.labs.grn.lab:Grn",
    "newton": "drybench.labs.newton.lab:Newton",
    "tiny-properties": "drybench.labs.tiny.properties_lab:TinyProperties",
    "tiny-dynamics": "drybench.labs.tiny.dynamics_lab:TinyDynamics",
    "tiny-evolution": "drybench.labs.tiny.dynamics_lab:TinyEvolution",
}


@cache
def lab_type(name: str) -> type[Lab]:
    """The lab of a built-in name, an entry point or a `module:Class` reference."""
    found = resolve("lab", name, LABS)
    if not (isinstance(found, type) and issubclass(found, Lab)):
        raise UserError(f"lab '{name}' is not a subclass of drybench.Lab")
    return found
