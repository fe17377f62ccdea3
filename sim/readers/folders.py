"""Folders that hold a small file for each trajectory."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from sim.core.errors import InputError
from sim.parsing.refusal import Refusal
from sim.parsing.storage import file_text, unpacked_name
from sim.readers.columns import OUTCOMES, TRIAL_WORDS, Request, usual, usual_names
from sim.readers.formats import agentlab, harbor, recognise
from sim.readers.layouts import PLACEHOLDER, WRAPPERS, has_key, nested_scores, trials_of
from sim.readers.source import NOTE, PROBLEM, Record, Source, read_json

MAX_FILES = 10**6
_SMALL = 50 * 10**6
"""Bytes. A larger JSON file is not opened to see whether it is one trajectory's."""
_TRIED = 20
"""Files of one kind that are opened before the kind is given up."""
_RESULT_NAME = re.compile(r"(\w+_)?(result|report|score|reward|eval|evaluation|metric|summary)s?")
_TASK_IDS = tuple(name for name in usual("task") if name != "id")
"""In a trajectory's own file, `id` is the trial's."""


def walk(folder: Path, is_whole: Callable[[Path], bool]) -> list[Path]:
    """The visible files below a folder. One that `is_whole` is listed in place of its files."""
    found: list[Path] = []
    for inside, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if is_whole(Path(inside)):
            folders.clear()
            found.append(Path(inside))
        else:
            found += [Path(inside, name) for name in sorted(names) if not name.startswith(".")]
        if len(found) > MAX_FILES:
            raise InputError(f"{folder}: this holds over {MAX_FILES:,} files. Give a folder in it.")
    return found


def matching(folder: Path, pattern: str) -> dict[Path, Record]:
    """The paths that fit a pattern such as `{agent}/*/{task}.json`, each with its columns."""
    names = PLACEHOLDER.findall(pattern)
    expression = re.sub(r"\\\{\w+\\\}", "([^/]+?)", re.escape(pattern.strip("/")))
    expression = re.sub(r"(\\\*)+", "[^/]*?", expression)
    found = {}
    for path in sorted(folder.glob("/".join("*" for _ in pattern.strip("/").split("/")))):
        place = path.relative_to(folder).as_posix()
        if (match := re.fullmatch(expression, place)) and "/." not in f"/{place}":
            found[path] = dict(zip(names, match.groups(), strict=True))
    if not found:
        raise InputError(
            f"{folder}: no file fits --records {pattern!r}. Give a path inside the folder, such "
            "as '{task}/result.json'."
        )
    return found


def is_one_result(path: Path, asked: Request) -> bool:
    """Whether a file is a bare score, or one JSON object that has a score."""
    suffix = unpacked_name(path).suffix
    if suffix not in (".txt", ".json") or not path.is_file() or path.stat().st_size > _SMALL:
        return False
    try:
        record = _record(path)
    except InputError:
        return False
    if suffix == ".txt":
        return len(record["score"].split()) < 2
    if "verifier_result" in record or "final_score" in record or trials_of(record, asked):
        return True
    scores = asked.names_for(*OUTCOMES, "successes")
    if any(isinstance(record.get(name), list) for name in scores) or _wraps_results(record):
        return False
    return has_key(record, scores) or len(nested_scores(record)) == 1


def is_run(path: Path, asked: Request) -> bool:
    """Whether a JSON file holds many results, and not one or the error that took its place."""
    if path.stat().st_size > _SMALL:
        return True
    if is_one_result(path, asked):
        return False
    content = read_json(path)
    if not isinstance(content, dict):
        return True
    is_flat = not any(isinstance(value, dict | list) for value in content.values())
    return _wraps_results(content) or not (is_flat or has_key(content, _TASK_IDS))


def _wraps_results(record: Record) -> bool:
    if has_key(record, ("task_id", "instance_id")):
        return False
    for key, value in record.items():
        if isinstance(value, dict) and key in WRAPPERS:
            value = list(value.values())
        is_records = isinstance(value, list) and value and isinstance(value[0], dict)
        if is_records and (key in WRAPPERS or has_key(value[0], _TASK_IDS)):
            return True
    return False


