"""A fit's tables, figures and report."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sim.output import figures
from sim.output.document import Block, Bullets, Document, Heading, Picture, Table
from sim.output.text import csv_text, number, printable
from sim.studies.report import charts
from sim.studies.report.labels import PERCENT, POINTS, Labels, scaled, with_unit
from sim.studies.setting import Setting

_POINTER = (
    "Least squares treats the targets as independent, though they share tasks. "
    "For calibrated intervals, pass --posterior."
)


def summary(data: dict[str, Any], setting: Setting) -> Document:
    blocks = (_target_table(data, setting), _parameter_table(data), Bullets(data["findings"]))
    return Document(f"Tuning {data['study']}", (*blocks, _POINTER))


def document(data: dict[str, Any], setting: Setting) -> Document:
    pictures = beside_the_paper(data["targets"], setting)
    if any(re.search(r"\.(perfect|score)\b", row["name"]) for row in data["targets"]):
        pictures[0] = replace(pictures[0], name="falloff")  # programs look for this file
    pictures.append(Picture("residuals", partial(_residuals, data["targets"])))
    if data["parameters"][0]["status"]:
        pictures.append(Picture("ranges", partial(_ranges, data["parameters"])))
    blocks: Sequence[Block] = (
        "Fitted, simulated numbers: not benchmark results.",
        Bullets(data["findings"]),
        *pictures,
        Heading("Targets"),
        "z is fit less paper, in the paper's standard errors, on seeds that the search never saw.",
        _target_table(data, setting),
        Heading("Parameters"),
        "Each range is how far the parameter can move, with the others refitted, before χ² rises "
        "by 4. The ranges hold one at a time, not together. A one-sided range runs into a bound.",
        _parameter_table(data),
        _POINTER,
        *adopting(data["study"]),
    )
    return Document(f"Tuning {data['study']}", blocks, files=data_files(data))


def adopting(study: str) -> list[Block]:
    return [
        Heading("Adopting this fit"),
        f"The proposed plan is prereg/{study}.toml in this folder. To write the fit into your own "
        "study, run the same command with --adopt. Then check the claims' roles, and register.",
    ]


def data_files(data: dict[str, Any]) -> dict[str, str]:
    return {
        f"{name}.csv": csv_text(list(data[name][0]), [list(row.values()) for row in data[name]])
        for name in ("targets", "parameters")
    }


def units_of(targets: Sequence[dict[str, Any]], setting: Setting) -> list[str]:
    labels = Labels.of(setting.study.plan, setting.families)
    return [labels.unit(row["name"]) for row in targets]


def in_unit(value: float, unit: str) -> str:
    """A target's value as `predict` shows it: a rate in percent."""
    if not math.isfinite(value):
        return number(value)
    return with_unit(scaled(value, unit), unit if unit in (PERCENT, POINTS) else "")


def _target_table(data: dict[str, Any], setting: Setting) -> Table:
    rows = [
        (
            row["name"],
            *(in_unit(row[key], unit) for key in ("target", "se", "fitted")),
            f"{row['z']:+.1f}",
            "held out" if row["held_out"] else "",
        )
        for row, unit in zip(data["targets"], units_of(data["targets"], setting), strict=True)
    ]
    return Table(("Target", "Paper", "SE", "Fit", "z", ""), rows)


def _parameter_table(data: dict[str, Any]) -> Table:
    lines: list[Sequence[str]] = [("Parameter", "Fit", "Bounds", "Fits about as well", "")]
    for row in data["parameters"]:
        bounds = f"{row['bound_low']:g} to {row['bound_high']:g}"
        reach = f"{number(row['low'], 2)} to {number(row['high'], 2)}" if row["status"] else "–"
        lines.append((row["name"], number(row["fitted"]), bounds, reach, row["status"] or ""))
    if not any(row["status"] for row in data["parameters"]):
        lines = [line[:3] for line in lines]
    return Table(lines[0], lines[1:])


def beside_the_paper(
    targets: Sequence[dict[str, Any]], setting: Setting, band: str = ""
) -> list[Picture]:
    """The fit and the paper's figures, as curves where they form some."""
    points = [
        charts.Point(
            row["name"],
            row["fitted"],
            row.get("low", math.nan),
            row.get("high", math.nan),
            row["target"],
            row["se"],
            row["held_out"],
        )
        for row in targets
    ]
    labels = Labels.of(setting.study.plan, setting.families)
    return charts.pictures(points, labels, source="Fitted", band=band)


def _rows_figure(title: str, rows: Sequence[dict[str, Any]]) -> tuple[Any, Any]:
    figure, (axis,) = figures.new_figure(title, height=1.4 + 0.2 * len(rows))
    axis.set_yticks(range(len(rows)), [printable(row["name"]) for row in rows])
    axis.set_ylim(len(rows) - 0.4, -0.6)
    return figure, axis


def _residuals(targets: Sequence[dict[str, Any]]) -> Any:
    figure, axis = _rows_figure("How far the fit is from each figure", targets)
    axis.axvspan(-2, 2, color="#EEEEEE", zorder=0)
    axis.axvline(0, color=figures.GREY, linewidth=1)
    for place, row in enumerate(targets):
        style = figures.series(row["held_out"]) | {"linestyle": ""}
        axis.plot(row["z"], place, label="held out" if row["held_out"] else "target", **style)
    axis.set_xlabel("Fit less paper, in standard errors")
    figures.legend_below(figure)
    return figure


def _ranges(parameters: Sequence[dict[str, Any]]) -> Any:
    figure, axis = _rows_figure("What the targets leave open", parameters)
    for place, row in enumerate(parameters):
        width = row["bound_high"] - row["bound_low"]
        low, fitted, high = ((row[k] - row["bound_low"]) / width for k in ("low", "fitted", "high"))
        axis.barh(place, high - low, 0.6, low, color=figures.COLOURS[5], label="fits about as well")
        axis.plot(fitted, place, "o", color="black", markersize=4, label="best fit", clip_on=False)
        axis.text(1.02, place, f"{number(row['low'], 2)} to {number(row['high'], 2)}", va="center")
    axis.set_xticks([0, 1], ["lower bound", "upper bound"])
    axis.set_xlim(0, 1)
    figures.legend_below(figure)
    return figure
