"""Time and memory of large runs.

Usage: python benchmarks/scale.py flight [500]     chat episodes in flight against a provider that takes 5 s a reply
       python benchmarks/scale.py stages [25000]   each stage on that many episodes, and then with one agent more
       python benchmarks/scale.py faults [200]     episodes under every transient fault and 20 kills
"""

import sys
import tempfile
from pathlib import Path

from against_baseline import SCRIPTS, scripted_model, small
from meter import metered
from support.faults import run_under_fire, undisturbed
from support.project import Project
from support.provider import Provider

from drybench.episodes.journal import read_events


def flight(folder, episodes=500):
    tasks = list(SCRIPTS)[:10]
    with Provider(scripted_model(), delay_s=5) as provider, metered(sample_memory_s=10) as cost:
        agents = {"scripted": {"method": "chat", "model": provider.model(concurrency=episodes)}}
        config = {"repeats": episodes // len(tasks), "max_cost_usd": None, "benchmarks": small(tasks=tasks)}
        project = Project(folder, **config, agents=agents)
        project.snakemake("scores")
    times = [[event["time"] for event in events if "time" in event] for events in map(read_events, project.journals())]
    at_once = max(sum(first <= moment < last for first, last in times) for moment, _ in times)
    print(
        f"{at_once} episodes and {provider.peak_in_flight} calls at once: {cost}; {cost.peak_mb / at_once:.1f} MB each"
    )


def stages(folder, episodes=25_000):
    """Ten agents that answer at once, so that what is measured is drybench."""
    (folder / "idle.py").write_text("def solve(lab, context):\n    return lab.do_nothing()\n")
    agents = {f"agent{n}": {"method": "idle:solve", "settings": {"n": n}} for n in range(11)}
    benchmarks = {"graphs": {"lab": "grn", "source": "generated", "count": 50}}
    project = Project(folder, repeats=episodes // 500, benchmarks=benchmarks, agents=dict(list(agents.items())[:10]))
    project.snakemake("results/tasks/graphs.parquet")

    def timed(title, command, *arguments):
        with metered(sample_memory_s=0.5) as cost:
            command(*arguments)
        print(f"{title}: {cost}", flush=True)

    timed("plan", project.snakemake, "scores", "--until", "plan")
    timed("run and score", project.snakemake, "scores")
    timed("rerun, finished", project.snakemake, "scores")
    timed("drybench status", project.drybench, "status")
    timed("drybench --help", project.drybench, "--help")
    timed("Table 1", project.snakemake, "table1")
    timed("figures and report", project.snakemake)
    project.configure(agents=agents)
    timed("all of it for one agent more", project.snakemake)


def faults(folder, episodes=200):
    expected, _ = undisturbed(folder / "calm", tasks=10)
    scores, counts = run_under_fire(folder / "fire", tasks=10, repeats=episodes // 10, kills=20)
    print("Scores", "equal" if scores == expected else "DIFFER FROM", "those of an undisturbed run;", counts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"flight": flight, "stages": stages, "faults": faults}[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
