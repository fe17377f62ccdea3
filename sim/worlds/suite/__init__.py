"""The suite world: rollouts in configurations in scenarios in fixed apps.

    logit p = mean + app + scenario + Σ effect(scenario, axis, level)

Scenario and axis effects are normal, and each run of the suite draws new ones. Agent b's are
correlated with agent a's. The replay agent repeats a's first success in `replay_tries` tries: its
script has 1 + Poisson(replay_steps) steps, and breaks when a sensitive step meets a changed axis.
Incoherent and infeasible configurations always fail, and trivial ones always pass.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sim.core.errors import check_range
from sim.core.parallel import Progress, no_progress, ordered_map
from sim.core.rng import checked_seed
from sim.model import MAX_TRAJECTORIES, World
from sim.model.batch import Batch, Piece
from sim.model.registry import PERCENT, Quantity, declare, forms
from sim.model.trajectories import Trajectories
from sim.model.world import Staged
from sim.stats.groups import Floats
from sim.worlds.suite import tabulating
from sim.worlds.suite.parameters import AXES as AXES
from sim.worlds.suite.parameters import DIGIWORLD_SCENARIOS as DIGIWORLD_SCENARIOS
from sim.worlds.suite.parameters import MAX_RUN_EPISODES, SuiteParameters
from sim.worlds.suite.run import SOUND, SuiteRun

declare(
    Quantity(
        "broken",
        "broken",
        PERCENT,
        "The fraction of trajectories whose configuration is not sound",
        world="suite",
        brackets="",
        term=lambda column: column("kind") != SOUND,
    )
)
STATISTICS = {
    "rate[a]": "Agent a's observed success rate, with apps weighted equally",
    "rate[b]": "The same for agent b, when `pair` is on",
    "rate[replay]": "The same for the replay agent, when `replay` is on",
    "true_rate[a]": "Agent a's true rate on fresh, sound tasks from the same apps",
    "true_rate[b]": "The same for agent b",
    **forms("suite"),
}


class Suite(SuiteParameters):
    """Trials of configurations of tasks in fixed apps, shaped like DigiWorld."""

    name = "suite"
    statistics = STATISTICS

    def run(self, seed: int, index: int = 0) -> SuiteRun:
        """Run number `index`, as arrays and with its true rates."""
        index = check_range("index", index, 0, MAX_TRAJECTORIES)
        kind = tabulating.StagedRun if isinstance(self, Staged) else SuiteRun
        return kind(self, int(checked_seed(seed)), index)

    def simulate(self, n: int, seed: int, *, start: int = 0) -> pd.DataFrame:
        """A row for each trajectory, run after run. Each run adds fresh tasks to the same apps."""
        return tabulating.frame(self, Piece.of_simulate(n, seed, start), self.run)

    def draw_tables(self, tables: Batch) -> dict[str, Trajectories] | None:
        return tabulating.by_agent(self, tables.piece()) if tables.is_single else None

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
        agents, size = self.agents(), self.tasks_at_a_time(self.rollouts)
        if isinstance(self, Staged):  # stages take whole tasks
            rows_of_a_task = self.configurations_run() * len(agents) * self.rollouts
            whole = whole._replace(tasks=math.ceil(n / rows_of_a_task), trials=self.rollouts)
        else:
            size = self.chunk

        def count(piece: Piece) -> Floats:
            """Trajectories, successes and broken configurations, by agent and app."""
            if isinstance(self, Staged):
                table = self.draw_piece(piece).to_frame()
                app = table["app"].cat.codes.to_numpy()
            else:
                table = self.simulate(piece.tasks, seed, start=piece.first)
                app = table["app"].to_numpy()
            cell = table["agent"].cat.codes.to_numpy(np.int64) * self.apps + app
            counted = None, table["success"].to_numpy(), (table["kind"] != "sound").to_numpy()
            sums = [np.bincount(cell, weights, len(agents) * self.apps) for weights in counted]
            return np.array(sums, float).reshape(3, len(agents), self.apps)

        total = np.zeros((3, len(agents), self.apps))
        for done, part in enumerate(ordered_map(count, whole.split(size), threads), 1):
            total += part
            progress(done, math.ceil(whole.tasks / size))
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

    def _count_own(self, names: Sequence[str], n: int, seed: int) -> dict[str, float]:
        found = Suite.summary(self, n, seed) if isinstance(self, Staged) else self.summary(n, seed)
        return {name: found.get(name, math.nan) for name in names}
