"""The rubric world's own quantities."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.model.quantities import zero_score
from sim.model.registry import PERCENT, Bin, Column, Mean, Quantity, declare
from sim.worlds.rubric.kernel import MODES

Counts = NDArray[Any]
WORLD = "rubric"
own_quantity = functools.partial(Quantity, world=WORLD, brackets="")


def _struck(mode: str, column: Column) -> Counts:
    return np.asarray(column("mode_mask") >> MODES.index(mode) & 1)


def _of_mode(mode: str) -> tuple[Mean, ...]:
    return (Mean(functools.partial(_struck, mode)),) if mode in MODES else ()


def _within(steps: str) -> tuple[Mean, ...]:
    """Success within so many steps, and the trajectories that the world's budget cut before."""

    def cut_before(column: Column) -> Counts:
        return np.asarray(_struck("budget", column) & (column("steps") < int(steps)))

    return (Mean("success", Bin(budget=int(steps))), Mean(cut_before)) if steps.isdecimal() else ()


def _side_effects(column: Column) -> Counts:
    return np.asarray(np.bitwise_count(column("side_mask")))


def _knowledge(column: Column) -> Counts:
    return np.asarray(column("n_rubrics") - _side_effects(column))


def _side_effects_passed(column: Column) -> Counts:
    lost = np.bitwise_count(column("failed") & column("side_mask"))
    return np.asarray(1 - lost / np.maximum(_side_effects(column), 1))


def _knowledge_passed(column: Column) -> Counts:
    lost = np.bitwise_count(column("failed") & ~column("side_mask"))
    return np.asarray(1 - lost / np.maximum(_knowledge(column), 1))


declare(
    own_quantity(
        "zero_score_steps",
        "zero score steps",
        "steps",
        "Mean steps of the trajectories with no rubric passed",
        term="steps",
        among=zero_score,
    ),
    own_quantity(
        "perfect_within",
        "perfect within",
        PERCENT,
        "Perfect, had the budget been STEPS",
        brackets="[STEPS]",
        read=_within,
        combine=lambda success, unknown: np.where(unknown > 0, np.nan, success),
    ),
    own_quantity(
        "side_effect_pass",
        "side effect pass",
        PERCENT,
        "Fraction of side-effect rubrics passed",
        term=_side_effects_passed,
        among=_side_effects,
    ),
    own_quantity(
        "knowledge_pass",
        "knowledge pass",
        PERCENT,
        "Fraction of knowledge rubrics passed",
        term=_knowledge_passed,
        among=_knowledge,
    ),
    own_quantity(
        "mode",
        "mode",
        PERCENT,
        f"Fraction of tasks that lost a rubric to one of: {', '.join(MODES)}",
        brackets="[MODE]",
        read=_of_mode,
    ),
)
