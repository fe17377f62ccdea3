"""What there is: studies, worlds and their parameters."""

import itertools
import re
from typing import TYPE_CHECKING, Any

from sim.core.errors import InputError
from sim.freezing.stored import is_of_registration, stored_files, with_unix_line_ends
from sim.model import Params
from sim.output.files import PathLike
from sim.studies import catalogue
from sim.studies.result import frame
from sim.studies.study import Location, Study, locations

if TYPE_CHECKING:
    import pandas as pd


def list_studies(*, root: PathLike | None = None) -> "pd.DataFrame":
    """Your studies, then the bundled ones: study, status, bundled, title.

    Args:
        root: Your folder of studies; by default this one.
    """
    return frame([_entry(at) for at in locations(root).values()])


def _entry(at: Location) -> dict[str, Any]:
    try:
        study = Study.read(at)
        title = study.plan.title
        if not study.is_registered:
            status = "changed" if study.registration else "draft"
        else:
            stored = with_unix_line_ends(stored_files(at))
            status = "frozen" if is_of_registration(study, stored) else "registered"
    except InputError as error:  # one broken plan must not hide the others
        status, title = "broken", str(error)
    return {"study": at.name, "status": status, "bundled": at.bundled, "title": title}


def find_world(spec: str, root: PathLike | None = None) -> type[Params]:
    """A world or judge. As in a plan, one that the user's experiment defines hides a bundled one.

    Of several that define it, the study of the same name wins, and then the first.
    """
    name, version = catalogue.split_version(spec)
    definition = re.compile(rf"""\bname\s*(:.*)?=\s*["']{re.escape(name)}["']""".encode())
    own = [at for at in locations(root).values() if not at.bundled and at.experiment_path.is_file()]
    defining = (
        Study.read(at).module
        for at in sorted(own, key=lambda at: at.name != name)
        if definition.search(at.experiment_path.read_bytes())
    )
    modules = itertools.chain(defining, catalogue.bundled_modules(name))
    return catalogue.find_model(name, version, modules)
