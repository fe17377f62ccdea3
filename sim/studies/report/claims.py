"""The report's verdicts, and the measurements behind them."""

import math

from sim.output.document import Block, Bullets, Heading, Item, Link, Paragraph, Table
from sim.studies.report import leads
from sim.studies.report.evidence import (
    Data,
    Evidence,
    listed,
    measured,
    one_line,
    sizes_text,
    summary_in,
)
from sim.studies.report.intervals import never_varied
from sim.studies.report.labels import MOST_DIGITS, POINTS, Labels, scale, scaled
from sim.studies.report.posterior import RULE, fraction
from sim.studies.verdicts import fitted_but_called_held_out

_COMPARISONS = {"<": "under", "<=": "at most", ">": "over", ">=": "at least"}
_MET = {"fail": "no", "inconclusive": "inconclusive", "pass": "yes"}
"""Of a measurement's conditions, the first verdict here decides."""
_RULE = (
    "A replicate is one simulated copy of the whole study. A claim passes or fails when the 99% "
    "Monte Carlo interval of each measurement's mean over the replicates lies on one side of its "
    "threshold. Otherwise it is inconclusive."
)
_MARGINS = (
    "A number after ± is the measurement's own margin, over the real cases. It widens the "
    "interval on each side."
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
    if _is_lost_in_noise(row, labels):
        return f"{100 * row['mean']:z.1f} {POINTS}"
    if "margin" not in row:
        return labels.text(name, row["mean"], digits)
    mean = scaled(row["mean"], labels.unit(name), digits)
    return f"{mean} ± {labels.text(name, row['margin']['mean'], digits)}"


def _is_lost_in_noise(row: Data, labels: Labels) -> bool:
    """A difference that can't be told from 0 gets no extra digits to tell it from 0."""
    is_difference = labels.unit(row["measurement"]) == POINTS
    return is_difference and "threshold" not in row and row["low"] <= 0 <= row["high"]


def interval_text(row: Data, evidence: Evidence) -> str:
    shown, labels = evidence.quoted(row), evidence.labels
    if shown.low == shown.high:
        return "never varied"
    if _is_lost_in_noise(row, labels):
        return f"{100 * shown.low:z.1f} to {100 * shown.high:z.1f} {POINTS}"
    return labels.interval(row["measurement"], shown.low, shown.high, digits_for(row, labels))


def brief(evidence: Evidence) -> list[Block]:
    """For a terminal: one table, then the claims in words."""
    if not evidence.claims:
        return []
    is_posterior, rows = "posterior" in evidence.data, []
    for claim in evidence.claims:
        lead = [claim["id"], claim["verdict"], _role(claim, evidence)]
        if is_posterior:
            lead[2] = f"{fraction(claim['holds_in_worlds'])} of worlds"
        for label, value, interval, needed, _ in _rows(claim["conditions"], evidence):
            rows.append([*lead, label, interval if is_posterior else value, needed])
            lead = [""] * len(lead)
    middle = ["Role", "Measurement", "Mean"]
    if is_posterior:
        middle = ["True in", "Measurement", "95% interval"]
    in_words = [
        Item(one_line(claim["text"]), claim["id"], _cautions(claim, evidence))
        for claim in evidence.claims
    ]
    conditions = [row for claim in evidence.claims for row in claim["conditions"]]
    warnings = [*fitted_but_called_held_out(evidence.plan), *_undefined(conditions, evidence)]
    return [Table(["Id", "Verdict", *middle, "Needs"], rows), Bullets(in_words), *_warn(warnings)]


def verdicts(evidence: Evidence) -> list[Block]:
    if not evidence.claims:
        return []
    table = _verdict_table(evidence)
    rows = [
        [*row, Link("", _heading(claim))]
        for row, claim in zip(table.rows, evidence.claims, strict=True)
    ]
    return [
        _rule(evidence),
        Table([*table.header, "Evidence"], rows, table.caption),
        *_single_replicates(evidence),
    ]


def _rule(evidence: Evidence) -> str:
    rule = RULE if "posterior" in evidence.data else _RULE
    has_margins = any("margin" in row for claim in evidence.claims for row in claim["conditions"])
    return f"{rule} {_MARGINS}" if has_margins else rule


def _verdict_table(evidence: Evidence) -> Table:
    # In format 1, verify looks for rows that start with the id and the verdict.
    rows = [
        [claim["id"], claim["verdict"], _role(claim, evidence), one_line(claim["text"])]
        for claim in evidence.claims
    ]
    caption = "The claims and their verdicts."
    if any(claim.after_the_fact for claim in evidence.plan.claims):
        caption += " A claim marked “after the fact” was written when its result was known."
    return Table(["Id", "Verdict", "Role", "Claim"], rows, caption, "verdicts")


def manuscript_tables(evidence: Evidence) -> list[Table]:
    """The verdicts without their links, and every claim's measurements in one table."""
    if not evidence.claims:
        return []
    rows = [
        [claim["id"] if place == 0 else "", *row]
        for claim in evidence.claims
        for place, row in enumerate(_rows(measured(claim), evidence))
    ]
    caption = f"The measurements behind the verdicts. {_rule(evidence)}"
    conditions = Table(["Id", *_header(evidence)], rows, caption, "conditions")
    return [_verdict_table(evidence), conditions]


def _heading(claim: Data) -> str:
    return f"Claim {claim['id']}: {claim['verdict']}"


def each_claim(evidence: Evidence) -> list[Block]:
    """A section for each claim: its words, its measurements, and what qualifies its verdict."""
    shown: list[Block] = []
    for claim in evidence.claims:
        caption = f"The measurements of {claim['id']} ({_role(claim, evidence)})."
        if "holds_in_worlds" in claim:
            caption += f" It is true in {fraction(claim['holds_in_worlds'])} of worlds that fit."
        shown += [
            Heading(_heading(claim), level=3),
            one_line(claim["text"]),
            Table(_header(evidence), _rows(measured(claim), evidence), caption),
            *_warn(_cautions(claim, evidence)),
        ]
        if remarks := _remarks(claim, evidence):
            shown.append(Paragraph(" ".join(remarks), tone="aside"))
    return shown


def _header(evidence: Evidence) -> list[str]:
    if "posterior" in evidence.data:
        return ["Measurement", "Median", "95% interval", "Needs", "Met?"]
    return ["Measurement", "Mean", "99% interval", "Needs", "Met?"]


def _rows(measurements: list[Data], evidence: Evidence) -> list[list[str]]:
    """One row for each measurement, with all the conditions on it."""
    by_name: dict[str, list[Data]] = {}
    for row in measurements:
        by_name.setdefault(row["measurement"], []).append(row)
    labels, rows = evidence.labels, []
    for name, same in by_name.items():
        row = max(same, key=lambda each: digits_for(each, labels))
        value, interval = mean_text(row, labels), interval_text(row, evidence)
        if true := row.get("true"):
            value = mean_text({**row, "mean": true["median"]}, labels)
            interval = labels.interval(name, true["low"], true["high"])
        conditions = [each for each in same if "threshold" in each]
        needed = " and ".join(needs(each, labels) for each in conditions)
        found = {each["verdict"] for each in conditions}
        met = next((word for verdict, word in _MET.items() if verdict in found), "–")
        rows.append([labels.label(name), value, interval, needed or "–", met])
    return rows


def _cautions(claim: Data, evidence: Evidence) -> list[str]:
    cautions = [*evidence.cautions.get(claim["id"], ()), " ".join(leads.remarks(claim, evidence))]
    return list(filter(None, cautions))


def _remarks(claim: Data, evidence: Evidence) -> list[str]:
    remarks = _undefined(measured(claim), evidence)
    if claim["at_paper_size"]:
        remarks += _undefined(measured(claim["at_paper_size"]), evidence, " at the paper's size")
    for row in claim["conditions"]:
        is_open = row["verdict"] == "inconclusive" and not row.keys() & {"true", "margin"}
        if is_open and row["se"] > 0 and never_varied(summary_in(row), evidence.replicates()):
            remarks.append(
                f"“{evidence.labels.label(row['measurement'])}” never varied, but "
                f"{evidence.replicates():,} replicates are too few to rule out rare exceptions."
            )
    texts = {control.id: control.text or control.id for control in evidence.plan.controls}
    if breaking := [f"“{one_line(texts[name]).rstrip('.')}”" for name in claim["broken_by"]]:
        noun = "control" if len(breaking) == 1 else "controls"
        remarks.append(f"The claim fails under the {noun} {listed(breaking)}.")
    return remarks


def _single_replicates(evidence: Evidence) -> list[Block]:
    """How often a study that is run only once, as a paper's is, would show each claim."""
    data, paper_sizes = evidence.data, evidence.plan.paper_sizes
    header = ["Id", f"With {sizes_text(data['sizes'])}" if data["sizes"] else "Replicates"]
    if len(data["sizes"]) > 2:
        header[1] = "At this study's size"
    if paper_sizes:
        header.append(f"With the paper's {sizes_text(paper_sizes)}")
    rows = []
    for claim in evidence.claims:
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


def _undefined(rows: list[Data], evidence: Evidence, where: str = "") -> list[str]:
    sentences = (
        f"“{evidence.labels.label(row['measurement'])}” is undefined in {row['undefined']} of "
        f"{evidence.replicates()} replicates{where}."
        for row in rows
        if row["undefined"]
    )
    return list(dict.fromkeys(sentences))


def _warn(sentences: list[str]) -> list[Block]:
    return [Paragraph(" ".join(sentences), tone="warning")] if sentences else []
