"""A line for each kind of question that missed on real results, or was never checked on any.

The figures are those of the frozen studies `interventions` and `horizon`, as in docs/trust.md.
"""

from collections.abc import Iterator, Sequence

from sim.model import World, registry
from sim.model.world import without_stages
from sim.output.text import few
from sim.prediction.questions import Question
from sim.studies.extrapolation import Extrapolation, statistics_by_family
from sim.studies.setting import Setting

MISSED = {
    "higher budget": "a higher budget's success was missed by 7 points, and its cost by 39%",
    "lower budget": "success below the budgets seen was missed by 5 points, with intervals that "
    "were far too narrow",
    "retry": "retries were missed by 2 to 4 points, and their steps by 4 to 9%. On one of two data "
    "sets, the intervals were too narrow",
    "many trials": "pass@80 from five trials was missed by 3 to 4 points and pass^80 by 7 to 13, "
    "with intervals that were too narrow",
    "length": "success on longer tasks was missed by 5 to 13 points",
}
_CUT_OFF = (
    "A budget here cuts a trajectory off. An agent that is told its budget may act otherwise."
)
_CHECKED = ("budget", "retry", "stretch", "length")


def track_record(
    planned: Setting,
    settings: Sequence[Setting],
    questions: Sequence[Question],
    reached: Sequence[Extrapolation],
) -> list[str]:
    asked = statistics_by_family(planned, (each for own in questions for each in own.requests))
    changed = {
        key: None
        for setting in settings
        for family in asked
        for key in _changed(planned, setting, family)
    }
    kinds = ["retry"] if "retry" in changed else []
    most_k = max((registry.parse(name).k for own in asked.values() for name in own), default=0)
    for each in reached:
        is_higher = each.asked > each.observed
        if each.axis == "budget":
            kinds.append("higher budget" if is_higher else "lower budget")
        elif each.axis == "k" and most_k > each.observed:
            kinds.append("many trials")
        elif each.axis == "length":
            kinds.append("length")

    lines = [f"On real results, {MISSED[kind]}." for kind in kinds]
    if "budget" in changed or any(each.axis == "budget" for each in reached):
        lines.append(_CUT_OFF)
    if unchecked := [key for key in changed if key not in _CHECKED]:
        lines.append(f"On real results, a change of {few(unchecked)} was never checked.")
    worlds = [planned.families[family] for family in asked]
    names = {without_stages(world).name for world in worlds if isinstance(world, World)}
    if others := sorted(names - {"benchmark"}):
        lines.append(f"On real results, predict was never checked with the world {few(others)}.")
    return lines


def _changed(planned: Setting, setting: Setting, family: str) -> Iterator[str]:
    """The parameters that differ from the plan's. A stage's go by the stage's name."""
    before, after = (each.families[family].parameter_values() for each in (planned, setting))
    for key in before | after:
        if before.get(key) != after.get(key) or (family, key) in setting.overridden:
            yield key.partition(".")[0]
