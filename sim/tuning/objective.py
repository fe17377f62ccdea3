"""What tuning minimises: χ², the squared misses of the targets in their own standard errors."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.studies.plan import PaperFigure
from sim.studies.setting import TASKS, TRIALS, Setting
from sim.studies.verdicts import Summary, summarise

Vector = NDArray[np.float64]
Free = Mapping[str, Sequence[float] | None]

_UNDEFINED_Z = 100.0  # steers the search away from where a target is undefined
_TIMES_PAPER, _MAX_TASKS = 20, 10**6


@dataclass(frozen=True)
class FreeParameter:
    """One free number. It sets `key` in each of `families`."""

    name: str
    families: tuple[str, ...]
    key: str
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    def at(self, share: float) -> float:
        return min(self.high, self.low + float(share) * (self.high - self.low))

    @property
    def digits(self) -> int:
        """Decimals for a ten-thousandth of the range: finer than any fit, and readable."""
        return 4 - math.floor(math.log10(self.high - self.low))

    def rounded(self, share: float) -> float:
        return min(max(round(self.at(share), self.digits), self.low), self.high)


def parameters_for(
    setting: Setting, free: Free, fitted: Sequence[str], predicted: Sequence[str] = ()
) -> list[FreeParameter]:
    """PARAMETER gives each fitted family its own; shared.PARAMETER or A+B.PARAMETER, one for all.

    The families in `predicted` have only held-out targets. They follow the shared parameters.
    """
    parameters: dict[tuple[tuple[str, ...], str], FreeParameter] = {}
    for path, given in free.items():
        named, key = setting.parameter(path)
        names = tuple(name for name in named if name in fitted)
        together = (*names, *(name for name in named if name in predicted))
        groups = [together] if names and path != key else [(name,) for name in names]
        for group in groups:
            entry = setting.families[group[0]].parameter_table().get(key)
            if entry is None or entry.kind is not float:
                raise InputError(f"{path} is no real number, so it can't be tuned. Sweep it.")
            if not (limits := given or entry.bounds):
                raise InputError(f"{path} has no range of its own. Give one: {path}=LOW:HIGH.")
            if np.shape(limits) != (2,):
                raise InputError(f"{path} = {limits!r}: give its bounds as (low, high).")
            low, high = limits
            if not low < high:
                raise InputError(f"{path}={low:g}:{high:g}: the low end must be below the high.")
            for name in group:
                for end in limits:
                    setting.changed({f"{name}.{key}": float(end)})
            label = f"{group[0]}.{key}" if len(group) == 1 else path
            parameters[group, key] = FreeParameter(label, group, key, float(low), float(high))
    owners = [
        f"{family}.{parameter.key}"
        for parameter in parameters.values()
        for family in parameter.families
    ]
    if twice := [owner for owner in owners if owners.count(owner) > 1]:
        raise InputError(f"{twice[0]} is freed twice, once shared. Free it once.")
    return sorted(parameters.values(), key=lambda parameter: fitted.index(parameter.families[0]))


def changes_for(parameters: Sequence[FreeParameter], values: Sequence[float]) -> dict[str, float]:
    pairs = zip(parameters, values, strict=True)
    return {
        f"{family}.{parameter.key}": value
        for parameter, value in pairs
        for family in parameter.families
    }


def undefined(figure: PaperFigure) -> InputError:
    return InputError(
        f"{figure.measurement} is undefined in this world: perhaps its tasks never "
        "fall in that bin. Drop the target, or give the world a shape that has some."
    )


def simplest(setting: Setting, original: Setting, names: Sequence[str]) -> Setting:
    """The setting without its experiment, if the worlds alone give these measurements.

    `original` is the setting before a table added families or changed their tasks.
    """
    requests = [setting.request(name) for name in names]
    if not all(requests):
        return setting
    if not setting.same_tasks and any(request and request.is_disagreement for request in requests):
        return setting
    # An experiment may mean something else by such a name.
    measured = original.experiment(0)
    by_family = original.offered(name for name in names if name in measured)
    if sum(map(len, by_family.values())) < sum(name in measured for name in names):
        return setting
    for own in by_family.values():
        if not _worlds_agree(original, {name: measured[name] for name in own}):
            return setting
    return setting.worlds_alone()


def at_size(setting: Setting, tasks: int, trials: int) -> Setting:
    """The setting with that many tasks in each of its sizes."""
    return replace(setting, sizes=dict.fromkeys([*setting.sizes, TASKS], tasks) | {TRIALS: trials})


def _worlds_agree(setting: Setting, measured: Mapping[str, float]) -> bool:
    """Whether the worlds give the experiment's numbers in replicate 0, at one of the sizes."""
    others = [n for size, n in setting.sizes.items() if size != TASKS and n <= _MAX_TASKS]
    for n in [setting.sizes[TASKS], *others] if TASKS in setting.sizes else others:
        alone = at_size(replace(setting, runs_experiment=False), n, setting.trials)
        try:
            found = alone.measure(0, list(measured))
        except InputError:  # the world has no such statistic
            return False
        if np.allclose([found[name] for name in measured], [*measured.values()], equal_nan=True):
            return True
    return False


