"""Chapters 4 to 6, which read real results: more apps, few tasks, and repeated trials."""

import math
from collections.abc import Mapping
from typing import Any

from sim.output.document import Table
from sim.stats import wilson
from sim.stats.conjunction import k_eff
from sim.teaching.model import perfect, stressed
from sim.teaching.numbers import (
    CLUSTERED,
    MANY_APPS,
    OPENS_AT_DEFAULTS,
    PASS_RATE,
    RUBRICS,
    STRESS,
    usual_range,
)
from sim.teaching.paper import AIRLINE_TASKS, TAU_BENCH, TAU_EXAMPLE, Group
from sim.teaching.parts import Chapter, Explorer, Question, Text, fixed, given_rate, rate

_OPENING_STRESS = 0.005
_CLEAR_EFFECT = 1.5
"""Points of perfect rate that a point of score must cost where the stress slider opens."""


def falloff(found: Mapping[str, Any], everything: Group, one: Group, many: Group) -> Chapter:
    high, low = PASS_RATE, stressed(PASS_RATE, STRESS, MANY_APPS)
    before, after = perfect(high, RUBRICS), perfect(low, RUBRICS)
    return Chapter(
        "Tasks that use more apps",
        [
            "The dinner task used three apps. Agents tend to do worse on tasks that use more. When "
            "the score drops, the perfect rate drops too. The drop ratio compares the two: it is "
            "the drop in the perfect rate divided by the drop in the score. Both are counted in "
            "points, so from 50% to 40% is a drop of 10 points."
        ],
        Question(
            f"From tasks with one app to tasks with {MANY_APPS}, an agent's score drops from "
            f"{high:.0%} to {low:.0%}. Every task has {RUBRICS} independent rubrics. What is the "
            "drop ratio?",
            ("About 1", "About 2", f"About {RUBRICS}"),
            1,
            f"The score drops {100 * (high - low):.0f} points. The perfect rate goes from "
            f"{rate(before)} to {rate(after)}, a drop of about {100 * (before - after):.0f}. So "
            f"the ratio is {fixed((before - after) / (high - low), 2)}.",
        ),
        [_floor(), *_falloff_of_the_example(found), *_falloff_of_the_paper(everything, one, many)],
        _explorer_of_stress(found["pass_rate"], found["rubrics"]),
    )


def _explorer_of_stress(pass_rate: float, rubrics: float) -> Explorer:
    """It opens at the reader's numbers, unless the perfect rate is already near its floor there."""
    score = stressed(pass_rate, _OPENING_STRESS, MANY_APPS)
    is_hidden = rubrics * score ** (rubrics - 1) < _CLEAR_EFFECT
    if is_hidden:
        pass_rate, rubrics = PASS_RATE, RUBRICS
    return Explorer(
        "Raise the stress. At first the perfect rate drops faster than the score, but each notch "
        "costs it less than the last.",
        {"pass_rate": pass_rate, "rubrics": rubrics, "correlation": 0, "stress": _OPENING_STRESS},
        ("score_drop", "perfect_drop", "drop_ratio", "next_notch"),
        ("by_apps", "by_score"),
        question={"pass_rate": PASS_RATE, "rubrics": RUBRICS, "correlation": 0, "stress": STRESS},
        note=OPENS_AT_DEFAULTS if is_hidden else "",
    )


def _floor() -> str:
    rates = [100 * perfect(PASS_RATE - lost, RUBRICS) for lost in (0, 0.1, 0.2, 0.3)]
    first, second, third = (rates[step] - rates[step + 1] for step in range(3))
    return (
        f"It is tempting to expect {RUBRICS}, since each rubric gets worse. But that holds only "
        "near a score of 100%. The perfect rate has a floor at zero, and the nearer it gets, the "
        f"less it has to lose. Starting from {PASS_RATE:.0%}, the first 10 points of score cost it "
        f"{first:.0f} points. The next 10 cost it {second:.0f}, and the next 10 only {third:.0f}."
    )


