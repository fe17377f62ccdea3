"""A study's files: where they are, and what they say."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from sim.core.errors import InputError, unknown
from sim.model import Params
from sim.output.files import PathLike, read_bytes, read_text
from sim.output.journal import complete
from sim.studies import experiment, families
from sim.studies.plan import NEWEST_FORMAT, Control, Plan, parse_toml, validated
from sim.studies.posterior import Adopted, parse_adopted, require_fitted_for
from sim.studies.record import Registration, parse_record, plan_digest, require_plain

_PACKAGE = Path(__file__).parent.parent
BUNDLED = _PACKAGE if (_PACKAGE / "prereg").is_dir() else _PACKAGE.parent
_DRAWS_LIMIT_MB = 100


@dataclass(frozen=True)
class Location:
    name: str
    root: Path
    bundled: bool
    """Found in the package and not in the user's folder, so read-only."""

    @property
    def plan_path(self) -> Path:
        return self.root / "prereg" / f"{self.name}.toml"

    @property
    def record_path(self) -> Path:
        return self.root / "prereg" / f"{self.name}.registration.json"

    @property
    def posterior_path(self) -> Path:
        return self.root / "prereg" / f"{self.name}.posterior.json"

    @property
    def experiment_path(self) -> Path:
        return self.root / "experiments" / f"{self.name}.py"

    @property
    def outputs(self) -> Path:
        return self.root / "outputs" / self.name

    @property
    def journal_path(self) -> Path:
        """Through it, the plan, the draws, the registration and the outputs change as one."""
        return self.root / f".{self.name}.trajsim.journal"

    def name_of(self, path: Path) -> str:
        """How a registration names one of the study's files."""
        return path.relative_to(self.root).as_posix()

    def require_writable(self) -> None:
        if self.bundled:
            raise InputError(
                f"{self.name} is a bundled study, and read-only. Make your own copy with: "
                f"trajsim new my_{self.name} --from {self.name}"
            )


def locations(root: PathLike | None) -> dict[str, Location]:
    """The user's studies, then the bundled ones that those don't shadow."""
    folder = Path(root or ".")
    if root is not None and not (folder / "prereg").is_dir():
        raise InputError(f"--root {folder}: it has no prereg/ folder. Give the folder that has.")
    found: dict[str, Location] = {}
    for home, bundled in (folder, False), (BUNDLED, True):
        for path in sorted((home / "prereg").glob("[!.]*.toml")):
            found.setdefault(path.stem, Location(path.stem, home, bundled))
    return found


def locate(name: str, root: PathLike | None) -> Location:
    known, name = locations(root), str(name)
    if name not in known:
        raise InputError(unknown("study", name, known))
    return known[name]


@dataclass(frozen=True)
class Study(Location):
    """The text of a study's files. All else follows from it, so a worker needs no files."""

    plan_text: str
    source: str
    """Of the experiment; empty if the study has none."""
    record_text: str | None
    draws: bytes | None = field(default=None, repr=False)
    """The file of the adopted posterior."""

    @classmethod
    def read(cls, at: Location) -> "Study":
        complete(at.journal_path)
        record = read_text(at.record_path) if at.record_path.exists() else None
        source = read_text(at.experiment_path) if at.experiment_path.exists() else ""
        has_draws = at.posterior_path.exists()
        draws = read_bytes(at.posterior_path, _DRAWS_LIMIT_MB) if has_draws else None
        return cls(at.name, at.root, at.bundled, read_text(at.plan_path), source, record, draws)

    @functools.cached_property
    def content(self) -> dict[str, Any]:
        try:
            content = parse_toml(self.plan_text, self.plan_path)
        except RecursionError:
            raise InputError(f"{self.plan_path}: it is nested too deeply. Flatten it.") from None
        require_plain(content, self.plan_path)
        return content

    @functools.cached_property
    def plan(self) -> Plan:
        written = validated(Plan, self.content, self.plan_path)
        # An order of keys that the plan's hash ignores must not change the results.
        if self.registration and self.is_registered:
            return validated(Plan, self.registration.plan, self.record_path)
        return written

    @functools.cached_property
    def plan_hash(self) -> str:
        validated(Plan, self.content, self.plan_path)
        return plan_digest(self.content, self.results_format)

    @functools.cached_property
    def registration(self) -> Registration | None:
        if self.record_text is None:
            return None
        return parse_record(self.record_text, self.record_path)

    @property
    def results_format(self) -> int:
        """The format whose rules give the frozen bytes: that of the registration, if any."""
        return self.registration.format if self.registration else NEWEST_FORMAT

    @property
    def controls(self) -> list[Control]:
        """Those that every claim is tested under: not the ones that only name a what-if."""
        named = self.plan.what_ifs() if self.results_format >= 3 else []
        return [each for each in self.plan.controls if each.breaks or each.id not in named]

    @property
    def is_registered(self) -> bool:
        return self.registration is not None and self.registration.plan_sha256 == self.plan_hash

    @property
    def experiment_changed(self) -> bool:
        record = self.registration
        return record is not None and record.experiment_sha256 != experiment.digest(self.source)

    @functools.cached_property
    def module(self) -> ModuleType:
        return experiment.load_module(self.source, self.experiment_path)

    @functools.cached_property
    def families(self) -> dict[str, Params]:
        return families.families_of(self)

    @functools.cached_property
    def posterior(self) -> Adopted | None:
        if self.draws is None:
            return None
        adopted = parse_adopted(self.draws, self.posterior_path)
        paths = self.plan_path, self.posterior_path
        require_fitted_for(adopted, self.name, self.plan, self.families, paths)
        return adopted

    def family(self, name: str) -> Params:
        return families.family(self, name)

    def worlds(self) -> Iterator[tuple[str, type[Params], dict[str, Any]]]:
        return families.models_of(self)


def load(name: str, root: PathLike | None = None) -> Study:
    return Study.read(locate(name, root))
