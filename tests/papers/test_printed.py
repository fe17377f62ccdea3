"""Tables as papers print them. Every figure here is made up."""

import itertools
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paperkit import TWO_TABLES, read, table
from studykit import trajsim

import sim
from sim.model import registry
from sim.papers.table import read_paper

UNAIDED = {
    "a bin of an unknown title": (
        "model,stratum,n,success\nowl,x,40,75%\nowl,y,60,20%",
        "owl.success[x] 75 of 40; owl.success[y] 20 of 60",
    ),
    "an agent beside a model": (
        "|Agent|LLM(s) used|n|SR|\n|-|-|-|-|\n|Loop|owl|80|45.0|\n|Loop|wren|80|15.0|",
        "Loop / owl.success 45 of 80; Loop / wren.success 15 of 80",
    ),
    "usual titles": (
        "|Agent/Model|Total Tasks|Pass@1 (avg ± std)|Pass@3|\n|-|-|-|-|\n"
        "|owl|80|45.0% ± 2.0%|60.0%|\n|wren|80|15.0% ± 1.0%|/|",
        "owl.pass@1 45 of 80; owl.pass@3 60 of 80; wren.pass@1 15 of 80",
    ),
    "a short heading row": (
        "|Model|n|Pass Rate|\n|-|-|-|\n|**Birds**|\n|owl|80|45.0|",
        "owl.success 45 of 80",
    ),
    "no borders": (
        "Model | Domain | n | SR\n-|-|-|-\nowl | x | 40 | 75%\n | y | 60 | 20%\n**Small**\n"
        "wren | x | 40 | 5%",
        "owl.success[x] 75 of 40; owl.success[y] 20 of 60; wren.success[x] 5 of 40",
    ),
    "HTML with spans, a footnote and tags left open": (
        "<table><tr><th>Model<th>Domain<th>n<th>pass<sup>2</sup>\n"
        "<tr><td colspan=4>Birds<tr><td rowspan=2>R&amp;D<td>x<td>40<td><b>75.0</b><sup>1</sup>\n"
        "<!-- <tr><td>old<td>x<td>1<td>1 --><tr><td>y<td>60<td>20.0</table>",
        "R&D.pass^2[x] 75 of 40; R&D.pass^2[y] 20 of 60",
    ),
    "a name that is a macro": (
        "Model & Domain & n & Acc. \\\\ \\hline\nowl & x & 40 & 75.0\\std{2} \\\\\n"
        "\\ours & y & 60 & \\best 20.0 \\\\",
        "owl.success[x] 75 of 40; ours.success[y] 20 of 60",
    ),
    "a macro that is defined, and a name at the foot of its rows": (
        "\\newcommand{\\sys}{\\textsc{Owl}\\xspace}\\begin{tabular}{llrr}"
        "Model & Domain & n & SR\\\\\n"
        "wren & x & 40 & 5.0\\\\\n & x & 40 & 75.0\\\\\n\\multirow{-2}{*}{\\sys} & y & 60 & 20.0\n"
        "\\end{tabular}",
        "wren.success[x] 5 of 40; Owl.success[x] 75 of 40; Owl.success[y] 20 of 60",
    ),
    "two rows of titles": (
        "\\resizebox{1cm}{!}{\\begin{tabular}{lcccc}\\multirow{2}{*}{Model} & "
        "\\multicolumn{2}{c}{x (n=40)} & \\multicolumn{2}{c}{y (n=60)}\\\\ \\cmidrule(lr){2-3}\n"
        " & pass$^1$ & pass$^4$ & pass$^1$ & pass$^4$\\\\\n"
        "\\makecell{big\\\\owl} & 75.0 & 50.0 & 20.0 & --\\\\\\end{tabular}}",
        "big owl.pass^1[x] 75 of 40; big owl.pass^4[x] 50 of 40; big owl.pass^1[y] 20 of 60",
    ),
    "the same from a spreadsheet, with an n under each": (
        "Model,x,,y,\n,n,SR,n,SR\nowl,40,75.0,60,20.0",
        "owl.success[x] 75 of 40; owl.success[y] 20 of 60",
    ),
    "a column for each k": (
        "Model,n,pass^k,\n,,1,4\nowl,40,75.0,50.0",
        "owl.pass^1 75 of 40; owl.pass^4 50 of 40",
    ),
    "a row for each k": (
        "Model,n,k,pass@k\nowl,40,1,50%\nowl,40,4,75%",
        "owl.pass@1 50 of 40; owl.pass@4 75 of 40",
    ),
    "a row of sizes, an average and an overall": (
        "Model,Level 1,Level 2,Avg.,Overall\n# Tasks,40,60,,\nowl,75.0,20,47.5,42.0",
        "owl.success[Level 1] 75 of 40; owl.success[Level 2] 20 of 60; owl.success 42 of 100",
    ),
    "models across the top": (
        "Task type,Tasks,owl,wren (all)\nx,40,75.0,5.0\ny,60,20.0,-\nMacro average,100,47.5,5.0",
        "owl.success[x] 75 of 40; wren (all).success[x] 5 of 40; owl.success[y] 20 of 60",
    ),
    "statistics down the side": (
        ",owl,wren\nTasks,40,40\nSuccess rate,50.0,5.0\npass@4,75.0,",
        "owl.success 50 of 40; wren.success 5 of 40; owl.pass@4 75 of 40",
    ),
    "a statistic in a group's name": (
        "Benchmark,n,owl,wren\nx (pass^2),40,50.0,5.0\ny ↓,60,1.5,2.5",
        "owl.pass^2[x] 50 of 40; wren.pass^2[x] 5 of 40",
    ),
    "headings that are groups": (
        "Model,n,SR\nx,,\nowl,40,75\ny,,\nowl,60,20",
        "owl.success[x] 75 of 40; owl.success[y] 20 of 60",
    ),
    "a group printed once": (
        "Domain,Model,n,SR\nx,owl,40,75\n,wren,,5\ny,owl,60,20",
        "owl.success[x] 75 of 40; wren.success[x] 5 of 40; owl.success[y] 20 of 60",
    ),
    "variants under their models": (
        "Model,n,SR\nowl,40,50\n+ tools,40,75\nwren,40,5\n+ tools,40,10",
        "owl.success 50 of 40; owl + tools.success 75 of 40; wren.success 5 of 40; "
        "wren + tools.success 10 of 40",
    ),
    "thousands in a table with decimal commas": (
        "Model;n;SR\nowl;1.200;75,0\nwren;1 200;5,0\nTotal;2.400;80,0",
        "owl.success 75 of 1200; wren.success 5 of 1200",
    ),
    "a second figure in brackets": (
        "Model,n,pass@2 (pass@10)\nowl,40,75.0 (90.0)\nwren,40,5.0 (9.0)",
        "owl.pass@2 75 of 40; wren.pass@2 5 of 40",
    ),
    "a caption with a comma, over an untitled column": (
        "Results, by model\n,model,n,SR\n0,owl,40,75%",
        "owl.success 75 of 40",
    ),
    "counts over their totals": ("Model,Resolved\nowl,30/40", "owl.success 75 of 40"),
    "an interval that is no unit": (
        'Model,n,Acc (95% CI)\nowl,40,"0.75 (0.6, 0.9)"',
        "owl.success 75 of 40",
    ),
    "a score on its own scale": ("Model,n,Score (0-5)\nowl,40,4.0", "owl.score 80 of 40"),
    "more rubrics than a task may have": (
        "model,rubrics,n,score\nowl,8,40,95%\nowl,300,40,60%",
        "owl.score[length 8] 95 of 40; owl.score[length 300] 60 of 40",
    ),
    "R's row numbers": ('"model" "n" "success"\n"1" "owl" 40 0.75', "owl.success 75 of 40"),
    "R's row names": ('"n","success"\n"owl",40,0.75', "owl.success 75 of 40"),
    "columns lined up by spaces": (
        "Model     n   Success\nowl 2     40  75%",
        "owl 2.success 75 of 40",
    ),
    "an overall figure that weighs groups equally": (
        "Model,x (n=30),y (n=10),Overall\nowl,80.0,20.0,50.0",
        "owl.success[x] 80 of 30; owl.success[y] 20 of 10",
    ),
    "an overall figure that weighs tasks equally": (
        "Model,x (n=30),y (n=10),Overall\nowl,80.0,20.0,65.0",
        "owl.success[x] 80 of 30; owl.success[y] 20 of 10; owl.success 65 of 40",
    ),
    "a page with other tables": (
        "|Setting|Value|\n|-|-|\n|seed|1|\n\nA | B\n\n|Model|n|SR|\n|-|-|-|\n|owl|40|75%|"
        "\n\n<!--\n|Model|n|SR|\n|-|-|-|\n|old|40|5%|\n-->",
        "owl.success 75 of 40",
    ),
}


