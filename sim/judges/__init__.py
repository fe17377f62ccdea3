"""Judges: stages that grade any world's trajectories, and keep the true outcomes; and retry."""

from sim.judges.base import Judge
from sim.judges.pass_fail import PassFail
from sim.judges.retry import Retry
from sim.judges.rubric import Outage, PerRubric, WholeTask
from sim.judges.web import AllScreenshots, Filtered, LastScreenshot, WebJudge

__all__ = [
    "AllScreenshots",
    "Filtered",
    "Judge",
    "LastScreenshot",
    "Outage",
    "PassFail",
    "PerRubric",
    "Retry",
    "WebJudge",
    "WholeTask",
]
