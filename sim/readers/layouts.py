"""Where the records of a JSON document are: in a list, or under keys, at any depth.

A place is written as a pattern of keys with dots between them. `*` stands for every key, and so
does `{name}`, which also keeps the key as a column: `results.{agent}.{task}`. Lists are entered
without a step of their own.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sim.core.errors import InputError
from sim.parsing.cells import Shared, cell_text, column_key, is_outcome
from sim.parsing.refusal import Refusal
from sim.parsing.sheet import dig
from sim.readers.columns import OUTCOMES, TRIAL_WORDS, Request, usual
from sim.readers.source import HEADLINES, Record, headline

PLACEHOLDER = re.compile(r"\{(\w+)\}")
ITSELF = "."
_SAMPLE, _DEPTH = 50, 5
_PARTS = re.compile(
    r"check|test|assert|rubric|criteri|requirement|step|subtask|message|turn|action|event|grade",
    re.IGNORECASE,
)
"""In the names of lists that hold the parts of one trajectory."""
WRAPPERS = ("results", "result", "data", "tasks", "scores", "samples", "records", "instances")
SETTINGS = re.compile(r"(^|[\W_])(args|kwargs|config|settings|params|options)$", re.IGNORECASE)
"""In the names of objects and files whose numbers are no scores."""
_LEVELS = {
    **dict.fromkeys(("runs", "trials", "attempts", "rollouts", "repeats", "tries"), "trial"),
    **dict.fromkeys(("models", "agents"), "agent"),
}
"""Where an object for one task keeps its several results, and what tells those apart."""


class Found(NamedTuple):
    records: list[Record]
    keys: list[str]
    """Each record's keys, if the pattern has a step that stands for every key."""
    pattern: str


def find_records(whole: Any, path: Path, asked: Request) -> Found:
    """The records at `asked.records`, or else at the only place that holds results."""
    pattern = asked.records
    if pattern is None and isinstance(whole, dict):
        whole = _from_columns(whole, asked) or whole
    if pattern is None:
        pattern = _locate(whole, path, asked)
    elif isinstance(inner := dig(whole, pattern), dict):
        pattern = _joined(pattern, _locate(inner, path, asked))
    selected = list(_select(whole, pattern.strip(ITSELF), {}, ()))
    if not selected and asked.records:
        top = ", ".join(map(repr, islice(whole, 16))) if isinstance(whole, dict) else "a list"
        raise InputError(f"{path}: nothing is at --records {pattern!r}. The top has {top}.")
    places = [cell_text(".".join(keys)) for keys, _ in selected if keys]
    return Found([record for _, record in selected], places, pattern)


