"""Which of a table's columns plays which role, and which might where none has a usual name."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sim.core.errors import InputError, nearest, unknown
from sim.parsing.cells import NO_VALUE, VERDICTS, column_key, to_number
from sim.parsing.refusal import Refusal, for_each
from sim.parsing.sheet import Sheet
from sim.readers.columns import (
    AXIS,
    COUNTS,
    MARKS,
    ROW,
    TRIAL_WORDS,
    Request,
    amounts,
    claimed,
    flag,
    usual,
    usual_names,
)
from sim.readers.source import Chosen, Source
from sim.readers.spending import further_columns

_RIVALS_OF_TASK_ID = ("task", "scenario_id", "scenario", "sample_id", "instance_id")
_ITEM_IDS = ("problem_id", "question_id", "example_id", "doc_id", "item_id")
_JUDGED = {"judge": "success", "human": "true_success"}
"""What stands for each side of an audit in a simulated table that a judge has graded."""
_HINTS = {
    "task": r"task|question|problem|instance|example|case|prompt|(^|[\W_])(id|idx|index|name)$",
    "score": r"acc|pass|succ|correct|score|reward|verdict|status|result|outcome|solv|match|grade"
    r"|eval|human|judge",
    "judge": r"judge|pred|auto|llm|gpt|verdict",
    "human": r"human|gold|truth|manual|expert|label",
    "successes": r"pass|succ|correct|solv|win",
    "trials": r"trial|attempt|total|runs|samples|count|^of$",
}
"""What is often in the title of a role's column."""
ERROR_WORDS = re.compile(r"err(or|\b|_)|exception|crash|invalid|traceback", re.IGNORECASE)
_EXIT_CODE = re.compile(r"(exit|return)[\W_]?(code|status)", re.IGNORECASE)
_FAILED = re.compile(r"((is|has|task)[\W_])?(fail|failed|failure|wrong|incorrect)", re.IGNORECASE)
_STATUS = re.compile(r"status|state", re.IGNORECASE)
_STOPPED = re.compile(r"timed?[\W_]?out|truncat|terminat|done|finish|cached", re.IGNORECASE)
"""In the title of a flag that says how a run ended, and not whether it was right."""
FEW_WORDS = 5
_SAMPLE = 1000


def choose(source: Source, asked: Request, has_rivals: bool, notes: list[str]) -> Chosen:
    """Each role's columns: the user's, or else the format's, or the first with a usual name."""
    sheet = source.sheet
    found = _candidates(source, asked)
    is_paired = False
    if "task" not in asked.named:
        _settle_sample(sheet, found)
        _settle_id(sheet, found, notes)
        is_paired = _settle_suite(sheet, found, notes)
    _settle_outcomes(sheet, found, asked, notes)
    needed = ["task", *_needed_outcomes(found, asked)]
    if missing := [role for role in needed if role not in found]:
        _refuse_missing(source, missing[0], found, is_alone=not (has_rivals or asked.pool))
    if "rubric" not in found:
        if asked.named.get("weight"):
            raise InputError(f"{sheet.source}: --weight needs rubric rows. Give --rubric.")
        found.pop("weight", None)
    chosen = {role: names if role in asked.named else names[:1] for role, names in found.items()}
    if is_paired:
        chosen["task"] = found["task"]
    notes += _rivals(sheet, found, chosen, asked)
    chosen |= further_columns(source, chosen, asked, notes)
    return chosen | {AXIS + axis: [axis] for axis in _axes(source, asked)}


def require_named(sheets: Sequence[Sheet], asked: Request) -> None:
    """Some file must have each named column, and each file some of a role's."""

    def require(item: tuple[str, Sequence[str]]) -> None:
        role, names = item
        absent = [name for name in names if not any(sheet.has_some(name) for sheet in sheets)]
        for sheet in sheets:
            lacking = [name for name in names if name not in sheet]
            may_lack = role in MARKS or (role != "axis" and lacking != list(names))
            if wrong := absent or ([] if may_lack else lacking):
                _refuse_unknown(sheet, role, names, wrong)

    for_each(require, [*asked.named.items(), ("axis", list(filter(None, asked.axes)))])


def _refuse_unknown(sheet: Sheet, role: str, names: Sequence[str], wrong: Sequence[str]) -> None:
    title, equals, value = wrong[0].partition("=")
    if equals and title in sheet:
        values = sheet.text(title).categories[:_SAMPLE]
        raise InputError(f"{sheet.source}, column {title!r}: {unknown('value', value, values)}")
    meant = [nearest(name, sheet.header) if name in wrong else name for name in names]
    mend = {"columns": {role: meant if len(meant) > 1 else meant[0]}} if all(meant) else {}
    raise Refusal(f"{sheet.source}: {unknown('column', wrong[0], sheet.header)}", **mend)


