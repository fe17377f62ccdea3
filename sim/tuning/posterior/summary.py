"""What the posterior found, in numbers and in plain words."""

import functools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from sim.core.errors import InputError
from sim.core.parallel import Progress
from sim.output.document import Document
from sim.output.text import few
from sim.studies.result import frame
from sim.studies.verdicts import fixed
from sim.tuning.fitted import Fitted
from sim.tuning.objective import changes_for
from sim.tuning.posterior import checks, report
from sim.tuning.posterior.inference import Inference, infer
from sim.tuning.posterior.prior import Prior
from sim.tuning.posterior.simulated import Floats, Tables
from sim.tuning.problem import Problem

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS, MAX_PARAMETERS = 2000, 400
NO_FIT = 0.01
"""With a smaller p-value, no parameters fit."""
_QUANTILES = (0.025, 0.5, 0.975)
_OPEN, _AT_A_BOUND = 0.7, 0.03  # as shares of a parameter's prior


@dataclass(frozen=True)
class Posterior(Fitted):
    """The worlds that could have given a table. `values` is one typical world among them."""

    p_value: float
    """The fraction of the draws whose own table misses by more than the paper's does."""
    _design: Tables = field(repr=False)
    _prior: Prior = field(repr=False, compare=False)
    _found: Inference = field(repr=False, compare=False)
    _given_the_rest: Floats = field(repr=False, compare=False)
    _seed: int = field(repr=False)

    @classmethod
    def of(
        cls, problem: Problem, seed: int, threads: int | None, progress: Progress
    ) -> "Posterior":
        parameters = problem.parameters
        if len(problem.figures) > MAX_CELLS or len(parameters) > MAX_PARAMETERS:
            raise InputError(
                f"{len(problem.figures):,} targets and {len(parameters):,} free parameters: a "
                f"posterior takes at most {MAX_CELLS:,} and {MAX_PARAMETERS}. Fit fewer models, or "
                "share more parameters, as in shared.task_sd."
            )
        design = Tables(problem.setting, problem.figures, parameters)
        prior = Prior.of(problem.setting, parameters)
        found = infer(design, prior, problem.setting.seed, threads, progress)
        draws = _rounded(prior, prior.values(found.points))
        (typical,) = _rounded(prior, prior.values(_typical(found))).tolist()
        values = {**problem.sets, **changes_for(parameters, typical)}
        p_value = checks.p_value(design, found)
        cells = checks.given_the_rest(design, found, threads)
        return cls(problem, values, draws, p_value, design, prior, found, cells, seed)

    @functools.cached_property
    def _parameters(self) -> list[dict[str, Any]]:
        rows = []
        shares = np.quantile(self._prior.shares(self._found.points), _QUANTILES[::2], axis=1).T
        for place, parameter in enumerate(self._problem.parameters):
            draws, is_solved = self._draws[:, place], place in self._prior.levels
            low, median, high = np.quantile(draws, _QUANTILES).round(parameter.digits).tolist()
            bounds = parameter.low, parameter.high
            if is_solved:
                least, most = math.floor(draws.min()), math.ceil(draws.max())
                bounds = float(min(bounds[0], least)), float(max(bounds[1], most))
            rows.append(
                {
                    "name": parameter.name,
                    "fitted": median,
                    "low": low,
                    "high": high,
                    "bound_low": bounds[0],
                    "bound_high": bounds[1],
                    "status": _status(*shares[place]),
                    "from_rate": is_solved,
                }
            )
        return rows

    @functools.cached_property
    def _targets(self) -> list[dict[str, Any]]:
        rows = []
        cells = zip(self._problem.figures, self._found.tables, self._given_the_rest, strict=True)
        for figure, of_runs, given in cells:
            low, median, high = _quantiles(of_runs)
            strict_low, _, strict_high = _quantiles(given) if figure.held_out else [None] * 3
            rows.append(
                {
                    "name": figure.measurement,
                    "target": figure.value,
                    "se": fixed(figure.error),
                    "fitted": median,
                    "low": low,
                    "high": high,
                    "held_out": figure.held_out,
                    "within": low <= round(figure.value, 6) <= high,
                    "strict_low": strict_low,
                    "strict_high": strict_high,
                }
            )
        return rows

    @property
    def parameters(self) -> "pd.DataFrame":
        """name, the median `fitted`, the 95% interval low to high, the bounds, and status."""
        return frame(self._parameters)

    @property
    def targets(self) -> "pd.DataFrame":
        """Each cell beside its median `fitted` and its 95% interval for one run, low to high."""
        return frame(self._targets)

    @property
    def fits(self) -> bool:
        return self.p_value >= NO_FIT

    @functools.cached_property
    def _hardest(self) -> list[str]:
        """The figures that a rejected fit misses by most, worst first."""
        if self.fits:
            return []
        surprises = np.abs(self._found.likelihood.surprises(self._found.points))
        worst = [
            cell for cell in np.argsort(-surprises)[:5] if surprises[cell] > surprises.max() / 2
        ]
        return [self._problem.aimed[cell].measurement for cell in worst]

    def _with_status(self, status: str) -> list[str]:
        return [row["name"] for row in self._parameters if row["status"] == status]

    @property
    def priors(self) -> str:
        """The priors, in words."""
        return self._prior.in_words()

    def _fixed_values(self) -> dict[str, Any]:
        free = {
            (family, parameter.key)
            for parameter in self._problem.parameters
            for family in parameter.families
        }
        return {
            f"{family}.{key}": entry.value
            for family, params in self._problem.setting.families.items()
            for key, entry in params.parameter_table().items()
            if entry.kind in (int, float) and (family, key) not in free
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "study": self._problem.setting.study.name,
            "method": "posterior",
            "fits": self.fits,
            "p_value": self.p_value,
            "hardest": self._hardest,
            "settled": self._found.settled,
            "draws": len(self._draws),
            "seed": self._seed,
            "priors": self.priors,
            "open": self._with_status("open"),
            "sizes": self._design.sizes,
            "fixed": self._fixed_values(),
            "targets": self._targets,
            "parameters": self._parameters,
            "findings": self.findings(),
        }

    def findings(self) -> list[str]:
        lines = [self._verdict(), *self._problem.notes]
        if not self._found.settled:
            lines.append(
                "The search did not settle, so the intervals are rough. Narrow the bounds, or "
                "free fewer parameters."
            )
        lines += self._held_out_findings()
        if self.fits and (informed := self._with_status("informed")):
            lines.append(f"The data inform: {few(informed)}.")
        if one_sided := self._with_status("one-sided"):
            lines.append(f"One end of these intervals is set by a bound: {few(one_sided)}.")
        if left_open := self._with_status("open"):
            lines.append(f"The data leave these open, so their bounds matter: {few(left_open)}.")
        lines.append(self.priors)
        lines.append(
            "The intervals assume this world's mechanisms, and don't cover a wrong choice."
        )
        return lines

    def _held_out_findings(self) -> list[str]:
        held = [row for row in self._targets if row["held_out"]]
        if not held:
            return []
        outside = [row["name"] for row in held if not row["within"]]
        line = f"Held out: {len(held) - len(outside)} of {len(held)} lie within their intervals."
        lines = [f"{line} Outside: {few(outside)}." if outside else line]
        if outside := [
            row["name"]
            for row in held
            if row["within"] and not row["strict_low"] <= row["target"] <= row["strict_high"]
        ]:
            lines.append(
                "These lie outside the stricter interval, which knows the same run's fitted "
                f"cells: {few(outside)}."
            )
        return lines

    def _verdict(self) -> str:
        chance = f"p = {self.p_value:.2g}" if self.p_value else f"p < {1 / len(self._draws):g}"
        if self.fits:
            return f"These worlds could have produced the table ({chance})."
        verdict = (
            f"No parameters within the bounds could have produced this table ({chance}), so don't "
            f"rely on the intervals. Hardest to fit: {few(self._hardest)}. Check those figures "
            "and their n, widen the bounds, or free another parameter."
        )
        if len(self.setting.families) > 1:
            verdict += " Agents may also differ in what the plan shares, so try them one at a time."
        return verdict

    def summary(self) -> Document:
        return report.summary(self.to_dict(), self.setting)

    def _report(self) -> Document:
        return report.document(self.to_dict(), self._draws, self._draws_by_path(), self.setting)


