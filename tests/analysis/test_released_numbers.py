"""The verbs give the numbers that release 0.2 gave.

released_numbers.json is what this file prints when that release runs it as a script, with
TRAJSIM_DATA set. For each key of a verb's JSON it has a sum that any one changed value would move.
"""

import itertools
import json
import math
import os
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import sim

HERE = Path(__file__).parent
PUBLIC = {
    "taubench_airline_gpt4o.csv": {},
    "terminalbench2_trials.csv.gz": {},
    "swebench_verified.csv.gz": {"app": "group"},
    "general_agentbench.csv.gz": {},
    "devai_requirements.csv": {"score": "human"},
}
# The stored cases that the release read rightly.
CASES = (
    *("half_emoji.json", "one_episode_with_checks.json", "row_id_as_task.csv", "run_with_id.json"),
    *("successful_words.csv", "table_in_a_cell.csv", "two_lists.json"),
)


def ragged(rubrics):
    """Three agents in unequal apps, with an axis, lost rows and missing scores, in no order."""
    rows = []
    cells = itertools.product("bac", range(23), "yx", range(3), range(rubrics))
    for at, (agent, task, theme, trial, rubric) in enumerate(cells):
        chance = at**3 % 1009 / 1009
        if trial <= task % 3 and rubric <= task % 4 and at**2 % 101 > 4:
            rows.append(
                {
                    "agent": agent,
                    "app": f"app {task % 5 % 3}",
                    "task": f"t{task * 7 % 23}",
                    "theme": theme,
                    "trial": trial,
                    "rubric": rubric,
                    "weight": at % 3,
                    "n_apps": 1 + task % 8,
                    "steps": 1 + task * trial,
                    "order": at**5 % 997,
                    "score": math.nan if chance > 0.95 else float(chance < 0.4 + task / 50),
                }
            )
    table = pd.DataFrame(rows).sort_values("order", kind="stable").drop(columns="order")
    return table if rubrics > 1 else table.drop(columns=["rubric", "weight", "n_apps"])


def audited(table, **options):
    label = (table.steps % 3 > 0).where(table.index % 2 == 0).astype(float)
    return sim.audit(table.rename(columns={"score": "judge"}).assign(human=label), **options)


def jobs():
    verbs = {
        "analyze": sim.analyze,
        "analyze tasks": lambda table, **how: sim.analyze(table, weighting="tasks", **how),
        "cluster-t": lambda table, **how: sim.analyze(table, method="cluster-t", **how),
        "bootstrap": lambda table, **how: sim.analyze(table, method="bootstrap", **how),
        "compare": lambda table, **how: sim.compare(table, "a", "b", **how),
        "leaderboard": sim.compare,
        "audit": audited,
    }
    for (name, verb), (rubrics, unscored) in itertools.product(
        verbs.items(), [(1, "skip"), (4, "skip"), (4, "fail")]
    ):
        yield (
            f"{name}, {rubrics} rubrics, {unscored}",
            lambda v=verb, r=rubrics, u=unscored: v(ragged(r), axis="theme", unscored=u),
        )
    for name in CASES:
        yield name, lambda name=name: sim.analyze(HERE.parent / "cases" / name)
    for name, options in PUBLIC.items():
        path = Path(os.environ.get("TRAJSIM_DATA", ""), name)
        yield name, lambda path=path, options=options: sim.analyze(path, **options)


def numbers(value, key=""):
    """Each number in a document, with its key. Those keyed by k take their parent's."""
    if isinstance(value, dict):
        for own, item in value.items():
            yield from numbers(item, own if isinstance(own, str) else key)
    elif isinstance(value, list):
        for item in value:
            yield from numbers(item, key)
    elif isinstance(value, int | float):
        yield key, -1 if math.isnan(value) else value


def sums(findings):
    added = ("account", "costs")
    seen, found = Counter(), Counter()
    for key, value in numbers({k: v for k, v in findings.to_dict().items() if k not in added}):
        seen[key] += 1
        found[key] += value * (1 + seen[key] % 7)
    return found


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in PUBLIC)) for name, _ in jobs()]
)
def test_the_numbers_are_the_released_ones(name):
    if name in PUBLIC and "TRAJSIM_DATA" not in os.environ:
        pytest.skip("TRAJSIM_DATA does not name a folder of public data")
    released = json.loads((HERE / "released_numbers.json").read_text(encoding="utf-8"))[name]
    found = sums(dict(jobs())[name]())
    assert {key: found[key] for key in released} == pytest.approx(released, rel=1e-9, abs=1e-9)


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(sums(job()))}" for name, job in jobs()]
    print("{\n" + ",\n".join(lines) + "\n}")
