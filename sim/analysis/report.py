"""The tables and figures that `analyze` shows, made from its JSON."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from sim.analysis import charts
from sim.analysis.agents import WEIGHTINGS
from sim.analysis.findings import Block, flatten, section, share, span
from sim.analysis.headline import WEIGHTED_KEYS, weighting_blocks, weightings_differ
from sim.output.text import number

LEVELS = {"app": "App", "scenario": "Task", "configuration": "Configuration", "rollout": "Trial"}
"""Each level's key in the JSON, and its heading."""
_SHOWN_K = (1, 2, 3, 4, 5, 10, 20, 50, 100)
Summary = dict[str, Any]


def rate_blocks(
    summaries: Sequence[Summary], rate: str, method: str, weighting: str
) -> list[Block]:
    """Each agent's rate, under both weightings if they differ.

    Args:
        summaries: The JSON's `agents`.
        rate: What the rate is called.
        method: The interval's name.
        weighting: "apps" or "tasks".
    """
    caption = f"{rate} on fresh tasks like these, with a 95% {method} interval."
    if any(s["apps"] for s in summaries):
        caption += f" {WEIGHTINGS[weighting]}"
    lines = (
        (
            *(s["agent"], share(s["estimate"]), span(s["low"], s["high"]), share(s["se"])),
            f"{s['tasks']:,}",
            f"{s['episodes'] - s['unscored']:,} of {s['episodes']:,}",
        )
        for s in summaries
    )
    header = ("Agent", "Rate", "Interval", "SE", "Tasks", "Scored trajectories")
    return [*section(caption, header, lines), *weighting_blocks(summaries, weighting)]


def detail_blocks(summaries: Sequence[Summary], by: str) -> list[Block]:
    """The tables by app, by number of trials, by level, by axis and by rubric.

    Args:
        summaries: The JSON's `agents`.
        by: What the falloff counts in a task: "apps" or "rubrics".
    """
    apps = (
        (a["agent"], a["app"], share(a["estimate"]), span(a["low"], a["high"]), a["tasks"])
        for a in flatten(summaries, "apps")
    )
    return [
        *section("By app:", ("Agent", "App", "Rate", "Interval", "Tasks"), apps),
        *_repeat_blocks(summaries),
        *_rubric_blocks(summaries, falloff_rows(summaries), by),
    ]


def falloff_rows(summaries: Sequence[Summary]) -> list[Summary]:
    """A row for each agent and bin.

    Args:
        summaries: The JSON's `agents`.
    """
    return flatten([{**s, **s["rubrics"]} for s in summaries if s["rubrics"]], "falloff")


def pass_rows(summaries: Sequence[Summary]) -> list[Summary]:
    """A row for each agent and number of trials.

    Args:
        summaries: The JSON's `agents`.
    """
    keys = ("pass_at_k", "pass_hat_k", "too_few_trials")
    return [
        {"agent": s["agent"], "k": k, **{key: s[key][k] for key in keys}}
        for s in summaries
        for k in s["pass_at_k"]
    ]


def _repeat_blocks(summaries: Sequence[Summary]) -> list[Block]:
    trials = {s["agent"]: len(s["pass_at_k"]) for s in summaries}
    axes = flatten(summaries, "axes")
    unit = "configurations" if axes else "tasks"
    levels = [lv for lv in LEVELS if any(s["variance"][lv] > 0 for s in summaries)]
    return [
        *section(
            "The chance that any (pass@k) or all (pass^k) of k trials succeed. Both are undefined "
            f"for {unit} with under k scored trials, which are left out:",
            ("Agent", "k", "pass@k", "pass^k", f"{unit.title()} left out"),
            (
                (agent, k, share(any_of), share(all_of), f"{left_out:,}")
                for agent, k, any_of, all_of, left_out in map(dict.values, pass_rows(summaries))
                if trials[agent] > 1 and k in (*_SHOWN_K, trials[agent])
            ),
        ),
        *section(
            "Variance of a trajectory's score, by the level at which it arises:",
            ("Agent", *(LEVELS[level] for level in levels)),
            (
                (s["agent"], *(number(round(s["variance"][level], 5)) for level in levels))
                for s in summaries
                if len(levels) > 1
            ),
        ),
        *section(
            "Mean absolute difference (MAD) when one axis changes, beside what noise alone gives:",
            ("Agent", "Axis", "MAD", "Noise floor", "Pairs"),
            (
                (a["agent"], a["axis"], share(a["mad"]), share(a["noise_floor"]), f"{a['pairs']:,}")
                for a in axes
            ),
        ),
    ]