def _record(path: Path) -> Record:
    if unpacked_name(path).suffix == ".txt":
        return {"score": file_text(path)}
    content = read_json(path)
    if isinstance(content, list):
        return {}
    if not isinstance(content, dict):
        return {"score": content}
    inner = content.get(path.parent.name)  # SWE-bench's report.json is keyed by its one task
    return inner if len(content) == 1 and isinstance(inner, dict) else content


def labelled_files(folder: Path, labels: dict[Path, Record], asked: Request) -> Source:
    """A source with a record for each file, and with the columns that `labels` gives it."""
    source = _source(folder, {path: _record(path) | own for path, own in labels.items()}, asked)
    roles = usual_names()
    named = {name: (name,) for own in labels.values() for name in own if name in roles}
    return replace(source, roles={**source.roles, **named})


def _source(folder: Path, records: dict[Path, Record], asked: Request) -> Source:
    places = [path.relative_to(folder).as_posix() for path in records]
    source = recognise(folder, list(records.values()), asked, "file", places)
    return replace(source, files=[path for path in records if path.is_file()])


def trajectory_files(folder: Path, files: Sequence[Path], asked: Request) -> Source | None:
    """The source that a folder's small files make, if it has such files."""
    if any(path.name == "rubric_bundle.json" for path in files):
        # Its result.txt says 1.0 for every task that ran to its end.
        raise InputError(f"{folder}: this MyPCBench run has no scores.json. Judge it first.")
    if marked := [path.parent for path in files if path.name in agentlab.MARKS]:
        return agentlab.source(folder, list(dict.fromkeys(marked)), asked)
    if paths := _in_folders_of_their_own(folder, files, asked):
        records = {path: _record(path) for path in paths}
        units = {path: path.parent for path in paths}
        left_out = _unfinished(set(units.values()), files)
        lack = f"folders have no {paths[0].name}"
    else:
        records, left_out = _named_after_tasks(files, asked)
        units = {path: unpacked_name(path).with_suffix("") for path in records}
        lack = "files have no score"
    if not records:
        return None
    task_names = asked.names_for("task") if "task" in asked.named else _TASK_IDS
    if any(has_key(record, task_names) for record in records.values()):
        for path, unit in units.items():
            above = unit.relative_to(folder).parts[:-1]
            records[path] |= {f"folder_{depth}": name for depth, name in enumerate(above, 1)}
    else:
        if paths:  # a folder's name is its task, so an unfinished one can be counted
            for unit in left_out:
                records[unit], units[unit] = {PROBLEM: f"no {paths[0].name}"}, unit
            left_out = []
        for path, labels in _labels(folder, units).items():
            records[path] |= labels
        first, kind = next(iter(records.values())), "folder" if paths else "file"
        first[NOTE] = f"each {kind}'s name, such as {first['task']!r}, is taken as its task"
    source = _source(folder, records, asked)
    if source.format == harbor.FORMAT and (folder / "result.json").exists():
        stated = harbor.job_headline(read_json(job := folder / "result.json"))
        source = replace(source, stated=stated, files=[*source.files, job])
    if left_out:
        note = f"{folder}: {len(left_out):,} {lack} and are left out, such as {left_out[0].name}."
        reasons = dict.fromkeys(left_out, "no task's score")
        source = replace(source, notes=(*source.notes, note), passed_over=reasons)
    return source


def _in_folders_of_their_own(folder: Path, files: Sequence[Path], asked: Request) -> list[Path]:
    """Files such as TASK/result.json, which share a name."""
    kinds: dict[str, list[Path]] = {}
    for path in files:
        if path.parent != folder and _RESULT_NAME.fullmatch(unpacked_name(path).stem):
            kinds.setdefault(path.name, []).append(path)
    results = {}
    for name, paths in kinds.items():
        if sample := [path for path in paths[:_TRIED] if is_one_result(path, asked)]:
            # A run's summary may have the same name, in a folder higher up.
            depth = Counter(len(path.parts) for path in sample).most_common(1)[0][0]
            results[name] = [p for p in paths if len(p.parts) == depth or is_one_result(p, asked)]
    if "result.json" in results:  # Harbor keeps a reward.txt too
        return results["result.json"]
    if len(results) > 1:
        first, second, *_ = results
        path = results[first][0]
        raise Refusal(
            f"{folder}: both {first} and {second} files hold scores. Choose with --records.",
            records=_likely_pattern(folder, [own.parent for own in results[first]])
            + f"/{path.name}",
        )
    return next(iter(results.values()), [])


