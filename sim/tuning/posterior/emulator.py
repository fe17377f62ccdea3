"""Each cell's expected value as a smooth function of the parameters, learned from simulated tables.

It is a polynomial regression: logistic for a fraction, and linear for anything else. A cell is
regressed only on the few parameters that can move it, so the cost grows with the number of models
and not with its powers.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.parallel import ordered_map
from sim.studies.measurements import Asked
from sim.tuning.objective import FreeParameter
from sim.tuning.posterior.simulated import Floats

Indices = NDArray[np.intp]

_TABLES_PER_TERM = 10
_MOST_TERMS = {4: 130, 3: 170, 2: 250}  # by degree
_RIDGE = 0.1  # as if each coefficient were known to within about 3
_NEWTON_STEPS = 7
_CONVERGED = 0.1  # in standard errors of one table
_LARGEST_LOGIT = 25.0
_NUDGE = 1e-7


class Block(NamedTuple):
    """Cells that depend on the same inputs. The inputs are `points @ mix`."""

    cells: list[int]
    mix: Floats


def blocks_of(
    requests: Sequence[Asked | None], parameters: Sequence[FreeParameter], centre: Floats
) -> list[Block]:
    """The cells, grouped by what can move them. `centre` is a typical point."""
    cells: dict[tuple[tuple[str, ...], bool] | None, list[int]] = {}
    for cell, request in enumerate(requests):
        key = None
        if request:
            key = request.families, request.across_agents and len(request.families) < 2
        cells.setdefault(key, []).append(cell)
    identity = np.eye(len(parameters))
    blocks = []
    for key, members in cells.items():
        if key is None:
            blocks.append(Block(members, identity))
            continue
        families, involves_all = set(key[0]), key[1]
        inputs = [
            place
            for place, parameter in enumerate(parameters)
            if families & set(parameter.families)
        ]
        columns = [identity[place] for place in inputs]
        if involves_all:
            columns += _summaries_of_others(parameters, inputs, centre)
        # A family with no free parameter gets one input that never moves.
        blocks.append(Block(members, np.array(columns or [np.zeros(len(parameters))]).T))
    return blocks


def _summaries_of_others(
    parameters: Sequence[FreeParameter], own: Sequence[int], centre: Floats
) -> list[Floats]:
    """The other families act on a disagreement through each parameter's mean and spread."""
    places_by_key: dict[str, list[int]] = {}
    for place, parameter in enumerate(parameters):
        if place not in own:
            places_by_key.setdefault(parameter.key, []).append(place)
    columns = []
    for places in places_by_key.values():
        mean, spread = np.zeros((2, len(parameters)))
        mean[places] = 1
        spread[places] = centre[places] - centre[places].mean()
        columns += [mean, spread] if len(places) > 1 else [mean]
    return columns


@dataclass(frozen=True)
class Terms:
    """Monomials in order of degree. Each is an earlier one, its parent, times one input."""

    degree: Indices
    parent: Indices
    factor: Indices

    @staticmethod
    @functools.cache
    def affordable(inputs: int, tables: int, highest: int = max(_MOST_TERMS)) -> "Terms":
        """The monomials up to the degree that the tables support, or up to the `highest`."""
        most = tables // _TABLES_PER_TERM
        counts = {degree: math.comb(inputs + degree, degree) for degree in _MOST_TERMS}
        full = max((d for d, n in counts.items() if n <= min(_MOST_TERMS[d], most)), default=1)
        monomials: list[tuple[int, ...]] = []
        for degree in range(full + 1):
            monomials += itertools.combinations_with_replacement(range(inputs), degree)
        for degree in range(full + 1, 4):  # then at least each input's own square and cube
            if len(monomials) + inputs <= most:
                monomials += [(factor,) * degree for factor in range(inputs)]
        monomials = [monomial for monomial in monomials if len(monomial) <= highest]
        place = {monomial: index for index, monomial in enumerate(monomials)}
        degrees = np.array([len(monomial) for monomial in monomials])
        parents = np.array([place[monomial[:-1]] for monomial in monomials])
        factors = np.array([monomial[-1] if monomial else 0 for monomial in monomials])
        return Terms(degrees, parents, factors)

    @functools.cached_property
    def _levels(self) -> list[tuple[slice, Indices, Indices]]:
        ends = np.cumsum(np.bincount(self.degree))
        levels = [slice(start, end) for start, end in itertools.pairwise(ends)]
        return [(level, self.parent[level], self.factor[level]) for level in levels]

    def of(self, inputs: Floats) -> Floats:
        """Every monomial's values. Inputs and monomials are the first axis."""
        values = np.empty((len(self.degree), *inputs.shape[1:]))
        values[0] = 1
        for level, parents, factors in self._levels:
            np.multiply(values[parents], inputs[factors], out=values[level])
        return values

    @functools.cached_property
    def _sums(self) -> list[tuple[Floats, Floats]]:
        """For each degree, matrices that add up its monomials by parent and by factor."""
        inputs = np.sum(self.degree == 1)
        return [
            (np.eye(level.start)[parents].T.copy(), np.eye(inputs)[factors].T.copy())
            for level, parents, factors in self._levels
        ]

    def gradient(self, values: Floats, weights: Floats) -> Floats:
        """Of the weighted sum of the monomials, which have these `values`. It spoils `weights`."""
        inputs = values[self._levels[0][0]]
        total = weights[self._levels[0][0]]
        for (level, parents, factors), (by_parent, by_factor) in zip(
            self._levels[:0:-1], self._sums[:0:-1], strict=True
        ):
            total += by_factor @ (weights[level] * values[parents])
            weights[: level.start] += by_parent @ (weights[level] * inputs[factors])
        return total


