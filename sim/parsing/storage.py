"""The containers that tables come in: text, compressed text, workbooks and Parquet."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sim.core.errors import InputError
from sim.output.files import read_text
from sim.parsing.cells import cell_text, column_key

LIMIT_MB = 2000
"""Of a file, and of the text that it unpacks to."""
WORKBOOKS, PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
_CHUNK = 2**24


def _only_member(path: Path) -> Any:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
    if len(names) != 1:
        raise InputError(f"{path}: this archive holds {len(names)} files. Unpack it first.")
    return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".lz4": lambda path: pa.input_stream(path, "lz4"),
}


def unpacked_name(path: Path) -> Path:
    """results.csv for results.csv.gz."""
    return path.with_suffix("") if path.suffix.lower() in _UNPACKERS else path


def file_text(path: Path) -> str:
    """A text file's content, unpacked if its name says that it is compressed."""
    if (suffix := path.suffix.lower()) not in _UNPACKERS:
        return read_text(path, LIMIT_MB)
    content = io.BytesIO()
    with _reading(path, suffix), _UNPACKERS[suffix](path) as stream:
        while chunk := stream.read(_CHUNK):
            content.write(chunk)
            _check_size(path, content.tell())
        content.seek(0)
        return io.TextIOWrapper(content, "utf-8-sig").read()


def sheets(path: Path) -> dict[str, str]:
    """Each sheet that has cells, as CSV with a line for each of its rows."""
    with _reading(path, "Excel"):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        frames = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    texts = {}
    for name, frame in frames.items():
        if not frame.empty:
            cells = frame.map(lambda value: cell_text(value).replace("\n", " "))
            texts[str(name)] = cells.to_csv(
                header=False, index=False, lineterminator="\n", quoting=csv.QUOTE_ALL
            )
    if not texts:
        raise InputError(
            f"{path}: the workbook is empty. Give a header, and a row for each result."
        )
    return texts


def parquet_header(path: Path) -> tuple[list[str], dict[str, Any]]:
    """The columns' names, with a dot for a field of a struct, and the saved `DataFrame.attrs`."""
    with _reading(path, "Parquet"):
        schema = pq.read_schema(path)
        attrs = json.loads((schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
        return _flat(schema.empty_table()).column_names, attrs


def parquet_columns(path: Path, names: Collection[str]) -> pd.DataFrame:
    """Only the columns that hold `names`, since the others may be whole transcripts."""
    keys = {column_key(part) for name in names for part in (name, name.split(".")[0])}
    with _reading(path, "Parquet"), pq.ParquetFile(path) as file:
        wanted = [name for name in file.schema_arrow.names if column_key(name) in keys]
        frame: pd.DataFrame = _flat(file.read(wanted)).to_pandas(
            ignore_metadata=True, integer_object_nulls=True
        )
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _flat(table: Any) -> Any:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _check_size(path: Path, size: int) -> None:
    if size > LIMIT_MB * 10**6:
        raise InputError(f"{path}: its content is over the limit of {LIMIT_MB:,} MB.")


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        _check_size(path, path.stat().st_size)
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        if isinstance(error, FileNotFoundError | PermissionError):
            raise InputError(f"{path}: {error.strerror}.") from None
        raise InputError(
            f"{path}: this is not a whole {kind} file ({error}). Copy or save it again."
        ) from None
