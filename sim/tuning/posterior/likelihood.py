"""How likely the paper's table is at any parameter values: a synthetic likelihood.

A cell's residual says how far it lies from its expected value μ. For a fraction y that is the
binomial deviance residual,

    ±√(2·(y·ln(y/μ) + (1 − y)·ln((1 − y)/(1 − μ))))

which is close to normal, and gives a cell at 0 or 100% the binomial's own likelihood. For a
positive number it is the difference of logarithms, and otherwise the plain difference.

The residuals are taken as jointly normal, with the covariance that they have in the simulated
tables. That is how shared tasks and trials count, within a model and between models.

Models that ran the same tasks were lucky or unlucky together. If that common luck were fitted, the
priors of a hundred models would decide it between them, and move every model's interval. So the
chains draw it, and fit only the rest: see `Likelihood.for_twin_chains`.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from sim.core.portable import normal_quantiles
from sim.studies.plan import PaperFigure
from sim.studies.setting import TRIALS
from sim.tuning.objective import undefined
from sim.tuning.posterior.emulator import Emulator, blocks_of, logistic
from sim.tuning.posterior.simulated import Floats, Tables

_INDEPENDENT_PART = 0.002
"""Of each cell's variance. Without it, cells that fix each other would allow no miss at all."""
_ROUNDING_OF_A_COUNT = 0.02
"""The most, as a part of the cell's variance. 1% of 2,000 is taken as 20, and not as 10 to 30."""
_FEWEST_DEFINED = 20


@dataclass(frozen=True)
class Scales:
    """The scale on which each cell is compared. Arrays have a row for each cell."""

    is_fraction: NDArray[np.bool_]
    is_positive: NDArray[np.bool_]

    @classmethod
    def of(cls, figures: Sequence[PaperFigure], tables: Floats) -> "Scales":
        paper = np.array([figure.value for figure in figures])
        least = np.minimum(np.nanmin(tables, axis=1), paper)
        most = np.maximum(np.nanmax(tables, axis=1), paper)
        is_fraction = np.array([f.kind != "other" for f in figures]) & (least >= 0) & (most <= 1)
        return cls(is_fraction, ~is_fraction & (least > 0))

    def transformed(self, tables: Floats) -> Floats:
        values = tables.copy()
        np.log(tables.clip(1e-300), out=values, where=self.is_positive[:, None])
        return values

    def expected(self, curves: Floats) -> Floats:
        """The emulator's curves in the cells' own units."""
        values = np.where(self.is_fraction[:, None], logistic(curves), curves)
        np.exp(curves, out=values, where=self.is_positive[:, None])
        return values

    def residuals(self, values: Floats, curves: Floats) -> tuple[Floats, Floats]:
        """The residuals of `transformed` values, and their slopes along the curves."""
        mean = logistic(curves)
        rest, miss = 1 - mean, values - mean
        fraction = values.clip(1e-300, 1 - 1e-16)
        divergence = fraction * np.log(fraction / mean)
        divergence += (1 - fraction) * np.log((1 - fraction) / rest)
        size = np.sqrt(2 * np.abs(divergence))
        # Near a perfect fit the slope is 0/0, so its limit stands in.
        slopes = np.divide(np.abs(miss), size, out=np.sqrt(mean * rest), where=size > 1e-5)
        is_fraction = self.is_fraction[:, None]
        residuals = np.where(is_fraction, np.copysign(size, miss), values - curves)
        return residuals, np.where(is_fraction, -slopes, -1)

    def stretch(self, values: Floats, tasks: Floats) -> Floats:
        """How much a residual moves for each unit that its cell does, near these values."""
        fraction = (values.clip(0, 1) * tasks + 0.5) / (tasks + 1)
        plain = 1 / np.where(self.is_positive, values, 1)
        return np.where(self.is_fraction, (fraction * (1 - fraction)) ** -0.5, plain)


