"""Coverage and width of the intervals for cost and for cost per success, for docs/intervals.md.

    python benchmarks/costs.py [BENCHMARKS]

With TRAJSIM_DATA set, it also draws tasks from real results, whose own means are then the truth.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import t

from sim import stats
from sim.stats.costs import mean_and_per_success
from sim.stats.intervals import mean_over_apps

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from costkit import costed

SIMULATED = {
    "5 × 3, σ 1": ([5], 3, {}),
    "10 × 1, σ 1": ([10], 1, {}),
    "30 × 1, σ 0.5": ([30], 1, {"spread": 0.5}),
    "30 × 1, σ 1": ([30], 1, {}),
    "30 × 1, σ 1.5": ([30], 1, {"spread": 1.5}),
    "30 × 1, σ 1, success 5%": ([30], 1, {"rate": 0.05}),
    "50 × 4, σ 1, failures cost a fifth": ([50], 4, {"failures": 0.2}),
    "50 × 4, σ 1, failures cost ten times": ([50], 4, {"failures": 10}),
    "Apps of 100 and 3 × 1, σ 1": ([100, 3], 1, {}),
    "500 × 1, σ 0.5": ([500], 1, {"spread": 0.5}),
    "500 × 1, σ 1.5": ([500], 1, {"spread": 1.5}),
}
REAL = {
    "SWE-bench, dollars": ("swebench_steps.csv.gz", "cost_usd"),
    "Cyber tasks, tokens": ("cyber_tokens.csv.gz", "tokens"),
    "General AgentBench, tokens": ("general_agentbench.csv.gz", "tokens"),
}


def t_interval(episodes):
    mean, variance, df, _ = mean_over_apps(episodes.task_means, episodes.app)
    reach = t.ppf(0.975, df) * variance**0.5
    return mean - reach, mean + reach


def compared(rows, cost, rate):
    """For both figures: whether ours covers, whether t does, and our width over t's."""
    successes = stats.nest(rows.score, rows.task, app=rows.app)
    costs = replace(successes, score=rows.cost.to_numpy(float))
    mean, ratio = mean_and_per_success(costs, successes)
    by_delta = (np.nan, np.nan)
    if rows.score.any():
        residuals = replace(costs, score=costs.score - ratio.value * successes.score)
        by_delta = ratio.value + np.array(t_interval(residuals)) * ratio.value / mean.value
    found = []
    for ours, (low, high), truth in (mean, t_interval(costs), cost), (ratio, by_delta, cost / rate):
        width = (ours.high - ours.low) / (high - low)
        found += [ours.low <= truth <= ours.high, low <= truth <= high, width]
    return found


def show(label, benchmarks):
    columns = np.array(benchmarks, float).T.reshape(2, 3, -1)
    cells = [f"{a.mean():.1%} | {b.mean():.0%} | {np.nanmedian(c):.2f}" for a, b, c in columns]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def resampled(rng, agents, tasks):
    """One trajectory of each of some tasks, drawn from one agent's, and that agent's truth."""
    rows = agents[rng.integers(len(agents))]
    drawn = rows.sample(tasks, replace=True, random_state=rng).assign(task=range(tasks), app=0)
    return drawn, rows.cost.mean(), rows.score.mean()


if __name__ == "__main__":
    count, rng = int(sys.argv[1]) if sys.argv[1:] else 400, np.random.default_rng(7)
    print("| Tasks × trials | Cost: covers | t | Width | Per success: covers | t | Width |")
    for label, (apps, trials, world) in SIMULATED.items():
        copies = costed(rng, count, apps, trials, **world).groupby("agent")
        show(label, [compared(rows, 1, world.get("rate", 0.4)) for _, rows in copies])
    for label, (name, column) in REAL.items() if "TRAJSIM_DATA" in os.environ else ():
        table = pd.read_csv(Path(os.environ["TRAJSIM_DATA"], name)).dropna(subset=column)
        table = table.rename(columns={column: "cost", "passed": "score"})
        agents = [rows for _, rows in table.groupby("agent")]
        for tasks in (20, 100):
            drawn = [compared(*resampled(rng, agents, tasks)) for _ in range(count)]
            show(f"{label}: {tasks} × 1", drawn)
