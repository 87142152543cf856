import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.needs import reference_data
from support.provider import CONTEXT_FULL, EMPTY, REFUSAL, Provider, Say
from support.replies import (
    OBSERVE,
    SMALL,
    SUBMIT_UNCHANGED,
    by_model_id,
    code,
    experiment,
    script,
    scripted_episodes,
    submit,
)

from drybench import load_benchmark, run_episode
from drybench.agents.chat.reply import ReplyError, read_action, read_blocks, submitted_block
from drybench.sbml.build import write_sedml
from drybench.sbml.time_course import TimeCourse


@pytest.fixture
def play(tmp_path):
    def play(*replies, protocol=None, **agent):
        benchmark = load_benchmark("scigym", source="builtin", limit=1, **(protocol or {}))
        with Provider(script(*replies)) as provider:
            entry = {"method": "chat", "model": provider.model()} | agent
            outcome = run_episode(benchmark, benchmark.tasks[0], entry, results_dir=tmp_path)
        messages = provider.log[-1].messages
        return outcome, [message["content"] for message in messages if message["role"] != "assistant"]

    return play


def test_the_papers_protocol_allows_21_actions_and_25_calls(play):
    outcome, (_, *sent) = play(OBSERVE)
    assert (outcome.status, len(sent), outcome.events[-1]["experiments"]) == ("invalid_submission", 25, 21)
    assert "Iterations left: 20/20" in sent[1]
    assert [turn for turn, text in enumerate(sent) if "must submit your final answer" in text] == [21]
    assert outcome.scores["rp_f1"] == 0 < outcome.scores["ste"]


@pytest.mark.parametrize(("early_retries", "calls"), [("all_remaining_turns", 8), ("eval_debug_rounds", 3)])
def test_after_a_failed_submission_every_reply_is_one(play, early_retries, calls):
    protocol = {"max_iterations": 4, "eval_debug_rounds": 2}
    outcome, (_, *sent) = play(submit("x = 1"), OBSERVE, protocol=protocol, early_retries=early_retries)
    assert (len(sent), outcome.events[-1]["experiments"]) == (calls, 0)
    assert "final_sbml" in sent[1]


def test_code_reads_the_experiment_of_the_same_reply_and_keeps_variables(play):
    store = code("shared_variables.add('rows', len(experiment_history['iteration_0']))\nraise KeyError('oops')")
    outcome, sent = play(
        OBSERVE + "\n" + store, code("print('rows', shared_variables.access('rows'))"), SUBMIT_UNCHANGED
    )
    assert outcome.status == "submitted"
    assert "KeyError" in sent[2]
    assert f"rows {sent[2].split(': ')[1].split()[0]}" in sent[3]


def test_whatever_a_model_replies_costs_a_turn_and_nothing_else(play, tmp_path):
    (tmp_path / "model.xml").write_text(
        load_benchmark("scigym", source="builtin", limit=1).tasks[0].content["truth_xml"]
    )
    replies = {
        code("shared_variables.add('kept', (n for n in [41 + 1]))"): "nothing was printed",
        "": "Parsing error",
        "```json\n{'action': observe\n```": "not valid JSON",
        "```json\n" + "[" * 20_000 + "\n```": "not valid JSON",
        experiment({"action": "change_initial_concentration", "meta_data": {"x": float("nan")}}): "finite",
        experiment({"action": "knockout_species", "meta_data": {}}): "Experiment error",
        code("while True: pass"): "stopped",
        code("import numpy\nnumpy.ones(10**10 // 8)"): "MemoryError",
        code("print('x' * 10**7)"): "output cut",
        code("print(next(shared_variables.access('kept')), '\\ud800')"): "42",
        submit(f"final_sbml = {str(tmp_path / 'model.xml')!r}"): "Submission error",
        submit("final_sbml = float('nan')"): "Submission error",
    }
    outcome, (_, _, *seen) = play(*replies, SUBMIT_UNCHANGED, protocol={"code_timeout_s": 0.5})
    assert outcome.status == "submitted"
    for expected, observation in zip(replies.values(), seen, strict=True):
        assert expected in observation
        assert len(observation) < 11_000


@pytest.mark.parametrize(("reply", "status"), [(REFUSAL, "refused"), (CONTEXT_FULL, "context_full")])
def test_a_refusal_or_a_full_context_scores_as_doing_nothing(play, reply, status):
    outcome, _ = play(OBSERVE, reply)
    benchmark = load_benchmark("scigym", source="builtin", limit=1)
    assert outcome.status == status
    assert outcome.scores == run_episode(benchmark, benchmark.tasks[0], {"method": "do-nothing"}).scores


