"""Episodes of the `autoscilab` agent on a scripted model."""

from functools import cache

from support.provider import Provider

from drybench.api import load_benchmark, run_episode

FREE = {"input": 0, "output": 0}
SMALL_ENSEMBLE = {"ensemble_batch": 1, "ensemble_size": 1}
benchmark = cache(load_benchmark)


def play(reply, loaded, task, results_dir=None, **settings):
    """The outcome, and the requests that the model got."""
    with Provider(reply) as provider:
        agent = {"method": "autoscilab", "engine": "none", "model": provider.model(price=FREE)}
        return run_episode(loaded, task, agent | SMALL_ENSEMBLE | settings, results_dir=results_dir), provider.log


def events(outcome, kind):
    return [event for event in outcome.events if event["event"] == kind]


def notes(outcome, title):
    return [note["content"] for note in events(outcome, "note") if note["title"].startswith(title)]


def queries(outcome):
    return [query for event in events(outcome, "experiment") for query in event["request"]["queries"]]
