"""How likely the paper's table is at any parameter values: a synthetic likelihood.

A cell's residual says how far it lies from its expected value μ. For a fraction y that is the
binomial deviance residual,

    ±√(2·(y·ln(y/μ) + (1 − y)·ln((1 − y)/(1 − μ))))

which is close to normal, and gives a cell at 0 or 100% the binomial's own likelihood. For a
positive number it is the difference of logarithms, and otherwise the plain difference.

The residuals are taken as jointly normal, with the covariance that they have in the simulated
tables. That is how shared tasks and trials count, within a model and between models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from sim.studies.plan import PaperFigure
from sim.tuning.objective import undefined
from sim.tuning.posterior.emulator import Emulator, blocks_of, logistic
from sim.tuning.posterior.simulated import Floats, Tables

_INDEPENDENT_PART = 0.002
"""Of each cell's variance. Without it, cells that fix each other would allow no miss at all."""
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
    precision: Floats
    """The inverse of the residuals' covariance."""

    @classmethod
    def learn(
        cls,
        design: Tables,
        points: Floats,
        tables: Floats,
        linear: Sequence[int],
        threads: int | None,
    ) -> "Likelihood":
        """Learn from the `tables` that were simulated at `points`. See `blocks_of` for `linear`."""
        figures = design.figures
        tables = np.where(np.isfinite(tables), tables, np.nan)
        for figure, row in zip(figures, tables, strict=True):
            if np.isfinite(row).sum() < _FEWEST_DEFINED:
                raise undefined(figure)
        scales = Scales.of(figures, tables)
        paper, tasks = np.array([(figure.value, figure.n) for figure in figures]).T
        blocks = blocks_of(design.requests, design.parameters, points.mean(axis=1), linear)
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
        stated = np.array([_stated_error(figure, design.direct) for figure in figures]) * stretch
        own = np.maximum(stated**2 - variance, _INDEPENDENT_PART * variance)
        own += (_rounding(figures) * stretch) ** 2 / 12
        precision = np.linalg.inv(covariance + np.diag(own))
        return cls(emulator, scales, scales.transformed(paper[:, None]), precision)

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
    squares = np.nansum((values - mean) ** 2, axis=1) + 1 / tasks**2
    return np.asarray(squares / (np.nansum(mean * (1 - mean), axis=1) + 1 / tasks))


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
    return np.asarray(total + np.diag(~standard.any(axis=1)))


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
