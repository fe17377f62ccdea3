"""Reading a paper's table: a row for each model and bin, or a row for each measurement."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sim.core.errors import InputError, check_range, unknown
from sim.model.world import MAX_TRIALS
from sim.output.files import PathLike, read_text
from sim.papers import MAX_ROWS, STEPS_CV, Paper, check_limits, headers, measurement
from sim.papers.headers import Header, is_rate, is_success
from sim.papers.rows import SCALES, Row, bare_scale, bin_label, check_rates
from sim.parsing import typeset
from sim.parsing.sheet import Sheet, column_key, frame_table, parse_table, read_table, to_number
from sim.studies.plan import MAX_SIZE

_TEXT = ("", ".csv", ".tsv", ".txt", ".md", ".markdown", ".tex")
_STATISTICS = "success, score, steps, pass^K or pass@K"


def read_paper(
    given: PathLike | pd.DataFrame,
    units: str | None = None,
    families: Iterable[str] = (),
    *,
    n: int | None = None,
    trials: int | None = None,
    ignore: Collection[str] = (),
    as_released: bool = False,
) -> Paper:
    """The figures of a table. docs/tables.md describes its columns.

    Args:
        given: A file or a DataFrame.
        units: "percent" or "fraction", for a table that leaves it open.
        families: A model whose name differs from one of these only in case is that family.
        n: The number of tasks, for a table that has no such column.
        trials: The trials of a task, likewise. By default it is 1, or the largest k.
        ignore: Titles of columns to leave out.
        as_released: Read a table of perfect and score by apps or rubrics as the first release
            did, which only noted any other column.
    """
    if units not in (None, *SCALES):
        raise InputError(f"units = {units!r}: give percent or fraction.")
    table = _whole_table(given)
    if "measurement" in map(column_key, table.header):
        return _measurements(table, units)
    falloff_only = as_released and headers.is_falloff(table)
    header = headers.header_of(table, ignore, falloff_only)
    rows = _rows(table, header.titles)
    if not falloff_only:
        _require_columns(table, header)
    _fill_sizes(table.source, header, rows, n, trials)
    notes = _unused_note(table.source, header.unused)
    if any(typeset.value_and_error(row.cells[s])[1] for row in rows for s in header.statistics):
        notes.append(
            f"The ± errors in {table.source} are not used: a figure's error follows from n."
        )
    trials = _trials(header, rows, notes)
    stated = {
        rate: SCALES.get("percent" if header.says_percent(rate) else units or "")
        for rate in filter(is_rate, header.statistics)
    }
    bare = bare_scale(rows, stated, None if falloff_only else trials)

    paper = Paper([], {}, notes, trials, {})
    places: dict[str, str] = {}
    groups: dict[str, str] = {}
    for model, row in zip(_models(rows, families, falloff_only), rows, strict=True):
        if cells := _filled_cells(row, stated, bare):
            if not model:
                raise row.refuse("model", "Name the model.")
            label = bin_label(row, groups)
            paper.bins[label] = max(paper.bins.get(label, 0), row.tasks)
            paper.models.setdefault(model, {})
            for statistic, cell in cells.items():
                name = measurement(model, statistic, label)
                _note_place(places, name, row)
                paper.figures.append(row.figure(Path(table.source).name, measurement=name, **cell))
        if model in paper.models and row.cells.get("shape"):
            paper.models[model]["shape"] = row.cells["shape"]
    if not paper.figures:
        names = " or ".join(header.statistics)
        raise InputError(f"{table.source}: no {names} cell is filled. Fill at least one.")
    check_limits(table.source, len(paper.models), len(paper.figures))
    return paper


def _whole_table(given: PathLike | pd.DataFrame) -> Sheet:
    """The table with every column that has a title of its own, under that title."""
    text = None
    if not isinstance(given, pd.DataFrame) and Path(given).suffix.lower() in _TEXT:
        text = typeset.as_delimited(read_text(Path(given)))
        if line := typeset.spaced_header(text):
            raise InputError(
                f"{given}, line {line}: only spaces separate the cells, and a name may hold spaces "
                "too. Put a comma or a tab between the cells."
            )

    def read(titles: Collection[str]) -> Sheet:
        if isinstance(given, pd.DataFrame):
            return frame_table(given, "DataFrame", titles)
        if text is None:
            return read_table(Path(given), titles)
        return parse_table(text, str(given), titles)

    table = read(headers.KNOWN_TITLES)
    if len(table) > MAX_ROWS:
        raise InputError(f"{table.source}: {len(table):,} rows are over the limit of {MAX_ROWS:,}.")
    keys = [column_key(title) for title in table.header]
    return read(
        [t for t, key in zip(table.header, keys, strict=True) if keys.count(key) == 1 and key]
    )


def _rows(table: Sheet, titles: dict[str, str]) -> list[Row]:
    for title in titles.values():
        if title not in table:
            raise InputError(f"{table.source}: two columns are named {title!r}. Rename one.")
    rows = [
        Row(place, {role: cells[title] for role, title in titles.items()})
        for place, cells in table.rows()
    ]
    return [row for row in rows if "".join(row.cells.values()).strip(":-")]  # not a rule of dashes


def _require_columns(table: Sheet, header: Header) -> None:
    """There must be models and a statistic, and no numbers that would be dropped unseen."""
    if "model" not in header.titles:
        raise InputError(
            f"{table.source}: no column names the models. Call one `model`. The header has: "
            f"{', '.join(map(repr, table.header[:16]))}."
        )
    for title in header.unused:
        if title not in table or any(map(_is_number, table.text(title).categories)):
            raise InputError(
                f"{table.source}: the column {title!r} is not understood. If it is a statistic, "
                f"name it {_STATISTICS}. If it is one group of tasks, give each group its own rows "
                f"under a column `group`. Otherwise delete it, or pass --ignore {title!r}."
            )
    if not header.statistics:
        raise InputError(f"{table.source}: no column is a statistic. Name one {_STATISTICS}.")


def _is_number(cell: str) -> bool:
    try:
        return not math.isnan(to_number(typeset.value_and_error(cell)[0].lstrip("$€£")))
    except ValueError:
        return False


def _fill_sizes(
    source: str, header: Header, rows: Sequence[Row], n: int | None, trials: int | None
) -> None:
    """Put the sizes that flags give into every row."""
    for role, value, most in ("n", n, MAX_SIZE), ("trials", trials, MAX_TRIALS):
        if value is not None and role in header.titles:
            title = header.titles[role]
            raise InputError(f"--{role}: {source} has the column {title!r}. Give one or the other.")
        if value is not None:
            for row in rows:
                row.cells[role] = str(check_range(f"--{role}", value, 1, most))
    subsets = [title for role, title in header.titles.items() if role in headers.BINS]
    by_subsets = set(subsets) - {header.titles.get("budget")}
    if "n" not in header.titles and (n is None or by_subsets):
        flag = f"for each {subsets[0]}" if by_subsets else "or pass --n N"
        raise InputError(f"{source}: give the number of tasks in a column `n`, {flag}.")


def _trials(header: Header, rows: Sequence[Row], notes: list[str]) -> int:
    ks = {role: int(role[5:]) for role in header.statistics if role.startswith("pass")}
    largest_k = max((k for role, k in ks.items() for row in rows if row.typed(role)), default=1)
    given = set()
    for row in rows:
        if row.cells.get("trials"):
            given.add(trials := row.whole("trials", "trials of each task"))
            for role, k in ks.items():
                if k > trials and not math.isnan(row.number(role)):
                    raise row.refuse("trials", f"{role} needs at least {k}.")
    trials = max(min(given, default=1), largest_k)
    if len(given) > 1:
        notes.append(f"The rows differ in their trials. All are treated as having {trials}.")
    return check_range("trials", trials, 1, MAX_TRIALS)


def _models(rows: Sequence[Row], families: Iterable[str], keep_marks: bool) -> list[str]:
    """Each row's model. An empty cell repeats the one above, as papers print a name once.

    Several columns, such as Agent and Model, make one name together.
    """
    parts: dict[str, str] = {}
    names = []
    for row in rows:
        for role, cell in row.cells.items():
            if role.startswith("model") and (typed := " ".join(typeset.plain(cell).split())):
                parts[role] = typed
        names.append(" / ".join(parts.values()))
    bare = {name: name.rstrip("*†‡") or name for name in names}
    # A star may be all that tells two models apart.
    if not keep_marks and len(set(bare.values())) == len(bare):
        names = [bare[name] for name in names]
    spellings = {typeset.name_key(name): name for name in families}
    return [spellings.setdefault(typeset.name_key(name), name) for name in names]


def _filled_cells(
    row: Row, stated: Mapping[str, int | None], bare: int
) -> dict[str, dict[str, Any]]:
    """Each statistic that the row gives, with its value, kind and standard error."""
    rates = {rate: row.number(rate, scale or bare) for rate, scale in stated.items()}
    rates = {rate: value for rate, value in rates.items() if not math.isnan(value)}
    check_rates(row, rates)
    repeats = [rate for rate in rates if is_success(rate)][1:]
    cells: dict[str, dict[str, Any]] = {
        rate: {"value": value} for rate, value in rates.items() if rate not in repeats
    }
    if "score" in cells:
        se = row.error("score_se", "score", stated["score"], stated["score"] or bare)
        cells["score"] |= {"kind": "score", "se": se or None}
    if not math.isnan(steps := row.number("steps")):
        if not 0 < steps < math.inf or "%" in row.cells["steps"]:
            raise row.refuse("steps", "Give the mean number of steps.")
        if not (se := row.number("steps_se")) > 0:
            se = float(f"{STEPS_CV * steps / math.sqrt(row.tasks):.3g}")
        cells["steps"] = {"value": steps, "kind": "other", "se": se}
    return cells


def _note_place(places: dict[str, str], name: str, row: Row) -> None:
    if (first := places.setdefault(name, row.place)) != row.place:
        raise InputError(f"{row.place}: {name} is also at {first}. Keep one.")


def _unused_note(source: str, unused: Sequence[str]) -> list[str]:
    return [f"Columns of {source} that are not used: {', '.join(unused)}."] if unused else []


def _measurements(table: Sheet, units: str | None) -> Paper:
    """Rows with the keys of a plan's `paper` entry, so in fractions unless they say otherwise."""
    by_key = {column_key(title): title for title in table.header if column_key(title)}
    titles = {role: by_key.pop(column_key(role), "") for role in headers.MEASURED}
    for role in "value", "n":
        if not titles[role]:
            raise InputError(f"{table.source}: {unknown('column', role, table.header)}")
    unused = list(by_key.values())
    headers.refuse_near_misses(table.source, unused, [r for r in titles if not titles[r]])
    figures = []
    places: dict[str, str] = {}
    for row in _rows(table, {role: title for role, title in titles.items() if title}):
        kind = row.cells.get("kind", "").lower() or "rate"
        scale = 1 if kind == "other" else SCALES[units or "fraction"]
        value = row.number("value", scale)
        se = row.error("se", "value", SCALES.get(units or ""), scale)
        name, source = row.cells["measurement"], Path(table.source).name
        figures.append(row.figure(source, measurement=name, kind=kind, value=value, se=se))
        _note_place(places, name, row)
    if not figures:
        raise InputError(f"{table.source}: the table has no rows. Give one for each measurement.")
    return Paper(figures, {}, _unused_note(table.source, unused), 1, {})
