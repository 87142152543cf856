"""Measure the sandbox's own CPU time and memory for each episode, beside a new interpreter for each. Linux only.

Usage: python benchmarks/sandbox.py [episodes in flight]
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil

from drybench.sandbox.confined import Limits, Sandbox, Sandboxes
from drybench.sandbox.workers import Workers

TABLE = pd.DataFrame(np.random.default_rng(0).random((10_001, 5)), columns=list("abcde"))
CODE = "shared_variables.add('last', [table['a'].iloc[-1] for table in experiment_history.values()]); print('done')"


def processes() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def cpu_seconds() -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes())


def pss_mb() -> float:
    return sum(process.memory_full_info().pss for process in processes()) / 1e6


def episode(workers: Workers) -> Sandbox:
    sandbox = Sandboxes().open(Limits(), workers=workers)
    for turn in range(10):
        sandbox.add_experiment(f"iteration_{turn}", TABLE)
        assert sandbox.run(CODE).output == "done\n"
        sandbox.snapshot()
    return sandbox


def main(episodes: int) -> None:
    start = cpu_seconds()
    subprocess.run([sys.executable, "-c", "import pandas, scipy.integrate, scipy.optimize"], check=True)
    interpreter = cpu_seconds() - start
    with Workers(2) as workers:
        episode(workers).close()
        start = cpu_seconds()
        with ThreadPoolExecutor(episodes) as threads:
            sandboxes = list(threads.map(episode, [workers] * episodes))
        measuring = time.process_time()
        memory = pss_mb()
        measuring = time.process_time() - measuring
        for sandbox in sandboxes:
            sandbox.close()
        each = (cpu_seconds() - start - measuring) / episodes
    print(f"{episodes} episodes in flight, confined by {Sandboxes().self_test()}")
    print(f"CPU: {each * 1000:.0f} ms each, {interpreter / each:.0f} times less than starting an interpreter")
    print(f"Memory of all processes: {memory / episodes:.1f} MB (PSS) each")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
