"""The lesson's closed forms and words. test_lesson_page.py drives its page."""

import io
import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import betabinom, binom
from studykit import public_data, trajsim

import sim
from sim.output.document import Table
from sim.teaching import model, paper
from sim.worlds.rubric import Rubric

quick = settings(derandomize=True, deadline=None, max_examples=60)
RATES, COUNTS = st.integers(1, 99).map(lambda n: n / 100), st.integers(1, 20)


@quick
@given(RATES, COUNTS, RATES)
def test_the_closed_forms_are_scipys_beta_binomial(score, rubrics, correlation):
    s = 1 / correlation - 1
    expected = betabinom.pmf(range(rubrics + 1), rubrics, (1 - score) * s, score * s)
    assert model.failure_chances([score], rubrics, correlation)[0] == pytest.approx(expected)
    assert model.perfect(score, rubrics, correlation) == pytest.approx(expected[0])


def test_the_ends_of_correlation_are_independence_and_all_or_nothing():
    assert model.failure_chances([0.8], 5, 0)[0] == pytest.approx(binom.pmf(range(6), 5, 0.2))
    assert model.failure_chances([0.8], 3, 1)[0] == pytest.approx([0.8, 0, 0, 0.2])
    both = model.perfect(0.8, 2, 0.3)
    assert (both - 0.8**2) / (0.8 * 0.2) == pytest.approx(0.3)


@pytest.mark.parametrize("rubrics", [1, 2, 6, 13, 20])
def test_a_grid_holds_the_score_still_and_shows_the_perfect_rate(rubrics):
    percent = np.arange(101)
    for tenths in range(11):
        chances = model.failure_chances(percent / 100, rubrics, tenths / 10)
        failing_at_least = model.typical_counts(chances, 100)
        assert (failing_at_least.sum(axis=1) == rubrics * (100 - percent)).all()
        assert failing_at_least.min() >= 0 and (np.diff(failing_at_least) <= 0).all()
        assert abs(100 - failing_at_least[:, 0] - 100 * chances[:, 0]).max() <= 0.5 + 1e-6
    assert (failing_at_least == (100 - percent)[:, None]).all()  # whole tasks, at correlation 1


def test_stress_is_the_simulators():
    off = dict.fromkeys(["correlation", "skip", "stop", "stop_per_app", "abandon", "shortcut"], 0)
    world = Rubric.build(off | {"hallucinate": 0, "partial": 0, "slip": 0.13, "stress": 0.02})
    n = 200_000
    for row in sim.teach(0.87, 6)["falloff"]:
        tally = world.replace(shape=f"{row['apps']}x6").tally(n, 1)
        expected = row["independent_perfect"]
        error = math.sqrt(expected * (1 - expected) / n)
        assert tally["perfect"] == pytest.approx(expected, abs=4 * error)


def test_the_json_is_for_the_readers_numbers():
    found = trajsim("teach", "--pass-rate", "87.4%", "--rubrics", 6.5, "--json").json
    assert (found["pass_rate"], round(found["independent_perfect"], 3)) == (0.874, 0.417)
    assert [found["by_correlation"][end]["k_eff"] for end in (0, -1)] == pytest.approx([6.5, 1])


def test_the_lesson_gives_the_papers_arithmetic_and_fits_the_terminal():
    text = trajsim("teach", "--pass-rate", 0.9, "--rubrics", 8).out
    assert max(map(len, text.splitlines())) <= 80
    words = " ".join(text.split())
    for phrase in (
        "90 of them pass the first rubric. Then 90% of those pass the second, which leaves 81.0",
        "0.9^8 = 43.0%",
        "K_eff 3.09 2.64",
        "drop ratio is 1.54",
        "would give 1.72 if every task had the average number, and 2.32",
        "off by 1.1",
        "their independent range ends at 9%, and it got 36%",
        "On what percentage of the tasks",
        "0.42^4 = 3.1%",
    ):
        assert phrase in words