def _falloff_of_the_example(found: Mapping[str, Any]) -> list[Text]:
    ratios = {kind: fixed(ratio, 2) for kind, ratio in found["drop_ratio"].items()}
    if found["pass_rate"] == 0:
        reading = "The score starts at zero and cannot drop, so there is no drop ratio."
    else:
        if float(ratios["independent"]) > 1:
            comparison = "further than"
        elif float(ratios["independent"]) < 1:
            comparison = "less far than"
        else:
            comparison = "as far as"
        reading = (
            f"With independent rubrics the drop ratio is {ratios['independent']}: the perfect rate "
            f"drops {comparison} the score. With clustered ones it is {ratios['clustered']}."
        )
    columns = ("score", "independent_perfect", "clustered_perfect")
    return [
        "Suppose that each extra app takes the same number of points off the pass rate. That "
        f"number is called the stress. With a stress of {100 * STRESS:g} points, a task with three "
        f"apps has two extra, so its pass rate is {200 * STRESS:g} points lower (but never below "
        f"zero). Here is our example with that stress. Clustered means a correlation of "
        f"{CLUSTERED}.",
        Table(
            ("Apps", "Score", "Perfect, independent", "Perfect, clustered"),
            [(row["apps"], *(rate(row[key]) for key in columns)) for row in found["falloff"]],
        ),
        reading,
    ]


def _falloff_of_the_paper(everything: Group, one: Group, many: Group) -> list[Text]:
    high, low = one.score.value, many.score.value
    average = round(everything.rubrics, 1)
    same_counts = (high**average - low**average) / (high - low)
    own_counts = (one.independent_perfect - many.independent_perfect) / (high - low)
    rows = [
        ("Rubrics, on average", *(f"{group.rubrics:.1f}" for group in (one, many))),
        ("Score", *(given_rate(group.score.value) for group in (one, many))),
        ("Perfect", *(given_rate(group.perfect.value) for group in (one, many))),
        ("Perfect if independent", *(rate(group.independent_perfect) for group in (one, many))),
        ("K_eff", *(fixed(group.k_eff, 2) for group in (one, many))),
    ]
    return [
        "Here is the real agent on MyPCBench:",
        Table(("", "1 app", "7 or more"), rows),
        f"Its drop ratio is {fixed(_reported_ratio(one, many), 2)}. That is far below the "
        f"benchmark's average of {average} rubrics, but it is a mistake to take "
        f"this for clustering. Independent rubrics would give {fixed(same_counts, 2)} if every "
        f"task had the average number, and {fixed(own_counts, 2)} with the tasks' real numbers. "
        "The evidence for clustering is the perfect rate itself, which is well above the row "
        "beneath it.",
    ]


def _reported_ratio(one: Group, many: Group) -> float:
    return (one.perfect.value - many.perfect.value) / (one.score.value - many.score.value)


def sample_size(found: Mapping[str, Any], everything: Group, one: Group, many: Group) -> Chapter:
    tasks = many.perfect.n
    wins = round(many.perfect.value * tasks)
    interval = wilson(wins, tasks)
    least, most = (k_eff(end, many.score.value) for end in (interval.high, interval.low))
    score_drop = one.score.value - many.score.value
    ratio_error = 1.96 * math.hypot(one.perfect.error, many.perfect.error) / score_drop
    return Chapter(
        "How sure can we be?",
        [
            "A benchmark's tasks are a sample of all the tasks that could have been set. Another "
            "sample would give a somewhat different result, just as two opinion polls differ. The "
            "true rate is the one that endless tasks of the same kind would give."
        ],
        Question(
            f"An agent is perfect on {wins} of {tasks} tasks, which is {wins / tasks:.0%}. How far "
            "from that could its true rate plausibly be?",
            ("About 5 points", "About 10 points", "About 20 points"),
            2,
            f"Any true rate from {interval.low:.0%} to {interval.high:.0%} could well have given "
            "this result.",
        ),
        [
            "Such a range is called a 95% interval. It is worked out so that, in about 95 samples "
            "of every 100, it contains the true rate. More tasks make it narrower.",
            f"Those {tasks} tasks are MyPCBench's tasks with seven or more apps. Even the low end "
            f"of their interval is far above the {rate(many.independent_perfect)} that independent "
            "rubrics would give, so the data do show that failures cluster.",
            "They do not show that clustering changes with the number of apps. K_eff went from "
            f"{fixed(one.k_eff, 2)} to {fixed(many.k_eff, 2)}, but the interval allows the second "
            f"to be anything from {least:.1f} to {most:.1f}. In the same way, the drop ratio of "
            f"{fixed(_reported_ratio(one, many), 2)} could be off by {ratio_error:.1f} either way, "
            "which covers what independent rubrics would give. Both ranges count only the "
            "uncertainty in the perfect rates.",
            f"MyPCBench has {everything.perfect.n} tasks in all, and {one.perfect.n} that use one "
            "app. In at least 95 samples of every 100, our example's measured perfect rate would "
            f"fall in these ranges. Clustered means a correlation of {CLUSTERED}.",
            *_sampling_of_the_example(found, many),
        ],
        Explorer(
            "The bars are the real agent's 95% intervals. Find the correlations that take the "
            "solid line through both. (The line gives every task the same number of rubrics.)",
            {"rubrics": round(everything.rubrics), "correlation": 0},
            (),
            ("by_score_with_intervals",),
        ),
    )


