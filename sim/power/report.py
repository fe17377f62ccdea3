"""The text and the figure of a power analysis."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim.analysis import charts
from sim.analysis.findings import Block, section, share, span
from sim.output.text import number
from sim.power.designs import Design, Forecast

_COUNTS = ("tasks", "configurations", "trials", "trajectories")
_ERROR_LABELS = {
    "no_errors": "none",
    "independent": "independent",
    "lasting": "last over a task's trials",
}


def blocks(
    document: Mapping[str, Any], assumed: Mapping[str, float], forecast: Forecast
) -> list[Block]:
    """The advice, the other designs and the simulation's check.

    Args:
        document: The JSON.
        assumed: The inputs, without their aliases.
        forecast: What the advice rests on.
    """
    population, difference = forecast.population, forecast.difference
    inputs = ", ".join(f"{k.replace('_', ' ')} {number(v)}" for k, v in assumed.items())
    advice = (
        "Run tasks × configurations × trials = {tasks:,} × {configurations} × {trials}: "
        "{trajectories:,} trajectories for each agent.".format(**document)
    )
    if population.apps > 1:
        advice += f" Take {document['tasks'] // population.apps:,} tasks from each app."
    caption, rates = (
        "That design and some others. Width is that of one agent's 95% interval.",
        ["width"],
    )
    if difference:
        caption += f" Power is for a difference of {100 * difference:g} points."
        rates.append("power")
    unit = "money" if document["spend"] else "trajectories"
    caption += f" Cost is in {unit}."
    lines = (_line(row, rates) for row in document["designs"])
    header = [key.title() for key in (*_COUNTS, "cost", *rates)]
    found: list[Block] = [f"Assumed: {inputs}.", advice, *_bill(document, forecast)]
    found += section(caption, header, lines)
    if document["judge"]:
        found += _judge_blocks(document["judge"], forecast)
    if simulated := document["simulated"]:
        found += section(
            f"The first design in {simulated['runs']:,} simulated benchmarks:",
            ("Measure", "Reached"),
            ((k.replace("_", " "), share(value)) for k, value in simulated.items() if k != "runs"),
        )
    return found


def _line(design: Mapping[str, Any], rates: Sequence[str]) -> list[str]:
    counts = [f"{design[key]:,}" for key in _COUNTS]
    return [*counts, number(design["cost"]), *(share(design[key]) for key in rates)]


def _bill(document: Mapping[str, Any], forecast: Forecast) -> list[Block]:
    if "bill" not in document:
        return []
    agents = "two agents" if forecast.difference else "one agent"
    sentence = f"Running {agents} will cost about {number(document['bill'])}"
    if not math.isnan(document["bill_low"]):
        ends = span(document["bill_low"], document["bill_high"], number)
        sentence += f" (95% range: {ends}, as the pilot's costs are only a sample)"
    if document["spend"] and not forecast.difference:
        return [f"{sentence}. To compare two agents with the most power, add --difference."]
    return [f"{sentence}."]


def _judge_blocks(toll: Mapping[str, Mapping[str, Any]], forecast: Forecast) -> list[Block]:
    population = forecast.population
    caption = (
        f"What the judge's errors take. It reports a true rate of {share(population.rate)} as "
        f"{share(population.judge.rate(population.rate))}"
    )
    if forecast.difference:
        caption += (
            f", and a true difference of {100 * forecast.difference:g} points as "
            f"{100 * forecast.seen:.3g}, if it errs alike on both agents"
        )
    caption += ". The advice assumes independent errors. Real ones partly last over a task:"
    measure = "power" if forecast.difference else "width"
    lines = (
        (
            label,
            " × ".join(f"{toll[key][count]:,}" for count in _COUNTS[:3]),
            number(toll[key]["cost"]),
            share(toll[key][measure]),
        )
        for key, label in _ERROR_LABELS.items()
    )
    return section(caption, ("The judge's errors", "Design", "Cost", measure.title()), lines)


def figure(forecast: Forecast, designs: Sequence[Design]) -> Any:
    """Width and power against the number of tasks.

    Args:
        forecast: What the advice rests on.
        designs: The best first. The first four get a line each.
    """
    apps = forecast.population.apps
    tasks = apps * np.ceil(np.maximum(np.linspace(0.25, 2, 15) * designs[0].tasks / apps, 2))
    lines: dict[str, dict[str, dict[int, float]]] = {}
    for design in designs[:4]:
        scaled = design._replace(tasks=tasks)
        panels = {"Width of the 95% interval": forecast.width(scaled)}
        if forecast.difference:
            panels["Power"] = forecast.power(scaled)
        label = f"configurations {design.configurations}, trials {design.trials}"
        for title, values in panels.items():
            lines.setdefault(title, {})[label] = dict(zip(tasks, values, strict=True))
    return charts.curves("What more tasks buy, by formula", "Tasks", lines, shared=False)
