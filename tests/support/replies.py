"""Replies for scripted models."""

import json

from support.needs import reference_data

SMALL = "scigym-sbml/data/small-00000-of-00001.parquet"


def experiment(request):
    return f"## Action\n### Experiment\n```json\n{json.dumps(request)}\n```"


def code(text):
    return f"## Action\n### Code\n```python\n{text}\n```"


def submit(text, tag="python"):
    return f"## Action\n### Submit\n```{tag}\n{text}\n```"


OBSERVE = experiment({"action": "observe"})
SUBMIT_UNCHANGED = submit("final_sbml = input_sbml_string")


def turn_of(messages):
    return sum(message["role"] == "assistant" for message in messages)


def script(*replies):
    """A model that gives these replies in every conversation, and then the last for ever."""
    return lambda messages: replies[min(turn_of(messages), len(replies) - 1)]


def scripted_episodes():
    """The replies of twelve whole episodes on real systems, by task."""
    lines = reference_data("scripted-episodes.jsonl").read_text().splitlines()
    return {episode["system"]: episode["replies"] for episode in map(json.loads, lines)}


def by_model_id(tasks, replies_by_task):
    """A model that knows its task from the SBML model's id in the first message."""
    marks = {task.id: task.content["partial"].split("<model ")[1].split('id="')[1].split('"')[0] for task in tasks}

    def reply(messages):
        opening = messages[1]["content"].split("<model ")[1].split(">")[0]
        return script(*next(replies_by_task[task] for task, mark in marks.items() if f'"{mark}"' in opening))(messages)

    return reply
