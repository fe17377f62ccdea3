"""One world on its own: its parameters, and its trajectories."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim.core.errors import InputError, check_range
from sim.core.parallel import Progress, no_progress, thread_count
from sim.listing import find_world
from sim.model import MAX_TRAJECTORIES, World
from sim.model.world import Piece, Staged, table_summary, without_stages
from sim.output.files import PathLike
from sim.simulation.saving import write_rows
from sim.studies.experiment import blamed_on, experiment_of
from sim.studies.families import STAGES, Model, stages_named, with_attached, with_stages

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 10**9
_TRIAL_ROWS = 1000


def parameters(world: str, *, root: PathLike | None = None) -> "pd.DataFrame":
    """A row for each parameter: parameter, default, low, high, meaning.

    Args:
        world: The name of a world, a judge or another stage.
        root: Your folder of studies, whose experiments may define it.
    """
    import pandas as pd

    model = find_world(world, root)
    rows = [
        {"parameter": key, "default": None if field.is_required() else field.default}
        | dict(zip(("low", "high"), model.bounds(key) or (None, None), strict=True))
        | {"meaning": field.description or ""}
        for key, field in model.model_fields.items()
    ]
    return pd.DataFrame(rows, dtype=object)  # so that a whole number stays one


def world(
    name: str, *, set: Mapping[str, Any] | None = None, root: PathLike | None = None
) -> World:
    """A world by its name. Its `trajectories(tasks, seed)` gives a table.

    Args:
        name: benchmark, rubric, web, suite, or a world that one of your experiments defines.
        set: Changes to its defaults, by path. The path `stages` attaches stages by name.
        root: Your folder of studies; by default this one.
    """
    model = find_world(name, root)
    if not issubclass(model, World):
        raise InputError(
            f"{name!r} grades trajectories and makes none. Attach it to a world, as in: "
            f"trajsim simulate benchmark --set {STAGES}={name}"
        )
    values = dict(set or {})
    stages = [] if STAGES in model.model_fields else values.pop(STAGES, [])
    paths = {path: values.pop(path) for path in list(values) if "." in path}

    def find(spec: str) -> Model:
        return find_world(spec, root), {}

    built = with_stages(model.build(values), stages, find)
    assert isinstance(built, World)
    owners = {path.partition(".")[0] for path in built.parameter_table()}
    lacking = [path for path in paths if path.partition(".")[0] not in owners]
    built = with_attached(built, stages_named(lacking, find).values())
    return built.with_values(paths) if paths else built


def simulate(
    name: str,
    n: int,
    *,
    seed: int = 0,
    set: Mapping[str, Any] | None = None,
    trials: int | None = None,
    task_seed: int | None = None,
    out: PathLike | None = None,
    root: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> dict[str, float]:
    """Summarise a world's trajectories in constant memory, and stream them to a file.

    Args:
        name: The world.
        n: How many trajectories; with `trials` or `task_seed`, how many tasks.
        seed: Fixes the agent's luck.
        set: Changes to the world's defaults, by path.
        trials: Trials of each task. With this or `task_seed`, the rows are those of
            `World.trajectories`, and otherwise those of the world's own `simulate`.
        task_seed: Fixes the tasks; by default `seed`.
        out: A CSV or Parquet file for the rows.
        root: Your folder of studies; by default this one.
        threads: How many threads; all cores by default. The result never depends on it.
        progress: Called with the work done and the work in all.
    """
    chosen = world(name, set=set, root=root)
    n = check_range("n", n, 1, MAX_TRAJECTORIES if out is None else MAX_ROWS)
    whole = Piece.checked(n, seed, 1 if trials is None else trials, task_seed)
    threads = thread_count(threads)
    own_rows = trials is None and task_seed is None and not isinstance(chosen, Staged)
    size = chosen.chunk if own_rows else chosen.tasks_at_a_time(whole.trials)
    base = without_stages(chosen)
    if experiment_of(type(base)):
        _try_out(base, n, seed, size)

    def frame_of(piece: Piece) -> "pd.DataFrame":
        with _blamed(chosen):
            if own_rows:
                return chosen.simulate(piece.tasks, seed, start=piece.first)
            return chosen.draw_piece(piece).to_frame()

    if out is not None:
        check_range("n × trials", whole.tasks * whole.trials, 1, MAX_ROWS)
        write_rows(Path(out), frame_of, list(whole.split(size)), threads, progress)
        progress = no_progress
    with _blamed(chosen):
        if own_rows:
            return chosen.summary(n, seed, threads=threads, progress=progress)
        return table_summary(chosen, whole, threads, progress)


def _blamed(chosen: World) -> AbstractContextManager[None]:
    parts = (chosen.base, *chosen.stages) if isinstance(chosen, Staged) else (chosen,)
    path = next(filter(None, (experiment_of(type(part)) for part in parts)), None)
    return blamed_on(path, f"simulating {chosen.name}") if path else nullcontext()


def _try_out(chosen: World, n: int, seed: int, piece: int) -> None:
    """Catch the usual mistakes in a user's `simulate`, before they become wrong numbers."""
    import pandas as pd

    with _blamed(chosen):
        first = chosen.simulate(size := min(n, _TRIAL_ROWS), seed, start=0)
        if not isinstance(first, pd.DataFrame):
            raise InputError(f"simulate returned a {type(first).__name__}. Return a DataFrame.")
        varies = n > piece and len(first.drop_duplicates()) > 1
        if varies and first.equals(chosen.simulate(size, seed, start=piece)):
            raise InputError(
                f"simulate ignores `start`, so its rows would repeat every {piece:,}. "
                "Pass start=start to sim.uniforms."
            )
