"""Everything of a frozen study that a manuscript can cite, as plain text."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from sim.output.document import Document, Table
from sim.output.text import number
from sim.studies.report import Evidence, opening
from sim.studies.report.evidence import Data, measured, one_line
from sim.studies.report.labels import PERCENT, POINTS, Labels, scaled, with_unit

AT_PAPER_SIZE = "at paper size"


class Entry(NamedTuple):
    group: str
    """measurement, claim, parameter, caption or study."""
    key: str
    fields: dict[str, str]


def entries(evidence: Evidence, document: Document) -> list[Entry]:
    return [
        *_study(evidence),
        *_measurements(evidence),
        *_claims(evidence),
        *_parameters(evidence),
        *_captions(document),
    ]


def _study(evidence: Evidence) -> Iterator[Entry]:
    data = evidence.data
    facts = {
        "name": evidence.study.name,
        "title": evidence.plan.title,
        "question": one_line(evidence.plan.question),
        "finding": opening.finding(evidence),
        "fingerprint": data["fingerprint"],
        "short fingerprint": data["fingerprint"][:12],
        "plan hash": data["plan_sha256"],
        "seed": str(data["seed"]),
        "replicates": f"{data['replicates']:,}",
    }
    if fit := data.get("posterior"):
        facts |= {"draws": f"{fit['draws']:,}", "p value": number(fit["p_value"], 2)}
    for size, count in data["sizes"].items():
        facts.setdefault(size, f"{count:,}")
    for size, count in evidence.plan.paper_sizes.items():
        facts[f"{size} {AT_PAPER_SIZE}"] = f"{count:,}"
    for key, text in facts.items():
        if text:
            yield Entry("study", key, {"study": text})


def _variants(evidence: Evidence) -> Iterator[tuple[str, Data]]:
    """Each claim as judged at the paper's size and under each control, with its key's ending."""
    for claim in evidence.data["claims"]:
        if claim["at_paper_size"]:
            yield AT_PAPER_SIZE, claim["at_paper_size"]
    for control in evidence.data["controls"]:
        for claim in control["claims"]:
            yield f"under {control['id']}", claim


def _measurements(evidence: Evidence) -> Iterator[Entry]:
    labels = evidence.labels
    published = {row["measurement"]: row for row in reversed(evidence.data["paper"])}
    claimed = {row["measurement"]: row for c in evidence.data["claims"] for row in measured(c)}
    runs = _single_runs(evidence.data.get("posterior", {}))
    for name, summary in evidence.summaries.items():
        row = {**claimed.get(name, {}), **summary._asdict()}
        fields = _summary(name, row, labels) | {"label": labels.label(name)}
        if name in runs:
            fields["runinterval"] = labels.interval(name, runs[name]["low"], runs[name]["high"])
        if name in published:
            fields |= _published(published[name], labels)
        yield Entry("measurement", name, fields)
    others = {
        f"{row['measurement']} {ending}": _summary(row["measurement"], row, labels)
        for ending, claim in _variants(evidence)
        for row in measured(claim)
    }
    for key, fields in others.items():
        yield Entry("measurement", key, fields)


def _single_runs(fit: Data) -> dict[str, Data]:
    """What one run would show. For a published value it is at the paper's size, as in its table."""
    return {**fit.get("runs", {}), **{row["name"]: row for row in fit.get("targets", ())}}


def _summary(name: str, row: Data, labels: Labels) -> dict[str, str]:
    fields = {
        "value": labels.text(name, row["mean"]),
        "interval": labels.interval(name, row["low"], row["high"]),
        "low": labels.text(name, row["low"]),
        "high": labels.text(name, row["high"]),
        "se": _error(row["se"], labels.unit(name)),
        "raw": _raw(row["mean"]),
        "rawlow": _raw(row["low"]),
        "rawhigh": _raw(row["high"]),
        "undefined": f"{row['undefined']:,}",
    }
    if true := row.get("true"):
        fields["true"] = labels.text(name, true["median"])
        fields["trueinterval"] = labels.interval(name, true["low"], true["high"])
    return fields


def _raw(value: float) -> str:
    return repr(value) if math.isfinite(value) else "undefined"


def _error(value: float, unit: str) -> str:
    """The standard error of a percentage is in points."""
    if not math.isfinite(value):
        return "undefined"
    if unit in (PERCENT, POINTS):
        return f"{number(100 * value, 2)} {POINTS}"
    return f"{number(value, 2)} {unit}".strip()


def _published(row: Data, labels: Labels) -> dict[str, str]:
    name = row["measurement"]
    fields = {"paper": labels.exact(name, row["paper"]), "papern": f"{row['n']:,}"}
    if math.isfinite(row["paper_se"]):
        fields["paperse"] = _error(row["paper_se"], labels.unit(name))
        fields["z"] = f"{row['z']:z.1f}" if math.isfinite(row["z"]) else "undefined"
    return fields


def _claims(evidence: Evidence) -> Iterator[Entry]:
    for claim in evidence.data["claims"]:
        yield Entry("claim", claim["id"], _judged(claim) | {"claim": one_line(claim["text"])})
    for ending, claim in _variants(evidence):
        yield Entry("claim", f"{claim['id']} {ending}", _judged(claim))


def _judged(claim: Data) -> dict[str, str]:
    fields = {"verdict": claim["verdict"], "holds": _fraction(claim["holds"])}
    if "holds_in_worlds" in claim:
        fields["worlds"] = _fraction(claim["holds_in_worlds"])
    return fields


def _fraction(value: float) -> str:
    return with_unit(scaled(value, PERCENT), PERCENT)


def _parameters(evidence: Evidence) -> Iterator[Entry]:
    for row in evidence.data.get("posterior", {}).get("parameters", ()):
        interval = f"{scaled(row['low'], '')} to {scaled(row['high'], '')}"
        fields = {"fitted": scaled(row["fitted"], ""), "fittedinterval": interval}
        yield Entry("parameter", row["name"], fields)


def _captions(document: Document) -> Iterator[Entry]:
    for picture in document.pictures:
        yield Entry("caption", f"figures/{picture.name}", {"caption": picture.caption})
    for table in document.blocks:
        if isinstance(table, Table) and table.name:
            yield Entry("caption", f"tables/{table.name}", {"caption": table.caption})
