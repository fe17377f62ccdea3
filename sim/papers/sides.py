"""The columns that say what a row is of, where their titles are not the usual ones."""

from collections import Counter
from dataclasses import replace

from sim.papers.columns import HEADINGS, Column, Layout
from sim.papers.titles import ALL, Vocabulary, hint_in
from sim.parsing.refusal import Refusal, flags

_MEANINGS = {"group": "a group of tasks", "model": "a part of the model's name"}

Keys = list[tuple[str, ...]]
"""What is known to describe each row."""


def find_models(layout: Layout, known: Vocabulary) -> None:
    """They are named in a column, or else by the titles of a table that has a row for each bin."""
    if layout.having("model"):
        return
    texts = [column for column in layout.spare if column.is_text and column.name != HEADINGS]
    if hinted := [column for column in texts if hint_in(column.name) == "model"]:
        hinted[0].role = "model"
        return
    if not layout.having("statistic", *known.axes):
        if not texts:
            raise Refusal(f"{layout.source}: no column names the models. Add one called model.")
        texts[0].role = _role_of_first(layout, texts[0], known)
    if layout.having("model") or any(column.names_a_statistic for column in layout.figures):
        return
    layout.models_across = True
    layout.notes.append("No column names the models, so the titles are read as their names.")
    for column in layout.figures:
        if not column.title.statistic:  # a model's name is kept as it was typed
            column.title = replace(column.title, rest=" / ".join(column.levels), axis="")


def _role_of_first(layout: Layout, column: Column, known: Vocabulary) -> str:
    titles = [figure.title for figure in layout.figures]
    has_statistics = any(figure.names_a_statistic for figure in layout.figures)
    has_bins = any(title.axis or title.rest.lower() in ALL for title in titles)
    sizes_differ = any(len(set(sizes.numbers)) > 1 for sizes in layout.having("n"))
    if 2 * sum(bool(known.title([cell]).statistic) for cell in column.cells) > len(column.cells):
        return "statistic"
    if hint_in(column.name) == "group" or (sizes_differ and not has_statistics):
        return "group"
    if not column.levels and (has_statistics or has_bins):
        return "model"
    problem = (
        f"no column is called model. It looks as if {column.name!r} names the models. If it names "
        f"groups of tasks, pass {flags(columns={'group': column.name})} instead."
    )
    raise layout.ask(problem, "model", column)


def tell_rows_apart(layout: Layout, known: Vocabulary) -> None:
    """A column of an unknown title is used only where two rows would be the same without it."""
    labels = layout.having("model", "statistic", "k", *known.axes)
    keys = list(zip(*map(layout.filled_down, labels), strict=True))
    # "Steps" may be a mean, or the budget of each of a model's rows.
    limits = [c for c in layout.figures if c.is_whole and known.axis_of(c.title.statistic)]
    candidates = [column for column in layout.spare if column.is_text or column.is_whole]
    distinct = {
        column: len(set(zip(keys, layout.filled_down(column), strict=True)))
        for column in [*candidates, *limits]
    }
    useful = [column for column, count in distinct.items() if count > len(set(keys))]
    if not useful:
        return
    best = max(useful, key=lambda c: (bool(hint_in(c.name)), distinct[c], -len(set(c.cells))))
    if best in limits:
        axis = known.axis_of(best.title.statistic)
        problem = f"a model's rows differ in {best.name!r}, which looks like the {axis}."
        raise layout.ask(problem, axis, best)
    best.cells = layout.filled_down(best)
    best.role = _role_among_rows(layout, best, keys)
    layout.notes.append(f"{best.name!r} is read as {_MEANINGS[best.role]}.")
    layout.figures = [column for column in layout.figures if column is not best]
    tell_rows_apart(layout, known)


def _role_among_rows(layout: Layout, column: Column, keys: Keys) -> str:
    """One model's rows with different numbers of tasks are groups. Otherwise the title must say."""
    sizes = next((own.cells for own in layout.having("n")), [""] * len(keys))
    rows_of = Counter(keys)
    repeated = {
        (cell, n)
        for cell, n, key in zip(column.cells, sizes, keys, strict=True)
        if rows_of[key] > 1
    }
    has_own_size = len(repeated) == len(dict(repeated))
    sizes_differ = len(set(zip(keys, sizes, strict=True))) > len(set(keys))
    if not layout.having("model") or (has_own_size and sizes_differ and all(column.cells)):
        return "group"
    if hint := hint_in(column.name):
        return hint
    is_crossed = len(set(keys)) * len(set(column.cells)) == len(keys)
    role = hint_in(" ".join(column.cells)) or ("group" if is_crossed else "model")
    other = "model" if role == "group" else "group"
    names = {each: [c.name for c in (*layout.having(each), column)] for each in _MEANINGS}
    raise Refusal(
        f"{layout.source}: some rows differ only in {column.name!r}. It looks like "
        f"{_MEANINGS[role]}. If it is {_MEANINGS[other]}, pass "
        f"{flags(columns={other: names[other]})} instead.",
        columns={role: names[role]},
    )
