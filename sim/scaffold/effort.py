"""What a new plan for the benchmark world fixes and frees of steps, spending and a judge.

From results, each agent's bounds lie well around what its own rows show. They only spare the fit a
search over many powers of ten.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sim.papers.effort import Effort, Floats, Lengths, Price
from sim.papers.judged import Labels
from sim.papers.of_rows import significant
from sim.scaffold.evidence import Choices, FigureKinds
from sim.worlds.benchmark import Benchmark
from sim.worlds.benchmark.spending import PARAMETERS

JUDGE = "pass_fail"
Bounds = tuple[float, float]

_MEANINGS = {
    "pace": "median steps of a success, for one unit of length",
    "pace_sd": "how much a success's steps vary",
    "failure_pace": "the logarithm of how many times as long a failure is",
    "failure_pace_sd": "how much a failure's steps vary",
    "runaway": "the chance that a failure goes on until it is stopped",
} | {price: f"the {name} of the first step" for name, (price, _) in PARAMETERS.items()}
_RARE_RUNAWAY = 0.005
_FACTOR = 2.5  # how far a spread or a price may lie from what the rows show
_FEW = 5
_LABELS_FOR_OWN_RATES = 50


class TaskLengths(NamedTuple):
    """The mean and the spread of the logarithm of the tasks' lengths."""

    mean: float
    sd: float


def add_steps_of_table(choices: Choices, evidence: FigureKinds, tasks: TaskLengths) -> None:
    """Where only means are known, or success by budget."""
    if evidence.most_steps:
        most = significant(4 * evidence.most_steps / math.exp(tasks.mean))
        choices.free["pace"] = ([most / 200, most], "steps for one unit of length")
    if any(chosen.budget for chosen in evidence.bins):
        # Few real agents vary less, and the posterior can't learn so sudden a rise with the budget.
        choices.free[evidence.shared("pace_sd")] = ([0.25, 2], "how much the pace varies")
    usual_steps = Benchmark().pace * math.exp(tasks.mean)
    for name, (key, _) in PARAMETERS.items():
        prices = {}
        for model in evidence.paper.models:
            if amount := evidence.mean_of(model, name):
                prices[model] = amount / (evidence.mean_of(model, "steps") or usual_steps)
        if not prices:
            continue
        choices.assumptions.append(f"The plan assumes that every step adds as much to the {name}.")
        ranges = {model: _around(price) for model, price in prices.items()}
        _free_each(choices, evidence, key, ranges)
        _start_at(choices, evidence, key, prices)


def add_steps_of_results(
    choices: Choices, evidence: FigureKinds, effort: Effort, tasks: TaskLengths
) -> None:
    _fix(choices, "budget", {a: own.budget for a, own in effort.agents.items()}, "steps allowed")
    ranges = {
        agent: _step_ranges(own, tasks)
        for agent, own in effort.agents.items()
        if len(own.successes) + len(own.failures) + own.stopped
    }
    for key in "pace", "pace_sd", "failure_pace", "failure_pace_sd":
        _free_each(choices, evidence, key, {agent: own[key] for agent, own in ranges.items()})
    comment = _MEANINGS["runaway"]
    for agent, own in effort.agents.items():
        if own.stopped:
            # Most real agents have few, so the prior is on a logarithmic scale, which ends above 0.
            least = min(own.stopped / (own.stopped + len(own.failures)) / 5, _RARE_RUNAWAY)
            choices.free[evidence.own(agent, "runaway")] = ([significant(least, 1), 1], comment)
            comment = ""
    comment = "how much of a trajectory's pace lasts over its task's trials"
    choices.free[evidence.shared("pace_lasting")] = ([0, 1], comment)
    if evidence.paper.trials > 1:
        comment = "above 0, hard tasks are long"
        choices.free[evidence.shared("pace_difficulty")] = ([-0.9, 0.9], comment)
    for name in PARAMETERS:
        prices = {a: own.prices[name] for a, own in effort.agents.items() if name in own.prices}
        if prices:
            _add_prices(choices, evidence, name, prices)


def _add_prices(
    choices: Choices, evidence: FigureKinds, name: str, prices: Mapping[str, Price]
) -> None:
    """The growth is fixed: the rows give it far more exactly than they give the steps."""
    key, growth = PARAMETERS[name]
    first = next(iter(prices.values()))
    if first.is_exact:
        choices.shared[key] = (first.price, f"the steps count {name}")
        return
    usual = round(float(np.median([price.growth for price in prices.values()])), 2)
    growths = dict.fromkeys(evidence.paper.models, usual) | {a: p.growth for a, p in prices.items()}
    _fix(choices, growth, growths, f"{name} ∝ steps^(1 + this), by a regression on the rows")
    _free_each(choices, evidence, key, {a: _around(price.price) for a, price in prices.items()})
    _start_at(choices, evidence, key, {agent: price.price for agent, price in prices.items()})


