"""Sweeps: where in parameter space each claim holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sim.core.errors import InputError
from sim.core.parallel import Progress, no_progress, ordered_map
from sim.core.sources import source_digest
from sim.freezing import fresh
from sim.model.params import plain_values
from sim.output.files import PathLike
from sim.output.writer import check_folder
from sim.studies.grid import Axis, check_grid, grid
from sim.studies.record import content_hash
from sim.studies.running import check_measurements
from sim.studies.setting import Setting, varied_in
from sim.studies.study import load
from sim.studies.usage import digests
from sim.sweeps.cells import jittered, run_cell
from sim.sweeps.cluster import Parcel, run_on_cluster
from sim.sweeps.journal import Journal
from sim.sweeps.report import Sweep

__all__ = ["Sweep", "sweep"]


def sweep(
    study: str,
    *,
    vary: Mapping[str, Axis] | None = None,
    jitter: float | None = None,
    samples: int = 100,
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    scheduler: str | None = None,
    root: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Sweep:
    """Test a study's claims at many settings: over a grid, or with every parameter jittered.

    Args:
        study: The study's name.
        vary: The grid's axes. Each path maps to (low, high, steps), or to
            {"values": [...]}. A list that has text is taken as values too.
        jitter: In place of a grid, move every real parameter by up to this fraction.
        samples: How many cells to try under `jitter`.
        set: Changes to make in every cell, by path.
        seed: Another seed than the plan's.
        out: A folder for the results. Finished cells are kept there, so that the same call
            resumes after a kill.
        scheduler: The address of a Dask scheduler to run on.
        root: Your folder of studies.
        threads: How many threads to use on this machine. All cores by default.
        progress: Called with the cells done and the cells in all.
    """
    if bool(vary) == (jitter is not None):
        raise InputError(
            "Give either --vary PATH=LOW:HIGH:STEPS (or PATH=A,B,C) or --jitter FRACTION."
        )
    found, changes = load(study, root), plain_values(set or {})
    if not found.plan.claims:
        raise InputError(f"{found.plan_path}: the plan has no claims to sweep. Add one.")
    if out is not None:
        check_folder(Path(out), ["sweep.csv", "map.png", "map.svg"])
    setting = Setting.of(found, seed).changed(changes)
    cells = grid(vary) if vary else jittered(setting, jitter or 0, samples)
    if vary:
        check_grid(setting, cells)
    check_measurements(setting.changed(cells[0]))
    varied_in(setting)  # refuses draws that were fitted for another plan

    files = {}
    if scheduler or out is not None:
        registered = found.registration.files if found.registration else ()
        files = digests(found.root, [*fresh.used_files(found, changes), *registered])

    # Cells are reused only by the very same sweep.
    families = {name: params.parameter_values() for name, params in setting.families.items()}
    key = content_hash(
        {"plan": found.plan_hash, "experiment": found.source, "trajsim": source_digest()}
        | {"seed": setting.seed, "set": changes, "families": families, "cells": cells}
        | {"files": files, "format": found.results_format}
    )
    journal = Journal(
        None if out is None else Path(out).absolute() / f"unfinished-{key[:16]}.jsonl"
    )
    resumed = len(journal.cells)

    def keep(number: int, rows: Any) -> None:
        journal.add(number, rows)
        progress(len(journal.cells), len(cells))

    def run_here(number: int) -> None:
        keep(number, run_cell(setting, cells[number]))

    waiting = {number: cell for number, cell in enumerate(cells) if number not in journal.cells}
    progress(resumed, len(cells))
    if scheduler:
        run_on_cluster(Parcel.of(setting, changes, list(files)), waiting, keep, scheduler)
    else:
        for _ in ordered_map(run_here, waiting, threads):
            pass

    rows = [journal.cells[number] for number in range(len(cells))]
    ran = {"seed": setting.seed, "replicates": setting.replicates, "set": changes}
    result = Sweep(study, cells, rows, ran, jitter, resumed)
    if out is not None:
        result.write(out)
    journal.discard()
    return result
