"""DigiWorld's all_metrics.jsonl, with its task list."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sim.core.errors import InputError
from sim.parsing.storage import file_text
from sim.readers.source import NOTE, PROBLEM, Record, Source, from_records, parse_json

AXES = ("instance", "profile", "theme", "ui_state")


def source(path: Path, lines: Sequence[Record]) -> Source:
    records = list(_metric_records(lines, path))
    varied = [axis for axis in sorted(AXES) if len({row[axis] for row in records} - {None}) > 1]
    lists = {_task_list(name, path) for name in {line["data_src"]["path"] for line in lines}}
    return from_records(path, records, "DigiWorld", axes=tuple(varied), files=[path, *lists])


def _metric_records(lines: Sequence[Record], path: Path) -> Iterator[Record]:
    """Each line names the task list that it came from, and its own line there."""
    runs: dict[tuple[str, str], dict[int, list[Record]]] = {}
    for line in lines:
        origin = line["data_src"]
        run = runs.setdefault((line.get("task_name", ""), origin["path"]), {})
        outcomes = run.setdefault(origin["line_no"] + 1, [])
        outcomes += [episode["terminal_metrics"] for episode in line["metrics"]]
    for (setup, name), run in runs.items():
        file = _task_list(name, path)
        tasks = parse_json(file_text(file), file)
        if beyond := run.keys() - tasks.keys():
            raise InputError(
                f"{path}: the task list {name} has no line {min(beyond)}. Use the run's own."
            )
        # Every line is run equally often, and a trajectory that crashes leaves no record.
        repeats = max(map(len, run.values()))
        for number, task in tasks.items():
            for record in _task(task, run.get(number, []), repeats):
                yield record | {"task_name": setup}


def _task_list(name: str, path: Path) -> Path:
    places = (path.with_name(Path(name).name), Path(name))
    if not (found := next((place for place in places if place.is_file()), None)):
        raise InputError(f"{path}: the task list {name} is missing. Copy it to this folder.")
    return found


def _task(task: Record, outcomes: Sequence[Record], repeats: int) -> Iterator[Record]:
    if "task_id" in task:
        app, scenario, instance = (*task["task_id"].split("__", 2), None, None)[:3]
    else:
        app, scenario, instance = task["app_name"], task["scenario_name"], task.get("instance")
    # A lost trajectory is given the settings that its siblings share.
    settings = {axis: {outcome.get(axis) for outcome in outcomes} for axis in AXES}
    lost = {axis: values.pop() for axis, values in settings.items() if len(values) == 1}
    for outcome in (*outcomes, *[lost] * (repeats - len(outcomes))):
        record = {key: outcome.get(key) for key in ("pass", *AXES)}
        record |= {"app": app, "scenario": scenario, "instance": record["instance"] or instance}
        if instance and record["instance"] != instance:
            record[NOTE] = (
                "some trajectories' instances differ from the task list's: use the run's own"
            )
        if record["pass"] is None:
            record[PROBLEM] = "in the task list, but crashed or never ran"
        elif (outcome.get("verify_details") or {}).get("error"):
            record |= {"pass": None, PROBLEM: "lost to a verifier error, logged as a fail"}
        yield record
