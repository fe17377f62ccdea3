"""The flag that gives a column a role, and the refusal that lists every problem."""

import pytest

from sim.core.errors import InputError
from sim.parsing.refusal import Refusal, mended_command, with_every_problem
from sim.parsing.roles import named_columns, parse_columns


def picky(options):
    if options.get("columns", {}).get("task") != "name":
        raise Refusal("No task.", columns={"task": "name"})
    if "threshold" not in options:
        raise Refusal("Off the scale.", threshold=7)
    if options.get("broken"):
        raise InputError("A cell is wrong.")
    return options


def test_a_refusal_lists_every_problem_with_options_that_were_tried():
    with pytest.raises(Refusal, match=r"2 problems.\n1. No task.\n2. Off the scale.") as refused:
        with_every_problem(picky, {"task": "nmae"})
    assert refused.value.mend == {"columns": {"task": "name"}, "threshold": 7}
    assert with_every_problem(picky, refused.value.mend) == refused.value.mend


def test_no_options_are_offered_where_they_would_not_be_enough():
    with pytest.raises(Refusal, match=r"3. A cell is wrong.$") as refused:
        with_every_problem(picky, {"broken": True})
    assert not refused.value.mend


def test_the_mended_command_replaces_the_flags_that_were_wrong():
    typed = ["analyze", "a b.csv", "--task", "x", "--column=task=y", "--column", "app=z", "--json"]
    mend = {"columns": {"task": ["site", "Task id"]}, "pool": True}
    assert mended_command(typed, mend) == (
        "trajsim analyze 'a b.csv' --column app=z --json --column task=site "
        "--column 'task=Task id' --pool"
    )


def test_roles():
    columns = parse_columns(["task=a", "task=b=c", "app="])
    assert named_columns(columns, ["task", "app"]) == {"task": ["a", "b=c"], "app": []}
    with pytest.raises(InputError, match="Did you mean 'task'"):
        named_columns({"tsk": "a"}, ["task"])
    with pytest.raises(InputError, match="write ROLE=NAME"):
        parse_columns(["task"])
