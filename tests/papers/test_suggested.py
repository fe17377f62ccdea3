"""A table's refusal ends with a command that gives its figures. Every figure here is made up."""

import shlex
import tomllib
from pathlib import Path

import pytest
from paperkit import TWO_TABLES, brief, read, table
from studykit import trajsim

import sim


def planned():
    paper = tomllib.loads(Path("prereg/mine.toml").read_text())["paper"]
    return brief((figure["measurement"], figure["value"], figure["n"]) for figure in paper)


SUGGESTED = {
    "a column for each budget": (
        "|**Model**|**10 Steps**|**30 Steps**|\n|-|:-:|:-:|\n|**Birds**|||\n|owl|25.0|**50.0**|\n"
        "|wren *(Ours)*|5.0|—|",
        "owl.success[budget 10] 25 of 40; owl.success[budget 30] 50 of 40; "
        "wren (Ours).success[budget 10] 5 of 40",
    ),
    "a column for each domain": (
        "Model,Size,x,y,All\nowl,7B,75.0,25.0,50.0",
        "owl.success[x] 75 of 40; owl.success[y] 25 of 40; owl.success 50 of 80",
    ),
    "one n for several levels": (
        "Model,n,Easy,Hard\nowl,20,75.0,25.0",
        "owl.success[Easy] 75 of 20; owl.success[Hard] 25 of 20",
    ),
    "a gap in n": (
        "model,domain,n,SR\nowl,x,20,75\nowl,y,,25",
        "owl.success[x] 75 of 20; owl.success[y] 25 of 40",
    ),
    "n in the caption": ("Results on 20 tasks\nModel,SR\nowl,75%", "owl.success 75 of 20"),
    "k alone": ("Model,n,k=1,k=4\nowl,40,50,25", "owl.pass^1 50 of 40; owl.pass^4 25 of 40"),
    "bare budgets": (
        "Model,n,10,30\nowl,40,25,50",
        "owl.success[budget 10] 25 of 40; owl.success[budget 30] 50 of 40",
    ),
    "steps that are a budget": (
        "Model,Steps,n,SR\nowl,10,40,25\nowl,30,40,50",
        "owl.success[budget 10] 25 of 40; owl.success[budget 30] 50 of 40",
    ),
    "lower is better": ("|Model|n|Score (↓)|\n|-|-|-|\n|owl|40|25.0%|", "owl.success 75 of 40"),
    "a count": ("Model,n,Solved\nowl,400,300", "owl.success 75 of 400"),
    "a rating": ("Model,n,Score,Acc\nowl,40,1250,75", "owl.success 75 of 40"),
    "a count beside its share": ("Model,n,Solved,% Solved\nowl,40,30,75.0", "owl.success 75 of 40"),
    "an open unit": ("Model,n,SR\nowl,400,0.75", "owl.success 75 of 400"),
    "rows that differ in a number": (
        "Model,Hours,SR\nowl,1,25%\nowl,8,50%\nwren,1,5%",
        "owl / 1.success 25 of 40; owl / 8.success 50 of 40; wren / 1.success 5 of 40",
    ),
    "a row twice on one line": (
        "<table><tr><td>Model<td>n<td>SR<tr><td>owl<td>40<td>75<tr><td>owl<td>40<td>5</table>",
        "owl.success 75 of 40",
    ),
    "bins in words": (
        "Model,apps,n,SR\nowl,single,40,75\nowl,multi,20,25",
        "owl.success[single] 75 of 40; owl.success[multi] 25 of 20",
    ),
    "a column at fault in every row": ("Model,n,SR,pass^4\nowl,40,50,75", "owl.success 50 of 40"),
    "two tables": (TWO_TABLES, "owl.success 75 of 40"),
    "five problems": (
        "Bird,Wins\nowl,0.75\nwren,O.2\nowl,0.75\ncrow,0.5",
        "owl.success 75 of 40; crow.success 50 of 40",
    ),
}


@pytest.mark.parametrize(("text", "figures"), SUGGESTED.values(), ids=SUGGESTED)
def test_the_command_that_a_refusal_ends_with_gives_the_tables_figures(text, figures):
    refused = trajsim("new", "mine", "--table", table(text + "\n", "a table.txt"))
    assert refused.code == 2 and not Path("prereg").exists()
    program, *words = shlex.split(refused.err.splitlines()[-1])
    words = [word[:-1] + "40" if word.rpartition("=")[2] == "N" else word for word in words]
    done = trajsim(*words)
    assert (program, done.code) == ("trajsim", 0), done.err
    assert done.out.startswith("Read ") and planned() == figures


def test_one_refusal_lists_every_problem():
    with pytest.raises(sim.InputError) as refusal:
        read("Bird,Wins\nowl,0.75\nwren,O.2\nowl,0.75\ncrow,0.5\n")
    for words in "'Bird' names", "'Wins' is success", "number of tasks", "'O.2'", "also at line 2":
        assert words in str(refusal.value)


@pytest.mark.parametrize("typed", ["--n 50", "--trials 5", "--column success=SRR"])
def test_a_flag_that_does_not_fit_the_table_is_mended(typed):
    path = table("Model,n,runs,SR\nowl,40,1,75\n")
    refused = trajsim("new", "mine", "--table", path, *typed.split())
    trajsim(*shlex.split(refused.err.splitlines()[-1])[1:])
    assert refused.code == 2 and planned() == "owl.success 75 of 40"
