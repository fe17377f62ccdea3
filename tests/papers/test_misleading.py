"""Tables that look like something they are not. Every figure here is made up."""

import shlex
import tomllib
from pathlib import Path

import pytest
from paperkit import table
from studykit import trajsim


def new(text, flags="--n 200"):
    return trajsim("new", "mine", "--table", table(text + "\n", "table.txt"), *shlex.split(flags))


def planned():
    paper = tomllib.loads(Path("prereg/mine.toml").read_text())["paper"]
    return "; ".join(f"{own['measurement']} {own['value']:g} of {own['n']}" for own in paper)


def said(done):
    return " ".join(f"{done.out} {done.err}".split())


def refused_outright(done, words):
    return done.code == 2 and words in said(done) and "This command" not in done.err


def latex(cell, preamble=""):
    return rf"{preamble}\begin{{tabular}}{{lc}} Model & SR \\ owl & {cell} \end{{tabular}}"


def html(cell):
    return f"<table><tr><th>Model<th>SR<tr><td>owl<td>{cell}</table>"


@pytest.mark.parametrize(
    "text",
    [
        latex(r"\res{9}{2}", r"\newcommand{\res}[2]{#1$\pm$#2}"),
        latex(r"\res{\textbf{9.0}}{1.3}", r"\newcommand{\res}[2]{$#1_{\pm #2}$}"),
        latex(r"\textbf{\res{9}{2}}", r"\newcommand\res[2]{#1{\tiny#2}}"),
        latex(r"\heat{35}{9}", r"\newcommand*{\heat}[2]{\cellcolor{red!#1}#2}"),
        latex(r"\heat{35}9", r"\newcommand{\heat}[1]{\cellcolor{red!#1}}"),
        latex(r"\meanstd{9.0}{0.2}"),
        latex(r"9\std{2}"),
        latex(r"\sout{33.0} 9.0"),
        html("<del>33.0</del> 9.0"),
        html("<s><b>33.0</b></s> 9.0"),
        html("9<span class=note>1</span>"),
        html("<span>0</span><span>9</span>"),
        "|Model|SR|\n|-|-|\n|owl|~~33.0~~ 9.0|\n|wren|<del>5.0</del>|",
    ],
)
def test_only_the_figure_that_a_reader_sees_is_read(text):
    new(text)
    assert planned() == "owl.success 0.09 of 200"


@pytest.mark.parametrize(
    "text",
    [
        latex(r"\res{9}{2}"),
        latex(r"\res{0.41}{0.02}"),
        latex(r"\res{2}9"),
        latex(r"\res{9}{2}", r"\newcommand{\res}[2]{\res{#1}{#2}\res{#1}{#2}}"),
    ],
)
def test_a_macro_over_two_numbers_needs_its_definition(text):
    assert refused_outright(new(text), r"the macro \res has two numbers")


def test_a_macro_may_span_columns():
    new(
        r"\newcommand{\span}[2]{\multicolumn{#1}{c}{#2}}\begin{tabular}{lcc}"
        r"& \span{2}{SR} \\ Model & x & y \\ owl & 9.0 & 5.0 \end{tabular}",
        "--n x=40 --n y=60",
    )
    assert planned() == "owl.success[x] 0.09 of 40; owl.success[y] 0.05 of 60"


@pytest.mark.parametrize(
    ("cells", "tokens"),
    [("61,5;12.345", 12345), ("61,5;1.234,5", 1234.5), ("61,5;12.5", 12.5), ("61.5;1.250", 1.25)],
)
def test_points_mark_thousands_beside_decimal_commas(cells, tokens):
    new(f"Model;Success;Tokens\nowl;{cells}")
    assert planned() == f"owl.success 0.615 of 200; owl.tokens {tokens} of 200"