@dataclass(frozen=True)
class Objective:
    """Every evaluation reuses the same draws, so the surface is smooth enough to descend."""

    setting: Setting
    targets: Sequence[PaperFigure]
    parameters: Sequence[FreeParameter]

    @functools.cached_property
    def is_separable(self) -> bool:
        """Whether each target is of one family's world, so that the families can be run apart."""
        offered = self.setting.offered(self._names).values()
        return not self.setting.runs_experiment and sum(map(len, offered)) == len(self._names)

    @functools.cached_property
    def tasks(self) -> int:
        """Enough that the simulation's own error is small beside the targets'."""
        wanted = min(_TIMES_PAPER * max(target.n for target in self.targets), _MAX_TASKS)
        sizes = self.setting.sizes
        planned = sizes.get(TASKS) or min(max(sizes.values(), default=1), _MAX_TASKS)
        return max(planned * self.setting.replicates, wanted)

    @functools.cached_property
    def _names(self) -> list[str]:
        return [target.measurement for target in self.targets]

    @functools.cached_property
    def _observers(self) -> list[tuple[Callable[..., dict[str, float]], list[int]]]:
        """For each family, a function of its own parameters, and which those are.

        Each remembers its answers, so moving one family's parameter reruns that family alone.
        """

        large = at_size(self.setting, self.tasks, self.setting.trials)

        def observe(family: str, names: list[str], keys: list[str], *values: float) -> Any:
            world = self.setting.families[family].replace(**dict(zip(keys, values, strict=True)))
            alone = replace(large, families={family: world}, same_tasks=False)
            found = alone.evaluate(names, np.array([large.seed], np.uint64))
            return {name: found[name][0] for name in names}

        observers: list[Any] = []
        for family, names in self.setting.offered(self._names).items():
            own = [
                index
                for index, parameter in enumerate(self.parameters)
                if family in parameter.families
            ]
            keys = [self.parameters[index].key for index in own]
            remembering = functools.lru_cache(256)(functools.partial(observe, family, names, keys))
            observers.append((remembering, own))
        return observers

    def predict(self, shares: Vector) -> Vector:
        """Each target's measurement, with each parameter at that share of its range."""
        values = [
            parameter.at(share) for parameter, share in zip(self.parameters, shares, strict=True)
        ]
        if self.is_separable:
            found: dict[str, float] = {}
            for observe, own in self._observers:
                found |= observe(*(values[index] for index in own))
            return np.array([found[name] for name in self._names])
        return np.array([summary.mean for summary in self.summaries(values)])

    def summaries(self, values: Sequence[float]) -> list[Summary]:
        """Each target's measurement over the replicates, with the parameters at these values."""
        changes = changes_for(self.parameters, values)
        setting = replace(self.setting, targets=self._names).changed(changes)
        columns = setting.evaluate(self._names, setting.seeds(range(setting.replicates)))
        undefined = np.full(setting.replicates, np.nan)
        return [summarise(columns.get(name, undefined)) for name in self._names]

    @functools.cached_property
    def _paper(self) -> tuple[Vector, Vector]:
        return np.array([t.value for t in self.targets]), np.array([t.error for t in self.targets])

    def residuals(self, shares: Vector) -> Vector:
        z: Vector = (self.predict(shares) - self._paper[0]) / self._paper[1]
        return np.where(np.isfinite(z), z, _UNDEFINED_Z)

    def chi2(self, shares: Vector) -> float:
        return math.fsum(self.residuals(shares) ** 2)

    def plan_shares(self) -> Vector:
        """Where the setting's own values stand."""
        shares = [
            (self.setting.families[k.families[0]].parameter_values()[k.key] - k.low)
            / (k.high - k.low)
            for k in self.parameters
        ]
        return np.array([min(max(share, 0), 1) for share in shares], float)

    def blocks(self) -> list["Objective"]:
        """Parts that share no parameter and no target, and so can be fitted apart."""
        if not self.is_separable:
            return [self]
        groups: list[set[str]] = []
        for parameter in self.parameters:
            linked = [group for group in groups if group & set(parameter.families)]
            groups = [g for g in groups if g not in linked] + [
                set(parameter.families).union(*linked)
            ]
        return [
            replace(
                self,
                targets=[
                    t for t in self.targets if group & self.setting.offered([t.measurement]).keys()
                ],
                parameters=[
                    parameter for parameter in self.parameters if parameter.families[0] in group
                ],
            )
            for group in groups
        ]
