"""The floor under every score."""

from drybench.agents.contract import Context, method
from drybench.labs.open_lab import OpenLab
from drybench.settings import Settings


@method(settings=Settings, roles=())
def solve(lab: OpenLab, context: Context) -> str:
    return lab.do_nothing()
