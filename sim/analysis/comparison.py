"""`compare`: the paired difference between two agents, or a leaderboard of all."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from sim.analysis import charts
from sim.analysis.findings import Block, Findings, points, section, span
from sim.analysis.headline import other_weighting, weighted_fields, weightings_differ
from sim.analysis.leaderboard import leaderboard
from sim.analysis.outcomes import WEIGHTINGS, Outcomes, natural, outcomes
from sim.core.errors import InputError, unknown
from sim.output.text import number
from sim.parsing.sheet import cell_text
from sim.readers.columns import ReadOptions
from sim.readers.files import Data
from sim.readers.rows import Rows, by_agent, group_keys, load
from sim.stats import Difference, Episodes, paired_difference
from sim.stats.ranking import ALPHA, holm
from sim.stats.rates import METHOD, difference_intervals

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
    rows = load(data, columns, threshold=threshold, unscored=unscored)
    if a is None:
        return leaderboard(rows, weighting, unscored)
    return _two_agents(rows, cell_text(a), cell_text(b), method, weighting, unscored)


def _two_agents(rows: Rows, a: str, b: str, method: str, weighting: str, unscored: str) -> Findings:
    agents = {agent.agent: agent for agent in outcomes(rows, unscored, weighting)}
    differences = _METHODS[method]
    for name in (a, b):
        if name not in agents:
            hint = "" if "agent" in rows.columns else " Name the agents' column with --agent."
            raise InputError(unknown("agent", name, agents) + hint)
    if a == b:
        raise InputError(f"Both agents are {a!r}. Name two different ones.")
    first, second = agents[a], agents[b]
    for agent in (first, second):
        if not len(agent.scored):
            raise InputError(f"Agent {agent.agent!r} has no scored trajectory to compare.")
    apps = _by_app(first, second, differences)
    pair = first.in_apps, second.in_apps
    by_app, by_task = differences([pair, (pair[0].pooled(), pair[1].pooled())])
    overall, other = (by_app, by_task) if weighting == "apps" else (by_task, by_app)
    items = dict(by_agent(rows.itemized()))
    unlike = _unlike_tasks(items[a], items[b])
    claim = _claim(overall, first, second, unlike)
    document = {
        "a": a,
        "b": b,
        **_fields(overall),
        "method": overall.method,
        "weighting": weighting,
        **weighted_fields(by_app, by_task),
        "only_a": overall.only_first,
        "only_b": overall.only_second,
        "unscored_a": first.unscored,
        "unscored_b": second.unscored,
        "unlike": unlike,
        "claim": claim,
        "apps": apps,
        "columns": rows.columns,
        "notes": [*rows.notes, *overall.notes],
    }
    listed = [{**document, "app": "all apps", "p_holm": overall.p_value}, *apps]
    measure = "rate" if rows.rubrics is None else "perfect rate"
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
        rows.describe(),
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
        *first.missing(),
        *second.missing(),
        claim,
    ]
    bars = {row["app"]: (row["difference"], row["low"], row["high"]) for row in listed}
    label = "Difference in points, and its uncorrected 95% interval"
    figure = partial(charts.intervals, f"{a} minus {b}", label, {"": bars}, zero=True)
    records = {"difference": [document], "apps": apps}
    return Findings(
        document, f"{a} against {b}", blocks, records, {"difference": figure}, rows.paths
    )


def _fields(found: Difference) -> dict[str, Any]:
    keys = ("se", "low", "high", "p_value", "matched")
    return {"difference": found.estimate, **{key: getattr(found, key) for key in keys}}


def _unlike_tasks(first: pd.DataFrame, second: pd.DataFrame) -> int:
    """How many shared tasks had a configuration or a rubric for one agent alone."""
    both = pd.concat([first, second], keys=[1, 2], names=["side", None]).drop(columns="agent")
    if "rubric" in both:
        both = both[both["rubric"] != ""]
    side = both.index.get_level_values("side").to_numpy()

    def shared(codes: Any) -> Any:
        return ((np.bincount(codes, side == 1) > 0) & (np.bincount(codes, side == 2) > 0))[codes]

    task = pd.factorize(group_keys(both[["app", "task"]]))[0]
    item = pd.factorize(group_keys(both, "rubric"))[0]
    return len(np.unique(task[shared(task) & ~shared(item)]))


def _by_app(first: Outcomes, second: Outcomes, differences: Differences) -> list[dict[str, Any]]:
    ours, theirs = first.in_apps.by_app(), second.in_apps.by_app()
    pairs = {
        app: (ours[app], theirs[app])
        for app in sorted(ours, key=natural)
        if app in theirs
        and not set(ours[app].scenario_labels).isdisjoint(theirs[app].scenario_labels)
    }
    if len(pairs) < 2:
        return []
    found = differences(list(pairs.values()))
    corrected = holm(np.array([difference.p_value for difference in found])).tolist()
    return [
        {"app": app, **_fields(difference), "p_holm": p_value, "significant": p_value < ALPHA}
        for app, difference, p_value in zip(pairs, found, corrected, strict=True)
    ]


def _claim(found: Difference, first: Outcomes, second: Outcomes, unlike: int) -> str:
    if math.isnan(found.low):
        return "Nothing may be claimed: there are too few shared tasks to give an interval."
    provisos = []
    if (first.unscored or second.unscored) and not first.failed_unscored:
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
    better, worse = (first, second) if found.estimate > 0 else (second, first)
    least, most = sorted(100 * abs(end) for end in (found.low, found.high))
    return (
        f"On fresh tasks from the same apps, {better.agent} beats {worse.agent} by {least:.1f} to "
        f"{most:.1f} points (95% interval){caveat}."
    )
