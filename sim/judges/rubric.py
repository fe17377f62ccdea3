"""Judges of rubric trajectories. Each gives the mask of the rubrics that it counts as failed.

per_rubric   P(judged failed | passed) = false_fail     P(judged passed | failed) = false_pass
whole_task   each error rate e becomes a·e + (1 − a)/2, with a = 1 / (1 + dilution·(K − 1));
             then a rubric beside one judged failed fails too, with the chance `taint`
outage       a call fails with the chance `rate`, and its rubric or its whole task with it
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from sim.judges.base import Draws, Judge, Words
from sim.judges.kernel import neighbours, widen
from sim.model import parameter, probability
from sim.model.masks import MAX_RUBRICS


class RubricJudge(Judge):
    needs = ("failed", "n_rubrics")
    reads = {"rubrics": (1, MAX_RUBRICS), "failed": (0, 2**MAX_RUBRICS - 1)}  # noqa: RUF012


class _Fallible(RubricJudge):
    false_pass: float = probability(0.05, "A failed rubric is judged passed")
    false_fail: float = probability(0.05, "A passed rubric is judged failed")


class PerRubric(_Fallible):
    """Gives each rubric a call of its own, and errs on each independently."""

    name = "per_rubric"
    takes_batches = True

    def verdicts(self, columns: Mapping[str, Words], draws: Draws) -> Words:
        chances = 1 - self.false_pass, self.false_fail
        return draws.mark("verdict", columns["failed"], columns["rubrics"], *chances)


class WholeTask(_Fallible):
    """Grades all of a task's rubrics in one call."""

    name = "whole_task"
    takes_batches = True

    dilution: float = parameter(
        0.02, 0, 10, "Attention is 1 / (1 + this × other rubrics); the rest is a coin toss"
    )
    taint: float = probability(0.25, "A rubric next to one judged failed is failed with it")

    def verdicts(self, columns: Mapping[str, Words], draws: Draws) -> Words:
        rubrics = columns["rubrics"]
        attention = 1 / (1 + self.dilution * np.arange(-1, MAX_RUBRICS).clip(min=0))
        if_failed, if_passed = (
            attention * chance + (1 - attention) / 2
            for chance in (1 - self.false_pass, self.false_fail)
        )
        failed = draws.mark("verdict", columns["failed"], rubrics, if_failed, if_passed, by=rubrics)
        failed |= draws.mark("taint", neighbours(failed), rubrics, self.taint, 0)
        return failed


class Outage(RubricJudge):
    """Makes no error of judgement, but counts a failed call as a fail."""

    name = "outage"
    takes_batches = True

    rate: float = probability(0.1, "A call fails")
    strikes: Literal["rubric", "task"] = Field(
        "task", description="What a failed call costs: one rubric, or a whole task"
    )

    def verdicts(self, columns: Mapping[str, Words], draws: Draws) -> Words:
        failed, rubrics = columns["failed"], columns["rubrics"]
        if self.strikes == "rubric":
            return draws.mark("rubric", failed, rubrics, 1, self.rate)
        struck = draws.mark("task", failed, None, self.rate, self.rate)
        widen(struck, rubrics)
        struck |= failed
        return struck
