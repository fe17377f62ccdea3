"""A study's report, which reads like a short paper: the opening, the verdicts, then the rest."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sim.output.document import (
    Block,
    Bullets,
    Code,
    Contents,
    Document,
    Heading,
    Link,
    Paragraph,
    Picture,
    Table,
    titled,
)
from sim.output.markdown import with_tables_apart
from sim.studies.report import appendix, claims, controls, opening, paper, posterior
from sim.studies.report.evidence import Evidence, one_line, paragraphs
from sim.studies.report.pictures import pictures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Evidence", "blocks", "summary"]

_LAST_DIGITS = (
    "Simulated numbers carry Monte Carlo error. Where one rate was measured twice, on different "
    "draws, the two values can differ in their last digit."
)


def summary(evidence: Evidence) -> Document:
    """What a terminal or a notebook shows."""
    shown: list[Block] = [
        *posterior.warnings(evidence),
        *opening.brief(evidence),
        f"Simulated: {evidence.design}",
        *claims.brief(evidence),
    ]
    if remarks := paper.remarks(evidence) + controls.remarks(evidence.data):
        shown.append(Bullets(remarks))
    shown.append(Code(evidence.data["fingerprint"], "Fingerprint"))
    notes = evidence.labels.unused_keys(evidence.summaries)
    return Document(evidence.plan.title, shown, notes)


def blocks(
    evidence: Evidence, discussion: str, drawn: "Mapping[str, Figure] | None"
) -> list[Block]:
    """The full report, below its title. `drawn` has the experiment's figures, if it draws any."""
    plan = evidence.plan
    figures = pictures(evidence, drawn)
    limits = [one_line(limit) for limit in plan.limits]
    said = with_tables_apart(discussion)
    sections = [
        *titled("Verdicts", claims.verdicts(evidence)),
        *titled("What the results say", said and [Paragraph(_LAST_DIGITS, tone="aside"), *said]),
        *titled("What decided the claims", opening.postponed(evidence)),
        *titled("More figures", figures[1:]),
        *titled("Evidence for each claim", claims.each_claim(evidence)),
        *titled("Paper beside simulation", paper.blocks(evidence)),
        *titled("Controls", controls.blocks(evidence)),
        *titled("What was fitted", [*paragraphs(plan.fitted), *posterior.blocks(evidence)]),
        *titled("What this study cannot show", [Bullets(limits)] if limits else []),
        *titled("Method", [*paragraphs(plan.about), evidence.design]),
        *titled("Registration", appendix.registration(evidence)),
        *titled("Names of the measurements", appendix.names(evidence)),
        *titled("Parameters", appendix.parameters(evidence)),
    ]
    headings = [each.text for each in sections if isinstance(each, Heading) and each.level == 2]
    front = [*posterior.warnings(evidence), *opening.status(evidence), *opening.blocks(evidence)]
    return _with_links_named(_numbered([*front, *figures[:1], Contents(headings), *sections]))


def _numbered(blocks: list[Block]) -> list[Block]:
    numbered, counts = [], Counter[str]()
    for block in blocks:
        if isinstance(block, Table | Picture):
            kind = "Table" if isinstance(block, Table) else "Figure"
            counts[kind] += 1
            block = replace(block, label=f"{kind} {counts[kind]}")
        numbered.append(block)
    return numbered


def _with_links_named(blocks: list[Block]) -> list[Block]:
    """A link is named after the first table under its heading, so that it serves in print too."""
    first_tables: dict[str, str] = {}
    heading = ""
    for block in blocks:
        if isinstance(block, Heading):
            heading = block.text
        elif isinstance(block, Table):
            first_tables.setdefault(heading, block.label)

    def named(cell: object) -> object:
        return Link(first_tables[cell.heading], cell.heading) if isinstance(cell, Link) else cell

    return [
        replace(block, rows=[list(map(named, row)) for row in block.rows])
        if isinstance(block, Table)
        else block
        for block in blocks
    ]
