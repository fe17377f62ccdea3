"""Whether pass_fail's lasting errors earn their place, on General AgentBench's real verdicts.

    TRAJSIM_DATA=FOLDER python benchmarks/judge_errors.py

Each agent's real true outcomes, four for each task, are judged by the stage and then retried. The
error rates are the agent's own, and `lasting` is measured on the other four agents. The real
verdicts give the answer, over all 24 orders of a task's trials.
"""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd

import sim
from sim.judges import PassFail, Retry
from sim.model.trajectories import Grid

ORDERS = np.array(list(itertools.permutations(range(4))))
NAMES, COPIES = ["success", "true_success", "attempts"], 10


def replayed(truth, verdicts=None):
    """A world whose tasks are these, in every order of their trials."""

    def column(values):
        return np.tile(values[:, ORDERS].ravel(), COPIES)

    class Replayed(sim.World):
        name = "replayed"

        def draw_tables(self, tables):
            rows = sim.Trajectories({"success": column(truth)}, grid=Grid(0, 4))
            return rows if verdicts is None else rows.judged(success=column(verdicts))

    return Replayed()


def picked(world, tasks):
    rows = world.then(Retry(attempts=4)).trajectories(tasks * len(ORDERS) * COPIES, 1)
    return np.array([100 * rows["success"], 100 * rows["true_success"], rows["attempts"]])


def products(truth, verdicts):
    """Of the standardised verdicts on two trials of a task that have the same true outcome."""
    rate = np.where(truth, verdicts[truth].mean(), verdicts[~truth].mean())
    z = (verdicts - rate) / np.sqrt(rate * (1 - rate))
    pairs = itertools.combinations(range(4), 2)
    return np.concatenate([(z[:, i] * z[:, j])[truth[:, i] == truth[:, j]] for i, j in pairs])


def main():
    rows = pd.read_csv(Path(os.environ["TRAJSIM_DATA"]) / "general_agentbench.csv.gz")
    for judge in "gpt5_verdict", "own_verdict":
        agents = []
        for _, own in rows.groupby("agent"):
            wide = own.pivot(index="task", columns="trial", values=["passed", judge]).dropna()
            agents.append((wide["passed"].to_numpy(bool), wide[judge].to_numpy(bool)))
        misses = []
        for place, (truth, verdicts) in enumerate(agents):
            others = agents[:place] + agents[place + 1 :]
            lasting = float(np.concatenate([products(*other) for other in others]).mean())
            rates = {
                "false_pass": verdicts[~truth].mean(),
                "false_fail": 1 - verdicts[truth].mean(),
            }
            real = picked(replayed(truth, verdicts), len(truth))
            stages = (PassFail.build(rates | {"lasting": value}) for value in (0.0, lasting))
            misses.append([picked(replayed(truth).then(s), len(truth)) - real for s in stages])
        without, with_lasting = np.abs(misses).transpose(1, 2, 0)
        for name, before, after in zip(NAMES, without, with_lasting, strict=True):
            gain = before - after
            print(
                f"{judge}, {name}: mean miss {before.mean():.2f} without lasting errors and "
                f"{after.mean():.2f} with; gain {gain.mean():.2f}, standard error "
                f"{gain.std(ddof=1) / len(gain) ** 0.5:.2f} over {len(gain)} agents"
            )


if __name__ == "__main__":
    main()
