"""The other form of table: a row for each measurement, with the keys of a plan's `paper` entry."""

import difflib
from collections.abc import Sequence

from sim.core.errors import InputError, unknown
from sim.papers import Paper
from sim.papers.body import Body
from sim.papers.figures import paper_figure, plain_number, repeated, standard_error
from sim.papers.problems import BadCellError, refuse
from sim.papers.sizes import whole_number
from sim.papers.units import Units
from sim.parsing.account import Account, PassedOver
from sim.parsing.cells import column_key

TITLES = ("measurement", "value", "n", "kind", "se", "held_out")


def measurements_in(source: str, body: Body, units: Units, ignore: Sequence[str]) -> Paper:
    """Its values are fractions, unless they say otherwise."""
    unused = {column_key(column.name): column for column in body.columns if column.levels}
    columns = {role: unused.pop(column_key(role)) for role in TITLES if column_key(role) in unused}
    for role in [role for role in TITLES if role not in columns]:
        others = unused.keys() - set(map(column_key, ignore))
        if close := difflib.get_close_matches(column_key(role), others, 1, cutoff=0.75):
            name = unused[close[0]].name
            raise InputError(f"{source}: the column {name!r} is nearly {role!r}. Name it so.")
        if role in ("value", "n"):
            raise InputError(f"{source}: {unknown('column', role, [c.name for c in body.columns])}")
    stated = units.scale
    figures, problems = {}, []
    for row, place in enumerate(body.places):
        cells = dict.fromkeys(TITLES, "") | {role: own.cells[row] for role, own in columns.items()}
        kind = cells["kind"].lower() or "rate"
        scale = 1 if kind == "other" else stated or 1
        try:
            figures[place] = paper_figure(
                source,
                place,
                cells["held_out"],
                measurement=cells["measurement"],
                kind=kind,
                n=whole_number("n", cells["n"], "tasks behind the row"),
                value=plain_number("value", cells["value"], scale),
                se=standard_error("se", cells["se"], cells["value"], stated and scale, scale),
            )
        except BadCellError as fault:
            problems.append(fault.at(place))
    problems += repeated([(place, figure.measurement) for place, figure in figures.items()])
    refuse(source, problems, ignore, len(body.places))
    passed = [PassedOver("column", 1, "not used", repr(own.name)) for own in unused.values()]
    account = Account(1, len(figures), {"figures": len(figures)}, [*body.passed_over, *passed])
    return Paper(list(figures.values()), {}, body.notes, 1, {}, account)
