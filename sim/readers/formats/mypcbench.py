"""MyPCBench's run folders."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from sim.readers.source import NOTE, PROBLEM, Record, Source, Stated, from_records, read_json

_FILES = "files that were used"
_FAILED_CALL = "lost to a failed judge call, logged as a fail"
_API_ERROR = re.compile(r"\((\w+ )?api error:|Error code: \d", re.IGNORECASE)


def is_summary(whole: Record) -> bool:
    return {"rows", "result_dir"} <= whole.keys()


def source(path: Path, file: Path, summary: Record) -> Source:
    """A run's folder with its scores.json, or that summary alone under another name."""
    listed = summary["rows"]
    records = list(_run_records(path, listed) if path.is_dir() else _score_records(listed))
    files = {file, *(used for record in records for used in record.pop(_FILES, ()))}
    name = "perfect_rate" if any("rubric_id" in record for record in records) else "avg_score"
    stated = Stated(name, summary[name]) if name in summary else None
    return from_records(path, records, "MyPCBench", stated=stated, files=sorted(files))


def _run_records(folder: Path, listed: Sequence[Record]) -> Iterator[Record]:
    """A record for each rubric, or one for a whole task that was lost."""
    names = {row["task_id"] for row in listed}
    marks = ("rubric_bundle.json", "result.txt", "incomplete.txt")
    begun = {found.parent.name for mark in marks for found in folder.glob(f"*/{mark}")}
    unjudged = [{"task_id": name, "status": "unlisted"} for name in sorted(begun - names)]
    if not any(any(folder.glob(f"*/{name}")) for name in _JUDGES):
        yield from _score_records([*listed, *unjudged])
        return
    for row in (*listed, *unjudged):
        yield from _task(folder / row["task_id"], row)


def _score_records(rows: Sequence[Record]) -> Iterator[Record]:
    """A record for each task of a scores.json that has no verdicts beside it."""
    note = (
        "without the tasks' verdict files, the score is each task's weighted fraction of rubrics, "
        "and a failed judge call can't be told from a failed rubric"
    )
    for row in rows:
        record = {"task_id": row["task_id"], "score": row.get("score")}
        yield record | {PROBLEM: _problem(row), NOTE: note}


def _problem(row: Record) -> str | None:
    problems = {"no_bundle": "crashed", "unlisted": "not in scores.json yet"}
    lost = row.get("score") is None
    return problems.get(row["status"], "lost to a judge error") if lost else None


def _task(folder: Path, row: Record) -> Iterator[Record]:
    task = {"task_id": row["task_id"], **dict.fromkeys(("rubric_id", "weight", "success"))}
    problem, task["n_apps"], task[_FILES] = _problem(row), None, []
    if (file := folder / "rubric_bundle.json").exists():
        bundle = read_json(file)
        task["n_apps"] = len(bundle["task"].get("apps_involved", ())) or None
        task[_FILES].append(file)
        steps = bundle.get("artifacts", {}).get("steps", ())
        # Each action of a step is listed, under the step's number.
        task["steps"] = len({step.get("step_num", at) for at, step in enumerate(steps, 1)}) or None
        # The runner logs an exception in the agent as a last step, and has the rest judged.
        if any(s.get("parsed_action_obj", {}).get("action") == "PREDICT_CRASH" for s in steps):
            problem = "the agent crashed"
        # A failed call to the model is logged as a tool call, and the runner then tries again.
        elif steps and _is_api_error(steps[-1]):
            problem = "ended by an error of the model's API, logged as a fail"
        elif any(map(_is_api_error, steps)):
            task[NOTE] = "some tasks lost steps to errors of the model's API, went on, and count"
    files = [] if problem else [name for name in _JUDGES if (folder / name).exists()]
    if not files:
        yield task | {PROBLEM: problem or "its file of verdicts is missing"}
        return
    # Judging again with another judge leaves the first one's file in place.
    results = {name: read_json(folder / name) for name in files}
    listed = round(100 * row["score"])
    current = [name for name in files if results[name].get("score", listed) == listed]
    if not current:
        task[NOTE] = "scores.json disagrees with some tasks' own verdicts, which are used"
    name = (current or files)[0]
    task[_FILES].append(folder / name)
    rubrics = list(_JUDGES[name](results[name]))
    for rubric in rubrics or [{PROBLEM: "left no steps or rubrics to judge"}]:
        yield task | rubric


def _is_api_error(step: Record) -> bool:
    return bool(_API_ERROR.match(step.get("raw_response_text") or ""))


def _whole_trajectory_verdicts(result: Record) -> Iterator[Record]:
    for rubric in result["rubric_results"]:
        record = {key: rubric[key] for key in ("rubric_id", "weight", "success")}
        if rubric["reasoning"].startswith(("Error judging rubric", "Empty judge response.")):
            record |= {"success": None, PROBLEM: _FAILED_CALL}
        yield record


def _per_step_verdicts(result: Record) -> Iterator[Record]:
    """A rubric passes if it does at any step, so a step without a verdict may hide a pass."""
    steps = result["per_step_scores"]
    holes = any(step.get("error") for step in steps)
    for index, passed in enumerate(result["per_rubric_max"] if steps else ()):
        weight = result["rubrics"][index].get("weight") or 1
        record = {"rubric_id": f"R{index + 1}", "weight": weight, "success": passed}
        yield record | {"success": None, PROBLEM: _FAILED_CALL} if holes and not passed else record


_JUDGES = {
    "osworld_full_traj_result.json": _whole_trajectory_verdicts,
    "rubric_result.json": _per_step_verdicts,
}
