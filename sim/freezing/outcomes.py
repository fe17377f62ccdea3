"""Did a frozen prediction come true? The claims' conditions, on the real experiment's results."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim.core.errors import InputError, unknown
from sim.model import Trajectories, registry
from sim.output.document import Block, Table
from sim.papers.judged import as_judged, with_every_label
from sim.studies.measurements import Asked, Term, has_judge
from sim.studies.plan import Claim, Condition
from sim.studies.report.labels import Labels
from sim.studies.result import Result
from sim.studies.setting import Setting
from sim.studies.verdicts import share_holding

Outcome = dict[str, Any]
_OF_A_JUDGE = ("agreement", "false_pass", "false_fail")


def outcomes(frozen: Result, rows: Trajectories, what_if: str | None) -> list[Outcome]:
    """An entry for each claim that results gathered under the what-if can decide."""
    setting = frozen._setting
    what_if = _chosen(setting, what_if)
    is_judged = any(map(has_judge, setting.under(what_if).families.values()))
    if is_judged and rows.has("judge") and rows.has("human"):
        rows = as_judged(rows, "--results", [])
    agents = {str(agent): own for agent, own in rows.by_agent()}
    if len(agents) == len(setting.families) == 1:
        agents = dict.fromkeys(setting.families, rows)
    found, reasons = [], []
    for claim in setting.study.plan.claims:
        terms = {c.measurement: setting.terms(c.measurement) for c in claim.conditions}
        is_about_it = any(term.what_if == what_if for own in terms.values() for term in own)
        if not is_about_it or claim.role == "fitted":
            continue
        try:
            real = {name: _real(setting, own, agents, what_if) for name, own in terms.items()}
        except InputError as error:
            reasons.append(f"{claim.id}: {error}")
            found.append(_entry(frozen, claim, None) | {"reason": str(error)})
        else:
            found.append(_entry(frozen, claim, real))
            if any(_lacks_labels(rows, term.request) for own in terms.values() for term in own):
                labelled = np.count_nonzero(~np.isnan(rows.column("true_success")))
                found[-1]["note"] = (
                    f"Only {labelled:,} of {len(rows):,} rows have a label, so the real value is "
                    "itself an estimate, from the labelled rows of each verdict."
                )
    if len(reasons) == len(found):
        advice = " ".join(reasons) or "It has none besides fitted ones, which predict nothing."
        raise InputError(f"These results decide no claim of {setting.study.name}. {advice}")
    return found


def _chosen(setting: Setting, what_if: str | None) -> str | None:
    named = setting.study.plan.what_ifs()
    if what_if is not None and what_if not in named:
        raise InputError(f"--under: {unknown('what-if', what_if, named)}")
    if what_if is None and len(named) > 1:
        raise InputError(f"Say how these results were run: --under {' or '.join(named)}.")
    return what_if or next(iter(named), None)


def _real(
    setting: Setting, terms: list[Term], agents: Mapping[str, Trajectories], what_if: str | None
) -> float:
    """The other side of a change is the figure that the study was fitted to."""
    values = []
    for term in terms:
        if (
            term.request is None
            or term.request.across_agents
            or term.what_if not in (what_if, None)
        ):
            raise InputError(f"{term.measurement} is no statistic of one agent in these results.")
        if term.what_if == what_if:
            values.append(_measured(setting.under(what_if), term.request, agents))
        else:
            values.append(_published(setting, term))
    return values[0] - values[1] if len(values) == 2 else values[0]


def _measured(setting: Setting, request: Asked, agents: Mapping[str, Trajectories]) -> float:
    (family,) = request.families
    if family not in agents:
        raise InputError(unknown("agent", family, agents))
    rows = agents[family]
    if has_judge(setting.families[family]) and "true_success" not in rows.columns:
        raise InputError(
            "The study has a judge, so the results need its verdicts and human labels. "
            "Name their columns with --judge and --human."
        )
    if _lacks_labels(rows, request):
        if request.trials > 1:
            raise InputError(f"{request.statistic} needs a human label on every row.")
        rows = with_every_label(rows)
    value = float(rows[request.statistic])
    if math.isnan(value):
        raise InputError(f"{request.statistic} is undefined in these results.")
    return value


def _lacks_labels(rows: Trajectories, request: Asked | None) -> bool:
    """Whether the statistic needs the true outcomes, and only some rows have one."""
    if request is None or "true_success" not in rows.columns:
        return False
    statistic = registry.parse(request.statistic)
    is_of_truth = "true_" in statistic.about.name or statistic.about.name in _OF_A_JUDGE
    return is_of_truth and bool(np.isnan(rows.column("true_success")).any())


def _published(setting: Setting, term: Term) -> float:
    def spelled(request: Asked | None) -> Asked | None:
        return request and request._replace(statistic=registry.canonical(request.statistic))

    for figure in setting.study.plan.paper:
        if spelled(setting.request(figure.measurement)) == spelled(term.request):
            return figure.value
    raise InputError(f"{term.measurement} is not among the plan's figures.")


def _entry(frozen: Result, claim: Claim, real: Mapping[str, float] | None) -> Outcome:
    entry = {"id": claim.id, "text": claim.text, "verdict": frozen.verdict(claim.id)}
    if real is None:
        return entry | {"came_true": None, "conditions": []}
    runs = frozen.to_dict().get("posterior", {}).get("runs", {})

    def measured(condition: Condition) -> dict[str, Any]:
        name, value = condition.measurement, real[condition.measurement]
        run = runs.get(name, {"median": frozen[name].mean, "low": math.nan, "high": math.nan})
        return condition.model_dump(exclude={"margin"}) | {
            "real": value,
            "predicted": run["median"],
            "run_low": run["low"],
            "run_high": run["high"],
            "within": None if math.isnan(run["low"]) else run["low"] <= value <= run["high"],
        }

    plain = [condition.model_copy(update={"margin": None}) for condition in claim.conditions]
    columns = {name: np.array([value]) for name, value in real.items()}
    holds = share_holding(claim.model_copy(update={"conditions": plain}), columns) == 1
    return entry | {"came_true": holds, "conditions": list(map(measured, claim.conditions))}


def outcome_blocks(found: Sequence[Outcome], labels: Labels) -> list[Block]:
    blocks: list[Block] = []
    for entry in found:
        words = {True: "came true", False: "did NOT come true", None: "is not decided"}
        said = f"{entry['id']} {words[entry['came_true']]} (frozen verdict: {entry['verdict']})."
        blocks.append(f"{said} {entry.get('reason', entry['text'])}")
        rows = [_row(condition, labels) for condition in entry["conditions"]]
        if rows:
            header = ["Measurement", "Claimed", "Predicted", "One run, 95%", "Real"]
            blocks.append(Table(header, rows))
        if "note" in entry:
            blocks.append(entry["note"])
    return blocks


def _row(condition: Mapping[str, Any], labels: Labels) -> list[str]:
    name = condition["measurement"]
    place = {True: ", inside", False: ", outside", None: ""}[condition["within"]]
    return [
        name,
        f"{condition['comparison']} {labels.exact(name, condition['threshold'])}",
        labels.text(name, condition["predicted"]),
        labels.interval(name, condition["run_low"], condition["run_high"]) if place else "–",
        labels.text(name, condition["real"]) + place,
    ]
