"""The simple rules that are the simulator's rivals in the study `interventions`."""

import numpy as np
from scipy import stats


def beta_chances(own, pooled=None):
    """A thousand quantiles of a task's chance, by a beta-binomial with the agent's own mean.

    Its concentration is the likeliest for the agents in `pooled`, or else for this one.
    """
    sizes = np.geomspace(0.02, 200, 81)[:, None]
    likelihood = 0
    for _, rows in (own if pooled is None else pooled).groupby("agent"):
        mean = np.clip(rows.passed.mean(), 1e-3, 1 - 1e-3)
        tasks = rows.groupby("task").passed.agg(["sum", "size"]).to_numpy().T
        likelihood += stats.betabinom.logpmf(*tasks, sizes * mean, sizes * (1 - mean)).sum(axis=1)
    size, mean = sizes[np.argmax(likelihood)], np.clip(own.passed.mean(), 1e-3, 1 - 1e-3)
    return stats.beta.ppf((np.arange(1000) + 0.5) / 1000, size * mean, size * (1 - mean))


def chances_by_rule(own, pooled):
    return {
        "naive": np.array([own.passed.mean()]),
        "beta_binomial": beta_chances(own),
        "pooled_beta_binomial": beta_chances(own, pooled),
    }


def rules_for_higher(seen, cap):
    is_stopped = (seen.steps >= cap) & (seen.passed == 0)
    finished = seen[~is_stopped]
    chances = {
        "naive": 0,
        "as_finished": finished.passed.mean(),
        "as_longest": finished.passed[finished.steps >= finished.steps.quantile(0.75)].mean(),
        "half_as_often": finished.passed.mean() / 2,
    }
    return {name: seen.passed.mean() + is_stopped.mean() * p for name, p in chances.items()}


def rules_for_spending(seen, cap, real_cap, amount):
    """Each rule gives the stopped runs' lengths. A power law of the finished ones prices them."""
    is_stopped = (seen.steps >= cap) & (seen.passed == 0)
    finished = seen[~is_stopped]
    logs = np.log(finished.steps)
    power = np.polyfit(logs, np.log(finished[amount]), 1)[0]
    price = finished[amount].sum() / (finished.steps**power).sum()
    censored = stats.CensoredData.right_censored(np.log(seen.steps), is_stopped)
    normal = stats.norm(*stats.norm.fit(censored))
    tail = normal.isf(normal.sf(np.log(cap)) * (np.arange(1000) + 0.5) / 1000)
    lengths = {"naive": cap, "twice_as_long": 2 * cap, "lognormal": np.exp(tail).clip(0, real_cap)}
    return {
        name: finished[amount].sum() / len(seen) + is_stopped.mean() * price * np.mean(each**power)
        for name, each in lengths.items()
    }


def pick_by_chances(chances, seen, attempts=4):
    """The same for tasks with these chances, if the judge's errors are independent."""
    passes = seen.groupby("passed").verdict.mean().reindex([0, 1], fill_value=seen.verdict.mean())
    rejected = 1 - chances * passes[1] - (1 - chances) * passes[0]
    earlier = sum(rejected**made for made in range(attempts - 1)) * chances * passes[1]
    return np.mean(earlier + rejected ** (attempts - 1) * chances)
