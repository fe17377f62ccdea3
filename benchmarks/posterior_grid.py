"""Each model's interval for success beside the exact ones, for plain tables of counts.

    python benchmarks/posterior_grid.py [--models 1 3 …] [--tasks 20 100 …]

Each table goes through `new`, `tune --adopt` and `predict`. Its rates run from 0 to 100%.
An interval is right if it is from 0.8 times as wide as Jeffreys' to 1.25 times as wide as Clopper
and Pearson's, and holds the observed rate or lies within a point of it.
"""

import argparse
import itertools
import tempfile

import exact
import numpy as np
import pandas as pd
from designs import STUDY, study_of

import sim

ONE_MODELS_RATES = (0, 0.01, 0.3, 1)


def compared(wins, tasks, folder, seed=None):
    """A row for each model: its interval, its width over the exact ones', and if it is right."""
    wins = np.asarray(wins)
    table = pd.DataFrame({"model": [f"m{m}" for m in range(len(wins))], "n": tasks})
    root = study_of(table.assign(success=wins / tasks), folder)
    fit = sim.tune(STUDY, root=root, seed=seed, adopt=True)
    rows = sim.predict(STUDY, root=root).predictions[["estimate", "low", "high"]].copy()
    jeffreys, clopper = (high - low for low, high in exact.intervals(wins, tasks))
    width = rows.high - rows.low
    rows["jeffreys"], rows["clopper"] = width / jeffreys, width / clopper
    holds = (rows.low - 0.01 <= wins / tasks) & (wins / tasks <= rows.high + 0.01)
    rows["right"] = holds & (rows.jeffreys >= 0.8) & (rows.clopper <= 1.25)
    return rows, fit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, nargs="+", default=[1, 3, 11, 12, 30, 134])
    parser.add_argument("--tasks", type=int, nargs="+", default=[20, 100, 500, 2000])
    given = parser.parse_args()
    print("models  tasks  right  least and mean over Jeffreys  most over Clopper-Pearson")
    with tempfile.TemporaryDirectory() as folder:
        for models, tasks in itertools.product(given.models, given.tasks):
            tables = np.c_[list(ONE_MODELS_RATES)] if models == 1 else [np.linspace(0, 1, models)]
            found = [compared(np.ceil(rates * tasks), tasks, folder) for rates in tables]
            rows = pd.concat([own for own, _ in found])
            sound = all(fit.fits and fit.to_dict()["settled"] for _, fit in found)
            print(
                f"{models:6} {tasks:6}  {rows.right.sum():3}/{len(rows):<3} "
                f"{rows.jeffreys.min():8.2f} {rows.jeffreys.mean():8.2f} {rows.clopper.max():20.2f}"
                f"{'' if sound else '  rejected or unsettled'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
