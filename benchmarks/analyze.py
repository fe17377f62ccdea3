"""`analyze` on a large CSV, beside the time that pandas takes only to read it.

python benchmarks/analyze.py            a million rows, in several shapes
python benchmarks/analyze.py --large    how time and memory grow from one million rows to ten
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import sim


def named(prefix, codes):
    return pd.Categorical.from_codes(codes, [f"{prefix}{i}" for i in range(codes.max() + 1)])


def shapes(n):
    """Each shape's label, a function that makes its table, and the options to analyze it with."""
    row, random = np.arange(n), np.random.default_rng(0)

    def suite(repeats, agents=4):
        task = row // repeats % (n // repeats // agents)
        return pd.DataFrame(
            {
                "agent": named("agent-", row * agents // n),
                "app": named("app-", task % 15),
                "task_id": named("task-", task),
                "trial": row % repeats,
                "score": (random.random(n) < random.beta(1, 1, n)[task]).astype(int),
            }
        )

    def axes():
        levels = {"theme": named("theme-", row // 5 % 4), "profile": named("user-", row // 20 % 5)}
        return suite(100).assign(trial=row % 5, **levels)

    yield "10 trials a task", lambda: suite(10), {}
    yield "the same, with costs", lambda: suite(10).assign(cost=random.lognormal(size=n)), {}
    yield "two axes", axes, {"axis": ["theme", "profile"]}
    yield "rubric rows", lambda: suite(10).rename(columns={"trial": "rubric"}), {}
    yield "100 agents, 1 trial", lambda: suite(1, 100).drop(columns="trial"), {}


def cpu_seconds(function, *arguments, **options):
    started = time.process_time()
    function(*arguments, **options)
    return time.process_time() - started


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def write(path, n, shape):
    label, make, options = list(shapes(n))[shape]
    make().to_csv(path, index=False)
    return label, options


def analyzed(path, options):
    """The time and the memory beyond a small file's, which loads the code; and the time's ratio."""
    sim.analyze(pd.read_csv(path, nrows=1000), **options)
    before = peak_megabytes()
    seconds, memory = cpu_seconds(sim.analyze, path, **options), peak_megabytes() - before
    return seconds, memory, seconds / cpu_seconds(pd.read_csv, path)


def alone(function, *arguments):
    """A process's peak memory never falls, so each step gets a fresh one."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(n, shape):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "results.csv"
        label, options = alone(write, path, n, shape)
        seconds, memory, ratio = alone(analyzed, path, options)
    print(f"{n:>10,} rows, {label:<21}{seconds:6.1f} s{memory:7,.0f} MB{ratio:6.1f}× read_csv")
    return np.array([seconds, memory])


if __name__ == "__main__":
    if "--large" in sys.argv:
        small, large = measure(10**6, 0), measure(10**7, 0)
        print(
            "Ten times the rows take {:.1f}× the time and {:.1f}× the memory.".format(
                *large / small
            )
        )
    else:
        for shape in range(len(list(shapes(0)))):
            measure(10**6, shape)
