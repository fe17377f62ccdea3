"""The paper's values beside the simulation's."""

import math

from sim.output.document import Block, Table
from sim.studies.plan import PaperFigure
from sim.studies.report.evidence import Evidence
from sim.studies.report.labels import scaled

_USES = {
    "target": "A target is a value that tuning aims at.",
    "fitted by hand": "Fitted by hand means that parameters were set to match it.",
    "held out": "A held-out value was not used in tuning.",
    "not held out": "A value that is not held out was in view when the parameters were chosen.",
}


def remarks(evidence: Evidence) -> list[str]:
    compared, labels = evidence.data["paper"], evidence.labels
    if not compared:
        return []
    scored = [row for row in compared if not math.isnan(row["z"])]
    if not scored:
        return ["The paper's values are beside the simulation's in the report (--out)."]
    close = sum(abs(row["z"]) <= 2 for row in scored)
    worst = max(scored, key=lambda row: abs(row["z"]))
    name = worst["measurement"]
    return [
        f"Published values matched within two standard errors: {close} of {len(scored)}.",
        f"Furthest: {labels.label(name)}, {labels.text(name, worst['simulated'])} "
        f"against {labels.exact(name, worst['paper'])}.",
    ]


def blocks(evidence: Evidence) -> list[Block]:
    if not evidence.data["paper"]:
        return []
    labels = evidence.labels
    sources = list(dict.fromkeys(figure.source for figure in evidence.plan.paper))
    runs = {
        row["name"]: labels.interval(row["name"], row["low"], row["high"])
        for row in evidence.data.get("posterior", {}).get("targets", ())
    }
    rows = []
    for figure, row in zip(evidence.plan.paper, evidence.data["paper"], strict=True):
        name = row["measurement"]
        has_error = not math.isnan(row["paper_se"])
        rows.append(
            {
                "Measurement": labels.label(name),
                "Paper": labels.exact(name, row["paper"]),
                "SE": scaled(row["paper_se"], labels.unit(name)) if has_error else "–",
                "n": f"{row['n']:,}",
                "Simulated": labels.text(name, row["simulated"]),
                "One run": runs.get(name, "–"),
                "z": "–" if math.isnan(row["z"]) else f"{row['z']:+z.1f}",
                "In tuning": use_in_tuning(figure),
                "Source": str(sources.index(figure.source) + 1) if len(sources) > 1 else "–",
            }
        )
    header = [name for name in rows[0] if any(row[name] != "–" for row in rows)]
    caption = ["The paper's values beside the simulation's. n is the paper's sample size."]
    if "SE" in header:
        caption.append("SE is the paper's standard error, in percentage points for a rate.")
        caption.append("z is simulated minus paper, in standard errors.")
    if runs:
        caption.append("“One run” is what 95% of runs of the paper's size would show, by the fit.")
    caption += [text for use, text in _USES.items() if any(r["In tuning"] == use for r in rows)]
    if len(sources) == 1:
        caption.append(f"Source: {sources[0].rstrip('.')}.")
    else:
        numbered = (f"({place}) {source.rstrip('.')}." for place, source in enumerate(sources, 1))
        caption.append(f"Sources: {' '.join(numbered)}")
    cells = [[row[name] for name in header] for row in rows]
    return [Table(header, cells, " ".join(caption), "paper")]


def use_in_tuning(figure: PaperFigure) -> str:
    if figure.held_out:
        return "held out"
    if figure.fitted:
        return "fitted by hand"
    return "target" if figure.error > 0 else "not held out"
