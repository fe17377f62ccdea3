"""Measurements in each of the worlds that fit: their true values, or what one run would show.

A statistic's true value is its value on many more tasks than the paper had. That of an
experiment's own measurement is its mean over some replicates. Frozen results depend on every seed
and constant here.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sim.core.parallel import ordered_map
from sim.core.rng import derive
from sim.model import World, statistics
from sim.studies.experiment import Run
from sim.studies.measurements import MINUS, Asked, only_own
from sim.studies.posterior import Varied, in_world, varied_in
from sim.studies.setting import TRIALS, Setting
from sim.studies.verdicts import Columns, to_columns

SLOW_WORLDS = 200
"""The most worlds in which to measure what can't be measured many worlds at a time."""
REPLICATES_IN_A_WORLD = 25


@dataclass(frozen=True)
class Ensemble:
    """A setting in each of its first `count` draws."""

    setting: Setting
    count: int
    threads: int | None

    @functools.cached_property
    def _varied(self) -> Varied:
        return varied_in(self.setting)

    @functools.cached_property
    def _of_experiment(self) -> set[str]:
        return set(self.setting.experiment(0))

    def _terms(self, name: str) -> list[str]:
        is_whole = name in self._of_experiment or self.setting.request(name)
        return [name] if is_whole else name.split(MINUS)

    def _request(self, term: str) -> Asked | None:
        return None if term in self._of_experiment else self.setting.request(term)

    def _is_batched(self, term: str) -> bool:
        request = self._request(term)
        if request is None or request.statistic.startswith("disagreement"):
            return False
        world = self.setting.families[request.families[0]]
        assert isinstance(world, World)
        return not (world.offers(request.statistic) and only_own(world, request.statistic))

    def true_values(
        self, names: Sequence[str], tasks: int, trials: int, repeat: int = 0
    ) -> Columns:
        """Each world's own value of each measurement.

        Args:
            names: The measurements.
            tasks: How many tasks stand in for all tasks.
            trials: The least number of trials of each.
            repeat: Another number gives other seeds.
        """
        sizes = dict.fromkeys(self.setting.sizes, tasks) | {TRIALS: trials}
        seed = derive(self.setting.seed, "true values", repeat)
        large = replace(self.setting, sizes=sizes, seed=seed)
        return self._measure(names, large, REPLICATES_IN_A_WORLD)

    def single_runs(self, names: Sequence[str]) -> Columns:
        """What one run of the setting's size shows in each world, each on tasks of its own."""
        return self._measure(names, replace(self.setting, seed=derive(self.setting.seed, "run")), 1)

    def _measure(self, names: Sequence[str], sized: Setting, replicates: int) -> Columns:
        terms = list(dict.fromkeys(term for name in names for term in self._terms(name)))
        slow = [term for term in terms if not self._is_batched(term)]
        count = min(self.count, SLOW_WORLDS) if slow else self.count
        found = dict(self._one_by_one(slow, sized, replicates, count)) if slow else {}
        jobs: dict[tuple[int, int], dict[str, Asked]] = {}
        for term in terms:
            if term not in slow and (request := self._request(term)):
                trials = max(sized.trials, request.trials)
                jobs.setdefault((sized.tasks(request.size), trials), {})[term] = request
        runs = [sized.run(number) for number in range(count)]
        for (tasks, trials), requests in jobs.items():
            found |= self._batched(requests, tasks, trials, runs)
        columns = {}
        for name in names:
            first, *second = self._terms(name)
            columns[name] = found[first] - found[second[0]] if second else found[first]
        return columns

    def _batched(
        self, requests: dict[str, Asked], tasks: int, trials: int, runs: Sequence[Run]
    ) -> Columns:
        families = self.setting.families
        worlds = {name: world for name, world in families.items() if isinstance(world, World)}
        asked: dict[str, dict[str, None]] = {}
        for request in requests.values():
            for family in worlds if request.across_agents else request.families:
                asked.setdefault(family, {})[_of_one_agent(request)] = None

        task_seeds = None
        if self.setting.study.plan.same_tasks:
            task_seeds = np.array([run.task_seed for run in runs], np.uint64)
        found: dict[tuple[str, str], NDArray[np.float64]] = {}
        for family, own in asked.items():
            values = {key: draws[: len(runs)] for key, draws in self._varied[family].items()}
            seeds = np.array([run.seed_for(family) for run in runs], np.uint64)
            with self.setting._blamed(f"observing {family}"):
                table = worlds[family].statistics_of_many(
                    list(own), values, tasks, seeds, trials, task_seeds, threads=self.threads
                )
            found |= {(family, name): column for name, column in zip(own, table.T, strict=True)}

        @functools.cache
        def ranks(name: str) -> dict[str, NDArray[np.float64]]:
            places = statistics.ranks(np.array([found[family, name] for family in worlds]))
            return dict(zip(worlds, places, strict=True))

        columns = {}
        for term, request in requests.items():
            family, name = request.families[0], _of_one_agent(request)
            columns[term] = ranks(name)[family] if request.across_agents else found[family, name]
        return columns

    def _one_by_one(
        self, terms: Sequence[str], sized: Setting, replicates: int, count: int
    ) -> Columns:
        """An experiment always runs at the setting's own sizes, which may be what it studies."""
        own = [term for term in terms if self._request(term) is None]
        of_worlds = [term for term in terms if term not in own]

        def measure(number: int) -> dict[str, float]:
            world = in_world(sized, self._varied, number)
            values = world.statistics(of_worlds, world.run(number))
            if own:
                planned = replace(world, sizes=self.setting.sizes, seed=derive(sized.seed, number))
                rows = [planned.experiment(replicate) for replicate in range(replicates)]
                values |= {name: _mean(found) for name, found in to_columns(rows, own).items()}
            return values

        return to_columns(list(ordered_map(measure, range(count), self.threads)), terms)


def _of_one_agent(request: Asked) -> str:
    """A rank is worked out from every agent's success."""
    if request.across_agents:
        return request.statistic.replace("rank", "success", 1)
    return request.statistic


def _mean(column: NDArray[np.float64]) -> float:
    defined = column[~np.isnan(column)].tolist()
    return math.fsum(defined) / len(defined) if 2 * len(defined) >= len(column) else math.nan


def claims_true_values(setting: Setting, threads: int | None) -> Columns | None:
    """The true values that the claims are judged on, or None for a study without draws."""
    study = setting.study
    if study.posterior is None:
        return None
    ensemble = Ensemble(setting, study.posterior.count, threads)
    names = study.plan.claim_measurements()
    return ensemble.true_values(names, study.posterior.true_tasks, study.posterior.true_trials)