def sentences(blocks):
    return " ".join(block for block in blocks if isinstance(block, str))


def column(blocks, header):
    """A column of percentages, as the reader sees them. "<0.1%" reads as 0."""
    found = next(b for b in blocks if isinstance(b, Table) and header in b.header)
    cells = [row[found.header.index(header)] for row in found.rows]
    return [0 if "<" in cell else float(cell.strip(">%")) for cell in cells]


@pytest.mark.parametrize(
    ("term", "explanation"),
    [
        ("agent", "An agent is an AI program"),
        ("apps?", "by using apps, such as"),
        ("benchmark", "A benchmark tests it"),
        ("rubrics?", "is called a rubric"),
        ("score", "The score is the fraction"),
        ("perfect", "A task is perfect only if"),
        ("pass rate", "pass rate is its chance"),
        ("independent(ly)?", "Rubrics are independent if"),
        ("q", "Write q for"),
        ("K", "K for the number of rubrics"),
        ("conjunction penalty", "is called the conjunction penalty"),
        ("cluster(ed|ing)?", "are called clustered"),
        ("correlation", "Correlation measures"),
        ("K_eff", "the effective number of rubrics, or K_eff"),
        ("drop ratio", "The drop ratio compares"),
        ("stress", "is called the stress"),
        ("interval", "is called a 95% interval"),
        ("trials?", "is called a trial"),
        (r"pass\^k", "pass^k: the chance"),
    ],
)
def test_a_term_first_appears_in_the_sentence_that_explains_it(default_text, term, explanation):
    uses = (line for line in default_text if re.search(rf"\b{term}\b", line, re.IGNORECASE))
    assert explanation in next(uses)


@pytest.fixture(scope="module")
def default_text():
    """Every sentence and table header of the chapters, in reading order."""
    lines = []
    for chapter in sim.teach()._chapters:
        question = chapter.question
        texts = [*chapter.setup, question.text, *question.choices, question.answer]
        for text in [*texts, *chapter.explanation, chapter.explorer.invitation]:
            lines += text.header if isinstance(text, Table) else text.split(". ")
    return lines


@pytest.mark.parametrize("pass_rate", [0, 1e-9, 0.01, 0.2, 0.5, 0.87, 0.999, 1 - 1e-9, 1])
@pytest.mark.parametrize("rubrics", [1, 1.5, 6, 100])
def test_the_sentences_follow_their_tables(pass_rate, rubrics):
    lesson = sim.teach(pass_rate, rubrics)
    assert lesson["independent_perfect"] == pass_rate**rubrics
    assert not re.search(r"\b(nan|inf|undefined|1 rubrics)\b|-0\.0", repr(lesson))
    first, second, third, fourth, fifth, _ = (c.explanation for c in lesson._chapters)

    if rubrics < 100:  # a long list's table leaves rows out
        left = column(first, "Tasks with no failure")
        expected = 100 * pass_rate ** np.arange(int(rubrics) + 1)
        assert left == pytest.approx(expected, abs=0.1001)
    assert ("pass the second" in sentences(first)) == (rubrics >= 2)
    by_rubrics = column(first, "Perfect")
    assert ("a longer list has a larger one" in sentences(first)) == (
        by_rubrics[-1] < by_rubrics[0]
    )

    by_correlation = column(second, "Perfect")
    rises = by_correlation[-1] > by_correlation[0]
    assert ("more tasks have none" in sentences(second)) == rises
    assert ("The rows" in sentences(second) or "the rows" in sentences(second)) != rises

    if "K_eff runs from" in sentences(third):
        effective = column(third, "K_eff")
        assert (effective[0], effective[-1]) == (rubrics, 1)
        assert effective == sorted(effective, reverse=True)

    score_drop = pass_rate - max(pass_rate - 0.2, 0)
    perfect_drop = pass_rate**rubrics - (pass_rate - score_drop) ** rubrics
    assert ("drops further than" in sentences(fourth)) == (perfect_drop > 1.005 * score_drop)
    assert ("drops less far than" in sentences(fourth)) == (perfect_drop < 0.995 * score_drop)
    assert ("no drop ratio" in sentences(fourth)) == (score_drop == 0)

    ranges, reading = fifth[-2:]
    verdicts = {row[-1] for row in ranges.rows}
    assert {word for word in ("apart", "overlap") if word in reading} == verdicts


