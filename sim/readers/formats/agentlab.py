"""AgentLab's and BrowserGym's study folders.

The task and the agent are read from each folder's name: exp_args.pkl has them too, but opening a
pickle runs code.
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sim.core.errors import InputError
from sim.parsing.refusal import Refusal
from sim.readers.columns import Request
from sim.readers.source import PROBLEM, Record, Source, from_records, read_json, total

MARKS = ("summary_info.json", "exp_args.pkl")
_NAME = re.compile(
    r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_(?P<agent>.+?)_on_(?P<task>.+?)_(?P<seed>\d+|None)(_[\da-f]+)?"
)


def source(study: Path, folders: Sequence[Path], asked: Request) -> Source:
    # A trajectory that was run again keeps its old folder, with _ in front.
    current = [folder for folder in folders if not folder.name.startswith("_")]
    replaced = {folder / MARKS[0]: "run again later" for folder in {*folders} - {*current}}
    places = [folder.relative_to(study).as_posix() for folder in current]
    records = list(map(_record, current))
    repeated = _number_runs(records)
    if repeated and not asked.pool and not {"agent", "trial"} & asked.named.keys():
        raise Refusal(
            f"{study}: {repeated[0]!r} ran each task and seed more than once, as agents do that "
            "differ only in their flags. The column 'run' numbers those runs in order of time. "
            "Make it part of the agent, or give --pool if they are one agent's trials.",
            columns={"agent": ["agent", "run"]},
        )
    files = [file for folder in current if (file := folder / MARKS[0]).exists()]
    return from_records(
        study,
        records,
        "AgentLab",
        "folder",
        places,
        files=files,
        passed_over=replaced,
        has_vague_agents=True,
    )


def _number_runs(records: Sequence[Record]) -> list[str]:
    """Give each record its `trial` and `run`, and return the agents that have several.

    Seeds are drawn from 34 values, so one run repeats some of them by chance.
    """
    keys = [(record["agent"], record["task"], record["seed"]) for record in records]
    times, seen = Counter(keys), Counter[tuple[str, str, str]]()
    runs = {}
    for agent in dict.fromkeys(key[0] for key in times):
        usual = Counter(count for key, count in times.items() if key[0] == agent)
        runs[agent] = usual.most_common(1)[0][0]
    for key, record in zip(keys, records, strict=True):
        record["run"] = f"run {seen[key] * runs[key[0]] // times[key] + 1}"
        seen[key] += 1
        record["trial"] = f"seed {record['seed']}, {seen[key]}"
    return [agent for agent, count in runs.items() if count > 1]


def _record(folder: Path) -> Record:
    if not (name := _NAME.fullmatch(folder.name)):
        raise InputError(
            f"{folder}: this name is not DATE_AGENT_on_TASK_SEED. Say what the folders' names are "
            "with --records, such as '{task}/summary_info.json'."
        )
    record: Record = {**name.groupdict(), "cum_reward": None}
    if not (folder / MARKS[0]).exists():
        return record | {PROBLEM: "never finished"}
    summary: Record = read_json(folder / MARKS[0])
    record |= {
        "cost": summary.get("stats.cum_cost", summary.get("stats.cum_openai_total_cost")),
        "tokens": _summed(summary, "input_tokens", "output_tokens", "openai_total_tokens"),
        "seconds": _summed(summary, "step_elapsed", "agent_elapsed"),
    }
    if summary.get("err_msg"):
        return record | summary | {"cum_reward": None, PROBLEM: "crashed, logged as a fail"}
    return record | summary


def _summed(summary: Record, *names: str) -> float | None:
    return total(summary.get(f"stats.cum_{name}") for name in names)
