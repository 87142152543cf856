import errno
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.provider import NO_CREDIT, Provider, Say, error
from support.replies import OBSERVE, SUBMIT_UNCHANGED, code, script, turn_of

from drybench import load_benchmark, method, run_episode
from drybench.episodes.journal import Journal, read_end, read_events, read_submission


@pytest.fixture(scope="module")
def benchmark():
    return load_benchmark("scigym", source="builtin", limit=1)


@pytest.fixture
def run(benchmark, tmp_path):
    def run(reply, folder=tmp_path, **agent):
        with Provider(reply) as provider:
            entry = {"method": "chat", "model": provider.model()} | agent
            return run_episode(benchmark, benchmark.tasks[0], entry, results_dir=folder), provider

    return run


def out_of_credit_at(turn, reply):
    return lambda messages: NO_CREDIT if turn_of(messages) == turn else reply(messages)


def journal_in(folder):
    (path,) = folder.glob("journals/??/*.jsonl")
    return path


def test_an_episode_goes_on_with_its_variables_and_recorded_observations(run, tmp_path):
    model = script(
        OBSERVE,
        code(
            "import os\ntoken = os.urandom(8).hex()\nprint(token)\nshared_variables.add('token', token)\n"
            "shared_variables.add('double', lambda x: 2 * x)\nshared_variables.add('stream', (n for n in [1]))"
        ),
        code("print(shared_variables.access('double')(shared_variables.access('token')), list(experiment_history))"),
        SUBMIT_UNCHANGED,
    )
    stopped, before = run(out_of_credit_at(2, model))
    finished, after = run(model)
    assert (stopped.status, finished.status) == ("unfinished", "submitted")
    assert [turn_of(request.messages) for request in after.log] == [2, 3]
    assert after.log[0].messages == before.log[-1].messages
    token = next(event for event in stopped.events if event["event"] == "code")["output"].strip()
    told = after.log[1].messages[-1]["content"]
    assert f"{token * 2} ['iteration_0']" in told
    assert "could not be restored: stream]" in told
    assert finished.events[-1]["cost_usd"] == pytest.approx(before.bill_usd + after.bill_usd)
    assert not list(tmp_path.rglob("*.variables"))


def test_a_journal_cut_anywhere_buys_only_the_replies_that_it_lacks(run, tmp_path):
    model = script(OBSERVE, OBSERVE, SUBMIT_UNCHANGED)
    whole, _ = run(model, tmp_path / "whole")
    path = journal_in(tmp_path / "whole")
    ends = [position for position, byte in enumerate(path.read_bytes()) if byte == ord("\n")]
    for size in [0, *(end - 9 for end in ends), *ends[4::4], *(end + 1 for end in ends[2::4])]:
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(size))
        journal_in(folder).write_bytes(path.read_bytes()[:size])
        kept = sum(event["event"] == "reply" for event in read_events(journal_in(folder)))
        outcome, provider = run(model, folder)
        assert (outcome.status, outcome.scores, len(provider.log)) == ("submitted", whole.scores, 3 - kept)


def test_a_full_disk_leaves_the_episode_unfinished_and_loses_one_call_at_most(run, monkeypatch):
    model, real_open, writes = script(OBSERVE, OBSERVE, SUBMIT_UNCHANGED), Path.open, count()

    def open_until_full(path, mode="r", *arguments, **options):
        if mode == "ab" and path.parent.name != "spending" and next(writes) >= 8:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_until_full)
        stopped, before = run(model)
    finished, after = run(model)
    assert (stopped.status, stopped.reason, finished.status) == ("unfinished", "the disk is full", "submitted")
    assert (len(before.log), len(after.log)) == (2, 2)
    assert finished.events[-1]["cost_usd"] > before.bill_usd + after.bill_usd  # the lost call counts at its worst


@pytest.mark.parametrize("limit", [{"max_tokens_per_episode": 10}, {"max_cost_per_episode_usd": 1e-9}])
def test_raising_an_episodes_limit_continues_it(run, limit):
    model = script(OBSERVE, SUBMIT_UNCHANGED)
    stopped, before = run(model, **limit)
    finished, after = run(model)
    assert next(iter(limit)) in stopped.reason
    assert (len(before.log), len(after.log), finished.status) == (1, 1, "submitted")


