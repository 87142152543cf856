import base64
import json
import os
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.made_up import Lines, MadeUp, conversation

from drybench.labs.views import Edge, Graph, Node, Plot, Trace
from drybench.report.html.pictures import Pictures, thin_curve
from drybench.report.settings import ReportSettings
from drybench.report.site import write_report
from drybench.sandbox.workers import Workers


class Fragile(Lines):
    def submission_views(self, submission):
        if submission == "ends the process":
            os._exit(1)
        return super().submission_views(submission)


@pytest.fixture(scope="module")
def workers():
    with Workers() as workers:
        yield workers


@pytest.fixture
def build(workers):
    def pages_by_title(run, **settings):
        write_report(run.write(), ReportSettings(**settings), workers)
        pages = (run.folder / "report").glob("episodes/*/*.html")
        return {re.search("<title>(.*)</title>", path.read_text())[1]: path for path in pages}

    return pages_by_title


def floats(text):
    return np.frombuffer(base64.b64decode(text[1:]), text[0])


def test_a_page_shows_each_event_in_order_as_text(run, build):
    (page,) = build(run.benchmark().episode("a", "t3", {"error": 0.25}, events=conversation("<i>"))).values()
    text = page.read_text()
    kinds = ["system", "prompt", "failure", "reply", "refused", "printed", "law", "traceback"]
    places = [text.index(f"{kind} &lt;i&gt;") for kind in kinds]
    assert places == sorted(places)
    assert "<i>" not in text


def test_an_experiment_is_recomputed_with_its_own_noise_and_thinned(run, build):
    pages = build(run.benchmark().episode("a", "t3", {}, events=conversation("y")), plot_points=50)
    data = json.loads(re.search('id="data">(.*)</script>', pages["t3 · a"].read_text())[1])
    x, y = (floats(data["arrays"][index]) for index in data["pictures"][-1]["traces"][0][-2:])
    noise = np.random.default_rng([2**63 + 1, 0]).normal(0, 0.01, 1000)
    assert 20 < len(x) <= 50
    assert y == pytest.approx(3 * x + noise[np.rint(x * 999).astype(int)], abs=1e-5)


def test_only_new_and_changed_pages_are_built(run, build):
    def play(run, second_score, events):
        run.benchmark().episode("a", "t0", {"error": 0}, events=[]).episode("a", "t1", second_score, events=[])
        return run.episode("a", "t2", {}, events=events)

    before = build(play(run, {"error": 0}, []).episode("gone", "t0", {}, events=[]))
    files = {title: path.stat().st_ino for title, path in before.items()}
    later = play(MadeUp(run.folder), {"error": 1}, conversation("")).episode("new", "t0", {}, events=[])
    after = build(later.episode("not begun", "t0", {}, status="unfinished"), figure_width=7)
    assert set(after) == {"t0 · a", "t1 · a", "t2 · a", "t0 · new"}
    assert [title for title, path in after.items() if path.stat().st_ino == files.get(title)] == ["t0 · a"]
    assert build(later, episode_pages=False) == {}


def test_a_page_that_fails_says_why_and_stops_nothing(run, build):
    run.benchmark(lab="report.test_site:Fragile")
    run.episode("a", "t0", {}, events=conversation("kept"), submission="ends the process")
    run.episode("a", "t1", {}, events=conversation("kept"), submission="unreadable")
    run.episode("a", "t2", {}, journal="00/lost.jsonl").episode("a", "t3", {}, events=[{"event": "reply"}])
    pages = {title[:2]: path.read_text() for title, path in build(run).items()}
    assert "drawing was stopped" in pages["t0"]
    assert "not a slope" in pages["t1"]
    assert all("reply kept" in pages[task] for task in ("t0", "t1"))
    assert all("the journal cannot be shown" in pages[task] for task in ("t2", "t3"))


def test_names_are_never_paths(run, build):
    tasks = ["../../x", "/x", "X", "x", "x" * 400]
    pages = build(run.benchmark(tasks=tasks).play("../a/b", {"error": 0}, events=[]))
    assert len(pages) == len(tasks)
    assert [path.name for path in run.folder.parent.iterdir()] == ["results"]


@pytest.mark.parametrize("content", [None, 1.5, "text", [], {}, [1, "a", None], [[1]], [{}, {"a": {"b": []}}], ["a"]])
def test_any_note_is_shown(run, build, content):
    note = {"event": "note", "title": "Round", "number": 0, "content": content}
    (page,) = build(run.benchmark().episode("a", "t0", {}, events=[note], status="crashed")).values()
    assert "<h3>Round</h3>" in page.read_text()


@pytest.mark.parametrize(
    "curve", [lambda t: np.exp(-300 * t), lambda t: np.sin(60 * t), lambda t: 1.0 * (t > 0.4), lambda t: t == t[617]]
)
def test_a_thinned_curve_looks_the_same(curve):
    x = np.linspace(0, 1, 2000)
    y = curve(x).astype(float)
    kept = thin_curve(x, y, 300)
    assert len(kept) <= 300
    assert np.abs(np.interp(x, x[kept], y[kept]) - y).max() < 0.02 * np.ptp(y)


@given(st.lists(st.floats(), max_size=40), st.booleans())
def test_any_numbers_can_be_stored(values, log):
    pictures = Pictures(10)
    pictures.add([Plot("", "", "", [Trace("y", range(len(values)), values)], log_y=log)])
    stored = pictures.as_json()
    x, y = (floats(stored["arrays"][index]) for index in stored["pictures"][0]["traces"][0][-2:])
    assert y == pytest.approx(np.array(values)[x.astype(int)], rel=1e-6, abs=0, nan_ok=True)


@pytest.mark.parametrize("count", [1, 2, 7, 90])
def test_nodes_get_separate_places(count):
    pictures = Pictures(10)
    nodes = [Node(str(number), "") for number in range(count)]
    pictures.add([Graph("", nodes, [Edge(str(number), str(number // 2)) for number in range(count - 2)])])
    places = {tuple(node[2:]) for node in pictures.as_json()["pictures"][0]["nodes"]}
    assert len(places) == count
    assert all(0 <= value <= 1 for place in places for value in place)


def test_graphs_of_the_same_nodes_share_a_layout():
    pictures, nodes = Pictures(10), [Node(name, name) for name in "ABCD"]
    pictures.add([Graph("Truth", nodes, [Edge("A", "C"), Edge("C", "D")]), Graph("Submission", nodes, [])])
    truth, submission = pictures.as_json()["pictures"]
    assert truth["nodes"] == submission["nodes"]
