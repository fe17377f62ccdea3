"""Measurements in each of the worlds that fit: their true values, or what one run would show.

A statistic's true value is its value on many more tasks than the paper had. That of an
experiment's own measurement is its mean over some replicates. Frozen results depend on every seed
and constant here.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sim.core.parallel import ordered_map
from sim.core.rng import derive
from sim.model import World
from sim.studies.measurements import Asked, Term, by_what_if, difference
from sim.studies.setting import TRIALS, Setting, Varied, in_replicates, varied_in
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

    def _terms(self, name: str) -> list[Term]:
        return [Term(name, None, None)] if name in self._of_experiment else self.setting.terms(name)

    def _request(self, measurement: str) -> Asked | None:
        return None if measurement in self._of_experiment else self.setting.request(measurement)

    def _is_slow(self, measurement: str) -> bool:
        request = self._request(measurement)
        if request is None or request.is_disagreement:
            return True
        world = self.setting.families[request.families[0]]
        assert isinstance(world, World)
        return self.setting.evaluator.is_only_observed(world, request.statistic)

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
        seed = derive(self.setting.seed, "true values", repeat)

        def enlarged(setting: Setting) -> Setting:
            sizes = dict.fromkeys(setting.sizes, tasks) | {TRIALS: trials}
            return replace(setting, sizes=sizes, seed=seed)

        return self._measure(names, enlarged, REPLICATES_IN_A_WORLD)

    def single_runs(self, names: Sequence[str]) -> Columns:
        """What one run of the setting's size shows in each world, each on tasks of its own."""
        seed = derive(self.setting.seed, "run")
        return self._measure(names, lambda setting: replace(setting, seed=seed), 1)

    def _measure(
        self, names: Sequence[str], sized: Callable[[Setting], Setting], replicates: int
    ) -> Columns:
        terms = {name: self._terms(name) for name in names}
        wanted = by_what_if(term for own in terms.values() for term in own)
        ensembles = {
            what_if: replace(self, setting=self.setting.under(what_if)) if what_if else self
            for what_if in wanted
        }
        is_slow = any(ensembles[key]._is_slow(name) for key in wanted for name in wanted[key])
        worlds = range(min(self.count, SLOW_WORLDS) if is_slow else self.count)
        found = {}
        for what_if, own in ensembles.items():
            setting = sized(own.setting)
            found[what_if] = {
                **own._of_worlds(wanted[what_if], setting, worlds),
                **own._of_replicates(wanted[what_if], setting.seed, worlds, replicates),
            }
        return {name: difference(own, found) for name, own in terms.items()}

    def _of_worlds(self, names: Sequence[str], sized: Setting, worlds: range) -> Columns:
        """Those of the names that are statistics, each with as many trials as it needs."""
        jobs: dict[tuple[bool, int], list[str]] = {}
        for name in names:
            if request := self._request(name):
                trials = max(sized.trials, request.trials)
                jobs.setdefault((self._is_slow(name), trials), []).append(name)
        seeds, varied = sized.seeds(worlds), in_replicates(self._varied, worlds)
        found: dict[str, NDArray[np.float64]] = {}
        for (is_slow, trials), own in jobs.items():
            evaluator = sized.evaluator if is_slow else sized.evaluator.for_ensemble()
            sizes = {**sized.sizes, TRIALS: trials}
            alone = replace(sized.worlds_alone(), sizes=sizes, evaluator=evaluator)
            found |= alone.evaluate(own, seeds, varied, self.threads)
        return found

    def _of_replicates(
        self, names: Sequence[str], seed: int, worlds: range, replicates: int
    ) -> Columns:
        """The other names. An experiment runs at the setting's own sizes, which it may study."""
        own = [name for name in names if self._request(name) is None]

        def measure(number: int) -> dict[str, float]:
            world = replace(self.setting.at(self._varied, number), seed=derive(seed, number))
            rows = [world.experiment(replicate) for replicate in range(replicates)]
            return {name: _mean(found) for name, found in to_columns(rows, own).items()}

        return to_columns(list(ordered_map(measure, worlds, self.threads)), own) if own else {}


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
