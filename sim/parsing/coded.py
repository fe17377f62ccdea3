"""A column of text as codes and distinct names.

The names stay in Arrow until they are needed. For a file of many tasks, making Python strings of
the ids takes longer than parsing the file, and the statistics use only the codes.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sim.parsing.cells import cell_text


@dataclass(frozen=True)
class CodedText:
    codes: NDArray[Any]
    names: Any
    """An Arrow array, in order of appearance. A missing label is ""."""

    def name(self, row: int) -> str:
        return str(self.names[self.codes[row]].as_py())

    def empty_rows(self) -> NDArray[np.bool_]:
        return np.asarray(self.codes == pc.index(self.names, "").as_py())

    def take(self, rows: NDArray[Any]) -> "CodedText":
        return CodedText(self.codes.take(rows), self.names)

    def only(self, rows: NDArray[np.bool_]) -> "CodedText":
        """Some of the rows, without the names that only the others have."""
        codes, used = pd.factorize(self.codes[rows])
        return CodedText(codes, self.names.take(used))

    def twins(self) -> list[int]:
        """The codes of two names that differ only in case or letter form, if there are any."""
        if pc.all(pc.string_is_ascii(self.names)).as_py():
            plain = pc.ascii_lower(self.names)
        else:
            names = self.names.to_pylist()
            folded = [unicodedata.normalize("NFKC", name).casefold() for name in names]
            plain = pa.array(folded, pa.large_string())
        if plain.equals(self.names):
            return []
        keys = plain.dictionary_encode().indices.to_numpy()
        alike = np.flatnonzero(keys == np.bincount(keys).argmax())
        return [int(alike[0]), int(alike[1])] if len(alike) > 1 else []

    def categorical(self) -> pd.Categorical:
        names: Any = pd.Index(self.names.to_numpy(zero_copy_only=False), dtype="object")
        return pd.Categorical.from_codes(self.codes, names, validate=False)


def numbered(codes: NDArray[Any], count: int) -> pd.Categorical:
    """A categorical whose categories are the numbers from 0, in place of names."""
    numbers: Any = pd.RangeIndex(count)
    return pd.Categorical.from_codes(codes, numbers, validate=False)


def constant(name: str, rows: int) -> CodedText:
    return CodedText(np.zeros(rows, np.int8), pa.array([cell_text(name)], pa.large_string()))


def from_arrow(texts: Any) -> CodedText:
    """From a chunked array of text that has no nulls."""
    encoded = texts.dictionary_encode().combine_chunks()
    codes, names = encoded.indices.to_numpy(), encoded.dictionary.cast(pa.large_string())
    return CodedText(codes, names) if _are_tidy(names) else _cleaned(codes, names.to_pylist())


def _are_tidy(names: Any) -> bool:
    """Whether `cell_text` would change none: all are plain ASCII, with no space or ' at an end."""
    if not pc.all(pc.ascii_is_printable(names)).as_py():
        return False
    return bool(pc.ascii_trim(names, " '").equals(names))


def from_values(column: Any) -> CodedText:
    """From a column of any type."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # lists or objects from JSON
        codes, distinct = pd.factorize(np.array(list(map(cell_text, column)), object))
    values = distinct.tolist()
    if (codes < 0).any():
        values.append("")
    return _cleaned(codes, values)


def _cleaned(codes: NDArray[Any], values: Sequence[Any]) -> CodedText:
    """Each distinct value is cleaned once, and those that then agree are merged."""
    merged = pa.array(list(map(cell_text, values)), pa.large_string()).dictionary_encode()
    return CodedText(merged.indices.to_numpy()[codes], merged.dictionary)


def joined(columns: Sequence[CodedText]) -> CodedText:
    """One column after another."""
    if len(columns) == 1:
        return columns[0]
    merged = pa.concat_arrays([column.names for column in columns]).dictionary_encode()
    ends = np.cumsum([len(column.names) for column in columns])
    recodings = np.split(merged.indices.to_numpy(), ends[:-1])
    codes = [new[column.codes] for new, column in zip(recodings, columns, strict=True)]
    return CodedText(np.concatenate(codes), merged.dictionary)