def _axes(source: Source, asked: Request) -> list[str]:
    """The user's, or else those that the source declares and the user gave no other role."""
    if asked.axes:
        return list(filter(None, asked.axes))
    named = {name for names in asked.named.values() for name in names}
    return [axis for axis in source.axes if axis not in named]


def _candidates(source: Source, asked: Request) -> Chosen:
    """For each role, the columns that could play it."""
    taken = set(map(column_key, (*claimed(asked), *_axes(source, asked))))
    spent = {column_key(name) for role in amounts() for name in asked.named.get(role, ())}
    found = {}
    for role in asked.roles:
        names = asked.named.get(role)
        if names is None:
            barred = taken if role in amounts() else taken | spent
            names = [n for n in source.roles.get(role, usual(role)) if column_key(n) not in barred]
            if role == "steps" and "length" in asked.roles:
                names = [name for name in names if name != "length"]
        found[role] = [name for name in names if name in source.sheet]
    if source.agent is not None:
        found["agent"] = []
    if "judge" in asked.outcomes:
        judged = [name for name in _JUDGED.values() if column_key(name) not in taken]
        if sum(name in source.sheet for name in judged) == len(_JUDGED):
            found |= {role: [name] for role, name in _JUDGED.items() if not found[role]}
    return {role: names for role, names in found.items() if names}


def _settle_sample(sheet: Sheet, found: Chosen) -> None:
    """A `sample_id` of a few numbers that recur under each problem numbers its trials."""
    first, *others = found.get("task", [""])
    if first != "sample_id" or not all(map(str.isdigit, samples := sheet.text(first).categories)):
        return
    for name in (name for name in others if name != "id" and name.endswith("_id")):
        problems, pairs = len(sheet.text(name).categories), _pairs(sheet, first, name)
        is_crossed = pairs >= 2 * len(samples) and (pairs > problems or len(samples) == 1)
        if is_crossed and (problems > len(samples) or name == "problem_id"):
            found["task"] = [name, first]
            return


def _settle_suite(sheet: Sheet, found: Chosen, notes: list[str]) -> bool:
    """A `task` such as gsm8k that has many a `doc_id` is a suite, and the two name a task."""
    first, *others = found.get("task", [""])
    items = [name for name in others if name in _ITEM_IDS]
    if first not in ("task", "task_name") or not items or "rubric" in found:
        return False
    # Suites are fewer than the tasks in each, and other agents and trials add no tasks.
    repeats = _count(sheet, "agent", found) * _count(sheet, "trial", found)
    tasks = min(_pairs(sheet, first, items[0]), len(sheet) / repeats)
    if tasks <= _count(sheet, "task", found) ** 2 or "" in sheet.text(items[0]).categories:
        return False
    found["task"] = [first, items[0]]
    notes.append(
        f"{sheet.source}: {sheet.title(first)!r} seems to name suites, so it is taken as the task "
        f"together with {sheet.title(items[0])!r}. --task changes that."
    )
    return True


def _count(sheet: Sheet, role: str, found: Chosen) -> int:
    """How many labels a role's first column has."""
    return len(sheet.text(found[role][0]).categories) if role in found else 1


def _pairs(sheet: Sheet, first: str, second: str) -> int:
    """How many combinations of two columns occur."""
    left, right = sheet.text(first), sheet.text(second)
    return len(pd.unique(left.codes.astype(np.int64) * len(right.categories) + right.codes))


def _settle_id(sheet: Sheet, found: Chosen, notes: list[str]) -> None:
    """An `id` that differs on every row may name the rows, and another column their tasks.

    That column may just as well name suites, which are few and large where tasks are many.
    """
    if found.get("task", [""])[0] != "id" or len(ids := sheet.text("id").categories) < len(sheet):
        return
    for name in found["task"][1:]:
        tasks = len(sheet.text(name).categories)
        # Two tasks may have one wording, so a column of text must repeat throughout.
        most = len(sheet) // 2 if name in ("problem", "question") else len(sheet) - 1
        if 1 < tasks <= most and (name.endswith("_id") or _are_many(sheet, name, found)):
            found["task"] = [name, "id"]
            return
    if len(found["task"]) == 1 and _counts_up(ids) and (unused := _unknown_titles(sheet)):
        notes.append(
            f"{sheet.source}: {sheet.title('id')!r} numbers the rows, so each row counts as a task "
            f"of its own. If another column, such as {unused[0]!r}, names the tasks, give --task."
        )


