"""A setting: one study's parameters and sizes after any changes, and its replicates."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError, check_range, unknown
from sim.core.parallel import ordered_map
from sim.core.rng import MAX_SEED, derive, derive_each
from sim.legacy.evaluating import ReplicatesBefore3
from sim.model import MAX_TRAJECTORIES, Params, Stage, World, registry
from sim.studies import paths
from sim.studies.evaluator import Agent, Cell, Evaluator
from sim.studies.experiment import SHARED_TASKS, Run, blamed_on, measurements_of
from sim.studies.families import STAGES, find_model, stages_named, with_attached, with_stages
from sim.studies.measurements import (
    UNDER,
    Asked,
    Term,
    by_what_if,
    difference,
    request_of,
    terms_of,
)
from sim.studies.plan import MAX_REPLICATES, MAX_SIZE, flatten
from sim.studies.study import Study
from sim.studies.verdicts import Columns, to_columns

Varied = Mapping[str, Mapping[str, NDArray[np.float64]]]
"""For each family, the value in each replicate of the parameters that vary."""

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
    same_tasks: bool = False
    runs_experiment: bool = True
    """If not, every measurement is a statistic of the worlds."""
    evaluator: type[Evaluator] = Evaluator
    run: int = 0
    """Settings that differ only in this have the same tasks, and other luck in their trials."""

    @classmethod
    def of(cls, study: Study, seed: int | None = None) -> "Setting":
        plan = study.plan
        seed = plan.seed if seed is None else check_range("seed", seed, 0, MAX_SEED)
        setting = cls(study, study.families, plan.sizes, plan.replicates, seed)
        evaluator = Evaluator if study.results_format >= 3 else ReplicatesBefore3
        setting = replace(setting, same_tasks=plan.same_tasks, evaluator=evaluator)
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
        """The families and the key that KEY, FAMILY.KEY or A+B.KEY names."""
        return paths.parameter(path, self.families, self.sizes)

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

    def with_stages_of(self, changed: Iterable[str]) -> "Setting":
        """This setting, with each stage attached that a path names and its families lack."""
        find = functools.partial(find_model, self.study)
        added: dict[str, list[Stage]] = {}
        for path in (path for path in changed if path.removeprefix("sizes.") not in self.sizes):
            names, key = paths.lacking(path, self.families)
            for stage in stages_named([key], find).values() if names else ():
                for name in names:
                    added.setdefault(name, []).append(stage)
        families = dict(self.families)
        for name, stages in added.items():
            if isinstance(world := families[name], World):
                families[name] = with_attached(world, stages)
        return replace(self, families=families) if added else self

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
                elif size in sizes or (size == TRIALS and not paths.any_has(self.families, path)):
                    sizes[size] = check_range(path, value, 1, MAX_SIZE)
                elif size != path and "sizes" not in self.families:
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

    def under(self, what_if: str | None) -> "Setting":
        """This setting with the changes of one of the plan's controls."""
        for control in self.study.plan.controls:
            if control.id == what_if:
                where = f"{self.study.plan_path}: controls[{what_if}].set: "
                return self.changed(control.set, where)
        return self

    def worlds_alone(self) -> "Setting":
        """This setting without its experiment, for a fit whose targets the worlds give."""
        return replace(self, runs_experiment=False, evaluator=Evaluator)

    def at(self, varied: Varied, place: int) -> "Setting":
        """This setting with one replicate's values. After the last comes the first again."""
        families = dict(self.families)
        for family, columns in varied.items():
            if values := {key: float(own[place % len(own)]) for key, own in columns.items()}:
                families[family] = families[family].with_values(values, f"{family}.")
        return replace(self, families=families) if any(varied.values()) else self

    # What a measurement's name means.

    def request(self, name: str) -> Asked | None:
        """The statistic that a measurement's name asks for, if it names one."""
        return request_of(name, self.families, self.sizes)

    def terms(self, name: str) -> list[Term]:
        """A measurement's one term, or the two of a difference."""
        return terms_of(name, self.request, [control.id for control in self.study.plan.controls])

    def offered(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Those of `names` that one family's world can measure alone, by that family."""
        by_family: dict[str, list[str]] = {}
        for name in names:
            request = self.request(name)
            if request and not request.across_agents:
                by_family.setdefault(request.families[0], []).append(name)
        return by_family

    # Measuring.

    def seeds(self, numbers: Iterable[int]) -> NDArray[np.uint64]:
        """The seeds of these replicates."""
        return np.array([derive(self.seed, number) for number in numbers], np.uint64)

    def experiment(self, replicate: int, claims_only: bool = False) -> dict[str, float]:
        """What the experiment measures in one replicate."""
        return self._experiment(derive(self.seed, replicate), replicate, claims_only)

    def _experiment(self, seed: int, number: int, claims_only: bool) -> dict[str, float]:
        if not self._has_experiment:
            return {}
        run = Run(self.families, self.sizes, seed, self.study.plan.paper, claims_only, self.targets)
        with blamed_on(self.study.experiment_path, f"in replicate {number}"):
            return measurements_of(self.study.module.measure(run))

    @property
    def _has_experiment(self) -> bool:
        return self.runs_experiment and hasattr(self.study.module, "measure")

    def measure(
        self, replicate: int, needed: Sequence[str], claims_only: bool = False
    ) -> dict[str, float]:
        """`evaluate` for one replicate."""
        seeds = self.seeds([replicate])
        found = self.evaluate(needed, seeds, claims_only=claims_only, first=replicate)
        return {name: float(column[0]) for name, column in found.items()}

    def evaluate(
        self,
        names: Sequence[str],
        seeds: NDArray[np.uint64],
        varied: Varied | None = None,
        threads: int | None = 1,
        *,
        claims_only: bool = False,
        first: int = 0,
    ) -> Columns:
        """The experiment's measurements, and those of `names` that can be measured besides.

        Args:
            names: Statistics, what-ifs and differences. What the experiment gives comes first.
            seeds: One for each replicate.
            varied: Parameters' values in each replicate. They are not checked.
            threads: How many threads. The result never depends on it.
            claims_only: The experiment may skip what no claim needs.
            first: The number of the first replicate, for a message.
        """
        varied = varied or {}

        def run_experiment(place: int) -> dict[str, float]:
            return self.at(varied, place)._experiment(int(seeds[place]), first + place, claims_only)

        places = range(len(seeds) if self._has_experiment else 0)
        rows = list(ordered_map(run_experiment, places, threads))
        missing = [name for name in names if not rows or any(name not in row for row in rows)]
        terms = {name: self.terms(name) for name in missing}
        # Frozen results have the statistics before the differences.
        missing.sort(key=lambda name: len(terms[name]))

        found: dict[str | None, Columns] = {}
        for what_if, own in by_what_if(term for name in missing for term in terms[name]).items():
            if what_if is None:
                lacking = [n for n in own if not rows or any(n not in row for row in rows)]
                found[None] = _filled(rows, self._statistics(lacking, seeds, varied, threads))
            else:
                under = replace(self, overridden=frozenset()).under(what_if)
                found[what_if] = under.evaluate(own, seeds, under.unset(varied), threads)

        wanted = {name: column for name, column in found.get(None, {}).items() if name in terms}
        for name in missing:
            if all(term.measurement in found[term.what_if] for term in terms[name]):
                wanted[name] = difference(terms[name], found)
        return _filled(rows, wanted)

    def unset(self, varied: Varied) -> Varied:
        """Less the parameters that this setting has changed or taken away."""
        kept = {}
        for family, columns in varied.items():
            known = self.families[family].parameter_table() if columns else {}
            free = (key for key in columns if key in known and (family, key) not in self.overridden)
            kept[family] = {key: columns[key] for key in free}
        return kept

    def _statistics(
        self, names: Iterable[str], seeds: NDArray[np.uint64], varied: Varied, threads: int | None
    ) -> Columns:
        """Those of `names` that are statistics of the families, grouped by family and size."""
        groups: dict[tuple[Any, ...], dict[str, Cell]] = {}
        for name in names:
            if request := self.request(name):
                cell, owner = self._cell(request), request.across_agents or request.families[0]
                groups.setdefault((owner, request.size, cell.trials), {})[name] = cell
        cells = {name: cell for group in groups.values() for name, cell in group.items()}
        if not cells:
            return {}
        owners = {owner for owner, *_ in groups}
        shared_tasks = derive_each(seeds, *SHARED_TASKS) if self.same_tasks else None
        agents = {}
        for family, world in self.families.items():
            if isinstance(world, World) and owners & {family, True}:
                luck = derive_each(seeds, family)
                task_seeds = luck if shared_tasks is None else shared_tasks
                if self.run:
                    luck = derive_each(luck, "run", self.run)
                agents[family] = Agent(world, varied.get(family, {}), luck, task_seeds)
        found = self.evaluator(agents, self._blamed, threads).evaluate(list(cells.values()))
        return dict(zip(cells, found, strict=True))

    def run_behind(self, request: Asked) -> int:
        """Which of the paper's runs a figure is from: its budget, if each had a run, or else 0."""
        statistic = registry.find_statistic(request.statistic)
        if statistic and self.study.plan.tune.separate_budgets:
            return statistic.means[0].bin.budget or 0
        return 0

    def _cell(self, request: Asked) -> Cell:
        plan, trials = self.study.plan, self.trials
        if request.across_agents:
            self._require_comparable(request)
        if plan.tune.posterior:  # `trials` is then the paper's, and a claim may ask about more
            trials = max(trials, request.trials)
        # In a plan of format 1, a size called `trials` may mean anything.
        is_one_trial = not self.same_tasks and (trials == 1 or plan.format == 1)
        return Cell(request, self.tasks(request.size), trials, is_one_trial)

    def _require_comparable(self, request: Asked) -> None:
        with self._blamed("comparing the families"):
            if request.is_disagreement and not self.same_tasks:
                raise InputError("disagreement needs shared tasks. Add same_tasks = true.")
            if sum(isinstance(world, World) for world in self.families.values()) < 2:
                raise InputError(f"{request.statistic} needs two families that are worlds.")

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
        what_ifs = [control.id for control in self.study.plan.controls]
        for term in self.terms(name):
            measurement, under, what_if = term.measurement.rpartition(UNDER)
            if under and self.request(measurement):
                return unknown("control", what_if, what_ifs)
        if hasattr(self.study.module, "measure"):
            return unknown("measurement", name, measured)
        usual = [quantity.name for quantity in registry.shared() if not quantity.takes_k]
        known = [f"{family}.{statistic}" for family in self.families for statistic in usual]
        return (
            f"{unknown('measurement', name, known)} Name a statistic that `trajsim params WORLD` "
            f"lists, or define measure(run) in {self.study.experiment_path}."
        )


def _filled(rows: Sequence[Mapping[str, float]], others: Columns) -> Columns:
    """The experiment's rows as columns, with `others` wherever it gave no such measurement."""
    if not rows:
        return others
    columns = dict(to_columns(rows, dict.fromkeys(itertools.chain(rows[0], others, *rows))))
    for name, column in others.items():
        columns[name] = np.where([name in row for row in rows], columns[name], column)
    return columns


def varied_in(setting: Setting) -> Varied:
    """The adopted draws, less those of parameters that the setting has changed or taken away.

    A family that was added after the fit follows the shared draws, unless it has its own value.
    """
    adopted, plan = setting.study.posterior, setting.study.plan
    varied: dict[str, dict[str, NDArray[np.float64]]] = {name: {} for name in setting.families}
    if adopted is None:
        return varied
    planned = replace(setting, families=setting.study.families)
    for path, column in adopted.draws.items():
        families, key = planned.parameter(path)
        for family in families:
            if family in adopted.basis.families or key not in flatten(plan.families[family]):
                varied[family][key] = np.array(column)
    kept = setting.unset(varied)
    for family, columns in kept.items():
        _check_ends(setting.families[family], columns, f"{setting.study.posterior_path}: {family}.")
    return kept


def _check_ends(params: Params, columns: Mapping[str, NDArray[np.float64]], where: str) -> None:
    """A kernel takes a batch's values unchecked."""
    table = params.parameter_table()
    for key, draws in columns.items():
        low, high = table[key].bounds or (-np.inf, np.inf)
        for end in float(draws.min()), float(draws.max()):
            if not low <= end <= high:
                params.with_values({key: end}, where)


def in_replicates(varied: Varied, numbers: Sequence[int]) -> Varied:
    """The draws of these replicates. After the last draw comes the first again."""
    return {
        family: {key: draws.take(numbers, mode="wrap") for key, draws in columns.items()}
        for family, columns in varied.items()
    }
