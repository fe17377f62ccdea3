"""What each of the benchmark world's mechanisms of steps and cost adds, on real rows.

    TRAJSIM_DATA=FOLDER python benchmarks/mechanisms.py

Each agent is fitted to half of its tasks by maximum likelihood, with and without one mechanism, and
scored on the other half. The gain is in log-likelihood for 100 trajectories, with its standard
error over tasks. The likelihood is by quadrature, and a trajectory at the cap is censored.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, special

from sim.papers.effort import price_of

OF_OUTCOMES = ["failure_pace", "failure_pace_sd", "runaway"]
OF_TASKS = ["pace_difficulty", "pace_lasting"]
SETS = {
    "swebench_steps": ("steps", OF_OUTCOMES),
    "swebench_pro_steps": ("steps", OF_OUTCOMES),
    "cyber_tokens": ("tokens", OF_OUTCOMES),
    "general_agentbench": ("steps", OF_TASKS),
}
# The start and the bounds. Pace is the logarithm of its ratio to the median of the rows.
PARAMETERS = {
    "ability": (0, -8, 8),
    "task_sd": (2, 0, 6),
    "pace": (0, -8, 8),
    "pace_sd": (1, 0.1, 5),
    "failure_pace": (0, -8, 8),
    "failure_pace_sd": (1, 0.1, 5),
    "runaway": (0.05, 0.001, 0.999),
    "pace_difficulty": (0.1, -0.9, 0.9),
    "pace_lasting": (0.3, 0.01, 0.9),
}


def nodes(*counts):
    """The task's difficulty and its lasting pace, and their weights."""
    (hard, first), (lasting, second) = map(np.polynomial.hermite_e.hermegauss, counts)
    weights = np.outer(first, second).ravel()
    return (
        hard.repeat(counts[1])[:, None],
        np.tile(lasting, counts[0])[:, None],
        weights / weights.sum(),
    )


def log_likelihoods(p, rows, grid):
    """Of each task's trials."""
    hard, lasting, weights = grid
    link, share = p.get("pace_difficulty", 0), p.get("pace_lasting", 0)
    of_task = link * hard + np.sqrt((1 - link**2) * share) * lasting
    of_trial = np.sqrt((1 - link**2) * (1 - share))
    wins = np.exp(-np.exp(p.get("task_sd", 0) * hard - p["ability"]))

    def ends(shift, sd):
        """The chance to end in the row's last step; for a stopped row, in it or later."""
        low, high = (
            ((rows[end] - p["pace"] - shift) / sd - of_task) / of_trial for end in ("low", "high")
        )
        return special.ndtr(-low) - special.ndtr(-high)

    runaway = p.get("runaway", 0)
    success = wins * ends(0, p["pace_sd"])
    failure = ends(p.get("failure_pace", 0), p.get("failure_pace_sd", p["pace_sd"]))
    failure = (1 - wins) * ((1 - runaway) * failure + runaway * rows["stopped"])
    chances = success * (rows["passed"] | rows["stopped"]) + failure * ~rows["passed"]
    by_task = np.add.reduceat(np.log(chances + 1e-30), rows["starts"], axis=1)
    return special.logsumexp(by_task, axis=0, b=weights[:, None])


def prepared(rows, unit, cap, median):
    steps, passed = rows[unit].to_numpy().clip(1, cap), rows.passed.to_numpy() == 1
    stopped = (steps >= cap) & ~passed
    return {
        "passed": passed,
        "stopped": stopped,
        "low": np.log(np.maximum(steps - 1, 1e-9) / median),
        "high": np.where(stopped, np.inf, np.log(steps / median)),
        "starts": np.flatnonzero(~rows.task.duplicated()),
    }


def held_out(halves, keys, grid):
    starts, *bounds = zip(*(PARAMETERS[key] for key in keys), strict=True)
    found = []
    for seen, unseen in halves, halves[::-1]:

        def loss(values, seen=seen):
            return -log_likelihoods(dict(zip(keys, values, strict=True)), seen, grid).mean()

        best = optimize.minimize(loss, starts, bounds=optimize.Bounds(*bounds), tol=1e-5).x
        found.append(log_likelihoods(dict(zip(keys, best, strict=True)), unseen, grid))
    return np.concatenate(found)


def gains(rows, unit, mechanisms):
    has_trials = "trial" in rows
    keys = [key for key in PARAMETERS if has_trials or key not in ("task_sd", *OF_TASKS)]
    grid, found = nodes(11, 7) if has_trials else nodes(1, 1), []
    for _, own in rows.sort_values("task").groupby("agent"):
        cap = 2_000_000 if unit == "tokens" else 51 if own[unit].max() == 51 else 250
        is_odd = own.task.factorize()[0] % 2 == 1
        halves = [prepared(own[half], unit, cap, own[unit].median()) for half in (is_odd, ~is_odd)]
        tasks = np.concatenate([own.task[half].unique() for half in (~is_odd, is_odd)])
        whole = held_out(halves, keys, grid)
        without = {m: held_out(halves, [k for k in keys if k != m], grid) for m in mechanisms}
        found.append(pd.DataFrame({m: whole - less for m, less in without.items()}, tasks))
    by_task = pd.concat(found).groupby(level=0).sum() * 100 / len(rows)
    return ", ".join(
        f"{m} {g.sum():.1f} ± {g.std() * len(g) ** 0.5:.1f}" for m, g in by_task.items()
    )


def growth_misses(rows, amount):
    """The miss, in %, of what the shorter half of the held-out trajectories spent."""
    misses = []
    for _, own in rows[rows.steps > 0].groupby("agent"):
        seen, unseen = own[::2], own[1::2]
        short = unseen[unseen.steps <= unseen.steps.median()]
        price, growth, _ = price_of(seen.steps.to_numpy(float), seen[amount].to_numpy())
        flat = seen[amount].sum() / seen.steps.sum()
        predicted = np.array(
            [price * (short.steps ** (1 + growth)).sum(), flat * short.steps.sum()]
        )
        misses.append(100 * np.abs(predicted / short[amount].sum() - 1))
    return "{:.0f}% with growth, {:.0f}% without".format(*np.mean(misses, axis=0))


if __name__ == "__main__":
    for name, (unit, mechanisms) in SETS.items():
        rows = pd.read_csv(Path(os.environ["TRAJSIM_DATA"], f"{name}.csv.gz")).dropna(subset=unit)
        print(f"{name}: {gains(rows, unit, mechanisms)}", flush=True)
        for amount in {"cost_usd", "tokens"} & set(rows) - {unit}:
            print(f"{name}: {amount} is missed by {growth_misses(rows, amount)}", flush=True)
