"""The report's verdicts, and the measurements behind them."""

import math
from collections import Counter

from sim.output.document import Block, Bullets, Item, Paragraph, Table
from sim.studies.report.evidence import Data, Evidence, measured, one_line, sizes_text
from sim.studies.report.labels import MOST_DIGITS, Labels, scale, scaled
from sim.studies.report.posterior import RULE, fraction
from sim.studies.verdicts import fitted_but_called_held_out

_COMPARISONS = {"<": "under", "<=": "at most", ">": "over", ">=": "at least"}
_MET = {"pass": "yes", "fail": "no", "inconclusive": "undecided"}
_ROLES = {
    "fitted": "A fitted claim's number was a tuning target, so its pass predicts nothing.",
    "held-out": "A held-out claim's number was not used in tuning.",
    "structural": "A structural claim follows from how the world is built.",
}
_RULE = (
    "A replicate is one simulated copy of the whole study. A claim passes or fails when the 99% "
    "Monte Carlo interval of each measurement's mean over the replicates lies on one side of its "
    "threshold. Otherwise it is inconclusive."
)


def needs(condition: Data, labels: Labels) -> str:
    threshold = labels.exact(condition["measurement"], condition["threshold"])
    return f"{_COMPARISONS[condition['comparison']]} {threshold}"


def _role(claim: Data, evidence: Evidence) -> str:
    is_late = any(each.after_the_fact for each in evidence.plan.claims if each.id == claim["id"])
    return f"{claim['role']}, after the fact" if is_late else str(claim["role"])


def digits_for(row: Data, labels: Labels) -> int:
    """Enough that the mean and its interval don't look equal to a threshold that they are not."""
    unit, threshold = labels.unit(row["measurement"]), row.get("threshold")
    values = [row[key] for key in ("mean", "low", "high")]
    values = [value for value in values if math.isfinite(value) and value != threshold]
    digits = 3
    while threshold is not None and digits < MOST_DIGITS:
        shown = {scaled(value, unit, digits).replace(",", "") for value in values}
        if not any(math.isclose(float(text), threshold * scale(unit)) for text in shown):
            break
        digits += 1
    return digits


def mean_text(row: Data, labels: Labels) -> str:
    """The mean, with its margin if the claim gives it one."""
    name, digits = row["measurement"], digits_for(row, labels)
    if "margin" not in row:
        return labels.text(name, row["mean"], digits)
    mean = scaled(row["mean"], labels.unit(name), digits)
    return f"{mean} ± {labels.text(name, row['margin']['mean'], digits)}"


def brief(evidence: Evidence) -> list[Block]:
    """For a terminal: one table, then the claims in words."""
    claims, labels = evidence.data["claims"], evidence.labels
    if not claims:
        return []
    if "posterior" in evidence.data:
        listing = Bullets([Item(one_line(claim["text"]), claim["id"]) for claim in claims])
        return [_over_worlds(evidence, brief=True), listing, *_warnings(evidence, [])]
    rows = []
    for claim in claims:
        lead = [claim["id"], claim["verdict"], _role(claim, evidence)]
        for row in claim["conditions"]:
            name = row["measurement"]
            rows.append([*lead, labels.label(name), mean_text(row, labels), needs(row, labels)])
            lead = [""] * len(lead)
    return [
        Table(["Id", "Verdict", "Role", "Measurement", "Mean", "Needs"], rows),
        Bullets([Item(one_line(claim["text"]), claim["id"]) for claim in claims]),
        *_warnings(evidence, [(claim["conditions"], "") for claim in claims]),
    ]


def blocks(evidence: Evidence) -> list[Block]:
    claims = evidence.data["claims"]
    if not claims:
        return []
    counts = Counter(claim["verdict"] for claim in claims)
    tally = ", ".join(f"{counts[name]} {name}" for name in ("pass", "fail", "inconclusive"))
    roles = [text for role, text in _ROLES.items() if any(c["role"] == role for c in claims)]
    if any(claim.after_the_fact for claim in evidence.plan.claims):
        roles.append("A claim marked “after the fact” was written when its result was known.")
    # In format 1, verify looks for rows that start with the id and the verdict.
    rows = [[c["id"], c["verdict"], _role(c, evidence), one_line(c["text"])] for c in claims]
    judged = [(measured(claim), "") for claim in claims]
    for claim in claims:
        if claim["at_paper_size"]:
            judged.append((measured(claim["at_paper_size"]), " at the paper's size"))
    return [
        Table(["Id", "Verdict", "Role", "Claim"], rows, f"The claims: {tally}.", "verdicts"),
        " ".join(roles),
        _over_worlds(evidence, brief=False)
        if "posterior" in evidence.data
        else _conditions(evidence),
        *_warnings(evidence, judged),
        *_exact(evidence),
        *_single_replicates(evidence),
    ]


