"""The folder of an export in which a stranger can verify it: the frozen study, and trajsim."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from sim import __version__
from sim.exporting import wheel
from sim.freezing.exported import INVENTORY, Inventory, section_digests
from sim.freezing.stored import PROVENANCE
from sim.output.document import Commands
from sim.output.files import is_inside
from sim.output.text import counted, json_text
from sim.output.writer import REPORT
from sim.studies.report.appendix import data_files
from sim.studies.result import MEASUREMENTS, RESULTS, SUMS
from sim.studies.study import Study
from sim.studies.usage import text_digest

FOLDER = "check"


@dataclass(frozen=True)
class Copy:
    study: str
    contents: dict[str, bytes]
    """By their paths within the folder."""
    withheld: dict[str, str]
    """The digests of the registered files that are left out."""

    @classmethod
    def of(cls, study: Study, with_data: bool) -> Self:
        """A bundled study's data are published already, so they are always copied."""
        record = study.registration
        registered = record.files if record else {}
        private = {} if with_data or study.bundled else data_files(study)
        withheld = {
            name: digest
            for name, digest in registered.items()
            if name in private or not is_inside(name) or not (study.root / name).is_file()
        }
        own = (study.plan_path, study.record_path, study.posterior_path, study.experiment_path)
        paths = {study.name_of(path): path for path in own}
        paths |= {name: study.root / name for name in registered if name not in withheld}
        readable = record.frozen.files if record and record.frozen else [REPORT]
        for name in filter(is_inside, [RESULTS, MEASUREMENTS, SUMS, PROVENANCE, *readable]):
            paths[f"outputs/{study.name}/{name}"] = study.outputs / name
        contents = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
        if built := wheel.build():
            contents[wheel.NAME] = built
        return cls(study.name, contents, withheld)

    @property
    def commands(self) -> Commands:
        source = f"{FOLDER}/{wheel.NAME}" if wheel.NAME in self.contents else "PATH/TO/trajsim"
        text = (
            "In this report's folder, with Python 3.11 or later, these install trajsim "
            f"{__version__}, recompute the study, and check every file."
        )
        if self.withheld:
            text += (
                f" The authors have {counted(len(self.withheld), 'file')} that you also need: "
                "see Registration."
            )
        verify = f"cd {FOLDER} && trajsim verify {shlex.quote(self.study)}"
        return Commands(text, [f"pip install {source}", verify], "To check it.")

    def notes(self) -> list[str]:
        notes = []
        if inside := [name for name in self.withheld if is_inside(name)]:
            notes.append(
                f"Left out, since data may be private: {', '.join(inside)}. Nobody can verify the "
                "export without that. To copy it, export again --with-data."
            )
        if outside := [name for name in self.withheld if not is_inside(name)]:
            notes.append(
                f"Left out, since it is outside the study's folder: {', '.join(outside)}. Nobody "
                f"can verify the export without a copy at that path from {FOLDER}/."
            )
        if wheel.NAME not in self.contents:
            notes.append("trajsim is not installed, so the export has no copy of it to install.")
        return notes

    def files(
        self, exported: Mapping[str, str | bytes], sections: Mapping[str, str]
    ) -> dict[str, bytes]:
        """The folder's files, by their paths within the export.

        Args:
            exported: The export's other files, which `verify` is to check too.
            sections: This study's part of each file that it shares with others.
        """
        digests = {name: text_digest(content) for name, content in self.contents.items()}
        for name, content in exported.items():
            data = content.encode() if isinstance(content, str) else content
            digests[f"../{name}"] = text_digest(data)
        inventory = Inventory(
            format=3,
            study=self.study,
            files=digests,
            sections={f"../{name}": section_digests(text)[0] for name, text in sections.items()},
            withheld=self.withheld,
        )
        contents = self.contents | {INVENTORY: json_text(inventory.model_dump()).encode()}
        return {f"{FOLDER}/{name}": content for name, content in contents.items()}
