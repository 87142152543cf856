"""`drybench check`: find what would stop a run, before money is spent."""

from collections.abc import Callable
from functools import partial
from typing import Any

from drybench.config.config import BenchmarkConfig, Config, load_config
from drybench.episodes.agent import Agent
from drybench.episodes.batch import preflight
from drybench.episodes.recorded.importer import locate
from drybench.errors import Unfinished, UserError
from drybench.labs.contract import Workshop
from drybench.labs.task_files import make_tasks
from drybench.llm import client
from drybench.llm.settings import ModelSettings
from drybench.llm.spending import Ledger, spent_usd
from drybench.sandbox.workers import Workers
from drybench.workflow.layout import Layout


def check_config(given: dict[str, Any]) -> bool:
    """Print a line for each check, and say whether all passed."""
    config = load_config(given)
    layout = Layout(config.results)
    print("ok    config")
    passed = [_report("confinement", partial(_confinement, config))]
    for name, benchmark in config.benchmarks.items():
        passed.append(_report(f"benchmark {name}", partial(_tasks, benchmark, config)))
    for name, entry in config.imports.items():
        passed.append(_report(f"agent {name}", partial(locate, entry.settings, layout.downloads)))
    models: dict[str, ModelSettings] = {}
    for name, agent in config.agents.items():
        passed.append(_report(f"agent {name}", partial(_engines, list(agent.on.values()))))
        if passed[-1]:
            models |= {model.model_dump_json(): model for model in agent.any.models.values()}
    if models:
        with Ledger(layout.store.spending, config.settings.max_cost_usd) as ledger:
            passed += [_report(f"model {model.name}", partial(_probe, model, ledger)) for model in models.values()]
        print(f"Spent so far in {layout.root}: {spent_usd(layout.store.spending):.4f} USD.")
    return all(passed)


def _report(subject: str, check: Callable[[], object]) -> bool:
    try:
        detail = check()
    except (UserError, Unfinished) as error:
        print(f"FAIL  {subject}: {error}", flush=True)
        return False
    print(f"ok    {subject}" + f": {detail}" * bool(detail), flush=True)
    return True


def _confinement(config: Config) -> str:
    try:
        return config.sandboxes.self_test()
    except UserError as error:
        if any(agent.runs_code for entry in config.agents.values() for agent in entry.on.values()):
            raise
        return f"unavailable, but this config runs no model-written code ({error})"


def _tasks(benchmark: BenchmarkConfig, config: Config) -> str:
    """A few tasks show that the source is there, without the cost of preparing all."""
    sample = benchmark.source if benchmark.source.tasks else benchmark.source.model_copy(update={"limit": 3})
    with Workers() as workers:
        make_tasks(benchmark.lab, sample, Workshop(Layout(config.results).downloads, workers, config.sandboxes))
    return ""


def _engines(agents: list[Agent]) -> str:
    found = {name: version for agent in agents for name, version in preflight(agent, None).items()}
    return ", ".join(f"{name} {version}" for name, version in found.items())


def _probe(model: ModelSettings, ledger: Ledger) -> str:
    return f"answers as {client.Client(model, ledger).probe().model!r}"
