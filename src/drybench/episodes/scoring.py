"""Score many submissions, each once. A cache makes adding an agent cost only that agent's share."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from drybench.episodes.results import Benchmark
from drybench.errors import InvalidSubmission, Unfinished, UserError
from drybench.files import read_json, write_json
from drybench.hashing import digest
from drybench.labs.bench import Bench
from drybench.labs.contract import DO_NOTHING, Scores
from drybench.sandbox.workers import Workers


class Verdict(TypedDict):
    scores: Scores
    status: str | None
    """Set if scoring overrules the journal's status."""
    reason: str | None


@dataclass(frozen=True)
class Answer:
    id: str
    """The journal's name, or a floor's."""
    task: str
    submission: str


class Scorer:
    """The scores of one benchmark: its metrics, or one `group` of its extra scores."""

    def __init__(self, benchmark: Benchmark, workers: Workers, cache: Path, code: str, group: str | None = None):
        self._benchmark = benchmark
        self._workers = workers
        self._group = group
        settings = [benchmark.lab_name, benchmark.protocol.identity(), benchmark.scoring.identity(), group, code]
        self._path = cache / f"{digest(settings)}.json"
        self._known: dict[str, Any] = read_json(self._path) if self._path.exists() else {}
        self._answers: dict[str, Verdict] = {}
        self._floors: dict[str, dict[str, Verdict]] = {}

    def score(self, answers: Iterable[Answer], tasks: Iterable[str]) -> None:
        """Score the answers, and the floors of these tasks. A task's work stays together, since its truth is cached."""
        by_task: dict[str, list[Answer]] = {task: [] for task in tasks}
        for answer in answers:
            by_task.setdefault(answer.task, []).append(answer)
        before = len(self._known)
        try:
            with ThreadPoolExecutor(self._workers.threads) as pool:
                list(pool.map(self._score_task, by_task, by_task.values()))
        finally:
            if len(self._known) > before:
                write_json(self._path, self._known)

    def verdict(self, answer_id: str | None, task: str) -> Verdict:
        """With no valid answer, the scores are those of the do-nothing answer."""
        own = self._answers[answer_id] if answer_id else Verdict(scores={}, status=None, reason=None)
        if answer_id and own["status"] != "invalid_submission":
            return own
        floor = self._floors[task][DO_NOTHING]
        return floor if floor["status"] else Verdict(scores=floor["scores"], status=own["status"], reason=own["reason"])

    def floors(self, task: str) -> dict[str, Scores]:
        return {name: verdict["scores"] for name, verdict in self._floors[task].items()}

    def _score_task(self, task: str, answers: list[Answer]) -> None:
        bench = self._benchmark.bench(task, self._workers)
        name = f"floors of {bench.task.hash}"
        if not (floors := self._known.get(name)):
            submissions = {DO_NOTHING: bench.call("do_nothing")} | bench.call("floors")
            floors = {floor: self._judge(bench, submission) for floor, submission in submissions.items()}
            for verdict in floors.values():
                if verdict["status"] == "invalid_submission":
                    verdict.update(status="crashed", reason=f"the task's floor cannot be scored: {verdict['reason']}")
            if not any(verdict["status"] for verdict in floors.values()):
                self._known[name] = floors
        self._floors[task] = floors
        for answer in answers:
            name = digest([bench.task.hash, answer.id, answer.submission])
            verdict = self._answers[answer.id] = self._known.get(name) or self._judge(bench, answer.submission)
            if verdict["status"] in (None, "invalid_submission"):
                self._known[name] = verdict

    def _judge(self, bench: Bench, submission: str) -> Verdict:
        try:
            scores = bench.score_extra(self._group, submission) if self._group else bench.score(submission)
        except InvalidSubmission as error:
            return Verdict(scores={}, status="invalid_submission", reason=str(error)[:1000])
        except Unfinished as error:
            return Verdict(scores={}, status="unfinished", reason=f"scoring was stopped: {error}")
        except UserError:
            raise
        except Exception as error:  # one submission that trips the lab must not cost the tables of all others
            return Verdict(scores={}, status="crashed", reason=f"scoring failed: {type(error).__name__}: {error}")
        plain = {name: None if value is None else float(value) for name, value in scores.items()}
        return Verdict(scores=plain, status=None, reason=None)
