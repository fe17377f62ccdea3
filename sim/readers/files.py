"""From a path to its rows, whatever the format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sim.core.errors import InputError
from sim.model.trajectories import Trajectories
from sim.output.files import PathLike
from sim.parsing import storage
from sim.parsing.refusal import Refusal, for_each
from sim.parsing.sheet import dig, frame_table, page_table, parquet_table, parse_table, read_table
from sim.readers import folders
from sim.readers.columns import OUTCOMES, Request, usual_names
from sim.readers.formats import id_lists, inspect_ai, mypcbench, recognise, taubench
from sim.readers.layouts import ITSELF, PLACEHOLDER, SETTINGS, find_records
from sim.readers.source import TABLE, Record, Source, headline, parse_json

_Item = PathLike | pd.DataFrame | Trajectories
Data = _Item | Iterable[_Item] | Mapping[str, _Item | Iterable[_Item]]
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".eval")
_OPEN_FORMATS = (TABLE, taubench.FIRST, taubench.SECOND)
"""Those to whose rows a path can add columns."""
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


def is_table(path: Path) -> bool:
    """Whether a file's name says that it could hold results."""
    suffix = storage.unpacked_name(path).suffix.lower()
    return suffix in (*_TABLES, *storage.WORKBOOKS, *storage.PARQUET)


def _declared_axes(attrs: dict[Any, Any], header: Sequence[str]) -> tuple[str, ...]:
    """The columns that a DataFrame declares in `attrs["axis"]`."""
    axes = attrs.get("axis") or ()
    return tuple(axis for axis in ([axes] if isinstance(axes, str) else axes) if axis in header)


def frame_source(name: str, frame: pd.DataFrame) -> Source:
    sheet = frame_table(frame, name)
    return Source(Path(name), sheet, axes=_declared_axes(frame.attrs, sheet.header))


def _parquet(path: Path, parts: Sequence[Path] = ()) -> Source:
    header, attrs, _ = storage.parquet_header(path, parts)
    sheet = parquet_table(path, parts)
    return Source(path, sheet, files=parts or [path], axes=_declared_axes(attrs, header))


def _file(path: Path, asked: Request) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".eval":
        return inspect_ai.source(path, asked)
    if suffix in storage.WORKBOOKS:
        sheet = read_table(path, asked.likely_titles(), sheet=asked.records)
        return Source(path, sheet, files=[path])
    if suffix in storage.PARQUET:
        return _parquet(path)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} is not read. Save the table as .xlsx or CSV.")
    text = storage.file_text(path)
    named = storage.unpacked_name(path).suffix.lower()
    if named == ".md" and (page := page_table(text, path, asked.likely_titles(), asked.records)):
        return Source(path, page, files=[path])
    is_lines = named in (".jsonl", ".ndjson")
    # A file named as JSON that starts with a comment or a code fence is refused as JSON.
    is_json = (is_lines or named == ".json") and re.match(r"\s*[\[/#`]", text)
    if not is_json and not re.match(r"\s*(\[\s*)?\{|\s*\[\s*\]\s*$", text):
        return Source(path, parse_table(text, str(path), asked.likely_titles()), files=[path])
    documents = parse_json(text, path)
    if len(documents) > 1 and asked.records in (None, ITSELF):
        return recognise(path, list(documents.values()), asked, "line", list(documents))
    whole = list(documents.values()) if len(documents) > 1 else next(iter(documents.values()))
    if isinstance(whole, dict) and asked.records is None:
        if {"eval", "status", "version"} <= whole.keys():
            return inspect_ai.source(path, asked)
        if mypcbench.is_summary(whole):
            run = _with_name(path.parent) if path.name == "scores.json" else path
            return mypcbench.source(run, path, whole)
        if taubench.is_second_version(whole):
            return taubench.second_version(path, whole)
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
    roles = {**source.roles, **{name: (name,) for name in captured if name in usual_names()}}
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
    tables = [path for path in found if is_table(path) and not _is_settings(path)]
    results = [path for path in tables if "result" in path.name.lower() and not path.is_dir()]
    if runs := [run for path in found if path.is_dir() and (run := _run(path, asked))]:
        loose = [path for path in results if not folders.is_one_result(path, asked)]
        return _with_results(folder, [*runs, *_files(loose, asked)], asked)
    if source := folders.trajectory_files(folder, found, asked):
        return [source]
    if parts := storage.parquet_parts(folder, found):
        return [_parquet(folder, parts)]
    if not (chosen := [path for path in tables if path.parent == folder] or results):
        pattern = "/".join("*" for _ in tables[0].relative_to(folder).parts) if tables else ""
        raise Refusal(
            f"{folder}: no results were found in this folder. Name files, or say where they are "
            "with --records, such as '{task}/result.json'.",
            **({"records": pattern + "".join(tables[0].suffixes[-1:])} if tables else {}),
        )
    return _with_results(folder, _files(chosen, asked), asked)


def _is_settings(path: Path) -> bool:
    return path.suffix == ".json" and SETTINGS.fullmatch(path.stem.rpartition("_")[2]) is not None


def _files(paths: Sequence[Path], asked: Request) -> list[Source]:
    return for_each(lambda path: _file(path, asked), paths)


def _with_results(folder: Path, sources: Sequence[Source], asked: Request) -> list[Source]:
    """Beside tables of results, those with neither a task nor a score are something else."""

    def has_results(source: Source) -> bool:
        names = asked.names_for("task", *OUTCOMES, "successes")
        is_known = source.format != TABLE or "score" in source.roles
        return is_known or any(name in source.sheet for name in names)

    kept = [_named(source, folder) for source in list(filter(has_results, sources)) or sources]
    others = {source.path: "no task and no score" for source in sources if not has_results(source)}
    return [replace(kept[0], passed_over={**kept[0].passed_over, **others}), *kept[1:]]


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
    return replace(_file(path, asked), name=folder.name, is_run=True)


def _named(source: Source, folder: Path) -> Source:
    """Name a run by its place in the folder, which tells it from the others."""
    place = storage.unpacked_name(source.path).relative_to(folder)
    if not source.path.is_dir():
        place = place.parent if source.name else place.with_suffix("")
    return replace(source, name=place.as_posix(), is_run=True)


def _by_pattern(folder: Path, pattern: str, asked: Request) -> list[Source]:
    labels = folders.matching(folder, pattern)
    if "{task}" in pattern or folders.is_one_result(next(iter(labels)), asked):
        return [folders.labelled_files(folder, labels, asked)]
    found = zip(
        for_each(lambda path: path_sources(path, asked), labels), labels.values(), strict=True
    )
    return [_labelled(source, own, folder) for sources, own in found for source in sources]


def _labelled(source: Source, labels: Record, folder: Path) -> Source:
    """A whole file, with what its path says of it."""
    sheet = source.sheet
    for name in (name for name in labels if name != "agent"):
        if name in sheet or source.format not in _OPEN_FORMATS:
            raise InputError(
                f"{source.path}: this file has its own columns, so its path can't give the {name}. "
                f"Write * in place of {{{name}}}. One agent's files are pooled with --pool."
            )
        sheet = sheet.with_column(name, partial(np.full, len(sheet), labels[name], object))
    sheet = replace(sheet, added=source.sheet.added)  # they count as the user's own columns
    return replace(_named(source, folder), sheet=sheet, agent=labels.get("agent"))


def _with_name(folder: Path) -> Path:
    """A folder's name may be the agent's, so "." won't do."""
    return folder.resolve() if folder.name in ("", "..") else folder
