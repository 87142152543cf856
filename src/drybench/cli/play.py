"""`drybench play`: a person in an agent's place."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drybench.api import LoadedBenchmark, load_benchmark
from drybench.config.config import load_config
from drybench.errors import ExperimentError, InvalidSubmission, UserError, unknown_name
from drybench.labs.open_lab import OpenLab
from drybench.labs.registry import LABS, lab_type
from drybench.labs.templates import Templates

_HELP = """\
  {...}          run this experiment (JSON, on one line or several)
  submit TEXT    hand in one line; `submit` alone reads lines up to an empty one
  submit @FILE   hand in a file's text
  save FILE      write the last observation as CSV
  brief, help, quit"""


def play_task(given: dict[str, Any], benchmark_name: str, task_id: str | None) -> None:
    benchmark = _benchmark(given, benchmark_name)
    task = benchmark.task(task_id) if task_id else random.choice(benchmark.tasks)
    submission = _converse(benchmark.open(task, random.getrandbits(32)))
    if submission is not None:
        scores = benchmark.score(task, submission)
        print(f"\nScores on {task.id}:")
        for metric in lab_type(benchmark.lab).metrics:
            if (value := scores.get(metric.name)) is not None:
                print(f"  {metric.name}: {value:.4g}")


def _benchmark(given: dict[str, Any], name: str) -> LoadedBenchmark:
    config = load_config(given)
    if name in config.benchmarks:
        keys: dict[str, Any] = {"seed": config.settings.seed} | config.benchmarks[name].entry.keys
        return load_benchmark(results_dir=config.results, **keys)
    if name not in LABS:
        raise UserError(unknown_name("benchmark", name, [*config.benchmarks, *LABS]))
    return load_benchmark(name, config.results)


def _converse(lab: OpenLab) -> str | None:
    prompts = Templates(lab.prompts, brief=lab.brief, protocol=lab.protocol, code=False, one_shot=False)
    brief = f"{prompts.render('system')}\n\n{prompts.render('task')}"
    print(f"{brief}\n\nCommands:\n{_HELP}")
    observation = None
    while (line := _ask(f"\n[budget {lab.remaining}] > ")) is not None:
        command, _, rest = line.strip().partition(" ")
        try:
            if command.startswith("{"):
                observation = lab.experiment(_read_request(line))
                print(lab.display(observation))
            elif command.lower() == "submit":
                submission = _read_submission(rest.strip())
                lab.check(submission)
                return submission
            elif command.lower() == "save" and rest and observation is not None:
                observation.to_csv(rest.strip(), index=False)
            elif command.lower() in ("quit", "exit"):
                break
            elif command:
                print(brief if command.lower() == "brief" else _HELP)
        except (ExperimentError, InvalidSubmission, ValueError, OSError) as error:
            print(f"Error: {error}")
    return None


def _read_request(text: str) -> Any:
    while text.count("{") > text.count("}") and (line := _ask("... ")):
        text += line
    return json.loads(text)


def _read_submission(rest: str) -> str:
    if rest.startswith("@"):
        return Path(rest[1:]).expanduser().read_text(encoding="utf-8-sig")
    return rest or "\n".join(_lines())


def _lines() -> Iterator[str]:
    while line := _ask("... "):
        yield line


def _ask(prompt: str) -> str | None:
    try:
        return input(prompt)
    except EOFError:
        return None
