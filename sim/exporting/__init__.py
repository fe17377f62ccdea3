"""Exporting a frozen study for a manuscript. docs/export.md describes the files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim.exporting import formats, numbers
from sim.freezing.stored import frozen_result
from sim.output import figures, html, latex
from sim.output.document import Document, Table
from sim.output.files import PathLike
from sim.output.writer import write_folder
from sim.studies.usage import changed_files

FIGURES, TABLES = "figures", "tables"


@dataclass(frozen=True)
class Export:
    """What `export` wrote."""

    study: str
    fingerprint: str
    files: list[Path]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "study": self.study,
            "fingerprint": self.fingerprint,
            "files": [str(path) for path in self.files],
            "notes": self.notes,
        }


def export(study: str, out: PathLike, *, root: PathLike | None = None) -> Export:
    """Write a frozen study's page, numbers, tables and figures. Nothing is simulated again.

    Args:
        study: The study's name.
        out: The folder to write to. Only files that trajsim wrote there are replaced.
        root: The folder of studies.
    """
    result = frozen_result(study, root)
    document, evidence = result.document(), result.evidence
    name, fingerprint = evidence.study.name, result.fingerprint
    entries = numbers.entries(evidence, document)
    images, notes = _figure_files(document)
    svgs = {each.name: images[f"{FIGURES}/{each.name}.svg"] for each in document.pictures}
    if edits := changed_files(evidence.study):
        notes.append(
            f"Since registration, {'; '.join(edits)}. The numbers are the frozen ones, but the "
            f"experiment's figures and discussion are today's. See: trajsim verify {name}"
        )
    if "posterior" in evidence.data:
        notes.append(
            r"This study has a posterior, so cite \simtrue and \simtrueinterval. \siminterval is "
            "only the simulation's own error, and is much narrower."
        )
    files: dict[str, str | bytes] = {
        "report.html": html.render(document, svgs),
        "report.tex": latex.render(document, FIGURES),
        "numbers.tex": formats.latex(name, fingerprint, entries),
        "_variables.yml": formats.quarto(fingerprint, entries),
        "keys.csv": formats.key_table(entries),
    }
    for table in document.blocks:
        if isinstance(table, Table) and table.name:
            origin = f"% From the frozen study with the fingerprint {fingerprint}.\n"
            files[f"{TABLES}/{table.name}.tex"] = origin + latex.table_file(table)
    files |= images
    write_folder(Path(out), files, Export.__name__)
    return Export(name, fingerprint, [Path(out, file) for file in files], notes)


def _figure_files(document: Document) -> tuple[dict[str, bytes], list[str]]:
    """Each figure as PDF and SVG, and a note for each PDF that lacks some letters."""
    files, notes = {}, []
    with figures.styled():
        for picture in document.pictures:
            figure, stem = picture.draw(), f"{FIGURES}/{picture.name}"
            files[f"{stem}.svg"] = figures.svg(figure)
            files[f"{stem}.pdf"], is_whole = figures.pdf(figure)
            if not is_whole:
                notes.append(
                    f"The font of {stem}.pdf lacks some of its letters. {stem}.svg has them all. "
                    "Convert that, or give the names Latin `labels` in the plan."
                )
    return files, notes
