"""The suite world: rollouts in configurations in scenarios in fixed apps.

    logit p = mean + app + scenario + Σ effect(scenario, axis, level)

Scenario and axis effects are normal, and each run of the suite draws new ones. Agent b's are
correlated with agent a's. The replay agent repeats a's first success in `replay_tries` tries: its
script has 1 + Poisson(replay_steps) steps, and breaks when a sensitive step meets a changed axis.
Incoherent and infeasible configurations always fail, and trivial ones always pass.
"""

import functools
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from sim.core.errors import InputError, check_range
from sim.core.parallel import Progress, no_progress, ordered_map
from sim.core.portable import NORMAL, logistic, normal_quantiles
from sim.core.rng import checked_seed
from sim.model import MAX_TRAJECTORIES, World, parameter, probability
from sim.model.trajectories import Trajectories
from sim.model.world import Piece, one_table
from sim.stats.groups import Codes, Floats
from sim.worlds.subclasses import overrides
from sim.worlds.suite import tabulating
from sim.worlds.suite.run import AXES, SuiteRun

# Scenarios in each of DigiWorld's apps (facebookresearch/digiworld at c8978495).
DIGIWORLD_SCENARIOS = (33, 37, 14, 58, 19, 17, 20, 14, 17, 27, 24, 20, 27, 32, 28)
MAX_RUN_EPISODES = 4 * 10**7
STATISTICS = {
    "rate[a]": "Agent a's observed success rate, with apps weighted equally",
    "rate[b]": "The same for agent b, when `pair` is on",
    "rate[replay]": "The same for the replay agent, when `replay` is on",
    "true_rate[a]": "Agent a's true rate on fresh, sound tasks from the same apps",
    "true_rate[b]": "The same for agent b",
    "broken": "The fraction of trajectories whose configuration is not sound",
}


class Suite(World):
    """Trials of configurations of tasks in fixed apps, shaped like DigiWorld."""

    name = "suite"
    statistics = STATISTICS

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

    def run(self, seed: int, index: int = 0) -> SuiteRun:
        """Run number `index`, as arrays and with its true rates."""
        index = check_range("index", index, 0, MAX_TRAJECTORIES)
        return SuiteRun(self, int(checked_seed(seed)), index)

    def simulate(self, n: int, seed: int, *, start: int = 0) -> pd.DataFrame:
        """A row for each trajectory, run after run. Each run adds fresh tasks to the same apps."""
        return tabulating.frame(self, Piece.of_simulate(n, seed, start))

    def draw_piece(self, piece: Piece) -> Trajectories:
        return one_table(self.draw_agents(piece))

    def draw_agents(self, piece: Piece) -> dict[str, Trajectories]:
        if overrides(self, Suite, "simulate"):
            return dict(super().draw_piece(piece).by_agent())
        return tabulating.by_agent(self, piece)

    def rows_per_trial(self) -> float:
        return self.configurations_run() * len(self.agents())

    def tasks_at_a_time(self, trials: int) -> int:
        """Whole runs, so that none is drawn twice, unless one would not fit in memory."""
        in_a_run, rows_of_a_task = int(self.scenario_counts().sum()), self.rows_per_trial() * trials
        if in_a_run * rows_of_a_task > MAX_RUN_EPISODES:
            return math.ceil(MAX_RUN_EPISODES / rows_of_a_task)
        return in_a_run * math.ceil(World.chunk / (in_a_run * rows_of_a_task))

    def summary(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> dict[str, float]:
        whole = Piece.checked(check_range("n", n, 1, MAX_TRAJECTORIES), seed, 1, None)
        agents = self.agents()

        def count(piece: Piece) -> Floats:
            """Trajectories, successes and broken configurations, by agent and app."""
            table = self.simulate(piece.tasks, seed, start=piece.first)
            cell = table["agent"].cat.codes.to_numpy(np.int64) * self.apps + table["app"].to_numpy()
            counted = None, table["success"].to_numpy(), (table["kind"] != "sound").to_numpy()
            sums = [np.bincount(cell, weights, len(agents) * self.apps) for weights in counted]
            return np.array(sums, float).reshape(3, len(agents), self.apps)

        total = np.zeros((3, len(agents), self.apps))
        for done, part in enumerate(ordered_map(count, whole.split(self.chunk), threads), 1):
            total += part
            progress(done, math.ceil(n / self.chunk))
        rates = {
            agent: math.fsum(successes[runs > 0] / runs[runs > 0]) / np.count_nonzero(runs)
            for agent, runs, successes in zip(agents, total[0], total[1], strict=True)
            if runs.any()
        }
        modelled = [agent for agent in agents if agent != "replay"]
        return {
            **{f"rate[{agent}]": float(rate) for agent, rate in rates.items()},
            **{f"true_rate[{x}]": float(self.true_rates(x).mean()) for x in modelled},
            "broken": float(total[2].sum() / total[0].sum()),
        }

    def observe(self, statistics: Sequence[str], n: int, seed: int) -> list[float]:
        found = self.summary(n, seed)
        return [found.get(statistic, math.nan) for statistic in statistics]


@functools.cache
def _app_quantiles(apps: int) -> tuple[Floats, Floats]:
    quantiles = normal_quantiles(apps)
    golden_order = np.argsort(np.arange(1, apps + 1) * 0.6180339887 % 1)
    return quantiles, quantiles[golden_order]
