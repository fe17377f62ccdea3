"""The name of each of a table's models in the plan."""

from collections.abc import Collection

from sim.papers.rows import Entries
from sim.parsing.typeset import STARS, name_key

_RESERVED = {"shared": "shared (model)"}
"""In a plan, shared.NAME is a parameter of every model."""


def name_models(entries: Entries, families: Collection[str], keep_stars: bool) -> None:
    """Spellings of a name are one model, unless two of them each have a figure for one thing."""
    measured: dict[str, set[tuple[str, str]]] = {}
    for entry in entries.used:
        measured.setdefault(entry.model, set()).add((entry.statistic, entry.label))
    bare = {typed: typed.rstrip(f"{STARS} ") or typed for typed in measured}
    if keep_stars or len(set(bare.values())) < len(bare):  # a star may be all that tells two apart
        bare = {typed: typed for typed in measured}

    firsts = {name_key(name): name for name in families}
    taken = {name: set(measured[name]) for name in families if name in measured}
    names = {}
    for typed, own in measured.items():
        name = bare[typed]
        first = name if name in families else firsts.setdefault(name_key(name), name)
        if first != name and own & taken.get(first, set()):
            entries.notes.append(f"{name!r} and {first!r} are taken for two models.")
        elif first != name:
            entries.notes.append(f"{name!r} is taken for the model {first!r}.")
            name = first
        taken.setdefault(name, set()).update(own)
        if name in _RESERVED and name not in families:
            entries.notes.append(f"Plans use the word {name!r}, so it is {_RESERVED[name]!r}.")
            name = _RESERVED[name]
        names[typed] = name
    for entry in entries.used:
        entry.model = names[entry.model]
