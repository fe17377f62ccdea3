"""One run of a suite: fresh scenarios, their configurations, and the agents' rollouts."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel
from sim.core.portable import exp, logistic, make_normal
from sim.core.rng import derive, uniforms
from sim.stats import Episodes
from sim.stats.groups import Codes, Floats, group_means
from sim.worlds.suite.parameters import AXES as AXES
from sim.worlds.suite.parameters import SuiteParameters

KINDS = ("incoherent", "infeasible", "trivial", "sound")
TRIVIAL, SOUND = KINDS.index("trivial"), KINDS.index("sound")
MAX_STEPS = 150


class SuiteRun:
    """Made by `Suite.run`. Scenarios are in order of app, and configurations of scenario.

    `app` has an item for each scenario; `scenario`, `kind` and each row of `levels` have one for
    each configuration. Agents are "a", "b" and "replay".
    """

    def __init__(
        self, world: SuiteParameters, seed: int, index: int, task_seed: int | None = None
    ) -> None:
        self.world = world
        self._luck_seed = derive(seed, "suite", index)
        self._seed = self._luck_seed if task_seed is None else derive(task_seed, "suite", index)
        self.app, self.scenario, self._position = design(world)
        self._stream_length = int(self._position.max()) + 1
        self.levels = self._draw_levels()
        self.kind = self._draw_kinds()

    def _uniforms(self, stream: str, *shape: int, slot: int = 0) -> Floats:
        """A longer first dimension adds draws and moves none."""
        return uniforms(self._seed, stream, math.prod(shape), slot=slot).reshape(shape)

    def _per_configuration(self, stream: str, slot: int) -> Floats:
        return self._uniforms(stream, self._stream_length, slot=slot)[self._position]

    def _draw_levels(self) -> Codes:
        levels = np.zeros((len(AXES), len(self.scenario)), np.int64)
        cells, grid = self._position // len(self.app), self.world.levels**self.world.axes
        if self.world.configurations_run() < grid:
            _sample_cells(cells, self._per_configuration("configurations", 0), self.scenario, grid)
        _split_cells(levels[: self.world.axes], cells, self.world.levels)
        return levels

    def _draw_kinds(self) -> Codes:
        """Generate each configuration again until the filters let it through."""
        world = self.world
        edges = np.cumsum([world.incoherent, world.infeasible, world.trivial])
        recall = np.array(
            [world.coherence_filter, world.feasibility_filter, world.triviality_filter, 0]
        )
        kind = np.full(len(self.scenario), SOUND)
        pending, attempt = np.arange(len(kind) if edges[-1] else 0), 0
        while len(pending):
            defects = self._per_configuration("defects", attempt)[pending]
            kind[pending] = np.searchsorted(edges, defects, side="right")
            caught = self._per_configuration("filters", attempt)[pending] < recall[kind[pending]]
            pending, attempt = pending[caught], attempt + 1
        return kind

    def _normals(self, agent: str, stream: str, *shape: int) -> Floats:
        first = self._uniforms(stream, *shape)
        make_normal(first.reshape(-1))
        if agent == "a":
            return first
        own, rho = self._uniforms(stream, *shape, slot=1), self.world.correlation
        make_normal(own.reshape(-1))
        return rho * first + math.sqrt(1 - rho * rho) * own

    def _effects(self, agent: str) -> tuple[Floats, Floats]:
        """Each scenario's logit, and the effects on it by level, axis and scenario."""
        world, scenarios = self.world, len(self.app)
        logit = world.app_logits(agent)[self.app]
        logit += world.scenario_sd * self._normals(agent, "scenarios", scenarios)
        effects = self._normals(agent, "levels", world.levels, len(AXES), scenarios)
        if world.shared:
            common = self._normals(agent, "shared", world.levels, len(AXES), world.apps)
            effects *= math.sqrt(1 - world.shared)
            effects += math.sqrt(world.shared) * common[:, :, self.app]
        effects *= world.axis_sds()[:, None]
        return logit, effects

    def rates(self, agent: str = "a") -> Floats:
        """Each configuration's true chance of success, were it sound."""
        if agent == "replay":
            return self._replays().astype(float)
        logit, effects = self._effects(agent)
        logit = logit[self.scenario]
        _add_effects(logit, effects, self.levels, self.scenario)
        return logistic(logit)

    def true_rates(self, agent: str = "a") -> Floats:
        """Each app's true rate on exactly these scenarios, over all of their configurations."""
        logit, effects = self._effects(agent)
        odds = [
            exp(-effects[: self.world.levels if axis < self.world.axes else 1, axis].T)
            for axis in range(len(AXES))
        ]
        left, right = (
            (first[:, :, None] * second[:, None, :]).reshape(len(logit), -1)
            for first, second in (odds[:2], odds[2:])
        )
        sums = np.zeros(right.shape)
        _sum_chances(sums, left * exp(-logit)[:, None], right)
        return group_means(sums.mean(axis=1) / left.shape[1], self.app)

    def _replays(self) -> NDArray[np.bool_]:
        """Whether the script, recorded from agent a with every axis at level 0, still works."""
        world, scenarios = self.world, len(self.app)
        logit, effects = self._effects("a")
        tries = self._uniforms("replay.tries", world.replay_tries, scenarios)
        recorded = tries.min(axis=0) < logistic(logit + effects[0].sum(axis=0))
        ratios = np.append(exp(-world.replay_steps), world.replay_steps / np.arange(1, MAX_STEPS))
        poisson = np.cumsum(np.cumprod(ratios))
        extra = np.searchsorted(poisson, self._uniforms("replay.steps", scenarios), side="right")
        untouched = np.cumprod(np.full(MAX_STEPS, 1 - world.replay_sensitivity))[extra]
        sensitive = self._uniforms("replay.sensitivity", len(AXES), scenarios) >= untouched
        broken = (sensitive[:, self.scenario] & (self.levels > 0)).any(axis=0)
        return np.asarray(recorded[self.scenario] & ~broken)

    def successes(self, agent: str = "a") -> NDArray[np.bool_]:
        """A row for each configuration, and a column for each rollout."""
        return self.outcomes(agent, self.rates(agent), self.world.rollouts)

    def outcomes(self, agent: str, rates: Floats, trials: int) -> NDArray[np.bool_]:
        """The same for any number of trials, given the agent's `rates`."""
        chance = np.where(self.kind == SOUND, rates, self.kind == TRIVIAL)
        outcomes = np.empty((len(chance), trials), bool)
        for trial in range(trials):
            draws = uniforms(self._luck_seed, f"rollouts.{agent}", self._stream_length, slot=trial)
            outcomes[:, trial] = draws[self._position] < chance
        return outcomes

    def episodes(self, agent: str = "a") -> Episodes:
        """The agent's episodes, nested for `sim.stats`."""
        return Episodes(
            score=self.successes(agent).astype(float, order="C").ravel(),
            configuration=np.repeat(np.arange(len(self.scenario)), self.world.rollouts),
            scenario=self.scenario,
            levels=dict(zip(AXES, self.levels, strict=True)),
            app=self.app,
            scenario_labels=np.arange(len(self.app)),
            app_labels=np.arange(self.world.apps),
        )