def _rubric_blocks(summaries: Sequence[Summary], cells: Sequence[Summary], by: str) -> list[Block]:
    def shared(row: Summary) -> tuple[str, ...]:
        rates = map(share, (row["perfect"], row["independent_perfect"], row["score"]))
        return (number(row["k_eff"]), *rates)

    header = ("K_eff", "Perfect", "If independent", "Score")
    return [
        *section(
            "Rubrics, with the weighted score. K_eff independent rubrics would give this perfect "
            "rate; below the mean count K, failures cluster:",
            ("Agent", "K", *header, "Interval"),
            (
                (
                    *(s["agent"], number(found["mean_rubrics"]), *shared(found)),
                    span(found["score_low"], found["score_high"]),
                )
                for s in summaries
                if (found := s["rubrics"])
            ),
        ),
        *section(
            f"Falloff by a task's number of {by}, with the unweighted score:",
            ("Agent", by.title(), "Tasks", *header),
            ((cell["agent"], cell[by], f"{cell['n']:,}", *shared(cell)) for cell in cells),
        ),
    ]


def figures(summaries: Sequence[Summary], rate: str, by: str) -> dict[str, Any]:
    """For each figure's name, a function that draws it.

    Args:
        summaries: The JSON's `agents`.
        rate: What the rate is called.
        by: What the falloff counts in a task: "apps" or "rubrics".
    """

    def estimates(rows: Sequence[Summary], key: str) -> charts.Estimates:
        return {row[key]: (row["estimate"], row["low"], row["high"]) for row in rows}

    plot = partial(charts.intervals, axis_label="Estimate and 95% interval")
    overall = {"rate": estimates(summaries, "agent")}
    if weightings_differ(summaries):
        overall = {
            label: {s["agent"]: (s[key], s[f"{key}_low"], s[f"{key}_high"]) for s in summaries}
            for key, label in WEIGHTED_KEYS.items()
        }
    if bounds := {s["agent"]: (math.nan, *s["bounds"]) for s in summaries if s["bounds"]}:
        overall["range that unscored allow"] = bounds
    drawn: dict[str, Any] = {"rates": partial(plot, rate, groups=overall)}
    if apps := {s["agent"]: estimates(s["apps"], "app") for s in summaries if s["apps"]}:
        drawn["apps"] = partial(plot, f"{rate} by app", groups=apps)
    if repeated := [s for s in summaries if len(s["pass_at_k"]) > 1]:
        titles = {"pass_at_k": "pass@k: any succeeds", "pass_hat_k": "pass^k: all succeed"}
        panels = {title: {s["agent"]: s[key] for s in repeated} for key, title in titles.items()}
        drawn["pass_rates"] = partial(charts.curves, "Repeated trials", "Trials, k", panels)
    if cells := {s["agent"]: s["rubrics"]["falloff"][1:] for s in summaries if s["rubrics"]}:
        labels = {cell[by] for found in cells.values() for cell in found}
        order = sorted(labels, key=lambda label: int(label.rstrip("+").split("-")[0]))
        empty = dict.fromkeys(order, math.nan)
        titles = {"score": "Score", "perfect": "Perfect", "independent_perfect": "If independent"}
        panels = {
            title: {name: empty | {c[by]: c[key] for c in found} for name, found in cells.items()}
            for key, title in titles.items()
        }
        drawn["falloff"] = partial(charts.curves, "Falloff", f"A task's {by}", panels)
    return drawn
