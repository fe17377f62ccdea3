"""What least squares found, in numbers and in plain words."""

import functools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from sim.output.document import Document
from sim.output.text import counted, few
from sim.studies.result import frame
from sim.studies.verdicts import fixed
from sim.tuning import report
from sim.tuning.fitted import Fitted
from sim.tuning.objective import Objective

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Fit(Fitted):
    _check: Objective = field(repr=False)
    """The tuned setting and all targets, on seeds that the search never saw."""
    _parameters: list[dict[str, Any]] = field(repr=False)
    look_alikes: list[tuple[str, str]]
    """Pairs of parameters that the targets can't tell apart."""

    @functools.cached_property
    def _measured(self) -> tuple[list[float], list[str]]:
        """Each target's fitted value; and the targets that were run too few times to resolve."""
        if self._check.is_separable:  # the worlds are run at a size that suits the targets
            return self._check.predict(np.empty(0)).tolist(), []
        pairs = list(zip(self._check.targets, self._check.summaries([]), strict=True))
        noisy = [target.measurement for target, found in pairs if found.se > target.error / 3]
        return [found.mean for _, found in pairs], noisy

    @functools.cached_property
    def _targets(self) -> list[dict[str, Any]]:
        fitted, _ = self._measured
        return [
            {
                "name": target.measurement,
                "target": target.value,
                "se": fixed(target.error),
                "fitted": fixed(value),
                "z": fixed((value - target.value) / target.error),
                "held_out": target.held_out,
            }
            for target, value in zip(self._check.targets, fitted, strict=True)
        ]

    @property
    def targets(self) -> "pd.DataFrame":
        """name, target, se, fitted, z, held_out."""
        return frame(self._targets)

    @property
    def parameters(self) -> "pd.DataFrame":
        """name, fitted, the range low to high that fits about as well, bounds, status."""
        return frame(self._parameters)

    @property
    def _missed(self) -> list[dict[str, Any]]:
        return [row for row in self._targets if not (row["held_out"] or abs(row["z"]) <= 2)]

    @property
    def fits(self) -> bool:
        """Whether every target that was aimed at is within two standard errors."""
        return not self._missed

    def to_dict(self) -> dict[str, Any]:
        aimed = [row["z"] for row in self._targets if not row["held_out"]]
        return {
            "study": self._check.setting.study.name,
            "fits": self.fits,
            "chi2": fixed(math.fsum(z * z for z in aimed)),
            "targets": self._targets,
            "parameters": self._parameters,
            "look_alikes": self.look_alikes,
            "findings": self.findings(),
        }

    def findings(self) -> list[str]:
        """The result in sentences."""
        held = [row for row in self._targets if row["held_out"]]
        aimed, count = len(self._targets) - len(held), len(self._parameters)
        if self.fits:
            lines = ["Every target is fitted within two standard errors, on fresh seeds."]
        else:
            missed = few([f"{row['name']} (z = {row['z']:+.1f})" for row in self._missed])
            lines = [f"No parameters were found that fit. The best within bounds miss {missed}."]
        lines += self._problem.notes
        if noisy := self._measured[1]:
            lines.append(
                f"The simulation's own error is not small beside that of {few(noisy)}, so the "
                "fit and its ranges are rough. Raise `replicates` under [tune] in the plan."
            )
        if count >= aimed:
            lines.append(
                f"With {counted(count, 'free parameter')} for {counted(aimed, 'target')}, "
                "a fit proves little."
            )
        if held:
            close = sum(abs(row["z"]) <= 2 for row in held)
            lines.append(f"Held out: {close} of {len(held)} are within two standard errors.")
        rows = self._parameters
        if free := [row["name"] for row in rows if row["status"] == "free"]:
            lines.append(f"The targets leave these free: {few(free)}.")
        if self.fits and (pinned := [row["name"] for row in rows if row["status"] == "pinned"]):
            lines.append(f"The targets pin down: {few(pinned)}.")
        if on_bound := [row["name"] for row in rows if row["on_bound"]]:
            harm = "" if self.fits else ", which may be holding the fit back"
            lines.append(f"On a bound{harm}: {few(on_bound)}.")
        if self.look_alikes:
            pairs = few([f"{one} with {other}" for one, other in self.look_alikes])
            lines.append(f"These can't be told apart, as either stands in for the other: {pairs}.")
        return lines

    def summary(self) -> Document:
        return report.summary(self.to_dict(), self.setting)

    def _report(self) -> Document:
        return report.document(self.to_dict(), self.setting)
