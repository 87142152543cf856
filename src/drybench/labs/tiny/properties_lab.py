"""Properties: find the rule behind a hidden number that every sequence has."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from drybench.discovery.sequences.objects import decode, distinct, encode, uniform
from drybench.discovery.sequences.sampling import Sampler
from drybench.errors import ExperimentError, InvalidSubmission
from drybench.hashing import derive_seed
from drybench.labs.contract import Lab, Metric, Published, Request, Scores, Task, TaskSet, Workshop
from drybench.labs.display import display_table
from drybench.labs.reading import is_number, without_fence
from drybench.labs.tiny import published
from drybench.labs.tiny.generate import draw_property
from drybench.labs.tiny.inputs import check_keys, read_json, read_sequence
from drybench.labs.tiny.public import BATCH, RULE_NAMES, RULE_TOLERANCE, PropertiesBrief, PropertiesProtocol
from drybench.labs.tiny.python_rules import Python, RuleError, Script, reusing_sandboxes
from drybench.labs.tiny.sources import TinySource, file_tasks, generated_tasks
from drybench.labs.tiny.truths import HiddenProperty
from drybench.labs.views import Plot, Text, Trace, View

TEST_SEQUENCES = 2000
HELD_OUT_SEQUENCES = 50
SOLVED_SHARE = 0.99
_HUGE = 1e6


class TinyProperties(Lab):
    source_type = TinySource
    protocol_type = PropertiesProtocol
    protocol: PropertiesProtocol
    metrics = (
        Metric("solved", "Solved", headline=True),
        Metric("pass_at_3", "Pass@3", headline=True),
        Metric("r2", "R²", headline=True),
        Metric("accuracy", "Within 0.005"),
    )
    prompts = Path(__file__).parent / "prompts" / "properties"
    runs_code = True

    @classmethod
    def tasks(cls, source: TinySource, workshop: Workshop) -> TaskSet:
        length = source.length or 10
        if source.source == "published":
            return TaskSet(published.report_tasks(source.length))
        if source.source == "classic":
            return TaskSet(published.classic_tasks(length))
        if source.source == "generated":
            return TaskSet(generated_tasks(source, draw_property, "tiny-properties", length))
        return TaskSet(
            file_tasks(source, HiddenProperty, length, ["published", "classic", "generated"], workshop.sandboxes)
        )

    @classmethod
    def published(cls, tasks: Sequence[Task], protocol: Any) -> Sequence[Published]:
        return () if protocol.hints else published.properties_rows(tasks)

    @reusing_sandboxes()
    def brief(self) -> PropertiesBrief:
        return PropertiesBrief(self._hidden.length, self._held_out)

    @reusing_sandboxes()
    def experiment(self, request: Request, rng: np.random.Generator) -> pd.DataFrame:
        check_keys(request, ["sample", "query"])
        if len(request) != 1:
            raise ExperimentError("give either 'sample' with a target value, or 'query' with sequences")
        return self._sample(request["sample"], rng) if "sample" in request else self._query(request["query"])

    def display(self, observation: pd.DataFrame, max_chars: int) -> str:
        table = display_table(observation[["sequence", "value"]], max_chars, ".3f")
        if "on_target" in observation and not observation["on_target"].all():
            return f"No sequence was found that near the target. These have the nearest reachable value.\n{table}"
        return table

    def check(self, submission: str) -> None:
        if self._held_out:
            self._read_predictions(submission)
            return
        try:
            self._script(submission).values(uniform(20, self._hidden.length, np.random.default_rng(0)))
        except RuleError as error:
            raise InvalidSubmission(str(error)) from None

    def do_nothing(self) -> str:
        if self._held_out:
            return json.dumps(dict.fromkeys(self._held_out, 0.5))
        return "def rule(sequence):\n    return 0.5\n"

    def truth(self) -> str:
        if self._held_out:
            return json.dumps(dict(zip(self._held_out, self._expected.tolist(), strict=True)))
        return self._rule()

    @reusing_sandboxes()
    def score(self, submission: str) -> Scores:
        self.check(submission)
        ranked = self._predict(submission)
        shares = [float(np.mean(np.abs(found - self._expected) <= RULE_TOLERANCE + 1e-9)) for found in ranked]
        error = np.mean((np.nan_to_num(ranked[0]).clip(-_HUGE, _HUGE) - self._expected) ** 2)
        variance = self._expected.var()
        return {
            "solved": float(shares[0] >= SOLVED_SHARE),
            "pass_at_3": float(max(shares) >= SOLVED_SHARE),
            "r2": float(max(0, 1 - error / variance)) if variance > 1e-18 else None,
            "accuracy": shares[0],
        }

    @reusing_sandboxes()
    def submission_views(self, submission: str) -> Sequence[View]:
        found = self._predict(submission)[0].clip(-_HUGE, _HUGE)
        pairs = np.unique(np.column_stack([self._expected, found])[~np.isnan(found)].round(3), axis=0)
        trace = Trace("Test sequences", pairs[:, 0].tolist(), pairs[:, 1].tolist(), "submission", joined=False)
        plot = Plot("Prediction against truth", "True value", "Predicted value", [trace], diagonal=True)
        return [Text("Truth", self._rule()), Text("Submission", submission), plot]

    def _sample(self, target: Any, rng: np.random.Generator) -> pd.DataFrame:
        if not is_number(target, 0, 1):
            raise ExperimentError(f"the target of 'sample' must be a number from 0 to 1, not {target!r:.50}")
        held_out = encode(self._held_out) if self._held_out else None
        sample = self._sampler.sample(target, self.protocol.tolerance, BATCH, rng, avoid=held_out)
        return self._observe(sample.sequences).assign(on_target=sample.on_target)

    def _query(self, given: Any) -> pd.DataFrame:
        if not isinstance(given, list) or len(given) != BATCH:
            found = len(given) if isinstance(given, list) else f"{given!r:.50}"
            raise ExperimentError(f"'query' must be a list of exactly {BATCH} sequences, not {found}")
        texts = [read_sequence(text, self._hidden.length, f"sequence {n}") for n, text in enumerate(given, 1)]
        if barred := [text for text in texts if text in self._held_out]:
            raise ExperimentError(f"{barred[0]} is one of the sequences to predict")
        return self._observe(encode(texts))

    def _observe(self, sequences: np.ndarray) -> pd.DataFrame:
        # Rounding twice keeps the last bit of a sum from deciding a value such as 0.0125.
        return pd.DataFrame(
            {"sequence": decode(sequences), "value": self._sampler.measure(sequences).round(9).round(3)}
        )

    def _predict(self, submission: str) -> list[np.ndarray]:
        """The values that each ranked rule gives the test sequences, with NaN where it fails."""
        if self._held_out:
            return [self._read_predictions(submission)]
        script = self._script(submission)
        ranked: list[np.ndarray] = []
        for name in RULE_NAMES:
            try:
                if name in submission or not ranked:
                    ranked.append(script.values(self._test_sequences, name, strict=False))
            except RuleError:
                ranked.append(np.full(len(self._expected), np.nan))
        return ranked

    def _script(self, submission: str) -> Script:
        return Script(without_fence(submission), self.sandboxes)

    def _read_predictions(self, submission: str) -> np.ndarray:
        given = read_json(without_fence(submission))
        if not isinstance(given, dict):
            raise InvalidSubmission("submit one JSON object that maps each sequence to its value")
        given = {text.strip().upper(): value for text, value in given.items()}
        for text in self._held_out:
            if not is_number(given.get(text), -_HUGE, _HUGE):
                raise InvalidSubmission(f"{text} needs a number as its value")
        return np.array([given[text] for text in self._held_out], dtype=float)

    def _rule(self) -> str:
        found = self._hidden.property
        return found.code if isinstance(found, Python) else found.definition("rule")

    @cached_property
    def _hidden(self) -> HiddenProperty:
        return HiddenProperty.model_validate(self.task.content)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self._hidden.measure(self.sandboxes), self._hidden.length)

    @cached_property
    def _test_sequences(self) -> np.ndarray:
        """Half are spread over the property's values, since uniform sequences may nearly all share one."""
        count = HELD_OUT_SEQUENCES if self.protocol.answer == "predictions" else TEST_SEQUENCES
        rng = np.random.default_rng(derive_seed("test sequences", self.task.hash))
        drawn = np.concatenate([self._sampler.spread(count // 2, rng), uniform(2 * count, self._hidden.length, rng)])
        return rng.permutation(drawn[distinct(drawn)][:count])

    @cached_property
    def _expected(self) -> np.ndarray:
        return self._sampler.measure(self._test_sequences)

    @cached_property
    def _held_out(self) -> tuple[str, ...]:
        return tuple(decode(self._test_sequences)) if self.protocol.answer == "predictions" else ()