READ = {
    "samples": (
        "Model,Pass@1 (n=16),Pass@8 (n=16)\nowl,41.0,60.0",
        "owl.pass@1 0.41 of 200; owl.pass@8 0.6 of 200",
    ),
    "seeds": ("Model,Success (N=5 seeds)\nowl,41.0", "owl.success 0.41 of 200"),
    "runs": ('Model,"SR (%, n=30 independent runs)"\nowl,41.0', "owl.success 0.41 of 200"),
    "samples by name": ("Model,SR (n=16 samples)\nowl,41.0", "owl.success 0.41 of 200"),
    "a bare n": ("Model,SR (n=5)\nowl,41.0", "owl.success 0.41 of 200"),
    "a cost for many tasks": (
        "Model,SR,Cost per 1000 tasks\nowl,41.0,250",
        "owl.success 0.41 of 200; owl.cost 0.25 of 200",
    ),
    "a count over a cost": (
        "Model,SR,Avg. cost (n=41)\nowl,41.0,2.5",
        "owl.success 0.41 of 200; owl.cost 2.5 of 200",
    ),
    "a cost per 100 tasks, down the side": (
        "Metric,owl\nSR,41.0\nCost ($/100 tasks),45",
        "owl.success 0.41 of 200; owl.cost 0.45 of 200",
    ),
}
PASSED_OVER = {
    "gains": ("Model,SR\nowl,41.0\n+ tools,+4.0\n+ memory,↑7.5", "2 rows (a difference"),
    "a named difference": ("Model,SR\nowl,41.0\nRel. improvement,24.4%", "(a difference"),
    "a difference in a symbol": ("Model,SR\nowl,41.0\nΔ,-2.0", "(a difference"),
    "a column of gains": ("Model,SR,vs. base\nowl,41.0,+4.0", "1 column (a difference"),
    "pairs beside a rate": ("Model,SR,Acc (val/test)\nowl,41.0,72/80", "two figures in a cell"),
}


@pytest.mark.parametrize(("text", "figures"), READ.values(), ids=READ)
def test_a_count_in_a_title_need_not_be_of_the_tasks(text, figures):
    asked = new(text, "")
    assert asked.code == 2 and asked.err.rstrip().endswith("--n N")
    new(text)
    assert planned() == figures


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("Model,SR (n=50)\nowl,40.0", "owl.success 0.4 of 50"),
        ("Model,Pass@1 (n=500)\nowl,40.0", "owl.pass@1 0.4 of 500"),
        ("Model,Pass@1 (50 tasks)\nowl,40.0", "owl.pass@1 0.4 of 50"),
        ("Model,x pass^4 (n=50)\nowl,40.0", "owl.pass^4 0.4 of 50"),
        (
            "Model,x pass@2 (n=50),y pass@2 (n=20)\nowl,40.0,5.0",
            "owl.pass@2[x] 0.4 of 50; owl.pass@2[y] 0.05 of 20",
        ),
        ("Model,SR / 50 tasks\nowl,40.0", "owl.success 0.4 of 50"),
        ("Model,Solved/total\nowl,20/50", "owl.success 0.4 of 50"),
    ],
)
def test_a_count_that_is_of_the_tasks_gives_them(text, figures):
    new(text, "")
    assert planned() == figures


@pytest.mark.parametrize(("text", "reason"), PASSED_OVER.values(), ids=PASSED_OVER)
def test_what_is_no_rate_is_passed_over_with_its_reason(text, reason):
    assert reason in said(new(text)) and planned() == "owl.success 0.41 of 200"


def test_a_table_of_gains_alone_is_refused():
    assert refused_outright(new("Model,SR\nowl,+4.0\nwren,+2.0"), "all differences")


def test_a_zero_beside_a_gain_is_a_difference():
    new("Model,x,y\nowl,41.0,0.0\n+ tools,+4.0,0.0", "--n x=100 --n y=50")
    assert planned() == "owl.success[x] 0.41 of 100; owl.success[y] 0 of 50"


def test_an_average_is_passed_over_wherever_it_stands():
    new("Model,SR\nowl,61.0\nSelf-Improvement,71.0\nAverage,66.0\nAverage human,92.0")
    assert planned() == (
        "owl.success 0.61 of 200; Self-Improvement.success 0.71 of 200; "
        "Average human.success 0.92 of 200"
    )


