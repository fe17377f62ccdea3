"""Chapters 1 to 3: the multiplication, clustered failures and K_eff.

`found` is the result of `numbers`. A sentence about the reader's numbers is chosen by the figures
that its table shows, so it holds at the extremes too.
"""

import math
from collections.abc import Mapping
from typing import Any

from sim.output.document import Table
from sim.teaching.model import perfect
from sim.teaching.numbers import CLUSTERED, OPENS_AT_DEFAULTS, PASS_RATE, RUBRICS
from sim.teaching.paper import Group
from sim.teaching.parts import (
    Chapter,
    Explorer,
    Question,
    Text,
    as_given,
    fixed,
    given_rate,
    per_hundred,
    rate,
)

_DINNER = (
    ("A table is booked", "pass"),
    ("It is for Friday", "pass"),
    ("It is for 7 pm", "pass"),
    ("It seats five", "fail"),
    ("The dinner is in the calendar", "pass"),
    ("The team has an email about it", "pass"),
)
_WORKED_STEPS = 8


def one_task(found: Mapping[str, Any]) -> Chapter:
    q, rubrics = found["pass_rate"], found["rubrics"]
    return Chapter(
        "One task and its rubrics",
        [
            "An agent is an AI program that does jobs on a computer by using apps, such as a "
            "calendar or email. A benchmark tests it on a fixed set of jobs, called tasks. Here is "
            "an invented task: “Book a table for five on Friday at 7 pm, put it in my calendar, "
            "and email the team.”",
            "The work is marked against a checklist. Each item on the list is called a rubric, and "
            "it either passes or fails. This time the agent booked for four:",
            Table(("Rubric", "Result"), _DINNER),
            "There are two ways to report this. The score is the fraction of rubrics that pass: 5 "
            "of 6, or 83%. A task is perfect only if every rubric passes, and this one is not. A "
            "benchmark reports the average score, and the perfect rate: the fraction of its tasks "
            "that are perfect.",
            "The agent's pass rate is its chance of passing any one rubric, so over many tasks it "
            "equals the score. Rubrics are independent if, like coin tosses, the result of one "
            "tells you nothing about the next.",
        ],
        Question(
            "An agent has a pass rate of 95%. Each task has 20 independent rubrics. What "
            "percentage of its tasks are perfect?",
            ("About 95%", "About 70%", "About 35%", "About 5%"),
            2,
            f"Only {rate(perfect(0.95, 20))} are perfect, because every task has 20 chances to go "
            "wrong.",
        ),
        [*_multiplication(q, rubrics), *_longer_lists(found)],
        Explorer(
            "Add rubrics, and watch the stars.",
            {"pass_rate": q, "rubrics": rubrics},
            ("score", "perfect"),
            ("tasks", "by_rubrics"),
            question={"pass_rate": 0.95, "rubrics": 20},
        ),
    )


def _multiplication(q: float, rubrics: float) -> list[Text]:
    """Follow 100 tasks through their rubrics, and then name the formula."""
    whole = math.floor(rubrics)
    noun = "rubric" if rubrics == 1 else "rubrics"
    steps = (
        f"The chances multiply. Take an example: a pass rate of {given_rate(q)}, and "
        f"{as_given(rubrics)} {noun} in each task. Start with 100 tasks. On average, "
        f"{as_given(100 * q)} of them pass the first rubric."
    )
    if whole >= 2:
        steps += (
            f" Then {given_rate(q)} of those pass the second, which leaves {per_hundred(q**2)}."
        )
    steps += f" Each rubric multiplies the number left by {as_given(q)}:"

    rows = [
        (f"Rubric {count}", f"× {as_given(q)}", per_hundred(q**count))
        for count in range(1, whole + 1)
    ]
    if whole > _WORKED_STEPS:
        rows = [*rows[:3], ("…", "…", "…"), rows[-1]]

    blocks: list[Text] = [
        steps,
        Table(("After", "Step", "Tasks with no failure"), [("The start", "", "100.0"), *rows]),
        "Write q for the pass rate, and K for the number of rubrics. Multiplying by q for each of "
        "K rubrics gives q to the power K:",
        f"perfect rate = q^K = {as_given(q)}^{as_given(rubrics)} = {rate(perfect(q, rubrics))}",
    ]
    if rubrics != whole:
        blocks.append(
            f"No task has {as_given(rubrics)} rubrics. That is an average, so the formula gives a "
            f"rate between those for {whole} and {whole + 1}."
        )
    return blocks


def _longer_lists(found: Mapping[str, Any]) -> list[Text]:
    q = found["pass_rate"]
    rows = [(as_given(r["rubrics"]), rate(q), rate(r["perfect"])) for r in found["by_rubrics"]]
    if _all_equal([row[-1] for row in rows]):
        trend = f"At a pass rate of {given_rate(q)} these lists show no gap:"
    else:
        trend = "One rubric has no penalty, and a longer list has a larger one:"
    return [
        "The gap between the score and the perfect rate is called the conjunction penalty. (A "
        f"conjunction is an “and”: this rubric and that one and the next must pass.) {trend}",
        Table(("Rubrics", "Score", "Perfect"), rows),
    ]


def _all_equal(cells: list[str]) -> bool:
    """A rate too small to show counts as equal to zero."""
    return len({cell.replace("<0.1", "0.0") for cell in cells}) == 1


