"""What a new plan is written from, and what is chosen for it."""

import functools
from dataclasses import dataclass, field
from typing import Any

from sim.model import registry
from sim.model.registry import Bin
from sim.papers import Paper
from sim.papers.effort import Effort
from sim.papers.judged import Labels
from sim.papers.tasks import Kind


@dataclass
class Choices:
    """Each value comes with the comment that the plan gives it."""

    shared: dict[str, tuple[Any, str]] = field(default_factory=dict)
    own: dict[str, dict[str, tuple[Any, str]]] = field(default_factory=dict)
    """By model."""
    stages: list[str] = field(default_factory=list)
    free: dict[str, tuple[list[float], str]] = field(default_factory=dict)
    separate_budgets: bool = False
    assumptions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FigureKinds:
    """The kinds of figure in a paper, and what else its result rows showed, if it has those."""

    paper: Paper
    kinds: list[Kind]
    effort: Effort | None = None
    labels: Labels | None = None

    @functools.cached_property
    def parsed(self) -> list[registry.Statistic]:
        names = [figure.measurement for figure in self.paper.figures]
        return [registry.parse(_statistic(name, self.paper)) for name in names]

    def has(self, quantity: str) -> bool:
        return any(statistic.quantity == quantity for statistic in self.parsed)

    @property
    def bins(self) -> list[Bin]:
        return [statistic.means[0].bin for statistic in self.parsed]

    def is_binned_by(self, *attributes: str) -> bool:
        return any(each.attribute in attributes for chosen in self.bins for each in chosen.ranges)

    @property
    def most_steps(self) -> float:
        """The largest mean of steps or step budget; 0 if the figures say nothing of steps."""
        pairs = zip(self.paper.figures, self.parsed, strict=True)
        means = [figure.value for figure, statistic in pairs if statistic.quantity == "steps"]
        return max([*means, *(chosen.budget or 0 for chosen in self.bins)])

    def mean_of(self, model: str, quantity: str) -> float:
        """The model's largest figure for a quantity, in any bin; 0 if it has none."""
        return max(self._values.get((model, quantity), [0.0]))

    @functools.cached_property
    def _values(self) -> dict[tuple[str, str], list[float]]:
        values: dict[tuple[str, str], list[float]] = {}
        for figure, statistic in zip(self.paper.figures, self.parsed, strict=True):
            model = figure.measurement.removesuffix(
                f".{_statistic(figure.measurement, self.paper)}"
            )
            values.setdefault((model, statistic.quantity), []).append(figure.value)
        return values

    def own(self, model: str, key: str) -> str:
        """The path of one model's parameter."""
        return f"{model}.{key}" if len(self.paper.models) > 1 else key

    def shared(self, key: str) -> str:
        """The path of a parameter that has one value for all models."""
        return f"shared.{key}" if len(self.paper.models) > 1 else key


def _statistic(name: str, paper: Paper) -> str:
    owners = [model for model in paper.models if name.startswith(f"{model}.")]
    return name[len(max(owners, key=len)) + 1 :] if owners else name
