"""Predictions for a lower budget against simply cutting real rows, and what each mechanism adds.

    TRAJSIM_DATA=FOLDER python benchmarks/budgets.py [--alone] [--without PARAMETER] [SET ...]

Each set's agents are fitted together, through `new` and `tune`. An agent is then asked about five
budgets: the 10th, 35th, 65th, 90th and 97th percentiles of its successes' lengths. No figure that
the fit saw has one of those. With --without, a parameter is taken out of the plan, so that it is 0.
"""

import argparse
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import sim
from sim.studies.ensemble import Ensemble
from sim.studies.setting import Setting
from sim.studies.study import load

SETS = {
    "swebench_steps": ("steps", 250),
    "swebench_pro_steps": ("steps", 251),
    "cyber_tokens": ("tokens", 2_000_000),
}
QUANTILES = [0.1, 0.35, 0.65, 0.9, 0.97]


def fitted(root, rows, without=(), **options):
    """The setting of a study that has adopted its draws, and whether they fit and settled."""
    sim.new("fitted", results=rows, root=root, **options)
    plan = Path(root, "prereg", "fitted.toml")
    for key in without:
        text = re.sub(rf'(?m)^("[^"]*\.)?{key}"? = .*\n', "", plan.read_text("utf-8"))
        plan.write_text(text, "utf-8")
    fit = sim.tune("fitted", root=root, threads=1)
    fit.adopt()
    found = fit.to_dict()
    return Setting.of(load("fitted", root)), found["fits"], found["settled"]


def predicted(setting, names, changes, worlds=300, tasks=3000):
    """As `predict`, on fewer worlds: each name's median and 95% interval."""
    values = Ensemble(setting.changed(changes), worlds, 1).true_values(names, tasks, 1)
    return {name: np.quantile(values[name], [0.5, 0.025, 0.975]) for name in names}


def against_cutting(setting, rows, unit):
    """A row for each agent and budget. Misses are in points for success, and in % for steps."""
    found = []
    for agent, own in rows.groupby("agent"):
        lengths = own[unit][own.passed == 1]
        cuts = set(np.quantile(lengths, QUANTILES, method="lower").astype(int))
        cuts = sorted(cut for cut in cuts if cut < setting.families[agent].budget)
        names = {
            (what, cut): f"{agent}.{what}[budget {cut}]"
            for what in ("success", "steps")
            for cut in cuts
        }
        answers = predicted(setting, list(names.values()), {})
        for cut in cuts:
            kept, steps = (lengths <= cut).sum() / len(own), own[unit].clip(upper=cut).mean()
            median, low, high = answers[names["success", cut]]
            found.append(
                {
                    "agent": agent,
                    "miss": 100 * abs(median - kept),
                    "inside": 100.0 * (low <= kept <= high),
                    "width": 100 * (high - low),
                    "steps miss": 100 * abs(answers[names["steps", cut]][0] / steps - 1),
                }
            )
    return pd.DataFrame(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--agents", type=int, help="how many, evenly spaced; all by default")
    parser.add_argument("--alone", action="store_true", help="fit each agent by itself")
    parser.add_argument("--without", action="append", default=[])
    given = parser.parse_args()
    for name in given.sets:
        rows = pd.read_csv(Path(os.environ["TRAJSIM_DATA"], f"{name}.csv.gz"))
        agents, (unit, budget) = rows.agent.unique(), SETS[name]
        places = np.linspace(0, len(agents) - 1, given.agents or len(agents)).round().astype(int)
        rows, found, accepted = rows[rows.agent.isin(agents[places])], [], []
        for own in [own for _, own in rows.groupby("agent")] if given.alone else [rows]:
            with tempfile.TemporaryDirectory() as root:
                setting, fits, _ = fitted(root, own, given.without, steps=unit, budget=budget)
                found.append(against_cutting(setting, own, unit))
                accepted.append(fits)
        found = pd.concat(found)
        print(
            f"{name}, {len(places)} agents: {sum(accepted)} of {len(accepted)} fits accepted. "
            f"Success misses by {found.miss.mean():.1f} points (at most "
            f"{found.miss.max():.1f}); {found.inside.mean():.0f}% of {len(found)} lie inside "
            f"intervals {found.width.mean():.1f} points wide. Steps miss by "
            f"{found['steps miss'].mean():.1f}% (at most {found['steps miss'].max():.0f}%).",
            flush=True,
        )


if __name__ == "__main__":
    main()
