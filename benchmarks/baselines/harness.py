"""The work that each harness is timed on: `python HARNESS.py WORK ARGUMENT...` prints a result as JSON.

A harness gives `episode(folder, replies)`, which returns the STE, and `simulator(folder)`, `scorer(folder)` and
`perturber(folder)`, which each return a function of an SBML text.
"""

import json
import re
import sys
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path


def main(harness):
    work, argument = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
    with redirect_stdout(sys.stderr):
        result = WORK[work](harness, argument)
    print(json.dumps(result))


def episode(harness, argument):
    ste = harness.episode(argument["folder"], argument["replies"])
    pss_kb = re.search(r"Pss:\s+(\d+)", Path("/proc/self/smaps_rollup").read_text())[1]
    return {"ste": ste, "mb": int(pss_kb) / 1e3}


def simulate(harness, texts_by_folder):
    """CPU seconds a call, for texts that differ from the first only in constants."""
    seconds = []
    for folder, (first, *texts) in texts_by_folder.items():
        run = harness.simulator(folder)
        run(first)
        seconds.append(_cpu_seconds(run, texts) / len(texts))
    return sum(seconds) / len(seconds)


def score(harness, texts_by_folder):
    for folder, texts in texts_by_folder.items():
        run = harness.scorer(folder)
        for text in texts:
            with suppress(Exception):  # some do not simulate
                run(text)


def perturb(harness, texts_by_folder):
    """CPU seconds for the 50 draws of each submission, by task."""
    runs = [(harness.perturber(folder), texts) for folder, texts in texts_by_folder.items()]
    return [[_cpu_seconds(run, [text]) for text in texts] for run, texts in runs]


def _cpu_seconds(run, texts):
    began = time.process_time()
    for text in texts:
        run(text)
    return time.process_time() - began


WORK = {"episode": episode, "simulate": simulate, "score": score, "perturb": perturb}