@pytest.mark.parametrize("flags", ["", "--n 200"])
@pytest.mark.parametrize(
    "text",
    [
        "Model,Success rate (seen/unseen)\nowl,72/80\nwren,54/60",
        "Model,SR / PR\nowl,41 / 61\nwren,31 / 61",
        "Model,SR\nowl,72/80\nwren,60/54",
        "Model,SR (val/test)\nowl,41.5/44.0",
        "Model,SR (val/test),Steps\nowl,41.5/44.0,12.1",
        "Metric,owl\nSR (val/test),41/61",
    ],
)
def test_two_rates_in_a_cell_are_refused_with_no_command(text, flags):
    assert refused_outright(new(text, flags), "one figure in a cell")


def test_n_is_not_withdrawn_for_cells_that_may_be_two_rates():
    assert refused_outright(new("Model,SR\nowl,41/61\nwren,31/50"), "If they are two rates")


@pytest.mark.parametrize("rate", ["Success", "Shop"])
def test_steps_over_groups_are_steps(rate):
    group = "" if rate == "Success" else "Shop / "
    new(
        f"Model,{rate},,Steps,\n,x,y,x,y\nowl,41.0,22,10.2,20.1",
        f"--n '{group}x=100' --n '{group}y=100'",
    )
    assert f"owl.success[{group}y] 0.22 of 100" in planned()
    assert group or "owl.steps[y] 20.1 of 100" in planned()


SUGGESTED = {
    "failures": ("Model,Unresolved (%)\nowl,60.0", "owl.success 0.4 of 200"),
    "a negation": ("Model,Not solved (%)\nowl,60.0", "owl.success 0.4 of 200"),
    "allowances": (
        "Model,1k tokens,4k tokens\nowl,21.0,31.0",
        "owl / 1k tokens.success 0.21 of 200; owl / 4k tokens.success 0.31 of 200",
    ),
    "models": (
        "Method,GPT-4o,Qwen3\nowl,40.0,42.0",
        "owl / GPT-4o.success 0.4 of 200; owl / Qwen3.success 0.42 of 200",
    ),
    "runs": ("Model,Run 1,Run 2,Mean\nowl,40.0,44.0,42.0", "owl.success 0.42 of 200"),
}


@pytest.mark.parametrize(("text", "figures"), SUGGESTED.values(), ids=SUGGESTED)
def test_the_suggested_command_keeps_the_tasks_and_the_meaning(text, figures):
    done = trajsim(*shlex.split(new(text).err.splitlines()[-1])[1:])
    assert "200 tasks" in said(done) and planned() == figures


def test_all_the_tasks_are_not_suggested_for_each_group():
    assert new("Model,x,y\nowl,40.0,42.0").err.rstrip().endswith("--n x=N --n y=N")


def test_an_unknown_rate_is_not_suggested_as_success():
    assert refused_outright(new("Model,Refusal rate\nowl,6.0"), "no known statistic")


def test_a_name_in_the_middle_of_its_block_covers_it():
    done = new("Model,Method,SR\n,a,20\nowl,b,25\n,c,30\n,a,10\nwren,b,15")
    assert "cover its block" in said(done)
    assert planned() == (
        "owl / a.success 0.2 of 200; owl / b.success 0.25 of 200; owl / c.success 0.3 of 200; "
        "wren / a.success 0.1 of 200; wren / b.success 0.15 of 200"
    )


def test_blocks_that_nothing_marks_are_refused():
    text = "Model,Method,SR\n,a,20\nowl,b,25\n,c,30\n,d,10\nwren,e,15\n,f,18"
    assert refused_outright(new(text), "first row of its block")


def test_a_baseline_without_a_name_may_stand_over_blocks():
    new("Model,Method,SR\n,Random,2\nowl,a,25\n,b,30\nwren,a,15\n,b,18")
    assert planned().startswith("Random.success 0.02 of 200; owl / a.success 0.25 of 200; owl / b")


def test_heading_rows_that_name_statistics_are_not_passed_over():
    rows = "|Model|Success|Cost|\n|-|-|-|\n|Pass@1|||\n|owl|41.0|2|\n|Pass@5|||\n|jay|61.0|9|"
    assert refused_outright(new(rows), "heading rows and the titles")
    assert new(rows, "--n 200 --ignore Cost").code == 0
    assert planned() == "owl.pass@1 0.41 of 200; jay.pass@5 0.61 of 200"