def _sampling_of_the_example(found: Mapping[str, Any], many: Group) -> list[Text]:
    rows, apart = [], []
    for row in found["sampling"]:
        spans = [
            f"{100 * low:.0f}–{high:.0%}" for low, high in (row["independent"], row["clustered"])
        ]
        if row["independent"][1] < row["clustered"][0]:
            apart.append(row["tasks"])
            rows.append((row["tasks"], *spans, "apart"))
        else:
            rows.append((row["tasks"], *spans, "overlap"))
    if not apart:
        reading = (
            "The ranges overlap at every size, so some results could come from independent "
            "rubrics or from clustered ones."
        )
    elif len(apart) == len(rows):
        reading = "The ranges are apart at every size, so even the fewest tasks show clustering."
    else:
        reading = (
            f"With {min(apart)} tasks the ranges are apart. Where they overlap, some results "
            "could come from independent rubrics or from clustered ones."
        )
    if len(apart) < len(rows):
        _, most = usual_range(many.perfect.n, many.independent_perfect)
        reading += (
            " A few tasks can still show clustering, if their result is above the independent "
            f"range. The real agent's was far above it. Its {many.perfect.n} tasks are hard, so "
            f"their independent range ends at {most:.0%}, and it got {many.perfect.value:.0%}."
        )
    return [Table(("Tasks", "Independent", "Clustered", "Ranges"), rows), reading]


def repeated_trials() -> Chapter:
    published = TAU_BENCH[TAU_EXAMPLE]
    once, twice, thrice, always = published
    never = 1 - 4 * once + 6 * twice - 4 * thrice + always  # by inclusion and exclusion
    return Chapter(
        "Doing the same task again",
        [
            "An agent that is given the same task twice may succeed once and fail once. Each "
            "attempt is called a trial. Someone who relies on the agent needs it to succeed every "
            "time, so some benchmarks report pass^k: the chance that all of k trials of a task "
            "succeed. So pass^1 is the ordinary success rate, and pass^4 asks for four successes "
            "out of four."
        ],
        Question(
            "In the benchmark tau-bench, an agent serves an airline's customers. GPT-4o succeeded "
            f"in {once:.0%} of its trials. On what percentage of the tasks did it succeed in all "
            "four trials?",
            ("About 3%", "About 20%", f"About {once:.0%}"),
            1,
            f"Its pass^4 was {always:.0%}. Independent trials would give {once}^4 = "
            f"{rate(once**4)}, and an agent that always repeated its result would keep {once:.0%}.",
        ),
        [
            "This is the conjunction penalty again, with trials in the place of rubrics:",
            Table(
                ("Trials, k", "Real pass^k", "If independent"),
                [(k, rate(value), rate(once**k)) for k, value in enumerate(published, 1)],
            ),
            "Failures cluster here too, because some tasks are easy for the agent and others are "
            f"hard. Of the {AIRLINE_TASKS} tasks, it solved {AIRLINE_TASKS * always:.0f} in every "
            f"trial and {AIRLINE_TASKS * never:.0f} in none. Independent trials would give about "
            f"{AIRLINE_TASKS * once**4:.0f} and {AIRLINE_TASKS * (1 - once) ** 4:.0f}. Another "
            "agent, and the benchmark's retail tasks, also beat independence:",
            Table(
                ("Agent and tasks", "pass^1", "pass^4", "If independent"),
                [
                    (name, rate(rates[0]), rate(rates[3]), rate(rates[0] ** 4))
                    for name, rates in TAU_BENCH.items()
                ],
            ),
            "So whenever a result needs several things to go right, multiply the chances for a "
            "first estimate. Then ask whether the failures cluster, and how many tasks were "
            "tested.",
        ],
        Explorer(
            "The rings are GPT-4o's real results. Raise the correlation between trials until the "
            "solid line comes close to them.",
            {"pass_rate": once, "correlation": 0},
            ("pass_1", "pass_4", "independent_4"),
            ("by_trials",),
        ),
    )