def test_merged_folders_keep_the_finished_journal(run, tmp_path):
    model = script(OBSERVE, SUBMIT_UNCHANGED)
    run(model, tmp_path / "done")
    run(out_of_credit_at(1, model), tmp_path / "begun")
    shutil.copytree(tmp_path / "begun", tmp_path / "done", dirs_exist_ok=True)
    outcome, provider = run(model, tmp_path / "done")
    assert (outcome.status, provider.log) == ("submitted", [])


def test_two_runs_of_one_episode_buy_it_once(benchmark, tmp_path):
    with Provider(script(OBSERVE, SUBMIT_UNCHANGED), delay_s=0.1) as provider, ThreadPoolExecutor() as pool:
        entry = {"method": "chat", "model": provider.model()}
        runs = [pool.submit(run_episode, benchmark, benchmark.tasks[0], entry, results_dir=tmp_path) for _ in range(3)]
        assert [run.result().status for run in runs] == ["submitted"] * 3
    assert len(provider.log) == 2


attempts = count()


@method(version="1")
def asks_in_parallel(lab, context):
    model = context.model()
    chance = context.step("chance", lambda: next(attempts))
    samples = model.ask_all(["same"] * 3)
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(model.ask, "abc"))
    context.note("answers", [chance, *samples, *answers])
    try:
        model.ask(f"a prompt that differs in each attempt: {next(attempts)}")
        model.ask("last")
    except Exception:
        return "swallowed"
    return repr([chance, *samples, *answers])


def test_a_users_method_is_replayed_call_by_call(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "users_module", sys.modules[__name__])
    serial = count()

    def numbered(messages):
        return Say(f"{messages[-1]['content']}{next(serial)}")

    entry = {"method": "users_module:asks_in_parallel"}
    stopped, _ = run(lambda messages: NO_CREDIT if messages[-1]["content"] == "last" else numbered(messages), **entry)
    finished, provider = run(numbered, **entry)
    (note,) = [event["content"] for event in finished.events if event["event"] == "note"]
    assert stopped.status == "unfinished"
    assert [request.messages[-1]["content"] for request in provider.log] == ["last"]
    assert finished.submission == repr(note)
    assert len(set(note)) == 7


@given(st.lists(st.text(), min_size=1, max_size=4), st.text(), st.integers(0, 10_000), st.integers(1, 50))
def test_events_survive_a_torn_line(tmp_path_factory, texts, submission, padding, torn):
    path = tmp_path_factory.mktemp("journal") / "one.jsonl"
    written = [Journal(path).append("note", content=text) for text in [*texts, "x" * 60]]
    path.write_bytes(path.read_bytes()[: -torn - 1])
    assert read_end(path) is None
    journal = Journal(path)
    added = [journal.append("submission", text=submission + "y" * padding), journal.append("end", reason="z" * padding)]
    assert read_events(path) == written[:-1] + added
    assert (read_submission(path), read_end(path)) == (added[0]["text"], added[1])


def swallows_everything(lab, context):
    with suppress(BaseException):
        context.model().ask("anything")
    return lab.do_nothing()


def test_a_stop_that_the_method_swallows_is_still_no_answer(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "users_module", sys.modules[__name__])
    assert run(lambda messages: NO_CREDIT, method="users_module:swallows_everything")[0].status == "unfinished"


def test_an_older_copy_of_a_journal_cannot_overwrite_it(run, tmp_path):
    model = script(OBSERVE, SUBMIT_UNCHANGED)
    run(out_of_credit_at(1, model), tmp_path / "live")
    shutil.copytree(tmp_path / "live", tmp_path / "backup")
    run(model, tmp_path / "live")
    shutil.copytree(tmp_path / "backup", tmp_path / "live", dirs_exist_ok=True)
    assert run(model, tmp_path / "live")[1].log == []


def test_a_window_smaller_than_the_output_limit_can_still_fill_up(run):
    full = error(400, "invalid_request_error", "This model's maximum context length is 8192 tokens.")
    assert run(script(OBSERVE, full))[0].status == "context_full"
