"""The posterior as a command, beside the imports; and beside pyabc, at equal accuracy.

    python benchmarks/posterior.py [--pyabc PYTHON]

PYTHON is an interpreter that has pyabc. Accuracy is the distance from the exact posterior.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import exact
import numpy as np
import pandas as pd
from designs import DESIGNS, STUDY, study_of
from timing import best_times, python

import sim

EXAMPLE = Path(__file__).parents[1] / "docs" / "examples" / "rows.csv"
SONNET = [0.460, 0.326, 0.263, 0.225, 0.692, 0.576, 0.509, 0.462]  # tau-bench's README
FREE = {"ability": [-4, 5], "task_sd": [0, 4], "effects.retail": [-3, 3]}
PYABC_GETS = 30  # times our CPU time, and then the generation that it has begun


def commands(folder):
    contenders = {"imports": python("-c", "import numpy, numba, pandas")}
    for name in ("one", "eight", "leaderboard"):
        design = DESIGNS[name]
        truth = design.random_truth(design.planned(folder), np.random.default_rng(0))
        root = design.publish(truth, 0, folder)
        contenders[name] = python("-m", "sim", "tune", STUDY, "--root", root)
    rows, root = pd.read_csv(EXAMPLE), tempfile.mkdtemp(dir=folder)
    sim.new(STUDY, results=rows, root=root, budget=50, judge="verdict", human="label")
    contenders["rows and a judge"] = python("-m", "sim", "tune", STUDY, "--root", root)
    slowest = {"leaderboard": contenders.pop("leaderboard")}
    slowest["interventions"] = python("-m", "sim", "run", "interventions")
    times = best_times(contenders, rounds=3) | best_times(slowest, rounds=0)
    for name, seconds in times.items():
        print(f"{name:16}{seconds:6.2f} s {seconds / times['imports']:5.1f}x")


def beside_pyabc(folder, interpreter):
    cells = iter(SONNET)
    root = study_of(DESIGNS["one"].table(lambda name: next(cells)), folder)
    counts = exact.tasks_by_wins(SONNET[:4], 50), exact.tasks_by_wins(SONNET[4:], 115)
    grids, weights = exact.uniform_posterior(*counts, FREE.values())

    def distance_of(draws):
        pairs = zip(grids, FREE, strict=True)
        return np.mean([exact.distance(grid, weights, draws[f"m0.{key}"]) for grid, key in pairs])

    sim.tune(STUDY, root=root, free=FREE)  # loads the kernels
    started = time.process_time()
    fits = [sim.tune(STUDY, root=root, free=FREE, seed=seed, threads=1) for seed in range(3)]
    ours = (time.process_time() - started) / len(fits)
    goal = np.mean([distance_of(fit.draws) for fit in fits])
    print(f"trajsim: {ours:.2f} CPU seconds, at a distance of {goal:.3f}")
    for learn in (False, True):
        problem = {"cells": SONNET, "free": FREE, "seconds": PYABC_GETS * ours}
        script = Path(__file__).with_name("posterior_pyabc.py")
        command = [interpreter, script, json.dumps(problem | {"learn_summaries": learn})]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        for generation in map(json.loads, lines):
            draws = pd.DataFrame(generation["draws"]).add_prefix("m0.")
            draws = draws.sample(10**5, replace=True, weights=generation["weights"], random_state=0)
            if (distance := distance_of(draws)) <= goal:
                break
        print(
            f"pyabc{', learned summaries' if learn else ''}: {generation['seconds']:.1f} CPU "
            f"seconds, {generation['seconds'] / ours:.0f}x, at a distance of {distance:.3f}"
            f"{'' if distance <= goal else ' (stopped before it was as accurate)'}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pyabc", metavar="PYTHON")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if given.pyabc:
            beside_pyabc(temporary, given.pyabc)
        else:
            commands(temporary)
