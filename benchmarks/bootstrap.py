"""The three-level bootstrap beside hierarch's, on one thread. Needs the extra `bench`.

Both go from columns of labels to the ends of an interval, with B = 1,000. hierarch draws all
of its resamples in one batch, which is its fastest way.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import functools

import numpy as np
from hierarch.resampling import bootstrap_plan, draw_bootstrap_weights_batch
from timing import best_times

from sim import stats
from sim.worlds.suite import AXES, Suite

RESAMPLES = 1000


def ours(table):
    trajectories = stats.nest(table.success, table.task, app=table.app, axes=table[list(AXES)])
    interval = stats.bootstrap(trajectories, resamples=RESAMPLES)
    return interval.low, interval.high


def hierarch(table):
    table = table.sort_values(["app", "task", "trial"])
    design = np.column_stack([table.app, table.task, table.trial // 3, table.trial]).astype(float)
    plan, rng = bootstrap_plan(design), np.random.default_rng(0)
    # Resampling keeps every group's size, so the nested mean is one dot product.
    scenarios = table.groupby("app").task.transform("nunique")
    trajectories = table.groupby("task").task.transform("size")
    share = (table.success / (table.app.nunique() * scenarios * trajectories)).to_numpy()
    draws = draw_bootstrap_weights_batch(plan, rng, 1, "weights", RESAMPLES) @ share
    return tuple(np.quantile(draws, [0.025, 0.975]))


def compare(title, table):
    ways = {way.__name__: functools.partial(way, table) for way in (ours, hierarch)}
    times = best_times(ways)
    print(f"{title}: {times['hierarch'] / times['ours']:.0f}× hierarch")
    for name, way in ways.items():
        low, high = way()
        print(f"  {name:9}{times[name] * 1000:7.1f} ms   {low:.3f} to {high:.3f}")


def main():
    table = Suite().simulate(7740, 0)
    compare("7,740 trajectories, 0/1 scores", table)
    compare(
        "7,740 trajectories, fractional scores",
        table.assign(success=table.true_rate * table.success),
    )
    sizes = (7740, 77_400, 774_000)
    times = best_times({n: functools.partial(ours, Suite().simulate(n, 0)) for n in sizes})
    for n in sizes[1:]:
        print(f"{n:,} trajectories take {times[n] / times[n // 10]:.1f}× the time of {n // 10:,}")


if __name__ == "__main__":
    main()
