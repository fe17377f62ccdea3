"""An agent's rate: with apps weighing equally, with tasks weighing equally, and in each app."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sim import stats
from sim.analysis.findings import Block, section, share, span
from sim.analysis.outcomes import Outcomes, natural
from sim.core.errors import InputError, unknown
from sim.core.parallel import ordered_map
from sim.stats.rates import METHOD, app_intervals, rate_intervals, task_weighted_intervals

Intervals = Callable[[Sequence[stats.Episodes]], list[stats.Interval]]
Headline = tuple[dict[str, Any], list[str]]
WEIGHTED_KEYS = {"app_weighted": "apps weigh equally", "task_weighted": "tasks weigh equally"}
_ENDS = ("estimate", "se", "low", "high")


class Estimator(NamedTuple):
    """One method's intervals. Each function takes all the agents, which is faster."""

    app_weighted: Intervals
    task_weighted: Intervals
    apps: Intervals
    """For each agent in turn, each of its apps."""


def estimator(method: str = METHOD, seed: int = 0) -> Estimator:
    """The functions that give a method's intervals.

    Args:
        method: "likelihood", "cluster-t" or "bootstrap".
        seed: Of the bootstrap.
    """
    methods = {
        METHOD: Estimator(rate_intervals, task_weighted_intervals, app_intervals),
        "cluster-t": _one_by_one(stats.cluster_t),
        "bootstrap": _one_by_one(partial(stats.bootstrap, seed=seed)),
    }
    if method not in methods:
        raise InputError(f"--method: {unknown('method', str(method), methods)}")
    return methods[method]


def _one_by_one(interval: Callable[[stats.Episodes], stats.Interval]) -> Estimator:
    def each(parts: Iterable[stats.Episodes]) -> list[stats.Interval]:
        return list(ordered_map(interval, parts, None))

    return Estimator(
        app_weighted=each,
        task_weighted=lambda parts: each(part.pooled() for part in parts),
        apps=lambda parts: each(app for part in parts for app in part.by_app().values()),
    )


def headlines(agents: Sequence[Outcomes], intervals: Estimator) -> list[Headline]:
    """For each agent, the JSON keys of its rate, and the remarks that go with it.

    Args:
        agents: Their `weighting` says which of the two rates is the `estimate`.
        intervals: From `estimator`.
    """
    scored = {agent.agent: agent.in_apps for agent in agents if len(agent.scored)}
    in_several = {name: part for name, part in scored.items() if len(part.app_labels) > 1}
    by_app = _by_name(intervals.app_weighted, scored)
    by_task = by_app | _by_name(intervals.task_weighted, in_several)
    return [
        _headline(agent, by_app[agent.agent], by_task[agent.agent])
        if agent.agent in scored
        else _no_headline()
        for agent in agents
    ]


def _by_name(
    intervals: Intervals, parts: Mapping[str, stats.Episodes]
) -> dict[str, stats.Interval]:
    return dict(zip(parts, intervals(list(parts.values())), strict=True))


def _headline(agent: Outcomes, by_app: stats.Interval, by_task: stats.Interval) -> Headline:
    chosen = by_app if agent.weighting == "apps" else by_task
    remarks = list(chosen.notes)
    if lost := sorted(agent.apps - set(agent.in_apps.app_labels)):
        remarks.append(f"The rate leaves out apps with no score: {', '.join(map(repr, lost))}.")
    fields = {**ends(chosen), **weighted_fields(by_app, by_task)}
    return fields | {"method": chosen.method, "tasks": len(agent.in_apps.app)}, remarks


def _no_headline() -> Headline:
    weighted = [key + end for key in WEIGHTED_KEYS for end in ("", "_low", "_high")]
    return dict.fromkeys([*_ENDS, *weighted], math.nan) | {"method": None, "tasks": 0}, []


def app_rows(agents: Sequence[Outcomes], intervals: Estimator) -> list[list[dict[str, Any]]]:
    """For each agent, the JSON list `apps`. It is empty if the agent ran in only one.

    Args:
        agents: All of those in a report.
        intervals: From `estimator`.
    """
    rows: dict[str, list[dict[str, Any]]] = {agent.agent: [] for agent in agents}
    listed = [agent for agent in agents if len(agent.scored) and len(agent.apps) > 1]
    found = iter(intervals.apps([agent.in_apps for agent in listed]))
    for agent in listed:
        part = agent.in_apps
        for app, tasks in zip(
            part.app_labels.tolist(), np.bincount(part.app).tolist(), strict=True
        ):
            rows[agent.agent].append({"app": app, **ends(next(found)), "tasks": tasks})
    return [sorted(own, key=lambda row: natural(row["app"])) for own in rows.values()]


def ends(interval: stats.Interval) -> dict[str, Any]:
    """The JSON keys `estimate`, `se`, `low` and `high`.

    Args:
        interval: Of a rate.
    """
    return {key: getattr(interval, key) for key in _ENDS}


def weighted_fields(by_app: stats.Interval, by_task: stats.Interval) -> dict[str, Any]:
    """The JSON keys `app_weighted` and `task_weighted`, each with `_low` and `_high`.

    Args:
        by_app: The interval in which apps weigh equally.
        by_task: The one in which tasks do.
    """
    fields: dict[str, Any] = {}
    for key, found in zip(WEIGHTED_KEYS, (by_app, by_task), strict=True):
        fields |= {key: found.estimate, f"{key}_low": found.low, f"{key}_high": found.high}
    return fields


def rate_name(agents: Sequence[Outcomes]) -> str:
    """What the agents' rate should be called.

    Args:
        agents: All of those in a report.
    """
    if not all(agent.attempted.binary for agent in agents):
        return "Mean score"
    return "Perfect rate (all rubrics pass)" if "n_rubrics" in agents[0].frame else "Success rate"


def weightings_differ(rows: Sequence[Mapping[str, Any]]) -> bool:
    """Whether any row's two weightings would print differently.

    Args:
        rows: Each has the keys of `weighted_fields`.
    """
    return any(share(row["app_weighted"]) != share(row["task_weighted"]) for row in rows)


def other_weighting(weighting: str) -> str:
    """The opening of a sentence about the weighting that was not chosen.

    Args:
        weighting: The one that was: "apps" or "tasks".
    """
    if weighting == "apps":
        return "If tasks weigh equally, as on leaderboards (--weighting tasks)"
    return "If apps weigh equally (--weighting apps)"


def weighting_blocks(rows: Sequence[Mapping[str, Any]], weighting: str) -> list[Block]:
    """A table of the rates under the other weighting, or nothing if they are the same.

    Args:
        rows: Each has `agent` and the keys of `weighted_fields`.
        weighting: The one that was chosen: "apps" or "tasks".
    """
    if not weightings_differ(rows):
        return []
    key = "task_weighted" if weighting == "apps" else "app_weighted"
    lines = (
        (row["agent"], share(row[key]), span(row[f"{key}_low"], row[f"{key}_high"])) for row in rows
    )
    return section(f"{other_weighting(weighting)}:", ("Agent", "Rate", "Interval"), lines)
