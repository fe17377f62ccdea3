"""Starting a study in the user's folder: from a table, results, another study or the template."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim.core.errors import InputError
from sim.output.files import PathLike, naming, read_text
from sim.output.journal import changing, complete
from sim.parsing.account import Account
from sim.studies.study import BUNDLED, Location, load
from sim.studies.usage import registered_contents

if TYPE_CHECKING:
    import pandas as pd

    from sim.readers.files import Data

_HERE = Path(__file__).parent
_ATTRIBUTES = "# Changed line ends would break the frozen outputs' hashes.\n* text=auto eol=lf\n"

Files = dict[Path, str | bytes]


class Written(list[Path]):
    """The files of a new study."""

    notes: list[str]
    """What was assumed or left out in reading its data."""
    account: Account | None = None
    """What was read of its data, and what was passed over."""


def new(
    name: str,
    *,
    source: str | None = None,
    table: "PathLike | pd.DataFrame | None" = None,
    results: "Data | None" = None,
    world: str | None = None,
    root: PathLike | None = None,
    **options: Any,
) -> Written:
    """Write a working, unregistered study, and return its files. Nothing is overwritten.

    Args:
        name: The new study's name.
        source: A study to copy.
        table: A paper's table, as a file or a DataFrame, to write a plan for.
        results: Results to write a plan for: anything that `sim.read` takes.
        world: The world of such a plan. By default it is benchmark, or rubric for data by apps.
        root: Your folder of studies; by default this one.
        **options: For a table: `n`, the number of tasks or a dict of each bin's; `trials`; `units`;
            `scale`; `columns`, each role's column; `ignore`, columns or rows to leave out; and
            `records`, which of a file's tables. For results: the options of `sim.read`, where
            `judge` and `human` give the plan a judge; and `budget`, the steps that were allowed.
    """
    at = _free_location(name, root)
    starts = {"--from": source, "--table": table, "--results": results}
    if len(given := [flag for flag, value in starts.items() if value is not None]) > 1:
        raise InputError(f"Give {given[0]} or {given[1]}, not both.")
    notes: list[str] = []
    account = None
    if table is not None or results is not None:
        from sim.scaffold import from_data

        if table is not None:
            evidence = from_data.from_table(table, options)
        else:
            evidence = from_data.from_results(results, options)
        plan, notes = from_data.plan_for(at, evidence, world)
        account = evidence.paper.account
        files: Files = {at.plan_path: plan}
    elif world or options:
        flag = next(iter(options), "world").replace("_", "-")
        raise InputError(f"--{flag} goes with --table or --results.")
    elif source is None:
        files = {
            at.experiment_path: read_text(_HERE / "experiment.py"),
            at.plan_path: read_text(_HERE / "plan.toml"),
        }
    else:
        files = _copy(source, at)
    if not (attributes := at.root / ".gitattributes").exists():
        files[attributes] = _ATTRIBUTES
    with naming(at.root), changing(at.journal_path) as writes:
        # The plan goes first, since whoever finds it completes a write that was killed.
        writes |= {at.plan_path: files[at.plan_path], **files}
    written = Written(files)
    written.notes, written.account = notes, account
    return written


def _free_location(name: str, root: PathLike | None) -> Location:
    if not re.fullmatch(r"\w[\w-]{0,79}", name):
        raise InputError(f"name = {name!r}: use up to 80 letters, digits, _ and -.")
    at = Location(name, Path(root or "."), bundled=False)
    complete(at.journal_path)
    for path in at.plan_path, at.experiment_path, at.record_path, at.outputs, at.posterior_path:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists, and `new` overwrites nothing. Choose another name.")
    if Location(name, BUNDLED, bundled=True).plan_path.exists():
        raise InputError(
            f"{name} is a bundled study, which yours would hide. To copy it: "
            f"trajsim new my_{name} --from {name}"
        )
    return at


def _copy(source: str, at: Location) -> Files:
    """The plan, the experiment, the draws, and the modules and data that were registered."""
    original = load(source, at.root if at.plan_path.parent.is_dir() else None)
    files: Files = {at.experiment_path: original.source} if original.source else {}
    files[at.plan_path] = original.plan_text
    if original.posterior_path.exists():
        files[at.posterior_path] = original.posterior_path.read_bytes()
    for name, content in registered_contents(original).items():
        if not (path := at.root / name).exists():
            files[path] = content
        elif path.read_bytes() != content:
            raise InputError(f"{path} exists, and differs from {source}'s. Move it away.")
    return files
