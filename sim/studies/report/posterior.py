"""What a report adds for a study whose claims are judged over a posterior."""

from sim.output.document import Block, Paragraph, Table
from sim.output.text import number, percent
from sim.studies.report.evidence import Evidence, listed

RULE = (
    "Many worlds fit the paper's figures. A claim passes if it is true in at least 95% of them, "
    "fails if it is true in at most 5%, and is otherwise inconclusive. The median and the 95% "
    "interval are of the true value, over those worlds."
)
_STATUS = {"informed": "inform it", "one-sided": "limit one side", "open": "leave it open"}


def fraction(value: float) -> str:
    """Only all and none are shown as 100% and 0%, and rounding never crosses a verdict's limit."""
    if 0.995 <= value < 1:
        return "over 99%"
    if 0 < value <= 0.005:
        return "under 1%"
    return percent(value, 1 if round(value, 2) in (0.05, 0.95) else 0)


def warnings(evidence: Evidence) -> list[Paragraph]:
    """What a report opens with, if its fit was rejected or did not settle."""
    fit = evidence.data.get("posterior")
    if fit is None or (fit["fits"] and fit["settled"]):
        return []
    if fit["fits"]:
        return [Paragraph("The fit did not settle, so its intervals are rough.", tone="warning")]
    text = "No parameters could have produced the published values, so don't rely on this report."
    if hardest := [f"“{evidence.labels.label(name)}”" for name in fit.get("hardest", ())]:
        text += f" The fit missed most on {listed(hardest)}."
    return [Paragraph(text, "The fit was rejected.", "bad")]


def plain_warnings(evidence: Evidence) -> list[str]:
    """For an author who cites the numbers, and may never open the report."""
    return [f"{each.lead} {each.text}".strip() for each in warnings(evidence)]


def blocks(evidence: Evidence) -> list[Block]:
    fit = evidence.data.get("posterior")
    if fit is None:
        return []
    rows = [
        [
            row["name"],
            number(row["fitted"]),
            f"{number(row['low'])} to {number(row['high'])}",
            f"{row['bound_low']:g} to {row['bound_high']:g}",
            _STATUS.get(row["status"], row["status"]),
        ]
        for row in fit["parameters"]
    ]
    header = ["Parameter", "Median", "95% interval", "Bounds", "The data"]
    return [
        f"The posterior is {fit['draws']:,} worlds that fit the paper's figures, and each "
        "replicate is run in another of them. A world's true values are measured on "
        f"{fit['true_tasks']:,} tasks. {fit['priors']}",
        Table(header, rows, "The fitted parameters.", "posterior"),
        "These intervals assume the world's mechanisms. They don't cover a wrong choice of those.",
    ]
