"""A report's first screen. Each sentence follows from this run's verdicts and numbers."""

import math
import re
import shlex

from sim import __version__
from sim.output.document import Block, Bullets, Commands, Item, Paragraph
from sim.studies.plan import Finding
from sim.studies.report import leads, terms
from sim.studies.report.claims import interval_text, mean_text, needs
from sim.studies.report.evidence import (
    ROLES,
    Data,
    Evidence,
    assignments,
    listed,
    one_line,
    paragraphs,
)
from sim.studies.report.posterior import fraction, plain_warnings
from sim.studies.usage import changed_files
from sim.studies.verdicts import fitted_but_called_held_out

_SHOWN_PASSES = 3
_MOST_OUTCOMES = 8  # more would push the first figure and the contents several screens down
_SOURCE_SENTENCES = 2
_SHOWN_SOURCES = 3
_OUTCOMES = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}
_OF_SEVERAL = {"fail": "fail", "inconclusive": "are inconclusive"}
_ROLE_WORDS = {
    "held-out": ("Predictions", "held out of the fit"),
    "fitted": ("Fitted", "the parameters were tuned to meet them"),
    "structural": ("Structural", "they follow from how the simulation is built"),
}


def brief(evidence: Evidence) -> list[Block]:
    """For a terminal, where a list of the claims follows."""
    texts = {
        "Question.": one_line(evidence.plan.question),
        "Finding.": _findings(evidence),
        "Claims.": _tally(evidence),
    }
    return [Paragraph(text, lead) for lead, text in texts.items() if text]


def blocks(evidence: Evidence) -> list[Block]:
    question, source = one_line(evidence.plan.question), _source(evidence)
    findings = _findings(evidence)
    outcomes = _outcomes(evidence)
    in_question = terms.used_in([question])
    texts = [source, findings, *(one_line(claim["text"]) for claim in evidence.claims)]
    texts += [sentence for item in outcomes for sentence in item.children]
    in_the_rest = [each for each in terms.used_in(texts) if each not in in_question]

    shown: list[Block] = []
    if in_question:
        shown.append(Paragraph(" ".join(in_question), tone="aside"))
    if question:
        shown.append(Paragraph(question, "Question."))
    shown.append(Paragraph(" ".join([terms.SIMULATED, *in_the_rest]), tone="aside"))
    if source:
        shown.append(Paragraph(source, "Source."))
    if evidence.claims:
        shown += [Paragraph(_claims_made(evidence), "Claims."), Bullets(_by_role(evidence))]
    if not evidence.data["exploratory"]:
        shown.append(_how_to_check(evidence))
    if findings:
        shown.append(Paragraph(findings, "Finding."))
    if 0 < len(outcomes) <= _MOST_OUTCOMES:
        shown.append(Bullets(outcomes))
    return shown


def postponed(evidence: Evidence) -> list[Block]:
    """What decided the claims, if there is too much of it for the opening."""
    outcomes = _outcomes(evidence)
    return [Bullets(outcomes)] if len(outcomes) > _MOST_OUTCOMES else []


def _how_to_check(evidence: Evidence) -> Commands:
    text = (
        f"In the folder that has the study's prereg/, with trajsim {__version__} or later, this "
        "recomputes the frozen results and compares them byte for byte."
    )
    return Commands(text, [f"trajsim verify {shlex.quote(evidence.study.name)}"], "To check it.")


def _source(evidence: Evidence) -> str:
    """The start of the plan's `about` or, without one, where its published values are from."""
    if about := paragraphs(evidence.plan.about):
        return " ".join(re.split(r"(?<=[.?!]) (?=[A-Z“\"])", about[0])[:_SOURCE_SENTENCES])
    sources = list(dict.fromkeys(figure.source.rstrip(".") for figure in evidence.plan.paper))
    if len(sources) > _SHOWN_SOURCES:
        sources[_SHOWN_SOURCES:] = ["others"]
    return f"“The paper” stands for {listed(sources)}." if sources else ""


def status(evidence: Evidence) -> list[Block]:
    shown: list[Block] = []
    if evidence.data["exploratory"]:
        changes = evidence.data["set"]
        text = f"Changed: {assignments(changes)}." if changes else ""
        shown.append(Paragraph(text, "Exploratory run: not the registered study.", "warning"))
    if edits := changed_files(evidence.study):
        text = f"{'; '.join(edits)}. The discussion and the figures come from the changed files."
        shown.append(Paragraph(text, "The study has changed since registration:", "bad"))
    return shown