def _from_columns(whole: Record, asked: Request) -> list[Record]:
    """The records of a table that was saved column by column, as pandas does by default."""
    if whole.keys() - {"index"} == {"columns", "data"}:
        return [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"]]
    if not _are_results([whole], asked) or not all(
        isinstance(v, dict | list) for v in whole.values()
    ):
        return []
    columns = {
        name: cells if isinstance(cells, dict) else dict(enumerate(cells))
        for name, cells in whole.items()
    }
    rows = next(iter(columns.values())).keys()
    if any(cells.keys() != rows for cells in columns.values()):
        return []
    return [{name: cells[row] for name, cells in columns.items()} for row in rows]


def _select(
    node: Any, pattern: str, columns: Record, keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(node, list):
        for number, item in enumerate(node, 1):
            inherited = _inherited(item) if pattern and isinstance(item, dict) else {}
            if "task" in columns and not isinstance(item, dict | list):
                inherited = {"trial": number}  # a list of one task's scores
            yield from _select(item, pattern, columns | inherited, keys)
    elif not pattern:
        if isinstance(node, dict):
            captured = {name: value for name, value in columns.items() if isinstance(value, _Key)}
            yield keys, columns | node | captured if columns else node
        else:
            yield keys, columns | {"score": node} if columns else node
    elif isinstance(node, dict):
        step, _, rest = pattern.partition(".")
        if (name := PLACEHOLDER.fullmatch(step)) or step == "*":
            for key, child in node.items():
                column = {name[1]: _Key(key)} if name else {}
                yield from _select(child, rest, columns | column, (*keys, key))
        elif (first := _first_key(node, pattern)) is not None:
            yield from _select(node[first], pattern[len(first) + 1 :], columns, keys)


def _first_key(node: Record, pattern: str) -> str | None:
    """The key that a pattern starts with. It may hold dots, as gpt-4.1 does."""
    return max((key for key in node if f"{pattern}.".startswith(f"{key}.")), key=len, default=None)


class _Key(str):
    """A key that became a column. It wins over a record's own value of that name."""


def _inherited(parent: Record) -> Record:
    """The labels of an object in a list, which hold for the records inside it."""
    own = {column_key(name) for name in ("id", *usual("score"), *HEADLINES)}
    return {
        key: Shared(cell_text(value)) if type(value) in (str, int, float) else value
        for key, value in parent.items()
        if not isinstance(value, dict | list) and column_key(key) not in own
    }


def _locate(whole: Any, path: Path, asked: Request) -> str:
    if isinstance(whole, dict) and trials_of(whole, asked):
        return ITSELF
    lists = dict(_lists(whole, "", {}, asked, 0))
    results = [place for place, sample in lists.items() if _are_results(sample, asked)]
    named = [place for place in results if _names_tasks(lists[place], asked)]
    if "" in named or ("" in results and not named):
        return ITSELF
    if not named and isinstance(whole, dict) and _are_results([whole], asked):
        return _itself_or_its_records(whole, results, path, asked)
    keyed = [] if named else list(_keyed(whole, "", path, asked, 0))
    is_one_task = isinstance(whole, dict) and _names_tasks([whole], asked)
    # From the surest kind of place to the least sure. A list without scores is still worth
    # choosing, since the message then shows its columns.
    for places in (
        named,
        [place for place, of_records in keyed if of_records],
        results,
        [place for place, _ in keyed],
        [place for place in lists if _has(lists[place], asked, "task") and not is_one_task],
    ):
        if len(places) > 1:
            if _hold_a_task_each(places, lists, asked) and (merged := _as_one(whole, places, "*")):
                return merged[0]
            doubt = f"results seem to be in {len(places)} places"
            raise _question(path, doubt, [*_as_one(whole, places, "{agent}"), *places])
        if places:
            return places[0] or ITSELF
    if isinstance(whole, dict) and whole and all(isinstance(v, dict) for v in whole.values()):
        return "{task}"
    return next(iter(lists)) if len(lists) == 1 and not _has([whole], asked, "task") else ITSELF


def _hold_a_task_each(
    places: Sequence[str], lists: dict[str, list[Record]], asked: Request
) -> bool:
    """Whether each list has the trials of one task, whose id is the list's key."""
    names = asked.names_for("task")
    return all(
        place in lists
        and all(
            any(f".{place}".endswith(f".{record.get(name)}") for name in names)
            for record in lists[place]
        )
        for place in places
    )


def trials_of(record: Record, asked: Request) -> list[Record]:
    """The results inside an object that names one task and has no score of its own."""
    if record.keys().isdisjoint(_LEVELS) or not _names_tasks([record], asked):
        return []
    trials = [] if _has([record], asked, *OUTCOMES) else list(_inner_results(record, asked))
    return trials if _has(trials, asked, *OUTCOMES) else []


def _inner_results(record: Record, asked: Request) -> Iterator[Record]:
    for key, role in _LEVELS.items():
        inner = record.get(key)
        if isinstance(inner, list) and role == "trial":
            inner = dict(enumerate(inner, 1))
        if isinstance(inner, dict) and inner and all(isinstance(v, dict) for v in inner.values()):
            if _has([record], asked, *OUTCOMES) or any(map(_names_a_task, inner.values())):
                break
            inherited = _inherited(record)
            for label, result in inner.items():
                yield from _inner_results(inherited | {role: label} | result, asked)
            return
    yield record


def _names_a_task(record: Record) -> bool:
    return has_key(record, [name for name in usual("task") if name != "id"])


def _itself_or_its_records(whole: Record, lists: list[str], path: Path, asked: Request) -> str:
    """An object with a task and a score is one trajectory, or a run with its id and its mean."""
    wrapped = {key: whole[key] for key in WRAPPERS if key in whole}
    places = [*lists, *(place for place, _ in _keyed(wrapped, "", path, asked, 0))]
    if not places:
        return ITSELF
    stated = headline(whole)
    is_mean = stated is not None and 0 < stated.value < 1
    has_task_id = has_key(whole, [name for name in usual("task") if name.endswith("_id")])
    if len(places) == 1 and is_mean and not has_task_id and not _PARTS.search(places[0]):
        return places[0]
    raise _question(path, "this is either one result, or a run of them", [ITSELF, *places])


def _lists(
    node: Any, place: str, columns: Record, asked: Request, depth: int
) -> Iterator[tuple[str, list[Record]]]:
    """Each list of objects that could be trajectories, with its first few."""
    if depth > _DEPTH:
        return
    if isinstance(node, dict):
        for key, child in islice(node.items(), 4 * _SAMPLE):
            if not _are_parts(node, key, asked):
                yield from _lists(child, _joined(place, key), columns, asked, depth + 1)
    elif isinstance(node, list) and node and isinstance(first := node[0], dict):
        yield place, [columns | item for item in node[:_SAMPLE] if isinstance(item, dict)]
        if not (_has([first], asked, "task") and _has([first], asked, *OUTCOMES)):
            yield from _lists(first, place, columns | _inherited(first), asked, depth + 1)
        elif not _names_tasks([first], asked):  # these may be runs, each with its id and its mean
            runs = {key: first[key] for key in WRAPPERS if key in first}
            yield from _lists(runs, place, columns | _inherited(first), asked, depth + 1)


def _are_parts(parent: Record, key: str, asked: Request) -> bool:
    """Whether a list holds the checks or steps of the one task that its parent names."""
    items = parent[key]
    if not isinstance(items, list) or not _PARTS.search(key) or not _names_tasks([parent], asked):
        return False
    sample = [item for item in items[:_SAMPLE] if isinstance(item, dict)]
    if _has(sample, asked, "rubric") and not _has([parent], asked, *OUTCOMES):
        return False
    tasks = {str(item.get(name)) for item in sample for name in ("task_id", "task", "instance_id")}
    return len(tasks - {"None"}) < 2


def _keyed(
    node: Any, place: str, path: Path, asked: Request, depth: int
) -> Iterator[tuple[str, bool]]:
    """The pattern of each object that is keyed by task, and whether its values are records."""
    if not isinstance(node, dict) or not node or depth > _DEPTH:
        return
    if not _is_keyed(node, asked):
        node = {key: child for key, child in node.items() if not SETTINGS.search(key)}
    if _is_keyed(node, asked):
        records = [value for value in islice(node.values(), _SAMPLE) if isinstance(value, dict)]
        yield _joined(place, "*" if _names_tasks(records, asked) else "{task}"), bool(records)
    elif (
        node
        and node.keys().isdisjoint(WRAPPERS)
        and all(_is_keyed(child, asked) for child in islice(node.values(), _SAMPLE))
    ):
        yield _two_levels(node, place, path), True
    else:
        for key, child in islice(node.items(), _SAMPLE):
            yield from _keyed(child, _joined(place, key), path, asked, depth + 1)


def _is_keyed(node: Any, asked: Request) -> bool:
    """Whether each value is one task's result: a record, a score, or a list of either."""
    if not isinstance(node, dict):
        return False
    values = [
        value[0] if isinstance(value, list) and value else value
        for value in islice(node.values(), _SAMPLE)
    ]
    if not (given := [value for value in values if value is not None]):
        return False
    if all(isinstance(value, dict) for value in given):
        outcomes = asked.names_for(*OUTCOMES, "successes")
        scored = sum(has_key(value, outcomes) or _holds_a_score(value) for value in given)
        return 2 * scored > len(given)
    measures = has_key(node, (*HEADLINES, "mean", "total", "f1", *usual("score")))
    plain = all(not isinstance(value, dict | list) and is_outcome(value) for value in given)
    # A flag beside a cost is a record whose score has an unusual name.
    mixed = {bool, float} <= set(map(type, given)) or {bool, int} <= set(map(type, given))
    return plain and not measures and not mixed


def _holds_a_score(record: Record) -> bool:
    """An object that has only objects in it is another level of keys, and no record."""
    has_values = any(not isinstance(value, dict | None) for value in record.values())
    return has_values and len(nested_scores(record)) == 1


def _two_levels(node: dict[str, Any], place: str, path: Path) -> str:
    """Agents share their tasks, and are seldom more than the tasks."""
    inner = [set(child) for child in node.values() if isinstance(child, dict)]
    tasks = set().union(*inner)
    shared = len(node) == 1 or len(tasks) < sum(map(len, inner))
    if shared and len(tasks) >= len(node):
        return _joined(place, "{agent}.{task}")
    choices = ["{task}.{agent}", "{task}.{trial}", "{agent}.{task}", "{app}.{task}"]
    if not shared:
        choices.reverse()
    elif all(key.isdigit() or TRIAL_WORDS.search(key) for key in tasks):
        choices.insert(0, choices.pop(1))
    raise _question(
        path,
        "the two levels of keys could mean several things, unless --score names an inner one",
        [_joined(place, c) for c in choices],
    )


def _as_one(whole: Any, places: Sequence[str], key: str) -> list[str]:
    """The pattern that reads all the lists, with `key` for the step in which they differ."""
    steps = [list(_steps(whole, place)) for place in places]
    if len(set(map(len, steps))) > 1:
        return []
    merged = [step[0] if len(set(step)) == 1 else key for step in zip(*steps, strict=True)]
    return [".".join(merged)] if merged.count(key) == 1 else []


def _steps(node: Any, place: str) -> Iterator[str]:
    while isinstance(node, list) and node:
        node = node[0]
    if isinstance(node, dict) and (key := _first_key(node, place)):
        yield key
        yield from _steps(node[key], place[len(key) + 1 :])
    elif place:
        yield from place.split(".")


def _question(path: Path, doubt: str, choices: Sequence[str]) -> Refusal:
    """The likeliest choice comes first."""
    listed = ", ".join(repr(choice or ITSELF) for choice in choices[:6])
    problem = f"{path}: {doubt}. Give --records, with one of: {listed}."
    return Refusal(problem, records=choices[0] or ITSELF)


def _joined(place: str, step: str) -> str:
    return f"{place}.{step}" if place and step != ITSELF else place or step


def _are_results(sample: Sequence[Record], asked: Request) -> bool:
    scored = _has(sample, asked, *OUTCOMES, "successes") or any(map(nested_scores, sample))
    return scored and _has(sample, asked, "task")


def _names_tasks(sample: Sequence[Record], asked: Request) -> bool:
    """Whether records say that they are of tasks. Anything may have an `id`."""
    names = [name for name in asked.names_for("task") if name != "id" or "task" in asked.named]
    return any(has_key(record, names) for record in sample)


def _has(sample: Iterable[Any], asked: Request, *roles: str) -> bool:
    names = asked.names_for(*roles)
    return any(isinstance(record, dict) and has_key(record, names) for record in sample)


def has_key(record: Record, names: Iterable[str]) -> bool:
    keys = set(map(column_key, islice(record, 1000)))
    return any(column_key(name) in keys or dig(record, name) is not None for name in names)


def nested_scores(record: Record) -> list[str]:
    """The least deep of the scores inside a record's objects, such as `reward_info.reward`."""
    names = set(map(column_key, usual("score")))
    level = dict(islice(record.items(), 4 * _SAMPLE))
    for _ in range(2):
        level = {
            f"{place}.{key}": value
            for place, inner in level.items()
            if isinstance(inner, dict)
            for key, value in islice(inner.items(), _SAMPLE)
        }
        found = [
            place
            for place, value in level.items()
            if column_key(place.rpartition(".")[2]) in names and not isinstance(value, dict | list)
        ]
        if found:
            return found
    return []