def _step_ranges(own: Lengths, tasks: TaskLengths) -> dict[str, Bounds]:
    every = np.concatenate([own.successes, own.failures, np.full(own.stopped, own.budget)])
    successes, failures = (
        np.log(steps if len(steps) >= _FEW else every) for steps in (own.successes, own.failures)
    )
    low, high = _median_range(successes, len(own.successes), own, tasks)
    shifts = np.subtract(
        _median_range(failures, len(own.failures), own, tasks), np.median(successes)
    )
    return {
        "pace": (math.exp(low - tasks.mean), min(math.exp(high - tasks.mean), 1e9)),
        "pace_sd": _spread_range(successes, len(own.successes), tasks),
        "failure_pace": (max(round(shifts[0], 1), -10), min(round(shifts[1], 1), 10)),
        "failure_pace_sd": _spread_range(failures, len(own.failures), tasks),
    }


def _median_range(logs: Floats, count: int, own: Lengths, tasks: TaskLengths) -> Bounds:
    """Of the logarithm of the steps of one outcome, which any stopped trajectory might have had."""
    margin = (_spread(logs) + tasks.sd) * (1 + 4 / math.sqrt(max(count, 1)))
    with_stopped = np.concatenate([logs, np.log(np.full(own.stopped, own.budget))])
    return float(np.median(logs)) - margin, float(np.median(with_stopped)) + margin


def _spread(logs: Floats) -> float:
    return max(float(logs.std()), 0.2)


def _spread_range(logs: Floats, count: int, tasks: TaskLengths) -> Bounds:
    factor = _FACTOR * (1 + 1 / max(count, 1))
    rest = math.sqrt(max(logs.var() - tasks.sd**2, 0.05**2))
    return rest / factor, min(_spread(logs) * factor, 5)


def _around(value: float) -> Bounds:
    return value / _FACTOR, value * _FACTOR


def _union(ranges: Iterable[Bounds]) -> Bounds:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def _free_each(
    choices: Choices, evidence: FigureKinds, key: str, ranges: Mapping[str, Bounds]
) -> None:
    """A model without a range of its own gets one that holds all the others'."""
    comment = _MEANINGS[key]
    for model in evidence.paper.models:
        bounds = [significant(end) for end in ranges.get(model) or _union(ranges.values())]
        choices.free[evidence.own(model, key)], comment = (bounds, comment), ""


def _start_at(
    choices: Choices, evidence: FigureKinds, key: str, values: Mapping[str, float]
) -> None:
    """A world has no column for an amount until its price is set."""
    for model in evidence.paper.models:
        value = values.get(model, float(np.median(list(values.values()))))
        choices.own.setdefault(model, {})[key] = (significant(value), "")


def _fix(choices: Choices, key: str, values: Mapping[str, float], comment: str) -> None:
    if len(set(values.values())) > 1:
        for model, value in values.items():
            choices.own.setdefault(model, {})[key], comment = (value, comment), ""
    elif value := next(iter(values.values())):
        choices.shared[key] = (value, comment)


def add_judge(choices: Choices, evidence: FigureKinds, labels: Labels) -> None:
    choices.stages.append(JUDGE)
    is_pooled = len(labels.counts) > 1 and min(labels.counts.values()) < _LABELS_FOR_OWN_RATES
    if is_pooled:
        choices.assumptions.append(
            f"Some agents have under {_LABELS_FOR_OWN_RATES} labels, so the plan assumes that the "
            "judge's error rates are the same for all."
        )
    for key, comment in ("false_pass", "passes a failure"), ("false_fail", "fails a success"):
        path = evidence.shared(f"{JUDGE}.{key}") if is_pooled else f"{JUDGE}.{key}"
        choices.free[path] = ([0, 1], f"the chance that the judge {comment}")
    if evidence.effort:
        comment = "the chance that it fails a trajectory for being stopped by the budget"
        choices.free[evidence.shared(f"{JUDGE}.fails_stopped")] = ([0, 1], comment)
    comment = "how much its errors repeat over a task's trials"
    choices.free[evidence.shared(f"{JUDGE}.lasting")] = ([0, 1], comment)
