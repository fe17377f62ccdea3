"""`sim.tables`, whose functions took the columns that hold numbers in advance."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from sim.parsing import sheet as sheets
from sim.parsing.cells import cell_text as cell_text
from sim.parsing.cells import column_key as column_key
from sim.parsing.cells import to_number as to_number

Table = sheets.Sheet


def read_table(
    path: Path, names: Collection[str], *, numeric: Collection[str] = (), sheet: str | None = None
) -> Table:
    return sheets.read_table(path, names, sheet=sheet)


def parse_table(
    text: str, source: str, names: Collection[str], *, numeric: Collection[str] = ()
) -> Table:
    return sheets.parse_table(text, source, names)


def frame_table(
    frame: pd.DataFrame, source: str, names: Collection[str], *, numeric: Collection[str] = ()
) -> Table:
    return sheets.frame_table(frame, source)
