"""`compare` with no agents named: every agent's rank, and how far the data settle it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sim.analysis import charts
from sim.analysis.agents import (
    WEIGHTINGS,
    agents_in,
    count_unscored,
    having,
    nested,
    task_table,
    unscored_sentences,
)
from sim.analysis.findings import Block, Findings, findings_on, section, share, span
from sim.analysis.frontier import against_cost
from sim.analysis.headline import headline, rate_name, weighting_blocks
from sim.core.errors import InputError
from sim.readers.results import Results
from sim.stats.ranking import Pairs, paired_tests, rank_intervals
from sim.stats.rates import rate_intervals

_TIED_DIGITS = 12


def leaderboard(results: Results, weighting: str, unscored: str) -> Findings:
    """Rank two or more agents by their rates."""
    everyone = agents_in(results, unscored)
    agents = {agent: rows for agent, rows in everyone.items() if len(having(rows))}
    if len(agents) < 2:
        hint = " Give a file for each, or name their column with --column agent=NAME."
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
    scores, app = task_table([nested(agents[row["agent"]]) for row in ranking], weighting)
    tests = paired_tests(scores, app)
    _add_ranks(ranking, tests)
    if partial_agents := int(np.isnan(scores).any(axis=1).sum()):
        notes.append(
            f"{partial_agents:,} of {len(ranking):,} agents lack a score on some of the "
            f"{len(app):,} tasks. Each rate is over the agent's own tasks, so the order may be "
            "unfair. The rank intervals compare each pair on the tasks that both have."
        )
    rate = rate_name(agents, results.of_rubrics)
    frontier = against_cost(agents, ranking, tests, rate, weighting)
    caption = f"{rate} and rank on fresh tasks like these, each with a 95% interval."
    if len(results.labels.get("app", ())) > 1:
        caption += f" {WEIGHTINGS[weighting]}"
    header = ("Rank", "Agent", "Rate", "Interval", "Possible ranks", "Group")
    blocks: list[Block] = [
        *section(caption, header, map(_line, ranking), most=len(ranking)),
        "No two agents in a group can be told apart, once the many comparisons are allowed for. "
        "Neighbours in different groups may be just as close.",
        *weighting_blocks(ranking, weighting),
        *unscored_sentences(agents, weighting),
        *frontier.blocks,
    ]
    groups: list[list[str]] = [[] for _ in range(ranking[-1]["group"])]
    for row in ranking:
        groups[row["group"] - 1].append(row["agent"])
    document = {"ranking": ranking, "groups": groups, "weighting": weighting, **frontier.document}
    document["notes"] = notes + frontier.notes
    records = {"ranking": ranking, "costs": document["costs"]}
    figures = {"ranking": partial(charts.ranking, rate, ranking), **frontier.figures}
    return findings_on(results, "Leaderboard", document, blocks, records, figures)


def _add_ranks(ranking: Sequence[dict[str, Any]], tests: Pairs) -> None:
    ranks = rank_intervals(tests)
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
