"""Running a sweep's cells on a Dask cluster, whose workers need none of the user's files."""

import contextlib
import functools
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sim.core.errors import InputError
from sim.core.sources import source_digest
from sim.studies.grid import Cell
from sim.studies.setting import Setting
from sim.studies.study import Study
from sim.sweeps.cells import run_cell

_CONNECT_SECONDS = 10
_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Parcel:
    """All that a worker needs. Paths are as on the sender's machine, and absolute."""

    study: Study
    seed: int
    changes: Mapping[str, Any]
    files: Mapping[str, bytes]
    current_folder: str
    import_path: Sequence[str]

    @classmethod
    def of(cls, setting: Setting, changes: Mapping[str, Any], used: Sequence[str]) -> "Parcel":
        study = setting.study
        root = study.root.resolve()
        files = {os.path.normpath(root / name): (root / name).read_bytes() for name in used}
        import_path = [str(Path(entry).resolve()) for entry in sys.path]
        sent = replace(study, root=root if files else study.root)
        return cls(sent, setting.seed, changes, files, str(Path.cwd()), import_path)


def run_on_cluster(
    parcel: Parcel, cells: Mapping[int, Cell], keep: Callable[[int, Any], None], address: str
) -> None:
    """Call `keep` with each cell's number and rows. The scheduler reruns a dead worker's cells."""
    try:
        from distributed import KilledWorker, as_completed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install trajsim with its extra `cluster`."
        ) from None
    digest = source_digest()

    # Dask sends a nested function whole, and the parcel is bytes, so only workers need trajsim.
    def work(cell: Cell, packed: bytes) -> Any:
        try:
            from sim.core.sources import source_digest
            from sim.sweeps.cluster import run_sent
        except ImportError as error:
            return f"A worker lacks this version of trajsim ({error}). Install it on every worker."
        if source_digest() != digest:
            return "A worker has another version of trajsim. Install the same one on all."
        return run_sent(packed, cell)

    with _connect(address) as client:
        packed = client.submit(bytes, pickle.dumps(parcel), pure=False)
        futures = client.map(work, list(cells.values()), packed=packed, pure=False)
        numbers = dict(zip(futures, cells, strict=True))
        try:
            for future, rows in as_completed(numbers, loop=client.loop, with_results=True):
                if future.cancelled():
                    raise InputError(
                        f"--scheduler {address}: the scheduler was lost. Start it again; with "
                        "--out, the same command resumes."
                    )
                if isinstance(rows, str):
                    raise InputError(rows)
                keep(numbers[future], rows)
                future.release()
        except KilledWorker:
            raise InputError("One cell killed several workers. Try the sweep locally.") from None
        except (InputError, OSError):
            raise
        except Exception as error:  # `work` raises nothing, so this is Dask's own
            raise _mismatch(address, error) from None


def _connect(address: str) -> Any:
    from distributed import Client
    from distributed.comm.addressing import get_address_host_port
    from distributed.comm.core import CommClosedError

    absent = InputError(
        f"--scheduler {address}: no Dask scheduler answers there. Start one with "
        "`dask scheduler`, and give its address, as in tcp://127.0.0.1:8786."
    )
    try:
        if not address.startswith("inproc:"):
            get_address_host_port(address)
    except (ValueError, NotImplementedError):
        raise absent from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # what another version raises can't be known
        if isinstance(error, OSError) and not isinstance(error, CommClosedError):
            raise absent from None
        raise _mismatch(address, error) from None


def _mismatch(address: str, error: Exception) -> InputError:
    dask = version("distributed")
    return InputError(
        f"--scheduler {address}: it answers, but does not understand this machine's Dask. It "
        f"probably has another version of Dask or Python. Install distributed=={dask} on "
        f"the scheduler and the workers. ({type(error).__name__}: {error!s:.200})"
    )


def run_sent(packed: bytes, cell: Cell) -> list[dict[str, Any]] | str:
    """On a worker: a cell's rows, or the message of its error."""
    try:
        with _one_at_a_time:
            unpacked = _unpacked(packed)
        with unpacked.entered():
            parcel = unpacked.parcel
            return run_cell(Setting.of(unpacked.study, parcel.seed).changed(parcel.changes), cell)
    except (InputError, OSError) as error:
        return f"On a worker: {error}"


class _Unpacked:
    """A parcel's files in a temporary folder, laid out as on the sender's machine."""

    def __init__(self, packed: bytes) -> None:
        self.parcel: Parcel = pickle.loads(packed)
        self.study = self.parcel.study
        if not self.parcel.files:
            return
        self._folder = tempfile.TemporaryDirectory(prefix="trajsim-")
        self.study = replace(self.study, root=self._copy_of(self.study.root))
        for folder in self.study.experiment_path.parent, self._copy_of(self.parcel.current_folder):
            folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.parcel.files.items():
            # An experiment that names a file by its absolute path would read the worker's own.
            if Path(name).is_file() and Path(name).read_bytes() != content:
                raise InputError(f"{name} differs from yours. Update it there, or remove it.")
            self._copy_of(name).parent.mkdir(parents=True, exist_ok=True)
            self._copy_of(name).write_bytes(content)

    def _copy_of(self, path: Path | str) -> Path:
        return Path(self._folder.name, *Path(path).parts[1:])

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Make relative paths and imports find the copies. A process has one current folder."""
        if not self.parcel.files:
            yield
            return
        copies = [str(self._copy_of(entry)) for entry in self.parcel.import_path]
        with _one_at_a_time, contextlib.chdir(self._copy_of(self.parcel.current_folder)):
            sys.path[:0] = copies
            try:
                yield
            finally:
                sys.path[:] = [entry for entry in sys.path if entry not in copies]


_unpacked = functools.lru_cache(1)(_Unpacked)  # so that a worker loads the experiment once