@dataclass(frozen=True)
class Likelihood:
    """Points and tables are columns."""

    emulator: Emulator
    scales: Scales
    paper: Floats
    """The paper's table, transformed."""
    covariance: Floats
    """Of the residuals."""
    blocks: Sequence[list[int]]
    """The cells of each model."""
    luck: Floats | float = 0.0
    """For each chain, a part of the residuals that is taken as known."""

    @classmethod
    def learn(
        cls, design: Tables, points: Floats, tables: Floats, threads: int | None
    ) -> "Likelihood":
        """Learn from the `tables` that were simulated at `points`."""
        figures = design.figures
        tables = np.where(np.isfinite(tables), tables, np.nan)
        for figure, row in zip(figures, tables, strict=True):
            if np.isfinite(row).sum() < _FEWEST_DEFINED:
                raise undefined(figure)
        scales = Scales.of(figures, tables)
        paper, tasks = np.array([(figure.value, figure.n) for figure in figures]).T
        blocks = blocks_of(design.requests, design.parameters, points.mean(axis=1))
        values = scales.transformed(tables)
        emulator = Emulator.learn(blocks, points, values, scales.is_fraction, tasks, threads)

        curves = emulator.at(points)
        residuals = scales.residuals(values, curves)[0]
        seen = np.nanmean(residuals**2, axis=1)
        variance = np.where(
            scales.is_fraction, np.maximum(seen, _dispersion(values, curves, tasks)), seen
        )
        # The curve bends towards the tables that it was fitted to, and has an error of its own.
        variance *= 1 + 2 * emulator.leverage
        standard = residuals / np.sqrt(np.where(seen > 0, seen, 1))[:, None]
        standard /= np.sqrt(np.isfinite(standard).mean(axis=1, keepdims=True))
        covariance = _correlation(np.nan_to_num(standard)) * np.sqrt(np.outer(variance, variance))

        stretch = scales.stretch(paper, tasks)
        stated = (
            np.array(
                [_stated_error(figure, not design.setting.runs_experiment) for figure in figures]
            )
            * stretch
        )
        own = np.maximum(stated**2 - variance, _INDEPENDENT_PART * variance)
        rounding = (_rounding(figures) * stretch) ** 2 / 12
        wins = paper * tasks * design.sizes.get(TRIALS, 1)
        is_count = scales.is_fraction & (np.abs(wins - wins.round()) < 1e-6)
        own += np.where(is_count, np.minimum(rounding, _ROUNDING_OF_A_COUNT * variance), rounding)

        for cells, _ in blocks:
            # A model at 0 or 100% can miss in one direction only, so it can't share normal luck.
            if (scales.is_fraction[cells] & np.isin(paper[cells], (0, 1))).all():
                within = covariance[np.ix_(cells, cells)]
                covariance[cells] = covariance[:, cells] = 0
                covariance[np.ix_(cells, cells)] = within
        covariance += np.diag(own)
        transformed = scales.transformed(paper[:, None])
        return cls(emulator, scales, transformed, covariance, [block.cells for block in blocks])

    @functools.cached_property
    def precision(self) -> Floats:
        return np.asarray(np.linalg.inv(self.covariance))

    def for_twin_chains(self, chains: int, generator: np.random.Generator) -> "Likelihood":
        """The likelihood given the models' common luck, of which each pair of chains has a draw.

        Scale each model's residuals so that they are independent, with a variance of 1. Along an
        axis of all of them, any variance above 1 is then luck that the models have in common.
        """
        root = np.zeros_like(self.covariance)
        for cells in self.blocks:
            root[np.ix_(cells, cells)] = np.linalg.cholesky(self.covariance[np.ix_(cells, cells)])
        scaled = np.linalg.solve(root, np.linalg.solve(root, self.covariance).T)
        variances, axes = np.linalg.eigh(scaled)
        common = root @ axes * np.sqrt(np.maximum(variances - 1, 0))
        # Even quantiles in a random order stand for a normal better than so few draws would.
        draws = generator.permuted(np.tile(normal_quantiles(chains // 2), (len(root), 1)), axis=1)
        rest = self.covariance - common @ common.T
        return replace(self, covariance=rest, luck=np.tile(common @ draws, 2))

    def misfit(self, points: Floats, tables: Floats | None = None) -> Floats:
        """χ² at each point: of the paper's table, or of the table given for that point."""
        values = self.paper if tables is None else self.scales.transformed(tables)
        residuals = self.scales.residuals(values, self.emulator.at(points))[0]
        residuals[~np.isfinite(residuals)] = 0
        return np.asarray((residuals * (self.precision @ residuals)).sum(axis=0))

    def surprises(self, points: Floats) -> Floats:
        """Each cell's miss in standard errors, given all the other cells."""
        residuals = self.scales.residuals(self.paper, self.emulator.at(points))[0].mean(axis=1)
        return np.asarray(self.precision @ residuals / np.sqrt(self.precision.diagonal()))

    def energy(self, points: Floats) -> tuple[Floats, Floats]:
        """Minus the logarithm of the likelihood at each point, and its gradient."""
        features = self.emulator.features(points)
        residuals, slopes = self.scales.residuals(self.paper, self.emulator.curves(features))
        residuals -= self.luck
        pulls = self.precision @ residuals
        return (residuals * pulls).sum(axis=0) / 2, self.emulator.gradient(features, pulls * slopes)

    def curvature(self, points: Floats) -> Floats:
        """The energy's second derivatives by Gauss and Newton's rule, averaged over the points."""
        slopes = self.scales.residuals(self.paper, self.emulator.at(points))[1]
        total = np.zeros((len(points), len(points)))
        for point, slope in zip(points.T, slopes.T, strict=True):
            jacobian = self.emulator.jacobian(point) * slope[:, None]
            total += jacobian.T @ (self.precision @ jacobian)
        return np.asarray(total / points.shape[1])


def _dispersion(values: Floats, curves: Floats, tasks: Floats) -> Floats:
    """A fraction's variance over μ(1 − μ), which is 1/tasks for one trial of each.

    Unlike the residuals' own variance, it doesn't vanish when most tables have the cell at 0.
    """
    mean = np.where(np.isnan(values), np.nan, logistic(curves))
    binomial = mean * (1 - mean)
    weights = 1 / (binomial * tasks[:, None] + 1)  # so that a few tables don't decide it
    squares = np.nansum(weights * (values - mean) ** 2, axis=1) + 1 / tasks**2
    return np.asarray(squares / (np.nansum(weights * binomial, axis=1) + 1 / tasks))


def _correlation(standard: Floats) -> Floats:
    """The rows' correlations, when there may be nearly as many rows as columns.

    One half of the tables gives the principal axes, and the other the variances along them, so no
    axis looks tight by chance (Joachimi 2017, "Non-linear shrinkage estimation of large-scale
    structure covariance").
    """
    halves = [half @ half.T / half.shape[1] for half in np.array_split(standard, 2, axis=1)]
    total = np.zeros_like(halves[0])
    for one, other in (halves, halves[::-1]):
        axes = np.linalg.eigh(one)[1]
        total += (axes * (axes * (other @ axes)).sum(axis=0)) @ axes.T / 2
    # A cell that never varied is correlated with none.
    total += np.diag(~standard.any(axis=1))
    return np.asarray(total / np.sqrt(np.outer(total.diagonal(), total.diagonal())))


def _stated_error(figure: PaperFigure, at_its_size: bool) -> float:
    """The least error to allow. An experiment's sample may be larger than the figure's."""
    return (figure.se or 0.0) if at_its_size else float(np.nan_to_num(figure.error))


def _rounding(figures: Sequence[PaperFigure]) -> Floats:
    """The last digit's unit. Reading drops a final 0, so each kind's longest figure sets it."""
    places = {"rate": 2, "score": 2}
    own = [-int(Decimal(f"{f.value:.8g}").as_tuple().exponent) for f in figures]
    for figure, count in zip(figures, own, strict=True):
        places[figure.kind] = max(places.get(figure.kind, 0), count)
    return np.array([10.0 ** -places[figure.kind] for figure in figures])
