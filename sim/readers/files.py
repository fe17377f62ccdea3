"""From a path to its rows, whatever the format."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from sim.core.errors import InputError
from sim.model.trajectories import Trajectories
from sim.output.files import PathLike
from sim.parsing import storage
from sim.readers import folders
from sim.readers.columns import USUAL, Request
from sim.readers.formats import id_lists, inspect_ai, mypcbench, recognise
from sim.readers.layouts import ITSELF, PLACEHOLDER, find_records, headline
from sim.readers.source import Record, Source, dig, parse_json

_Item = PathLike | pd.DataFrame | Trajectories
Data = _Item | Iterable[_Item] | Mapping[str, _Item | Iterable[_Item]]
_TABLES = (
    ".csv",
    ".tsv",
    ".json",
    ".jsonl",
    ".ndjson",
    ".eval",
    *storage.WORKBOOKS,
    *storage.PARQUET,
)
_DIGIWORLD = ("all_metrics.jsonl", "trajectories/all_metrics.jsonl")


def path_sources(path: Path, asked: Request) -> list[Source]:
    """A file gives one source. A folder gives one too, unless it holds several runs."""
    try:
        if not path.is_dir():
            return [_file(path, asked)]
        return _folder(_with_name(path), asked)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: this looks like a benchmark's own output, but differs from its format "
            f"({type(error).__name__}: {error}). Export a table of tasks and scores."
        ) from None


def declared_axes(attrs: dict[Any, Any]) -> tuple[str, ...]:
    """The columns that a DataFrame declares in `attrs["axis"]`."""
    axes = attrs.get("axis") or ()
    return (axes,) if isinstance(axes, str) else tuple(map(str, axes))


def frame_source(name: str, frame: pd.DataFrame) -> Source:
    axes = tuple(axis for axis in declared_axes(frame.attrs) if axis in frame)
    return Source(Path(name), frame, unit="row", axes=axes)


def _file(path: Path, asked: Request) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".eval":
        return inspect_ai.source(path, asked)
    if suffix in storage.WORKBOOKS:
        return Source(path, None, sheet=asked.records)
    if suffix in storage.PARQUET:
        header, attrs = storage.parquet_header(path)
        return Source(path, None, axes=tuple(a for a in declared_axes(attrs) if a in header))
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} is not read. Save the table as .xlsx or CSV.")
    text = storage.file_text(path)
    named = storage.unpacked_name(path).suffix.lower()
    is_lines = named in (".jsonl", ".ndjson")
    # A file named as JSON that starts with a comment or a code fence is refused as JSON.
    is_json = (is_lines or named == ".json") and re.match(r"\s*[\[/#`]", text)
    if not is_json and not re.match(r"\s*(\[\s*)?\{|\s*\[\s*\]\s*$", text):
        return Source(path, text)
    documents = parse_json(text, path)
    if len(documents) > 1 and asked.records in (None, ITSELF):
        return recognise(path, list(documents.values()), asked, "line", list(documents))
    whole = list(documents.values()) if len(documents) > 1 else next(iter(documents.values()))
    if isinstance(whole, dict) and asked.records is None:
        if {"eval", "status", "version"} <= whole.keys():
            return inspect_ai.source(path, asked)
        if mypcbench.is_summary(whole):
            return mypcbench.source(
                _with_name(path.parent) if path.name == "scores.json" else path, whole
            )
        if id_lists.is_report(whole):
            return id_lists.source(path, whole, asked.total)
        if "data_src" in whole or (is_lines and "task_id" in whole):
            return recognise(path, [whole], asked, "line")
    return _document(path, whole, asked)


def _document(path: Path, whole: Any, asked: Request) -> Source:
    records, keys, pattern = find_records(whole, path, asked)
    unit = "key" if keys else "line" if pattern == ITSELF and isinstance(whole, dict) else "record"
    source = recognise(path, records, asked, unit, keys)
    captured = PLACEHOLDER.findall(pattern)
    roles = {**source.roles, **{name: (name,) for name in captured if name in USUAL}}
    notes, stated = source.notes, None
    if captured and pattern != asked.records:
        meaning = " and then ".join(f"{name}s" for name in captured)
        notes += (f"{path}: its keys are taken as {meaning}. --records changes {pattern!r}.",)
    if isinstance(whole, dict) and pattern != ITSELF and "score" not in asked.named:
        parent = pattern.rpartition(".")[0]
        wrapper = dig(whole, parent) if parent else whole
        stated = headline(wrapper) if isinstance(wrapper, dict) else None
        stated = stated or headline(whole)
    return replace(source, roles=roles, notes=notes, stated=stated)


def _folder(folder: Path, asked: Request) -> list[Source]:
    if asked.records is not None:
        return _by_pattern(folder, asked.records, replace(asked, records=None))
    if run := _run(folder, asked):
        return [run]
    found = folders.walk(folder, lambda inside: _run_file(inside, asked) is not None)
    tables = [path for path in found if storage.unpacked_name(path).suffix.lower() in _TABLES]
    results = [path for path in tables if "result" in path.name.lower() and not path.is_dir()]
    if runs := [run for path in found if path.is_dir() and (run := _run(path, asked))]:
        loose = [_file(path, asked) for path in results if not folders.is_one_result(path, asked)]
        return [_named(run, folder) for run in (*runs, *loose)]
    if source := folders.trajectory_files(folder, found, asked):
        return [source]
    if not (chosen := [path for path in tables if path.parent == folder] or results):
        raise InputError(
            f"{folder}: no results were found in this folder. Name files, or say where they are "
            "with --records, such as '{task}/result.json'."
        )
    return [_named(_file(path, asked), folder) for path in chosen]


def _run_file(folder: Path, asked: Request) -> Path | None:
    """The file that has all the results of a run's folder."""
    for name in ("scores.json", *_DIGIWORLD, "results.json"):
        if (path := folder / name).is_file() and (
            name in _DIGIWORLD or folders.is_run(path, asked)
        ):
            return path
    return None


def _run(folder: Path, asked: Request) -> Source | None:
    if (path := _run_file(folder, asked)) is None:
        return None
    return replace(_file(path, asked), name=folder.name)


def _named(source: Source, folder: Path) -> Source:
    """Name a run by its place in the folder, which tells it from the others."""
    place = storage.unpacked_name(source.path).relative_to(folder)
    if not source.path.is_dir():
        place = place.parent if source.name else place.with_suffix("")
    return replace(source, name=place.as_posix())


def _by_pattern(folder: Path, pattern: str, asked: Request) -> list[Source]:
    labels = folders.matching(folder, pattern)
    if "{task}" in pattern or folders.is_one_result(next(iter(labels)), asked):
        return [folders.labelled_files(folder, labels, asked)]
    return [
        _labelled(source, own, folder)
        for path, own in labels.items()
        for source in path_sources(path, asked)
    ]


def _labelled(source: Source, labels: Record, folder: Path) -> Source:
    """A whole file, with what its path says of it."""
    if others := labels.keys() - {"agent"}:
        raise InputError(
            f"{source.path}: this has many results, so its path can give their {{agent}}, but not "
            f"their {{{min(others)}}}. Write * there. One agent's files are pooled with --pool."
        )
    return replace(_named(source, folder), agent=labels.get("agent"))


def _with_name(folder: Path) -> Path:
    """A folder's name may be the agent's, so "." won't do."""
    return folder.resolve() if folder.name in ("", "..") else folder