def test_cut_and_empty_replies_are_counted(play):
    outcome, sent = play(Say("## Thoughts\nLong", ending="length"), EMPTY, SUBMIT_UNCHANGED)
    assert (outcome.events[-1]["cut_replies"], outcome.events[-1]["empty_replies"]) == (1, 1)
    assert "cut off" in sent[2]


def test_one_shot_runs_no_experiment(play):
    outcome, (system, *sent) = play(OBSERVE, one_shot=True, thoughts=False)
    assert (outcome.events[-1]["experiments"], len(sent)) == (0, 5)
    assert "### Experiment" not in system
    assert "Thoughts" not in system


def test_without_code_only_the_submission_runs(play):
    outcome, sent = play(code("print(6 * 7)"), SUBMIT_UNCHANGED, code=False)
    assert outcome.status == "submitted"
    assert "cannot run code" in sent[2]


def test_a_users_templates_replace_ours(play, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "chat_system.md.j2").write_text("Be brief; you have {{ protocol.max_iterations }} turns.")
    own, (system, _) = play(SUBMIT_UNCHANGED, prompts=str(tmp_path / "mine"))
    ours, _ = play(SUBMIT_UNCHANGED)
    assert system == "Be brief; you have 20 turns."
    assert own.events[-1]["prompt_hash"] != ours.events[-1]["prompt_hash"]


def test_what_is_displayed_is_capped(play):
    _, sent = play(OBSERVE, SUBMIT_UNCHANGED, max_observation_chars=300)
    assert len(sent[2]) < 700


def test_the_published_episode_replays_to_its_published_score(tmp_path):
    demo = json.loads(reference_data("published/scigym-demo-episode.json").read_text())
    folder = tmp_path / "tasks" / "demo"
    folder.mkdir(parents=True)
    (folder / "truth.xml").write_text(demo["truth_sbml_reconstructed"])
    (folder / "partial.xml").write_text(demo["partial_sbml"])
    (folder / "truth.sedml").write_text(write_sedml(TimeCourse(**demo["time_course"])))
    benchmark = load_benchmark("scigym", source=tmp_path / "tasks")
    with Provider(script(*(turn["reply"] for turn in demo["turns"]))) as provider:
        outcome = run_episode(benchmark, "demo", {"method": "chat", "model": provider.model()}, results_dir=tmp_path)
    assert (outcome.status, len(provider.log)) == ("submitted", 21)
    assert outcome.scores["ste"] == pytest.approx(0.0465, abs=5e-5)


def test_the_scripted_episodes_give_the_same_scores_through_both_sdks(tmp_path):
    episodes = scripted_episodes()
    benchmark = load_benchmark("scigym", source=reference_data(SMALL), tasks=list(episodes))
    with Provider(by_model_id(benchmark.tasks, episodes)) as provider:
        for task in benchmark.tasks:
            first, second = (
                run_episode(benchmark, task, {"method": "chat", "model": provider.model(sdk)}, results_dir=tmp_path)
                for sdk in ("openai", "anthropic")
            )
            assert (first.status, first.events[-1]["calls"], first.events[-1]["experiments"]) == ("submitted", 20, 10)
            assert not [event["error"] for event in first.events if event.get("error")]
            assert (first.submission, first.scores) == (second.submission, second.scores)


@pytest.mark.parametrize(
    "reply",
    [
        "## Thoughts\n```python\nwrong\n```\n## Action\n### Code\n```python\nright\n```",
        "```python\nright\n```",
        "## Thoughts\nSo:\n```Python\r\nright\r\n```",
        "## Action\n### Code:\n  ```\n  right\n  ```\n### Submit\nNot yet.",
        "I will write a ```python block.\n### **Code**\n```py\nright```",
    ],
)
def test_the_actions_code_is_found(reply):
    blocks = read_blocks(reply)
    assert (read_action(blocks).code, submitted_block(blocks)) == ("right", None)


def test_a_submit_heading_counts_after_another_heading_but_not_inside_code():
    assert submitted_block(read_blocks("## Action\n### Notes\nDone.\n### SUBMIT\n```python\nx\n```")).text == "x"
    assert submitted_block(read_blocks("```python\n### Submit\n```\n```python\nx\n```")) is None


def test_comments_leave_an_experiments_strings_whole():
    reply = '```json\n{"a": "http://b", // why\n "c": 1}\n```'
    assert read_action(read_blocks(reply)).experiment == {"a": "http://b", "c": 1}


@given(
    st.lists(st.sampled_from(["```", "json", "python", "\n", "### Submit", "## Thoughts", "{", "}", '"', "//", "1"]))
)
def test_any_reply_is_an_action_or_a_parsing_error(pieces):
    try:
        action = read_action(read_blocks("".join(pieces)))
    except ReplyError:
        return
    assert isinstance(action.experiment, dict) or isinstance(action.code, str)