def test_tau_benchs_points_are_those_of_its_trials():
    trials = pd.read_csv(public_data("taubench_airline_gpt4o.csv"))
    wins = trials.groupby("task_id")["reward"].sum().astype(int)
    rates = [np.mean([math.comb(n, k) / math.comb(4, k) for n in wins]) for k in (1, 2, 3, 4)]
    assert paper.TAU_BENCH[paper.TAU_EXAMPLE] == pytest.approx(rates, abs=0.0005)
    always, never = (wins == 4).sum(), (wins == 0).sum()
    claim = f"Of the {len(wins)} tasks, it solved {always} in every trial and {never} in none"
    assert claim in repr(sim.teach())


def test_ask_holds_each_answer_back_until_a_guess(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("maybe\n\n(C)\na\nq\n"))
    done = trajsim("teach", "--ask")
    seen = re.findall(r"Your guess|Right\.|Not quite\.|The answer is \(.\)", done.out)
    assert done.code == 0 and seen == [
        *["Your guess"] * 3,
        *["Right.", "The answer is (c)"],
        *["Your guess", "Not quite.", "The answer is (b)"],
        "Your guess",
    ]


def test_ask_stops_at_the_end_of_input_and_is_for_the_terminal_only(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    done = trajsim("teach", "--ask")
    assert done.code == 0 and "The answer is" not in done.out
    assert trajsim("teach", "--ask", "--json").code == 2


def test_a_lesson_saves_as_the_markdown_that_it_prints(tmp_path):
    lesson = sim.teach()
    lesson.write(tmp_path)
    saved = (tmp_path / "report.md").read_text("utf-8")
    assert (
        saved.replace("![penalty](penalty.png)\n\n", "") == repr(lesson) == lesson._repr_markdown_()
    )


def test_the_page_replaces_its_own_kind_only(tmp_path):
    path = tmp_path / "index.html"
    assert trajsim("teach", "--html", path).code == trajsim("teach", "--html", path).code == 0
    path.write_text("<p>my slides</p>")
    assert trajsim("teach", "--html", path).code == 2 and path.read_text() == "<p>my slides</p>"


def test_each_questions_right_choice_is_the_one_that_its_answer_gives():
    asked = [chapter.question for chapter in sim.teach()._chapters]
    assert [question.choices[question.right] for question in asked] == [
        f"About {5 * round(20 * 0.95**20)}%",
        "The clustered one" if betabinom.pmf(0, 8, 0.2, 0.8) > 0.8**8 else "The independent one",
        f"About {round(math.log(0.66, 0.874))}",
        f"About {round((0.87**6 - 0.67**6) / 0.2)}",
        f"About {10 * round(19.6 * binom.std(22, 8 / 22) / 22)} points",
        "About 20%",
    ]


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--pass-rate", "87", "such as 0.87"),
        ("--pass-rate", "nan", "from 0 to 1"),
        ("--pass-rate", "most", "most"),
        ("--rubrics", "0", "from 1 to 100"),
        ("--rubrics", "1e9", "from 1 to 100"),
    ],
)
def test_bad_numbers_are_refused(flag, value, message):
    done = trajsim("teach", flag, value)
    assert done.code == 2 and flag in done.err and message in done.err


def test_the_lesson_plots_the_penalty_for_the_readers_numbers():
    _, perfect = sim.teach(0.9, 4).plot().axes[0].lines
    assert perfect.get_ydata()[3] == pytest.approx(0.6561)
