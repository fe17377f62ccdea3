"""The lesson's numbers for the reader's pass rate and rubric count, as `--json` prints them."""

import math
from collections.abc import Sequence
from typing import Any

from scipy.stats import binom

from sim.stats.conjunction import k_eff
from sim.teaching.model import perfect, stressed
from sim.teaching.paper import Group

# The examples' values, which are near those of the paper's strongest model.
PASS_RATE, RUBRICS, CLUSTERED, STRESS = 0.87, 6, 0.3, 0.02
MANY_APPS = 11
OPENS_AT_DEFAULTS = (
    f"Your numbers would hide this effect, so the sliders open at a pass rate of {PASS_RATE:.0%} "
    f"and {RUBRICS} rubrics."
)
_KINDS = ("independent", "clustered")


def numbers(pass_rate: float, rubrics: float, paper: Sequence[Group]) -> dict[str, Any]:
    def at_correlation(correlation: float) -> dict[str, float]:
        rate = perfect(pass_rate, rubrics, correlation)
        return {"correlation": correlation, "perfect": rate, "k_eff": k_eff(rate, pass_rate)}

    def on_apps(apps: int) -> dict[str, float]:
        score = stressed(pass_rate, STRESS, apps)
        return {
            "apps": apps,
            "score": score,
            "independent_perfect": perfect(score, rubrics),
            "clustered_perfect": perfect(score, rubrics, CLUSTERED),
        }

    one, many = on_apps(1), on_apps(MANY_APPS)

    def drop_ratio(kind: str) -> float:
        if pass_rate == 0:
            return math.nan
        return (one[f"{kind}_perfect"] - many[f"{kind}_perfect"]) / (one["score"] - many["score"])

    def usual_ranges(tasks: int) -> dict[str, Any]:
        ranges = {kind: usual_range(tasks, one[f"{kind}_perfect"]) for kind in _KINDS}
        return {"tasks": tasks, **ranges}

    return {
        "pass_rate": pass_rate,
        "rubrics": rubrics,
        "independent_perfect": perfect(pass_rate, rubrics),
        "by_rubrics": [
            {"rubrics": count, "perfect": perfect(pass_rate, count)}
            for count in sorted({1, 3, 10, 20, rubrics})
        ],
        "by_correlation": [at_correlation(value) for value in (0, 0.1, CLUSTERED, 0.6, 1)],
        "correlation": CLUSTERED,
        "stress": STRESS,
        "falloff": [one, on_apps(3), on_apps(5), many],
        "drop_ratio": {kind: drop_ratio(kind) for kind in _KINDS},
        "sampling": [usual_ranges(group.perfect.n) for group in paper],
    }


def usual_range(tasks: int, rate: float) -> list[float]:
    """Where the measured rate falls in at least 95% of samples of this many tasks."""
    return [float(count) / tasks for count in binom.interval(0.95, tasks, rate)]
