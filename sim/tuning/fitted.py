"""What every fit gives, whichever method found it."""

import functools
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sim.model import Params
from sim.output.document import Document
from sim.output.files import PathLike
from sim.output.presentable import Presentable
from sim.parsing.account import Account
from sim.studies.plan import PaperFigure
from sim.studies.setting import Setting
from sim.tuning import adopting
from sim.tuning.objective import FreeParameter, Vector
from sim.tuning.problem import Problem
from sim.tuning.proposal import proposal_files, proposal_in

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Fitted(Presentable):
    _problem: Problem = field(repr=False)
    values: dict[str, Any]
    """The fitted values by path, as `sim.run(study, set=...)` takes them."""
    _draws: Vector = field(repr=False, compare=False)
    """A row for each draw, and a column for each parameter."""

    @property
    @abstractmethod
    def fits(self) -> bool:
        """Whether some parameters could have given the targets."""

    @abstractmethod
    def findings(self) -> list[str]:
        """The result in sentences."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def _report(self) -> Document:
        """The report, without the proposed plan."""

    @functools.cached_property
    def setting(self) -> Setting:
        """The study at the fitted values."""
        return self._problem.setting.changed(self.values)

    @property
    def account(self) -> Account | None:
        """What was read of a table of targets, and what was passed over."""
        return self._problem.account

    @property
    def worlds(self) -> dict[str, Params]:
        """Each family's world at the fitted values."""
        return dict(self.setting.families)

    @property
    def draws(self) -> "pd.DataFrame":
        """A row for each draw and a column for each path. Least squares has one row."""
        import pandas as pd

        return pd.DataFrame(self._draws_by_path())

    def _draws_by_path(self) -> dict[str, Vector]:
        pairs = zip(self._problem.parameters, np.transpose(self._draws), strict=True)
        return {path: column for parameter, column in pairs for path in self._paths_of(parameter)}

    def _paths_of(self, parameter: FreeParameter) -> list[str]:
        """One path, unless the parameter's name would also set a family that was not fitted."""
        if set(self._problem.setting.parameter(parameter.name)[0]) == set(parameter.families):
            return [parameter.name]
        return [f"{family}.{parameter.key}" for family in parameter.families]

    @property
    def free(self) -> dict[str, list[float]]:
        """The free paths with their bounds, as under [tune.free] in a plan."""
        return dict(self._problem.free)

    @property
    def figures(self) -> list[PaperFigure]:
        """The targets, with those that were held out marked so."""
        return list(self._problem.figures)

    def adopt(self, reason: str | None = None) -> adopting.Adoption:
        """Write the fitted values, the free list and any draws into the study.

        Args:
            reason: Why, if the study is registered. It is recorded as an amendment.
        """
        return adopting.adopt(self._solution(), reason)

    def _solution(self) -> adopting.Solution:
        return adopting.Solution(self._problem, self.values, self._draws_by_path(), self.to_dict())

    def document(self) -> Document:
        report = self._report()
        proposal = proposal_files(*adopting.study_with(self._solution(), adopting=False))
        return replace(report, files={**report.files, **proposal}, inputs=self._problem.inputs)

    def write(self, folder: PathLike) -> None:
        """Save the proposed study, the tables, the report and the figures.

        Args:
            folder: Where to save them. Only files that trajsim wrote there are replaced.
        """
        proposal_in(Path(folder), self.setting.study)
        super().write(folder)
