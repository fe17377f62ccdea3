"""The quantities and axes that all worlds, result files and papers share, each declared once."""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.model.registry import (
    PERCENT,
    POINTS,
    Axis,
    Bin,
    Column,
    Mean,
    Quantity,
    declare,
    find_axis,
    parse_bin,
)
from sim.stats.conjunction import k_eff

Floats = NDArray[np.float64]


def ratio(total: Floats, count: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(total / np.where(count > 0, count, np.nan))


def zero_score(column: Column) -> NDArray[Any]:
    score = column("score")
    return np.where(np.isnan(score), np.nan, score == 0)


def failure(column: Column) -> Floats:
    return np.subtract(1, column("success"), dtype=float)


def _true_failure(column: Column) -> Floats:
    return np.subtract(1, column("true_success"), dtype=float)


def _agreement(column: Column) -> Floats:
    return 1 - np.abs(np.subtract(column("success"), column("true_success"), dtype=float))


def _k_effs(success: Floats, score: Floats) -> Floats:
    return np.array(list(map(k_eff, success.tolist(), score.tolist())))


def _in_two_bins(rate: str, brackets: str) -> tuple[Mean, ...]:
    ends = brackets.split(",")
    return tuple(Mean(rate, parse_bin(end)) for end in ends) if len(ends) == 2 else ()


@dataclass(frozen=True)
class _Inside:
    """The term that is 1 for a trajectory inside a bin, and 0 for one outside."""

    chosen: Bin

    def __call__(self, column: Column) -> Floats:
        factors = [
            failure(column) if name == "failed" else column("success") for name in self.chosen.names
        ]
        for attribute, low, high in self.chosen.ranges:
            axis = find_axis(attribute)
            assert axis is not None
            values = column(axis.column)
            factors.append(np.where(np.isnan(values), np.nan, (values >= low) & (values <= high)))
        return np.asarray(functools.reduce(np.multiply, factors), float)


def _share_in(brackets: str) -> tuple[Mean, ...]:
    chosen = parse_bin(brackets)
    is_known = set(chosen.names) <= {"succeeded", "failed"} and chosen.budget is None
    return (Mean(_Inside(chosen)),) if is_known and chosen != Bin() else ()


def _of_column(name: str) -> tuple[Mean, ...]:
    return (Mean(name),) if name else ()


declare(
    Axis(
        "apps",
        "n_apps",
        "{} apps",
        in_files=("n_apps", "num_apps", "app_count"),
        in_papers=("n apps", "# apps"),
    ),
    Axis(
        "rubrics",
        "n_rubrics",
        "{} rubrics",
        in_files=("n_rubrics", "num_rubrics"),
        in_papers=("n rubrics", "# rubrics"),
    ),
    Axis(
        "length",
        "length",
        "length {}",
        is_whole=False,
        in_files=("length",),
        in_papers=("task length",),
    ),
    Axis("budget", "steps", "within {} steps", in_papers=("step budget", "max steps")),
    Axis(
        "group",
        "group",
        "{}",
        in_files=("group", "domain", "category", "task_family"),
        in_papers=("domain", "category", "subset", "split"),
    ),
    Axis("trial", "trial", "trial {}"),
)

# What a trajectory earns.
declare(
    Quantity(
        "success",
        "success rate",
        PERCENT,
        "Fraction of trajectories with every rubric passed; also called perfect",
        is_outcome=True,
        in_files=("success", "perfect", "passed", "resolved"),
        in_papers=(
            *("success rate", "sr", "resolved", "resolved rate", "resolve rate", "resolution rate"),
            *("accuracy", "acc", "pass rate", "solved", "solve rate", "task success"),
            *("perfect rate", "task success rate", "completion rate", "full completion"),
        ),
    ),
    Quantity(
        "score",
        "mean score",
        PERCENT,
        "Mean fraction of a task's rubrics passed, by weight",
        is_outcome=True,
        in_files=(
            *("score", "reward", "success", "passed", "pass", "correct", "resolved", "outcome"),
            *("is_resolved", "is_correct", "is_success", "successful", "solved", "cum_reward"),
            *("score_binarized", "is_solved"),
        ),
        in_papers=("partial score", "rubric score", "mean score", "avg score", "average score"),
    ),
    Quantity(
        "pass^", "pass^", PERCENT, "Chance that all of K trials of a task succeed", term="success"
    ),
    Quantity("pass@", "pass@", PERCENT, "Chance that any of K trials succeeds", term="success"),
    Quantity(
        "k_eff",
        "effective number of rubrics",
        "",
        "ln(success) / ln(score): how many independent rubrics would give both",
        of=("success", "score"),
        combine=_k_effs,
    ),
    Quantity(
        "zero_score",
        "trajectories that score zero",
        PERCENT,
        "Fraction of trajectories with no rubric passed",
        term=zero_score,
    ),
    *(
        Quantity(
            f"{rate}_drop",
            f"drop in {label}",
            POINTS,
            f"The {label} in the first bin less the second",
            brackets="[BIN,BIN]",
            read=functools.partial(_in_two_bins, rate),
            combine=operator.sub,
        )
        for rate, label in (("success", "success rate"), ("score", "mean score"))
    ),
)

# What a trajectory spends.
declare(
    Quantity(
        "steps",
        "mean length",
        "steps",
        "Mean steps",
        adds_up=True,
        in_files=("steps", "n_steps", "num_steps", "turn_count", "num_turns", "turns", "length"),
        in_papers=("mean steps", "avg steps", "average steps", "# steps", "n steps"),
    ),
    Quantity(
        "cost",
        "mean cost",
        "",
        "Mean cost, in the currency of the results",
        adds_up=True,
        in_files=("cost", "cost_usd", "total_cost", "agent_cost", "instance_cost", "cum_cost"),
        in_papers=("mean cost", "avg cost", "average cost", "cost per task"),
    ),
    Quantity(
        "tokens",
        "mean tokens",
        "tokens",
        "Mean tokens, read and written",
        adds_up=True,
        in_files=("tokens", "total_tokens", "n_tokens", "num_tokens"),
        in_papers=("mean tokens", "avg tokens", "average tokens", "# tokens", "tokens per task"),
    ),
    Quantity(
        "seconds",
        "mean time",
        "seconds",
        "Mean seconds",
        adds_up=True,
        in_files=(
            "seconds",
            "duration_seconds",
            "duration_s",
            "duration",
            "total_time",
            "execution_time",
        ),
        in_papers=("mean seconds", "avg seconds", "average seconds", "seconds per task"),
    ),
    Quantity("attempts", "mean attempts", "", "Mean attempts of a trial, under the stage retry"),
    Quantity(
        "cost_per_success",
        "cost per success",
        "",
        "Mean cost over the success rate",
        twin="cost_per_true_success",
        of=("cost", "success"),
        combine=ratio,
    ),
    Quantity(
        "cost_per_true_success",
        "cost per true success",
        "",
        "Mean cost over the true success rate",
        of=("cost", "true_success"),
        combine=ratio,
    ),
)

# Under a judge.
declare(
    Quantity(
        "true_success",
        "true success rate",
        PERCENT,
        "Success before any judge graded it",
        is_outcome=True,
        in_files=("true_success",),
    ),
    Quantity(
        "true_score",
        "true mean score",
        PERCENT,
        "Score before any judge graded it",
        is_outcome=True,
        in_files=("true_score",),
    ),
    Quantity("true_pass^", "true pass^", PERCENT, "pass^K before any judge", term="true_success"),
    Quantity("true_pass@", "true pass@", PERCENT, "pass@K before any judge", term="true_success"),
    Quantity(
        "agreement",
        "judge's agreement",
        PERCENT,
        "Fraction of trajectories on whose success the judge is right",
        term=_agreement,
    ),
    Quantity(
        "false_pass",
        "false passes",
        PERCENT,
        "Fraction of true failures that the judge passes",
        term="success",
        among=_true_failure,
    ),
    Quantity(
        "false_fail",
        "false fails",
        PERCENT,
        "Fraction of true successes that the judge fails",
        term=failure,
        among="true_success",
    ),
)

declare(
    *(
        Quantity(name, label, PERCENT, meaning, brackets="[RANGES]", read=_share_in)
        for name, label, meaning in (
            ("share", "share of trajectories", "Fraction of trajectories like [failed,steps 50+]"),
            ("share^", "share^", "Chance that all of K trials of a task are like that"),
        )
    ),
    Quantity(
        "mean",
        "mean",
        "",
        "Mean of any column, such as one that a stage adds",
        brackets="[COLUMN]",
        read=_of_column,
    ),
    Quantity(
        "rank",
        "rank",
        "",
        "An agent's place by success, from 1; tied agents share the mean place",
        term="success",
        across_agents=True,
    ),
    Quantity(
        "disagreement",
        "disagreement",
        PERCENT,
        "Chance that one of two agents succeeds on a task and the other fails",
        term="success",
        across_agents=True,
    ),
)
