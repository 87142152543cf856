import pytest
from support.calls import HELLO, Log, connect, converse

from drybench.errors import Unfinished, UserError
from drybench.llm.client import preflight
from drybench.llm.settings import ModelSettings

SOURCE = """
from drybench.llm.scigym import LLM

asked = []

class Listing(LLM):
    def initialize(self):
        self.messages = [{"role": "system", "content": self.system_prompt}]

    def get_messages(self):
        return self.messages

    def get_response(self, user_message):
        asked.append(user_message)
        if user_message == "fail":
            raise KeyError(self.api_key)
        self.messages.append({"role": "user", "content": user_message})
        text = "+".join(message["content"] for message in self.messages if message["role"] != "assistant")
        self.messages.append({"role": "assistant", "content": text})
        return text, {}

class Opaque(Listing):
    def add_message(self, role, content):
        pass

class Metered(Listing):
    def __init__(self, model_name="default", api_key="", system_prompt="", temperature=1.0, *args, **kwargs):
        super().__init__(model_name, api_key, system_prompt, temperature, *args, **kwargs)

    def get_response(self, user_message):
        text = f"{self.model_name} {self.temperature} {self.max_length}"
        return text, {"input_tokens": 100, "output_tokens": 10, "thoughts_tokens": 40}
"""
RECORDED = [HELLO[0], {"role": "user", "content": "a"}, {"role": "assistant", "content": "Be brief.+a"}]


@pytest.fixture
def asked(tmp_path, monkeypatch):
    (tmp_path / "users_models.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    questions = __import__("users_models").asked
    questions.clear()
    return questions


def model(name, **overrides):
    return {"provider": "python", "name": f"users_models:{name}"} | overrides


def test_each_conversation_has_its_own_object_and_an_unknown_cost(asked, ledger):
    client = connect(model("Opaque"), ledger)
    converse(client, "a")
    assert converse(client, "xy")[-1].text == "Be brief.+x+y"
    [reply] = converse(client, "b", RECORDED)
    assert (reply.text, reply.cost_usd, asked) == ("Be brief.+a+b", None, list("axyb"))


def test_history_is_restored_without_asking_again(asked, ledger):
    assert converse(connect(model("Listing"), ledger), "b", RECORDED)[0].text == "Be brief.+a+b"
    assert asked == ["b"]


def test_a_history_that_cannot_be_restored_leaves_the_episode_unfinished(asked, ledger):
    client = connect(model("Opaque"), ledger)
    with pytest.raises(Unfinished, match="cannot be restored"):
        converse(client, "b", RECORDED)
    assert not asked and not client.stopped


def test_cost_needs_both_a_price_and_usage(asked, ledger):
    price = {"input": 1, "output": 2}
    entry = model("Metered", price=price, temperature=0.5, max_output_tokens=99, arguments={"model_name": "big"})
    reply = connect(entry, ledger).complete(HELLO, Log())
    assert (reply.text, reply.output_tokens, reply.cost_usd) == ("big 0.5 99", 50, 200e-6)
    assert connect(model("Metered"), ledger).complete(HELLO, Log()).cost_usd is None
    assert connect(model("Listing", price=price), ledger).complete(HELLO, Log()).cost_usd is None


def test_an_exception_is_unfinished_and_shows_no_key(asked, ledger, monkeypatch):
    monkeypatch.setenv("MY_KEY", "dummy-key-0123456789")
    with pytest.raises(Unfinished, match=r"KeyError: '\[hidden\]'"):
        converse(connect(model("Listing", api_key_env="MY_KEY"), ledger), ["fail"])


@pytest.mark.parametrize(("name", "message"), [("Absent", "cannot load"), ("asked", "subclass"), ("LLM", "lacks")])
def test_preflight_names_a_wrong_class(name, message, asked):
    with pytest.raises(UserError, match=message):
        preflight(ModelSettings.parse(model(name), "model"))
