"""One episode's page."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from drybench.episodes.journal import Event, read_events
from drybench.files import write_text
from drybench.labs.bench import Bench
from drybench.labs.open_lab import observe
from drybench.labs.views import Text, View
from drybench.report.html.pictures import Pictures
from drybench.report.html.render import render
from drybench.report.tables import main_metrics

MAX_DRAWN_EXPERIMENTS = 200
_OBSERVATION_CHARS = 2000
_SHOWN = ("message", "reply", "failure", "experiment", "code", "note", "crash")
_PART = re.compile(r"^```[^`\n]*\n(?P<code>.*?)(?:^```[ \t]*$|\Z)|^#{1,4} (?P<heading>[^\n]{1,120})$", re.M | re.S)

_last_bench: list[Bench] = []


@dataclass(frozen=True)
class Page:
    path: Path
    stamp: str
    """A hash of all that the page shows. It is the page's first line."""
    episode: dict[str, Any]
    scores: dict[str, float | None]
    journal: Path
    bench: Bench
    plot_points: int


def first_line(stamp: str) -> str:
    return f"<!doctype html><!-- {stamp} -->\n"


def write_page(page: Page) -> None:
    """In a worker. Pages come task by task, and a lab that is kept need not simulate its truth again."""
    if _last_bench != [page.bench]:
        _last_bench[:] = [page.bench]
    try:
        _write(replace(page, bench=_last_bench[0]), read_events(page.journal))
    except Exception as error:
        write_without_pictures(page, _explain(error))


def write_without_pictures(page: Page, problem: str) -> None:
    """Runs nothing of the lab, so it cannot hang."""
    try:
        _write(page, read_events(page.journal), problem)
    except Exception as error:
        _write(page, [], f"the journal cannot be shown ({_explain(error)})")


def _write(page: Page, events: Sequence[Event], problem: str = "") -> None:
    pictures = Pictures(page.plot_points)
    steps = _steps(events)
    answer = []
    if not problem:
        answer = _drawn(pictures, _answer_views, page)
        done = [step for step in steps if step["event"] == "experiment" and "error" not in step]
        for step in done[:MAX_DRAWN_EXPERIMENTS]:
            step["views"] = _drawn(pictures, _experiment_views, page, step)
    html = render(
        "episode.html",
        episode=page.episode,
        scores=[(metric, page.scores[metric.name]) for metric in page.bench.lab.metrics if metric.name in page.scores],
        main=main_metrics(page.bench.lab.metrics),
        conversations=len({step["conversation"] for step in steps if "conversation" in step}),
        info=page.bench.task.info,
        steps=steps,
        answer=sorted(answer, key=lambda view: view["kind"] != "text"),
        problem=problem,
        drawing=pictures.as_json(),
    )
    write_text(page.path, first_line(page.stamp) + html)


def _drawn(pictures: Pictures, views: Callable[..., Sequence[View]], *arguments: Any) -> list[dict[str, Any]]:
    try:
        return pictures.add(views(*arguments))
    except Exception as error:
        return pictures.add([Text("Not drawn", _explain(error))])


def _answer_views(page: Page) -> Sequence[View]:
    lab = page.bench.lab
    if page.episode["status"] == "submitted":
        return lab.submission_views(page.episode["submission"])
    return lab.submission_views(lab.do_nothing()) if page.scores else ()


def _experiment_views(page: Page, event: Event) -> Sequence[View]:
    lab = page.bench.lab
    observation = observe(page.bench, int(page.episode["seed"]), event["number"], event["request"])
    views = lab.experiment_views(event["request"], observation)
    return views or [Text("Observation", lab.display(observation, _OBSERVATION_CHARS))]


def _steps(events: Sequence[Event]) -> list[Event]:
    """The events to show, in order. One that a later attempt made again stands in the place of the first."""
    steps: dict[Any, Event] = {}
    systems = set()
    for position, event in enumerate(events):
        if event["event"] not in _SHOWN:
            continue
        step = steps[(event["event"], event.get("title"), event["number"]) if "number" in event else position] = {
            **event
        }
        if step["event"] == "reply":
            step["parts"] = list(_parts(step["text"]))
        if step.get("system") in systems:
            del step["system"]
        elif step.get("system"):
            systems.add(step["system"])
    return list(steps.values())


def _parts(reply: str) -> Iterator[tuple[str, str]]:
    """A reply as headings, fenced code and prose. No other Markdown is read, so a model can make no link or image."""
    position = 0
    for match in _PART.finditer(reply):
        kind = match.lastgroup or "code"
        yield from [("prose", reply[position : match.start()].strip()), (kind, match[kind].rstrip())]
        position = match.end()
    yield "prose", reply[position:].strip()


def _explain(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