@functools.lru_cache(16)
def design(world: SuiteParameters) -> tuple[Codes, Codes, Codes]:
    """Each scenario's app, each configuration's scenario, and its place in a stream."""
    app = np.repeat(np.arange(world.apps), world.scenario_counts())
    edges = np.rint(np.arange(len(app) + 1) * world.configurations_run()).astype(np.int64)
    scenario = np.repeat(np.arange(len(app)), np.diff(edges))
    position = (np.arange(len(scenario)) - edges[scenario]) * len(app) + scenario
    for shared_by_runs in (app, scenario):
        shared_by_runs.flags.writeable = False
    return app, scenario, position


@kernel
def _sample_cells(cells: Codes, draws: Floats, scenario: Codes, grid: int) -> None:
    """Give each scenario distinct cells of the grid of levels, in rising order."""
    first = 0
    for c in range(len(cells)):
        if scenario[c] != scenario[first]:
            first = c
        # The rank among the free cells, stepped over each taken cell at or below it.
        cell = int(draws[c] * (grid - (c - first)))
        for taken in range(first, c):
            cell += cells[taken] <= cell
        for taken in range(first, c):
            cells[taken], cell = min(cells[taken], cell), max(cells[taken], cell)
        cells[c] = cell


@kernel
def _split_cells(levels: Codes, cells: Codes, size: int) -> None:
    """A cell's digits are its levels."""
    for axis in range(len(levels) - 1, -1, -1):
        for c in range(len(cells)):
            rest = int((cells[c] + 0.5) / size)  # unlike integer division, this vectorises
            levels[axis, c], cells[c] = cells[c] - rest * size, rest


@kernel
def _add_effects(logit: Floats, effects: Floats, levels: Codes, scenario: Codes) -> None:
    for axis in range(len(levels)):
        for c in range(len(logit)):
            logit[c] += effects[levels[axis, c], axis, scenario[c]]


@kernel
def _sum_chances(sums: Floats, left: Floats, right: Floats) -> None:
    """The odds against success in cell (i, j) of scenario s are left[s, i] · right[s, j]."""
    for s in range(len(sums)):
        for i in range(left.shape[1]):
            odds = left[s, i]
            for j in range(right.shape[1]):
                sums[s, j] += 1 / (1 + odds * right[s, j])
