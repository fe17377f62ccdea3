"""Success against cost: which agents another beats on both."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sim.analysis import charts
from sim.analysis.agents import Agents, nested, task_table
from sim.analysis.costs import cost_cells, cost_fields, priced, spent_in
from sim.analysis.findings import Block, section, share
from sim.stats.ranking import Pairs, beaten_on_both, paired_cost_tests


class Frontier(NamedTuple):
    """What a comparison adds to its findings."""

    document: dict[str, Any]
    blocks: list[Block]
    figures: dict[str, Any]
    notes: list[str]


def no_frontier() -> Frontier:
    return Frontier({"against": None, "costs": []}, [], {}, [])


def against_cost(
    agents: Agents, rates: Sequence[Mapping[str, Any]], tests: Pairs, rate: str, weighting: str
) -> Frontier:
    """Compare the agents on the first thing spent that two of them record, if there is one.

    Args:
        agents: Each has a score.
        rates: For each in turn, `agent`, `estimate`, `low` and `high`.
        tests: Of their rates, in the same order.
        rate: What the rate is called.
        weighting: What weighs equally: "apps" or "tasks".
    """
    tables = [agents[row["agent"]] for row in rates]
    for name in spent_in(tables[0]):
        known = [place for place, rows in enumerate(tables) if len(priced(rows, name))]
        if len(known) > 1:
            break
    else:
        return no_frontier()
    listed, notes = [], []
    for place, row in enumerate(rates):
        if place not in known:
            notes.append(f"{row['agent']} has no {name}, and is left out of that comparison.")
            continue
        fields, remarks = cost_fields(tables[place], name, weighting)
        listed.append({key: row[key] for key in ("agent", "estimate", "low", "high")} | fields)
        notes += [f"{row['agent']}: {remark}" for remark in remarks]
    costs = task_table([nested(priced(tables[place], name), name) for place in known], weighting)
    beaten = beaten_on_both(tests.among(known), paired_cost_tests(*costs))
    for row, by in zip(listed, beaten, strict=True):
        row["beaten_by"] = [listed[rival]["agent"] for rival in np.flatnonzero(by)]
        row["behind"] = [rival["agent"] for rival in listed if _is_behind(row, rival, name)]
    figures = {"success_against_cost": partial(charts.against_cost, rate, name, listed)}
    return Frontier({"against": name, "costs": listed}, _blocks(listed, name), figures, notes)


def _is_behind(row: Mapping[str, Any], rival: Mapping[str, Any], name: str) -> bool:
    """Whether the rival's estimates are better on one count, and no worse on the other."""
    gain = round(rival["estimate"] - row["estimate"], 12)
    saving = row[name] - rival[name]
    return bool(min(gain, saving) >= 0 and max(gain, saving) > 0)


def _blocks(listed: Sequence[Mapping[str, Any]], name: str) -> list[Block]:
    lines = (
        (
            *(row["agent"], share(row["estimate"]), *cost_cells(row, name)),
            *(cost_cells(row, f"{name}_per_success")[0], _standing(row)),
        )
        for row in listed
    )
    return [
        *section(
            f"Success against {name}, which is a trajectory's mean with its 95% interval:",
            ("Agent", "Rate", name.title(), "Interval", "Per success", "Beaten on both?"),
            lines,
            most=len(listed),
        ),
        "Yes: paired tests show that another agent succeeds more and spends less, with the many "
        "comparisons allowed for. Inconclusive: another's estimates are better, but chance could "
        "explain one lead or both. No: none has better estimates on both.",
    ]


def _standing(row: Mapping[str, Any]) -> str:
    if not row["beaten_by"]:
        return "inconclusive" if row["behind"] else "no"
    best, *others = row["beaten_by"]
    return f"yes, by {best}" + (f" and {len(others):,} more" if others else "")
