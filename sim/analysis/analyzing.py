"""`analyze`: each agent's success rate, and what lies behind it."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Unpack

import numpy as np

from sim import stats
from sim.analysis import falloff, report, selfcheck
from sim.analysis.agents import (
    Agents,
    agents_in,
    bounds,
    check_choices,
    count_unscored,
    having,
    in_label_order,
    nested,
    unscored_sentences,
)
from sim.analysis.costs import cost_blocks, cost_fields, spent_in
from sim.analysis.findings import Block, Findings, findings_on, flatten
from sim.analysis.headline import Estimator, app_rows, estimator, headline, rate_name
from sim.analysis.report import LEVELS, Summary
from sim.model.trajectories import Trajectories
from sim.readers.columns import ReadOptions
from sim.readers.files import Data
from sim.readers.reading import load
from sim.stats.rates import METHOD
from sim.stats.repeats import MAX_K


def analyze(
    data: Data,
    *,
    method: str = METHOD,
    weighting: str = "apps",
    seed: int = 0,
    threshold: float | None = None,
    unscored: str = "skip",
    **columns: Unpack[ReadOptions],
) -> Findings:
    """Each agent's rate and cost with 95% intervals, pass@k, variances and the rubric falloff.

    Args:
        data: A path, a DataFrame or `Trajectories`; a list of them; or a dict of them by agent.
        method: The interval: "likelihood", "cluster-t" or "bootstrap".
        weighting: What weighs equally in the rates: "apps", or "tasks" as on leaderboards.
        seed: Of the bootstrap.
        threshold: The lowest score that passes. Without it, scores are averaged as they are.
        unscored: "skip" leaves missing scores out, and "fail" counts them as failures.
        **columns: How to read the data, such as `task="id"` or `axis=["theme"]`.
    """
    intervals = estimator(method, seed)
    check_choices(unscored, weighting)
    results = load(data, columns, threshold=threshold)
    # The bootstrap's draws follow the codes, which must not follow the rows' order.
    agents = agents_in(in_label_order(results) if method == "bootstrap" else results, unscored)
    by_agent, notes = {}, []
    for agent, rows in agents.items():
        summary, remarks = _summary(rows, weighting, intervals)
        by_agent[agent] = {"agent": agent, **summary}
        notes += [f"{agent}: {remark}" for remark in remarks]
    by = "apps" if results.has("n_apps") else "rubrics"
    if results.of_rubrics:
        notes += _add_rubrics(agents, by_agent, by, weighting, method)
    summaries, rate = list(by_agent.values()), rate_name(agents, results.of_rubrics)
    blocks: list[Block] = [
        *report.rate_blocks(summaries, rate, method, weighting),
        *unscored_sentences(agents, weighting),
        *selfcheck.beside_stated(results, agents, by_agent),
        *cost_blocks(summaries, spent_in(results)),
        *report.detail_blocks(summaries, by),
    ]
    records = {
        "agents": [_agent_row(summary) for summary in summaries],
        "rubrics": [{"agent": s["agent"], **s["rubrics"]} for s in summaries if s["rubrics"]],
        "apps": flatten(summaries, "apps"),
        "pass_rates": report.pass_rows(summaries),
        "axes": flatten(summaries, "axes"),
        "falloff": [_target_row(cell, by) for cell in report.falloff_rows(summaries)],
    }
    document = {"agents": summaries, "weighting": weighting, "notes": notes}
    figures = report.figures(summaries, rate, by)
    return findings_on(results, "Analysis", document, blocks, records, figures)


def _summary(rows: Trajectories, weighting: str, intervals: Estimator) -> tuple[Summary, list[str]]:
    """One agent's figures, and the remarks on them."""
    summary, remarks = headline(rows, weighting, intervals)
    unscored = count_unscored(rows)
    summary |= {
        "episodes": len(rows),
        "unscored": unscored,
        "bounds": bounds(rows, weighting) if unscored else None,
        **{key: {} for key in ("pass_at_k", "pass_hat_k", "too_few_trials")},
        "variance": dict.fromkeys(LEVELS, math.nan),
        "apps": app_rows(rows, intervals),
        "axes": [],
        "rubrics": None,
    }
    for name in spent_in(rows):
        fields, on_cost = cost_fields(rows, name, weighting)
        summary |= fields
        remarks += on_cost
    if not len(having(rows)):
        return summary, remarks
    in_apps = nested(rows)
    variance = asdict(stats.variance_by_level(in_apps))
    summary["variance"] = {level: variance[level] for level in LEVELS}
    for axis, found in stats.axis_sensitivity(in_apps).items():
        summary["axes"].append(
            {"axis": axis, "mad": found.mad, "noise_floor": found.noise_floor, "pairs": found.pairs}
        )
        remarks += [f"axis {axis}: {note}" for note in found.notes]
    if in_apps.binary:
        summary |= _pass_rates(rows, weighting)
    else:
        remarks.append("pass@k needs verdicts: give --threshold, the lowest score that passes.")
    return summary, remarks


def _agent_row(summary: Summary) -> Summary:
    row = {key: value for key, value in summary.items() if key not in ("bounds", "rubrics")}
    low, high = summary["bounds"] or (math.nan, math.nan)
    return row | {"bound_low": low, "bound_high": high}


def _target_row(cell: Summary, by: str) -> Summary:
    """A row of the table that `tune` reads."""
    fields = {key: value for key, value in cell.items() if key != "agent"}
    # The bins hold the same tasks as the row "all", and a fit must not count them twice.
    return {"model": cell["agent"], **fields, "held_out": "yes" if cell[by] == "all" else ""}


def _pass_rates(rows: Trajectories, weighting: str) -> Summary:
    """For every k up to the trials that were run, scored or not."""
    episodes = nested(rows, weighting=weighting)
    rates = stats.pass_rates(episodes)
    trials = np.bincount(nested(rows, "worst_case").configuration)
    scored = len(episodes.task)
    ks = range(1, min(int(trials.max()), MAX_K) + 1)
    return {
        "pass_at_k": {k: rates.pass_at_k.get(k, math.nan) for k in ks},
        "pass_hat_k": {k: rates.pass_hat_k.get(k, math.nan) for k in ks},
        "too_few_trials": {k: len(trials) - scored + rates.too_few.get(k, scored) for k in ks},
    }


def _add_rubrics(
    agents: Agents, summaries: Mapping[str, Summary], by: str, weighting: str, method: str
) -> list[str]:
    """Fill in each summary's `rubrics`, and return the notes on them."""
    counts = np.concatenate([rows.column("n_rubrics") for rows in agents.values()], dtype=float)
    edges = falloff.APP_EDGES if by == "apps" else falloff.quartile_edges(counts)
    for agent, rows in agents.items():
        if len(scored := having(rows)):
            found = falloff.rubric_summary(scored, by, edges, weighting, method)
            summaries[agent]["rubrics"] = found
    if (counts > falloff.MAX_RUBRICS).any():
        return [f"The shape for tune caps tasks at {falloff.MAX_RUBRICS} rubrics."]
    return []
