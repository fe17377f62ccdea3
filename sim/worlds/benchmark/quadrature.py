"""The benchmark world's success, pass^k and pass@k without simulation, and their inverse.

With no budget, a trial succeeds if the ability exceeds the ability that it needs:

    needed = group effect + length_power·ln L + task + affinity + luck + G
    P(G < x) = exp(−exp(−x))

So success, as a function of ability, is the distribution function of a sum of independent terms.
It is built on an even lattice, by convolving one term at a time. A task's trials share all but
`luck + G`, so for pass^k the distribution function of those two is first raised to the power k.
"""

import functools
import math
import pickle
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core import portable
from sim.core.jit import kernel, step
from sim.model import registry
from sim.model.bins import rows_in
from sim.model.quadrature import Floats, Values
from sim.model.trajectories import Grid
from sim.worlds.benchmark.kernel import LEAST_SKEW
from sim.worlds.benchmark.tasks import TaskTypes

MAX_LEVEL = 250
"""Of an ability or an effect: enough for a rate of 0 or 100% at the widest spreads."""
EFFECT = "effects."
_SHAPES_THE_TASKS = {"rubrics", "length", "groups", "shape", "stretch", "split", "effects"}
_AXES_OF_TASKS = {"apps", "rubrics", "length"}
_GUMBEL_RANGE = (-4, 22)  # outside it, P(G < x) is within 10⁻⁹ of 0 or 1
_POINTS_PER_UNIT = 8
_MANY_TRIALS = 8  # past this, pass@k rises so steeply that it takes a lattice twice as fine


def _normal_nodes(alone: int = 64, together: int = 8) -> tuple[Floats, Floats]:
    """The kernel's own normal quantiles and their weights, with the close inner ones merged."""
    inner = portable.NORMAL[alone:-alone].reshape(-1, together).mean(axis=1)
    nodes = np.concatenate([portable.NORMAL[:alone], inner, portable.NORMAL[-alone:]])
    counts = np.repeat([1, together, 1], [alone, len(inner), alone])
    return nodes, counts / len(portable.NORMAL)


_NODES, _WEIGHTS = _normal_nodes()


@step
def _cubic_weights(t: float) -> tuple[float, float, float, float]:
    """Lagrange's, of the lattice points −1, 0, 1 and 2, for a place t from 0 to 1."""
    outer, inner = t * (t - 1) / 6, (t + 1) * (t - 2) / 2
    return -outer * (t - 2), inner * (t - 1), -inner * t, outer * (t + 1)


@step
def _add_term(
    masses: Floats, first: int, scale: float, nodes: Floats, weights: Floats
) -> tuple[Floats, int]:
    """The masses of a sum, and its first lattice point, after adding the term scale·nodes."""
    if scale == 0:
        return masses, first
    lowest = math.floor(scale * nodes.min()) - 1
    term = np.zeros(math.floor(scale * nodes.max()) + 3 - lowest)
    for node in range(len(nodes)):
        below = math.floor(scale * nodes[node])
        parts = _cubic_weights(scale * nodes[node] - below)
        for offset in range(4):
            term[below - 1 + offset - lowest] += weights[node] * parts[offset]
    total = np.zeros(len(masses) + len(term) - 1)
    for shift in range(len(term)):
        weight, target = term[shift], total[shift:]
        for point in range(len(masses)):
            target[point] += weight * masses[point]
    return total, first + lowest


@step
def _over_trials(masses: Floats, k: int, any_of_k: bool) -> Floats:
    """From the ability that one trial needs to that which all of k do, or any of them."""
    result, below, before = np.zeros(len(masses)), 0.0, 0.0
    for point in range(len(masses)):
        below += masses[point]
        chance = min(max(below, 0.0), 1.0)
        now = 1 - (1 - chance) ** k if any_of_k else chance**k
        result[point], before = now - before, now
    return result


