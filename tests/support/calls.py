"""Calling a model without an episode round it."""

from drybench.llm.client import Client
from drybench.llm.settings import ModelSettings

HELLO = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello."}]


class Log:
    """A `CallLog` in memory."""

    def __init__(self):
        self.attempts, self.failures, self.replies = [], [], []

    def attempt(self, worst_case_usd, worst_case_tokens):
        self.attempts.append(worst_case_usd)

    def failure(self, error, cost_usd, input_tokens=0, output_tokens=0):
        self.failures.append((error, cost_usd))

    def reply(self, reply):
        self.replies.append(reply)


def connect(entry, ledger):
    return Client(ModelSettings.parse(entry, "model"), ledger)


def converse(client, questions, history=HELLO[:1]):
    """The replies to questions that are asked one after another."""
    replies = []
    for question in questions:
        history = [*history, {"role": "user", "content": question}]
        replies.append(client.complete(history, Log()))
        history = [*history, {"role": "assistant", "content": replies[-1].text}]
    return replies
