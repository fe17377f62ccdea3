"""The entries of results.json for claims and the paper's figures. They may not change."""

from typing import Any

from sim.studies.plan import Claim, Condition, PaperFigure
from sim.studies.verdicts import (
    Columns,
    Summary,
    claim_verdict,
    condition_verdict,
    fixed,
    median_and_interval,
    share_holding,
    summarise,
    verdict_over_worlds,
)


def fixed_summary(column: Any, results_format: int) -> Summary:
    mean, se, low, high, undefined = summarise(column, results_format)
    return Summary(fixed(mean), fixed(se), fixed(low), fixed(high), undefined)


def claim_entry(
    claim: Claim, columns: Columns, results_format: int, truths: Columns | None
) -> dict[str, Any]:
    def measured(name: str) -> dict[str, Any]:
        return {"measurement": name} | fixed_summary(columns[name], results_format)._asdict()

    def tested(condition: Condition) -> dict[str, Any]:
        row = measured(condition.measurement) | {
            "comparison": condition.comparison,
            "threshold": condition.threshold,
            "verdict": condition_verdict(condition, columns, results_format),
        }
        if condition.margin:
            row["margin"] = measured(condition.margin)
        return row

    judged: dict[str, Any] = {
        "id": claim.id,
        "verdict": claim_verdict(claim, columns, results_format),
        "holds": fixed(share_holding(claim, columns)),
        "conditions": [tested(condition) for condition in claim.conditions],
        "shown": [measured(name) for name in claim.show],
    }
    if truths is not None:
        judged["verdict"], judged["holds_in_worlds"] = verdict_over_worlds(claim.conditions, truths)
        for condition, row in zip(claim.conditions, judged["conditions"], strict=True):
            row["verdict"], row["holds_in_worlds"] = verdict_over_worlds([condition], truths)
        for row in judged["conditions"] + judged["shown"]:
            row["true"] = spread(truths[row["measurement"]])
    return judged


def spread(column: Any) -> dict[str, float]:
    return dict(zip(("median", "low", "high"), median_and_interval(column), strict=True))


def paper_entry(figure: PaperFigure, simulated: Summary) -> dict[str, Any]:
    return {
        "measurement": figure.measurement,
        "paper": figure.value,
        "paper_se": fixed(figure.error),
        "n": figure.n,
        "simulated": simulated.mean,
        "z": fixed((simulated.mean - figure.value) / figure.error),
        "held_out": figure.held_out,
        "source": figure.source,
    }
