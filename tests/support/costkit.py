"""Simulated benchmarks with skewed costs, whose true mean cost and success rate are known."""

import numpy as np
import pandas as pd


def costed(rng, copies, apps, trials, *, spread=1.0, rate=0.4, failures=1.5, price=1.0):
    """Each copy is an agent. A trajectory's mean cost is `price`, and its success rate `rate`.

    Log costs have the standard deviation `spread`, and half of their variance lasts over a task.
    A failure costs `failures` times as much as a success.
    """
    shape = (copies, sum(apps), trials)
    success = rng.random(shape) < rng.beta(2 * rate, 2 * (1 - rate), (*shape[:2], 1))
    normal = (rng.normal(size=(*shape[:2], 1)) + rng.normal(size=shape)) / 2**0.5
    cost = price * np.exp(spread * normal - spread**2 / 2)
    cost *= np.where(success, 1, failures) / (rate + (1 - rate) * failures)
    agent, task, trial = (index.ravel() for index in np.indices(shape))
    app = np.repeat(np.arange(len(apps)), apps)[task]
    outcomes = {"score": success.ravel().astype(int), "cost": cost.ravel()}
    return pd.DataFrame({"agent": agent, "app": app, "task": task, "trial": trial, **outcomes})
