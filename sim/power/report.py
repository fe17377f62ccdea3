"""The text and the figure of a power analysis."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim.analysis import charts
from sim.analysis.findings import Block, section, share
from sim.output.text import number
from sim.power.designs import Design, Forecast

_COUNTS = ("tasks", "configurations", "trials", "trajectories", "cost")


def blocks(document: Mapping[str, Any], forecast: Forecast) -> list[Block]:
    """The advice, the other designs and the simulation's check.

    Args:
        document: The JSON.
        forecast: What the advice rests on.
    """
    population, difference = forecast.population, forecast.difference
    assumed = ", ".join(f"{k.replace('_', ' ')} {number(v)}" for k, v in vars(population).items())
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
    lines = (
        (*(f"{row[key]:,.0f}" for key in _COUNTS), *(share(row[key]) for key in rates))
        for row in document["designs"]
    )
    header = [key.title() for key in (*_COUNTS, *rates)]
    found: list[Block] = [f"Assumed: {assumed}.", advice, *section(caption, header, lines)]
    if simulated := document["simulated"]:
        found += section(
            f"The first design in {simulated['runs']:,} simulated benchmarks:",
            ("Measure", "Reached"),
            ((k.replace("_", " "), share(value)) for k, value in simulated.items() if k != "runs"),
        )
    return found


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