def _named_after_tasks(
    files: Sequence[Path], asked: Request
) -> tuple[dict[Path, Record], list[Path]]:
    """The records of files such as TASK.json, and the files among them that hold something else."""
    paths = [path for path in files if unpacked_name(path).suffix == ".json"]
    spread = paths[:_TRIED] + paths[_TRIED :: len(paths) // _TRIED + 1]
    if not any(is_one_result(path, asked) for path in spread):
        return {}, []
    # A run's summary has a score too.
    records = {
        path: _record(path)
        for path in paths
        if not _RESULT_NAME.fullmatch(unpacked_name(path).stem) and is_one_result(path, asked)
    }
    places, done = {path.parent for path in records}, set(map(_task_of, records.values()))
    others = []
    for path in paths:
        if path not in records and path.parent in places:
            # A crashed task's file has no score. Another file of a scored task has none either.
            record = _record(path)
            is_lost = has_key(record, _TASK_IDS) and _task_of(record) not in done
            if is_lost or has_key(record, ("error", "exception", "traceback")):
                records[path] = record
            else:
                others.append(path)
    return dict(sorted(records.items())), others


def _task_of(record: Record) -> str:
    return str([record.get(name) for name in _TASK_IDS])


def _unfinished(finished: Collection[Path], files: Sequence[Path]) -> list[Path]:
    """The folders beside the finished ones that hold some of the same files, but no result."""
    depths = {len(folder.parts) for folder in finished}
    usual = {path.name for path in files if path.parent in finished}
    begun = dict.fromkeys(path.parent for path in files if path.name in usual)
    return [folder for folder in begun if folder not in finished and len(folder.parts) in depths]


def _labels(folder: Path, units: dict[Path, Path]) -> dict[Path, Record]:
    """What its path says of a file that does not name its task.

    The last name is the task. The level above it may vary too, if no task is in two of its
    folders: OSWorld sorts its tasks into domains so.
    """
    levels = {path: unit.relative_to(folder).parts for path, unit in units.items()}
    tasks = {parts[-1] for parts in levels.values()}
    if len(tasks) < len(levels) or len({parts[:-2] for parts in levels.values()}) > 1:
        path, unit = next(iter(units.items()))
        ending = f"/{path.name}" if unit == path.parent else path.name.removeprefix(unit.name)
        raise Refusal(
            f"{folder}: the files don't name their tasks, and the folders could be agents, apps, "
            "tasks or trials. Say which with --records.",
            records=_likely_pattern(folder, list(units.values())) + ending,
        )
    prefix = "eval_" if all(task.startswith("eval_") for task in tasks) else ""
    labels = {path: {"task": parts[-1].removeprefix(prefix)} for path, parts in levels.items()}
    if len({parts[:-1] for parts in levels.values()}) > 1:
        for path, parts in levels.items():
            labels[path]["group"] = "/".join(parts[-2:-1])
    return labels


def _likely_pattern(folder: Path, units: Sequence[Path]) -> str:
    """What each level of the trajectories' paths most likely is.

    A last level of few numbers, or any such as run1, has trials. The lowest other one has the
    tasks. Above that, a level whose names share tasks has agents, and any other has groups.
    """
    paths = [unit.relative_to(folder).parts for unit in units]
    paths = [parts for parts in paths if len(parts) == len(paths[0])]
    levels = [set(names) for names in zip(*paths, strict=True)]
    steps = ["*" for _ in levels]
    for depth in reversed(range(len(levels))):
        names = levels[depth]
        is_numbered = depth == len(levels) - 1 > 0 and len(names) <= len(levels[depth - 1])
        is_trial = all(TRIAL_WORDS.search(n) or (is_numbered and n.isdigit()) for n in names)
        if is_trial and "{trial}" not in steps and (depth > 0 or "{task}" in steps):
            steps[depth] = "{trial}"
        elif "{task}" not in steps:
            steps[depth], task = "{task}", depth
        elif len(names) > 1:
            is_shared = len({(parts[depth], parts[task]) for parts in paths}) > len(levels[task])
            role = "{agent}" if is_shared else "{group}"
            steps[depth] = "*" if role in steps else role
    return "/".join(steps)
