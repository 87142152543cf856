"""Paid runs under fire: shared by a short test and by the long trial in `benchmarks/faults.py`."""

import json
import os
import random
import signal
from collections import Counter

import psutil
from support.processes import has_ended, wait_until
from support.project import Project, finish
from support.provider import SLOW, TRANSIENT, Provider
from support.replies import OBSERVE, code, submit, turn_of

from drybench.episodes.journal import read_events
from drybench.hashing import digest

_STORE = "shared_variables.add('rate', float(experiment_history['iteration_0'].iloc[-1, 0]) + 0.1)"
_SUBMIT = """
import libsbml
document = libsbml.readSBMLFromString(input_sbml_string)
species = next(one for one in document.getModel().getListOfSpecies() if not one.getBoundaryCondition())
reaction = document.getModel().createReaction()
reaction.initDefaults()
reaction.setId('decay')
reactant = reaction.createReactant()
reactant.initDefaults()
reactant.setSpecies(species.getId())
reactant.setConstant(True)
rate = shared_variables.access('rate') / shared_variables.access('turns')
reaction.createKineticLaw().setMath(libsbml.parseL3Formula(f'{rate} * {species.getId()}'))
final_sbml = libsbml.writeSBMLToString(document)
"""
REPLIES = (
    OBSERVE + code(f"{_STORE}\nshared_variables.add('turns', 1)"),
    code("import os\nprint(os.urandom(8).hex())\nshared_variables.add('stream', (n for n in range(3)))"),
    code("shared_variables.add('turns', 99)\nwhile True: pass"),
    code("shared_variables.add('turns', shared_variables.access('turns') + 1)"),
    submit(_SUBMIT),
)
"""Random, unpicklable and killed code, and a submission whose score shows whether the variables came through."""


def faithful(messages):
    return REPLIES[min(turn_of(messages), len(REPLIES) - 1)]


def project_for(folder, provider, tasks, repeats, concurrency, **config):
    model = provider.model(
        concurrency=concurrency, max_output_tokens=400, idle_timeout_s=2, timeout_s=4, max_attempts=20
    )
    benchmark = {"lab": "scigym", "source": "builtin", "limit": tasks, "code_timeout_s": 0.3}
    agents = {"scripted": {"method": "chat", "model": model}}
    return Project(folder, repeats=repeats, benchmarks={"b": benchmark}, agents=agents, **config)


def undisturbed(folder, tasks, concurrency=8):
    """Scores by task, and the cost."""
    with Provider(faithful) as provider:
        project = project_for(folder, provider, tasks, 1, concurrency)
        project.snakemake("scores")
    assert set(project.table("episodes").status) == {"submitted"}
    return scores_by_task(project), provider.bill_usd


def scores_by_task(project):
    return {(task, value) for (_, _, task, _), value in project.scores("ste").items()}


def run_under_fire(folder, tasks, repeats, kills, concurrency=8):
    """Inject every transient fault, and SIGKILL the workflow at seeded moments. Gives the scores and some counts."""
    rng = random.Random(0)
    faults = [*TRANSIENT.values(), *SLOW.values()]
    due = iter(range(10**9))

    def unreliable(messages):
        number = next(due)
        return faults[number // 3 % len(faults)] if number % 3 == 0 else faithful(messages)

    calls = tasks * repeats * len(REPLIES)
    with Provider(unreliable) as provider:
        project = project_for(folder, provider, tasks, repeats, concurrency, max_cost_usd=None)
        for number, moment in enumerate(sorted(rng.sample(range(1, calls), kills))):
            process = project.start("scores")
            begun = len(provider.log)
            wait_until(lambda: len(provider.log) >= max(moment, begun + 1), process)  # noqa: B023
            _kill(process, whole_group=number % 2 == 0)
        finish(project.start("scores"))
    rebought = _check_requests(project, provider)
    assert rebought <= kills * concurrency
    return scores_by_task(project), {"requests": len(provider.log), "replies": calls, "lost in flight": rebought}


def _kill(process, whole_group):
    descendants = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
    process.communicate()
    wait_until(lambda: all(has_ended(one.pid) for one in descendants))


def _check_requests(project, provider):
    """Every request in the provider's log was journalled first, and none followed its own recorded reply."""
    attempts, replies = Counter(), 0
    for path in project.journals():
        messages, answered = [], set()
        for event in read_events(path):
            if event["event"] == "message":
                messages.append(event["text"])
            elif event["event"] == "attempt":
                assert event["turn"] not in answered
                attempts[digest(messages)] += 1
            elif event["event"] == "reply":
                answered.add(event["turn"])
                replies += 1
        assert answered == set(range(len(REPLIES))), json.dumps(read_events(path)[-1])
    requests = Counter(digest([m["content"] for m in one.messages if m["role"] == "user"]) for one in provider.log)
    assert requests <= attempts
    return sum(request.served not in [*TRANSIENT.values(), *SLOW.values()] for request in provider.log) - replies
