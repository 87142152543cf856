"""Reaction networks as hypotheses and initial concentrations as experiments, for `scigym`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from drybench.agents.autoscilab.spaces.reaction_text import ReactionReader
from drybench.agents.autoscilab.spaces.space import Fit, Space, Unusable
from drybench.discovery.networks.calibration import Target, calibrate
from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.equations import Work
from drybench.discovery.networks.model import Network
from drybench.discovery.networks.slopes import Run, Slopes, estimate_slopes, typical
from drybench.errors import ExperimentError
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
_WORK = 2e5
_MOST_STEPS = 3000
_EDITS = 8
_EXACT = 1e-3
_DATA_PER_CURVE = 3
_NUMBERING = re.compile(r"^\s*(?:[-*•]\s+|\d+[.)]\s+|\w+:(?=[^:]*(?:>|→|⇌)))")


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
        table = pd.DataFrame(np.vstack(self.y[:, rows]), columns=self.outputs(self.brief))
        places = {"experiment": np.arange(len(table)) // len(rows) + 1, TIME: np.tile(self.times[rows], len(self.y))}
        return pd.concat([pd.DataFrame(places), table], axis=1)

    def parse(self, text: str) -> tuple[str, str]:
        lines = [_NUMBERING.sub("", line.partition("#")[0]).strip() for line in re.split(r"[;\n]", text)]
        if not 0 < len(lines := [line for line in lines if line]) <= MAX_REACTIONS:
            raise Unusable(f"a network must have from 1 to {MAX_REACTIONS} reactions")
        form = "; ".join(lines)
        return form, _skeleton(self._network(form))

    def fit(self, form: str, rng: np.random.Generator, start: Any = None, restarts: int = 0) -> Fit:
        blank = self._network(form)
        with np.errstate(all="ignore"):
            starts = [] if start is None else [blank.with_logs(np.array(start))]
            starts += [self._from_slopes(blank)] if restarts or not starts else []
            fits = [calibrate(network, self._targets, self.scales, Work(_WORK * len(self.x))) for network in starts]
        network, loss = min(fits, key=lambda pair: pair[1])
        error, data = float(np.expm1(loss / len(self.x))), _DATA_PER_CURVE * self.x.size
        if not (np.isfinite(network.logs).all() and np.isfinite(error)):
            raise Unusable("it cannot be simulated")
        cost = 2 * data * np.log(error + _EXACT) + len(network.logs) * np.log(data)
        return Fit(form, _skeleton(blank), network.logs.tolist(), str(network).replace("\n", "; "), error, float(cost))

    def predict(self, fit: Fit, x: np.ndarray) -> np.ndarray:
        network, floors = self._fitted(fit), _FLOOR * self.scales
        return np.maximum([network.path(start, self.times, floors, 1e-4, _MOST_STEPS).values for start in x], floors)

    def vary(self, ranked: list[Fit], rng: np.random.Generator) -> list[Fit]:
        """The best of some edits to the leader: a reaction is dropped, made reversible, or made to saturate."""
        if not ranked:
            return []
        lines = ranked[0].form.split("; ")
        edits = [
            "; ".join([*lines[:n], *edit, *lines[n + 1 :]])
            for n, line in enumerate(lines)
            for edit in self._edits(line)
        ]
        fits = []
        for form in rng.permutation(edits)[:_EDITS].tolist():
            with suppress(Unusable):
                fits.append(self.fit(self.parse(form)[0], rng))
        return sorted(fits, key=lambda fit: fit.cost)[:1]

    def logs(self, y: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(y, _FLOOR * self.scales))

    def submission(self, fit: Fit) -> str:
        return self._fitted(fit).to_sbml(self.brief.partial_sbml)

    def _edits(self, line: str) -> list[list[str]]:
        names, reaction = self.outputs(self.brief), self._network(line).reactions[0]
        if ":" in line or min(reaction.constants) < 0:
            return [[]]
        rate = "*".join(["_k", *(names[member] for member in reaction.reactants)])
        saturated = [[f"{line}: {rate}/(_K + {names[member]})"] for member in sorted(set(reaction.reactants))]
        return [[], [re.sub(r"[-=]+>|→", "<->", line)], *saturated]

    def _network(self, form: str) -> Network:
        moving = [species for species in self.brief.species if species.changeable]
        reservoirs = [species.id for species in self.brief.species if species.boundary]
        reader = ReactionReader(self.outputs(self.brief), self.scales.tolist(), reservoirs)
        reactions = tuple(map(reader.read, form.split("; ")))
        return Network(tuple(self.outputs(self.brief)), tuple(species.volume for species in moving), reactions)

    def _fitted(self, fit: Fit) -> Network:
        return self._network(fit.form).with_logs(np.array(fit.constants))

    @cached_property
    def _targets(self) -> list[Target]:
        targets = [Target.of(Run(self.times, values), self.scales, rows=20) for values in self.y]
        return [target._replace(floors=_FLOOR * self.scales) for target in targets]

    @cached_property
    def _slopes(self) -> Slopes:
        return estimate_slopes([Run(self.times, values) for values in self.y], 200)

    def _from_slopes(self, network: Network) -> Network:
        """First rate constants, by least squares on the measured rates of change."""
        slopes, count = self._slopes, len(network.terms)
        weights = 1 / (slopes.sizes + slopes.errors)
        fluxes = term_values(network.terms, slopes.x) * network.constants[:, None]
        columns = np.nan_to_num(network.effects[:, None] * fluxes.T * weights[..., None], posinf=0, neginf=0)
        columns = columns.reshape(-1, count)
        sizes = np.linalg.norm(columns, axis=0) + 1e-150
        try:
            shares, _ = nnls(columns / sizes, np.nan_to_num(slopes.rates * weights).ravel())
        except (RuntimeError, ValueError):
            raise Unusable("its rates overflow") from None
        return network.with_logs(np.r_[np.log(np.maximum(shares, 0.01) / sizes), network.logs[count:]])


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
