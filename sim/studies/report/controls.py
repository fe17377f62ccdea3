"""What the controls did to the claims."""

from sim.output.document import Block, Paragraph, Table
from sim.studies.plan import Control
from sim.studies.report.evidence import Data, Evidence, assignments

_MOST_MEASURED = 10  # so that a row fits on a page


def _unbroken(data: Data) -> list[str]:
    """The claims that stand and that no control breaks."""
    return [c["id"] for c in data["claims"] if c["verdict"] != "fail" and not c["broken_by"]]


def _failing_anyway(data: Data) -> list[str]:
    """The claims that a control should break, but that fail in the study itself."""
    named = {name for control in data["controls"] for name in control["breaks"]}
    return [c["id"] for c in data["claims"] if c["verdict"] == "fail" and c["id"] in named]


def remarks(data: Data) -> list[str]:
    found = []
    if controls := [control for control in data["controls"] if control["breaks"]]:
        failed = [control["id"] for control in controls if not control["worked"]]
        count = f"{len(controls) - len(failed)} of {len(controls)}"
        exceptions = f"; not {', '.join(failed)}" if failed else ""
        found.append(f"Controls that broke their claims: {count}{exceptions}.")
    if moot := _failing_anyway(data):
        fail = "fail" if len(moot) > 1 else "fails"
        found.append(f"{', '.join(moot)} {fail} without a control too, so that shows nothing.")
    if flagged := _unbroken(data):
        found.append(f"No control breaks {', '.join(flagged)}.")
    return found


def blocks(evidence: Evidence) -> list[Block]:
    data, controls = evidence.data, evidence.study.controls
    shown: list[Block] = []
    if controls:
        header = ("Control", "Sets", "Must break", "Did it?", "Measured", "Also breaks")
        pairs = zip(controls, data["controls"], strict=True)
        rows = [_row(planned, control, evidence) for planned, control in pairs]
        caption = (
            "A control switches a mechanism off, on the same random draws. A claim that rests on "
            "that mechanism must then fail."
        )
        shown.append(Table(header, rows, caption, "controls"))
    if what_ifs := [control for control in evidence.plan.controls if control not in controls]:
        rows = [[each.id, each.text or "–", assignments(each.set)] for each in what_ifs]
        caption = "A measurement “under” a what-if is taken with its changes, on the same draws."
        shown.append(Table(("What-if", "Meaning", "Sets"), rows, caption, "what_ifs"))
    if flagged := _unbroken(data):
        lead = f"No control breaks {', '.join(flagged)}."
        shown.append(Paragraph("A pass there is not evidence for any one mechanism.", lead))
    return shown


def _row(planned: Control, control: Data, evidence: Evidence) -> list[str]:
    data, labels = evidence.data, evidence.labels
    named = [claim for claim in control["claims"] if claim["id"] in planned.breaks]
    others = [
        claim["id"]
        for claim in data["claims"]
        if planned.id in claim["broken_by"] and claim["id"] not in planned.breaks
    ]
    measured = [
        f"{labels.label(row['measurement'])} = {labels.text(row['measurement'], row['mean'])}"
        for claim in named
        for row in claim["conditions"]
        if row["verdict"] != "pass" or claim["verdict"] == "pass"
    ]
    if len(measured) > _MOST_MEASURED:
        measured[_MOST_MEASURED:] = [f"and {len(measured) - _MOST_MEASURED} more, in results.json"]
    if not named:
        outcome = "–"
    elif not control["worked"]:
        outcome = "NO: " + ", ".join(f"{claim['id']} {claim['verdict']}" for claim in named)
    elif failing := [name for name in _failing_anyway(data) if name in planned.breaks]:
        fail = "fail" if len(failing) > 1 else "fails"
        outcome = f"yes, but {', '.join(failing)} {fail} without it too"
    else:
        outcome = "yes"
    return [
        planned.text or planned.id,
        assignments(planned.set),
        ", ".join(planned.breaks) or "–",
        outcome,
        "; ".join(measured) or "–",
        ", ".join(others) or "–",
    ]
