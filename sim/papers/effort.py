"""What results show of each agent's steps and spending, as figures that a fit can aim at.

Nothing here takes a trajectory at the budget for one of that length. The figures are cut at the
budget, and so is the world that is fitted to them.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.model import Trajectories, registry
from sim.output.text import few
from sim.papers.budgets import MAX_BUDGET, budgets_of
from sim.papers.of_rows import figure_of, significant
from sim.studies.plan import PaperFigure

Floats = NDArray[np.float64]

_SUCCESS_QUANTILES = (0.2, 0.5, 0.8)
_FAILURE_QUANTILE = 0.25
_LEAST_ROWS = 10
_NEARLY_ALL = 0.9
_LEAST_MEDIAN = 100  # of a unit that is not whole, since the world rounds steps up
_POOR_LAW = 0.1
_GROWTHS = np.arange(-50, 151) / 100


class Price(NamedTuple):
    """An amount is about price · steps^(1 + growth)."""

    price: float
    growth: float
    is_exact: bool = False
    """The amount is itself the unit of the steps."""


class Lengths(NamedTuple):
    """One agent's steps. The arrays have those of the trajectories that ended by themselves."""

    successes: Floats
    failures: Floats
    stopped: int
    budget: int
    prices: dict[str, Price]


@dataclass
class Effort:
    is_budget_stated: bool
    agents: dict[str, Lengths] = field(default_factory=dict)
    figures: list[PaperFigure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def spent_in(rows: Trajectories) -> list[str]:
    """The amounts besides steps that these rows have."""
    return [q.name for q in registry.amounts() if q.name != "steps" and rows.has(q.name)]


def effort_of(rows: Trajectories, trials: int, budget: float | None, source: str) -> Effort | None:
    """None if the rows have neither steps nor an amount. `budget` is as the user stated it."""
    effort = Effort(bool(budget))
    if not rows.has("steps") or not np.nansum(rows.column("steps")):
        if budget:
            raise InputError(
                f"{source}: --budget needs each trajectory's steps, and there are none. Name their "
                "column with --steps. Any unit will do, such as tokens."
            )
        spent = [name for name in spent_in(rows) if np.nansum(rows.column(name))]
        if not spent:
            return None
        # Failures and hard tasks may cost more, which the world knows only by their steps.
        rows, budget = rows.replace(steps=rows.column(spent[0])), 0
        effort.notes.append(f"The results have no steps, so the plan's steps count {spent[0]}.")
    scale = _scale_of(rows.column("steps"), budget, source, effort.notes)
    given = rows.column("steps") * scale
    units = [name for name in spent_in(rows) if _equal(rows.column(name), rows.column("steps"))]
    by_agent = dict(rows.replace(steps=np.ceil(given.round(6))).by_agent())
    known = {agent: _known(own.column("steps")) for agent, own in by_agent.items() if len(own)}
    stated = None if budget is None else math.ceil(round(budget * scale, 6))
    for agent, cap in budgets_of(known, stated, source, effort.notes).items():
        own = by_agent[agent]
        prices = dict.fromkeys(units, Price(1 / scale, 0.0, is_exact=True))
        for name in spent_in(own):
            if name not in units and (price := price_of(own.column("steps"), own.column(name))):
                prices[name] = price
        own = own.replace(steps=np.minimum(own.column("steps"), cap or np.inf))
        effort.agents[agent] = lengths = _lengths(own, cap, prices)
        if len(known[agent]):
            effort.figures += _figures(own, agent, lengths, trials, source)
    effort.notes += _notes(by_agent, effort.agents)
    return effort


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _equal(one: Floats, other: Floats) -> bool:
    return bool(np.array_equal(one, other, equal_nan=True))


def _scale_of(steps: Floats, budget: float | None, source: str, notes: list[str]) -> int:
    """The plan's steps in one unit of the column: 1, unless that unit is as coarse as a dollar."""
    steps, scale = steps[steps > 0], 1
    if (steps % 1).any():
        scale = 10 ** max(math.ceil(math.log10(_LEAST_MEDIAN / np.median(steps))), 0)
    if scale > 1:
        notes.append(
            f"A plan's steps are whole, so it counts {scale:,} for each unit of the column of "
            f"steps. To ask about a budget of 2, use --set budget={2 * scale}."
        )
    if max(steps.max(), budget or 0) * scale > MAX_BUDGET:
        raise InputError(f"{source}: steps may be {MAX_BUDGET:,} at most. Use a larger unit.")
    return scale


def price_of(steps: Floats, amounts: Floats) -> Price | None:
    """By Poisson regression, which gets the total right. None if nothing was spent."""
    usable = (steps > 0) & ~np.isnan(amounts)
    lengths, place = np.unique(steps[usable], return_inverse=True)
    spent, counts = np.bincount(place, amounts[usable]), np.bincount(place)
    if not spent.any():
        return None
    growth = 0.0
    if len(lengths) > 1 and counts.sum() >= _LEAST_ROWS:
        logs = np.log(lengths)
        fits = [
            (1 + each) * (spent @ logs) - spent.sum() * np.log(counts @ lengths ** (1 + each))
            for each in _GROWTHS
        ]
        growth = float(_GROWTHS[np.argmax(fits)])
    return Price(float(spent.sum() / (counts @ lengths ** (1 + growth))), growth)


def _miss_when_short(rows: Trajectories, name: str, price: Price) -> float:
    """By what fraction the price misses what the shortest quarter of the trajectories spent."""
    steps, amounts = rows.column("steps"), rows.column(name)
    usable = (steps > 0) & (amounts > 0)
    if price.is_exact or not usable.any():
        return 0.0
    short = usable & (steps <= np.quantile(steps[usable], 0.25))
    priced = price.price * steps[short] ** (1 + price.growth)
    return abs(float(priced.sum() / amounts[short].sum()) - 1)


def _lengths(rows: Trajectories, budget: int, prices: dict[str, Price]) -> Lengths:
    steps, passed = rows.column("steps"), rows.column("success") == 1
    is_stopped = ~passed & (steps >= (budget or np.inf))
    successes, failures = (_known(steps[own]).clip(1) for own in (passed, ~passed & ~is_stopped))
    return Lengths(successes, failures, int(is_stopped.sum()), budget, prices)


def _figures(
    rows: Trajectories, agent: str, lengths: Lengths, trials: int, source: str
) -> list[PaperFigure]:
    """One figure for each parameter, and one more, by which a wrong shape can show."""
    longest = lengths.budget or np.inf
    cuts = [cut for cut in _cuts(lengths.successes, _SUCCESS_QUANTILES) if cut < longest]
    names = [f"success[budget {cut}]" for cut in cuts]
    names += [f"share[failed,steps 0-{cut}]" for cut in _cuts(lengths.failures, _FAILURE_QUANTILE)]
    if lengths.stopped:
        names.append(f"share[failed,steps {lengths.budget}+]")
        if "true_success" in rows.columns:  # how often the judge passes what was stopped
            names.append(f"share[succeeded,steps {lengths.budget}+]")
    filled = _filled(rows, lengths)
    figures = []
    # An amount that the steps count stands for them.
    unit = next((name for name, price in lengths.prices.items() if price.is_exact), "steps")
    for name in *names, unit, *(n for n, price in lengths.prices.items() if not price.is_exact):
        known = np.mean(~np.isnan(rows.column(name if name in lengths.prices else "steps")))
        if figure := figure_of(filled, agent, name, source):
            n = figure.n if known > _NEARLY_ALL else max(round(known * figure.n), 1)
            figures.append(figure.model_copy(update={"n": n}))
    if trials > 1:
        figures += _over_trials(rows, agent, cuts, source)
    return figures


def _over_trials(rows: Trajectories, agent: str, cuts: list[int], source: str) -> list[PaperFigure]:
    """Whether a task's trials are long together, and whether those are the ones that fail."""
    steps = _known(rows.column("steps"))
    names = [f"pass^2[budget {cut}]" for cut in cuts[len(cuts) // 2 :][:1]]
    if (middle := _cuts(steps, 0.5)[0]) > steps.min():
        names += [f"share^2[steps {middle}+]", f"share^2[failed,steps {middle}+]"]
    return [figure for name in names if (figure := figure_of(rows, agent, name, source))]


def _cuts(steps: Floats, quantiles: float | tuple[float, ...]) -> list[int]:
    """Round lengths near these quantiles."""
    if not len(steps):
        return []
    found = np.atleast_1d(np.quantile(steps, quantiles, method="lower"))
    return sorted({int(significant(cut, 2 if cut >= 1000 else 3)) for cut in found.tolist()})


def _filled(rows: Trajectories, lengths: Lengths) -> Trajectories:
    """Missing steps are spread as the known ones of that outcome are. Missing amounts are priced.

    Leaving those rows out would make these figures disagree with the success rate.
    """
    steps, passed = rows.column("steps").copy(), rows.column("success") == 1
    is_known = ~np.isnan(steps)
    for own in passed, ~passed:
        donors = steps[own & is_known] if (own & is_known).any() else steps[is_known]
        if count := int((own & ~is_known).sum()):
            places = (np.arange(count) + 0.5) / count
            steps[own & ~is_known] = np.quantile(donors, places, method="nearest")
    amounts = {
        name: np.where(
            is_exact | np.isnan(rows.column(name)), price * steps ** (1 + growth), rows.column(name)
        )
        for name, (price, growth, is_exact) in lengths.prices.items()
    }
    return rows.replace(steps=steps, **amounts)


def _notes(by_agent: dict[str, Trajectories], agents: dict[str, Lengths]) -> list[str]:
    notes = []
    priced = dict.fromkeys(name for lengths in agents.values() for name in lengths.prices)
    for name in "steps", *priced:
        missing = {agent: np.isnan(by_agent[agent].column(name)) for agent in agents}
        lacking = [
            agent
            for agent, own in agents.items()
            if missing[agent].all() or (name in priced and name not in own.prices)
        ]
        if lacking:
            notes.append(
                f"The results have no {name} above 0 for {few(lacking)}, so the plan only assumes "
                "a range like the other agents'."
            )
        if count := sum(int(missing[agent].sum()) for agent in agents if agent not in lacking):
            like = "outcome" if name == "steps" else "steps"
            notes.append(
                f"{count:,} trajectories lack their {name}. They are taken to be like those of the "
                f"same agent and {like}."
            )
    for name in priced:
        misses = {
            agent: _miss_when_short(by_agent[agent], name, own.prices[name])
            for agent, own in agents.items()
            if name in own.prices
        }
        if poor := [agent for agent, miss in misses.items() if miss > _POOR_LAW]:
            notes.append(
                f"For {few(poor)}, a power of the steps misses the {name} of short trajectories by "
                f"up to {max(misses.values()):.0%}. Under a low budget, the {name} may be off by "
                "as much, beyond its interval."
            )
    passed_at_cap = [
        agent
        for agent, own in agents.items()
        if own.budget and (own.successes >= own.budget).sum() > max(len(own.successes) / 10, 2)
        if "true_success" not in by_agent[agent].columns
    ]
    if passed_at_cap:
        notes.append(
            f"Many successes of {few(passed_at_cap)} were stopped at the budget. In the world a "
            "stopped trajectory fails, so expect a poor fit near the budget and above it."
        )
    return notes
