"""Runs of the suite as tables. Apps take turns, so that the first rows already sample them all."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.errors import InputError, unknown
from sim.model.batch import Piece
from sim.model.trajectories import Grid, Trajectories
from sim.stats.groups import Codes
from sim.worlds.suite.parameters import SuiteParameters
from sim.worlds.suite.run import AXES, KINDS, SuiteRun, design

Columns = Mapping[str, NDArray[Any]]
_SWITCHES = {"b": "pair", "replay": "replay"}


@functools.lru_cache(16)
def _in_turns(world: SuiteParameters) -> tuple[Codes, Codes]:
    """A run's configurations with the apps taking turns, and each one's place among the tasks."""
    app, scenario, _ = design(world)
    turn = np.arange(len(app)) - np.searchsorted(app, app)
    order = np.argsort(turn[scenario], kind="stable")
    return order, np.cumsum(np.diff(scenario[order], prepend=scenario[order[0]]) != 0)


class StagedRun(SuiteRun):
    """A run of a suite with stages. Its successes have been through them; its true rates not."""

    def __init__(self, world: SuiteParameters, seed: int, index: int) -> None:
        super().__init__(world, seed, index)
        self._piece = Piece(index * len(self.app), len(self.app), world.rollouts, seed, seed)

    def successes(self, agent: str = "a") -> NDArray[np.bool_]:
        # A run has every agent, even where the world's tables leave one out.
        switch = _SWITCHES.get(agent)
        world = self.world.with_values({switch: True}) if switch else self.world
        by_agent = world.draw_agents(self._piece)
        if agent not in by_agent:
            raise InputError(unknown("agent", agent, by_agent))
        order, _ = _in_turns(self.world)
        return by_agent[agent].passed().reshape(len(order), -1)[np.argsort(order)]


def _joined(parts: Sequence[Columns]) -> dict[str, NDArray[Any]]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def by_agent(world: SuiteParameters, piece: Piece) -> dict[str, Trajectories]:
    """A task is a scenario, and each of its configurations gets `piece.trials` trials."""
    order, place = _in_turns(world)
    in_a_run, end = int(place[-1]) + 1, piece.first + piece.tasks
    axes, shared = AXES[: world.axes], []
    successes: dict[str, list[NDArray[Any]]] = {agent: [] for agent in world.agents()}
    for index in range(piece.first // in_a_run, (end - 1) // in_a_run + 1):
        run, task = SuiteRun(world, piece.seed, index, piece.task_seed), index * in_a_run + place
        wanted = slice(*np.searchsorted(task, [piece.first, end]))
        chosen = order[wanted]
        shared.append(
            {"task": task[wanted], "app": run.app[run.scenario[chosen]], "kind": run.kind[chosen]}
            | {axis: level[chosen] for axis, level in zip(axes, run.levels, strict=False)}
        )
        for agent, parts in successes.items():
            parts.append(run.outcomes(agent, run.rates(agent), piece.trials)[chosen].ravel())

    columns = {name: values.repeat(piece.trials) for name, values in _joined(shared).items()}
    whole_runs, rest = divmod(piece.first, in_a_run)
    grid = Grid(whole_runs * len(order) + int(np.searchsorted(place, rest)), piece.trials)
    labels = {"app": [f"app {number}" for number in range(world.apps)], "kind": list(KINDS)}
    return {
        agent: Trajectories(
            {**columns, "success": np.concatenate(parts)},
            {**labels, "agent": [agent]},
            axes,
            grid=grid,
        )
        for agent, parts in successes.items()
    }


def frame(
    world: SuiteParameters, piece: Piece, run_of: Callable[[int, int], SuiteRun]
) -> pd.DataFrame:
    """What `Suite.simulate` gives. Here `piece` counts trajectories, and not tasks."""
    (app, scenario, _), (order, _) = design(world), _in_turns(world)
    agents, size = world.agents(), world.run_size()
    earlier = (np.arange(len(scenario)) - np.searchsorted(scenario, scenario))[order]
    first_run, lead_in = divmod(piece.first, size)
    runs = range(first_run, (piece.first + piece.tasks - 1) // size + 1)

    # Each array has the axes run, configuration, rollout and agent, as the rows have.
    shape = (len(runs), len(order), world.rollouts, len(agents))
    whole = {name: np.empty(shape, np.int64) for name in ("app", "task", *AXES, "trial")}
    agent, success, kind = (np.empty(shape, np.int8) for _ in range(3))
    true_rate = np.empty(shape)
    agent[:] = np.arange(len(agents))
    whole["app"][:] = app[scenario[order], None, None]
    whole["trial"][:] = (earlier[:, None] * world.rollouts + np.arange(world.rollouts))[:, :, None]
    for place, index in enumerate(runs):
        run = run_of(piece.seed, index)
        whole["task"][place] = (index * len(app) + scenario[order])[:, None, None]
        for axis, level in zip(AXES, run.levels, strict=True):
            whole[axis][place] = level[order, None, None]
        kind[place] = run.kind[order, None, None]
        for code, name in enumerate(agents):
            rates = run.rates(name)
            success[place, :, :, code] = run.outcomes(name, rates, world.rollouts)[order]
            true_rate[place, :, :, code] = rates[order, None]

    def wanted(values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(-1)[lead_in : lead_in + piece.tasks]

    columns = {
        "agent": pd.Categorical.from_codes(wanted(agent), pd.Index(agents)),
        **{name: wanted(values) for name, values in whole.items()},
        "success": wanted(success),
        "kind": pd.Categorical.from_codes(wanted(kind), pd.Index(KINDS)),
        "true_rate": wanted(true_rate),
    }
    table = pd.DataFrame(columns, copy=False)
    table.attrs["axis"] = list(AXES[: world.axes])
    return table
