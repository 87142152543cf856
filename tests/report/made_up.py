"""Results folders with chosen scores, in a small lab whose truth is the slope of a line."""

import json
import math

import numpy as np
import pandas as pd

from drybench.episodes.journal import SCORED
from drybench.episodes.results import EPISODE, Results
from drybench.errors import InvalidSubmission
from drybench.files import write_json, write_text
from drybench.hashing import digest
from drybench.labs.contract import Lab, Metric, Published, Task
from drybench.labs.registry import lab_type
from drybench.labs.task_files import write_tasks
from drybench.labs.views import Edge, Graph, Node, Plot, Text, Trace
from drybench.report.leaderboard import CALL_COUNTS
from drybench.report.summary import write_summary

LINES = "report.made_up:Lines"
VERSIONS = {"drybench": "0.1.0", "libroadrunner": "2.9.0"}


class Lines(Lab):
    metrics = (
        Metric("error", "Error", higher_is_better=False, headline=True),
        Metric("solved", "Solved", headline=True),
        Metric("distance", "Distance", higher_is_better=False, bounds=(0, math.inf)),
    )

    @classmethod
    def tasks(cls, source, workshop):
        raise NotImplementedError

    @classmethod
    def published(cls, tasks, protocol):
        return [
            Published("Model-X", "Table 9", {"error": 0.25, "solved": 0.99}, "Other slopes."),
            Published("Model-X", "Table 9", {"error": 0.125}, "Other slopes.", tier="easy"),
        ]

    def brief(self):
        return None

    def experiment(self, request, rng):
        x = np.linspace(0, 1, request["points"])
        return pd.DataFrame({"x": x, "y": self.task.content["slope"] * x + rng.normal(0, 0.01, len(x))})

    def check(self, submission):
        if submission == "unreadable":
            raise InvalidSubmission("not a slope")

    def do_nothing(self):
        return "0"

    def truth(self):
        return str(self.task.content["slope"])

    def score(self, submission):
        raise NotImplementedError

    def experiment_views(self, request, observation):
        return [Plot("Measured", "x", "y", [Trace(request.get("name", "y"), observation["x"], observation["y"])])]

    def submission_views(self, submission):
        self.check(submission)
        nodes = [Node("x", "x"), Node("f", submission, "square"), Node("y", "y")]
        edges = [Edge("x", "f", "hit"), Edge("f", "y", "miss", "bar"), Edge("y", "y", "false", "dot")]
        return [Text("Truth", self.truth()), Text("Submission", submission), Graph("Network", nodes, edges)]


class MadeUp:
    """Add benchmarks and episodes, then `write()`."""

    def __init__(self, folder):
        self.folder = folder
        self.benchmarks, self.agents, self.tasks = {}, {}, {}
        self.episodes, self.scores, self.floors = [], [], []
        self.extra = {}

    def benchmark(self, name="lines", tasks=12, lab=LINES, sweep=None, floor=None, info=lambda index: {}, **protocol):
        """`tasks` is a count, ids or real tasks."""
        given = [f"t{index}" for index in range(tasks)] if isinstance(tasks, int) else tasks
        made = [one if isinstance(one, Task) else Task(one, {"slope": n}, info(n)) for n, one in enumerate(given)]
        ids = self.tasks[name] = [task.id for task in made]
        self.benchmarks[name] = {"lab": lab, "protocol": protocol, "scoring": {}, "sweep": sweep}
        write_tasks(self.folder / "tasks" / f"{name}.parquet", lab, made)
        worst = {metric.name: float(not metric.higher_is_better) for metric in lab_type(lab).metrics}
        self.floors += [(name, "do-nothing", task, 0, *score) for task in ids for score in (floor or worst).items()]
        return self

    def agent(self, name, method="chat", entry=None, sweep=None, model=None, **settings):
        self.agents[name] = {"method": method, "settings": settings, "entry": entry or name}
        self.agents[name]["sweep"] = sweep
        self.agents[name]["models"] = {"main": {"name": model}} if model else {}
        return self

    def play(self, agent, scores, benchmark="lines", repeat=0, **columns):
        """One episode per task. Each metric's score is one value or a value per task."""
        for index, task in enumerate(self.tasks[benchmark]):
            own = {name: values[index] if np.ndim(values) else values for name, values in scores.items()}
            self.episode(agent, task, own, benchmark, repeat, **columns)
        return self

    def episode(self, agent, task, scores, benchmark="lines", repeat=0, events=None, **columns):
        if agent not in self.agents:
            self.agent(agent)
        key = digest([benchmark, agent, task, repeat])
        row = dict(zip(EPISODE, (benchmark, agent, task, repeat), strict=True))
        row |= {"status": "submitted", "reason": None, "submission": "1", "experiments": 2, "cost_usd": 0.0}
        counts = ["calls", "input_tokens", "output_tokens", *CALL_COUNTS]
        row |= dict.fromkeys(counts, 0) | {"model": None, "key": key, "journal": None, "seed": str(2**63 + 1)}
        row |= {"method": self.agents[agent]["method"], "method_version": "1", "task_hash": digest(task)}
        row |= {"prompt_hash": None, "confinement": "none", "versions": json.dumps(VERSIONS)} | columns
        if events is not None:
            row["journal"] = f"{key[:2]}/{key}.0.jsonl"
            write_text(self.folder / "journals" / row["journal"], "".join(f"{json.dumps(e)}\n" for e in events))
        self.episodes.append(row)
        if row["status"] in SCORED:
            self.scores += [(benchmark, agent, task, repeat, *score) for score in scores.items()]
        return self

    def write(self):
        tables = self.folder / "tables"
        run = {"config": {"confinement": "off", "extra_scores": list(self.extra)}, "versions": VERSIONS, "imports": {}}
        write_json(tables / "run.json", run | {"benchmarks": self.benchmarks, "agents": self.agents})
        pd.DataFrame(self.episodes).to_parquet(tables / "episodes.parquet")
        extra = {f"scores-{group}": rows for group, rows in self.extra.items()}
        for name, rows in {"scores": self.scores, "floors": self.floors, **extra}.items():
            pd.DataFrame(rows, columns=[*EPISODE, "metric", "value"]).to_parquet(tables / f"{name}.parquet")
        write_summary(Results(self.folder))
        return Results(self.folder)


def conversation(text, points=1000):
    """A journal with one event of each kind that a page shows, all carrying `text`."""
    turn = {"conversation": 0, "turn": 0}
    return [
        {"event": "start", "format": 1},
        {"event": "message", **turn, "role": "main", "text": f"prompt {text}", "system": f"system {text}"},
        {"event": "failure", **turn, "error": f"failure {text}"},
        {
            "event": "reply",
            **turn,
            "text": f"## Thoughts\nreply {text}\n```\n{text}",
            "ending": "stop",
            "reasoning": text,
        },
        {"event": "experiment", "number": 0, "request": {"points": points, "name": text}, "cost": 1, "data": ""},
        {"event": "experiment", "number": 1, "request": {}, "error": f"refused {text}"},
        {"event": "code", "number": 0, "code": text, "output": f"printed {text}", "error": None, "killed": False},
        {"event": "note", "title": "Round", "number": 0, "content": {"laws": [{"law": f"law {text}", "fit": 0.5}]}},
        {"event": "crash", "traceback": f"traceback {text}"},
    ]
