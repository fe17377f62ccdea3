"""The suite world's parameters, and what follows from them without a draw."""

import functools
import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from sim.core.errors import InputError
from sim.core.portable import NORMAL, logistic, normal_quantiles
from sim.model import World, parameter, probability
from sim.stats.groups import Codes, Floats

AXES = ("instance", "profile", "theme", "start_screen")
# Scenarios in each of DigiWorld's apps (facebookresearch/digiworld at c8978495).
DIGIWORLD_SCENARIOS = (33, 37, 14, 58, 19, 17, 20, 14, 17, 27, 24, 20, 27, 32, 28)
MAX_RUN_EPISODES = 4 * 10**7


class SuiteParameters(World):
    """The base of `Suite`."""

    apps: int = parameter(15, 1, 100, "Apps; they are the same in every run")
    scenarios: int = parameter(0, 0, 2000, "Tasks in each app; 0 gives DigiWorld's counts")
    axes: int = parameter(4, 0, 4, "Axes that vary; 0 is a static suite")
    levels: int = parameter(10, 1, 20, "Levels of each axis")
    configurations: float = parameter(
        20 / 3, 1, 200, "Random configurations of a task, on average; at most all there are"
    )
    factorial: bool = Field(False, description="Run every configuration of each task")
    rollouts: int = parameter(3, 1, 1000, "Trials of each configuration, in simulate")

    mean: float = parameter(-0.4, -20, 20, "Agent a's mean logit")
    app_sd: float = parameter(0.7, 0, 5, "SD of the apps' logits")
    scenario_sd: float = parameter(1.5, 0, 5, "SD of a task's logit within its app")
    instance_sd: float = parameter(1.45, 0, 5, "SD of the effect of a task instance")
    profile_sd: float = parameter(1.34, 0, 5, "SD of the effect of a data profile")
    theme_sd: float = parameter(1.26, 0, 5, "SD of the effect of a theme")
    start_screen_sd: float = parameter(1.13, 0, 5, "SD of the effect of a start screen")
    shared: float = probability(0.0, "Fraction of an axis's variance common to an app's tasks")

    pair: bool = Field(False, description="Add agent b, on the same configurations")
    gap: float = parameter(0.0, -20, 20, "Agent b's mean logit, less agent a's")
    gap_sd: float = parameter(0.0, 0, 5, "SD of that gap over the apps")
    correlation: float = parameter(0.5, -1, 1, "Between the agents' task and axis effects")

    replay: bool = Field(False, description="Add the blind replay agent")
    replay_tries: int = parameter(3, 1, 100, "Tries in which to record a success of agent a")
    replay_steps: float = parameter(6.0, 0, 50, "Mean steps of a script after its first")
    replay_sensitivity: float = probability(0.1, "A step is sensitive to a given axis")

    incoherent: float = parameter(0.0, 0, 0.3, "A generated configuration contradicts itself")
    infeasible: float = parameter(0.0, 0, 0.3, "A generated configuration can't be solved")
    trivial: float = parameter(0.0, 0, 0.3, "A generated configuration is already solved")
    coherence_filter: float = probability(0.99, "An incoherent configuration is caught")
    feasibility_filter: float = probability(0.99, "An infeasible configuration is caught")
    triviality_filter: float = probability(0.99, "A trivial configuration is caught")

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if (episodes := self.run_size()) > MAX_RUN_EPISODES:
            raise ValueError(
                f"one run would have {episodes:,} trajectories, and the limit is "
                f"{MAX_RUN_EPISODES:,}. Lower levels, configurations, scenarios or rollouts"
            )
        return self

    def scenario_counts(self) -> Codes:
        return np.resize(self.scenarios or DIGIWORLD_SCENARIOS, self.apps)

    def configurations_run(self) -> float:
        grid: int = self.levels**self.axes
        return grid if self.factorial else min(self.configurations, grid)

    def agents(self) -> list[str]:
        present = {"a": True, "b": self.pair, "replay": self.replay}
        return [agent for agent in present if present[agent]]

    def run_size(self) -> int:
        """The episodes in one run, of all agents together."""
        configurations = round(int(self.scenario_counts().sum()) * self.configurations_run())
        return configurations * self.rollouts * len(self.agents())

    @property
    def chunk(self) -> int:  # type: ignore[override]
        """Whole runs, so that none is drawn twice."""
        return self.run_size() * math.ceil(World.chunk / self.run_size())

    def axis_sds(self) -> Floats:
        return np.array([getattr(self, f"{axis}_sd") for axis in AXES])

    def app_logits(self, agent: str = "a") -> Floats:
        """Fixed normal quantiles. The gaps take them in another order, unrelated to difficulty."""
        if agent not in ("a", "b"):
            raise InputError(f"agent = {agent!r}: give 'a' or 'b'.")
        quantiles, shuffled = _app_quantiles(self.apps)
        logits = self.mean + self.app_sd * quantiles
        return logits if agent == "a" else logits + self.gap + self.gap_sd * shuffled

    def true_rates(self, agent: str = "a") -> Floats:
        """Each app's true rate on fresh, sound scenarios."""
        spread = math.sqrt(self.scenario_sd * self.scenario_sd + np.square(self.axis_sds()).sum())
        return np.asarray(logistic(self.app_logits(agent)[:, None] + spread * NORMAL).mean(axis=1))


@functools.cache
def _app_quantiles(apps: int) -> tuple[Floats, Floats]:
    quantiles = normal_quantiles(apps)
    golden_order = np.argsort(np.arange(1, apps + 1) * 0.6180339887 % 1)
    return quantiles, quantiles[golden_order]
