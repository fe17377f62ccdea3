"""A sweep's cells: which settings it tries, and what it records of each."""

import math
from typing import Any

from sim.core.errors import InputError, check_range
from sim.core.rng import uniforms
from sim.studies.ensemble import claims_true_values
from sim.studies.grid import MAX_CELLS, Cell
from sim.studies.running import run_settings
from sim.studies.setting import Setting
from sim.studies.verdicts import claim_verdict, fixed, share_holding, summarise, verdict_over_worlds


def jittered(setting: Setting, jitter: float, samples: int) -> list[Cell]:
    """Each real parameter times its own factor on 1 ± jitter, kept in range. Zero stays zero."""
    if not 0 < jitter <= 1:
        raise InputError(f"jitter = {jitter}: give a fraction above 0 and up to 1, such as 0.3.")
    cells: list[Cell] = [{} for _ in range(check_range("samples", samples, 10, MAX_CELLS))]
    for family, params in setting.families.items():
        for key, parameter in params.parameter_table().items():
            value = parameter.value
            if not (isinstance(value, float) and value):
                continue
            path = f"{_owner(setting, family, key)}.{key}"
            draws = uniforms(setting.seed, f"jitter.{path}", samples)
            low, high = parameter.bounds or (-math.inf, math.inf)
            for cell, draw in zip(cells, draws.tolist(), strict=True):
                cell[path] = min(max(fixed(value * (1 + jitter * (2 * draw - 1))), low), high)
    if not cells[0]:
        raise InputError("No parameter is a real number other than zero, so none can be jittered.")
    return cells


def _owner(setting: Setting, family: str, key: str) -> str:
    """The first part of a parameter's path. What the plan shares moves as one."""
    plan, (having, _) = setting.study.plan, setting.parameter(key)
    sharing = [
        name
        for name in having
        if key not in plan.families[name]
        and setting.families[name].parameter_values()[key] == plan.shared.get(key)
    ]
    if family not in sharing:
        return family
    return "shared" if sharing == having else "+".join(sharing)


def run_cell(base: Setting, cell: Cell) -> list[dict[str, Any]]:
    """A row for each condition of each claim. Every cell has the same seed."""
    study, setting = base.study, base.changed(cell)
    (columns,) = run_settings([(setting, study.plan.claim_measurements(), True)], threads=1)
    truths = claims_true_values(setting, threads=1)
    rows = []
    for claim in study.plan.claims:
        verdict = claim_verdict(claim, columns, study.results_format)
        holds = fixed(share_holding(claim, columns))
        over_worlds = {}
        if truths is not None:
            verdict, over_worlds["holds_in_worlds"] = verdict_over_worlds(claim.conditions, truths)
        for name in dict.fromkeys(condition.measurement for condition in claim.conditions):
            summary = summarise(columns[name], study.results_format)
            rows.append(
                {"claim": claim.id, "verdict": verdict, "holds": holds, "measurement": name}
                | {"mean": fixed(summary.mean), "se": fixed(summary.se)}
                | {"undefined": summary.undefined}
                | over_worlds
            )
    return rows
