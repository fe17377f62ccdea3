"""The one evaluator: statistics of the families' worlds, for many seeds and parameter values.

Runs, sweeps, least squares, the posterior and predictions all measure worlds here, through
`Setting.evaluate`. Each replicate's seed gives a seed to each family, and one to shared tasks.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.core.parallel import ordered_map, spans
from sim.legacy.overrides import replaces
from sim.model import World, drawing, registry, statistics
from sim.model.batch import Batch, Piece
from sim.model.registry import Bin
from sim.model.world import is_in_trajectories
from sim.studies.measurements import Asked

Floats = NDArray[np.float64]

_WORTH_A_TALLY = 2**12  # with fewer tasks, a batch of tables is quicker than a tally of each
_RATES_AT_A_TIME = 2**23
_RATES_IN_CACHE = 2**16


class Cell(NamedTuple):
    """A statistic at a size."""

    request: Asked
    tasks: int
    trials: int
    is_one_trial: bool
    """Whether it is of one trial on the family's own tasks, which is what `observe` draws."""


class Agent(NamedTuple):
    """A family's world, with its parameters and seeds in each replicate."""

    world: World
    values: Mapping[str, Floats]
    seeds: NDArray[np.uint64]
    task_seeds: NDArray[np.uint64]

    def tables(self, tasks: int, trials: int) -> Batch:
        Piece.checked(tasks, 0, trials, None)
        return Batch(self.values, tasks, trials, self.seeds, self.task_seeds)


Pairs = tuple[Bin, tuple[str, ...]]
"""The disagreements in a bin, among some families."""