@pytest.mark.parametrize(("text", "figures"), UNAIDED.values(), ids=UNAIDED)
def test_a_table_reads_as_a_person_reads_it(text, figures):
    assert read(text + "\n") == figures


@pytest.mark.parametrize(
    ("text", "options", "figures"),
    [
        ("A,B,C\nowl,40,75", {"columns": {"agent": "A", "n": "B", "score": "C"}}, "owl.score 75"),
        ("model,SR,Acc\nowl,5,75", {"n": 40, "columns": {"success": "Acc"}}, "owl.success 75"),
        ("model,n,X\nowl,40,75", {"columns": {"pass^2[budget 9]": "X"}}, "owl.pass^2[budget 9] 75"),
        ("model,x,y\nowl,75,20", {"n": {"x": 40}, "columns": {"score": "*"}}, "owl.score[x] 75"),
        (
            "model,n,x,y\nowl,40,75,5",
            {"columns": {"model": "*"}},
            "owl / x.success 75 of 40; owl / y.success 5",
        ),
        ("model,x,y,Total\nowl,5,20,75", {"n": 40}, "owl.success 75"),
        ("model,n,score\nowl,40,7.5", {"scale": 10}, "owl.score 75"),
        ("model,n,SR\nHuman,40,99\nowl,40,75", {"ignore": "human"}, "owl.success 75"),
        (TWO_TABLES, {"n": 40, "records": "B"}, "owl.success 20"),
    ],
)
def test_flags_say_what_a_table_does_not(text, options, figures):
    assert read(text + "\n", **options) == f"{figures} of 40"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model,n,score\nowl,40,7.5", "--scale 10"),
        ("model,n,Solved\nowl,40,30", "--column successes=Solved"),
        ("model,n,SR,cost\nowl,40,75,$3", "If it is a total"),
        ("model,n,SR,Error rate\nowl,40,75,25", "lower is better: 'Error rate'"),
        ("model,domain,n,SR\nOwl,x,40,75\nowl.,y,40,5", "'owl.' is taken for the model 'Owl'"),
        ("model,domain,n,SR\nowl,X,40,75\nwren,x,40,5", "'x' is taken for the group 'X'"),
        ("model,stratum,n,SR\nowl,x,40,75\nowl,y,60,5", "'stratum' is read as a group"),
        ("model,n,Safety score\nowl,40,75", "'Safety score' is read as score"),
        ("model,budget,n,SR,cost\nowl,9,40,75,$3", "fitted by budget: 'cost'"),
        ("model,n,SR\nshared,40,75", "'shared (model)'"),
        ("model,n,SR\nOwl,40,75\nowl,40,5", "taken for two models"),
        ("|model|n|SR|pass@2|\n|-|-|-|-|\n|owl|40|75|", "line 3 is short"),
    ],
)
def test_what_is_suspect_is_said(text, words):
    paper = read_paper(table(text + "\n"))
    assert words in " ".join([paper.account.sentence(), *paper.notes])


