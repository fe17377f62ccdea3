"""What a new plan fixes, frees and assumes, given the figures that there are."""

import math
from collections import Counter
from typing import Any

import numpy as np

from sim.core.errors import InputError
from sim.model import World
from sim.model.masks import MAX_RUBRICS
from sim.papers.tasks import totals_by
from sim.scaffold import effort
from sim.scaffold.evidence import Choices, FigureKinds

ASSUMED_RUBRICS = 4


def choices_for(world: World, evidence: FigureKinds) -> Choices:
    choices = _of_world(world, evidence)
    budgets = {chosen.budget for chosen in evidence.bins}
    choices.separate_budgets = evidence.effort is None and len(budgets) > 1
    if evidence.labels:
        effort.add_judge(choices, evidence, evidence.labels)
    return choices


def _of_world(world: World, evidence: FigureKinds) -> Choices:
    if world.name == "benchmark":
        return _benchmark(evidence)
    if world.name == "rubric":
        return _rubric(evidence)
    choices = Choices()
    for key, entry in world.parameter_table().items():
        if entry.kind is float and entry.bounds:
            choices.free[key] = (list(entry.bounds), entry.meaning)
    choices.assumptions.append(f"The tasks are those of the world {world.name}, at its defaults.")
    return choices


def _assume_rubrics(choices: Choices, count: str) -> None:
    choices.assumptions.append(
        f"The data give no number of rubrics for a task. The plan assumes {count}."
    )


def _benchmark(evidence: FigureKinds) -> Choices:
    choices, kinds, shared = Choices(), evidence.kinds, evidence.shared
    attributes = [key for key in kinds[0] if key != "count"]
    groups = totals_by(kinds, "group")
    if "apps" in attributes and not {"length", "rubrics"} & set(attributes):
        kinds = [kind | {"length": kind["apps"]} for kind in kinds]
        choices.assumptions.append("A task's length is taken to be its number of apps.")
    if attributes == ["group"]:
        choices.shared["groups"] = (dict(groups), "each group's tasks")
    elif attributes:
        choices.shared["shape"] = (kinds, "the tasks")
    has_score = evidence.has("score")
    if has_score and "rubrics" not in attributes:
        choices.shared["rubrics"] = (ASSUMED_RUBRICS, "ASSUMED: put the real count or mix here")
        _assume_rubrics(choices, str(ASSUMED_RUBRICS))

    rubrics = ASSUMED_RUBRICS if has_score else 1
    lengths: list[Any] = [kind.get("length", kind.get("rubrics", rubrics)) for kind in kinds]
    logs, counts = np.log(lengths), [kind["count"] for kind in kinds]
    log_length = float(np.average(logs, weights=counts))
    log_length_sd = math.sqrt(np.average((logs - log_length) ** 2, weights=counts))
    # A task of length L needs log L more ability for the same success.
    centre = min(max(round(log_length), -6), 6)
    reach = min(8 + abs(centre), 15 - abs(centre))
    choices.free["ability"] = ([centre - reach, centre + reach], "each model has its own")
    named = list(dict.fromkeys(name for chosen in evidence.bins for name in chosen.names))
    for group in list(groups)[1:] if named else ():
        comment = f"how much harder than {next(iter(groups))}; the models' are alike"
        choices.free[f"effects.{group}"] = ([-5, 5], comment)
    choices.free[shared("task_sd")] = ([0, 5], "how much tasks differ in difficulty")
    choices.free[shared("task_skew")] = ([-1, 1], "above 0, a long tail of very hard tasks")
    if evidence.has("disagreement"):
        choices.free[shared("affinity_sd")] = ([0, 3], "how much a task suits one model")
    elif len(evidence.paper.models) > 1:
        comment = "how much a task suits one model; a table can't tell it from task_sd"
        choices.free[shared("affinity_sd")] = ([0, 1.5], comment)
    if has_score:
        choices.free[shared("luck_sd")] = ([0, 2], "how much one task's trials differ")
        choices.free[shared("fatal")] = ([0, 1], "the chance that an error ends the trajectory")
    if has_score or evidence.is_binned_by("length", "rubrics", "apps"):
        choices.free[shared("length_power")] = ([0, 2], "errors grow as length to this power")
    tasks = effort.TaskLengths(log_length, log_length_sd)
    if evidence.effort:
        effort.add_steps_of_results(choices, evidence, evidence.effort, tasks)
    else:
        effort.add_steps_of_table(choices, evidence, tasks)
    return choices


def _rubric(evidence: FigureKinds) -> Choices:
    choices, shared = Choices(), evidence.shared
    if evidence.is_binned_by("length") or any(chosen.names for chosen in evidence.bins):
        raise InputError("The rubric world has no groups or lengths. Pass --world benchmark.")
    cells: Counter[tuple[int, int]] = Counter()
    for kind in evidence.kinds:
        apps = kind.get("apps", 1)
        rubrics: Any = kind.get("rubrics", min(max(apps, ASSUMED_RUBRICS), MAX_RUBRICS))
        cells[apps, rubrics] += kind["count"]
    shape = " ".join(f"{apps}x{rubrics}:{count}" for (apps, rubrics), count in cells.items())
    choices.shared["shape"] = (shape, "the tasks, as APPSxRUBRICS:COUNT")
    has_shapes = all("shape" in own for own in evidence.paper.models.values())
    if has_shapes:
        del choices.shared["shape"]
    elif "rubrics" not in evidence.kinds[0]:
        _assume_rubrics(choices, f"{ASSUMED_RUBRICS}, or one for each app if that is more")
    for key in "skip", "stop_per_app", "abandon", "shortcut", "hallucinate", "partial":
        choices.shared[key] = (0, "")
    choices.shared["budget"] = (10_000, "no step limit")

    choices.free["slip"] = ([0, 0.8], "a rubric fails by itself; each model has its own")
    if evidence.is_binned_by("apps"):
        choices.free["stress"] = ([0, 0.15], "added to slip for each app after the first")
    else:
        choices.shared["stress"] = (0, "")
    choices.free["stop"] = ([0, 1], "the model stops early")
    choices.free[shared("correlation")] = ([0, 1], "how much one trajectory's failures go together")
    choices.free[shared("task_sd")] = ([0, 2], "how much tasks differ in difficulty")
    if evidence.most_steps:
        most = min(math.ceil(evidence.most_steps), 1000)
        choices.free["steps_per_rubric"] = ([0, most], "steps for one rubric")
    return choices
