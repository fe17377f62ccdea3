"""A posterior's tables, figures and report."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sim.output import figures
from sim.output.document import Block, Bullets, Document, Heading, Picture, Table
from sim.output.text import csv_text, number, printable
from sim.studies.setting import Setting
from sim.tuning.posterior.simulated import Floats
from sim.tuning.report import adopting, beside_the_paper, data_files, in_unit, units_of

_MOST_ROWS = 40
_MOST_PANELS = 20


def summary(data: dict[str, Any], setting: Setting) -> Document:
    targets, parameters = data["targets"], data["parameters"]
    blocks: list[Block] = []
    if max(len(targets), len(parameters)) > _MOST_ROWS:
        targets = sorted(targets, key=lambda row: (not row["held_out"], row["within"]))
        blocks.append(f"Up to {_MOST_ROWS} rows of each table. --out and --json have them all.")
    blocks += [
        _target_table(targets[:_MOST_ROWS], setting),
        _parameter_table(_shared_first(parameters)[:_MOST_ROWS]),
        Bullets(data["findings"]),
    ]
    return Document(f"The posterior of {data['study']}", blocks)


def document(
    data: dict[str, Any], draws: Floats, by_path: Mapping[str, Floats], setting: Setting
) -> Document:
    columns = {row["name"]: column for row, column in zip(data["parameters"], draws.T, strict=True)}
    shown = _shared_first(data["parameters"])[:_MOST_PANELS]
    blocks: Sequence[Block] = (
        "Fitted, simulated numbers: not benchmark results.",
        Bullets(data["findings"]),
        Heading("Parameters"),
        Picture(
            "parameters",
            partial(_histograms, shown, columns),
            "Each parameter's draws. Where bounds hold, the dashed line is the uniform density.",
        ),
        "The intervals hold one at a time. draws.csv has the values that go together.",
        _parameter_table(data["parameters"]),
        Heading("Targets"),
        "Each interval is for one run of the benchmark at the paper's size. A held-out cell "
        "also has a stricter one, for the paper's own run, given the same model's fitted cells.",
        *beside_the_paper(data["targets"], setting, "the middle 95% of runs"),
        _target_table(data["targets"], setting),
        *adopting(data["study"]),
    )
    draws_file = csv_text(list(by_path), np.array(list(by_path.values())).T.tolist())
    files = {**data_files(data), "draws.csv": draws_file}
    return Document(f"The posterior of {data['study']}", blocks, files=files)


def _shared_first(parameters: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(parameters, key=lambda row: not row["name"].startswith("shared."))


def _interval(row: dict[str, Any], unit: str, prefix: str = "") -> str:
    return f"{in_unit(row[prefix + 'low'], unit)} to {in_unit(row[prefix + 'high'], unit)}"


def _target_table(targets: Sequence[dict[str, Any]], setting: Setting) -> Table:
    holds_out = any(row["held_out"] for row in targets)
    rows = []
    for row, unit in zip(targets, units_of(targets, setting), strict=True):
        cells = [row["name"], in_unit(row["target"], unit), in_unit(row["fitted"], unit)]
        cells.append(_interval(row, unit))
        if holds_out:
            cells.append(_interval(row, unit, "strict_") if row["held_out"] else "")
        rows.append([*cells, "" if row["within"] else "outside"])
    stricter = ["Held out: stricter"] if holds_out else []
    return Table(["Target", "Paper", "Fit", "95% of runs", *stricter, ""], rows)


def _parameter_table(parameters: Sequence[dict[str, Any]]) -> Table:
    rows = [
        (
            row["name"],
            number(row["fitted"]),
            f"{number(row['low'])} to {number(row['high'])}",
            "by its rate" if row["from_rate"] else f"{row['bound_low']:g} to {row['bound_high']:g}",
            row["status"],
        )
        for row in parameters
    ]
    return Table(("Parameter", "Median", "95% interval", "Bounds", ""), rows)


def _histograms(parameters: Sequence[dict[str, Any]], draws: Mapping[str, Floats]) -> Any:
    figure, (unused,) = figures.new_figure("What the table says about each parameter")
    unused.remove()
    across = min(len(parameters), 3)
    down = math.ceil(len(parameters) / across)
    figure.set_figheight(0.6 + 1.35 * down)
    for place, row in enumerate(parameters, 1):
        axis = figure.add_subplot(down, across, place)
        bounds = row["bound_low"], row["bound_high"]
        axis.hist(draws[row["name"]], 40, range=bounds, density=True, color=figures.COLOURS[0])
        if not row["from_rate"]:
            axis.axhline(1 / (bounds[1] - bounds[0]), color="black", linestyle="--", linewidth=1)
        axis.set(xlim=bounds, yticks=[])
        axis.set_title(f"{printable(row['name'])}\n{row['status']}", fontsize="small")
    return figure
