"""`plan`: the cheapest design that meets a goal, or the best one within a budget."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from sim.analysis.agents import check_choices
from sim.analysis.findings import Findings, findings_on, share
from sim.core.errors import InputError, check_range
from sim.core.rng import checked_seed
from sim.legacy.power import ARGUMENTS, PlanOptions, with_aliases, without_aliases
from sim.power import money, report
from sim.power import pilot as pilots
from sim.power.designs import Design, Forecast, Judge, Population
from sim.power.rehearsal import rehearse
from sim.readers.columns import flag
from sim.readers.files import Data
from sim.readers.reading import load
from sim.readers.results import MAX_NAMES, Results

MAX_REPEATS = 100
"""Configurations of a task, and trials of a configuration."""
MAX_SIMULATED = 200_000
_RUNS, _SIMULATED_TRAJECTORIES = 2000, 2 * 10**7
_REHEARSALS = 4
_LEAST_SHRINKAGE = 0.01
_VARIANCES = ("task_variance", "configuration_variance", "trial_variance")
_ERRORS = ("false_pass", "false_fail")
_RANGES = {
    **dict.fromkeys(("difference", "width"), (0.0001, 0.5)),
    **dict.fromkeys(_VARIANCES, (0, 0.25)),
    **dict.fromkeys(("task_cost", "configuration_cost"), (0, 10**6)),
    **dict.fromkeys(("spend", "trajectory_cost"), (1e-9, 10**12)),
    **dict.fromkeys(_ERRORS, (0, 1)),
    "power": (0.5, 0.999),
    "rate": (0.001, 0.999),
    "correlation": (0, 0.99),
}


def plan(
    pilot: Data | None = None,
    *,
    difference: float | None = None,
    width: float | None = None,
    budget: int | None = None,
    spend: float | None = None,
    power: float = 0.8,
    rate: float | None = None,
    task_variance: float | None = None,
    configuration_variance: float | None = None,
    trial_variance: float | None = None,
    correlation: float | None = None,
    apps: int | None = None,
    max_tasks: int | None = None,
    task_cost: float | None = None,
    configuration_cost: float = 0,
    trajectory_cost: float | None = None,
    false_pass: float | None = None,
    false_fail: float | None = None,
    judge: str | None = None,
    human: str | None = None,
    seed: int = 0,
    threshold: float | None = None,
    unscored: str = "skip",
    **options: Unpack[PlanOptions],
) -> Findings:
    """Power analysis: how many tasks, configurations and trials a real benchmark needs.

    This is not a study's plan, the file of claims that `sim.new` writes and `sim.run` runs.
    Give a goal (`difference`, `width`, `budget` or `spend`), and a pilot or variances.

    Args:
        pilot: Earlier results, as for `analyze`. Values stated below override the pilot's.
        difference: A gap between two agents' rates to detect, such as 0.05.
        width: The full width that one agent's 95% interval should have.
        budget: Trajectories to spend on each agent.
        spend: Money to spend in all: on two agents if there is a `difference`, or else on one.
        power: The chance of detecting the difference.
        rate: The success rate; by default the pilot's, or 0.5.
        task_variance: Between an app's tasks.
        configuration_variance: Between a task's configurations.
        trial_variance: Between a configuration's trials. Without a pilot, it is by default what
            the other two leave of rate × (1 − rate).
        correlation: Of two agents' task difficulties; by default the pilot's, or 0.
        apps: How many apps share the tasks equally; by default the pilot's, or 1.
        max_tasks: How many tasks there are to run.
        task_cost: What making a task costs, in trajectories, or in money with `spend`.
        configuration_cost: What making a configuration costs, likewise.
        trajectory_cost: The money that one trajectory costs; by default the pilot's mean.
        false_pass: The fraction of true failures that the benchmark's judge passes.
        false_fail: The fraction of true successes that it fails.
        judge: The pilot's column of that judge's verdicts, from which to take both.
        human: The pilot's column of human labels, which are then its outcomes.
        seed: Of the simulation that checks the design.
        threshold: The lowest score in the pilot that passes.
        unscored: "skip" leaves the pilot's missing scores out, and "fail" counts them as failures.
        **options: How to read the pilot, such as `axis=["theme"]`. Also the aliases
            `scenario_variance`, `rollout_variance`, `max_scenarios` and `scenario_cost`.
    """
    arguments = {**locals(), **options}
    given = without_aliases({key: value for key, value in arguments.items() if value is not None})
    _check(given)
    columns = {key: value for key, value in options.items() if key not in ARGUMENTS.values()}
    is_judged = bool(judge or human)
    results = None
    found: dict[str, Any] = {}
    notes: list[str] = []
    if pilot is not None:
        outcomes = ("judge", "human") if is_judged else ("score",)
        results = load(pilot, {**columns, "judge": judge, "human": human}, outcomes, threshold)
        found, notes = pilots.estimate(results, unscored, is_judged)
    given["price"] = _price(results, given, notes)
    population = _population(found, given, notes)
    forecast, designs, simulated = _rehearsed(Forecast(population, difference), given)
    listed = [_described(design, forecast, given) for design in designs]
    assumed = _assumed(population, given["price"])
    document = listed[0] | {
        "simulated": simulated,
        "designs": listed,
        "assumed": with_aliases(assumed),
        "spend": spend,
        "judge": _judges_toll(forecast, designs[0], given),
        "notes": notes + _shortfalls(listed[0], simulated, given),
    }
    blocks = report.blocks(document, assumed, forecast)
    figures = {"designs": partial(report.figure, forecast, designs)}
    records = {"designs": listed}
    return findings_on(results, "Power analysis", document, blocks, records, figures)


def _check(given: Mapping[str, Any]) -> None:
    for key, (low, high) in _RANGES.items():
        if key in given and not low <= given[key] <= high:
            raise InputError(f"{flag(key)} {given[key]}: give a number from {low} to {high:,}.")
    for key, high in (("budget", 10**12), ("max_tasks", 10**12), ("apps", MAX_NAMES)):
        check_range(flag(key), given.get(key, 1), 1, high)
    checked_seed(given["seed"])
    check_choices(given["unscored"])
    if not given.keys() & {"difference", "width", "budget", "spend"}:
        raise InputError(
            "Give a goal, such as --difference 0.05, --width 0.1, --budget 2000 or --spend 500."
        )
    if {"budget", "spend"} <= given.keys():
        raise InputError("Give --budget, in trajectories, or --spend, in money, and not both.")
    if given.keys() & {"judge", "human"} and "pilot" not in given:
        raise InputError("--judge and --human name columns of a pilot. Give one, or --false-pass.")
    if not ("pilot" in given or any(given.get(key) for key in _VARIANCES)):
        raise InputError("Give a pilot's results, or at least --task-variance.")


def _price(
    results: Results | None, given: Mapping[str, Any], notes: list[str]
) -> money.Price | None:
    if "trajectory_cost" in given:
        return money.Price(given["trajectory_cost"])
    price, remarks = money.pilot_price(dict(results.by_agent()) if results else {})
    if price and price.mean:
        notes += remarks
        return price
    if "spend" in given:
        causes = "".join(
            f" {note}" for note in (results.notes if results else ()) if "cost" in note
        )
        raise InputError(
            "--spend needs to know what a trajectory costs, and no pilot has a usable cost above 0."
            f"{causes} Name the pilot's column with --column cost=NAME, or give --trajectory-cost."
        )
    return None


def _assumed(population: Population, price: money.Price | None) -> dict[str, Any]:
    fields = asdict(population)
    judge = fields.pop("judge")
    if population.judge != Judge():
        fields |= {key: judge[key] for key in _ERRORS}
    if price:
        fields["trajectory_cost"] = price.mean
    return fields


def _population(found: Mapping[str, Any], given: Mapping[str, Any], notes: list[str]) -> Population:
    defaults = {**dict.fromkeys(_VARIANCES, 0.0), "rate": 0.5, "correlation": 0.0, "apps": 1}
    values: dict[str, Any] = {
        key: given.get(key, found.get(key, defaults[key])) for key in defaults
    }
    total, room = sum(values[key] for key in _VARIANCES), values["rate"] * (1 - values["rate"])
    if not found and total < room - 1e-9:
        if "trial_variance" in given:
            notes.append(
                f"The variances add up to under {room:.4g}, which takes partial scores. For passes "
                "and fails, leave out --trial-variance: it is then the rest."
            )
        else:
            values["trial_variance"] = room - total
    # A pilot's estimates may overshoot a little by chance.
    if not total or (total > room + 1e-9 and given.keys() & {"rate", *_VARIANCES}):
        raise InputError(
            f"The variances add up to {total:.4g}, but at a rate of {values['rate']:.4g} their sum "
            f"lies above 0 and at most {room:.4g}. Change them, or --rate."
        )
    if "difference" in given and "correlation" not in {*found, *given}:
        notes.append(
            "The agents are assumed not to find the same tasks hard, which errs towards more "
            "trajectories. Give --correlation, or a pilot with two agents."
        )
    judge = Judge(*(given.get(key, found.get(key, 0)) for key in _ERRORS))
    if judge.shrinkage < _LEAST_SHRINKAGE:
        raise InputError(
            f"A judge with {share(judge.false_pass)} false passes and {share(judge.false_fail)} "
            f"false fails is about as good as a coin, or worse. Together they may be at most "
            f"{1 - _LEAST_SHRINKAGE:.0%}."
        )
    return Population(**values, judge=judge)


def _rehearsed(
    forecast: Forecast, given: Mapping[str, Any]
) -> tuple[Forecast, list[Design], dict[str, float] | None]:
    """Choose and simulate. Where the formula promised too much, add a margin and choose again."""
    for rehearsals_left in reversed(range(_REHEARSALS)):
        designs = _choose(forecast, given)
        best = designs[0]
        if math.prod(best) > MAX_SIMULATED:
            return forecast, designs, None
        runs = min(_RUNS, _SIMULATED_TRAJECTORIES // math.prod(best))
        reached = rehearse(forecast.population, best, forecast.difference, runs, given["seed"])
        corrected = forecast
        if reached["width"] > 1.005 * forecast.width(best):
            corrected = corrected.with_width(best, reached["width"])
        if forecast.difference and _below(reached["power"], forecast.power(best), runs):
            corrected = corrected.with_power(best, reached["power"])
        if corrected is forecast:
            break
        forecast = corrected
        if not rehearsals_left or _choose(forecast, given)[0] == best:
            break
    return forecast, designs, {"runs": runs, **reached}


def _below(reached: float, promised: float, runs: int) -> bool:
    """Whether a simulated fraction is more than two standard errors below its promise."""
    return reached < promised - 2 * math.sqrt(promised * (1 - promised) / runs)


def _choose(forecast: Forecast, given: Mapping[str, Any]) -> list[Design]:
    """The best design first, then the best with each of some usual numbers of repeats."""
    population, budget = forecast.population, given.get("budget") or given.get("spend")
    # Repeating a level helps only if it is known to vary.
    configurations, trials = np.meshgrid(
        np.arange(1, 1 + (MAX_REPEATS if population.configuration_variance else 1)),
        np.arange(1, 1 + (MAX_REPEATS if population.trial_variance else 1)),
    )
    grid, most = Design(1, configurations.ravel(), trials.ravel()), given.get("max_tasks", math.inf)
    if budget:
        tasks = np.minimum(budget / _cost(grid, given), most) // population.apps * population.apps
    else:
        tasks = forecast.tasks_needed(grid, given.get("width"), given["power"])
    possible = (tasks >= 2 * population.apps) & (tasks <= most)
    if not possible.any():
        least = "two tasks in each app" if budget else f"{tasks.min():,.0f} tasks"
        limits = " or ".join(flag(key) for key in ("budget", "spend", "max_tasks") if key in given)
        raise InputError(f"This needs at least {least}. Raise {limits}.")
    grid = Design(*(values[possible] for values in grid._replace(tasks=tasks)))
    cost = _cost(grid, given)
    shortfall = -forecast.power(grid) if forecast.difference else forecast.width(grid)
    error = population.standard_error(grid, forecast.difference)
    order = np.lexsort((cost, error, shortfall) if budget else (error, cost))
    usual = [order[grid.trials[order] == count][:1] for count in (1, 3, 5, 10)]
    usual += [order[grid.configurations[order] == count][:1] for count in (1, 3, 5, 10)]
    shown = order[np.isin(order, np.concatenate([order[:1], *usual]))]
    return [Design(*(int(values[at]) for values in grid)) for at in shown]


def _cost(design: Design, given: Mapping[str, Any]) -> Any:
    """In the unit of the budget: trajectories of one agent, or with `spend`, money for all."""
    of_trial = _agents(given) * given["price"].mean if "spend" in given else 1
    of_configuration = given["configuration_cost"] + design.trials * of_trial
    return design.tasks * (given.get("task_cost", 0) + design.configurations * of_configuration)


def _agents(given: Mapping[str, Any]) -> int:
    return 2 if "difference" in given else 1


def _described(design: Design, forecast: Forecast, given: Mapping[str, Any]) -> dict[str, Any]:
    fields = design._asdict() | {
        "trajectories": math.prod(design),
        "cost": float(_cost(design, given)),
        "width": float(forecast.width(design)),
        "power": float(forecast.power(design)) if forecast.difference else math.nan,
    }
    if given["price"]:
        fields |= money.bill(given["price"], design, _agents(given))
    return with_aliases(fields)


def _judges_toll(
    forecast: Forecast, best: Design, given: Mapping[str, Any]
) -> dict[str, dict[str, Any]] | None:
    """The advice if the judge never erred, and the chosen design if its errors lasted."""
    population = forecast.population
    if population.judge == Judge():
        return None
    perfect = Forecast(replace(population, judge=Judge()), forecast.difference)
    perfect, designs, _ = _rehearsed(perfect, given)
    lasting = replace(population, judge=replace(population.judge, lasting=True))
    return {
        "no_errors": _described(designs[0], perfect, given),
        "independent": _described(best, forecast, given),
        "lasting": _described(best, replace(forecast, population=lasting), given),
    }


def _shortfalls(
    best: Mapping[str, Any], simulated: Mapping[str, float] | None, given: Mapping[str, Any]
) -> list[str]:
    notes = []
    if not simulated:
        notes.append(f"A design of over {MAX_SIMULATED:,} trajectories is not simulated.")
    elif _below(simulated["coverage"], 0.94, int(simulated["runs"])):
        notes.append(f"The interval covers only {share(simulated['coverage'])}. Run more tasks.")
    subject = "This budget" if given.keys() & {"budget", "spend"} else "This design"
    if "spend" in given and not given.keys() & {"max_tasks", "task_cost"}:
        notes.append(
            "New tasks are taken to be free, and then one trial of each is best. If they are "
            "limited, give --max-tasks; if making one costs money, give --task-cost."
        )
    if best["power"] < given["power"]:
        notes.append(f"{subject} falls short of {given['power']:.0%} power.")
    if best["width"] > given.get("width", math.inf):
        notes.append(f"{subject} falls short of a width of {share(given['width'])}.")
    return notes
