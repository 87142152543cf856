"""The loop: review the hypotheses, ask for new ones, and experiment where they differ.

A resumed episode runs it again from its start, so all that steers it comes from the journal's steps and replies.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from drybench.agents.autoscilab import numerics
from drybench.agents.autoscilab.advisers import Advisers
from drybench.agents.autoscilab.engines import search_laws
from drybench.agents.autoscilab.memory import Entry, Memory
from drybench.agents.autoscilab.replies import Proposal, read_choice, read_hypothesis, read_proposal
from drybench.agents.autoscilab.settings import AutoSciLabSettings
from drybench.agents.autoscilab.spaces.graphs import Graphs
from drybench.agents.autoscilab.spaces.laws import Laws
from drybench.agents.autoscilab.spaces.space import Space
from drybench.agents.autoscilab.steps import computed
from drybench.agents.contract import Context
from drybench.discovery.designs import latin_hypercube
from drybench.errors import InvalidSubmission
from drybench.labs.open_lab import OpenLab

_CARRIED = 8
_RIVALS = 6
_FINALISTS = 5
_SPARE_ROUNDS = 2
_SCIGYM_QUERIES = 4
_STALE = 1.5
_SEARCH_SHARES = (1 / 8, 1 / 4, 1 / 2)


def discover(lab: OpenLab, context: Context) -> str:
    if not lab.remaining:
        return lab.do_nothing()
    usual = getattr(lab.protocol, "batch_size", _SCIGYM_QUERIES)
    batch = context.settings.queries_per_round or min(usual, -(-lab.budget // 2))
    if lab.name == "scigym":
        from drybench.agents.autoscilab.spaces.networks import Networks

        space: Space = Networks.of(lab)
    else:
        space = (Graphs if lab.name == "grn" else Laws).of(lab)
        space = space.measured(lab, space.at(latin_hypercube(min(batch, lab.remaining), len(space.axes), context.rng)))
    return Discovery(lab, context, space).run(batch) if len(space.x) else lab.do_nothing()


class Discovery:
    def __init__(self, lab: OpenLab, context: Context, space: Space) -> None:
        self.lab, self.context, self.space = lab, context, space
        self.settings: AutoSciLabSettings = context.settings
        self.ablation = self.settings.ablation
        self.advisers = Advisers(lab, context, space)
        self.memory = Memory(space.verdicts)
        self.confidence: float | None = None
        self.repairs: list[str] = []
        """What was wrong with the main model's last reply."""
        self.searches = self.searched_rows = 0

    def run(self, batch: int) -> str:
        # An experiment that fails costs nothing, so the budget alone would not end the loop.
        for number in range(1, -(-self.lab.remaining // batch) + _SPARE_ROUNDS + 1):
            count = min(batch, self.lab.remaining) if self.space.steerable else 0
            self.play_round(number, count)
            if not (count and self.lab.remaining):
                break
        self.advisers.require_an_answer()
        self.review(last=True)
        return self.answer()

    def play_round(self, number: int, count: int) -> None:
        self.review(last=False)
        self.confidence, reviewed = self.bootstrap(), self.memory.leader
        ensemble = self.sample_ensemble()
        proposal, proposed = self.synthesise(ensemble, count)
        if self.memory.leader is not reviewed:
            self.confidence = self.bootstrap()
        rivals = self.rivals(proposed)
        mode, points = self.choose(proposal, rivals, count)
        self.note_round(number, mode, rivals, proposal, ensemble)
        if leader := self.memory.leader:
            self.memory.history.append({"experiments": len(self.space.x), "confidence": self.confidence, "fit": leader})
        if len(points):
            self.space = self.space.measured(self.lab, points)

    def review(self, last: bool) -> None:
        """Refit the best hypotheses to the new data, and then look for better structures."""
        if self.ablation == "no-memory":
            self.memory.forget()
        suppressed = self.memory.suppressed
        carried = [entry for entry in self.memory.ranked() if entry.fit.skeleton not in suppressed][:_CARRIED]
        if last:  # A form that lost on few data, for its size, gets another chance.
            others = [one for key, one in self.memory.entries.items() if key not in suppressed and one not in carried]
            carried += sorted(others, key=lambda entry: entry.fit.error)[:_CARRIED]
        self.remember("refit", numerics.refit, [entry.fit for entry in carried], 1)
        if last or self.ablation != "no-refinement":
            self.search(last)
            self.remember("edit", numerics.vary, [entry.fit for entry in self.memory.ranked()[:_CARRIED]])

    def search(self, last: bool) -> None:
        """Symbolic regression, for longer each time."""
        space, engine = self.space, self.settings.engine
        due = last or len(space.x) - self.searched_rows >= self.settings.search_every
        if not (due and isinstance(space, Laws) and engine != "none"):
            return
        share = 1 if last else _SEARCH_SHARES[min(self.searches, len(_SEARCH_SHARES) - 1)]
        self.searches, self.searched_rows = self.searches + 1, len(space.x)
        iterations = max(round(share * self.settings.iterations), 1)
        fits = search_laws(self.context, engine, space, space.suspects(self.memory.leader), iterations)
        self.memory.record(self.context.step("judge", lambda: numerics.judge(space, fits)), engine, len(space.x))

    def bootstrap(self) -> float | None:
        if self.ablation == "no-confidence" or not (leader := self.memory.leader):
            return None
        return self.compute("confidence", 0.0, numerics.confidence, leader, self.settings.bootstraps)

    def sample_ensemble(self) -> Counter[str]:
        """How often the small model gave each skeleton, once more samples no longer change their diversity."""
        sizes: Counter[str] = Counter()
        total = 0 if self.ablation == "no-ensemble" else self.settings.ensemble_size
        evidence, before, dropped = self.evidence(), np.inf, []
        for done in range(0, total, self.settings.ensemble_batch):
            samples = min(self.settings.ensemble_batch, total - done)
            replies = self.advisers.ask("small", "autoscilab_sample", self.space, samples, **evidence)
            skeletons, reasons = self.admit(sorted(map(read_hypothesis, replies)), "small model", _STALE)
            sizes.update(skeletons)
            dropped += reasons
            if abs(numerics.entropy(sizes) - before) < self.settings.entropy_tolerance:
                break
            before = numerics.entropy(sizes)
        if dropped:
            self.context.note("Dropped samples", dropped)
        return sizes

    def synthesise(self, ensemble: Counter[str], count: int) -> tuple[Proposal, list[str]]:
        """The main model's proposal, and the skeletons of its usable hypotheses."""
        clusters = [(size, self.memory.entries[skeleton].fit) for skeleton, size in ensemble.most_common(_CARRIED)]
        regions = bool(count) and self.ablation not in ("no-regions", "random-queries")
        told = self.evidence() | {"clusters": clusters, "repairs": self.repairs, "remaining": self.lab.remaining}
        replies = self.advisers.ask("main", "autoscilab_synthesis", self.space, 1, count=count, regions=regions, **told)
        proposal = read_proposal(replies[0], self.space.axes) if replies else Proposal()
        proposal.regions = proposal.regions if regions else []
        skeletons, dropped = self.admit(proposal.hypotheses, "main model", 1)
        repeated = [self.memory.entries[key].fit.form for key, times in Counter(skeletons).items() if times > 1]
        self.repairs = [*dropped, *(f"{form!r} is given more than once" for form in repeated), *proposal.repairs]
        return proposal, skeletons

    def admit(self, texts: list[str], origin: str, stale: float) -> tuple[list[str], list[str]]:
        """The skeletons of the usable texts, and why others are dropped.

        A known form is fitted again if the data have grown by more than the factor `stale` since.
        """
        fitted = {key for key, entry in self.memory.entries.items() if entry.rows * stale >= len(self.space.x)}
        nothing = {"skeletons": [], "fits": [], "dropped": ["the hypotheses took too long to fit"]}
        found = self.compute("admit", nothing, numerics.admit, texts, fitted, set(self.memory.suppressed))
        self.memory.record(found["fits"], origin, len(self.space.x))
        return found["skeletons"], found["dropped"]

    def rivals(self, proposed: Sequence[str]) -> list[Entry]:
        """The leader, the main model's hypotheses, and then the next best, unless they are falsified."""
        ranked = self.memory.ranked()
        others = [entry for entry in ranked[1:] if entry.verdict != "falsified"]
        return [*ranked[:1], *sorted(others, key=lambda entry: entry.fit.skeleton not in proposed)][:_RIVALS]

    def choose(self, proposal: Proposal, rivals: list[Entry], count: int) -> tuple[str, np.ndarray]:
        random = self.space.at(self.context.rng.random((count, len(self.space.axes))))
        if not count or self.ablation == "random-queries":
            return "random" if count else "no experiment", random
        if self.confidence is not None and self.confidence >= self.settings.confidence_threshold:
            return "refine", np.array(
                self.compute("queries", random, numerics.uncertain_points, proposal.regions, count)
            )
        fits = [entry.fit for entry in rivals]
        points = self.compute("queries", random, numerics.disputed_points, fits, proposal.regions, count)
        return "disambiguate" if len(fits) > 1 else "explore", np.array(points)

    def answer(self) -> str:
        """Among laws, the main model has the last word."""
        finalists, choice = self.memory.ranked()[:_FINALISTS], None
        if isinstance(self.space, Laws) and len(finalists) > 1:
            replies = self.advisers.ask("main", "autoscilab_choice", self.space, finalists=finalists)
            choice = read_choice(replies[0], len(finalists)) if replies else None
        finalists = [*finalists[choice or 0 :], *finalists[: choice or 0]]
        chooser = "fit" if choice is None else "main model"
        self.context.note("Answer", {"chosen_by": chooser, "finalists": [entry.summary() for entry in finalists]})
        for entry in finalists:
            try:
                self.lab.check(submission := self.space.submission(entry.fit))
            except InvalidSubmission as error:
                self.context.note("Not submitted", {"hypothesis": entry.fit.shown, "reason": str(error)})
            else:
                return submission
        return self.lab.do_nothing()

    def evidence(self) -> dict[str, Any]:
        """What both models are told, beside the data."""
        remembers = self.ablation != "no-memory"
        return {
            "confidence": self.confidence,
            "scoreboard": self.memory.ranked()[: _CARRIED if remembers else 1],
            "suppressed": [entry.fit.form for entry in self.memory.suppressed.values()][-_CARRIED:],
            "history": self.memory.history[-_CARRIED:],
        }

    def note_round(self, number: int, mode: str, rivals: list[Entry], proposal: Proposal, ensemble: Counter) -> None:
        confidence = None if self.confidence is None else round(self.confidence, 3)
        state = {"mode": mode, "experiments": len(self.space.x), "confidence": confidence}
        shown = [one for place, one in enumerate(self.memory.ranked()) if place < _CARRIED or one in rivals]
        entropy = numerics.entropy(ensemble)
        details = {
            "ensemble": ensemble and f"{ensemble.total()} samples, {len(ensemble)} forms, {entropy:.2f} bits",
            "hypotheses": [entry.summary() | {"compared": "yes" * (entry in rivals)} for entry in shown],
            "regions": [region.summary() for region in proposal.regions],
            "repairs": self.repairs,
        }
        self.context.note(f"Round {number}", state | {name: value for name, value in details.items() if value})

    def remember(self, name: str, function: Callable[..., numerics.Judged], *arguments: Any) -> None:
        self.memory.record(self.compute(name, [], function, *arguments), name, len(self.space.x))

    def compute(self, name: str, otherwise: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        """One of `numerics`, with a random stream of its own so that a replay may skip it."""
        return computed(self.context, name, otherwise, function, self.space, *arguments, self.context.rng.spawn(1)[0])