def _conditions(evidence: Evidence) -> Table:
    labels, rows = evidence.labels, []
    for claim in evidence.data["claims"]:
        for place, row in enumerate(measured(claim)):
            name, digits = row["measurement"], digits_for(row, labels)
            is_condition = "threshold" in row
            rows.append(
                [
                    claim["id"] if place == 0 else "",
                    labels.label(name),
                    mean_text(row, labels),
                    labels.interval(name, row["low"], row["high"], digits),
                    needs(row, labels) if is_condition else "–",
                    _MET[row["verdict"]] if is_condition else "–",
                ]
            )
    header = ["Id", "Measurement", "Mean", "99% interval", "Needs", "Met?"]
    return Table(header, rows, f"The measurements behind the verdicts. {_RULE}", "conditions")


def _over_worlds(evidence: Evidence, *, brief: bool) -> Table:
    """In place of `_conditions`, for a study with a posterior."""
    labels, rows = evidence.labels, []
    for claim in evidence.data["claims"]:
        lead = [claim["id"], claim["verdict"], f"{fraction(claim['holds_in_worlds'])} of worlds"]
        for row in claim["conditions"] if brief else measured(claim):
            name, true = row["measurement"], row["true"]
            interval = labels.interval(name, true["low"], true["high"])
            cells = [interval] if brief else [labels.text(name, true["median"]), interval]
            cells.append(needs(row, labels) if "threshold" in row else "–")
            rows.append([*lead, labels.label(name), *cells])
            lead = [""] * len(lead)
    header = ["Id", "Verdict", "True in", "Measurement", "Median", "95% interval", "Needs"]
    if brief:
        return Table([name for name in header if name != "Median"], rows)
    return Table(header, rows, f"The measurements behind the verdicts. {RULE}", "conditions")


def _exact(evidence: Evidence) -> list[Block]:
    conditions = [row for claim in evidence.data["claims"] for row in claim["conditions"]]
    names = dict.fromkeys(row["measurement"] for row in conditions if row["se"] == 0)
    if not names or "posterior" in evidence.data:
        return []
    labels = "; ".join(map(evidence.labels.label, names))
    return [f"The same in every replicate, and so taken as exact: {labels}."]


def _single_replicates(evidence: Evidence) -> list[Block]:
    """How often a study that is run only once, as a paper's is, would show each claim."""
    data, paper_sizes = evidence.data, evidence.plan.paper_sizes
    header = ["Id", f"With {sizes_text(data['sizes'])}" if data["sizes"] else "Replicates"]
    if len(data["sizes"]) > 2:
        header[1] = "At this study's size"
    if paper_sizes:
        header.append(f"With the paper's {sizes_text(paper_sizes)}")
    rows = []
    for claim in data["claims"]:
        sizes = [claim, claim["at_paper_size"]] if paper_sizes else [claim]
        if any(0 < judged["holds"] < 1 for judged in sizes):
            rows.append([claim["id"], *(fraction(judged["holds"]) for judged in sizes)])
    if not rows:
        return []
    subject = "the true value" if "posterior" in data else "the mean of all the replicates"
    caption = (
        f"How often one replicate alone meets the claim. A verdict is about {subject}, but a real "
        "benchmark is run once, and luck can hide a true claim or show a false one. A low figure "
        "beside a pass means that one such study would often miss it."
    )
    return [Table(header, rows, caption, "replicates")]


def _warnings(evidence: Evidence, judged: list[tuple[list[Data], str]]) -> list[Block]:
    """`judged` has rows of measurements, each with words for the size that they are from."""
    undefined = [
        f"{evidence.labels.label(row['measurement'])} is undefined in {row['undefined']} of "
        f"{evidence.data['replicates']} replicates{where}."
        for rows, where in judged
        for row in rows
        if row["undefined"]
    ]
    sentences = [*fitted_but_called_held_out(evidence.plan), *dict.fromkeys(undefined)]
    return [Paragraph(" ".join(sentences), tone="warning")] if sentences else []
