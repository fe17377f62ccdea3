"""The question and the finding. Each sentence follows from this run's verdicts and numbers."""

import math

from sim.output.document import Block, Bullets, Item, Paragraph
from sim.studies.plan import Finding
from sim.studies.report.claims import mean_text, needs
from sim.studies.report.evidence import Data, Evidence, assignments, listed, one_line
from sim.studies.report.posterior import fraction

_SHOWN_PASSES = 3
_OUTCOMES = {"pass": "holds", "fail": "does not hold", "inconclusive": "is undecided"}


def blocks(evidence: Evidence, *, brief: bool) -> list[Block]:
    """With `brief`, no claim is spelled out, since a list of them follows."""
    shown: list[Block] = []
    if question := one_line(evidence.plan.question):
        shown.append(Paragraph(question, "Question."))
    if text := finding(evidence):
        shown.append(Paragraph(text, "Finding."))
    if not brief and (claims := _not_yet_told(evidence)):
        shown.append(Bullets([_outcome(claim, evidence) for claim in claims]))
    return shown


def status(evidence: Evidence) -> list[Block]:
    if not evidence.data["exploratory"]:
        return []
    changes = evidence.data["set"]
    text = f"Changed: {assignments(changes)}." if changes else ""
    return [Paragraph(text, "Exploratory run: not the registered study.", "warning")]


def finding(evidence: Evidence) -> str:
    sentences = [evidence.filled(each.text) for each in _standing(evidence)]
    sentences += _tally(evidence) or _agreement(evidence)
    sentences += _fitted(evidence)
    idle = [c["id"] for c in evidence.data["controls"] if c["breaks"] and not c["worked"]]
    if len(idle) == 1:
        sentences.append(f"The control {idle[0]} did not break what it should.")
    elif idle:
        sentences.append(f"The controls {listed(idle)} did not break what they should.")
    return " ".join(sentences)


def _standing(evidence: Evidence) -> list[Finding]:
    """The plan's findings whose claims have the verdicts that they rest on."""
    verdicts = evidence.verdicts
    return [
        each
        for each in evidence.plan.findings
        if all(verdicts[claim] == "pass" for claim in each.passes)
        and all(verdicts[claim] == "fail" for claim in each.fails)
    ]


def _tally(evidence: Evidence) -> list[str]:
    verdicts = evidence.verdicts
    if not verdicts:
        return []
    if len(verdicts) == 1:
        (verdict,) = verdicts.values()
        return [f"The study's one claim {_OUTCOMES[verdict]} in the simulation."]
    passes = list(verdicts.values()).count("pass")
    if passes == len(verdicts):
        subject = "Both claims" if passes == 2 else f"All {passes} claims"
        return [f"{subject} hold in the simulation."]
    verb = "hold" if passes > 1 else "holds"
    clauses = [f"Of {len(verdicts)} claims, {passes or 'none'} {verb} in the simulation"]
    for verdict, one, several in (
        ("fail", "fails", "fail"),
        ("inconclusive", "is undecided", "are undecided"),
    ):
        if ids := [claim for claim in verdicts if verdicts[claim] == verdict]:
            clauses.append(f"{listed(ids)} {one if len(ids) == 1 else several}")
    return ["; ".join(clauses) + "."]


def _fitted(evidence: Evidence) -> list[str]:
    """A pass that was tuned for should not be read as a prediction."""
    passes = [claim for claim in evidence.data["claims"] if claim["verdict"] == "pass"]
    fitted = [claim["id"] for claim in passes if claim["role"] == "fitted"]
    if not fitted:
        return []
    if len(fitted) == 1:
        return [f"{fitted[0]} was fitted, so its pass is no prediction."]
    subject = "All that hold" if len(fitted) == len(passes) else listed(fitted)
    return [f"{subject} were fitted, so their passes are no predictions."]


def _agreement(evidence: Evidence) -> list[str]:
    """For a study without claims."""
    scored = [row for row in evidence.data["paper"] if not math.isnan(row["z"])]
    sentences = []
    for held_out, kind in (False, "that tuning aims at"), (True, "held out of tuning"):
        if misses := [abs(row["z"]) for row in scored if row["held_out"] == held_out]:
            close = sum(miss <= 2 for miss in misses)
            sentences.append(
                f"Of the paper's values {kind}, the simulation matches {close} of {len(misses)} "
                "within two standard errors."
            )
    return sentences


def _not_yet_told(evidence: Evidence) -> list[Data]:
    """Every claim that did not pass and that no finding explains. With no finding, some passes."""
    standing = _standing(evidence)
    explained = {claim for each in standing for claim in each.fails}
    claims = evidence.data["claims"]
    passes = [] if standing else [claim for claim in claims if claim["verdict"] == "pass"]
    others = [c for c in claims if c["verdict"] != "pass" and c["id"] not in explained]
    return passes[:_SHOWN_PASSES] + others


def _outcome(claim: Data, evidence: Evidence) -> Item:
    """The claim, and the first measurement that decided it."""
    rows = claim["conditions"]
    row = next((row for row in rows if row["verdict"] == claim["verdict"]), rows[0])
    name, labels = row["measurement"], evidence.labels
    mean = mean_text(row, labels)
    text = (
        f"“{one_line(claim['text'])}” The simulation gives {mean} "
        f"for “{labels.label(name)}”, and the claim needs {needs(row, labels)}."
    )
    if "true" in row:
        interval = labels.interval(name, row["true"]["low"], row["true"]["high"])
        text = (
            f"“{one_line(claim['text'])}” That is true in {fraction(claim['holds_in_worlds'])} of "
            f"the worlds that fit. The 95% interval of “{labels.label(name)}” is {interval}, and "
            f"the claim needs {needs(row, labels)}."
        )
    return Item(text, f"{claim['id']} {_OUTCOMES[claim['verdict']]}.")