class _Stack(NamedTuple):
    """The polynomials of blocks of one shape, so that one NumPy call serves all the models."""

    terms: Terms
    cells: Indices  # (block, cell)
    mix: Floats  # (input, block, parameter), scaled so that each input has a spread of 1
    coefficients: Floats  # (block, cell, term)


@dataclass(frozen=True)
class Emulator:
    """Its arrays have a row for each parameter or cell, and a column for each point."""

    centre: Floats
    stacks: Sequence[_Stack]
    leverage: Floats
    """For each cell, the variance of the fitted curve over that of one table."""

    @classmethod
    def learn(
        cls,
        blocks: Sequence[Block],
        points: Floats,
        tables: Floats,
        is_fraction: NDArray[np.bool_],
        tasks: Floats,
        threads: int | None,
    ) -> "Emulator":
        """Fit to the `tables` simulated at `points`. `tasks` is each cell's sample size."""
        centre = points.mean(axis=1, keepdims=True)
        offsets, count = points - centre, points.shape[1]
        leverage = np.empty(len(tables))

        def regress(block: Block) -> tuple[Block, int, Floats]:
            spread = (block.mix.T @ offsets).std(axis=1)
            mix = block.mix / np.where(spread > 0, spread, 1)
            terms = Terms.affordable(len(spread), count)
            features = terms.of(mix.T @ offsets)
            cells = [_Cell(tables[cell], is_fraction[cell], tasks[cell]) for cell in block.cells]
            basis, last = _useful_polynomials(features, cells, always=1 + len(spread))
            useful = basis @ features
            leverage[block.cells] = len(basis) / count
            coefficients = np.array([cell.regress(useful) for cell in cells]) @ basis
            degree = int(terms.degree[last])
            return block._replace(mix=mix), degree, coefficients[:, terms.degree <= degree]

        by_shape: dict[tuple[int, int, int], list[tuple[Block, Floats]]] = {}
        for block, degree, coefficients in ordered_map(regress, blocks, threads):
            shape = block.mix.shape[1], degree, len(block.cells)
            by_shape.setdefault(shape, []).append((block, coefficients))
        stacks = []
        for (inputs, degree, _), fitted in by_shape.items():
            terms = Terms.affordable(inputs, count, degree)
            cells = np.array([block.cells for block, _ in fitted])
            mix = np.array([block.mix for block, _ in fitted]).transpose(2, 0, 1).copy()
            stacked = np.array([coefficients for _, coefficients in fitted])
            stacks.append(_Stack(terms, cells, mix, stacked))
        return cls(centre, stacks, leverage)

    def features(self, points: Floats) -> list[Floats]:
        """What `curves` and `gradient` need to know of the points: (term, block, point) arrays."""
        offsets = points - self.centre
        return [
            terms.of((mix.reshape(-1, len(points)) @ offsets).reshape(*mix.shape[:2], -1))
            for terms, _, mix, _ in self.stacks
        ]

    def curves(self, features: Sequence[Floats]) -> Floats:
        """Each cell's expected value, or the logit of that for a fraction."""
        found = np.empty((len(self.leverage), features[0].shape[-1]))
        for stack, own in zip(self.stacks, features, strict=True):
            found[stack.cells] = stack.coefficients @ own.swapaxes(0, 1)
        return found

    def at(self, points: Floats) -> Floats:
        """`curves` at many points, in little memory."""
        parts = np.array_split(points, math.ceil(points.shape[1] / 250), axis=1)
        return np.hstack([self.curves(self.features(part)) for part in parts])

    def gradient(self, features: Sequence[Floats], weights: Floats) -> Floats:
        """The gradient of the weighted sum of the curves, at each point."""
        total = np.zeros((len(self.centre), weights.shape[1]))
        for (terms, cells, mix, coefficients), own in zip(self.stacks, features, strict=True):
            by_term = (coefficients.swapaxes(1, 2) @ weights[cells]).swapaxes(0, 1)
            by_input = terms.gradient(own.reshape(len(own), -1), by_term.reshape(len(own), -1))
            total += mix.reshape(-1, len(total)).T @ by_input.reshape(-1, weights.shape[1])
        return total

    def jacobian(self, point: Floats) -> Floats:
        """Each curve's slope along each parameter, at one point."""
        curves = self.at(point[:, None] + _NUDGE * np.eye(len(point), len(point) + 1))
        return np.asarray((curves[:, :-1] - curves[:, -1:]) / _NUDGE)