def finding(evidence: Evidence) -> str:
    """For a manuscript: any doubt about the fit, the findings, and the claims counted."""
    sentences = [*plain_warnings(evidence), _findings(evidence), _tally(evidence)]
    return " ".join(filter(None, sentences))


def _findings(evidence: Evidence) -> str:
    sentences = [evidence.filled(each.text) for each in _standing(evidence)]
    if not evidence.claims:
        sentences += _agreement(evidence)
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


def _claims_made(evidence: Evidence) -> str:
    count, first = len(evidence.claims), evidence.claims[0]["id"]
    if count == 1:
        return f"The plan makes one claim, called {first}."
    return f"The plan makes {count} claims, with short names such as {first}."


def _counts(evidence: Evidence) -> dict[str, str]:
    """The verdicts of each role that has claims, in words. Predictions are counted even if none."""
    counts = {"held-out": "none"} if evidence.claims else {}
    for role in ROLES:
        verdicts = {c["id"]: c["verdict"] for c in evidence.claims if c["role"] == role}
        if not verdicts:
            continue
        clauses = [f"{list(verdicts.values()).count('pass')} of {len(verdicts)} pass"]
        for verdict, of_several in _OF_SEVERAL.items():
            if ids := [claim for claim in verdicts if verdicts[claim] == verdict]:
                clauses.append(f"{listed(ids)} {of_several if ids[1:] else _OUTCOMES[verdict]}")
        counts[role] = "; ".join(clauses)
    return counts


def _tally(evidence: Evidence) -> str:
    return " ".join(f"{_ROLE_WORDS[role][0]}: {text}." for role, text in _counts(evidence).items())


def _by_role(evidence: Evidence) -> list[Item]:
    items = []
    for role, counted in _counts(evidence).items():
        name, meaning = _ROLE_WORDS[role]
        text = f"({meaning}): {counted}."
        own = [claim for claim in evidence.claims if claim["role"] == role]
        unsure = {claim["id"]: leads.doubt(claim, evidence) for claim in own}
        for doubt in dict.fromkeys(filter(None, unsure.values())):
            text += f" For {listed([each for each in unsure if unsure[each] == doubt])}, {doubt}."
        if late := [c.id for c in evidence.plan.claims if c.role == role and c.after_the_fact]:
            text += f" Written after the result was known: {listed(late)}."
        doubts = fitted_but_called_held_out(evidence.plan) if role == "held-out" else []
        items.append(Item(text, name, doubts))
    return items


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


def _outcomes(evidence: Evidence) -> list[Item]:
    """Every claim that did not pass, whatever the plan's findings say. With none, some passes."""
    passes = [claim for claim in evidence.claims if claim["verdict"] == "pass"]
    others = [claim for claim in evidence.claims if claim["verdict"] != "pass"]
    shown = others if _standing(evidence) else others + passes[:_SHOWN_PASSES]
    return [_outcome(claim, evidence) for claim in shown]


def _outcome(claim: Data, evidence: Evidence) -> Item:
    """The claim, and the registered measurements that decided it."""
    sentences = []
    if "holds_in_worlds" in claim:
        sentences.append(f"It is true in {fraction(claim['holds_in_worlds'])} of worlds that fit.")
    for row in claim["conditions"]:
        is_deciding = row["verdict"] == claim["verdict"] or "true" in row
        if is_deciding and not leads.open_lead(row, evidence):
            sentences.append(_measured(row, evidence))
    sentences += [*leads.remarks(claim, evidence), *evidence.cautions.get(claim["id"], ())]
    label = f"{claim['id']} {_OUTCOMES[claim['verdict']]}."
    return Item(f"“{one_line(claim['text'])}”", label, [" ".join(sentences)])


def _measured(row: Data, evidence: Evidence) -> str:
    name, labels = row["measurement"], evidence.labels
    value = mean_text(row, labels)
    if true := row.get("true"):
        value = f"{labels.interval(name, true['low'], true['high'])} (95% interval)"
    elif row["verdict"] == "inconclusive" and "margin" not in row and math.isfinite(row["se"]):
        value += f" (99% interval: {interval_text(row, evidence)})"
    return f"“{labels.label(name)}” is {value}, and the claim needs {needs(row, labels)}."
