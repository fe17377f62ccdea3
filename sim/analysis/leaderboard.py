"""`compare` with no agents named: every agent's rank, and how far the data settle it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sim.analysis import charts
from sim.analysis.agents import (
    WEIGHTINGS,
    agents_in,
    count_unscored,
    having,
    nested,
    unscored_sentences,
)
from sim.analysis.findings import Block, Findings, findings_on, section, share, span
from sim.analysis.headline import headline, rate_name, weighting_blocks
from sim.core.errors import InputError
from sim.readers.results import Results
from sim.stats import Episodes
from sim.stats.groups import Codes, Floats, combine
from sim.stats.ranking import rank_intervals
from sim.stats.rates import rate_intervals

MAX_PAIRED_TASKS = 5 * 10**8
"""Pairs of agents × tasks."""
_TIED_DIGITS = 12


def leaderboard(results: Results, weighting: str, unscored: str) -> Findings:
    """Rank two or more agents by their rates."""
    everyone = agents_in(results, unscored)
    agents = {agent: rows for agent, rows in everyone.items() if len(having(rows))}
    if len(agents) < 2:
        hint = " Give a file for each, or name their column with --agent."
        raise InputError(
            f"A leaderboard needs two agents with scores, and there is {len(agents)}."
            + (hint if len(everyone) == 1 else "")
        )
    notes = [f"{agent} has no score, and no rank." for agent in everyone if agent not in agents]
    ranking = []
    for agent, rows in agents.items():
        rates, remarks = headline(rows, weighting, rate_intervals)
        ranking.append({"agent": agent, **rates, "unscored": count_unscored(rows)})
        notes += [f"{agent}: {remark}" for remark in remarks]
    ranking.sort(key=lambda row: (-round(row["estimate"], _TIED_DIGITS), row["agent"]))
    scores, app = _score_table([nested(agents[row["agent"]]) for row in ranking])
    _add_ranks(ranking, scores, app if weighting == "apps" else np.zeros_like(app))
    if partial_agents := int(np.isnan(scores).any(axis=1).sum()):
        notes.append(
            f"{partial_agents:,} of {len(ranking):,} agents lack a score on some of the "
            f"{len(app):,} tasks. Each rate is over the agent's own tasks, so the order may be "
            "unfair. The rank intervals compare each pair on the tasks that both have."
        )
    rate = rate_name(agents, results.of_rubrics)
    caption = f"{rate} and rank on fresh tasks like these, each with a 95% interval."
    if app.any():
        caption += f" {WEIGHTINGS[weighting]}"
    header = ("Rank", "Agent", "Rate", "Interval", "Possible ranks", "Group")
    blocks: list[Block] = [
        *section(caption, header, map(_line, ranking), most=len(ranking)),
        "No two agents in a group can be told apart, once the many comparisons are allowed for. "
        "Neighbours in different groups may be just as close.",
        *weighting_blocks(ranking, weighting),
        *unscored_sentences(agents, weighting),
    ]
    groups: list[list[str]] = [[] for _ in range(ranking[-1]["group"])]
    for row in ranking:
        groups[row["group"] - 1].append(row["agent"])
    document = {"ranking": ranking, "groups": groups, "weighting": weighting, "notes": notes}
    figures = {"ranking": partial(charts.ranking, rate, ranking)}
    return findings_on(results, "Leaderboard", document, blocks, {"ranking": ranking}, figures)


def _score_table(parts: Sequence[Episodes]) -> tuple[Floats, Codes]:
    """Mean scores with a row for each agent and a column for each task, and each task's app."""
    app = pd.factorize(np.concatenate([part.app_labels[part.app] for part in parts]))[0]
    task = combine(app, pd.factorize(np.concatenate([part.task_labels for part in parts]))[0])
    tasks, pairs = int(task.max()) + 1, len(parts) * (len(parts) - 1) // 2
    if pairs * tasks > MAX_PAIRED_TASKS:
        raise InputError(
            f"{len(parts):,} agents on {tasks:,} tasks are too many to rank: pairs of agents × "
            f"tasks may be {MAX_PAIRED_TASKS:,}. Keep fewer agents, or name two."
        )
    owner = np.repeat(np.arange(len(parts)), [len(part.app) for part in parts])
    scores, task_app = np.full((len(parts), tasks), np.nan), np.empty(tasks, np.int64)
    scores[owner, task] = np.concatenate([part.task_means for part in parts])
    task_app[task] = app
    return scores, task_app


def _add_ranks(ranking: Sequence[dict[str, Any]], scores: Floats, app: Codes) -> None:
    ranks = rank_intervals(scores, app)
    estimates = [round(row["estimate"], _TIED_DIGITS) for row in ranking]
    for row, estimate, low, high, group in zip(ranking, estimates, *ranks, strict=True):
        rank = 1 + estimates.index(estimate)
        # Agents that ran different tasks may rank otherwise on those that they share.
        row["rank"], row["rank_low"], row["rank_high"] = (
            rank,
            min(int(low), rank),
            max(int(high), rank),
        )
        row["group"] = int(group)


def _line(row: dict[str, Any]) -> tuple[object, ...]:
    low, high = row["rank_low"], row["rank_high"]
    possible = str(low) if low == high else f"{low} to {high}"
    rate = share(row["estimate"]), span(row["low"], row["high"])
    return row["rank"], row["agent"], *rate, possible, row["group"]
