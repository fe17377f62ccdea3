"""Running a study in a new Python process.

Only there can one see which files a study uses, and whether its numbers depend on anything but
its seed: in this process its modules are already imported, and its generators already seeded.
"""

import os
import pickle
import random
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sim.core.errors import InputError
from sim.core.jit import fresh_kernels
from sim.core.parallel import no_progress, thread_count
from sim.freezing.watching import FileWatcher
from sim.studies.result import Result
from sim.studies.running import check_measurements, control_settings, run_study
from sim.studies.setting import Setting
from sim.studies.study import Study
from sim.studies.usage import companions

Answer = TypeVar("Answer")

_SERVE = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from sim.freezing.fresh import serve; serve()"
)


class Rerun(NamedTuple):
    files: dict[str, bytes]
    """The frozen files, as the new process computed them."""
    used: list[str]
    """The user's files that it used."""


def used_files(study: Study, changes: Mapping[str, Any] | None = None) -> list[str]:
    """The user's files that a trial uses: one replicate as planned, and one under each control."""
    if not study.source:
        return companions(study)
    return _in_new_process(_trial, study, dict(changes or {}))


def files_to_register(study: Study) -> list[str]:
    """Those of a trial, and those that only the experiment's discussion and figures use."""
    if not study.source:
        return companions(study)
    return _in_new_process(_trial_with_report, study, None)


def rerun(study: Study, threads: int | None) -> Rerun:
    """Run the whole study again, in a way that brings out any dependence on order or threads."""
    # An older format keeps its rules: freezing it again asks for no file that it never recorded.
    return _in_new_process(_rerun, study, threads, is_thorough=study.results_format >= 3)


def _trial(study: Study, watcher: FileWatcher, changes: Mapping[str, Any]) -> list[str]:
    # Another seed, so that nothing of the registered run is seen.
    setting = Setting.of(study, study.plan.seed ^ 1).changed(changes)
    check_measurements(setting)
    for control in control_settings(setting).values():
        control.measure(0, study.plan.claim_measurements(), claims_only=True)
    return watcher.used_by(study)


def _trial_with_report(study: Study, watcher: FileWatcher, _: None) -> list[str]:
    if _writes_in_the_report(study):
        with suppress(InputError):  # a discussion may assume what two replicates do not show
            seed, changes = study.plan.seed ^ 1, {"replicates": 2}
            _write_report(run_study(study, None, no_progress, seed=seed, changes=changes), watcher)
    return _trial(study, watcher, {})


def _writes_in_the_report(study: Study) -> bool:
    return hasattr(study.module, "discussion") or hasattr(study.module, "figures")


def _write_report(result: Result, watcher: FileWatcher) -> None:
    with watcher.looking_away():  # on first use, it reads every font on the machine
        import matplotlib.figure  # noqa: F401
    result.document()


def _rerun(study: Study, watcher: FileWatcher, threads: int | None) -> Rerun:
    setting = Setting.of(study)
    # These extra replicates also move on any state that the experiment keeps between calls.
    setting.experiment(1)  # what it imports on first use may seed a generator
    before = _global_generators()
    setting.experiment(0)
    if study.results_format > 1 and _global_generators() != before:
        raise InputError(
            f"{study.experiment_path}: measure(run) uses the global generator of `random` or "
            "`numpy.random`. Threads share that, so the study would not verify. "
            "Use np.random.default_rng(run.seed)."
        )
    if study.results_format > 1:
        threads = max(thread_count(threads), 2)
        sys.setswitchinterval(1e-4)  # so that threads which share something do collide
    result = run_study(study, threads, no_progress)
    if watcher.is_thorough and _writes_in_the_report(study):
        _write_report(result, watcher)
    return Rerun(result.files, watcher.used_by(study))


def _global_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _in_new_process(
    job: Callable[..., Answer], study: Study, argument: Any, is_thorough: bool = True
) -> Answer:
    texts = replace(study)  # without the loaded experiment, which cannot be pickled
    request = pickle.dumps(sys.path) + pickle.dumps((job, texts, argument, is_thorough))
    done = subprocess.run(
        [sys.executable, "-P", "-c", _SERVE],
        input=request,
        capture_output=True,
        env=os.environ | {"PYTHONHASHSEED": "random"},
        check=False,
    )
    if not done.stdout:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(
            f"{study.experiment_path}: a new process that ran it ended with the code "
            f"{done.returncode}. {last_words}".strip()
        )
    answer: Answer | InputError | OSError = pickle.loads(done.stdout)
    if isinstance(answer, Exception):
        raise answer
    return answer


def serve() -> None:
    """The new process: a job comes on standard input, and its answer goes to standard output."""
    job, study, argument, is_thorough = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what the experiment prints stays out of the answer
        watcher = FileWatcher(is_thorough)
        try:
            with fresh_kernels():  # the experiment's own kernels ignore numba's cache
                _ = study.module
            answer = job(study, watcher, argument)
        except (InputError, OSError) as error:
            answer = error
        pickle.dump(answer, answers)