def _counts_up(ids: "pd.Index[str]") -> bool:
    if len(ids) < 2 or ids[0] not in ("0", "1"):
        return False
    return all(label == str(number) for number, label in enumerate(ids, int(ids[0])))


def _unknown_titles(sheet: Sheet) -> list[str]:
    known = {column_key(name) for names in usual_names().values() for name in names}
    return [title for title in sheet.titles() if column_key(title) not in known]


def _settle_outcomes(sheet: Sheet, found: Chosen, asked: Request, notes: list[str]) -> None:
    """Choose between scores and counts, and keep a second outcome only beside a plain score."""
    is_counted = any(asked.named.get(role) for role in COUNTS)
    if is_counted or ("score" not in found and "successes" in found):
        # Beside a number of trials, a column such as `passed` is a count too.
        if (score := found.pop("score", None)) and score[0] not in ("score", "reward"):
            found.setdefault("successes", score)
        if "rubric" in found:
            problem = f"{sheet.source}: counts can't be by rubric. Give --rubric ''."
            raise Refusal(problem, columns={"rubric": ""})
    else:
        found.pop("successes", None)
        trials = found.pop("trials", [""])[0]
        if trials.endswith("trials") and "trial" not in found:
            notes.append(
                f"{sheet.source}: each row counts as one trial, whatever its "
                f"{sheet.title(trials)!r}. If a column counts the successes, name it with "
                "--successes."
            )
    is_changed = asked.threshold is not None or asked.named.get("score", ["score"]) != ["score"]
    if is_changed or "rubric" in found or found.get("score", [""])[0] not in ("score", "reward"):
        found.pop("success", None)


def _needed_outcomes(found: Chosen, asked: Request) -> Sequence[str]:
    if any(role in found for role in COUNTS):
        return COUNTS
    is_judged = "score" not in found and "judge" in found and "human" in found
    # A verb's rate is a judge's only if the user says so.
    if is_judged and (not asked.is_verb or "judge" in asked.named):
        return ("judge", "human")
    return asked.outcomes


def _rivals(sheet: Sheet, found: Chosen, chosen: Chosen, asked: Request) -> list[str]:
    """A note wherever a second column could have played a role that matters."""
    used = {name for names in chosen.values() for name in names}
    notes = []
    for role, names in found.items():
        rivals = [name for name in names if name not in used]
        if role == "task" and names[0] == "task_id":
            rivals = [name for name in rivals if name in _RIVALS_OF_TASK_ID]
        if rivals and not asked.is_optional(role):
            notes.append(
                f"{sheet.source}: {sheet.title(names[0])!r} is taken as the {role}, and not "
                f"{sheet.title(rivals[0])!r}. {flag(role)} changes that."
            )
    return notes


def _refuse_missing(source: Source, role: str, found: Chosen, is_alone: bool) -> None:
    sheet = source.sheet
    titles = [title for title in sheet.header if title not in sheet.added]
    listed = ", ".join(repr(title[:40]) for title in titles[:16]) or "none"
    more = f" and {len(titles) - 16:,} more" if len(titles) > 16 else ""
    problem = f"{sheet.source}: no {role} column among {listed}{more}. Name it with {flag(role)}."
    free = source.other_columns({role: names[:1] for role, names in found.items()})
    if role == "score":
        free = [sheet.title(found[side][0]) for side in ("human", "judge") if side in found] or free
    fitting = [title for title in free if _fits(sheet, title, role)]
    hinted = [title for title in fitting if re.search(_HINTS[role], title, re.IGNORECASE)]
    likely = hinted or fitting
    if role == "task":
        likely = _likely_tasks(sheet, hinted or fitting, found)
    elif role == "score":
        likely = _likely_scores(sheet, hinted, fitting, is_alone)
        likely = likely or [t for t in free if _is_status(sheet, t) and t not in fitting]
        likely = [f"{t}=0" if passes_at_zero(sheet, t) else t for t in likely]
    if not likely:
        words = " For a column of words, say which passes, as in --score status=done."
        raise InputError(problem + (words if role == "score" else ""))
    problem += f" It may be {' or '.join(map(repr, likely[:5]))}."
    are_peers = not hinted or (is_alone and _are_alike(likely))
    if role == "score" and len(likely) > 1 and are_peers and "agent" not in found:
        pool = {"pool": True} if all(map(TRIAL_WORDS.search, likely)) else {}
        problem += " Several are an agent each, or with --pool one agent's trials."
        raise Refusal(problem, columns={role: likely}, **pool)
    raise Refusal(problem, columns={role: likely[0]})


