"""Misses, coverage and leads, from the stored cases. A margin is half a 95% interval."""

import csv
import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]
WORLD, NAIVE = "world", "naive"
RATES = (
    *("lower", "higher", "changed", "picked", "retried", "pass_any", "pass_all", "rerun"),
    *("distance", "fresh_higher", "fresh_retried"),
)
AMOUNTS = ("higher_cost", "retried_steps", "fresh_retried_steps")
"""Their misses and widths are fractions of the real value."""
LATER = ("later_lower", "later_changed", "later_pass_any", "later_pass_all")
"""The same cases, predicted again when the answers were known."""
QUESTIONS = RATES + AMOUNTS + LATER
JUDGES = ("gpt5", "own")
_SCORES = ("miss", "bias", "coverage", "width", "naive_miss", "rival_miss", "lead", "lead_margin")
_SCORES_OF_WORST = ("worst", "rival_worst", "worst_lead", "worst_lead_margin")
_ROUNDING = 1e-5  # of the stored numbers


@functools.cache
def stored(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def rows_of(name: str) -> list[dict[str, str]]:
    rows = stored("later" if name in LATER else "cases")
    return [row for row in rows if row["question"] == name.removeprefix("later_")]


def jackknife_margin(left_out: list[float]) -> float:
    """From an estimate's values with each cluster left out in turn."""
    degrees = len(left_out) - 1
    return round(float(stdtrit(degrees, 0.975)), 3) * math.sqrt(degrees * np.var(left_out))


@dataclass(frozen=True)
class Cases:
    """One question's cases. Each array has a value for each."""

    real: Floats
    predicted: dict[str, Floats]
    """The world's predictions, and each rule's."""
    low: Floats
    high: Floats
    benchmarks: NDArray[np.str_]
    agents: NDArray[np.str_]
    is_amount: bool

    def scores(self, real: Floats) -> dict[str, float]:
        """The best rule is picked with hindsight, on these same cases, which favours the rules."""
        if not len(real):
            return dict.fromkeys(_SCORES + _SCORES_OF_WORST, math.nan)
        unit = real if self.is_amount else 1
        misses = self.misses(real)
        own = misses.pop(WORLD)
        best = min(misses.values(), key=lambda each: each.mean())
        safest = min(misses.values(), key=self.worst)
        without_each = [self.agents != agent for agent in np.unique(self.agents)]
        worst_leads = [self.worst(safest, kept) - self.worst(own, kept) for kept in without_each]
        found = {
            "miss": own.mean(),
            "bias": ((self.predicted[WORLD] - real) / unit).mean(),
            "naive_miss": misses[NAIVE].mean(),
            "rival_miss": best.mean(),
            "lead": (best - own).mean(),
            "lead_margin": jackknife_margin([(best - own)[kept].mean() for kept in without_each]),
            "worst": self.worst(own),
            "rival_worst": self.worst(safest),
            "worst_lead": self.worst(safest) - self.worst(own),
            "worst_lead_margin": jackknife_margin(worst_leads),
        }
        if not np.isnan(self.low).all():
            found["coverage"] = self.is_inside(real).mean()
            found["width"] = np.nanmean((self.high - self.low) / unit)
        return found

    def is_inside(self, real: Floats) -> NDArray[np.bool_]:
        return (self.low - _ROUNDING <= real) & (real <= self.high + _ROUNDING)

    def misses(self, real: Floats) -> dict[str, Floats]:
        unit = real if self.is_amount else 1
        return {name: np.abs(each - real) / unit for name, each in self.predicted.items()}

    def worst(self, misses: Floats, kept: NDArray[np.bool_] | bool = True) -> float:
        """The mean miss on the benchmark where that is largest."""
        groups = [(self.benchmarks == name) & kept for name in np.unique(self.benchmarks)]
        return max(float(misses[group].mean()) for group in groups if group.any())


@functools.cache
def question(name: str) -> Cases:
    rows = rows_of(name)
    real, world, low, high = (
        np.array([float(row[key] or "nan") for row in rows])
        for key in ("real", WORLD, "low", "high")
    )
    rivals = [dict(pair.split("=") for pair in row["rivals"].split()) for row in rows]
    rules = rivals[0] if rows else {}
    predicted = {rule: np.array([float(each[rule]) for each in rivals]) for rule in rules}
    benchmarks, agents = (np.array([row[key] for row in rows]) for key in ("benchmark", "agent"))
    return Cases(real, {WORLD: world} | predicted, low, high, benchmarks, agents, name in AMOUNTS)


def judge_scores() -> dict[str, float]:
    """How much more often each judge errs on the longer half, with a jackknife over task blocks."""
    found: dict[str, float] = {}
    for judge in JUDGES:
        counts = np.zeros((2, 2, 2, 8))  # errors and verdicts, by outcome, half and block
        for row in stored("judges"):
            if row["judge"] == f"{judge}_verdict":
                passed, long, block = (int(row[key]) for key in ("passed", "long", "block"))
                counts[:, passed, long, block] = int(row["errors"]), int(row["verdicts"])
        kinds = {"errors": counts.sum(1), "false_pass": counts[:, 0], "false_fail": counts[:, 1]}
        for kind, blocks in kinds.items():
            total = blocks.sum(axis=-1)
            with np.errstate(invalid="ignore"):
                short, long = total[0] / total[1]
                errors, verdicts = total[..., None] - blocks
                rises = np.diff(errors / verdicts, axis=0)[0]
            scores = {"short": short, "long": long, "rise": long - short}
            scores["rise_margin"] = jackknife_margin(rises.tolist())
            found |= {f"{judge}_{kind}.{key}": float(value) for key, value in scores.items()}
    return found
