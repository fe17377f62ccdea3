"""The verbs for one world on its own: params and simulate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args, get_origin

from typer import Argument, Option

import sim
from sim.cli import options, output
from sim.output.text import number

if TYPE_CHECKING:
    from sim.model import Params

Name = Annotated[
    str, Argument(metavar="WORLD", help="benchmark, rubric, web, suite, or one of your own.")
]


def params(world: Name, root: options.Root = None, json: options.Json = False) -> None:
    """List a world's or a judge's parameters.

    The stages are retry and the judges pass_fail, per_rubric, whole_task, outage,
    all_screenshots, last_screenshot and filtered.

    Example: trajsim params rubric
    """
    from sim.listing import find_world
    from sim.model import World, registry

    rows = sim.parameters(world, root=root).to_dict("records")
    model = find_world(world, root)
    statistics = registry.forms() | dict(model.statistics) if issubclass(model, World) else {}
    if json:
        head = {"world": world, "version": model.version}
        return output.json(head | {"parameters": rows, "statistics": statistics})
    output.say(_title(model), "bold")
    output.say(" ".join((model.__doc__ or "").strip().split("\n\n")[0].split()))
    output.say()
    output.table(
        ("Parameter", "Default", "Range", "Meaning"),
        [
            (key, f"{default:g}" if type(default) is float else default, _range(model, key), about)
            for key, default, _, _, about in map(dict.values, rows)
        ],
    )
    if statistics:
        output.say()
        output.table(("Statistic, for plans", "Meaning"), statistics.items())
    return None


def _title(model: "type[Params]") -> str:
    from sim.studies.experiment import experiment_of

    path = experiment_of(model)
    return f"{model.name}, version {model.version}" + (f", from {path}" if path else "")


def _range(model: "type[Params]", key: str) -> str:
    if bounds := model.bounds(key):
        return "{:g} to {:g}".format(*bounds)
    kind = model.model_fields[key].annotation
    return ", ".join(map(str, get_args(kind))) if get_origin(kind) is Literal else ""


def simulate(
    world: Name,
    n: Annotated[
        int,
        Option(
            "-n",
            metavar="N",
            parser=options.whole_or_real,
            help="Trajectories, or tasks with --trials.",
        ),
    ] = 100_000,
    seed: Annotated[int, Option(metavar="N", help="Seed of the random streams.")] = 0,
    changes: options.Set = None,
    trials: Annotated[int | None, Option(metavar="N", help="Trials of each task.")] = None,
    task_seed: Annotated[
        int | None, Option(metavar="N", help="Seed of the tasks, to put agents on the same ones.")
    ] = None,
    threads: options.Threads = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save the rows as .csv or .parquet.")
    ] = None,
    root: options.Root = None,
    json: options.Json = False,
) -> None:
    """Simulate a world, and print a summary.

    Example: trajsim simulate benchmark --trials 4 --set task_sd=2 --set stages=per_rubric
    """
    from sim.listing import find_world

    settings = options.assignments(changes)
    with output.progress(world) as progress:
        summary = sim.simulate(
            world,
            n,
            seed=seed,
            set=settings,
            trials=trials,
            task_seed=task_seed,
            out=out,
            root=root,
            threads=threads,
            progress=progress,
        )
    if json:
        return output.json(
            {"world": world, "n": n, "seed": seed, "set": settings, "summary": summary}
        )
    output.say(f"Simulated: {_title(find_world(world, root))}; n = {n:,}, seed {seed}", "bold")
    output.table(
        ("Statistic", "Value"), [(key, number(value, 4)) for key, value in summary.items()]
    )
    if out:
        output.say(f"Wrote {out}", wrap=False)
    return None
