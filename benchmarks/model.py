"""The benchmark world against NumPy; batches, saved rows and stages against the bare kernels.

Given the folder of an earlier release, it compares the kernels with that one's instead:

    python benchmarks/model.py CHECKOUT
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import benchmark_numpy
import numpy as np
from timing import best_times

import sim

N = 2**21
NAMES = ["success", "score", "steps"]
SPREADS = {"ability": 3.0, "task_sd": 2.0, "affinity_sd": 1.2}
EVERYTHING = SPREADS | {"luck_sd": 0.5, "fatal": 0.3, "budget": 100}
EFFORT = SPREADS | {
    "pace_difficulty": 0.5,
    "pace_lasting": 0.4,
    "failure_pace": 0.3,
    "failure_pace_sd": 0.9,
    "runaway": 0.3,
    "budget": 100,
    "step_cost": 0.1,
    "cost_growth": 0.5,
}
SETTINGS = {
    "six rubrics": SPREADS | {"rubrics": 6},
    "six rubrics, luck, fatal errors and a budget": EVERYTHING | {"rubrics": 6},
    "one rubric": SPREADS,
}


def against_numpy(title, values):
    world = sim.world("benchmark", set=values)
    names = [*NAMES, "cost"] if world.step_cost else NAMES
    ours, spreads = world.statistics_of(names, N, 1), np.array([0.5, 0.5, 40, 40])[: len(names)]
    for tuned in False, True:
        theirs = benchmark_numpy.statistics(world, N, 1, tuned)[: len(names)]
        assert (np.abs(ours - theirs) < 5 * spreads * (2 / N) ** 0.5).all()
    times = best_times(
        {
            "kernel": lambda: world.statistics_of(names, N, 1),
            "NumPy": lambda: benchmark_numpy.statistics(world, N, 1),
            "tuned": lambda: benchmark_numpy.statistics(world, N, 1, tuned=True),
        }
    )
    print(
        f"benchmark, {title}: {times['kernel'] / N * 1e9:.1f} ns a trajectory; NumPy takes "
        f"{times['NumPy'] / times['kernel']:.1f}x, "
        f"tuned NumPy {times['tuned'] / times['kernel']:.1f}x"
    )


TIMER = f"""
import json, sys, time, sim
for line in sys.stdin:
    name, values, statistics = json.loads(line)
    world = sim.world(name, set=values)
    started = time.process_time()
    found = world.observe(statistics, {N}, 1)
    print(time.process_time() - started, found, flush=True)
"""


def against_release(checkout, pairs=15, rounds=30):
    """The two take turns, each in its own process. Processes differ, so it tries several."""

    def timer(folder):
        return subprocess.Popen(
            [sys.executable, "-P", "-c", TIMER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(folder)},
        )

    def run(process, job):
        print(json.dumps(job), file=process.stdin, flush=True)
        seconds, found = process.stdout.readline().split(maxsplit=1)
        return float(seconds), found

    if not Path(checkout, "sim", "__init__.py").exists():
        sys.exit(f"{checkout} is no checkout of trajsim.")
    jobs = {f"benchmark, {title}": ("benchmark", own, NAMES) for title, own in SETTINGS.items()}
    jobs["rubric"] = ("rubric", {}, ["perfect", "score"])
    ratios = {title: [] for title in jobs}
    for _ in range(pairs):
        with timer(checkout) as earlier, timer(Path(sim.__file__).parents[1]) as present:
            for title, job in jobs.items():
                turns = [(run(earlier, job), run(present, job)) for _ in range(rounds)]
                assert all(then[1] == now[1] for then, now in turns), "the numbers differ"
                ratios[title].append(np.median([then[0] / now[0] for then, now in turns]))
    for title, found in ratios.items():
        print(
            f"{title}: {np.median(found):.2f}x the speed of {checkout} "
            f"({min(found):.2f} to {max(found):.2f})"
        )


def batches():
    tables, rubric = N // 184, sim.world("rubric")
    benchmark = sim.world("benchmark", set=SPREADS | {"shape": "mypcbench"})
    cells = [f"{rate}{apps}" for rate in ("perfect", "score") for apps in ("", "[1]", "[7+]")]
    spread, seeds = np.linspace(0, 0.2, tables), np.arange(tables)
    for world, values in (rubric, {"slip": spread}), (benchmark, {"fatal": spread}):

        def batch(threads, world=world, values=values):
            return lambda: world.statistics_of_many(cells, values, 184, seeds, threads=threads)

        def one_table(world=world):
            return world.observe(["perfect", "score"], 184 * tables, 1)

        times = best_times({"kernel": one_table, 1: batch(1), "all": batch(None)})
        print(
            f"{world.name}, tables of 184 tasks and six cells: "
            f"{times[1] / times['kernel']:.2f}x the kernel's time on one thread, "
            f"{times['all'] / times['kernel']:.2f}x on all"
        )


def saved_rows():
    rubric, suite = sim.world("rubric"), sim.world("suite")
    with tempfile.TemporaryDirectory() as folder:

        def save(name, threads):
            return lambda: sim.simulate("rubric", N, out=Path(folder, name), threads=threads)

        times = best_times(
            {
                "kernel": lambda: rubric.tally(N, 1),
                "a CSV row, one thread": save("rows.csv", 1),
                "a CSV row, all threads": save("rows.csv", None),
                "a Parquet row, one thread": save("rows.parquet", 1),
                "a row of the suite's simulate": lambda: suite.simulate(N, 1),
                "a trajectory of `simulate suite`": lambda: sim.simulate("suite", N, threads=1),
            },
            rounds=3,
        )
    kernel = times.pop("kernel")
    for name, seconds in times.items():
        print(f"{name}: {seconds / kernel:.1f}x a rubric trajectory")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        against_release(sys.argv[1])
    else:
        for title, values in SETTINGS.items():
            against_numpy(title, values)
        against_numpy("one rubric, every mechanism of steps, and cost", EFFORT)
        against_numpy("the same with six rubrics", EFFORT | {"rubrics": 6})
        batches()
        saved_rows()
