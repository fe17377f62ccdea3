"""From result files, folders and DataFrames to Trajectories.

Each file becomes a Source (`sources`). Its columns get their roles (`choosing`) and are checked
(`values`). The sources' rows are joined, their repeats are settled (`trials`), and rubric rows are
collapsed (`results`).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from sim.core.errors import InputError, unknown
from sim.parsing.refusal import Refusal, for_each, said_once, with_every_problem
from sim.parsing.sheet import concatenated
from sim.readers import attempts, suspects, trials
from sim.readers.columns import AXIS, COUNTS, FILE, ReadOptions, Request, amounts, flag, request
from sim.readers.files import Data
from sim.readers.results import MAX_NAMES, Origin, Results, as_results, collapsed
from sim.readers.source import Source
from sim.readers.sources import account_of, settled_sources
from sim.readers.spending import currencies
from sim.readers.values import role_frame


def read(
    data: Data,
    *,
    threshold: float | None = None,
    unscored: str = "skip",
    group: str | None = None,
    length: str | None = None,
    steps: str | None = None,
    judge: str | None = None,
    human: str | None = None,
    **options: Unpack[ReadOptions],
) -> Results:
    """Real results as Trajectories, with a row for each trajectory. `.notes` says what was chosen.

    A column's usual names are recognised. An option names another, and "" ignores a usual one.

    Args:
        data: A file, a folder, a DataFrame or Trajectories; a list of them; or a dict from each
            agent's name to its own.
        threshold: The lowest score that passes.
        unscored: "skip" leaves a missing score as NaN, and "fail" makes it 0.
        group: The column of the tasks' groups, such as their domains.
        length: The column of the tasks' lengths, in any unit.
        steps: The column of the steps that each trajectory took.
        judge: The column of a judge's verdicts.
        human: The column of human labels.
        **options: `columns` gives any column a role, as in `{"cost": "usd"}`, and `task`, `score`,
            `agent`, `app`, `trial`, `rubric`, `weight`, `n_apps`, `axis`, `successes` and `trials`
            are short for its entries. `scale` is the highest possible score; `records`, the place
            of the results in a JSON file, a folder or a workbook; `total`, the number of tasks
            behind a list of resolved ids; and `pool=True` says that several files are one agent's.
    """
    check_unscored(unscored)
    named = {"group": group, "length": length, "steps": steps, "judge": judge, "human": human}
    given = {**options, **named, "threshold": threshold}
    return _read(data, given, ("score",), is_verb=False, fail_unscored=unscored == "fail")


def load(
    data: Data,
    options: Mapping[str, Any],
    outcomes: Sequence[str] = ("score",),
    threshold: float | None = None,
    require: Callable[[Results], object] | None = None,
) -> Results:
    """Results for a verb, which needs a column for each of `outcomes`. Unscored ones are NaN.

    `require` refuses what the verb would, so that no refusal offers a command that then fails.
    """
    given = {**options, "threshold": threshold}
    is_plain = request(given, outcomes, is_verb=True).is_plain
    if is_plain and isinstance(data, Results) and data.origin and all(map(data.has, outcomes)):
        return data
    return _read(data, given, outcomes, is_verb=True, require=require)


def check_unscored(unscored: str) -> None:
    if unscored not in ("skip", "fail"):
        raise InputError(f"--unscored: {unknown('choice', str(unscored), ('skip', 'fail'))}")


def _read(
    data: Any,
    options: Mapping[str, Any],
    outcomes: Sequence[str],
    is_verb: bool,
    fail_unscored: bool = False,
    require: Callable[[Results], object] | None = None,
) -> Results:
    # A problem's mend is tried by reading again, so an iterator must last.
    if isinstance(data, Mapping):
        data = {
            agent: list(own) if isinstance(own, Iterator) else own for agent, own in data.items()
        }
    data = list(data) if isinstance(data, Iterator) else data

    def attempt(given: dict[str, Any]) -> Results:
        results = _results(data, request(given, outcomes, is_verb), fail_unscored)
        if require and given != options:
            require(results)
        return results

    try:
        return with_every_problem(attempt, options)
    except MemoryError:
        raise InputError(
            "These results need more memory than there is. Give fewer rows or columns at a time."
        ) from None


def _results(data: Data, asked: Request, fail_unscored: bool) -> Results:
    notes: list[str] = []
    sources, folders = settled_sources(data, asked, notes)
    frame = _joined(sources, asked, notes)
    # Whether files that repeat an agent's task are further trials of it.
    is_pooled = len(sources) > 1 and (asked.pool or all(source.agent for source in sources))
    notes += suspects.in_labels(frame, sources)
    notes += trials.settle_repeats(frame, sources, asked, is_pooled)
    columns = _titles(sources, frame)
    if fail_unscored:
        frame = frame.fillna(dict.fromkeys(("score", "success", "judge"), 0.0))
    rubrics = None
    if "rubric" in frame:
        keys = [*trials.configuration(frame), "trial", *([FILE] if is_pooled else [])]
        trajectory = trials.codes_by(frame, *keys)
        notes += suspects.amounts_of_rubrics(frame, trajectory)
        frame, rubrics = collapsed(frame, trajectory)
    if is_pooled:
        frame = frame.drop(columns="trial", errors="ignore")  # each file counts its own from 1
    counts = {
        "agents": len(frame["agent"].cat.categories),
        "tasks": int(trials.codes_by(frame, "app", "task").max()) + 1,
        "trials": len(frame),
    }
    origin = Origin(
        account=account_of(sources, folders, counts),
        paths=[source.path for source in sources],
        stated=[source.stated for source in sources],
        columns=columns,
        notes=said_once(notes),
        threshold=asked.threshold,
        rubrics=rubrics,
        others=partial(trials.other_columns, frame, sources),
    )
    results = as_results(frame, origin, with_masks=not asked.is_verb)
    origin.notes.extend(attempts.notes_on(results))
    return results


def _joined(sources: Sequence[Source], asked: Request, notes: list[str]) -> pd.DataFrame:
    """The sources' rows in one frame, with each row's source under FILE."""
    frames = for_each(lambda source: role_frame(source, asked, notes), sources)
    for source, frame in zip(sources, frames, strict=True):
        notes += suspects.in_source(source, frame)
    columns: dict[str, Any] = {}
    for role in dict.fromkeys(role for frame in frames for role in frame.columns):
        having = [source for source, frame in zip(sources, frames, strict=True) if role in frame]
        if len(having) < len(sources):
            lacking = next(s for s, frame in zip(sources, frames, strict=True) if role not in frame)
            is_one_table = having[0].sheet is lacking.sheet
            pair = [own.name if is_one_table else own.sheet.source for own in (having[0], lacking)]
            found = f"Only one of {' and '.join(pair)} has a column for the {role}."
            if not asked.is_optional(role):
                option = role.split()[0]
                problem = f"{found} Add it, or ignore it with {flag(option)} ''."
                raise Refusal(problem, columns={option: ""})
            if role not in (*amounts(), "judge", "human"):
                continue
            notes.append(f"{found} It is unknown in the other.")
        parts: Any = [frame.get(role, np.full(len(frame), np.nan)) for frame in frames]
        is_label = isinstance(parts[0].dtype, pd.CategoricalDtype)
        columns[role] = (concatenated if is_label else np.concatenate)(parts)
    if "cost" in columns and len(signs := currencies(sources)) > 1:
        problem = f"The costs are in {' and '.join(sorted(signs))}. Convert them to one currency."
        if not asked.is_optional("cost"):
            raise InputError(problem)
        notes.append(f"{problem} They are left out.")
        del columns["cost"]
    columns[FILE] = np.arange(len(frames), dtype=np.int32).repeat(list(map(len, frames)))
    joined = pd.DataFrame(columns, copy=False)
    for role in ("agent", "app"):
        if role in joined and (count := len(joined[role].cat.categories)) > MAX_NAMES:
            raise InputError(
                f"{sources[0].sheet.source}: {count:,} {role}s, and the limit is {MAX_NAMES:,}. "
                f"Is {flag(role)} the right column?"
            )
    notes += _shards(sources, frames, joined)
    return joined


def _shards(
    sources: Sequence[Source], frames: Sequence[pd.DataFrame], joined: pd.DataFrame
) -> list[str]:
    """A note on files that are an agent each, yet look like one agent's."""
    if len(sources) < 2 or len(joined["agent"].cat.categories) < 2:
        return []
    if any("agent" in source.chosen or source.agent for source in sources):
        return []
    if sum(frame["task"].nunique() for frame in frames) == joined["task"].nunique():
        found = "The files share no task, yet each counts as an agent."
    elif all(source.is_run for source in sources):
        found = f"Each of the {len(sources):,} runs counts as an agent."
    else:
        return []
    return [f"{found} If they are one agent's, give --pool."]


def _titles(sources: Sequence[Source], frame: pd.DataFrame) -> dict[str, Any]:
    """What the user's files call each role that was read."""
    titles: dict[str, Any] = {}
    for source in sources:
        for role, names in source.chosen.items():
            if role in (*frame.columns, *COUNTS, "error"):
                titles.setdefault(role, " + ".join(map(source.sheet.title, names)))
    # A file with several columns of scores is a source for each.
    first = [source for source in sources if source.sheet is sources[0].sheet]
    for role in ("score", *amounts()):
        if role in titles and (own := [one.chosen[role] for one in first if role in one.chosen]):
            titles[role] = ", ".join(" + ".join(map(first[0].sheet.title, names)) for names in own)
    axes = [titles.pop(role) for role in list(titles) if role.startswith(AXIS)]
    return titles | {"axis": axes}
