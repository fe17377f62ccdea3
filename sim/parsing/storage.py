"""The containers that tables come in: text, compressed text, workbooks and Parquet."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from sim.core.errors import InputError
from sim.output.files import read_text
from sim.parsing import workbook
from sim.parsing.cells import column_key

LIMIT_MB = 2000
"""Of a file, and of the text that it unpacks to."""
MAX_ROWS = 50 * 10**6
_FREE_MB, _MOST_GROWTH = 20, 200
"""Past this size, a file may unpack to so many times its own. Real results reach about 30."""
WORKBOOKS, PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
_CHUNK = 2**22
_PART = re.compile(r"part[-.]\d|-\d+-of-\d+")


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
    with _reading(path, suffix):
        size = 0
        with _UNPACKERS[suffix](path) as stream:  # measured first, so a refusal takes no memory
            while chunk := stream.read(_CHUNK):
                _check_size(path, size := size + len(chunk))
        with _UNPACKERS[suffix](path) as stream:
            return io.TextIOWrapper(io.BytesIO(stream.read()), "utf-8-sig").read()


def sheets(path: Path) -> dict[str, str]:
    """Each sheet that has cells, as CSV with a line for each of its rows."""
    return {name: page.text for name, page in workbook_pages(path).items()}


def workbook_pages(path: Path) -> dict[str, workbook.Page]:
    """The same with each sheet's merged cells."""
    with _reading(path, "Excel"):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        pages = workbook.pages(path)
    if not pages:
        raise InputError(
            f"{path}: the workbook is empty. Give a header, and a row for each result."
        )
    return pages


def parquet_parts(folder: Path, files: Sequence[Path]) -> list[Path]:
    """Those of a folder's files that are parts of one Parquet table, as in app=mail/0.parquet."""
    parts = [path for path in files if path.suffix.lower() in PARQUET]
    if all(_partition(folder, path) or _PART.search(path.name) for path in parts):
        return parts
    return []


def _partition(folder: Path, part: Path) -> list[str]:
    """The columns whose values a part's path gives."""
    names = part.relative_to(folder).parent.parts
    return [name.partition("=")[0] for name in names if "=" in name]


def _dataset(path: Path, parts: Sequence[Path]) -> Any:
    import pyarrow.dataset as ds

    whole = ds.dataset([str(part) for part in parts or [path]], format="parquet")
    keys = _partition(path, parts[0]) if parts else []
    if keys := [key for key in keys if key not in whole.schema.names]:
        # As text, or the task 007 would become 7.
        by_path = ds.partitioning(pa.schema(dict.fromkeys(keys, pa.string())), flavor="hive")
        return ds.dataset(whole.files, partitioning=by_path, partition_base_dir=str(path))
    return whole


def parquet_header(path: Path, parts: Sequence[Path] = ()) -> tuple[list[str], dict[str, Any], int]:
    """The columns' names, with a dot for a struct's field; `DataFrame.attrs`; and the row count."""
    with _reading(path, "Parquet"):
        dataset = _dataset(path, parts)
        if (rows := dataset.count_rows()) > MAX_ROWS:
            raise InputError(f"{path}: its {rows:,} rows are over the limit of {MAX_ROWS:,}.")
        attrs = json.loads((dataset.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
        return _flat(dataset.schema.empty_table()).column_names, attrs, rows


def parquet_columns(path: Path, names: Collection[str], parts: Sequence[Path] = ()) -> pd.DataFrame:
    """Only the columns that hold `names`, since the others may be whole transcripts."""
    keys = {column_key(part) for name in names for part in (name, name.split(".")[0])}
    with _reading(path, "Parquet"):
        dataset = _dataset(path, parts)
        wanted = [name for name in dataset.schema.names if column_key(name) in keys]
        frame: pd.DataFrame = _flat(dataset.to_table(wanted)).to_pandas(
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
    if size > max(_FREE_MB * 10**6, _MOST_GROWTH * path.stat().st_size):
        raise InputError(
            f"{path}: this unpacks to over {_FREE_MB} MB and over {_MOST_GROWTH} times its size, "
            "which is the limit. If it does hold results, give them unpacked."
        )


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
