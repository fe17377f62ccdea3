"""Everything of a frozen study that a manuscript can cite, as plain text."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sim.output.document import Picture, Table
from sim.output.text import number
from sim.studies.report import Evidence, opening
from sim.studies.report.evidence import Data, measured, one_line
from sim.studies.report.labels import PERCENT, POINTS, Labels, scaled, with_unit
from sim.studies.verdicts import Summary, fixed

AT_PAPER_SIZE = "at paper size"


class Entry(NamedTuple):
    group: str
    """measurement, claim, parameter, caption or study."""
    key: str
    fields: dict[str, str]


def entries(
    evidence: Evidence, pictures: Iterable[Picture], tables: Iterable[Table]
) -> list[Entry]:
    return [
        *_study(evidence),
        *_measurements(evidence),
        *_claims(evidence),
        *_parameters(evidence),
        *(Entry("caption", f"figures/{p.name}", {"caption": p.caption}) for p in pictures),
        *(Entry("caption", f"tables/{t.name}", {"caption": t.caption}) for t in tables),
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


def _variants(evidence: Evidence) -> Iterator[tuple[str, Data, str | None]]:
    """Each claim at the paper's size and under each control: its key's ending, it, the control."""
    for claim in evidence.data["claims"]:
        if claim["at_paper_size"]:
            yield AT_PAPER_SIZE, claim["at_paper_size"], None
    for control in evidence.data["controls"]:
        for claim in control["claims"]:
            yield f"under {control['id']}", claim, control["id"]


def _measurements(evidence: Evidence) -> Iterator[Entry]:
    labels = evidence.labels
    published = {row["measurement"]: row for row in reversed(evidence.data["paper"])}
    claimed = _by_name(row for claim in evidence.data["claims"] for row in measured(claim))
    runs = _single_runs(evidence.data.get("posterior", {}))
    for name, summary in evidence.summaries.items():
        row = {"measurement": name, **claimed.get(name, {}), **summary._asdict()}
        if name in runs:
            row["run"] = runs[name]
        fields = _summary(row, evidence) | {"label": labels.label(name)}
        if name in published:
            fields |= _published(published[name], labels)
        yield Entry("measurement", name, fields)
    others: dict[tuple[str, str | None], list[Data]] = {}
    for ending, claim, control in _variants(evidence):
        others.setdefault((ending, control), []).extend(measured(claim))
    for (ending, control), rows in others.items():
        for name, other in _by_name(rows).items():
            if f"{name} {ending}" not in evidence.summaries:
                yield Entry("measurement", f"{name} {ending}", _summary(other, evidence, control))


def _by_name(rows: Iterable[Data]) -> dict[str, Data]:
    """All that the claims say of each measurement, such as the margin that only one gives it."""
    merged: dict[str, Data] = {}
    for row in rows:
        merged[row["measurement"]] = {**merged.get(row["measurement"], {}), **row}
    return merged


def _single_runs(fit: Data) -> dict[str, Data]:
    """What one run would show. For a published value it is at the paper's size, as in its table."""
    return {**fit.get("runs", {}), **{row["name"]: row for row in fit.get("targets", ())}}


def _summary(row: Data, evidence: Evidence, control: str | None = None) -> dict[str, str]:
    name, labels = row["measurement"], evidence.labels
    simulated = evidence.quoted(row, control)
    fields = {"value": labels.text(name, row["mean"]), "raw": _raw(row["mean"])}
    if ends := _uncertainty(row, simulated, evidence):
        low, high = ends
        fields |= {
            "interval": labels.interval(name, low, high),
            "low": labels.text(name, low),
            "high": labels.text(name, high),
            "rawlow": _raw(low),
            "rawhigh": _raw(high),
        }
    fields |= {
        "mcinterval": labels.interval(name, simulated.low, simulated.high),
        "se": _error(simulated.se, labels.unit(name)),
        "undefined": f"{row['undefined']:,}",
    }
    if true := row.get("true"):
        fields["true"] = labels.text(name, true["median"])
        fields["trueinterval"] = labels.interval(name, true["low"], true["high"])
    if run := row.get("run"):
        fields["runinterval"] = labels.interval(name, run["low"], run["high"])
    return fields


def _uncertainty(row: Data, simulated: Summary, evidence: Evidence) -> tuple[float, float] | None:
    """The interval that an author should cite.

    Over a posterior the simulation's own error is never that, so there may be none.
    """
    ends = {"low": simulated.low, "high": simulated.high}
    if "posterior" in evidence.data:
        ends = row.get("true") or row.get("run") or {}
    if not ends:
        return None
    margin = row["margin"]["mean"] if "margin" in row else 0
    return fixed(ends["low"] - margin), fixed(ends["high"] + margin)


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
    for ending, claim, _ in _variants(evidence):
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
