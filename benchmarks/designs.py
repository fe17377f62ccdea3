"""Kinds of table for the posterior's benchmarks, and tables of each kind from known parameters.

Every study here is written by `sim.new`, as a user's is.
"""

import math
import tempfile
from dataclasses import dataclass, field, replace

import exact
import pandas as pd

import sim
from sim.studies.setting import Setting
from sim.studies.study import load

STUDY = "table"


def study_of(table, folder, **options):
    """Write a study of this DataFrame in a new folder inside `folder`, and return that."""
    root = tempfile.mkdtemp(dir=folder)
    sim.new(STUDY, table=table, root=root, units="fraction", **options)
    return root


@dataclass(frozen=True)
class Design:
    models: int
    rows: list[dict]
    """Each model's rows: their n, and their group or budget if they have one."""
    columns: list[str] = field(default_factory=lambda: ["success"])
    trials: int = 1
    questions: tuple[str, ...] = ("success", "pass^8", "pass@100")
    hold_out: tuple[str, ...] = ()
    is_cut: bool = False
    """The budgets are of one run, cut short, though a new plan takes each for a run of its own."""

    @property
    def families(self):
        return [f"m{number}" for number in range(self.models)]

    def table(self, figure):
        """The table, to three decimals, whose cells are `figure(measurement)`."""
        rows = []
        for family in self.families:
            for row in self.rows:
                chosen = ",".join(f"{axis} {label}" for axis, label in row.items() if axis != "n")
                suffix = f"[{chosen}]" if chosen else ""
                cells = {
                    name: round(figure(f"{family}.{name}{suffix}"), 3) for name in self.columns
                }
                rows.append({"model": family, **row, **cells})
        return pd.DataFrame(rows)

    def planned(self, folder):
        """The setting that `new` writes for a table of this kind."""
        root = study_of(self.table(lambda name: 0.5), folder, trials=self.trials)
        return Setting.of(load(STUDY, root))

    def random_truth(self, planned, generator):
        """The setting with true values.

        Rates are uniform from 2 to 98%. On the logit scale, groups differ by a standard deviation
        of 1, and each model deviates by 0.1 to 0.6. The rest comes from the plan's prior.
        """
        values = {}
        for path, (low, high) in planned.study.plan.tune.free.items():
            families, key = planned.parameter(path)
            is_shared = path.startswith("shared.")
            for own in [path] if is_shared else [f"{family}.{key}" for family in families]:
                values[own] = generator.uniform(low, high)
                if key in planned.families[families[0]]._scale_parameters:
                    values[own] = low * (high / low) ** generator.random()
        setting = planned.changed(values)
        groups = [row["group"] for row in self.rows if "group" in row] or [""]
        shared, deviation = generator.normal(0, 1, len(groups)), generator.uniform(0.1, 0.6)
        for family, world in setting.families.items():
            rate = generator.uniform(0.02, 0.98)
            offsets = shared + generator.normal(0, deviation, len(groups))
            logits = math.log(rate / (1 - rate)) + offsets - offsets.mean()
            first, *others = [exact.ability_for(1 / (1 + math.exp(-x)), world) for x in logits]
            values[f"{family}.ability"] = first
            for group, ability in zip(groups[1:], others, strict=True):
                values[f"{family}.effects.{group}"] = first - ability
        return planned.changed(values)

    def publish(self, truth, number, folder):
        """Run the benchmark once, and write a study of its table."""
        names, by_run, figures = [], {}, {}
        self.table(lambda name: names.append(name) or 0.0)
        for name in names:
            run = 0 if self.is_cut else truth.run_behind(truth.request(name))
            by_run.setdefault(run, []).append(name)
        for run, own in by_run.items():
            figures |= replace(truth, run=run).measure(number, own)
        return study_of(self.table(figures.get), folder, trials=self.trials)


def _pass(sign, trials):
    return [f"pass{sign}{k}" for k in range(1, trials + 1)]


_TAU = [{"group": "airline", "n": 50}, {"group": "retail", "n": 115}]
_GAIA = [{"group": "L1", "n": 53}, {"group": "L2", "n": 86}, {"group": "L3", "n": 26}]
_OSWORLD = [{"budget": budget, "n": 361} for budget in (15, 50, 100)]
_OTHER_BUDGETS = ("success[budget 30]", "success[budget 200]")
DESIGNS = {
    "one": Design(1, _TAU, _pass("^", 4), 4),
    "eight": Design(8, [{"n": 100}], _pass("^", 3), 3),
    "thirty": Design(30, [{"n": 100}], questions=("success", "pass^8")),
    "groups": Design(
        5, _GAIA, questions=("success", "success[L3]", "pass@3"), hold_out=("m0.success[L3]",)
    ),
    "budgets": Design(2, _OSWORLD, questions=_OTHER_BUDGETS),
    "cut": Design(2, _OSWORLD, questions=_OTHER_BUDGETS, is_cut=True),
    "tiny": Design(1, [{"n": 20}], _pass("^", 4), 4),  # many cells are 0 or 100%
    "scores": Design(4, [{"n": 175}], ["success", "score"], questions=("success", "score")),
    "leaderboard": Design(134, [{"n": 500}], questions=("success",)),
}
