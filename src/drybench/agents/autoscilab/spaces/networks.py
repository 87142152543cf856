"""Reaction networks as hypotheses and initial concentrations as experiments, for `scigym`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from drybench.agents.autoscilab.spaces.space import Fit, Space, Unusable
from drybench.discovery.networks.calibration import calibrate_to_runs
from drybench.discovery.networks.equations import Work
from drybench.discovery.networks.hypotheses import fit_hypothesis, read_reactions
from drybench.discovery.networks.laws import Factor, Term
from drybench.discovery.networks.model import Network, Reaction
from drybench.discovery.networks.slopes import Run, Slopes, estimate_slopes, typical
from drybench.errors import ExperimentError, UserError
from drybench.labs.laws.public import Input
from drybench.labs.open_lab import OpenLab
from drybench.labs.scigym.public import Brief
from drybench.sbml.time_course import TIME

MAX_REACTIONS = 200
_RANGE = (0.03, 5.0)
_FLOOR = 1e-3
_ABSENT = 1e-15
_LARGEST = 1e60
_KEPT_ROWS = 60
_SHOWN_ROWS = 6
_EFFORT = 0.1
_REFIT_WORK = 2e5
_MOST_STEPS = 3000
_EDITS = 8
_EXACT = 1e-3
_DATA_PER_CURVE = 3
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


@dataclass(frozen=True)
class Networks(Space):
    """`y` is experiments by times by species."""

    brief: Brief
    times: np.ndarray
    scales: np.ndarray
    """Each species' peak in the unperturbed run."""

    kind = "networks"
    candidates = 32
    verdicts = (0.1, 1.0)

    @classmethod
    def of(cls, lab: OpenLab) -> Self:
        """After the unperturbed run, which sets the ranges. If that fails, the space has no data."""
        names = cls.outputs(lab.brief)
        run = _run(lab, {"action": "observe"}) if names else None
        if run is None:
            return cls(lab.brief, (), np.zeros((0, 0)), np.zeros(0), np.zeros(0), np.zeros(0))
        peaks = np.abs(run.values).max(axis=0)
        scales = np.where(peaks > _ABSENT * peaks.max(), peaks, typical(peaks[None], 1.0))
        ranges = [[float(f"{share * scale:.2g}") for share in _RANGE] for scale in scales]
        axes = tuple(
            Input(name, low, high, meaning="its initial concentration")
            for name, (low, high) in zip(names, ranges, strict=True)
        )
        return cls(lab.brief, axes, run.values[:1], run.values[None], run.times, scales)

    @staticmethod
    def outputs(brief: Brief) -> list[str]:
        return [species.id for species in brief.species if species.changeable]

    @property
    def steerable(self) -> bool:
        return "change_initial_concentration" in self.brief.actions

    def measured(self, lab: OpenLab, x: np.ndarray) -> Self:
        """An experiment that fails is left out."""
        space = self
        for start in x:
            changes = dict(zip(self.outputs(self.brief), start.tolist(), strict=True))
            if run := _run(lab, {"action": "change_initial_concentration", "meta_data": changes}):
                space = space.extended(run.values[:1], run.values[None])
        return space

    def table(self) -> pd.DataFrame:
        rows = _spread_rows(len(self.times), _SHOWN_ROWS // 2)
        table = pd.DataFrame(self.y[:, rows].reshape(-1, len(self.axes)), columns=self.outputs(self.brief))
        places = {"experiment": np.arange(len(table)) // len(rows) + 1, TIME: np.tile(self.times[rows], len(self.y))}
        return pd.concat([pd.DataFrame(places), table], axis=1)

    def parse(self, text: str) -> tuple[str, str]:
        lines = [_BULLET.sub("", line.partition("#")[0]).strip() for line in re.split(r"[;\n]", text)]
        if len(lines := [line for line in lines if line]) > MAX_REACTIONS:
            raise Unusable(f"a network may have at most {MAX_REACTIONS} reactions")
        network = self._read(lines)
        if not all(reaction.changes for reaction in network.reactions):
            raise Unusable("one of its reactions changes no species")
        return "; ".join(lines), _skeleton(network)

    def fit(self, form: str, rng: np.random.Generator, start: Any = None, restarts: int = 0) -> Fit:
        runs, networks = self._runs, []
        with np.errstate(all="ignore"), suppress(RuntimeError, ValueError):  # Its rates overflow.
            if start is not None:
                networks.append(calibrate_to_runs(self._network(start), runs, self._slopes, Work(_REFIT_WORK)))
            if start is None or restarts:
                networks.append(fit_hypothesis(self._network([]), form.split("; "), runs, _EFFORT))
        fits = [self._as_fit(form, network) for network in networks if np.isfinite(network.logs).all()]
        if not fits:
            raise Unusable("its constants cannot be fitted")
        return min(fits, key=lambda fit: fit.cost)

    def predict(self, fit: Fit, x: np.ndarray) -> np.ndarray:
        network, floors = self._network(fit.constants), _FLOOR * self.scales
        return np.maximum([network.path(start, self.times, floors, 1e-4, _MOST_STEPS).values for start in x], floors)

    def vary(self, ranked: list[Fit], rng: np.random.Generator) -> list[Fit]:
        """The best of some edits to the leader: a reaction is dropped, made reversible, or made to saturate."""
        lines = ranked[0].form.split("; ") if ranked else []
        edits = [[*lines[:n], *edit, *lines[n + 1 :]] for n, line in enumerate(lines) for edit in self._edits(line)]
        fits = []
        for place in rng.permutation(len(edits))[:_EDITS]:
            with suppress(Unusable):
                fits.append(self.fit(self.parse("; ".join(edits[place]))[0], rng))
        return sorted(fits, key=lambda fit: fit.cost)[:1]

    def logs(self, y: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(y, _FLOOR * self.scales))

    def submission(self, fit: Fit) -> str:
        return self._network(fit.constants).to_sbml(self.brief.partial_sbml)

    def _edits(self, line: str) -> list[list[str]]:
        if ":" in line or "<->" in line:
            return [[]]
        names = [self.outputs(self.brief)[member] for member in self._read([line]).reactions[0].reactants]
        laws = [" * ".join([*names[:n], f"saturate({name})", *names[n + 1 :]]) for n, name in enumerate(names)]
        return [[], [line.replace("->", "<->")], *([f"{line}: {law}"] for law in laws)]

    def _read(self, lines: list[str]) -> Network:
        try:
            return read_reactions(self._network([]), lines, self.scales)
        except UserError as error:
            raise Unusable(str(error)) from None

    def _network(self, reactions: Any) -> Network:
        """From reactions as a journal gives them back, in lists."""
        volumes = tuple(species.volume for species in self.brief.species if species.changeable)
        return Network(tuple(self.outputs(self.brief)), volumes, tuple(_reaction(*one) for one in reactions))

    def _as_fit(self, form: str, network: Network) -> Fit:
        fit = Fit(form, _skeleton(self._read(form.split("; "))), network.reactions, form, 0.0, 0.0)
        error, data = self.misfit(fit, slice(None)), _DATA_PER_CURVE * self.x.size
        cost = 2 * data * np.log(error + _EXACT) + len(network.logs) * np.log(data)
        return fit._replace(error=error, cost=float(cost))

    @property
    def _runs(self) -> list[Run]:
        return [Run(self.times, values) for values in self.y]

    @cached_property
    def _slopes(self) -> Slopes:
        return estimate_slopes(self._runs, 200)


def _reaction(reactants: Any, products: Any, constants: Any, terms: Any, reservoirs: Any) -> Reaction:
    def factor(kind: int, atoms: Any, logs: Any) -> Factor:
        return Factor(kind, tuple(map(tuple, atoms)), tuple(logs))

    whole = tuple(Term(tuple(order), tuple(factor(*one) for one in factors)) for order, factors in terms)
    return Reaction(tuple(reactants), tuple(products), tuple(constants), whole, tuple(reservoirs))


def _run(lab: OpenLab, request: dict[str, Any]) -> Run | None:
    try:
        table = lab.experiment(request)
    except ExperimentError:
        return None
    kept = table.iloc[_spread_rows(len(table), _KEPT_ROWS)]
    values = kept[Networks.outputs(lab.brief)].to_numpy()
    return Run(kept[TIME].to_numpy(), values) if np.abs(values).max() < _LARGEST else None


def _spread_rows(length: int, count: int) -> np.ndarray:
    """Evenly spaced rows, and as many again that lean to the start."""
    return np.unique(
        np.r_[np.linspace(0, length - 1, count + 1), np.geomspace(1, length - 1, count + 1)].round()
    ).astype(int)


def _skeleton(network: Network) -> str:
    reactions = [
        (*reaction[:2], sorted(zip(reaction.constants, (term.shape for term in reaction.terms), strict=True)))
        for reaction in network.reactions
    ]
    return str(sorted(reactions))
