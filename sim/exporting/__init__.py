"""Exporting a frozen study for a manuscript. docs/export.md describes the files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sim.exporting import checking, formats, numbers
from sim.exporting.formats import NUMBERS, VARIABLES
from sim.freezing.stored import frozen_result
from sim.output import figures, html, latex
from sim.output.document import Commands, Document, Table
from sim.output.files import PathLike, read_text
from sim.output.narrow import narrow_svg
from sim.output.writer import changing_folder, folder_changes, written_names
from sim.studies.report import claims, posterior
from sim.studies.usage import changed_files

FIGURES, TABLES = "figures", "tables"
PAGE, KEYS = "report.html", "keys.csv"
_LIMIT_MB = 1000


@dataclass(frozen=True)
class Export:
    """What `export` wrote."""

    study: str
    fingerprint: str
    files: list[Path]
    """The page comes first."""
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "study": self.study,
            "fingerprint": self.fingerprint,
            "files": [str(path) for path in self.files],
            "notes": self.notes,
        }


def export(
    study: str, out: PathLike, *, root: PathLike | None = None, with_data: bool = False
) -> Export:
    """Write a frozen study's page, numbers, tables and figures, and all that verifies them.

    Nothing is simulated again.

    Args:
        study: The study's name.
        out: The folder to write to. Only files that trajsim wrote there are replaced. If it holds
            another study's export, this one goes into a folder of its own name inside it.
        root: The folder of studies.
        with_data: Also copy the data files that the study reads. They may be private.
    """
    result, out = frozen_result(study, root), Path(out)
    name = result.evidence.study.name
    copy = checking.Copy.of(result.evidence.study, with_data)
    document = result.document()
    blocks = [copy.commands if isinstance(each, Commands) else each for each in document.blocks]
    document = replace(document, blocks=blocks)
    tables = {each.name: each for each in blocks if isinstance(each, Table) and each.name}
    tables |= {each.name: each for each in claims.manuscript_tables(result.evidence)}
    entries = numbers.entries(result.evidence, document.pictures, tables.values())

    files, notes = _report_files(document)
    files[NUMBERS] = formats.latex(name, result.fingerprint, entries)
    for table in tables.values():
        origin = f"% From the frozen study with the fingerprint {result.fingerprint}.\n"
        files[f"{TABLES}/{table.name}.tex"] = origin + latex.table_file(table)

    with changing_folder(out) as changes:
        first = formats.study_of(_written(out, NUMBERS))
        is_guest = first not in (None, formats.latex_key(name))
        scope = formats.quarto_scope(name) if is_guest else ""
        files[KEYS] = formats.key_table(entries, name if is_guest else None)
        section = formats.quarto(result.fingerprint, entries, scope)
        files |= copy.files(files, {f"../{VARIABLES}" if is_guest else VARIABLES: section})
        if is_guest:
            files = {f"{name}/{path}": content for path, content in files.items()}
            notes.append(
                f"{out} holds the study {first}, so this one is in {out / name}. In Quarto, its "
                f"variables start with `{scope}.`; in LaTeX, write \\simvalue[{name}]{{NAME}}."
            )
        files[VARIABLES] = formats.with_section(_written(out, VARIABLES), section)
        changes |= folder_changes(out, files, f"Export of {name}" if is_guest else "Export")
    notes = [*posterior.plain_warnings(result.evidence), *notes, *copy.notes()]
    if edits := changed_files(result.evidence.study):
        notes.append(
            f"Since registration, {'; '.join(edits)}. The numbers are the frozen ones, but the "
            f"experiment's figures and discussion are today's. See: trajsim verify {name}"
        )
    return Export(name, result.fingerprint, [out / path for path in files], notes)


def _written(folder: Path, name: str) -> str:
    """The text of a file that an earlier export wrote, or nothing."""
    is_there = name in written_names(folder) and (folder / name).is_file()
    return read_text(folder / name, _LIMIT_MB) if is_there else ""


def _report_files(document: Document) -> tuple[dict[str, str | bytes], list[str]]:
    """The report and its figures, and a note for each PDF that lacks some letters."""
    images: dict[str, str | bytes] = {}
    svgs, narrow_svgs, notes = {}, {}, []
    with figures.styled():
        for picture in document.pictures:
            figure, stem = picture.draw(), f"{FIGURES}/{picture.name}"
            images[f"{stem}.svg"] = svgs[picture.name] = figures.svg(figure)
            images[f"{stem}.pdf"], is_whole = figures.pdf(figure)
            if not is_whole:
                notes.append(
                    f"The font of {stem}.pdf lacks some of its letters. {stem}.svg has them all. "
                    "Convert that, or give the names Latin `labels` in the plan."
                )
            narrow_svgs[picture.name] = narrow_svg(figure)
    pages: dict[str, str | bytes] = {
        PAGE: html.render(document, svgs, narrow_svgs),
        "report.tex": latex.render(document, FIGURES),
    }
    return pages | images, notes
