import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paperkit import COMPANY, TAU, table
from studykit import trajsim

import sim
from sim.papers.table import read_paper
from sim.papers.tasks import kinds_of
from sim.studies.study import load

MARKDOWN = """## Table 2: results | main

| **Model** | **# Tasks** | **Success rate ↑** | **Score (%)** |
|:--|--:|:-:|--|
| [Sonnet](https://example.org) | 175 | **24.0%** | **34.4** |
| Flash* | 175 | 11.4 ± 2.4% | 19.0† |
| `GPT-4o` | 175 | 8.6%* | 16.7 (±2.1) |
| Llama-405b | 175 | _7.4%_ | 14.1 +/- 2 |

\\* with tools
"""
LATEX = r"""\begin{table}[t]
\caption{Results on A \& B.} % model & n
\begin{tabular}{@{}llrcccc@{}}
\toprule
\textbf{Model} & Domain & $n$ & pass\^{}1 & pass$^2$
  & pass\textasciicircum{}3 & pass$^{4}$ \\ \midrule
sonnet~\cite{a} & \multirow{2}{*}{airline} & 50 & \textbf{.460} & $.326_{\pm .05}$ & .263 & .225 \\
\texttt{gpt-4o} & & 50 & \underline{.420} & .273$^\dagger$ & .220
   & .200 \\[2pt]
\cmidrule(lr){1-7}
\rowcolor{gray!10} sonnet & \multirow{2}{*}{retail} & 115 & {\bf .692} & .576 & .509 & .462 \\
gpt-4o & & 115 & \textcolor{red}{.604} & .491 & .430 & .383
\end{tabular}
\end{table}
"""


def figures(text, **options):
    return {f.measurement: (f.value, f.n) for f in read_paper(table(text), **options).figures}


def plan(name="mine"):
    return tomllib.loads(Path(f"prereg/{name}.toml").read_text())


def test_tau_bench_becomes_a_plan_with_its_groups_and_trials():
    assert sim.new("mine", table=table(TAU)) == [Path("prereg/mine.toml"), Path(".gitattributes")]
    written = plan()
    assert written["sizes"] == {"tasks": 165, "trials": 4}
    assert written["shared"] == {"groups": {"airline": 50, "retail": 115}}
    assert written["same_tasks"] and list(written["families"]) == ["sonnet", "gpt-4o"]
    assert {"ability", "effects.retail", "shared.task_sd"} < set(written["tune"]["free"])
    assert figures(TAU)["gpt-4o.pass^3[retail]"] == (0.43, 115) and len(written["paper"]) == 16


def test_a_plan_states_the_rubrics_that_it_assumes():
    done = trajsim("new", "mine", "--table", table(COMPANY))
    assert "assumes 4" in done.err and "assumes 4" in plan()["about"]
    assert {"shared.fatal", "shared.length_power"} < set(plan()["tune"]["free"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", [TAU, "model,apps,n,perfect,score\na,all,90,40%,70%\na,1,30,60%,80%\na,7+,10,10%,50%\n"]
)
def test_a_plan_freezes_as_it_is_and_speaks_of_its_own_data(text):
    sim.new("mine", table=table(text))
    path = Path("prereg/mine.toml")
    head, mark, claim = path.read_text().partition("# [[claims]]")
    if text == TAU:
        path.write_text(head + (mark + claim).replace("\n# ", "\n", 4).removeprefix("# "))
    sim.register("mine")
    assert len(sim.freeze("mine").result.claims) == (text == TAU)
    assert sim.verify("mine")[0].ok
    for file in path, Path("outputs/mine/report.md"):
        assert "mypcbench" not in file.read_text().lower()


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (MARKDOWN, COMPANY),
        (LATEX, TAU),
        (f"```csv\n{TAU.replace('sonnet,retail', 'Sonnet.,retail')}```\n", TAU),
        ("Table 1. Results\n\n" + TAU.replace(",", ";").replace(".", "0,"), TAU),
        (TAU.replace("model,domain,n,pass^1", "Agent,Category,Tasks,Pass ^ 1"), TAU),
        (COMPANY.replace("%", "").replace("Success", "% Resolved"), COMPANY),
        (COMPANY.replace("24.0%", "**24.0%**").replace("Model", "**Model**"), COMPANY),
    ],
)
def test_a_table_as_people_type_it_reads_as_the_clean_one(typed, clean):
    assert figures(typed) == figures(clean)


def test_flags_give_what_a_table_lacks():
    text = "model,accuracy,cost\na,0.624,$3.10\n"
    assert figures(text, n=500, ignore=["Cost"]) == {"a.success": (0.624, 500)}
    assert figures("model,n,SR\na,9,50%\na*,9,40%\n").keys() == {"a.success", "a*.success"}
    assert figures("Agent,Model,n,SR\nx,a,9,50%\n,b,9,40%\n").keys() == {
        "x / a.success",
        "x / b.success",
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model,n,success\na,500,0.6", "--units"),
        ("model,n,pass^1,pass^2\na,50,40%,50%", "Is it pass@k?"),
        ("model,n,pass@1,pass@2\na,50,40%,30%", "Is it pass^k?"),
        ("model,n,success,pass^1\na,50,40%,30%", "should equal success"),
        ("model,n,success,accuracy\na,50,40%,40%", "two columns give success"),
        ("model,n,trials,pass^4\na,50,2,40%", "needs at least 4"),
        ("model,domain,n,success\na,x,50,40%\nb,,50,30%", "Name the group"),
        ("model,domain,n,success\na,all,50,40%\na,x,40,30%\na,y,40,30%", "don't add up"),
        ("model,apps,group,n,success\na,40-3,x,9,5%", "Write a bin"),
        ("measurement,value,n\nx,0.5,9", "tune --targets"),
        ("model,n,success\n" + "".join(f"m{i},9,5%\n" for i in range(201)), "limit of 200"),
    ],
)
def test_a_doubtful_table_is_refused_and_nothing_is_written(text, words):
    with pytest.raises(sim.InputError) as refusal:
        sim.new("mine", table=table(text + "\n"))
    assert words in str(refusal.value)
    assert not Path("prereg").exists()


