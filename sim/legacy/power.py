"""`plan`'s released names, which call a task a scenario, a trial a rollout, and so on."""

from collections.abc import Mapping
from typing import Any

from sim.core.errors import InputError
from sim.readers.columns import ReadOptions

ARGUMENTS = {
    "task_variance": "scenario_variance",
    "trial_variance": "rollout_variance",
    "max_tasks": "max_scenarios",
    "task_cost": "scenario_cost",
}
_KEYS = ARGUMENTS | {"tasks": "scenarios", "trials": "rollouts", "trajectories": "episodes"}


class PlanOptions(ReadOptions, total=False):
    """How to read the pilot, and the arguments' aliases."""

    scenario_variance: float | None
    rollout_variance: float | None
    max_scenarios: int | None
    scenario_cost: float


def without_aliases(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments under today's names."""
    given = dict(arguments)
    for name, alias in ARGUMENTS.items():
        if alias in given:
            if name in given:
                raise InputError(f"{alias} is another name for {name}. Give only one of them.")
            given[name] = given.pop(alias)
    return given


def with_aliases(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON keys under their released names too."""
    return fields | {alias: fields[key] for key, alias in _KEYS.items() if key in fields}