def _rounded(prior: Prior, values: Floats) -> Floats:
    """Values as short decimal numbers, which stay within any bounds that hold."""
    columns = []
    for place, parameter in enumerate(prior.parameters):
        own = values[:, place].round(parameter.digits)
        columns.append(own if place in prior.levels else own.clip(parameter.low, parameter.high))
    return np.array(columns).T


def _status(low: float, high: float) -> str:
    """What the data say of a parameter, whose interval spans these shares of its prior."""
    if high - low > _OPEN:
        return "open"
    if min(low, 1 - high) < _AT_A_BOUND * min(1, 3 * (high - low)):
        return "one-sided"
    return "informed"


def _quantiles(cells: Floats) -> list[Any]:
    return list(np.quantile(cells[np.isfinite(cells)], _QUANTILES).round(6).tolist())


def _typical(found: Inference) -> Floats:
    """The medians. Where the draws curve round those, so that they fit poorly, the nearest draw."""
    points, misfit = found.points, found.likelihood.misfit
    medians = np.median(points, axis=1, keepdims=True)
    if misfit(medians)[0] <= np.median(misfit(points)):
        return np.asarray(medians)
    distances = (((points - medians) / points.std(axis=1, keepdims=True)) ** 2).sum(axis=0)
    distances[misfit(points) > np.median(misfit(points))] = np.inf
    return np.asarray(points[:, [distances.argmin()]])
