"""Did a frozen prediction come true? The claims' conditions, on the real experiment's results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sim.core.errors import InputError, unknown
from sim.model import Trajectories, World, registry, statistics
from sim.model.registry import Bin, Mean
from sim.model.units import Floats
from sim.output.document import Block, Table
from sim.papers.from_results import usual_trials
from sim.papers.judged import as_judged, with_every_label
from sim.readers.attempts import stop_at_success
from sim.studies.ensemble import Ensemble
from sim.studies.measurements import Asked, Term, has_judge
from sim.studies.plan import Claim, Condition
from sim.studies.report.labels import Labels
from sim.studies.result import Result
from sim.studies.setting import TRIALS, Setting
from sim.studies.verdicts import fixed, median_and_interval, share_holding

Outcome = dict[str, Any]
_OF_A_JUDGE = ("agreement", "false_pass", "false_fail")
_NO_WHAT_IF = "none"
_MOST_OF_THE_TASKS = 0.8


class _Side(NamedTuple):
    """A term's real value, and what a run like the real one shows in each world."""

    real: float
    runs: Floats | float


def outcomes(
    frozen: Result, rows: Trajectories, what_if: str | None, threads: int | None
) -> list[Outcome]:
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
        named = {term.what_if for own in terms.values() for term in own}
        is_about_it = what_if in named if what_if else named == {None}
        if not is_about_it or claim.role == "fitted":
            continue
        try:
            real = {n: _real(setting, own, agents, what_if, threads) for n, own in terms.items()}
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
        if what_if:
            advice += f" If they were not run under {what_if}, give --under {_NO_WHAT_IF}."
        raise InputError(f"These results decide no claim of {setting.study.name}. {advice}")
    return found


def _chosen(setting: Setting, what_if: str | None) -> str | None:
    named = setting.study.plan.what_ifs()
    if what_if == _NO_WHAT_IF and what_if not in named:
        return None
    if what_if is not None and what_if not in named:
        raise InputError(f"--under: {unknown('what-if', what_if, [*named, _NO_WHAT_IF])}")
    if what_if is None and len(named) > 1:
        choices = " or ".join([*named, _NO_WHAT_IF])
        raise InputError(f"Say how these results were run: --under {choices}.")
    return what_if or next(iter(named), None)


def _real(
    setting: Setting,
    terms: list[Term],
    agents: Mapping[str, Trajectories],
    what_if: str | None,
    threads: int | None,
) -> _Side:
    """The other side of a change is the figure that the study was fitted to, in every world."""
    sides = []
    for term in terms:
        request = term.request
        if request is None or request.across_agents or term.what_if not in (what_if, None):
            raise InputError(f"{term.measurement} is no statistic of one agent in these results.")
        if term.what_if == what_if:
            changed = setting.under(what_if)
            value, rows = _measured(changed, request, agents), agents[request.families[0]]
            sides.append(_Side(value, _runs_like(rows, changed, term.measurement, threads)))
        else:
            value = _published(setting, term)
            sides.append(_Side(value, value))
    first, *second = sides
    return _Side(first.real - second[0].real, first.runs - second[0].runs) if second else first


def _runs_like(
    rows: Trajectories, setting: Setting, measurement: str, threads: int | None
) -> Floats | float:
    """With the trials that were really run, which may be fewer than the plan's."""
    if setting.study.posterior is None:
        return math.nan
    sized = replace(setting, sizes={**setting.sizes, TRIALS: usual_trials(rows)})
    ensemble = Ensemble(sized, setting.study.posterior.count, threads)
    return ensemble.single_runs([measurement])[measurement]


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
    if stop_at_success(rows):
        raise InputError(
            "These rows look like attempts. Give a row for each trial, with the outcome that it "
            "kept and all that it spent."
        )
    if _lacks_labels(rows, request):
        if request.trials > 1:
            raise InputError(f"{request.statistic} needs a human label on every row.")
        rows = with_every_label(rows)
    value = float(rows[request.statistic])
    if math.isnan(value):
        raise InputError(f"{request.statistic} is undefined in these results.")
    _require_its_tasks(setting, request, rows)
    return value


def _require_its_tasks(setting: Setting, request: Asked, rows: Trajectories) -> None:
    """A part of the tasks, such as one group, would decide another claim than the frozen one."""
    world, planned = setting.families[request.families[0]], setting.tasks(request.size)
    assert isinstance(world, World)
    if _tasks_in(rows, Bin()) >= _MOST_OF_THE_TASKS * planned:
        return
    asked = registry.parse(request.statistic).means[0].bin
    chosen = Bin(asked.ranges, asked.names)
    found, needed = (_tasks_in(own, chosen) for own in (rows, world.trajectories(planned, 0)))
    if found < _MOST_OF_THE_TASKS * needed:
        raise InputError(
            f"The claim is about {needed:,} tasks, and these results have {found:,}. To predict a "
            "smaller run, set `tasks` in the what-if."
        )


def _tasks_in(rows: Trajectories, chosen: Bin) -> int:
    return int(np.count_nonzero(statistics.task_totals(rows, Mean("success", chosen))[1]))


def _lacks_labels(rows: Trajectories, request: Asked | None) -> bool:
    """Whether the statistic needs the true outcomes, and only some rows have one."""
    if request is None or "true_success" not in rows.columns:
        return False
    statistic = registry.parse(request.statistic)
    is_of_truth = "true_" in statistic.about.name or statistic.about.name in _OF_A_JUDGE
    return is_of_truth and bool(np.isnan(rows.column("true_success")).any())


def _published(setting: Setting, term: Term) -> float:
    """The plan's figure or, for a mean over all tasks, that of its figures for every group."""
    assert term.request is not None
    wanted, of_groups = registry.canonical(term.request.statistic), []
    for figure in setting.study.plan.paper:
        request = setting.request(figure.measurement)
        if request is None or request._replace(statistic=term.request.statistic) != term.request:
            continue
        if registry.canonical(request.statistic) == wanted:
            return figure.value
        if _is_for_a_group(request.statistic, wanted):
            of_groups.append(figure)
    if sum(figure.n for figure in of_groups) == (tasks := setting.tasks(term.request.size)):
        return sum(figure.value * figure.n for figure in of_groups) / tasks
    raise InputError(f"{term.measurement} is not among the plan's figures.")


def _is_for_a_group(name: str, overall: str) -> bool:
    statistic = registry.find_statistic(name)
    if statistic is None or registry.canonical(name.partition("[")[0]) != overall:
        return False
    mean, *others = statistic.means
    return not others and not mean.among and mean.bin == Bin(names=mean.bin.names)


def _entry(frozen: Result, claim: Claim, real: Mapping[str, _Side] | None) -> Outcome:
    entry = {"id": claim.id, "text": claim.text, "verdict": frozen.verdict(claim.id)}
    if real is None:
        return entry | {"came_true": None, "conditions": []}
    predicted = frozen.to_dict().get("posterior", {}).get("runs", {})

    def measured(condition: Condition) -> dict[str, Any]:
        name = condition.measurement
        value, runs = real[name]
        _, low, high = median_and_interval(np.atleast_1d(runs))
        return condition.model_dump(exclude={"margin"}) | {
            "real": value,
            "predicted": predicted[name]["median"] if name in predicted else frozen[name].mean,
            "run_low": low,
            "run_high": high,
            "within": None if math.isnan(low) else low <= fixed(value) <= high,
        }

    plain = [condition.model_copy(update={"margin": None}) for condition in claim.conditions]
    columns = {name: np.array([side.real]) for name, side in real.items()}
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