def _likely_scores(
    sheet: Sheet, hinted: Sequence[str], fitting: Sequence[str], is_alone: bool
) -> list[str]:
    """The likeliest first. A status may only say that the run ended, and so may a constant."""

    def is_constant(title: str) -> bool:
        labels = {label.lower() for label in sheet.text(title).categories[:_SAMPLE]} - NO_VALUE
        meanings = {str(VERDICTS.get(label, label)) for label in labels} - {"nan"}
        return is_alone and len(meanings) < 2  # among several agents, one may pass every task

    def doubts(title: str) -> tuple[bool, bool]:
        return is_constant(title), bool(_STATUS.search(title))

    kept = [title for title in fitting if not all(doubts(title))]
    if likely := [title for title in kept if title in hinted]:
        return sorted(likely, key=doubts)
    return [title for title in kept if not _STOPPED.search(title)]


def passes_at_zero(sheet: Sheet, title: str) -> bool:
    """Whether a column is an exit code or a flag of failure, and has no words such as "passed"."""
    if not (_EXIT_CODE.search(title) or _FAILED.fullmatch(title)):
        return False
    words = {label.lower() for label in sheet.text(title).categories} & VERDICTS.keys()
    return words <= {"true", "false", "yes", "no", "t", "f", "y", "n"}


def _are_alike(titles: Sequence[str]) -> bool:
    """Whether titles such as gpt_correct and claude_correct have one outcome's word in common."""
    words = [set(re.findall(r"[a-z]+", title.lower())) for title in titles]
    return any(re.search(_HINTS["score"], word) for word in set.intersection(*words))


def _is_status(sheet: Sheet, title: str) -> bool:
    """A few words, such as completed and failed, under a title that suits an outcome."""
    labels = sheet.text(title).categories
    is_few = len(labels) <= FEW_WORDS and any(label.lower() in VERDICTS for label in labels)
    return is_few and re.search(_HINTS["score"], title, re.IGNORECASE) is not None


def _likely_tasks(sheet: Sheet, titles: Sequence[str], found: Chosen) -> list[str]:
    """Tasks are many, where levels and suites are few. A leaderboard's rows are no tasks."""
    agents = _count(sheet, "agent", found)
    if agents == len(sheet):
        return []
    many = [title for title in titles if _are_many(sheet, title, found)]
    many.sort(key=lambda title: -len(sheet.text(title).categories))
    return [*many, ROW] if agents == 1 else many


def _are_many(sheet: Sheet, name: str, found: Chosen) -> bool:
    """Whether a column has more values than an agent has rows for each, or trials explain them."""
    counts = {role: _count(sheet, role, found) for role in ("agent", "trial", "rubric")}
    values = len(sheet.text(name).categories)
    return counts["trial"] * counts["rubric"] > 1 or values**2 * counts["agent"] >= len(sheet)


def _fits(sheet: Sheet, title: str, role: str) -> bool:
    """Whether a column's values are such as the role has."""
    labels = sheet.text(title).categories
    if role == "task":
        is_number = [bool(re.fullmatch(r"-?\d*[.,]\d+", label)) for label in labels[:_SAMPLE]]
        is_verdict = [label.lower() in VERDICTS or label in "01" for label in labels[:_SAMPLE]]
        is_measured = any(is_number) or (all(is_verdict) and len(sheet) > len(labels))
        return len(labels) > 1 and "" not in labels and not is_measured
    cells = [label for label in labels[:_SAMPLE] if label.lower() not in NO_VALUE]
    if ERROR_WORDS.search(title) or not cells:
        return False
    if role not in COUNTS and len({VERDICTS.get(cell.lower()) for cell in cells} & {0, 1}) == 2:
        return True
    try:
        values = np.array(list(map(_number, cells)))
    except ValueError:
        return False
    if role in COUNTS:
        return bool((values % 1 == 0).all())
    is_hinted = re.search(_HINTS[role], title, re.IGNORECASE) is not None
    if role == "score" and _EXIT_CODE.search(title):
        return bool((values == 0).any())
    # Any measure may lie between 0 and 1, so partial scores need a title that says what they are.
    return is_hinted or bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _number(cell: str) -> float:
    return VERDICTS[cell.lower()] if cell.lower() in VERDICTS else to_number(cell)
