"""The prior, and the coordinates in which the posterior is found.

A point has a coordinate from 0 to 1 for each free parameter. As a rule it is the place between the
parameter's bounds, on a logarithmic scale for one such as `pace`, and its prior is uniform.

That would not do for a model's ability, whose meaning changes with the spreads: a wider spread has
more room for abilities that fit, so each model would vote for it. So a *level*, which is a model's
ability or its effect of a group, stands for the logit of a success rate, and the world solves for
the value that gives that rate. For model m in group g,

    logit(rate) = a[m] + b[g] + e[m, g]

where the model's own rate logistic(a) has a beta prior, all models share the group's b, which is
normal, and the deviations e are normal with one unknown spread. That spread has a scaled inverse χ²
prior, and is integrated out. None of these depends on any other parameter.

Models' scales are alike in the same way. Where each has its own `pace`, say, within the same
bounds, the logarithms deviate from their mean with one unknown spread.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.model import World
from sim.model.quadrature import Quadrature
from sim.model.world import without_stages
from sim.output.text import few
from sim.studies.setting import Setting
from sim.tuning.objective import FreeParameter
from sim.tuning.posterior.emulator import logistic
from sim.tuning.posterior.simulated import Floats

WIDE_BOUNDS = 10
"""A level's bounds this far apart say nothing of it. Narrower ones are a belief, and are kept."""
_LOGITS = 28.0  # the width of a level's coordinate: rates from 10⁻⁶ to 1 − 10⁻⁶
_BETA = 2 / 3
"""Jeffreys has 1/2. This ends the interval of a count of 0 between his and Clopper–Pearson's."""
_GROUP_SD = 2.0
_DEVIATION_SD, _DEVIATION_WEIGHT = 0.3, 2  # a spread from 0.17 to 1.3, nine times in ten
_SCALE_SD = 0.6  # in the logarithm, with the same weight: from 0.35 to 2.6
_UNIFORM_PRECISION, _BETA_PRECISION = 12.0, 0.16  # of normals that are as wide
_POINTS_AT_A_TIME = 1000


class _Model(NamedTuple):
    """A family that has levels. The dicts give the place of each free parameter, by its key."""

    quadrature: Quadrature
    levels: dict[str, int]
    others: dict[str, int]


