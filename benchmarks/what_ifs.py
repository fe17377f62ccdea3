"""The coverage and width of the 95% intervals for a budget, a retry and a judge's pick.

    python benchmarks/what_ifs.py [--tables 200] [--first 0]

Each table is one agent's 120 tasks × 2 trials under a budget of 50, with a judge's verdicts and
human labels on a random 40% of the rows. Its true parameters are drawn from TRUTHS, which are not
the plan's priors, and its costs scatter as real ones do. It goes through `new` and `tune`.
"""

import argparse
import tempfile
import time

import numpy as np
import pandas as pd
from budgets import fitted, predicted

import sim

TASKS, TRIALS, BUDGET, LABELLED, COST_SD = 120, 2, 50, 0.4, 0.25
TRUTHS = {
    "ability": (-1, 2),
    "task_sd": (0.5, 3.5),
    "task_skew": (-0.5, 0.7),
    "pace": (8, 25),
    "pace_sd": (0.3, 0.9),
    "pace_difficulty": (0, 0.7),
    "pace_lasting": (0, 0.8),
    "failure_pace": (-0.3, 0.8),
    "failure_pace_sd": (0.4, 1.2),
    "runaway": (0, 0.5),
    "step_cost": (0.001, 0.01),
    "cost_growth": (0.1, 0.7),
    "pass_fail.false_pass": (0.05, 0.4),
    "pass_fail.false_fail": (0.02, 0.25),
    "pass_fail.lasting": (0, 0.6),
    "pass_fail.fails_stopped": (0, 1),
}
PERFECT = {"pass_fail.false_pass": 0.0, "pass_fail.false_fail": 0.0}
WHAT_IFS = {
    "budget 20": {"budget": 20},
    "budget 100": {"budget": 100},
    "retry, budget 25": {"budget": 25, "retry.attempts": 4, **PERFECT},
    "judge's pick of 4": {"retry.attempts": 4},
}
NAMES = ["true_success", "cost"]


def table_of(values, generator):
    world = sim.world("benchmark", set=values)
    rows = world.trajectories(TASKS, int(generator.integers(2**32)), TRIALS).to_frame()
    return rows[["task", "trial", "steps"]].assign(
        agent="a",
        cost=rows.cost * generator.lognormal(-(COST_SD**2) / 2, COST_SD, len(rows)),
        verdict=rows.success,
        label=rows.true_success.where(generator.random(len(rows)) < LABELLED),
    )


def one_table(number):
    """A row for each what-if and statistic. Widths are in points, or in % of the true cost."""
    generator = np.random.default_rng(number)
    values = {key: generator.uniform(*ends) for key, ends in TRUTHS.items()} | {"budget": BUDGET}
    with tempfile.TemporaryDirectory() as root:
        rows = table_of(values, generator)
        setting, fits, settled = fitted(root, rows, budget=BUDGET, judge="verdict", human="label")
        tasks = setting.study.posterior.true_tasks
        for what_if, changes in WHAT_IFS.items():
            truths = sim.world("benchmark", set=values | changes).statistics_of(NAMES, 200_000, 1)
            answers = predicted(setting, [f"a.{name}" for name in NAMES], changes, 250, tasks)
            for name, truth in zip(NAMES, truths, strict=True):
                median, low, high = answers[f"a.{name}"]
                unit = (truth if name == "cost" else 1) / 100
                yield {
                    "what if": what_if,
                    "statistic": name,
                    "covered %": 100.0 * (low <= truth <= high),
                    "width": (high - low) / unit,
                    "miss": abs(median - truth) / unit,
                    "bias": (median - truth) / unit,
                    "rejected %": 100.0 * (not fits),
                    "unsettled %": 100.0 * (not settled),
                }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    given = parser.parse_args()
    found, started = [], time.process_time()
    for done in range(1, given.tables + 1):
        found += one_table(given.first + done - 1)
        if done % 10 == 0 or done == given.tables:
            means = pd.DataFrame(found).groupby(["what if", "statistic"], sort=False).mean()
            seconds = (time.process_time() - started) / done
            print(f"\n{done} tables, {seconds:.1f} CPU seconds each", flush=True)
            print(means.round(1).to_string(), flush=True)


if __name__ == "__main__":
    main()
