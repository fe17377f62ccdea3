"""One source's rows as a DataFrame, checked, with each column under the name of its role."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sim.core.errors import InputError
from sim.model import registry
from sim.parsing.cells import RECALCULATE, UNSAVED
from sim.parsing.refusal import Refusal, for_each
from sim.parsing.sheet import Sheet, categorical
from sim.parsing.storage import MAX_ROWS
from sim.readers import suspects
from sim.readers.columns import AXIS, COUNTS, FILE, LABELS, MARKS, OUTCOMES, ROW, Request, amounts
from sim.readers.scores import marked_as_errors, outcome
from sim.readers.source import TABLE, Chosen, Source
from sim.readers.spending import amount, within


def role_frame(source: Source, asked: Request, notes: list[str]) -> pd.DataFrame:
    """Labels are categorical, an outcome is from 0 to 1, and a missing number is NaN."""
    sheet, chosen = source.sheet, source.chosen
    frame = pd.DataFrame({ROW: np.arange(len(sheet))})
    frame["agent"] = categorical(np.zeros(len(sheet), np.int8), [source.agent or source.name])

    def add(role: str) -> None:
        try:
            frame[role] = _column(source, role, asked, notes)
        except InputError as error:
            # Where there is no score, a judge's verdicts and the human labels stand for it.
            is_score = role in OUTCOMES and chosen.keys().isdisjoint(("score", *COUNTS))
            if is_score or not asked.is_optional(role):
                raise
            notes.append(f"The column {sheet.title(chosen[role][0])!r} is left out. {error}")

    try:
        for_each(add, [role for role in chosen if role not in MARKS])
    except Refusal:
        _refuse_summaries(suspects.summary_rows(source, "task", "agent", "app"), asked)
        raise
    _refuse_summaries(suspects.footer(source, frame), asked)
    for role in amounts():
        if role in frame and frame[role].isna().all():
            if role in asked.named:
                sheet.refuse(chosen[role][0], np.ones(len(sheet), bool), f"No row has its {role}.")
            if source.format == TABLE:
                title = sheet.title(chosen[role][0])
                notes.append(f"{sheet.source}: the column {title!r} is empty, and is left out.")
            del frame[role]
    if "weight" in frame and "score" in frame:
        wrong = (frame["weight"].isna() & frame["score"].notna()).to_numpy()
        if wrong.any():
            fix = "Give every scored rubric a weight, or let all weigh equally with --weight ''."
            sheet.refuse(chosen["weight"][0], wrong, fix, columns={"weight": ""})
    return _from_counts(frame, sheet, chosen) if "trials" in frame else frame


def _refuse_summaries(rows: Sequence[tuple[str, str]], asked: Request) -> None:
    if rows:
        where, mark = rows[0]
        problem = f"{where}: this row looks like a summary, and can't be read as a result."
        raise Refusal(problem, columns={"skip": [*asked.named.get("skip", ()), mark]}) from None


def _column(source: Source, role: str, asked: Request, notes: list[str]) -> Any:
    sheet, names = source.sheet, source.chosen[role]
    if role in LABELS or role.startswith(AXIS):
        parts = [_labels(sheet, name, role) for name in names]
        if role == "task" and FILE in names and FILE in sheet.added:
            parts[names.index(FILE)] = _file_without_agent(source)
        return joined_labels(parts, " + " if role == "agent" else "/")
    if role in amounts():
        return amount(source, role, asked, notes)
    quantity = registry.QUANTITIES.get(role)
    if role in OUTCOMES or (quantity and quantity.is_outcome):
        return outcome(source, role, asked, notes)
    least = 1 if role in ("n_apps", "n_rubrics") else 0
    values = np.sum([within(sheet, name, sheet.numbers(name), least) for name in names], axis=0)
    if (least or role in COUNTS) and (wrong := values % 1 > 0).any():
        sheet.refuse(names[0], wrong, "Give a whole number.")
    return np.where(marked_as_errors(source), np.nan, values) if role == "successes" else values


def _labels(sheet: Sheet, name: str, role: str) -> pd.Categorical:
    labels = sheet.text(name)
    if UNSAVED in labels.categories:
        sheet.refuse(name, labels == UNSAVED, RECALCULATE)
    if role in ("task", "agent", "app") and "" in labels.categories:
        mend = {"columns": {role: ""}} if len(labels.categories) == 1 and role != "task" else {}
        sheet.refuse(name, labels == "", f"Give every row its {role}, or delete the row.", **mend)
    return labels


def _file_without_agent(source: Source) -> pd.Categorical:
    """gpt4o_airline and o3_airline hold the same tasks, so that their agents can be paired."""
    sheet = source.sheet
    name = str(sheet.text(FILE)[0])
    agents = [source.agent] if source.agent else []
    for column in source.chosen.get("agent", ()):
        agents += sheet.text(column).categories[:1].tolist() if column != FILE else []
    for agent in agents:
        for spelling in (agent, agent.rpartition("/")[2]):
            letters = r"[\W_]*".join(filter(str.isalnum, spelling))
            rest = re.sub(rf"(^|[\W_]){letters}(?![^\W_])", "", name, count=1, flags=re.IGNORECASE)
            name = rest.strip("/_-. ") or name
    return categorical(np.zeros(len(sheet), np.int8), [name])


def joined_labels(parts: Sequence[pd.Categorical], separator: str) -> pd.Categorical:
    """One label from several, such as algebra/7."""

    def join(left: pd.Categorical, right: pd.Categorical) -> pd.Categorical:
        width = len(right.categories)
        codes, pairs = pd.factorize(left.codes.astype(np.int64) * width + right.codes)
        names = zip(left.categories[pairs // width], right.categories[pairs % width], strict=True)
        merged, labels = pd.factorize(np.array(list(map(separator.join, names)), object))
        return categorical(merged[codes], labels)

    return functools.reduce(join, parts)


def _from_counts(frame: pd.DataFrame, sheet: Sheet, chosen: Chosen) -> pd.DataFrame:
    """A row for each trial, the successes first. An empty number of successes is unscored."""
    successes, trials = (frame.pop(role).to_numpy() for role in COUNTS)
    if (wrong := np.isnan(trials) & (successes >= 0)).any():
        sheet.refuse(chosen["trials"][0], wrong, "Give the number of trials.")
    if (wrong := successes > trials).any():
        sheet.refuse(chosen["successes"][0], wrong, "That is more than the row's trials.")
    if np.nansum(trials) > MAX_ROWS:
        raise InputError(f"{sheet.source}: the trials are over the limit of {MAX_ROWS:,}.")
    # A task without trials stays, as one unscored trajectory.
    copies = np.where(trials >= 1, trials, 1).astype(np.int64)
    successes = np.where(trials >= 1, successes, np.nan)
    row = np.arange(len(frame)).repeat(copies)
    trial = np.arange(len(row)) - (np.cumsum(copies) - copies)[row]
    frame = frame.take(row).reset_index(drop=True)
    frame["score"] = np.where(np.isnan(successes[row]), np.nan, trial < successes[row])
    if "trial" in frame:  # batches of one task
        trial += frame["trial"].cat.codes.to_numpy(np.int64) * copies.max()
    codes, numbers = pd.factorize(trial)
    frame["trial"] = categorical(codes, list(map(str, numbers)))
    return frame