@step
def _difficulties(nodes: Floats, skew: float) -> Floats:
    """The kernel's draws of difficulty, for a spread of 1."""
    if abs(skew) < LEAST_SKEW:
        return nodes
    square, series = skew * skew, 1.0
    for term in range(20, 1, -1):  # (exp(square) − 1) / square
        series = 1 + series * square / term
    skewed, scale = np.zeros(len(nodes)), 1 / (skew * math.sqrt(series))
    for node in range(len(nodes)):
        skewed[node] = scale * (portable.exp32(np.float32(skew * nodes[node] - square / 2)) - 1)
    return skewed


@kernel
def _tabulate(
    gumbel: Floats,
    nodes: Floats,
    weights: Floats,
    log_lengths: Floats,
    shares: Floats,
    draws: Floats,
    per_unit: int,
    k: int,
    any_of_k: bool,
) -> tuple[Floats, NDArray[np.int64], NDArray[np.int64]]:
    """Each draw's distribution function, end to end; where each starts, and its first point."""
    curves = []
    starts, firsts = np.zeros(len(draws) + 1, np.int64), np.empty(len(draws), np.int64)
    for draw in range(len(draws)):
        task_sd, skew, affinity_sd, luck_sd, length_power = draws[draw]
        first = _GUMBEL_RANGE[0] * per_unit
        masses, first = _add_term(gumbel, first, per_unit * luck_sd, nodes, weights)
        if k > 1:
            masses = _over_trials(masses, k, any_of_k)
        masses, first = _add_term(masses, first, per_unit * affinity_sd, nodes, weights)
        masses, first = _add_term(masses, first, per_unit * length_power, log_lengths, shares)
        difficulties = _difficulties(nodes, skew)
        masses, first = _add_term(masses, first, per_unit * task_sd, difficulties, weights)
        curves.append(masses)
        starts[draw + 1], firsts[draw] = starts[draw] + len(masses), first
    chances = np.empty(starts[-1])
    for draw, masses in enumerate(curves):
        below = 0.0
        for point in range(len(masses)):
            below += masses[point]
            chances[starts[draw] + point] = below
    return chances, starts, firsts


@kernel
def _add_chances(
    chances: Floats,
    starts: NDArray[np.int64],
    firsts: NDArray[np.int64],
    places: Floats,
    share: float,
    total: Floats,
) -> None:
    """Add each draw's curve, read at its place, to its total."""
    for draw in range(len(places)):
        below = math.floor(places[draw])
        parts = _cubic_weights(places[draw] - below)
        for offset in range(4):
            point = starts[draw] + below - 1 + offset - firsts[draw]
            within = min(max(point, starts[draw]), starts[draw + 1] - 1)
            total[draw] += share * parts[offset] * chances[within]


class _Curves(NamedTuple):
    """For each draw, the chance as a function of ability."""

    tabulated: tuple[Floats, NDArray[np.int64], NDArray[np.int64]]
    per_unit: int


@functools.lru_cache(8)
def _curves(arrays: bytes, k: int, any_of_k: bool) -> _Curves:
    """Models that share their spreads share these too, however many they are."""
    per_unit = _POINTS_PER_UNIT * (2 if any_of_k and k > _MANY_TRIALS else 1)
    lattice = np.arange(_GUMBEL_RANGE[0] * per_unit, _GUMBEL_RANGE[1] * per_unit) / per_unit
    gumbel = np.diff(portable.exp(-portable.exp(-lattice)), prepend=0, append=1)
    log_lengths, shares, draws = pickle.loads(arrays)
    found = _tabulate(gumbel, _NODES, _WEIGHTS, log_lengths, shares, draws, per_unit, k, any_of_k)
    return _Curves(found, per_unit)


class _Group(NamedTuple):
    """The chosen tasks of one group."""

    share: float
    effect: Floats
    curves: _Curves


def _chance(groups: list[_Group], ability: Floats) -> Floats:
    total = np.zeros(len(ability))
    for share, effect, (tabulated, per_unit) in groups:
        _add_chances(*tabulated, (ability - effect) * per_unit, share, total)
    return total


def _ability_for(groups: list[_Group], rate: Floats) -> Floats:
    """By bisection, to a hundred-thousandth."""
    ability = np.zeros(len(rate))
    for halving in range(1, 25):
        ability += np.copysign(MAX_LEVEL / 2**halving, rate - _chance(groups, ability))
    return ability


