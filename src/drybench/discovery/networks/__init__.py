"""Reaction networks from time courses. See docs/reference-scigym.md."""

from drybench.discovery.networks.fitting import discover_network, fit_network, fit_reactions

__all__ = ["discover_network", "fit_network", "fit_reactions"]