def test_markup_in_a_name_makes_no_further_model():
    names = ["big owl", "\x1b[1mbig owl\x1b[0m", "<span>big owl</span>", "big<br>owl", '"big\nowl"']
    rows = "".join(f"{name},d{at},9,5%\n" for at, name in enumerate(names))
    assert list(read_paper(table(f"model,domain,n,SR\n{rows}")).models) == ["big owl"]


def test_a_quantity_is_read_as_soon_as_it_is_declared(monkeypatch):
    memory = registry.Quantity("memory", "mean memory", "MB", in_papers=("peak ram",))
    monkeypatch.setitem(registry.QUANTITIES, "memory", memory)
    paper = read_paper(table('model,n,SR,Peak RAM (MB),Tokens\nowl,40,75.0,"1,250",12.5k\n'))
    found = {figure.measurement: figure.value for figure in paper.figures}
    assert found == {"owl.success": 0.75, "owl.memory": 1250, "owl.tokens": 12500}


def test_workbooks_parquet_and_frames_read_alike():
    frame = pd.DataFrame({"x (n=40)": [75.5, 5.0], "y (n=60)": [20.0, None]})
    frame.index = pd.Index(["owl", "wren"], name="Model")
    frame.to_excel("table.xlsx")
    frame.to_parquet("table.parquet")
    expected = "owl.success[x] 75.5 of 40; owl.success[y] 20 of 60; wren.success[x] 5 of 40"
    assert read(frame) == read(Path("table.xlsx")) == read(Path("table.parquet")) == expected