@pytest.mark.parametrize(
    ("column", "bins", "labels"),
    [
        ("rubrics", ["1-2", "3 to 5", ">5"], ["rubrics 1-2", "rubrics 3-5", "rubrics 6+"]),
        ("length", ["<15", "15–60", "≥60"], ["length <15", "length 15-60", "length 60+"]),
        ("group", ["2024", '"a, b"', "Web"], ["group 2024", "group a, b", "Web"]),
    ],
)
def test_the_world_has_as_many_tasks_in_each_bin_as_the_table(column, bins, labels):
    counts = [17, 41, 8]
    rows = "".join(f"a,{label},{n},30%\n" for label, n in zip(bins, counts, strict=True))
    sim.new("mine", table=table(f"model,{column},n,success\n{rows}"))
    tasks = load("mine").families["a"].trajectories(66, 1)
    inside = [
        sim.model.bins.rows_in(tasks, sim.model.registry.parse_bin(label)) for label in labels
    ]
    assert [each.sum() for each in inside] == counts


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 300), min_size=3, max_size=3))
def test_tasks_that_no_bin_holds_fill_the_gap(counts):
    one, _, many = counts
    kinds = kinds_of({"": sum(counts), "1": one, "7+": many}, "table")
    apps = np.repeat([kind["apps"] for kind in kinds], [kind["count"] for kind in kinds])
    assert [(apps == 1).sum(), ((apps > 1) & (apps < 7)).sum(), (apps >= 7).sum()] == counts


def test_steps_and_budgets_free_the_pace():
    text = "model,budget,n,success,steps\na,15,300,20%,12.5\na,50,300,30%,27\n"
    sim.new("mine", table=table(text))
    assert plan()["sizes"]["tasks"] == 300
    assert {"pace", "pace_sd"} < set(plan()["tune"]["free"])
    assert plan()["paper"][1]["measurement"] == "a.steps[budget 15]"


def test_odd_names_stay_text():
    name = 'a.b "c" \\ [red]模型 # x'
    sim.new("mine", table=table('model,n,success\n"a.b ""c"" \\ [red]模型 # x",9,50%\nz,9,5%\n'))
    assert list(load("mine").families) == [name, "z"]


def test_tune_takes_the_same_table_or_says_how_to_start():
    sim.new("other")
    done = trajsim("tune", "other", "--targets", table(TAU))
    assert done.code == 2 and "trajsim new NAME --table table.csv" in " ".join(done.err.split())


def test_results_give_the_real_tasks_and_their_own_statistics():
    world = sim.world("benchmark").replace(groups="web:30 shell:20", task_sd=2)
    agents = {
        name: world.replace(ability=ability).trajectories(50, seed, trials=5, task_seed=1)
        for seed, (name, ability) in enumerate({"weak": 0, "strong": 2}.items())
    }
    for name, rows in agents.items():
        rows.to_frame()[["task", "trial", "group", "success"]].to_csv(f"{name}.csv", index=False)
    assert trajsim("new", "mine", "--results", "weak.csv", "strong.csv").code == 0
    written = plan()
    assert written["sizes"] == {"tasks": 50, "trials": 5}
    assert written["shared"]["groups"] == {"web": 30, "shell": 20}
    expected = {
        "strong.success[shell]": agents["strong"]["success[shell]"],
        "weak.pass^5": agents["weak"]["pass^5"],
        "weak.pass@5": agents["weak"]["pass@5"],
        "disagreement": sim.Trajectories.combine(agents)["disagreement"],
    }
    found = {figure["measurement"]: figure["value"] for figure in written["paper"]}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_results_with_rubrics_give_their_counts_and_weights():
    shape = [{"count": 20, "weights": [1, 3]}, {"count": 25, "rubrics": 5}]
    rows = sim.world("benchmark").replace(shape=shape, ability=1).trajectories(45, 1)
    sim.new("mine", results=rows)
    assert plan()["shared"]["shape"] == [
        {"count": 20, "rubrics": 2, "weights": "1/3"},
        {"count": 25, "rubrics": 5, "weights": "1/1/1/1/1"},
    ]
    found = {figure["measurement"]: figure["value"] for figure in plan()["paper"]}
    assert found["agent.score[rubrics 5+]"] == pytest.approx(rows["score[rubrics 5]"], abs=1e-5)


def test_cells_that_only_spaces_separate_are_refused_for_that_reason(tmp_path):
    path = tmp_path / "table.txt"
    path.write_text("A benchmark, 175 tasks\nModel Success Score\nSonnet 24.0% 34.4%\n")
    with pytest.raises(sim.InputError, match="only spaces separate the cells"):
        read_paper(path, n=175)
