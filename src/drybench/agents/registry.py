"""Methods by name."""

from drybench.agents.contract import Method
from drybench.errors import UserError
from drybench.plugins import resolve

METHODS = {
    "do-nothing": "drybench.agents.do_nothing:solve",
    "chat": "drybench.agents.chat.loop:solve",
    "autoscilab": "drybench.agents.autoscilab.loop:solve",
    "baseline": "drybench.agents.baselines.method:solve",
}

# One module per lab, so that an edit to one solver reruns only its own episodes.
REFERENCES = {
    "scigym": "drybench.agents.reference.scigym:solve",
    "chem": "drybench.agents.reference.chem:solve",
    "grn": "drybench.agents.reference.grn:solve",
    "newton": "drybench.agents.reference.newton:solve",
    "tiny-properties": "drybench.agents.reference.tiny_properties:solve",
    "tiny-dynamics": "drybench.agents.reference.tiny_dynamics:solve",
    "tiny-evolution": "drybench.agents.reference.tiny_dynamics:solve",
}


def find_method(name: str, lab: str) -> Method | None:
    """The method of a built-in name, an entry point or a `module:function` reference."""
    if name == "reference" and lab not in REFERENCES:
        return None
    found = resolve("method", name, {**METHODS, "reference": REFERENCES.get(lab, ""), "recorded": ""})
    if not callable(found):
        raise UserError(f"method '{name}' is not a function")
    return found if isinstance(found, Method) else Method(found)
