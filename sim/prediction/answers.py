"""A prediction as its user reads it: tables, a key to them, and figures."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sim.model.registry import PERCENT, POINTS
from sim.output.document import Block, Bullets, Document, Paragraph, Picture, Table
from sim.output.presentable import Presentable
from sim.output.text import csv_text, percent
from sim.prediction import pictures
from sim.prediction.pictures import Row, grouped
from sim.studies.report.evidence import assignments, sizes_text
from sim.studies.report.labels import Labels, scaled
from sim.studies.setting import TASKS, TRIALS

if TYPE_CHECKING:
    import pandas as pd

Cells = list[tuple[str, Any]]
"""A row of a table: each column's title, and what it shows."""
TRUST = "See “How far to trust it” in the manual, docs/trust.md."
_TRUE = ("estimate", "low", "high")
_ANSWER = (*_TRUE, "run_low", "run_high")
_RERUN = ("rerun_low", "rerun_high")
_PANELS_IN_A_FIGURE = 6
_INTERVALS = (
    "A mark is the estimate. Its thick bar is the 95% interval for the true value, and its thin "
    "bar the one for a single run of the benchmark."
)
_CURVES = "A band is the 95% interval for the true value."
_COSTS = "Bands and bars are 95% intervals for the true values. A filled mark is worth its cost."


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
        """A row for each family, statistic and varied setting.

        A what-if adds unchanged_… and change_… columns, and a judge adds true_… columns.
        """
        import pandas as pd

        return pd.DataFrame(self._flat)

    @functools.cached_property
    def _flat(self) -> list[dict[str, Any]]:
        rows, parts = self._data["predictions"], dict[str, Sequence[str]]()
        if self._data["set"] or self._data["vary"]:
            parts |= {"unchanged": _ANSWER, "change": _TRUE}
        if any(row["true"] for row in rows):
            parts["true"] = _ANSWER
        table = []
        for row in rows:
            flat = {key: row[key] for key in ("family", "statistic", *_ANSWER, "simulation_se")}
            for part, keys in parts.items():
                flat |= {f"{part}_{key}": (row[part] or {}).get(key, math.nan) for key in keys}
            mark = {"fit": "rejected"} if self._data["rejected"] else {}
            table.append(flat | {key: row[key] for key in _RERUN} | row["at"] | mark)
        return table

    @functools.cached_property
    def _by_statistic(self) -> dict[str, list[Row]]:
        """The rows under each heading. Differences have a unit, and so a heading, of their own."""
        groups: dict[str, list[Row]] = {}
        for row in self._data["predictions"]:
            heading, unit = row["statistic"], self._labels.unit(row["measurement"])
            if unit and unit not in heading:
                heading += f" ({unit})"
            name = row["family"] or "all"
            own = [row | {"name": name}]
            if row["true"]:
                own = [row | {"name": f"{name}, judged"}]
                own.append(row["true"] | {"name": f"{name}, true", "at": row["at"]})
            groups.setdefault(heading, []).extend(own)
        return groups

    def summary(self) -> Document:
        return self._document([])

    def document(self) -> Document:
        data, drawn = self._data, list[Picture]()
        by_family = grouped(data["frontier"], lambda entry: entry["family"])
        for name, panels in _in_figures("cost", by_family):
            draw = functools.partial(pictures.against_cost, panels, self._labels)
            drawn.append(Picture(name, draw, _COSTS))
        for name, panels in _in_figures("predictions", self._by_statistic):
            if data["vary"]:
                draw = functools.partial(pictures.curves, panels, self._labels)
            else:
                draw = functools.partial(pictures.intervals, panels, data["set"], self._labels)
            drawn.append(Picture(name, draw, _CURVES if data["vary"] else _INTERVALS))
        return self._document(drawn)

    def _document(self, drawn: Sequence[Picture]) -> Document:
        data, blocks = self._data, list[Block]()
        if data["rejected"]:
            blocks.append(Paragraph(data["rejected"], "The fit was rejected.", tone="bad"))
        opening = f"What if {assignments(data['set'])}. " if data["set"] else ""
        if data["worlds"] > 1:
            opening += f"Over {data['worlds']:,} worlds that fit the data."
        blocks += [Paragraph(opening, "Simulated."), *drawn]
        blocks += self._tables()
        if data["frontier"]:
            blocks.append(_frontier_table(data["frontier"]))
        blocks += [Bullets(self._key()), Paragraph(self._closing(), tone="aside")]
        table = csv_text(list(self._flat[0]), [list(row.values()) for row in self._flat])
        title = f"Predictions for {data['study']}"
        return Document(title, blocks, self.warnings, {"predictions.csv": table})

    def _key(self) -> list[str]:
        """How the three intervals differ, in plain words."""
        data, rows, lines = self._data, self._data["predictions"], []
        if data["worlds"] > 1:
            lines.append(
                "In brackets is the 95% interval for the true value: what endlessly many tasks of "
                "this kind would show."
            )
        if not data["vary"]:
            lines += self._key_to_runs()
        elif self._varies_size:
            lines.append("“One run” is where 95% of runs on new tasks would land.")
        if any(row["true"] for row in rows):
            lines.append("“Judged” is what the judge reports, and “true” what really happened.")
        if data["frontier"]:
            lines.append(
                "A setting is worth its cost if nothing else buys its successes more cheaply, and "
                "it clearly gains a task or more. “Price” is the cost of each success that it adds "
                "to the next cheaper such setting."
            )
        return lines

    def _key_to_runs(self) -> list[str]:
        sizes, rows = self._data["sizes"], self._data["predictions"]
        size = f", with {sizes_text(sizes)}" if sizes else ""
        lines = [f"“One run” is where 95% of runs on new tasks would land{size}."]
        usual = sizes.get("trials", 1)
        raised = {row["statistic"]: row["trials"] for row in rows if row["trials"] > usual}
        lines[0] += "".join(f" For {name}, a run has {n:,} trials." for name, n in raised.items())
        if any(not math.isnan(row["rerun_low"]) for row in rows):
            lines.append(
                "“Rerun” is where 95% of second runs on the same tasks would land, given what the "
                "first run showed. Use it to judge a reproduction."
            )
        if any("first" in row for row in rows):
            lines.append("“First” is the chance of first place: in truth, and in one run.")
        return lines

    def _closing(self) -> str:
        noise = [
            row["simulation_se"] * 3.92 / (row["high"] - row["low"])
            for row in self._data["predictions"]
            if row["high"] > row["low"] and "first" not in row
        ]
        closing = f"No interval covers a wrong choice of mechanisms. {TRUST}"
        if max(noise, default=0) > 0.5:
            return f"Some intervals are mostly the simulation's own error (see --json). {closing}"
        return closing

    def _tables(self) -> list[Table]:
        """Each must fit a terminal, so what a change does stands apart from what runs show."""
        groups, tables = self._by_statistic, []
        if self._data["vary"]:
            for heading, rows in groups.items():
                tables.append(_table(heading, [self._at_a_setting(row) for row in rows]))
            return tables
        moved = {}
        for heading, rows in groups.items():
            if any(row["change"] and any(row["change"][key] for key in _TRUE) for row in rows):
                moved[heading] = rows
                tables.append(_table(heading, [self._change(row) for row in rows]))
            else:
                tables.append(_table(heading, [self._as_it_is(row) for row in rows]))
        runs = [
            [("In a run", heading), ("Of", row["name"]), *self._in_a_run(row)]
            for heading, rows in moved.items()
            for row in rows
        ]
        return [*tables, _table("", runs)] if runs else tables

    def _at_a_setting(self, row: Row) -> Cells:
        unit = self._labels.unit(row["measurement"])
        cells = [("", row["name"]), *row["at"].items(), ("Estimate", _estimate(row, unit))]
        if self._varies_size:
            cells.append(("One run", _span(row, "run", unit)))
        return cells

    @property
    def _varies_size(self) -> bool:
        """A size moves no true value, and so shows only in the range of a run."""
        return any(path.removeprefix("sizes.") in (TASKS, TRIALS) for path in self._data["vary"])

    def _change(self, row: Row) -> Cells:
        unit, old = self._labels.unit(row["measurement"]), row["unchanged"]
        return [
            ("", row["name"]),
            ("Unchanged", scaled(old["estimate"], unit) if old else "–"),
            ("What if", _estimate(row, unit)),
            ("Change", _estimate(row["change"], POINTS if unit == PERCENT else unit)),
        ]

    def _as_it_is(self, row: Row) -> Cells:
        unit = self._labels.unit(row["measurement"])
        cells = [("", row["name"]), ("Estimate", _estimate(row, unit)), *self._in_a_run(row)]
        if self._data["set"]:
            cells.append(("One run, unchanged", _span(row["unchanged"], "run", unit)))
        return cells

    def _in_a_run(self, row: Row) -> Cells:
        unit = self._labels.unit(row["measurement"])
        first = f"{percent(row['first'])}, {percent(row['run_first'])}" if "first" in row else "–"
        return [
            ("One run", _span(row, "run", unit)),
            ("Rerun", _span(row, "rerun", unit)),
            ("First", first),
        ]


