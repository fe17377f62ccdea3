"""A study's adopted posterior: the file prereg/NAME.posterior.json, and the worlds that it holds.

Nothing here fits. The draws are stored as short decimal numbers, so they give the same worlds on
any machine.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sim.core.errors import InputError
from sim.model import Params
from sim.studies.basis import Basis, first_change
from sim.studies.plan import MAX_SIZE, Plan, Section, flatten, validated

METHOD = 2
"""The version of the fitting method. Raise it when a table would get another posterior."""


class Interval(Section):
    """A median with its 95% interval."""

    name: str
    fitted: float
    low: float
    high: float


class FittedParameter(Interval):
    bound_low: float
    bound_high: float
    status: str


class Adopted(Section):
    format: Literal[1, 3]
    """Release 0.2 wrote format 1, which has neither `method` nor `hardest`."""
    method: int | None = None
    fits: bool
    """False if the fit was rejected: no parameters could have produced the table."""
    p_value: float
    hardest: list[str] = Field(default_factory=list)
    """The measurements that a rejected fit missed by most, worst first."""
    settled: bool
    priors: str
    true_tasks: int = Field(ge=1, le=MAX_SIZE)
    true_trials: int = Field(ge=1, le=MAX_SIZE)
    """A world's true values are measured on this many tasks, with at least this many trials."""
    parameters: list[FittedParameter]
    targets: list[Interval]
    """What one run of the paper's size would show."""
    basis: Basis
    draws: dict[str, list[float]] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_draws(self) -> Self:
        if len({len(column) for column in self.draws.values()}) > 1 or not self.count:
            raise ValueError("draws: every parameter needs as many values, and at least one")
        return self

    @property
    def count(self) -> int:
        return len(next(iter(self.draws.values())))

    def summary(self) -> dict[str, Any]:
        """What results.json says of the fit. A field that the file lacks is left out."""
        return self.model_dump(exclude={"format", "basis", "draws"}, exclude_unset=True)

    def text(self) -> str:
        """JSON with a line for each parameter or figure."""
        return _lines(self.model_dump(), 0) + "\n"


def _lines(value: Any, depth: int) -> str:
    is_nested = isinstance(value, dict | list) and any(
        isinstance(item, dict | list)
        for item in (value.values() if isinstance(value, dict) else value)
    )
    if not is_nested:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    if isinstance(value, dict):
        brackets = "{}"
        items = [f"{_lines(key, 0)}: {_lines(item, depth + 1)}" for key, item in value.items()]
    else:
        brackets, items = "[]", [_lines(item, depth + 1) for item in value]
    indent = "  " * depth
    inside = ",\n".join(f"{indent}  {item}" for item in items)
    return f"{brackets[0]}\n{inside}\n{indent}{brackets[1]}"


def parse_adopted(stored: bytes, path: Path) -> Adopted:
    try:
        content = json.loads(stored)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}. Restore it, or delete it.") from None
    return validated(Adopted, content, path)


def require_fitted_for(
    adopted: Adopted,
    name: str,
    plan: Plan,
    families: Mapping[str, Params],
    paths: tuple[Path, Path],
) -> None:
    """Refuse draws that were fitted for another plan. `paths` are the plan's and the draws'."""
    plan_path, draws_path = paths
    if change := first_change(adopted.basis, plan, families):
        raise InputError(
            f"{plan_path}: {change} has changed since {draws_path} was fitted. "
            f"Fit again with `trajsim tune {name} --adopt`, or undo the change and try it "
            "with --set."
        )
    _refuse_copied_values(adopted, name, plan, plan_path)


def _refuse_copied_values(adopted: Adopted, name: str, plan: Plan, plan_path: Path) -> None:
    """A copy of a fitted value stays put while the original moves with each draw.

    A comparison of the two families would then show that movement as if it were a difference.
    """
    for added in plan.families.keys() - adopted.basis.families.keys():
        for key, value in flatten(plan.families[added]).items():
            for fitted, values in adopted.basis.families.items():
                if f"{fitted}.{key}" in adopted.draws and values.get(key) == value:
                    raise InputError(
                        f"{plan_path}: {added}.{key} copies the fitted value of "
                        f"{fitted}.{key}, and would not follow its draws. To ask what if {fitted} "
                        f"were changed, use `trajsim predict {name} --set …` or a control."
                    )
