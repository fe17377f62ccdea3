"""A setting: one study's parameters and sizes after any changes, and its replicates."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from sim.core.errors import InputError, check_range, unknown
from sim.core.rng import MAX_SEED, derive
from sim.model import MAX_TRAJECTORIES, Params, Stage, World
from sim.model.world import Piece
from sim.studies.experiment import Run, blamed_on
from sim.studies.families import STAGES, find_model, stages_named, with_attached, with_stages
from sim.studies.measurements import (
    MINUS,
    Asked,
    across_agents,
    of_one_agent,
    owner_splits,
    request_of,
)
from sim.studies.plan import MAX_REPLICATES, MAX_SIZE
from sim.studies.study import Study

TASKS, TRIALS = "tasks", "trials"
"""The sizes at which a plan's statistics are measured."""


@dataclass(frozen=True)
class Setting:
    study: Study
    families: Mapping[str, Params]
    sizes: Mapping[str, int]
    replicates: int
    seed: int
    targets: Sequence[str] | None = None
    """In tuning, the only measurements that are kept."""
    overridden: frozenset[tuple[str, str]] = frozenset()
    """The family and key of each parameter that was set, and so follows no posterior draw."""

    @classmethod
    def of(cls, study: Study, seed: int | None = None) -> "Setting":
        plan = study.plan
        seed = plan.seed if seed is None else check_range("seed", seed, 0, MAX_SEED)
        setting = cls(study, study.families, plan.sizes, plan.replicates, seed)
        return setting.changed({}, f"{study.plan_path}: ")

    @property
    def trials(self) -> int:
        return self.sizes.get(TRIALS, 1)

    def tasks(self, size: str | None = None) -> int:
        """The size of that name. By default it is `tasks`, or else the plan's only size."""
        candidates = [name for name in self.sizes if name != TRIALS]
        if size is None and TASKS not in candidates and len(candidates) != 1:
            raise InputError(
                f"{self.study.plan_path}: a statistic needs a number of tasks. Add `{TASKS}` under "
                "[sizes], or name a size after the statistic, as in agent.success@SIZE."
            )
        return self.sizes[size or (TASKS if TASKS in candidates else candidates[0])]

    def parameter(self, path: str) -> tuple[list[str], str]:
        """The families and the key that KEY, FAMILY.KEY or A+B.KEY names.

        A key is a parameter, STAGE.PARAMETER, or `stages`.
        """
        readings = list(owner_splits(path, self.families))
        readings = readings or list(owner_splits(path.removeprefix("families."), self.families))
        for names, key in readings:
            if all(key in self._keys(name) for name in names):
                return names, key
        if readings:
            names, key = readings[0]
            known = [k for name in names if key not in self._keys(name) for k in self._keys(name)]
            raise InputError(f"{path}: {unknown('parameter', key, known)}")
        key = path.removeprefix("shared.")
        if having := [name for name in self.families if key in self._keys(name)]:
            return having, key
        known = [known for name in self.families for known in self._keys(name)]
        owner = key.removeprefix("families.").rpartition(".")[0]
        if owner and not any(other.startswith(f"{owner}.") for other in known):
            stranger = next(name for name in owner.split("+") if name not in self.families)
            raise InputError(
                f"{path}: {unknown('family', stranger, self.families)} If it is a stage, attach "
                f"it first, as in {STAGES}={stranger}."
            )
        others = ["replicates", *self.sizes] if key == path else []
        raise InputError(f"{path}: {unknown('parameter', key, known + others)}")

    def _keys(self, family: str) -> list[str]:
        params = self.families[family]
        keys = list(params.parameter_table())
        return [*keys, STAGES] if isinstance(params, World) else keys

    def _has_parameter(self, key: str) -> bool:
        return any(key in self._keys(name) for name in self.families)

    def _with_stages(self, changes: Mapping[str, Any]) -> tuple["Setting", dict[str, Any]]:
        """This setting with the stages that `changes` names, and the other changes."""
        families, rest = dict(self.families), dict(changes)
        for path, value in changes.items():
            if path.rpartition(".")[2] == STAGES and path not in self.sizes:
                for name in self.parameter(path)[0]:
                    if STAGES not in families[name].parameter_table():
                        find = functools.partial(find_model, self.study)
                        families[name] = with_stages(families[name], value, find, f"{name}.")
                        rest.pop(path, None)
        return replace(self, families=families).with_stages_of(rest), rest

    def with_stages_of(self, paths: Iterable[str]) -> "Setting":
        """This setting, with each stage attached that a path names and its families lack."""
        find = functools.partial(find_model, self.study)
        added: dict[str, list[Stage]] = {}
        for path in paths:
            names, key = self._lacking(path)
            for stage in stages_named([key], find).values() if names else ():
                for name in names:
                    added.setdefault(name, []).append(stage)
        families = dict(self.families)
        for name, stages in added.items():
            if isinstance(world := families[name], World):
                families[name] = with_attached(world, stages)
        return replace(self, families=families) if added else self

    def _lacking(self, path: str) -> tuple[list[str], str]:
        """The families that a path is meant for and that have no such parameter, and its key."""
        owned = path.removeprefix("families.")
        if path.removeprefix("sizes.") in self.sizes or "." not in path:
            return [], path
        for names, key in [*owner_splits(path, self.families), *owner_splits(owned, self.families)]:
            return [name for name in names if not self._has_owner(name, key)], key
        key = path.removeprefix("shared.")
        is_attached = any(self._has_owner(name, key) for name in self.families)
        return [] if is_attached else list(self.families), key

    def _has_owner(self, family: str, key: str) -> bool:
        """Whether the family has the parameter, or the stage or table that the key starts with."""
        owner = key.partition(".")[0]
        return any(known.partition(".")[0] == owner for known in self._keys(family))

    def changed(self, changes: Mapping[str, Any], where: str = "") -> "Setting":
        """This setting with each path set: a parameter, a size, `stages` or `replicates`."""
        sizes, replicates = dict(self.sizes), self.replicates
        updates: dict[str, dict[str, Any]] = {}
        try:
            staged, changes = self._with_stages(changes)
            for path, value in changes.items():
                size = path.removeprefix("sizes.")
                if path == "replicates":
                    replicates = check_range(path, value, 2, MAX_REPLICATES)
                elif size in sizes or (size == TRIALS and not self._has_parameter(path)):
                    sizes[size] = check_range(path, value, 1, MAX_SIZE)
                elif size != path:
                    raise InputError(f"{path}: {unknown('size', size, sizes)}")
                else:
                    names, key = staged.parameter(path)
                    for name in names:
                        updates.setdefault(name, {})[key] = value
            families = dict(staged.families)
            for name, values in updates.items():
                families[name] = families[name].with_values(values, f"{name}.")
            for size, count in sizes.items():
                if count * replicates > MAX_TRAJECTORIES:
                    raise InputError(
                        f"replicates × sizes.{size} = {count * replicates:,}, over the limit of "
                        f"{MAX_TRAJECTORIES:,}. Lower one."
                    )
        except InputError as error:
            raise InputError(f"{where}{error}") from None
        overridden = self.overridden | {(name, key) for name in updates for key in updates[name]}
        return replace(
            self, families=families, sizes=sizes, replicates=replicates, overridden=overridden
        )

    def run(self, replicate: int, claims_only: bool = False) -> Run:
        seed = derive(self.seed, replicate)
        return Run(
            self.families, self.sizes, seed, self.study.plan.paper, claims_only, self.targets
        )

    def experiment(self, replicate: int, claims_only: bool = False) -> dict[str, float]:
        """What the experiment measures in one replicate."""
        module, path = self.study.module, self.study.experiment_path
        if not hasattr(module, "measure"):
            return {}
        with blamed_on(path, f"in replicate {replicate}"):
            return _numbers(module.measure(self.run(replicate, claims_only)))

    def measure(
        self, replicate: int, needed: Sequence[str], claims_only: bool = False
    ) -> dict[str, float]:
        """The experiment's measurements, and the statistics that the other `needed` name."""
        values = self.experiment(replicate, claims_only)
        missing = [name for name in needed if name not in values]
        differences = {
            name: name.split(MINUS) for name in missing if MINUS in name and not self.request(name)
        }
        terms = [term for pair in differences.values() for term in pair if term not in values]
        found = values | self.statistics([*missing, *terms], self.run(replicate))
        for name, pair in differences.items():
            if len(pair) == 2 and all(term in found for term in pair):
                found[name] = found[pair[0]] - found[pair[1]]
        return {name: v for name, v in found.items() if name in values or name in missing}

    def request(self, name: str) -> Asked | None:
        """The statistic that a measurement's name asks for, if it names one."""
        return request_of(name, self.families, self.sizes)

    def statistics(self, names: Iterable[str], run: Run) -> dict[str, float]:
        """Those of `names` that are statistics of the families, in one replicate."""
        jobs: dict[tuple[str | None, str | None, int], dict[str, Asked]] = {}
        for name in names:
            if request := self.request(name):
                family = None if request.across_agents else request.families[0]
                jobs.setdefault((family, request.size, self._trials_for(request)), {})[name] = (
                    request
                )
        task_seed = run.task_seed if self.study.plan.same_tasks else None
        values: dict[str, float] = {}
        for (family, size, trials), requests in jobs.items():
            if family is None:
                found = self._across_agents(list(requests.values()), self.tasks(size), run)
            else:
                seed = run.seed_for(family)
                sized = self
                if trials != self.trials:
                    sized = replace(self, sizes={**self.sizes, TRIALS: trials})
                found = sized.observe(family, list(requests), self.tasks(size), seed, task_seed)
            values |= zip(requests, found, strict=True)
        return values

    def _trials_for(self, request: Asked) -> int:
        """In a plan for a posterior, `trials` is the paper's, and a claim may ask about more."""
        if self.study.plan.tune.posterior:
            return max(self.trials, request.trials)
        return self.trials

    def offered(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Those of `names` that one family's world can measure alone, by that family."""
        by_family: dict[str, list[str]] = {}
        for name in names:
            request = self.request(name)
            if request and not request.across_agents:
                by_family.setdefault(request.families[0], []).append(name)
        return by_family

    def observe(
        self, family: str, names: Sequence[str], n: int, seed: int, task_seed: int | None = None
    ) -> list[float]:
        """One family's statistics on n tasks. `names` are among those that it is `offered`."""
        world = self.families[family]
        assert isinstance(world, World)
        asked = [request.statistic for request in map(self.request, names) if request]
        plain = task_seed is None and (self.trials == 1 or self.study.plan.format == 1)
        # In a plan of format 1, a size called `trials` may mean anything, and be of any size.
        trials = 1 if plain and all(map(world.offers, asked)) else self.trials
        with self._blamed(f"observing {family}"):
            return of_one_agent(world, asked, Piece.checked(n, seed, trials, task_seed), plain)

    def _across_agents(self, requests: Sequence[Asked], tasks: int, run: Run) -> list[float]:
        same_tasks = self.study.plan.same_tasks
        worlds = {name: world for name, world in self.families.items() if isinstance(world, World)}
        with self._blamed("comparing the families"):
            if not same_tasks and any(r.statistic.startswith("disagreement") for r in requests):
                raise InputError("disagreement needs shared tasks. Add same_tasks = true.")
            task_seed = run.task_seed if same_tasks else None
            wholes = {
                name: Piece.checked(tasks, run.seed_for(name), self.trials, task_seed)
                for name in worlds
            }
            return across_agents(worlds, wholes, requests)

    def _blamed(self, when: str) -> AbstractContextManager[None]:
        study = self.study
        return blamed_on(study.experiment_path if study.source else study.plan_path, when)

    def require(self, needed: Mapping[str, str], claims_only: bool = False) -> None:
        """Refuse at once if a name is not measured. `needed` maps each to where it is asked for."""
        measured = self.measure(0, list(needed), claims_only)
        for name, place in needed.items():
            if name not in measured:
                if claims_only and name in self.experiment(0):
                    raise InputError(f"{place}: {name!r} is skipped when run.claims_only is set.")
                raise InputError(f"{place}: {self._not_measured(name, measured)}")

    def _not_measured(self, name: str, measured: Iterable[str]) -> str:
        if hasattr(self.study.module, "measure"):
            return unknown("measurement", name, measured)
        usual = ("success", "score", "steps", "k_eff", "rank", "disagreement")
        known = [f"{family}.{statistic}" for family in self.families for statistic in usual]
        return (
            f"{unknown('measurement', name, known)} Name a statistic that `trajsim params WORLD` "
            f"lists, or define measure(run) in {self.study.experiment_path}."
        )


def _numbers(returned: Any) -> dict[str, float]:
    if not hasattr(returned, "items"):
        kind = type(returned).__name__
        raise InputError(f"measure(run) returned a {kind}. Return a dict of named numbers.")
    values = dict(returned.items())
    for name, value in values.items():
        if type(value) is float and type(name) is str:
            continue
        if not isinstance(name, str) or not isinstance(value, Real | np.bool_ | None):
            raise InputError(
                f"measure(run) returned {name!r}: {value!r:.60}. Give each name one number, "
                "or NaN where it is undefined."
            )
        values[name] = math.nan if value is None else float(value)
    return values
