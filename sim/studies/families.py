"""From a plan's families to worlds: classes, pinned defaults, shared values and stages."""

import functools
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from pydantic import TypeAdapter, ValidationError

from sim.core.errors import InputError, unknown
from sim.model import Params, Stage, World
from sim.model.world import Staged
from sim.studies import catalogue
from sim.studies.plan import Plan, flatten
from sim.studies.record import Registration

STAGES = "stages"
"""The key, and the path, that attaches stages by name."""
_CLASS_KEYS = ("world", "judge")

Model = tuple[type[Params], dict[str, Any]]
"""A class, with the defaults that registration pinned."""


class Planned(Protocol):
    """What families are built from. A `Study` has it."""

    @property
    def plan(self) -> Plan: ...
    @property
    def plan_path(self) -> Path: ...
    @property
    def registration(self) -> Registration | None: ...
    @property
    def results_format(self) -> int: ...
    @property
    def module(self) -> ModuleType: ...


def families_of(study: Planned) -> dict[str, Params]:
    """Each family's parameters: its world's defaults, then [shared], then its own."""
    families = {name: family(study, name) for name in study.plan.families}
    known = [path for params in families.values() for path in _keys(params)]
    for key, value in study.plan.shared.items():
        for path in [key] if key in known else flatten({key: value}):
            if path not in known:
                raise InputError(f"{study.plan_path}: shared: {unknown('parameter', path, known)}")
    return families


def _keys(params: Params) -> list[str]:
    base = params.base if isinstance(params, Staged) else params
    return [*params.parameter_table(), *type(base).model_fields]


def family(study: Planned, name: str) -> Params:
    """One family's parameters. A name that the plan lacks gets the plan's world."""
    plan, own = study.plan, dict(study.plan.families.get(name, {}))
    named = [own.pop(key) for key in _CLASS_KEYS if key in own] or [plan.world]
    where, shared_where = f"{study.plan_path}: families.{name}", f"{study.plan_path}: shared."
    if len(named) > 1 or not isinstance(named[0], str):
        raise InputError(
            f'{where}: name one world or judge, as in world = "rubric". To attach a judge to a '
            'world, write stages = ["per_rubric"].'
        )
    try:
        model, defaults = find_model(study, named[0])
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    stages: Any = plan.stages if issubclass(model, World) else []
    if STAGES not in model.model_fields:
        stages = own.pop(STAGES, stages)

    shared_fields, shared_paths = _fields_and_paths(model, plan.shared)
    own_fields, own_paths = _fields_and_paths(model, own)
    try:
        params = model.build(defaults | shared_fields | own_fields, f"{where}.")
    except InputError:
        if shared_fields:
            model.build(defaults | shared_fields, shared_where)
        raise
    params = with_stages(params, stages, lambda spec: find_model(study, spec), f"{where}.")
    table = params.parameter_table()
    if shared_paths := {path: value for path, value in shared_paths.items() if path in table}:
        params = params.with_values(shared_paths, shared_where)
    return params.with_values(own_paths, f"{where}.") if own_paths else params


def _fields_and_paths(
    model: type[Params], values: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The class's own parameters; and the rest, such as a stage's, as dotted paths."""
    fields = model.model_fields.keys() - set(model.nested_parameters)
    own = {key: value for key, value in values.items() if key in fields}
    return own, flatten({key: value for key, value in values.items() if key not in fields})


def stage_names(given: Any) -> list[str]:
    """A list of names, or text such as "crash+per_rubric" or "none"."""
    if isinstance(given, str):
        given = given.replace("+", " ").replace(",", " ").split()
    if not isinstance(given, list | tuple) or not all(isinstance(name, str) for name in given):
        raise InputError('give the names of stages, as in ["per_rubric"], or none.')
    return [name for name in given if name != "none"]


def with_stages(
    params: Params, given: Any, find: Callable[[str], Model], where: str = ""
) -> Params:
    """The same world with exactly these stages. One that it already has keeps its parameters."""
    base, present = params, []
    if isinstance(params, Staged):
        base, present = params.base, list(params.stages)
    stages = []
    try:
        for spec in stage_names(given):
            model, defaults = find(spec)
            if not issubclass(model, Stage):
                raise InputError(f"{spec!r} is no stage. Name a judge, or a subclass of sim.Stage.")
            same = [place for place, stage in enumerate(present) if type(stage) is model]
            stages.append(present.pop(same[0]) if same else model.build(defaults))
        if stages and not isinstance(base, World):
            raise InputError(f"{base.name!r} makes no trajectories, so it can have no stages.")
    except InputError as error:
        raise InputError(f"{where}{STAGES}: {error}") from None
    return base.then(*stages) if isinstance(base, World) else base


def stages_named(paths: Iterable[str], find: Callable[[str], Model]) -> dict[str, Stage]:
    """For each path that is STAGE.PARAMETER, that stage with its defaults."""
    found = {}
    for path in paths:
        label, dot, _ = path.partition(".")
        with suppress(InputError):
            model, defaults = find(label) if dot else (Params, {})
            if issubclass(model, Stage):
                found[path] = model.build(defaults)
    return found


def with_attached(world: World, stages: Iterable[Stage]) -> World:
    """The world with these stages last. A retry follows the others, so that a judge verifies."""
    by_name = {stage.name: stage for stage in stages}
    return world.then(*sorted(by_name.values(), key=lambda stage: stage.attempts_per_trial() > 1))


def find_model(study: Planned, spec: str) -> Model:
    """The class for `NAME` or `NAME@VERSION`, with the defaults that registration pinned."""
    name, version = catalogue.split_version(spec)
    pinned = study.registration.worlds.get(spec) if study.registration else None
    wanted = pinned.version if pinned and version is None else version
    modules = itertools.chain([study.module], catalogue.bundled_modules(name))
    model = catalogue.find_model(name, wanted, modules)
    defaults = pinned.defaults if pinned else {}  # a user's own world may have lost some
    kept = [key for key in defaults if key in model.model_fields]
    return model, {key: _as_declared(model, key, defaults[key]) for key in kept}


def _as_declared(model: type[Params], key: str, pinned: Any) -> Any:
    """A registration is JSON, which holds a tuple as a list, and every key as text."""
    field: Any = model.model_fields[key]
    if isinstance(pinned, list | dict) and pinned != field.default:
        with suppress(ValidationError):
            return TypeAdapter(field.annotation).validate_json(json.dumps(pinned), strict=True)
    return pinned


def models_of(study: Planned) -> Iterator[tuple[str, type[Params], dict[str, Any]]]:
    """Each world and stage as the plan names it, with its class and its pinned defaults."""
    plan, find = study.plan, functools.partial(find_model, study)
    specs, own_parameter = list(plan.stages), False
    for own in plan.families.values():
        specs.append(own.get("world") or own.get("judge") or str(plan.world))
        if STAGES in find_model(study, specs[-1])[0].model_fields:
            own_parameter = True
        else:
            specs += stage_names(own.get(STAGES, []))
    for control in plan.controls:
        for path, value in control.set.items():
            if path.rpartition(".")[2] == STAGES and not own_parameter:
                specs += stage_names(value)
            elif study.results_format >= 3 and "." in path:
                label = path.split(".")[-2]  # of a stage that the control attaches, perhaps
                if label not in plan.families and stages_named([f"{label}."], find):
                    specs.append(label)
    for spec in dict.fromkeys(specs):
        yield spec, *find_model(study, spec)
