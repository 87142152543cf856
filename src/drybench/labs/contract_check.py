"""What every lab must get right, as a check that its author can run."""

import json
import math
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2

from drybench.errors import ExperimentError, InvalidSubmission
from drybench.labs.bench import Bench
from drybench.labs.contract import Request, Task, Workshop
from drybench.labs.open_lab import OpenLab
from drybench.labs.registry import split_settings
from drybench.labs.task_files import make_tasks, read_tasks, write_tasks
from drybench.labs.templates import Templates
from drybench.sandbox.confined import Sandboxes
from drybench.sandbox.workers import Workers

_JUNK_VALUES: tuple[Any, ...] = (None, True, -1, 10**400, 1e308, "", "text", [], [None], [[]], {}, {"": None})
_JUNK_SUBMISSIONS = ("", "\0", "?", "{}", "[]", "null", "<a/>", "/etc/hostname", "(" * 10_000, "9**9**9", "\ud800")


def check_lab(lab: str, **settings: Any) -> None:
    """Raise `AssertionError`, saying what is wrong, unless the lab keeps its contract on this benchmark's tasks.

    The first fenced `json` block of its prompts must be a request that works, as models will copy it.
    """
    source, protocol, scoring = split_settings(lab, settings, lab)
    with Workers() as workers, tempfile.TemporaryDirectory() as folder:
        workshop = Workshop(Path(folder), workers)
        tasks = list(make_tasks(lab, source, workshop).tasks)
        _expect(tasks == list(make_tasks(lab, source, workshop).tasks), "the same source gave other tasks")
        write_tasks(Path(folder) / "tasks.parquet", lab, tasks)
        _expect(tasks == read_tasks(Path(folder) / "tasks.parquet"), "a task's content or info is not plain JSON")
        for task in tasks:
            bench = Bench(lab, task, protocol, scoring, Sandboxes(), workers)
            request = example_request(OpenLab(bench, 0))
            _check_secrecy(bench)
            _check_experiments(bench, request)
            _check_junk(bench, request)
            _check_scores(bench)


def example_request(lab: OpenLab) -> Request:
    example = re.search(r"```json\s(.*?)```", _prompts(lab), re.DOTALL)
    if example is None:
        raise AssertionError("the prompts show no example request in a fenced json block")
    return json.loads(example[1])


def _prompts(lab: OpenLab, code: bool = True, one_shot: bool = False) -> str:
    templates = Templates(lab.prompts, brief=lab.brief, protocol=lab.protocol, code=code, one_shot=one_shot)
    try:
        return f"{templates.render('system')}\n{templates.render('task')}"
    except jinja2.TemplateError as error:
        raise AssertionError(f"a prompt template fails: {error!r}") from None


def _check_secrecy(bench: Bench) -> None:
    def told(one: Bench) -> str:
        lab = OpenLab(one, 0)
        prompts = [_prompts(lab), _prompts(lab, code=False), _prompts(lab, code=False, one_shot=True)]
        return "\n".join([*prompts, repr(lab.brief), repr(one.call("helper_arguments"))])

    renamed = Task("another-id", bench.task.content)
    other = Bench(bench.lab_name, renamed, bench.protocol, bench.scoring, bench.sandboxes)
    _expect(told(bench) == told(other), "what the agent is told depends on the task's id or info")
    truth = bench.call("truth").strip()
    _expect(len(truth) < 8 or truth not in told(bench), "the agent is told the truth")


def _check_experiments(bench: Bench, request: Request) -> None:
    first, second = OpenLab(bench, 1), OpenLab(bench, 1)
    observation = first.experiment(request)
    _expect(observation.equals(second.experiment(request)), "the same seed gave other observations")
    _expect(bool(first.display(observation).strip()), "an observation is displayed as nothing")
    bench.call("experiment_views", request, observation)
    _expect(first.spent > 0, "an experiment costs nothing")
    with suppress(ExperimentError):
        for _ in range(first.budget + 1):
            first.experiment(request)
    _expect(first.remaining < bench.lab.cost(request), "an experiment within the budget was refused")
    _expect(first.spent <= first.budget, "the budget was passed")


def _check_junk(bench: Bench, request: Request) -> None:
    for junk in [{}, {"unknown": 1}, *_spoiled(request)]:
        _expect_only(ExperimentError, OpenLab(bench, 0).experiment, junk)
    for text in _JUNK_SUBMISSIONS:
        _expect_only(InvalidSubmission, bench.check, text)
        _expect_only(InvalidSubmission, bench.score, text)


def _spoiled(value: Any) -> list[Any]:
    """Copies of a request with one part replaced by junk."""
    if isinstance(value, dict):
        return [value | {key: junk} for key in list(value)[:3] for junk in (*_JUNK_VALUES, *_spoiled(value[key]))]
    if isinstance(value, list) and value:
        return [[junk, *value[1:]] for junk in (*_JUNK_VALUES, *_spoiled(value[0]))]
    return []


def _check_scores(bench: Bench) -> None:
    for name, submission in bench.call("floors").items():
        scores = bench.score(submission)
        for metric in bench.lab.metrics:
            value = scores.get(metric.name, math.nan)
            within = value is None or (math.isfinite(value) and metric.bounds[0] <= value <= metric.bounds[1])
            _expect(within, f"{name} scores {value} on {metric.name}")
    truth = bench.call("truth")
    bench.check(truth)
    bench.call("submission_views", truth)
    scores = bench.score(truth)
    _expect(scores == bench.score(truth), "the same submission gave other scores")
    for metric in bench.lab.metrics:
        best, value = metric.bounds[metric.higher_is_better], scores[metric.name]
        if metric.headline and value is not None:
            _expect(abs(value - best) < 1e-3, f"the truth scores {value} on {metric.name}, not {best}")


def _expect_only(allowed: type[Exception], function: Callable[[Any], Any], junk: Any) -> None:
    try:
        function(junk)
    except allowed:
        pass
    except Exception as error:
        raise AssertionError(f"{junk!r:.200} raised {error!r:.200}, not {allowed.__name__}") from error


def _expect(holds: bool, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)