def clustering(found: Mapping[str, Any]) -> Chapter:
    q, rubrics = found["pass_rate"], found["rubrics"]
    rates = [rate(row["perfect"]) for row in found["by_correlation"]]
    if not _all_equal(rates):
        trend = (
            f"The score stays at {rate(q)}, while the perfect rate rises from {rates[0]} to "
            f"{rates[-1]}. The same number of failures land on fewer tasks, so more tasks "
            "have none."
        )
    elif rubrics == 1:
        trend = "The rows are equal, because a task with one rubric has no failures to cluster."
    elif q == 0:
        trend = "The rows are equal, because every rubric fails."
    elif q == 1:
        trend = "The rows are equal, because no rubric fails."
    else:
        trend = "With these numbers, the rows differ too little to show."
    opening = {"pass_rate": q, "rubrics": rubrics, "correlation": CLUSTERED}
    if _all_equal(rates):
        opening |= {"pass_rate": PASS_RATE, "rubrics": RUBRICS}
    correlations = [as_given(row["correlation"]) for row in found["by_correlation"]]
    return Chapter(
        "When failures come together",
        [
            "Real rubrics are seldom independent. An agent that never finds the restaurant's "
            "booking form fails four of the dinner's rubrics at once. Failures that come together "
            "in a task are called clustered."
        ],
        Question(
            "Two agents both score 80%, on tasks with 8 rubrics. One's failures are independent, "
            "and the other's are clustered. Which has more perfect tasks?",
            ("The independent one", "The clustered one", "They have the same number"),
            1,
            f"Independent failures leave {rate(perfect(0.8, 8))} of the tasks perfect. Moderately "
            f"clustered ones leave {rate(perfect(0.8, 8, 0.5))}. A second failure in a task that "
            "is already spoiled costs no perfect task.",
        ),
        [
            "Correlation measures how strongly failures cluster. At 0 the rubrics are independent. "
            "At 1 a task passes or fails whole, so the perfect rate equals the score. The answer "
            f"above used 0.5. Here is our example, with q = {as_given(q)} and "
            f"K = {as_given(rubrics)}:",
            Table(
                ("Correlation", "Score", "Perfect"),
                [(value, rate(q), shown) for value, shown in zip(correlations, rates, strict=True)],
            ),
            trend,
        ],
        Explorer(
            "Move the correlation down to 0, and then up to 1. The number of dark cells stays the "
            "same: watch where they go.",
            opening,
            ("score", "perfect", "independent"),
            ("tasks", "by_rubrics"),
            question={"pass_rate": 0.8, "rubrics": 8, "correlation": 0.5},
            note=OPENS_AT_DEFAULTS if _all_equal(rates) else "",
        ),
    )


def effective_rubrics(found: Mapping[str, Any], one: Group) -> Chapter:
    score, reported = one.score.value, one.perfect.value
    slider_score, slider_rubrics = round(score, 2), round(one.rubrics)
    return Chapter(
        "How many rubrics does a task act like?",
        [
            "A paper often gives only the score and the perfect rate. From these you can work "
            "backwards, and ask how many independent rubrics would give that perfect rate at that "
            "score. The answer is called the effective number of rubrics, or K_eff."
        ],
        Question(
            f"MyPCBench is a real benchmark. Its tasks that use one app have about "
            f"{one.rubrics:.0f} rubrics each. On them, an agent scored {given_rate(score)} and had "
            f"a perfect rate of {given_rate(reported)}. What is its K_eff?",
            ("About 3", "About 6", "About 12"),
            0,
            f"Three independent rubrics would give {score}^3 = {rate(score**3)}, which is close to "
            f"{given_rate(reported)}. Had the tasks' real rubrics been independent, only "
            f"{rate(one.independent_perfect)} would have been perfect.",
        ),
        [
            "To get K_eff exactly, solve q^K = perfect rate for K. That takes the logarithm, which "
            "is the ln key on a calculator:",
            "K_eff = ln(perfect rate) / ln(score) = "
            f"ln({reported}) / ln({score}) = {fixed(one.k_eff, 2)}",
            f"That is well below the {one.rubrics:.1f} rubrics that these tasks have on average, "
            "so this agent's failures cluster. K_eff does not say why. Hard tasks, an early "
            "mistake and a fault in the marking all look alike.",
            *_k_eff_of_the_example(found),
        ],
        Explorer(
            "The ring is the real agent. Raise the correlation until the solid line meets it.",
            {"pass_rate": slider_score, "rubrics": slider_rubrics, "correlation": 0},
            ("score", "perfect", "k_eff"),
            ("by_rubrics_with_paper",),
            note=f"The sliders round the score to {slider_score:.0%}, and give every task "
            f"{slider_rubrics} rubrics. So independent rubrics give "
            f"{rate(perfect(slider_score, slider_rubrics))} here, and not the "
            f"{rate(one.independent_perfect)} of the real tasks, which have {one.rubrics:.1f} on "
            "average.",
        ),
    )


def _k_eff_of_the_example(found: Mapping[str, Any]) -> list[Text]:
    rows, rubrics = found["by_correlation"], found["rubrics"]
    if any(math.isnan(row["k_eff"]) for row in rows):
        return [
            "K_eff needs some failures and some perfect tasks. At our example's pass rate of "
            f"{given_rate(found['pass_rate'])}, it can't be worked out."
        ]
    if rubrics == 1:
        return ["Our example has one rubric in each task, so its K_eff is 1 at any correlation."]
    return [
        f"In our example, K_eff runs from K = {as_given(rubrics)} for independent rubrics to 1 for "
        "tasks that pass or fail whole:",
        Table(
            ("Correlation", "Perfect", "K_eff"),
            [(as_given(r["correlation"]), rate(r["perfect"]), fixed(r["k_eff"], 2)) for r in rows],
        ),
    ]