def typeset(rows, form):
    if form == "markdown":
        lines = [f"| {' | '.join(row)} |" for row in rows]
        return "\n".join([lines[0], "|-" * len(rows[0]) + "|", *lines[1:]])
    if form == "latex":
        return "\n".join(" & ".join(row) + r" \\" for row in rows)
    if form == "html":
        return "<table>" + "\n".join("<tr><td>" + "<td>".join(row) for row in rows) + "</table>"
    return "\n".join(form.join(row) for row in rows)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.none() | st.integers(11, 999), min_size=3, max_size=3), max_size=5),
    st.sets(st.integers(0, 5)),
    st.sampled_from(["markdown", "latex", "html", ",", ";", "\t"]),
    st.booleans(),
)
def test_every_row_and_cell_is_used_or_passed_over(more, headings, form, models_across):
    tenths = [[205, 305, 405], *more]
    sides = [f"s{row}" for row in range(len(tenths))]
    rows = [["Domain" if models_across else "Model", "t0", "t1", "t2"]]
    for row, own in enumerate(tenths):
        rows += [[f"Part {row}", "", "", ""]] * (row in headings)
        rows.append([sides[row], *("-" if cell is None else str(cell / 10) for cell in own)])
    expected = {
        (f"t{at}.success[s{row}]" if models_across else f"s{row}.success[t{at}]"): cell / 1000
        for row, own in enumerate(tenths)
        for at, cell in enumerate(own)
        if cell
    }
    groups = {name.partition("[")[2][:-1] for name in expected}
    paper = read_paper(table(typeset(rows, form)), n=dict.fromkeys(groups, 50))
    assert {f.measurement: f.value for f in paper.figures} == pytest.approx(expected)
    account = paper.account.to_dict()
    assert account["rows_found"] == len(rows) - 1
    assert account["rows_used"] == sum(map(any, tenths))
    cells = sum(entry["count"] for entry in account["passed_over"] if entry["unit"] == "cell")
    assert account["figures"] + cells == 3 * account["rows_used"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model,n,SR\n" + "owl,9,5%\n" * 2100, "limit of 2,000"),
        ("<table>" + "<tr>" + "<td colspan=99 rowspan=9999>x" * 50, "limit of 500"),
        ("a & b \\\\\n" + "{" * 5000, "nested too deeply"),
        ("model,apps,n,SR\nowl,500,9,5%\n", "limit of 100"),
        ('model,n,SR\n"owl,9,5%\nwren,9,5%\n', "never closed"),
        ("model,n,SR\nowl,40,46,5\nwren,40,30,1\n", "this row has 4"),
        ("model,n,pass@1/pass@5\nowl,40,41/50\n", "one figure in a cell"),
    ],
    ids=range(7),
)
def test_what_no_flag_can_mend_is_refused_with_its_cause(text, words):
    with pytest.raises(sim.InputError, match=words):
        sim.new("mine", table=table(text))


@pytest.mark.slow
def test_tune_ends_its_refusal_with_a_command_too_and_gives_its_account():
    sim.new("mine", table=table("model,n,SR\nowl,40,50%\n"))
    targets = table("Bird,Size,Wins\nowl,7B,75.0\n", "targets.csv")
    flags = "--free", "ability", "--no-posterior", "--no-ranges", "--n", 40, "--json"
    refused = trajsim("tune", "mine", "--targets", targets, *flags)
    done = trajsim(*shlex.split(refused.err.splitlines()[-1])[1:]).json
    assert [target["target"] for target in done["targets"]] == [0.75]
    assert done["account"]["passed_over"][0]["example"] == "'Size'"


@pytest.mark.slow
def test_any_name_survives_new_tune_and_claims():
    names = ["OpenHands - Sonnet", "sizes", "shared", "effects", "retry", "a+b", "x under y", "*"]
    rates = dict(zip(names, range(90, 10, -10), strict=True))
    rows = "".join(f"{name},{g},500,{rate}%\n" for name, rate in rates.items() for g in "xy")
    sim.new("mine", table=table(f"model,domain,n,success\n{rows}"))
    path = Path("prereg/mine.toml")
    families = list(tomllib.loads(path.read_text())["families"])
    assert families == [name.replace("shared", "shared (model)") for name in names]
    with path.open("a") as plan:
        for at, (better, worse) in enumerate(itertools.pairwise(families)):
            lead = f'measurement = "{better}.success - {worse}.success"'
            plan.write(
                f'\n[[claims]]\nid = "C{at}"\ntext = "It leads."\nrole = "fitted"\nconditions = ['
                f'{{ {lead}, comparison = ">", threshold = 0.02 }}, '
                f'{{ {lead}, comparison = "<", threshold = 0.18 }}]\n'
            )
    sim.tune("mine", adopt=True)
    assert list(sim.run("mine", seed=9).claims.verdict) == ["pass"] * 7
