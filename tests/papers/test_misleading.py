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
