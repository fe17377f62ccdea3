"""`compare`: the paired difference between two agents, or a leaderboard of all."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from sim.analysis import charts
from sim.analysis.agents import (
    WEIGHTINGS,
    Agents,
    agents_in,
    check_choices,
    count_unscored,
    having,
    itemized,
    leaves_some_out,
    natural,
    nested,
    task_table,
    unscored_sentences,
)
from sim.analysis.costs import estimate_fields, priced, spent_in
from sim.analysis.findings import Block, Findings, findings_on, points, section, span
from sim.analysis.frontier import Frontier, against_cost, no_frontier
from sim.analysis.headline import (
    ends,
    other_weighting,
    rate_name,
    weighted_fields,
    weightings_differ,
)
from sim.analysis.leaderboard import leaderboard
from sim.core.errors import InputError, unknown
from sim.model.columns import group_codes
from sim.output.text import number
from sim.parsing.cells import cell_text
from sim.readers.columns import ReadOptions
from sim.readers.files import Data
from sim.readers.reading import load
from sim.readers.results import Results
from sim.stats import Difference, Episodes, paired_difference
from sim.stats.costs import cost_difference
from sim.stats.ranking import ALPHA, holm, paired_tests
from sim.stats.rates import METHOD, difference_intervals, rate_intervals

Differences = Callable[[Sequence[tuple[Episodes, Episodes]]], list[Difference]]
_METHODS: dict[str, Differences] = {
    METHOD: difference_intervals,
    "cluster-t": lambda pairs: [paired_difference(*pair) for pair in pairs],
}


def compare(
    data: Data,
    a: str | None = None,
    b: str | None = None,
    *,
    method: str = METHOD,
    weighting: str = "apps",
    threshold: float | None = None,
    unscored: str = "skip",
    **columns: Unpack[ReadOptions],
) -> Findings:
    """One agent's rate minus another's, paired by task. With no agents named, rank them all.

    Args:
        data: A path, a DataFrame or `Trajectories`; a list of them; or a dict of them by agent.
        a: An agent's name.
        b: The agent to subtract.
        method: The interval for two agents: "likelihood" or "cluster-t".
        weighting: What weighs equally in the rates: "apps", or "tasks" as on leaderboards.
        threshold: The lowest score that passes. Without it, scores are averaged as they are.
        unscored: "skip" leaves missing scores out, and "fail" counts them as failures.
        **columns: How to read the data, such as `task="id"` or `axis=["theme"]`.
    """
    if method not in _METHODS:
        raise InputError(f"--method: {unknown('method', str(method), _METHODS)}")
    if (a is None) != (b is None):
        raise InputError("Name two agents to compare, or none to rank them all.")
    if a is None and method != METHOD:
        raise InputError(f"--method {method} compares two agents. Name them, or leave it out.")
    check_choices(unscored, weighting)
    results = load(data, columns, threshold=threshold, require=partial(_require, a, b, unscored))
    if a is None:
        return leaderboard(results, weighting, unscored)
    pair = _named(agents_in(results, unscored), cell_text(a), cell_text(b))
    return _two_agents(results, pair, _METHODS[method], weighting)


def _require(a: str | None, b: str | None, unscored: str, results: Results) -> None:
    """Refuse results that hold nothing to compare."""
    agents = agents_in(results, unscored)
    if a is not None:
        first, second = _named(agents, cell_text(a), cell_text(b)).values()
        paired_difference(nested(first), nested(second))
    elif len(agents) < 2:
        leaderboard(results, "apps", unscored)


def _named(agents: Agents, a: str, b: str) -> Agents:
    for name in (a, b):
        if name not in agents:
            hint = " Name the agents' column with --column agent=NAME." if len(agents) == 1 else ""
            raise InputError(unknown("agent", name, agents) + hint)
    if a == b:
        raise InputError(f"Both agents are {a!r}. Name two different ones.")
    for name in (a, b):
        if not len(having(agents[name])):
            raise InputError(f"Agent {name!r} has no scored trajectory to compare.")
    return {a: agents[a], b: agents[b]}


def _two_agents(
    results: Results, pair: Agents, differences: Differences, weighting: str
) -> Findings:
    (a, first), (b, second) = pair.items()
    apps = _by_app(nested(first), nested(second), differences)
    by_app, by_task = differences(
        [(nested(first, weighting=way), nested(second, weighting=way)) for way in ("apps", "tasks")]
    )
    overall, other = (by_app, by_task) if weighting == "apps" else (by_task, by_app)
    unlike = _unlike_tasks(results, a, b)
    claim = _claim(overall, pair, unlike)
    frontier = _on_cost(pair, rate_name(pair, results.of_rubrics), weighting)
    document = {
        "a": a,
        "b": b,
        **_fields(overall),
        "method": overall.method,
        "weighting": weighting,
        **weighted_fields(by_app, by_task),
        "only_a": overall.only_first,
        "only_b": overall.only_second,
        "unscored_a": count_unscored(first),
        "unscored_b": count_unscored(second),
        "unlike": unlike,
        "claim": claim,
        "apps": apps,
        **frontier.document,
        "notes": [*overall.notes, *frontier.notes],
    }
    listed = [{**document, "app": "all apps", "p_holm": overall.p_value}, *apps]
    measure = "perfect rate" if results.of_rubrics else "rate"
    caption = f"The {measure} of {a} minus that of {b}, in points, paired by task."
    if apps:
        caption += f" {WEIGHTINGS[weighting]}"
        caption += " The apps' p-values have Holm's correction; their intervals have none."
    alternative = []
    if weightings_differ([document]):
        alternative.append(
            f"{other_weighting(weighting)}, the difference is {points(other.estimate)} points "
            f"({span(other.low, other.high, points)})."
        )
    blocks: list[Block] = [
        *section(
            caption,
            ("App", "Difference", "95% interval", "p", "Tasks"),
            (
                (
                    *(row["app"], points(row["difference"]), span(row["low"], row["high"], points)),
                    "<0.001" if row["p_holm"] < 0.001 else number(row["p_holm"], 2),
                    f"{row['matched']:,}",
                )
                for row in listed
            ),
        ),
        *alternative,
        f"Tasks scored for both: {overall.matched:,}. Left out: {overall.only_first:,} scored only "
        f"for {a}, and {overall.only_second:,} only for {b}.",
        *unscored_sentences(pair, weighting),
        claim,
        *frontier.blocks,
    ]
    bars = {row["app"]: (row["difference"], row["low"], row["high"]) for row in listed}
    label = "Difference in points, and its uncorrected 95% interval"
    figure = partial(charts.intervals, f"{a} minus {b}", label, {"": bars}, zero=True)
    records = {"difference": [document], "apps": apps, "costs": document["costs"]}
    figures = {"difference": figure, **frontier.figures}
    return findings_on(results, f"{a} against {b}", document, blocks, records, figures)


def _on_cost(pair: Agents, rate: str, weighting: str) -> Frontier:
    """Success against cost, and the paired difference in cost."""
    if not any(map(spent_in, pair.values())):
        return no_frontier()
    parts = [nested(rows, weighting=weighting) for rows in pair.values()]
    found = zip(pair, rate_intervals(parts), strict=True)
    rates = [{"agent": agent, **ends(interval)} for agent, interval in found]
    tests = paired_tests(*task_table([nested(rows) for rows in pair.values()], weighting))
    frontier = against_cost(pair, rates, tests, rate, weighting)
    if not (name := frontier.document["against"]):
        return frontier
    costs = [nested(priced(rows, name), name, weighting) for rows in pair.values()]
    try:
        gap = cost_difference(*costs)
    except InputError:
        frontier.notes.append(f"No task has its {name} recorded for both agents.")
        return frontier
    frontier.document.update(estimate_fields(f"{name}_difference", gap))
    a, b = pair
    frontier.blocks.append(
        f"The mean {name} of {a} minus that of {b}, paired by task, is {number(gap.value)} "
        f"(95% interval: {span(gap.low, gap.high, number)})."
    )
    return frontier


def _fields(found: Difference) -> dict[str, Any]:
    keys = ("se", "low", "high", "p_value", "matched")
    return {"difference": found.estimate, **{key: getattr(found, key) for key in keys}}


def _unlike_tasks(results: Results, a: str, b: str) -> int:
    """How many shared tasks had a configuration or a rubric for one agent alone."""
    items = itemized(results)
    sides = [items.agents.index(agent) for agent in (a, b)]
    wanted = np.isin(items.column("agent"), sides)
    if "" in items.labels.get("rubric", ()):  # an empty one stands for a lost trajectory
        wanted &= items.column("rubric") != items.labels["rubric"].index("")
    both = items.take(np.flatnonzero(wanted))
    is_first = both.column("agent") == sides[0]

    def shared(codes: Any) -> Any:
        return ((np.bincount(codes, is_first) > 0) & (np.bincount(codes, ~is_first) > 0))[codes]

    task = group_codes(both, "app", "task")
    item = group_codes(both, "app", "task", *both.axes, "rubric")
    return len(np.unique(task[shared(task) & ~shared(item)]))


def _by_app(first: Episodes, second: Episodes, differences: Differences) -> list[dict[str, Any]]:
    ours, theirs = first.by_app(), second.by_app()
    pairs = {
        app: (ours[app], theirs[app])
        for app in sorted(ours, key=natural)
        if app in theirs and not set(ours[app].task_labels).isdisjoint(theirs[app].task_labels)
    }
    if len(pairs) < 2:
        return []
    found = differences(list(pairs.values()))
    corrected = holm(np.array([difference.p_value for difference in found])).tolist()
    return [
        {"app": app, **_fields(difference), "p_holm": p_value, "significant": p_value < ALPHA}
        for app, difference, p_value in zip(pairs, found, corrected, strict=True)
    ]


def _claim(found: Difference, pair: Agents, unlike: int) -> str:
    if math.isnan(found.low):
        return "Nothing may be claimed: there are too few shared tasks to give an interval."
    provisos = []
    if any(map(leaves_some_out, pair.values())):
        provisos.append("the unscored trajectories are like the rest")
    if unlike:
        provisos.append(
            f"the agents' configurations or rubrics, which differ in {unlike:,} of the tasks, "
            "were equally hard"
        )
    caveat = f", provided that {' and that '.join(provisos)}" if provisos else ""
    if found.low <= 0 <= found.high:
        return (
            "These data show neither that one agent is better nor that they are equal: the "
            f"difference may be anywhere from {span(found.low, found.high, points)} points{caveat}."
        )
    better, worse = pair if found.estimate > 0 else reversed(pair)
    least, most = sorted(100 * abs(end) for end in (found.low, found.high))
    return (
        f"On fresh tasks from the same apps, {better} beats {worse} by {least:.1f} to "
        f"{most:.1f} points (95% interval){caveat}."
    )
