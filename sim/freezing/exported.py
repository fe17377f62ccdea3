"""An export's list of its own files, by which `verify` checks the folder that a stranger was sent.

The list lies in the export's copy of the study, and its paths start there. Like the digests of a
frozen report, it shows an edit. Only recomputing the study shows a forgery.
"""

import json
from pathlib import Path
from typing import Literal

from sim.core.errors import InputError
from sim.output.files import read_text
from sim.studies.plan import Section, validated
from sim.studies.study import Location
from sim.studies.usage import digests, text_digest

INVENTORY = "trajsim-export.json"
SECTION_BREAK = "\n\n"


class Inventory(Section):
    format: Literal[3]
    study: str
    files: dict[str, str]
    sections: dict[str, str]
    """For a file that several studies share, the digest of this study's part."""
    withheld: dict[str, str]
    """The files that the study reads, and that the export left out."""

    def missing_data(self, root: Path) -> list[str]:
        absent = (name for name in self.withheld if not (root / name).is_file())
        return [f"{name}, with the sha256 {self.withheld[name]}" for name in absent]

    def edits(self, root: Path) -> list[str]:
        """A line for each file that is not as it was exported."""
        expected = self.files | self.withheld
        present = digests(root, expected)
        for name, digest in self.sections.items():
            if (root / name).is_file():
                parts = section_digests(read_text(root / name, limit_mb=1000))
                present[name] = digest if digest in parts else ""
        return [
            f"{name} was {'edited' if name in present else 'removed'}"
            for name, digest in (expected | self.sections).items()
            if present.get(name) != digest
        ]


def section_digests(text: str) -> list[str]:
    return [text_digest(part.strip().encode()) for part in text.split(SECTION_BREAK)]


def inventory_of(at: Location) -> Inventory | None:
    """None unless the study is an export's copy."""
    path = at.root / INVENTORY
    if not path.is_file():
        return None
    try:
        inventory = validated(Inventory, json.loads(read_text(path)), path)
    except (json.JSONDecodeError, RecursionError):
        raise InputError(f"{path}: this is not valid JSON. Ask for the export again.") from None
    return inventory if inventory.study == at.name else None
