"""`analyze` on a large CSV, beside the time that pandas takes only to read it.

python benchmarks/analyze.py            a million rows, in several shapes
python benchmarks/analyze.py --large    and ten million, which needs about 3 GB of memory
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_times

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
    yield "the same, shuffled", lambda: suite(10).sample(frac=1, random_state=0), {}
    yield "two axes", axes, {"axis": ["theme", "profile"]}
    yield "rubric rows", lambda: suite(10).rename(columns={"trial": "rubric"}), {}
    yield "fractional scores", lambda: suite(10).assign(score=random.random(n)), {}
    yield "20 agents, 5 trials", lambda: suite(5, 20), {}
    yield "one agent, 4 trials", lambda: suite(4, 1), {}
    yield "only integers", lambda: suite(4, 1).iloc[:, 2:].assign(task_id=row // 4), {}
    yield "4 agents, 1 trial", lambda: suite(1).drop(columns="trial"), {}
    yield "100 agents, 1 trial", lambda: suite(1, 100).drop(columns="trial"), {}


def measure(label, make, options, rounds=5):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "results.csv"
        make().to_csv(path, index=False)
        contenders = {
            "read": lambda: pd.read_csv(path),
            "all": lambda: sim.analyze(path, **options),
        }
        read, analyze = best_times(contenders, rounds).values()
    print(f"{label:<22}{read:>10.2f} s{analyze:>8.2f} s{analyze / read:>7.1f}×", flush=True)
    return analyze


if __name__ == "__main__":
    print(f"{'A million rows':<22}{'read_csv':>12}{'analyze':>10}{'ratio':>8}")
    seconds = [measure(*shape) for shape in shapes(10**6)]
    if "--large" in sys.argv:
        _, make, options = next(shapes(10**7))
        growth = measure("ten million rows", make, options, rounds=3) / seconds[0]
        print(f"Ten times the rows of the first shape take {growth:.1f} times as long.")
