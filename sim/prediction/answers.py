"""A prediction's tables and figure."""

import functools
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sim.output import figures
from sim.output.document import Block, Document, Paragraph, Picture, Table
from sim.output.presentable import Presentable
from sim.output.text import csv_text, percent, printable
from sim.studies.report.evidence import assignments, sizes_text
from sim.studies.report.labels import PERCENT, POINTS, Labels, scale, scaled

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Row = Mapping[str, Any]
TRUST = "See “How far to trust it” in the manual, docs/trust.md."
_ANSWER = ("estimate", "low", "high", "run_low", "run_high")
_PANELS_IN_A_FIGURE = 6


@dataclass(frozen=True)
class Prediction(Presentable):
    """What `sim.predict` returns."""

    _data: dict[str, Any]
    _labels: Labels = field(repr=False)

    def __repr__(self) -> str:
        return f"<Prediction of {self._data['study']}: {', '.join(self._by_statistic)}>"

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self._data

    @property
    def warnings(self) -> list[str]:
        """What the answers rest on that the data did not settle."""
        return list(self._data["warnings"])

    @property
    def predictions(self) -> "pd.DataFrame":
        """A row for each family and statistic. A what-if adds unchanged_… and change_… columns."""
        import pandas as pd

        return pd.DataFrame(self._flat)

    @functools.cached_property
    def _flat(self) -> list[dict[str, Any]]:
        rows = []
        for row in self._data["predictions"]:
            flat = {key: row[key] for key in ("family", "statistic", *_ANSWER, "simulation_se")}
            if self._data["set"]:
                for part, keys in ("unchanged", _ANSWER), ("change", _ANSWER[:3]):
                    flat |= {f"{part}_{key}": (row[part] or {}).get(key, math.nan) for key in keys}
            rows.append(flat)
        return rows

    @functools.cached_property
    def _by_statistic(self) -> dict[str, list[Row]]:
        """The rows under each heading. Differences have a unit, and so a heading, of their own."""
        groups: dict[str, list[Row]] = {}
        for row in self._data["predictions"]:
            unit = self._labels.unit(row["measurement"])
            heading = (
                f"{row['statistic']} ({unit})" if unit not in ("", "steps") else row["statistic"]
            )
            groups.setdefault(heading, []).append(row)
        return groups

    def summary(self) -> Document:
        return self._document([])

    def document(self) -> Document:
        groups = list(self._by_statistic.items())
        caption = (
            "A mark is the estimate. Its thick bar is the 95% interval for the true value, and its "
            "thin bar the one for a single run of the benchmark."
        )
        pictures = [
            Picture(
                f"predictions_{start // _PANELS_IN_A_FIGURE + 1}" if start else "predictions",
                functools.partial(self._draw, dict(groups[start : start + _PANELS_IN_A_FIGURE])),
                caption,
            )
            for start in range(0, len(groups), _PANELS_IN_A_FIGURE)
        ]
        return self._document(pictures)

    def _document(self, pictures: Sequence[Picture]) -> Document:
        data = self._data
        opening = f"What if {assignments(data['set'])}. " if data["set"] else ""
        if data["worlds"] > 1:
            opening += f"Over {data['worlds']:,} worlds that fit the data."
        blocks: list[Block] = [Paragraph(opening, "Simulated."), *pictures]
        blocks += [self._table(heading, rows) for heading, rows in self._by_statistic.items()]
        blocks.append(Paragraph(self._key(), tone="aside"))
        table = csv_text(list(self._flat[0]), [list(row.values()) for row in self._flat])
        title = f"Predictions for {data['study']}"
        return Document(title, blocks, self.warnings, {"predictions.csv": table})

    def _key(self) -> str:
        data = self._data
        sentences = []
        if data["worlds"] > 1:
            sentences.append("In brackets is the 95% interval for the true value.")
        sentences.append(
            f"“One run” is what 95% of benchmark runs would show, with {sizes_text(data['sizes'])}."
        )
        usual = data["sizes"].get("trials", 1)
        raised = {r["statistic"]: r["trials"] for r in data["predictions"] if r["trials"] > usual}
        sentences += [f"A run for {name} has {trials} trials." for name, trials in raised.items()]
        if any("first" in row for row in data["predictions"]):
            sentences.append("“First” is the chance of first place: in truth, and in one run.")
        noise = [
            row["simulation_se"] * 3.92 / (row["high"] - row["low"])
            for row in data["predictions"]
            if row["high"] > row["low"] and "first" not in row
        ]
        if max(noise, default=0) > 0.5:
            sentences.append("Some intervals are mostly the simulation's own error (see --json).")
        sentences.append(f"No interval covers a wrong choice of mechanisms. {TRUST}")
        return " ".join(sentences)

    def _table(self, heading: str, rows: Sequence[Row]) -> Table:
        cells = []
        moves = any(row["change"] and any(row["change"][k] for k in _ANSWER[:3]) for row in rows)
        for row in rows:
            unit, old = self._labels.unit(row["measurement"]), row["unchanged"]
            own = {heading: row["family"] or "all"}
            if moves:
                own["Unchanged"] = scaled(old["estimate"], unit) if old else "–"
                own["What if"] = _estimate(row, unit)
                own["Change"] = _estimate(row["change"], POINTS if unit == PERCENT else unit)
            else:
                own["Estimate"] = _estimate(row, unit)
            own["One run"] = _span(row["run_low"], row["run_high"], unit)
            if not moves and self._data["set"]:
                own["Unchanged"] = _span(old["run_low"], old["run_high"], unit) if old else "–"
            if "first" in row:
                own["First"] = f"{percent(row['first'])}, {percent(row['run_first'])}"
            cells.append(own)
        header = list(cells[0])
        if not moves and self._data["set"]:
            header[header.index("Unchanged")] = "One run, unchanged"
        return Table(header, [list(own.values()) for own in cells])

    def _draw(self, groups: Mapping[str, Sequence[Row]]) -> "Figure":
        changes = self._data["set"]
        title = f"What if {assignments(changes)}" if changes else "Predictions"
        counts = [len(rows) for rows in groups.values()]
        row_height = (0.42 if changes else 0.28) if sum(counts) <= 40 else 0.2
        figure, axes = figures.new_figure(
            textwrap.shorten(f"{title} (simulated)", 80),
            rows=len(groups),
            height=min(0.9 + 0.65 * len(groups) + row_height * sum(counts), 60),
            height_ratios=counts,
        )
        for axis, (heading, rows) in zip(axes, groups.items(), strict=True):
            for place, row in enumerate(rows):
                factor = scale(self._labels.unit(row["measurement"]))
                if row["unchanged"]:
                    _draw_answer(axis, place - 0.18, row["unchanged"], factor, "Unchanged")
                label = "What if" if changes else "Estimate"
                _draw_answer(axis, place + (0.18 if row["unchanged"] else 0), row, factor, label)
            names = [printable(row["family"] or "all")[:40] for row in rows]
            axis.set_yticks(range(len(rows)), names)
            axis.set(ylim=(len(rows) - 0.5, -0.5), xlabel=printable(heading))
            if "first" in rows[0]:
                axis.locator_params("x", integer=True)
            axis.grid(False)
            axis.grid(True, axis="x")
        axes[0].plot([], [], color="black", alpha=0.4, linewidth=6, label="True value, 95%")
        axes[0].plot([], [], color="black", linewidth=1, label="One run, 95%")
        figures.legend_below(figure)
        return figure


def _draw_answer(axis: Any, place: float, answer: Row, factor: int, label: str) -> None:
    estimate, low, high, run_low, run_high = (answer[key] * factor for key in _ANSWER)
    colour, marker = (figures.GREY, "s") if label == "Unchanged" else (figures.COLOURS[0], "o")
    axis.hlines(place, run_low, run_high, colour, linewidth=1)
    axis.hlines(place, low, high, colour, alpha=0.4, linewidth=6)
    axis.plot(estimate, place, marker, color=colour, label=label)


def _span(low: float, high: float, unit: str) -> str:
    if math.isnan(low):
        return "–"
    return f"{scaled(low, unit)} to {scaled(high, unit)}"


def _estimate(answer: Row | None, unit: str) -> str:
    if answer is None or math.isnan(answer["estimate"]):
        return "–"
    shown = scaled(answer["estimate"], unit)
    if math.isnan(answer["low"]):
        return shown
    return f"{shown} [{scaled(answer['low'], unit)}, {scaled(answer['high'], unit)}]"