@dataclass(frozen=True)
class Prior:
    """Points are columns."""

    parameters: Sequence[FreeParameter]
    logarithmic: list[int]
    models: Sequence[_Model]

    @classmethod
    def of(cls, setting: Setting, parameters: Sequence[FreeParameter]) -> "Prior":
        logarithmic, models = set(), []
        for family, params in setting.families.items():
            if not isinstance(params, World):
                continue
            world, places, wide = without_stages(params), {}, []
            for place, parameter in enumerate(parameters):
                if family in parameter.families:
                    places[parameter.key] = place
                    if parameter.key in world._scale_parameters and parameter.low > 0:
                        logarithmic.add(place)
                if parameter.families == (family,) and parameter.width >= WIDE_BOUNDS:
                    wide.append(parameter.key)
            quadrature = world._quadrature()
            if quadrature and (keys := quadrature.levels(wide)):
                levels = {key: places.pop(key) for key in keys}
                models.append(_Model(quadrature, levels, places))
        return cls(parameters, sorted(logarithmic), models)

    @functools.cached_property
    def levels(self) -> list[int]:
        """The places of the parameters that are solved for."""
        return [place for model in self.models for place in model.levels.values()]

    @functools.cached_property
    def grids(self) -> list[NDArray[np.intp]]:
        """For the models that have the same levels, those levels' places by model and group."""
        alike: dict[tuple[str, ...], list[list[int]]] = {}
        for model in self.models:
            alike.setdefault(tuple(model.levels), []).append(list(model.levels.values()))
        return [np.array(places) for places in alike.values()]

    @functools.cached_property
    def _alike_scales(self) -> list[tuple[list[int], float]]:
        """The places of the scales with one key and bounds, and those bounds' width in logs."""
        alike: dict[tuple[str, float, float], list[int]] = {}
        for place in self.logarithmic:
            own = self.parameters[place]
            alike.setdefault((own.key, own.low, own.high), []).append(place)
        return [
            (places, math.log(high / low))
            for (_, low, high), places in alike.items()
            if len(places) > 1
        ]

    def in_words(self) -> str:
        bounds = []
        for place, parameter in enumerate(self.parameters):
            if place not in self.levels:
                scale = " (in its logarithm)" if place in self.logarithmic else ""
                bounds.append(f"{parameter.key} {parameter.low:g} to {parameter.high:g}{scale}")
        sentences = []
        if bounds:
            listed = few(list(dict.fromkeys(bounds)))
            sentences.append(f"Priors are uniform within the bounds: {listed}.")
        if self.levels:
            keys = few(list(dict.fromkeys(self.parameters[place].key for place in self.levels)))
            sentences.append(
                "Each model's success rate has the prior Beta(2/3, 2/3). That rate, and not the "
                f"bounds, sets its {keys}."
            )
        if any(min(places.shape) > 1 for places in self.grids):
            sentences.append("The models share each group's effect, and each deviates from it.")
        if pooled := {self.parameters[places[0]].key: None for places, _ in self._alike_scales}:
            sentences.append(f"The models learn from each other about {few(list(pooled))}.")
        return " ".join(sentences)

    def values(self, points: Floats) -> Floats:
        """The parameters' values, with a row for each point."""
        low, high = np.array([[[p.low], [p.high]] for p in self.parameters]).swapaxes(0, 1)
        values, scales = low + points * (high - low), self.logarithmic
        values[scales] = low[scales] * (high[scales] / low[scales]) ** points[scales]
        values = values.clip(low, high)
        for start in range(0, points.shape[1], _POINTS_AT_A_TIME):
            some = slice(start, start + _POINTS_AT_A_TIME)
            for quadrature, levels, others in self.models:
                rates = {key: logistic(_logits(points[at, some])) for key, at in levels.items()}
                given = {key: values[place, some] for key, place in others.items()}
                for key, solved in quadrature.solve(rates, given).items():
                    values[levels[key], some] = solved
        return np.asarray(values.T)

    def shares(self, points: Floats) -> Floats:
        """The share of its prior that lies below each coordinate; for a level, nearly so."""
        shares = points.copy()
        shares[self.levels] = np.arctan(np.exp(_logits(points[self.levels]) / 2)) * 2 / np.pi
        return shares

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        points = generator.random((len(self.parameters), count))
        for places in self.grids:
            models, groups = places.shape
            wins, losses = generator.gamma(_BETA, size=(2, models, 1, count))
            shared = generator.normal(0, _GROUP_SD, (1, groups, count))
            precision = generator.chisquare(_DEVIATION_WEIGHT, count) / _DEVIATION_WEIGHT
            deviations = generator.normal(0, _DEVIATION_SD / precision**0.5, (*places.shape, count))
            logits = np.log(wins / losses) + _parts(shared)[1] + _parts(deviations)[2]
            points[places] = (logits / _LOGITS + 0.5).clip(0, 1)
        return points

    def energy(self, points: Floats) -> tuple[Floats, Floats]:
        """Minus the logarithm of the density at each point, and its gradient."""
        energy, gradient = np.zeros(points.shape[1]), np.zeros_like(points)
        for places in self.grids:
            models, groups = places.shape
            own, shared, deviations = _parts(_logits(points[places]))
            weight, squares = _evidence_of_spread(deviations)
            energy += 2 * _BETA * np.log(np.cosh(own / 2)).sum(axis=(0, 1))
            energy += (shared**2).sum(axis=(0, 1)) / (2 * _GROUP_SD**2)
            energy += weight / 2 * np.log(squares)
            gradient[places] = _LOGITS * (
                np.tanh(own / 2) * _BETA / groups
                + shared / (_GROUP_SD**2 * models)
                + deviations * weight / squares
            )
        for scales, width in self._alike_scales:
            deviations, weight, squares = _spread_of_scales(points[scales] * width)
            energy += weight / 2 * np.log(squares)
            gradient[scales] = width * deviations * weight / squares
        return energy, gradient

    def curvature(self, points: Floats) -> Floats:
        """The precision of a normal distribution that is about as wide, near these points."""
        precision = _UNIFORM_PRECISION * np.eye(len(points))
        for places in self.grids:
            models, groups = places.shape
            weight, squares = _evidence_of_spread(_parts(_logits(points[places]))[2])
            own, shared, deviations = _parts(np.eye(places.size).reshape(models, groups, -1))
            pulls = (
                own * _BETA_PRECISION / groups
                + shared / (_GROUP_SD**2 * models)
                + deviations * weight / np.median(squares)
            )
            block = np.ix_(places.ravel(), places.ravel())
            precision[block] = _LOGITS**2 * pulls.reshape(places.size, -1)
        for scales, width in self._alike_scales:
            _, weight, squares = _spread_of_scales(points[scales] * width)
            centred = np.eye(len(scales)) - 1 / len(scales)
            precision[np.ix_(scales, scales)] += width**2 * centred * weight / np.median(squares)
        return precision


def _logits(coordinates: Floats) -> Floats:
    return (coordinates - 0.5) * _LOGITS


def _parts(logits: Floats) -> tuple[Floats, Floats, Floats]:
    """a, b and e of logits with the shape (model, group, point)."""
    own = logits.mean(axis=1, keepdims=True)
    shared = (logits - own).mean(axis=0, keepdims=True)
    return own, shared, logits - own - shared


def _evidence_of_spread(deviations: Floats) -> tuple[int, Floats]:
    """The deviations' degrees of freedom and sum of squares, with the prior's added to each."""
    models, groups, _ = deviations.shape
    squares = _DEVIATION_WEIGHT * _DEVIATION_SD**2 + (deviations**2).sum(axis=(0, 1))
    return _DEVIATION_WEIGHT + (models - 1) * (groups - 1), squares


def _spread_of_scales(logarithms: Floats) -> tuple[Floats, int, Floats]:
    """The models' deviations from their mean; and the rest as `_evidence_of_spread` gives it."""
    deviations = logarithms - logarithms.mean(axis=0)
    squares = _DEVIATION_WEIGHT * _SCALE_SD**2 + (deviations**2).sum(axis=0)
    return deviations, _DEVIATION_WEIGHT + len(logarithms) - 1, squares
