"""The statistics of a table, simulated or real.

Each is a mean over tasks, or a function of two such means. Tasks weigh equally, and so do a task's
configurations, whatever their numbers of trials.

Two agents with the success rates a and b on a task disagree on it with the chance a + b − 2ab.

A mean among some trajectories, such as steps[failed], weighs each task by its share of those.

A mean is kept as a total and a count, which add up over the pieces of a long simulation.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.model.bins import outcomes_in, rows_in, term_values
from sim.model.columns import Columns, group_codes, shared_rubric_count
from sim.model.quantities import ratio as ratio
from sim.model.registry import Bin, Mean, Statistic, parse
from sim.model.units import Floats, units_of
from sim.stats.passes import pass_all, pass_any


def means_of(names: Sequence[str]) -> list[Mean]:
    """The distinct means that these statistics need."""
    return list(dict.fromkeys(mean for name in names for mean in parse(name).means))


def value(rows: Columns, name: str) -> float:
    """One statistic, over all the rows."""
    return float(from_totals([name], totals(rows, means_of([name])))[0, 0])


def totals(rows: Columns, means: Sequence[Mean]) -> Floats:
    """Each mean's total and count, with the shape (means, 2, tables in the batch)."""
    units = units_of(rows)
    inside = {chosen: _selection(rows, chosen) for chosen in {mean.bin for mean in means}}
    found = []
    for mean in means:
        selected = inside[mean.bin]
        values, weights = _unit_values(rows, mean, selected.rows)
        summed = units.total(values, selected.units)
        if weights is not None:
            summed[1] = units.total(weights, selected.units)[0]
        found.append(summed)
    return np.array(found)


def task_totals(rows: Columns, mean: Mean) -> Floats:
    """What each task adds to a mean's total and to its count, with the shape (2, tasks).

    Both are 0 for a task that does not count. An interval resamples these.
    """
    units, selected = units_of(rows), _selection(rows, mean.bin)
    values, weights = _unit_values(rows, mean, selected.rows)
    by_task, inside = units.by_task(values, selected.units)
    counts = np.ones(len(by_task)) if weights is None else units.by_task(weights, selected.units)[0]
    return np.where(inside & ~np.isnan(by_task), [by_task, counts], 0.0)


def from_totals(names: Sequence[str], summed: Floats) -> Floats:
    """The statistics, with the shape (tables in the batch, names). An empty bin gives NaN."""
    averaged = dict(zip(means_of(names), ratio(summed[:, 0], summed[:, 1]), strict=True))
    found = [
        statistic.about.combine(*(averaged[mean] for mean in statistic.means))
        for statistic in map(parse, names)
    ]
    return np.array(found).T


class _Selection(NamedTuple):
    """What is in a bin: whole tasks (or configurations) as a rule. None stands for all."""

    units: NDArray[np.bool_] | None = None
    rows: NDArray[np.bool_] | None = None
    """Where the bin holds only some of a task's trials."""


def _selection(rows: Columns, chosen: Bin) -> _Selection:
    inside, units = rows_in(rows, chosen), units_of(rows)
    if inside is None:
        return _Selection()
    by_unit = units.first(inside)
    if units.most_trials > 1:
        repeated = by_unit.repeat(units.most_trials) if units.unit is None else by_unit[units.unit]
        if not np.array_equal(repeated, inside):
            return _Selection(rows=inside)
    return _Selection(units=by_unit)


