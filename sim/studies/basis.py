"""What a posterior's draws were fitted under, so that stale draws are noticed.

Claims, controls, held-out figures, the seed and the report's text are no part of it.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from sim.model import Params
from sim.model.world import Staged
from sim.studies.plan import Plan, Section, flatten
from sim.studies.record import content_hash, differences

_NOT_OF_A_FIT = {"measurement", "value", "n", "source", "held_out", "fitted"}
_OF_LEAST_SQUARES = {"replicates", "start", "leave_out", "posterior"}


class Basis(Section):
    targets: dict[str, list[float]]
    """The value and the n of each figure that is not held out."""
    families: dict[str, dict[str, Any]]
    terms: dict[str, Any] = Field(default_factory=dict)
    """The rest of the plan that a fit reads. Release 0.2 kept none of it."""
    files: dict[str, str] = Field(default_factory=dict)
    """The digests of the experiment and its files, if the fit ran the user's own code."""


def basis_of(plan: Plan, families: Mapping[str, Params]) -> Basis:
    values = {}
    for name, params in families.items():
        values[name] = {"world": params.name}
        for key, value in params.parameter_values().items():
            is_plain = isinstance(value, bool | int | float | str)
            values[name][key] = value if is_plain else content_hash({key: value})[:16]
    aimed = [figure for figure in plan.paper if not figure.held_out]
    # A figure's own n takes the place of sizes.tasks, which is only the size of a replicate.
    sizes = {name: size for name, size in plan.sizes.items() if name != "tasks"}
    terms = {
        "format": plan.format,
        "same_tasks": plan.same_tasks,
        "sizes": {"trials": 1} | sizes | plan.paper_sizes,
        "tune": plan.tune.model_dump(exclude=_OF_LEAST_SQUARES, exclude_defaults=True),
        "paper": {
            figure.measurement: details
            for figure in aimed
            if (details := figure.model_dump(exclude=_NOT_OF_A_FIT, exclude_defaults=True))
        },
        "versions": {name: _versions(params) for name, params in families.items()},
    }
    targets = {figure.measurement: [figure.value, figure.n] for figure in aimed}
    return Basis(targets=targets, families=values, terms=terms)


def _versions(params: Params) -> list[int]:
    parts = [params.base, *params.stages] if isinstance(params, Staged) else [params]
    return [part.version for part in parts]


def first_change(old: Basis, plan: Plan, families: Mapping[str, Params]) -> str | None:
    """The first thing in the plan that is not as it was for the fit."""
    new = basis_of(plan, families)
    for name in old.targets | new.targets:
        if old.targets.get(name) != new.targets.get(name):
            return f"the paper's figure {name}"
    for family, values in old.families.items():
        if family not in new.families:
            return f"the family {family}"
        # A later release may add a parameter, which counts once the plan sets it.
        written = plan.shared | plan.families[family]
        compared = values.keys() | written.keys() | flatten(written).keys()
        for key in values | new.families[family]:
            if key in compared and new.families[family].get(key) != values.get(key):
                return f"{family}.{key}"
    if not old.terms:
        return None
    terms = dict(new.terms)
    for key in "sizes", "versions":  # a size or a family that was added is for claims alone
        terms[key] = {name: terms[key].get(name) for name in old.terms.get(key, ())}
    return next((change.partition(": ")[0] for change in differences(old.terms, terms)), None)
