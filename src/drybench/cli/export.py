"""`drybench export`: one archive of a run, from which someone else rebuilds its tables offline."""

import json
import os
import re
import socket
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from drybench.config.config import Config, load_config
from drybench.episodes.journal import read_events
from drybench.errors import UserError
from drybench.files import read_json, replacing
from drybench.labs.registry import lab_type
from drybench.source_hash import PACKAGE
from drybench.workflow.layout import Layout

_KEY_VARIABLE = re.compile("KEY|TOKEN|SECRET")
_TRACEBACK_FOLDER = re.compile(r'(?<=File ")[^"\n]*/')
_README = """\
A drybench run: its tasks, journals, prompts and config. To rebuild its tables, figures and report, with no key and
no network, run `drybench run` in this folder. `plan.json` lists the episodes and the settings of their agents.
"""


def export_run(results: Path, output: Path) -> None:
    layout = Layout(results)
    if not layout.scored.exists() or not layout.plan(name := read_json(layout.scored)["plan"]).exists():
        raise UserError(f"{results} holds no scored run; run the workflow first")
    plan, config = read_json(layout.plan(name)), load_config(read_json(layout.config(name))["config"])
    stored = layout.store.find_all(episode[-1] for episode in plan["episodes"])
    private = _private_text(config)
    with replacing(output) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", _README)
        archive.writestr("drybench.yaml", yaml.safe_dump(_rebuilding_config(plan), sort_keys=False))
        exported = {part: plan[part] for part in ("config", "benchmarks", "agents", "imports")}
        archive.writestr("plan.json", json.dumps(_scrub(exported, private) | {"episodes": plan["episodes"]}))
        for benchmark in plan["benchmarks"]:
            archive.write(layout.tasks(benchmark), f"tasks/{benchmark}.parquet")
        for path, member in dict(_prompts(config)).items():
            archive.write(path, member)
        for journal in stored.values():
            lines = (json.dumps(_scrub_event(event, private)) + "\n" for event in read_events(journal.path))
            archive.writestr(f"results/{journal.path.relative_to(results).as_posix()}", "".join(lines))
    print(f"Wrote {output}, with {len(stored):,} journals. Unpack it and run `drybench run` there.")


def _rebuilding_config(plan: dict[str, Any]) -> dict[str, Any]:
    benchmarks = {
        name: {"lab": entry["lab"], "source": f"tasks/{name}.parquet"} | entry["protocol"] | entry["scoring"]
        for name, entry in plan["benchmarks"].items()
    }
    kept = {key: plan["config"][key] for key in ("seed", "extra_scores", "report")}
    return {"results_dir": "results", "exported_plan": "plan.json", **kept, "benchmarks": benchmarks, "agents": {}}


def _prompts(config: Config) -> Iterator[tuple[Path, str]]:
    for benchmark in config.benchmarks.values():
        for path in lab_type(benchmark.lab).prompts.glob("*.md.j2"):
            yield path, f"prompts/labs/{_plain(benchmark.lab)}/{path.name}"
    for number, (name, entry) in enumerate(config.agents.items()):
        agent = entry.any
        folders = {f"methods/{_plain(agent.entry.method)}": agent.method.prompts}
        folders[f"agents/{number}-{_plain(name)}"] = getattr(agent.settings, "prompts", None)
        for place, folder in folders.items():
            for path in folder.glob("*.md.j2") if folder else ():
                yield path, f"prompts/{place}/{path.name}"


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)


def _private_text(config: Config) -> re.Pattern[str]:
    """Journals hold no key or address by design, but an error message or a model's name can hold a path."""
    models = [model for entry in config.agents.values() for model in entry.any.models.values()]
    folders = [str(path) for path in (config.results.resolve(), Path.cwd(), Path.home(), Path(sys.prefix), PACKAGE)]
    hosts = [urlsplit(model.base_url).netloc for model in models if model.base_url] + [socket.gethostname()]
    named = {model.api_key_env for model in models}
    keys = [value for name, value in os.environ.items() if name in named or _KEY_VARIABLE.search(name)]
    texts = [folder for folder in folders if len(folder) > 1] + [text for text in hosts + keys if len(text) >= 8]
    return re.compile("|".join(rf"(?<![\w/]){re.escape(text)}(?!\w)" for text in sorted(texts, key=len, reverse=True)))


def _scrub_event(event: dict[str, Any], private: re.Pattern[str]) -> dict[str, Any]:
    if event["event"] == "crash":
        event = event | {"traceback": _TRACEBACK_FOLDER.sub("", event["traceback"])}
    return _scrub(event, private)


def _scrub(value: Any, private: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {key: _scrub(inner, private) for key, inner in value.items()}
    if isinstance(value, list):
        return [_scrub(inner, private) for inner in value]
    return private.sub("[private]", value) if isinstance(value, str) else value
