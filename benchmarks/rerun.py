"""How often a rerun lands in `predict`'s range, on pairs of runs that the world did not make.

Each task's chance comes from a beta distribution. In each table, the correlation of a task's trials
is uniform from 0 to 0.8, and the four models' rates from 2 to 98%.
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from designs import STUDY, study_of
from scipy import stats

import sim

MODELS = 4
DESIGNS = [(200, 1), (50, 4), (20, 2)]


def pairs(tasks, trials, generator, folder):
    """For each model of one table: the two runs' success, and the range that was predicted."""
    size = 1 / generator.uniform(0.001, 0.8) - 1
    rates = generator.uniform(0.02, 0.98, (MODELS, 1))
    chances = stats.beta.ppf(generator.random(tasks), rates * size, (1 - rates) * size)
    first, second = generator.binomial(trials, chances, (2, MODELS, tasks))
    table = pd.DataFrame({"model": [f"m{i}" for i in range(MODELS)], "n": tasks})
    table["success"] = first.mean(axis=1) / trials
    if trials > 1:
        table[f"pass^{trials}"] = (first == trials).mean(axis=1)
    root = study_of(table.round(4), folder, trials=trials)
    sim.tune(STUDY, adopt=True, root=root, threads=1)
    found = sim.predict(STUDY, root=root, threads=1).predictions
    return found.assign(first=table["success"], second=second.mean(axis=1) / trials)


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 150
    for tasks, trials in DESIGNS:
        generator = np.random.default_rng([tasks, trials])
        with tempfile.TemporaryDirectory() as folder:
            found = pd.concat(pairs(tasks, trials, generator, folder) for _ in range(tables))
        inside = found.second.between(found.rerun_low - 1e-9, found.rerun_high + 1e-9)
        print(
            f"{tasks} tasks × {trials} trials, {len(found)} pairs: {inside.mean():.1%} inside; "
            f"width {100 * (found.rerun_high - found.rerun_low).mean():.1f} points, against "
            f"{100 * (found.run_high - found.run_low).mean():.1f} for a run on new tasks",
            flush=True,
        )