@dataclass(frozen=True)
class BenchmarkQuadrature:
    """See `sim.model.quadrature.Quadrature`."""

    parameters: Mapping[str, Any]
    """The world's own values, by path."""
    types: TaskTypes

    def expected(self, statistic: str, values: Values) -> Floats | None:
        parsed = registry.find_statistic(statistic)
        if parsed is None or len(parsed.means) != 1 or parsed.about.of:
            return None
        term, chosen, among, k, any_of_k = parsed.means[0]
        has_budget = self.parameters["budget"] or "budget" in values or chosen.budget is not None
        if term != "success" or among or has_budget or _SHAPES_THE_TASKS & set(values):
            return None
        if (inside := self._types_in(chosen)) is None:
            return None
        count = max(map(len, values.values()), default=1)
        groups = self._groups(inside, values, count, max(k, 1), any_of_k)
        return _chance(groups, self._column("ability", values, count)).clip(0, 1)

    def levels(self, free: Collection[str]) -> list[str]:
        """A group's effect sets that group's rate, and the ability the rate of the other groups."""
        effects = [key for key in free if key.startswith(EFFECT)]
        if "ability" not in free or not self._types_outside(effects).any():
            return []
        return ["ability", *effects]

    def solve(self, rates: Values, values: Values) -> dict[str, Floats]:
        effects, count = [key for key in rates if key != "ability"], len(rates["ability"])
        others = self._groups(self._types_outside(effects), values, count)
        solved = {"ability": _ability_for(others, rates["ability"])}
        for key in effects:
            own = self._groups(~self._types_outside([key]), {**values, key: np.zeros(count)}, count)
            effect = solved["ability"] - _ability_for(own, rates[key])
            solved[key] = effect.clip(-MAX_LEVEL, MAX_LEVEL)
        return solved

    def _types_outside(self, effects: Collection[str]) -> NDArray[np.bool_]:
        codes = [self.types.groups.index(key.removeprefix(EFFECT)) for key in effects]
        return ~np.isin(self.types.for_kernel["group"], codes)

    def _types_in(self, chosen: registry.Bin) -> NDArray[np.bool_] | None:
        """None if the bin is empty, or selects by anything but a task's own attributes."""
        types = self.types
        axes = {each.attribute for each in chosen.ranges}
        if not (axes <= _AXES_OF_TASKS and set(chosen.names) <= set(types.groups)):
            return None
        numbers = np.arange(len(types.for_kernel), dtype=np.uint32)
        columns = {"task_type": numbers, "n_rubrics": types.for_kernel["rubrics"]}
        inside = rows_in(types.table(columns, Grid(0, 1)), chosen)
        if inside is None:
            return np.ones(len(numbers), bool)
        return inside if inside.any() else None

    def _column(self, path: str, values: Values, count: int) -> Floats:
        if path in values:
            return np.asarray(values[path], np.float64)
        return np.full(count, self.parameters.get(path, 0), np.float64)

    def _groups(
        self,
        inside: NDArray[np.bool_],
        values: Values,
        count: int,
        k: int = 1,
        any_of_k: bool = False,
    ) -> list[_Group]:
        types = self.types
        entries = np.unique(types.deal, return_counts=True)[1]
        mixes = [np.unique(tickets, return_counts=True)[1] for tickets in types.mixes]
        tasks = np.einsum("i,j,k->ijk", entries, *mixes).ravel()
        keys = ("task_sd", "task_skew", "affinity_sd", "luck_sd", "length_power")
        draws = np.column_stack([self._column(key, values, count) for key in keys])
        groups = []
        for code in np.unique(types.for_kernel["group"][inside]):
            own = inside & (types.for_kernel["group"] == code)
            log_lengths = types.for_kernel["log_length"][own].astype(np.float64)
            arrays = pickle.dumps((log_lengths, tasks[own] / tasks[own].sum(), draws))
            path = EFFECT + (types.groups[code] if types.groups else "")
            effect, share = (
                self._column(path, values, count),
                tasks[own].sum() / tasks[inside].sum(),
            )
            groups.append(_Group(share, effect, _curves(arrays, k, any_of_k)))
        return groups
