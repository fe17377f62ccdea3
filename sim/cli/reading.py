"""The flags of every verb that reads result files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sim.cli.options import fraction

Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="Tables, JSON, Inspect logs, or a benchmark's folders."),
]


def option(kind: Any, metavar: str, meaning: str) -> Any:
    parser = fraction if kind is float else None
    return Annotated[kind | None, Option(metavar=metavar, help=meaning, parser=parser)]


def _columns(**meanings: str) -> dict[str, Any]:
    return {role: option(str, "COL", meaning) for role, meaning in meanings.items()}


LABELS = _columns(
    task="Column of task ids.",
    agent="Column of agents. Without one, each file is an agent.",
    app="Column of apps, which weigh equally. '' ignores any usual column.",
    trial="Column that numbers a task's repeats.",
    rubric="Column of rubric ids, for a row a rubric.",
) | {"axis": option(list[str], "COL", "Column of something varied within a task. Repeatable.")}
SCORES = _columns(
    score="Column of outcomes from 0 to 1.",
    weight="Column of rubric weights.",
    n_apps="Column with the number of apps that a task touches.",
    successes="Column that counts a task's successes, for a row a task.",
    trials="Column that counts a task's trials, beside --successes.",
)
VERDICTS = _columns(
    judge="Column of the judge's verdicts.",
    human="Column of human labels, empty where there is none.",
    steps="Column of trajectory lengths.",
)
READING = {
    "columns": Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="ROLE=NAME",
            help="Give a column a role, as in score=reward or cost=usd. Repeatable.",
        ),
    ],
    "threshold": option(float, "X", "The lowest score that passes."),
    "scale": option(float, "X", "The highest possible score, if it is not 1."),
    "unscored": option(str, "skip|fail", "Leave out missing scores (default), or fail them."),
    "pool": Annotated[
        bool | None, Option("--pool", help="The files are shards or runs of one agent.")
    ],
    "records": option(
        str,
        "PLACE",
        "Where the results are: a JSON key such as runs.{agent}.{task}, a path in a folder such "
        "as {task}/result.json, or a sheet.",
    ),
    "total": option(int, "N", "The number of tasks, for a list of the resolved ones."),
}
TABLES = {
    "n": option(list[str], "N|BIN=N", "A table's number of tasks, or one bin's. Repeatable."),
    "trials": option(int, "N", "The trials of each task, for a table without such a column."),
    "ignore": option(list[str], "NAME", "A table's column or row to leave out. Repeatable."),
    "columns": READING["columns"],
    "scale": READING["scale"],
    "records": option(str, "PLACE", "Which of a file's tables, or where its results are."),
}
"""The flags for a paper's table."""
