"""The verb export."""

from pathlib import Path
from typing import Annotated

from typer import Option

import sim
from sim.cli import options, output


def export(
    study: options.Study,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")],
    with_data: Annotated[
        bool, Option("--with-data", help="Also copy the data files that the study reads.")
    ] = False,
    root: options.Root = None,
    json: options.Json = False,
) -> None:
    """Write a frozen study's numbers for a manuscript.

    It writes the report as one web page, every number as a LaTeX macro and as a Quarto variable,
    the tables as LaTeX, the figures as PDF, and a folder in which a reviewer can verify them all.
    Nothing is simulated again.

    Example: trajsim export mypcbench --out results
    """
    with output.progress(study):
        written = sim.export(study, out, root=root, with_data=with_data)
    for note in written.notes:
        output.warn(note, label="note")
    if json:
        output.json(written.to_dict())
        return
    output.say(f"Wrote {len(written.files)} files from the frozen study {written.study}.")
    output.say(f"Fingerprint: {written.fingerprint}", wrap=False)
    folder = written.files[0].parent
    output.say(f"Read: {folder / 'report.html'}", wrap=False)
    numbers = (folder / "numbers.tex").as_posix()
    output.say(rf"In LaTeX: \input{{{numbers}}}, then \simvalue{{NAME}}", wrap=False)
    output.say(f"All that can be cited: {folder / 'keys.csv'}", wrap=False)
