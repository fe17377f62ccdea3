"""Judges of web trajectories. Each gives True for one that it passes.

A judge sees each requirement's evidence with a chance v(n) that depends on the trajectory's n
steps. In what it sees, it misses a violation with the chance m = misread, and invents one with the
chance i = misread · invent_ratio. It fails a trajectory only on a violation that it perceives:

    P(pass) = (1 − v·(1 − m))^violated · (1 − v·i)^met

    all_screenshots   v = 1 / (1 + dilution·n)
    last_screenshot   v = visibility · (1 − fade)ⁿ
    filtered          v = recall / (1 + dilution·leak·n)

`recall` and `leak` are the chances that a screenshot with and without evidence is kept.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.errors import InputError
from sim.judges.base import Draws, Judge, Words
from sim.judges.kernel import look_up, pass_whole
from sim.model import parameter, probability

MAX_STEPS = 100_000
TOP_RELEVANCE = 5

Chances = NDArray[np.float64]


class WebJudge(Judge):
    """A web judge need define only `sees`."""

    needs = ("failed", "n_rubrics", "steps")
    reads = {"requirements": (1, 15), "violated": (0, 2**15 - 1), "steps": (0, MAX_STEPS)}  # noqa: RUF012

    misread: float = probability(0.085, "Evidence that the judge sees is read the wrong way")
    invent_ratio: float = parameter(
        1.0, 0, 100, "Multiplies misread for a requirement that was met; under 1 is lenient"
    )

    @property
    def invents(self) -> Any:
        """The chance of reading a violation into the evidence of a requirement that was met."""
        return np.minimum(self.misread * self.invent_ratio, 1.0)

    def sees(self, steps: NDArray[np.int64]) -> Chances:
        """The chance of seeing one requirement's evidence, in trajectories of these lengths.

        Args:
            steps: The lengths.
        """
        raise NotImplementedError

    def believes(self) -> float:
        """The chance of passing a failed trajectory on the agent's word."""
        return 0.0

    def verdicts(self, columns: Mapping[str, Words], draws: Draws) -> NDArray[np.bool_]:
        passed = np.empty(len(columns["steps"]), bool)
        errors = np.empty((np.broadcast(self.misread, self.invents, self.believes()).size, 3), "f4")
        errors[:, :1], errors[:, 1:2], errors[:, 2:] = self.misread, self.invents, self.believes()
        if not pass_whole(
            passed,
            columns["violated"],
            columns["requirements"],
            self._seen(columns["steps"]),
            errors,
            draws.seeds,
            (draws.key("evidence"), draws.key("hallucinate")),
            draws.start,
        ):
            raise InputError("violated has a bit beyond the requirements. Bit 0 is the first.")
        return passed

    def _seen(self, steps: Words) -> NDArray[np.float32]:
        """`sees` for each trajectory."""
        varied = [value for value in vars(self).values() if isinstance(value, np.ndarray)]
        if varied:
            by_table = steps.astype(np.int64).reshape(len(varied[0]), -1)
            return self.sees(by_table).astype(np.float32).ravel()
        return look_up(_tabulated(self, 2 ** int(steps.max(initial=0)).bit_length()), steps)


@functools.lru_cache(256)
def _tabulated(judge: WebJudge, lengths: int) -> NDArray[np.float32]:
    return np.broadcast_to(judge.sees(np.arange(lengths)), lengths).astype(np.float32)


class _Diluted(WebJudge):
    dilution: float = parameter(0.05, 0, 10, "Attention is 1 / (1 + this × screenshots shown)")

    def attention(self, screenshots: ArrayLike) -> Chances:
        return 1 / (1 + self.dilution * np.asarray(screenshots, np.float64))


class AllScreenshots(_Diluted):
    """Reads every screenshot of a web trajectory, and the agent's final message."""

    name = "all_screenshots"
    takes_batches = True

    hallucinate: float = probability(0.08, "A failed trajectory's claim of success is believed")

    def sees(self, steps: NDArray[np.int64]) -> Chances:
        return self.attention(steps)

    def believes(self) -> float:
        return self.hallucinate


class LastScreenshot(WebJudge):
    """Reads only the last screenshot of a web trajectory."""

    name = "last_screenshot"
    takes_batches = True

    visibility: float = probability(0.7, "A requirement leaves evidence on the screen")
    fade: float = probability(0.01, "Each step of the trajectory wipes that evidence")

    def sees(self, steps: NDArray[np.int64]) -> Chances:
        return self.visibility * (1 - self.fade) ** steps


class Filtered(_Diluted):
    """Scores each screenshot's relevance from 1 to 5, and reads those that reach a threshold."""

    name = "filtered"
    takes_batches = True

    threshold: int = parameter(3, 1, TOP_RELEVANCE, "Least relevance that is kept")
    relevance: float = probability(0.75, "A screenshot with evidence scores 1 + Binomial(4, this)")
    distraction: float = probability(0.1, "Any other screenshot scores 1 + Binomial(4, this)")

    @property
    def recall(self) -> float:
        """The chance that a screenshot with evidence is kept."""
        return self._kept(self.relevance)

    @property
    def leak(self) -> float:
        """The chance that an irrelevant screenshot is kept."""
        return self._kept(self.distraction)

    def _kept(self, chance: float) -> float:
        points = TOP_RELEVANCE - 1
        return 1 - sum(
            math.comb(points, won) * chance**won * (1 - chance) ** (points - won)
            for won in range(self.threshold - 1)
        )

    def sees(self, steps: NDArray[np.int64]) -> Chances:
        return self.recall * self.attention(self.leak * steps)