def _table(heading: str, rows: Sequence[Cells]) -> Table:
    """A column with no title gets the heading, and one with nothing to show is left out."""
    columns = [own for own in zip(*rows, strict=True) if any(text != "–" for _, text in own)]
    header = [own[0][0] or heading for own in columns]
    return Table(header, [[text for _, text in row] for row in zip(*columns, strict=True)])


def _in_figures(
    name: str, panels: Mapping[str, list[Row]]
) -> Iterator[tuple[str, dict[str, list[Row]]]]:
    """Each figure's name, with as many panels as one figure holds."""
    items = list(panels.items())
    for number, start in enumerate(range(0, len(items), _PANELS_IN_A_FIGURE), 1):
        own = dict(items[start : start + _PANELS_IN_A_FIGURE])
        yield (f"{name}_{number}" if start else name), own


def _frontier_table(entries: Sequence[Row]) -> Table:
    first = entries[0]
    success, cost = f"{first['success']['statistic']} (%)", first["cost"]["statistic"]
    rows = [
        [
            entry["family"],
            *entry["at"].values(),
            scaled(entry["success"]["estimate"], PERCENT),
            scaled(entry["cost"]["estimate"], ""),
            scaled(entry["price"]["estimate"], "") if entry["worth_it"] else "not worth it",
        ]
        for own in grouped(entries, lambda entry: entry["family"]).values()
        for entry in sorted(own, key=lambda entry: entry["cost"]["estimate"])
    ]
    return Table(["Agent", *first["at"], success, cost, "Price"], rows, "Worth its cost?")


def _span(answer: Row | None, which: str, unit: str) -> str:
    if answer is None or math.isnan(answer[f"{which}_low"]):
        return "–"
    return " to ".join(scaled(answer[f"{which}_{end}"], unit) for end in ("low", "high"))


def _estimate(answer: Row | None, unit: str) -> str:
    if answer is None or math.isnan(answer["estimate"]):
        return "–"
    shown = scaled(answer["estimate"], unit)
    if math.isnan(answer["low"]):
        return shown
    return f"{shown} [{scaled(answer['low'], unit)}, {scaled(answer['high'], unit)}]"
