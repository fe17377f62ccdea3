"""The verb that starts a study."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sim
from sim.cli import options, output
from sim.cli.reading import LABELS, READING, SCORES, TABLES, option
from sim.core.errors import InputError

_OF_TABLES = TABLES | {
    "trials": option(
        str, "N|COL", "A table's trials of each task, or the results' column of them."
    ),
    "units": option(str, "percent|fraction", "For a table that leaves it open."),
}
_OF_RESULTS = {
    "group": option(str, "COL", "Column of the tasks' groups, such as their domains."),
    "length": option(str, "COL", "Column of the tasks' lengths, in any unit."),
    "steps": option(str, "COL", "Column of the steps that each trajectory took, in any unit."),
    "budget": option(float, "N", "The cap on those steps that the results ran under; 0 for none."),
    "judge": option(str, "COL", "Column of a judge's verdicts. The plan gets a judge."),
    "human": option(str, "COL", "Column of human labels, empty where there is none."),
}


@options.with_flags(_OF_TABLES | _OF_RESULTS | LABELS | SCORES | READING | _OF_TABLES)
def new(
    name: Annotated[str, Argument(metavar="NAME", help="The new study's name.")],
    more: Annotated[list[Path] | None, Argument(metavar="", hidden=True)] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Write a plan for this table from a paper.")
    ] = None,
    results: Annotated[
        list[Path] | None,
        Option(metavar="FILE...", help="Write a plan for these results, as analyze reads them."),
    ] = None,
    world: Annotated[
        str | None,
        Option(metavar="NAME", help="That plan's world: benchmark, or rubric for data by apps."),
    ] = None,
    source: Annotated[
        str | None, Option("--from", metavar="STUDY", help="Copy this study.")
    ] = None,
    root: options.Root = None,
    json: options.Json = False,
    **reading: Any,
) -> None:
    """Start a study in your folder: from a paper's table, from results, or from a template.

    Give a table as the paper prints it, in Markdown, LaTeX, HTML, CSV or Excel. It may have
    statistics such as success, score, pass^4 and steps, by domain, level or budget.

    Example: trajsim new tau --table table.csv
    """
    if more and not results:
        raise InputError(f"{more[0]}: put --table or --results before a file's name.")
    files = [*results, *(more or [])] if results else None
    written = sim.new(
        name, source=source, table=table, results=files, world=world, root=root, **reading
    )
    if b"eol=lf" not in (attributes := Path(root or ".", ".gitattributes")).read_bytes():
        fix = f"Add `outputs/** text=auto eol=lf` to {attributes}"
        output.warn(f"{fix}, or changed line ends may break the hashes.", label="note")
    if written.account and not json:
        output.say(written.account.sentence())
    for note in written.notes:
        output.warn(note, label="note")
    if json:
        paths = [str(path) for path in written]
        read = {"account": written.account.to_dict()} if written.account else {}
        return output.json({"study": name, "files": paths, "notes": written.notes, **read})
    for path in written:
        output.say(f"Wrote {path}", wrap=False)
    if table or files:
        output.say("Read it, and then fit it to the data:")
        return output.say(f"trajsim tune {name} --adopt", wrap=False)
    output.say("Edit it, and try it on any seed but its own before you register it:")
    return output.say(f"trajsim run {name} --seed 99", wrap=False)
