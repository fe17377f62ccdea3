"""`analyze`: each agent's success rate, and what lies behind it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Unpack

import numpy as np

from sim import stats
from sim.analysis import falloff, selfcheck
from sim.analysis import report as report
from sim.analysis.findings import Block, Findings, flatten
from sim.analysis.headline import Estimator, app_rows, estimator, headlines, rate_name
from sim.analysis.outcomes import Outcomes, outcomes
from sim.analysis.report import LEVELS, Summary
from sim.core.parallel import ordered_map, threads_for_arrays
from sim.readers.columns import ReadOptions
from sim.readers.files import Data
from sim.readers.rows import load
from sim.stats.episodes import configuration_totals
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
    """Rates with 95% intervals, pass@k, variance by level and the rubric falloff, for each agent.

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
    rows = load(data, columns, threshold=threshold, unscored=unscored)
    if method == "bootstrap":  # its draws follow the codes, which must not follow the rows' order
        rows = rows.in_label_order()
    agents = outcomes(rows, unscored, weighting)
    summaries, remarks = _summaries(agents, intervals)
    notes = [*rows.notes, *remarks]
    by = "apps" if "n_apps" in rows.frame else "rubrics"
    if rows.rubrics is not None:
        notes += _add_rubrics(agents, summaries, by, method)
    rate = rate_name(agents)
    blocks: list[Block] = [
        rows.describe(),
        *report.rate_blocks(summaries, rate, method, weighting),
        *(sentence for agent in agents for sentence in agent.missing()),
        *selfcheck.beside_stated(rows, agents, summaries),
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
    document = {
        "agents": summaries,
        "weighting": weighting,
        "columns": rows.columns,
        "notes": notes,
    }
    figures = report.figures(summaries, rate, by)
    return Findings(document, "Analysis", blocks, records, figures, rows.paths)


def _summaries(agents: Sequence[Outcomes], intervals: Estimator) -> tuple[list[Summary], list[str]]:
    """Each agent's figures, and the remarks on them."""
    jobs: list[Callable[[], Any]] = [
        partial(headlines, agents, intervals),
        *(partial(_details, agent) for agent in agents),
        partial(app_rows, agents, intervals),
    ]
    rates, *details, apps = ordered_map(lambda job: job(), jobs, _threads(agents))
    summaries, notes = [], []
    for agent, (rate, on_rate), (detail, on_detail), own_apps in zip(
        agents, rates, details, apps, strict=True
    ):
        summaries.append({"agent": agent.agent, **rate, **detail, "apps": own_apps})
        notes += [f"{agent.agent}: {remark}" for remark in (*on_rate, *on_detail)]
    return summaries, notes


def _threads(agents: Sequence[Outcomes]) -> int:
    return threads_for_arrays(len(agent.frame) for agent in agents)


def _details(agent: Outcomes) -> tuple[Summary, list[str]]:
    """The figures that have no interval, and the remarks on them."""
    remarks: list[str] = []
    summary: Summary = {
        "episodes": len(agent.frame),
        "unscored": agent.unscored,
        "bounds": list(agent.bounds) if agent.unscored else None,
        **{key: {} for key in ("pass_at_k", "pass_hat_k", "too_few_trials")},
        "variance": dict.fromkeys(LEVELS, math.nan),
        "apps": [],
        "axes": [],
        "rubrics": None,
    }
    if not len(agent.scored):
        return summary, []
    variance = asdict(stats.variance_by_level(agent.in_apps))
    summary["variance"] = {level: variance[level] for level in LEVELS}
    for axis, found in stats.axis_sensitivity(agent.in_apps).items():
        summary["axes"].append(
            {"axis": axis, "mad": found.mad, "noise_floor": found.noise_floor, "pairs": found.pairs}
        )
        remarks += [f"axis {axis}: {note}" for note in found.notes]
    if agent.episodes.binary:
        summary |= _pass_rates(agent)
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


def _pass_rates(agent: Outcomes) -> Summary:
    """For every k up to the trials that were run, scored or not."""
    rates = stats.pass_rates(agent.episodes)
    _, trials = configuration_totals(agent.attempted)
    scored = len(agent.episodes.scenario)
    ks = range(1, min(int(trials.max()), MAX_K) + 1)
    return {
        "pass_at_k": {k: rates.pass_at_k.get(k, math.nan) for k in ks},
        "pass_hat_k": {k: rates.pass_hat_k.get(k, math.nan) for k in ks},
        "too_few_trials": {k: len(trials) - scored + rates.too_few.get(k, scored) for k in ks},
    }


def _add_rubrics(
    agents: Sequence[Outcomes], summaries: Sequence[Summary], by: str, method: str
) -> list[str]:
    """Fill in each summary's `rubrics`, and return the notes on them."""
    counts = np.concatenate([agent.frame["n_rubrics"] for agent in agents])
    edges = falloff.APP_EDGES if by == "apps" else falloff.quartile_edges(counts)

    def summarise(agent: Outcomes) -> Summary | None:
        return falloff.rubric_summary(agent, by, edges, method) if len(agent.scored) else None

    rubrics = ordered_map(summarise, agents, _threads(agents))
    for summary, found in zip(summaries, rubrics, strict=True):
        summary["rubrics"] = found
    if (counts > falloff.MAX_RUBRICS).any():
        return [f"The shape for tune caps tasks at {falloff.MAX_RUBRICS} rubrics."]
    return []