def _unit_values(
    rows: Columns, mean: Mean, only: NDArray[np.bool_] | None
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """What each task (or configuration) adds to the total, and to the count if that is not 1.

    They are taken over all its trials, or `only` some.
    """
    units, budget = units_of(rows), mean.bin.budget
    if mean.k > units.most_trials:
        raise InputError(
            f"pass{'@' if mean.any_of_k else '^'}{mean.k} needs {mean.k} trials of each task, and "
            f"there {'is 1' if units.most_trials == 1 else f'are {units.most_trials}'}. "
            f"Ask for trials = {mean.k} or more."
        )
    conditions = outcomes_in(rows, mean.bin) + ([mean.among] if mean.among else [])
    if only is None and not conditions:
        return _of_all_trials(rows, mean._replace(bin=Bin(budget=budget))), None
    values = term_values(rows, mean.term, budget)
    if only is not None:
        values = np.where(only, values, np.nan)
    if not conditions:
        if mean.k:
            return _pass_chances(mean, *units.sum_and_count(values)), None
        return units.mean(values), None
    if mean.k:
        raise InputError("pass^k and pass@k are of all trials, so they take no bin of an outcome.")
    weights = functools.reduce(np.multiply, (term_values(rows, c, budget) for c in conditions))
    weighted = np.multiply(values, weights, dtype=float)
    return units.mean(weighted), units.mean(np.where(np.isnan(weighted), np.nan, weights))


def _of_all_trials(rows: Columns, mean: Mean) -> NDArray[Any]:
    """Bins, and pass^k for each k, share this work."""
    units, budget = units_of(rows), mean.bin.budget
    if mean.term == "score" and "failed" in rows.columns and shared_rubric_count(rows) == 1:
        mean = mean._replace(term="success")
    if mean not in rows.cache and not mean.k:
        rows.cache[mean] = units.mean(term_values(rows, mean.term, budget))
    if mean not in rows.cache:
        wins = ("wins", mean.term, budget)
        if wins not in rows.cache:
            rows.cache[wins] = units.sum_and_count(term_values(rows, mean.term, budget))
        rows.cache[mean] = _pass_chances(mean, *rows.cache[wins])
    values: NDArray[Any] = rows.cache[mean]
    return values


def _pass_chances(mean: Mean, wins: NDArray[Any], trials: Any) -> Floats:
    return (pass_any if mean.any_of_k else pass_all)(wins, trials, mean.k)


def ranks(rates: Floats) -> Floats:
    """Each agent's place by its rate. Agents are the first axis."""
    rates = rates.round(12)  # so that the order of a sum breaks no tie
    ahead = (rates[None] > rates[:, None]).sum(axis=1)
    level = (rates[None] == rates[:, None]).sum(axis=1)
    return np.where(np.isnan(rates), np.nan, ahead + (level + 1) / 2)


def task_rates(rows: Columns, chosen: Bin) -> Floats:
    """One agent's success rate on each task (or configuration); NaN outside the bin."""
    selected = _selection(rows, chosen)
    rates = _unit_values(rows, Mean("success", chosen), selected.rows)[0].astype(np.float64)
    return rates if selected.units is None else np.where(selected.units, rates, np.nan)


def disagreement_totals(rates: Floats) -> Floats:
    """For each agent, the total and the count of its disagreements with the others.

    `rates` has the shape (agents, …, tasks), and NaN where an agent has no result. The result has
    the shape (2, agents, …).
    """
    present = ~np.isnan(rates)
    own = np.where(present, rates, 0)
    others, others_rates = present.sum(axis=0) - 1, own.sum(axis=0) - own
    chances = own * (others - others_rates) + (1 - own) * others_rates
    return np.array([(chances * present).sum(axis=-1), (others * present).sum(axis=-1)])


def is_of_one_agent(rows: Columns, statistic: Statistic) -> bool:
    """Whether the table has one agent, or the statistic's bin names one."""
    agents = set(rows.agents)
    return len(agents) == 1 or all(agents & set(mean.bin.names) for mean in statistic.means)


def require_one_agent(rows: Columns, names: Sequence[str]) -> None:
    """Refuse a statistic that would not be one number."""
    for name in names:
        if parse(name).about.across_agents:
            raise InputError(
                f"{name} compares agents. Ask a plan, or Trajectories.combine, for it."
            )
        if not is_of_one_agent(rows, parse(name)):
            raise InputError(
                f"{name}: this world has the agents {', '.join(rows.agents)}. Name one in the bin, "
                f"as in success[{rows.agents[0]}]."
            )


def disagreement(rows: Columns, chosen: Bin) -> float:
    """Over all pairs of the table's agents."""
    if len(rows.agents) < 2:
        raise InputError("disagreement needs two agents. Join them with Trajectories.combine.")
    units = units_of(rows)
    agent = units.first(rows.column("agent"))
    task = units.first(group_codes(rows, "app", "task", *rows.axes))
    rates = np.full((len(rows.agents), task.max() + 1), np.nan)
    rates[agent, task] = task_rates(rows, chosen)
    return float(ratio(*disagreement_totals(rates).sum(axis=1)))