@dataclass
class _Pass:
    """One drawing of some families' tables, in pieces of `size` tasks, and all that it measures."""

    tasks: int
    trials: int
    size: int
    names: dict[str, dict[str, None]]
    """Each family's own statistics."""
    pairs: dict[Pairs, None] = field(default_factory=dict)
    totals: dict[str | Pairs, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Evaluator:
    agents: Mapping[str, Agent]
    blamed: Callable[[str], AbstractContextManager[None]]
    """Turns an error in a user's world into a message, given what was being done."""
    threads: int | None = 1

    # How a number is reached moves its last bits, so `sim.legacy.evaluating` has older rules.

    @classmethod
    def for_ensemble(cls) -> type["Evaluator"]:
        """The evaluator of the worlds that fit."""
        return cls

    @classmethod
    def is_only_observed(cls, world: World, name: str) -> bool:
        return world.offers(name) and not is_in_trajectories(world, name)

    def is_observed(self, world: World, cell: Cell) -> bool:
        """Whether the world's `observe` gives this, and not its trajectories."""
        name = cell.request.statistic
        is_better = cell.tasks >= _WORTH_A_TALLY or replaces(world, "observe")
        if cell.is_one_trial and is_better:
            return world.offers(name)
        return self.is_only_observed(world, name)

    def tasks_at_a_time(self, agent: Agent, tasks: int, trials: int) -> int:
        return min(tasks, agent.world.tasks_at_a_time(trials))

    def tables_at_a_time(self, world: World, tasks: int, trials: int) -> int:
        return drawing.tables_at_a_time(world, tasks, trials)

    def evaluate(self, cells: Sequence[Cell]) -> list[Floats]:
        """Each cell's value in each replicate."""
        observed: dict[tuple[str, int], dict[Cell, None]] = {}
        drawn = []
        for cell in cells:
            request = cell.request
            family = None if request.across_agents else request.families[0]
            if family and self.is_observed(self.agents[family].world, cell):
                observed.setdefault((family, cell.tasks), {})[cell] = None
            else:
                drawn.append(cell)
        found = dict(self._from_tables(drawn))
        for (family, tasks), own in observed.items():
            names = [cell.request.statistic for cell in own]
            found |= zip(own, self._observe(family, names, tasks).T, strict=True)
        return [found[cell] for cell in cells]

    def _observe(self, family: str, names: Sequence[str], tasks: int) -> Floats:
        def observe(table: tuple[World, Piece]) -> list[float]:
            world, piece = table
            return world.observe(names, tasks, piece.seed)

        agent = self.agents[family]
        with self.blamed(f"observing {family}"):
            tables = agent.tables(tasks, 1).one_by_one(agent.world)
            found = list(ordered_map(observe, tables, self.threads))
            return np.array(found, float).reshape(len(agent.seeds), len(names))

    def _from_tables(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Floats]]:
        passes = self._passes(cells)
        self._add_up(passes)
        values: dict[tuple[str, str, int, int], Floats] = {}
        pairs: dict[tuple[Pairs, int, int], Floats] = {}
        for each in passes:
            size = each.tasks, each.trials
            pairs |= {(key, *size): each.totals[key] for key in each.pairs}
            for family in filter(each.names.get, each.names):
                names = list(each.names[family])
                table = statistics.from_totals(names, each.totals[family]).T
                values |= {(family, n, *size): own for n, own in zip(names, table, strict=True)}

        @functools.cache
        def ranks(name: str, tasks: int, trials: int) -> dict[str, Floats]:
            rates = [values[family, name, tasks, trials] for family in self.agents]
            return dict(zip(self.agents, statistics.ranks(np.array(rates)), strict=True))

        for cell in cells:
            request, size = cell.request, (cell.tasks, cell.trials)
            if request.is_disagreement:
                yield cell, self._disagreement(request, pairs[self._pairs(request), *size])
            elif request.across_agents:
                yield cell, ranks(request.of_one_agent, *size)[request.families[0]]
            else:
                yield cell, values[request.families[0], request.statistic, *size]

    def _pairs(self, request: Asked) -> Pairs:
        among = request.families if len(request.families) > 1 else tuple(self.agents)
        return registry.parse(request.statistic).bin, among

    def _disagreement(self, request: Asked, totals: Floats) -> Floats:
        """`totals` has the shape (2, agents, replicates)."""
        if len(request.families) == 1:
            totals = totals[:, [list(self.agents).index(request.families[0])]]
        return statistics.ratio(*np.ascontiguousarray(totals.swapaxes(1, 2)).sum(axis=-1))

    def _passes(self, cells: Sequence[Cell]) -> list[_Pass]:
        """Each family is drawn alone, unless a disagreement needs them side by side."""
        passes: dict[tuple[str | None, int, int, int], _Pass] = {}
        for request, tasks, trials, _ in cells:
            if request.is_disagreement:
                size = min(self.tasks_at_a_time(a, tasks, trials) for a in self.agents.values())
                if (None, tasks, trials, size) not in passes:
                    names: dict[str, dict[str, None]] = {family: {} for family in self.agents}
                    passes[None, tasks, trials, size] = _Pass(tasks, trials, size, names)
                passes[None, tasks, trials, size].pairs[self._pairs(request)] = None
        for request, tasks, trials, _ in cells:
            if request.is_disagreement:
                continue
            for family in self.agents if request.across_agents else request.families:
                shape = tasks, trials, self.tasks_at_a_time(self.agents[family], tasks, trials)
                key = (None if (None, *shape) in passes else family, *shape)
                own = passes.setdefault(key, _Pass(*shape, {family: {}}))
                own.names[family][request.of_one_agent] = None
        return list(passes.values())

    def _add_up(self, passes: Sequence[_Pass]) -> None:
        """Fill in each pass's totals, whose last axis is the replicates."""
        jobs = (job for each in passes for job in self._jobs(each))
        for each, start, found in ordered_map(self._run_job, jobs, self.threads):
            replicates = len(self.agents[next(iter(each.names))].seeds)
            for key, totals in found.items():
                if key not in each.totals:
                    each.totals[key] = np.zeros((*totals.shape[:-1], replicates))
                each.totals[key][..., start : start + totals.shape[-1]] += totals

    def _jobs(self, each: _Pass) -> Iterator[tuple[_Pass, int, dict[str, Batch]]]:
        count, parts = max(_RATES_AT_A_TIME // (each.size * len(each.names)), 1), {}
        for family in each.names:
            world = self.agents[family].world
            count = min(count, self.tables_at_a_time(world, each.tasks, each.trials))
        for family in each.names:
            with self.blamed(f"observing {family}"):
                tables = self.agents[family].tables(each.tasks, each.trials)
            parts[family] = drawing.parts_of(tables, count, each.size)
        for own in zip(*parts.values(), strict=True):
            starts, batches = zip(*own, strict=True)
            yield each, starts[0], dict(zip(parts, batches, strict=True))

    def _run_job(
        self, job: tuple[_Pass, int, dict[str, Batch]]
    ) -> tuple[_Pass, int, dict[str | Pairs, Floats]]:
        each, start, batches = job
        bins = list(dict.fromkeys(chosen for chosen, _ in each.pairs))
        found: dict[str | Pairs, Floats] = {}
        rates: dict[tuple[Bin, str], Floats] = {}
        for family, tables in batches.items():
            names, totals, by_bin = list(each.names[family]), [], []
            with self.blamed(f"observing {family}"):
                for rows in drawing.drawn_tables(self.agents[family].world, tables):
                    statistics.require_one_agent(rows, ["success"] if bins else [])
                    totals.append(drawing.totals_of(rows, names, tables.first))
                    by_bin.append([statistics.task_rates(rows, chosen) for chosen in bins])
            found[family] = np.concatenate(totals, axis=-1)
            for chosen, own in zip(bins, zip(*by_bin, strict=True), strict=True):
                rates[chosen, family] = np.concatenate(own).reshape(len(tables), -1)
        for chosen, among in each.pairs:
            with self.blamed("comparing the families"):
                found[chosen, among] = _disagreement_totals([rates[chosen, f] for f in among])
        return each, start, found


def _disagreement_totals(rates: Sequence[Floats]) -> Floats:
    """Each agent's rates have a row for each table."""
    if len({own.shape for own in rates}) > 1:
        raise InputError("disagreement needs families with the same configurations.")
    tables, tasks = rates[0].shape
    parts = [
        statistics.disagreement_totals(np.array([own[start : start + count] for own in rates]))
        for start, count in spans(tables, max(_RATES_IN_CACHE // (len(rates) * tasks), 1))
    ]
    return np.concatenate(parts, axis=-1)
