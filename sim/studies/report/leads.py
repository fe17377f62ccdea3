"""Where a verdict on a lead says more than the data do.

A condition with a `margin` is inconclusive when its threshold lies within it. One without tests the
bare lead, one end of its interval, or the lead in standard errors. Such a verdict stands, and the
report says if the data can't decide it. These conditions are known by their measurements' names.
"""

import re

from sim.studies.report.evidence import Data, Evidence
from sim.studies.report.labels import POINTS, scaled

_ONE_END = re.compile(r"(?P<lead>.+)_(low|high)")
_IN_ERRORS = re.compile(r"(?P<stem>.+)_z(?P<rival>\..+)")
_A_LEAD = re.compile(r"lead|_z\.")
_STANDS = "The verdict stands as registered, but"
_TIE = "the data can't tell a lead from a tie"
_WITHIN = "the threshold lies within the data's margin"


def doubt(claim: Data, evidence: Evidence) -> str:
    """What the data leave open about the claim, as a clause. Empty if nothing is."""
    rows = [row for row in claim["conditions"] if open_lead(row, evidence)]
    if not rows:
        return ""
    is_lead = any(_A_LEAD.search(row["measurement"]) or row["threshold"] == 0 for row in rows)
    return _TIE if is_lead else _WITHIN


def remarks(claim: Data, evidence: Evidence) -> list[str]:
    """Empty unless one of the claim's conditions is on a lead that the data leave open."""
    found = [text for row in claim["conditions"] if (text := open_lead(row, evidence))]
    return [*dict.fromkeys(found), f"{_STANDS} {doubt(claim, evidence)}."] if found else []


def open_lead(condition: Data, evidence: Evidence) -> str:
    name, labels = condition["measurement"], evidence.labels
    if "margin" in condition or condition["verdict"] == "inconclusive":
        return ""
    if found := _tested_lead(condition, evidence):
        lead, margin, threshold = found
        mean = evidence.summaries[lead].mean
        if not abs(mean - threshold) < margin:
            return ""
        # A plan may give a unit to the end that it tests, and none to the lead.
        in_units_of = name if _ONE_END.fullmatch(name) else lead
        unit = labels.unit(in_units_of)
        shown = f"{100 * mean:z.1f}" if unit == POINTS else scaled(mean, unit)
        reach = labels.text(in_units_of, margin)
        if _IN_ERRORS.fullmatch(name):
            reach += f" ({abs(condition['threshold']):g} standard errors)"
        return f"“{labels.label(lead)}” is {shown} ± {reach}."
    if name.endswith("lead_low") and condition["verdict"] == "fail":
        value = labels.text(name, condition["mean"])
        return f"“{labels.label(name)}” is {value}, so no lead was shown, but one may exist."
    return ""


def _tested_lead(condition: Data, evidence: Evidence) -> tuple[str, float, float] | None:
    """The lead's name, its margin, and the value that it has to exceed."""
    name, summaries = condition["measurement"], evidence.summaries
    if f"{name}_margin" in summaries:
        return name, summaries[f"{name}_margin"].mean, condition["threshold"]
    if (end := _ONE_END.fullmatch(name)) and (lead := end["lead"]) in summaries:
        is_an_end = lead.endswith("lead") or f"{lead}_margin" in summaries  # not a low level, say
        margin = abs(condition["mean"] - summaries[lead].mean)
        return (lead, margin, condition["threshold"]) if is_an_end else None
    if score := _IN_ERRORS.fullmatch(name):
        lead, error = score.expand(r"\g<stem>\g<rival>"), score.expand(r"\g<stem>_se\g<rival>")
        if lead in summaries and error in summaries:
            return lead, abs(condition["threshold"]) * summaries[error].mean, 0
    return None