def logistic(logit: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logit.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))))


class _Cell(NamedTuple):
    """One cell's value in each simulated table, or NaN where it is undefined."""

    values: Floats
    is_fraction: bool
    tasks: float

    def rough_curve(self) -> Floats:
        """The values on the curve's scale, noise and all."""
        values = np.where(np.isnan(self.values), np.nanmean(self.values), self.values)
        if not self.is_fraction:
            return values
        odds = (values * self.tasks + 0.5) / ((1 - values) * self.tasks + 0.5)
        return np.asarray(np.log(odds))

    def misses(self, features: Floats) -> Floats:
        """What a regression on these features leaves over, on the curve's scale."""
        curve = self.regress(features) @ features
        if not self.is_fraction:
            return np.nan_to_num(self.values - curve)
        mean = logistic(curve)
        return np.nan_to_num((self.values - mean) / (mean * (1 - mean) + 0.5 / self.tasks))

    def regress(self, features: Floats) -> Floats:
        """The curve's coefficients. The first feature is the constant."""
        values, curve = self.values, self.rough_curve()
        if not (defined := np.isfinite(values)).all():
            features, values, curve = features[:, defined], values[defined], curve[defined]
        ridge = np.diag([0.0] + [_RIDGE / self.tasks] * (len(features) - 1))
        if not self.is_fraction:
            return np.asarray(np.linalg.solve(features @ features.T + ridge, features @ values))
        mean = logistic(curve)
        for step in range(_NEWTON_STEPS):
            # Newton's weight is the variance. Its floor limits a step, and keeps the same solution.
            weights = np.maximum(mean * (1 - mean), np.abs(values - mean) / 2)
            normal = (features * weights) @ features.T + ridge
            coefficients = np.linalg.solve(normal, features @ (weights * curve + values - mean))
            before, curve = curve, coefficients @ features
            mean = logistic(curve)
            if step and self.tasks * np.mean(weights * (curve - before) ** 2) < _CONVERGED**2:
                break
        return np.asarray(coefficients)


def _useful_polynomials(
    features: Floats, cells: Sequence[_Cell], always: int
) -> tuple[Floats, int]:
    """Orthogonal polynomials, as rows of coefficients: the first few, and those that matter.

    A term fitted to noise would bend the curve in the tails, and make a false fit there. The cells
    choose together, so that their curves err together as they themselves do. With the polynomials
    comes the place of the last feature that they use.
    """
    count = features.shape[1]
    gram = features @ features.T / count
    basis = np.linalg.inv(np.linalg.cholesky(gram + 1e-9 * np.diag(1 + gram.diagonal())))
    polynomials = basis @ features
    misses = np.array([cell.misses(features[:always]) for cell in cells])
    misses /= misses.std(axis=1, keepdims=True) + 1e-12
    effects = misses @ polynomials.T / count
    noise = misses - effects @ polynomials
    precision = np.linalg.inv(noise @ noise.T / count + 1e-6 * np.eye(len(cells)))
    chi2 = count * (effects * (precision @ effects)).sum(axis=0)
    # A polynomial that is large where the tables are noisiest fits more by chance.
    noisiness = (noise * (precision @ noise)).mean(axis=0)
    chi2 /= np.maximum(polynomials**2 @ noisiness / count, 1)
    useful = chi2 > len(cells) + 4 * math.sqrt(2 * len(cells)) + 8  # by chance, 1 in 10,000
    useful[:always] = True
    return basis[useful], int(np.flatnonzero(useful)[-1])
