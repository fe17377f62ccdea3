"""The `trajsim` command. Each verb parses, calls one library function, and prints.

Nothing here imports numpy, numba or pandas until a verb runs.
"""

import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import sim
from sim.cli import (
    exploring,
    exporting,
    output,
    predicting,
    results,
    starting,
    studies,
    teaching,
    tuning,
    worlds,
)
from sim.cli.usage import Verb, Verbs
from sim.core.errors import InputError
from sim.parsing.refusal import Refusal, mended_command

_INTERRUPTED = 130

app = typer.Typer(
    cls=Verbs,
    help="Simulate agent benchmarks, test preregistered claims, and analyze your own results.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_GROUPS: dict[str, list[Callable[..., None]]] = {
    "Build a study": [
        studies.list_,
        starting.new,
        tuning.tune,
        studies.run,
        predicting.predict,
        exploring.sweep,
    ],
    "Publish it": [studies.register, studies.freeze, studies.verify, exporting.export],
    "Explore a world": [worlds.params, worlds.simulate, teaching.teach],
    "Work with your own results": [results.analyze, results.compare, results.audit, results.plan],
}
VERBS = [verb for verbs in _GROUPS.values() for verb in verbs]
for heading, verbs in _GROUPS.items():
    for verb in verbs:
        app.command(verb.__name__.removesuffix("_"), cls=Verb, rich_help_panel=heading)(verb)


def _print_version(asked: bool) -> None:
    if asked:
        output.say(f"trajsim {sim.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exit 0 means done, 1 that a check did not hold, 2 bad input."""
    # numba and pandas create objects by the hundred thousand as they load. Collecting among
    # those, and again at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="trajsim")
    except Refusal as refusal:
        message = refusal.listed()
        if refusal.mend:
            message += f"\nThis command reads it:\n{mended_command(sys.argv[1:], refusal.mend)}"
        output.warn(message, label="error")
        sys.exit(2)
    except InputError as error:
        output.warn(str(error), label="error")
        sys.exit(2)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        output.warn(f"{place}{error.strerror or error}.", label="error")
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            os._exit(_INTERRUPTED)  # or Python would wait for the threads' work to end
        raise
    finally:
        gc.freeze()
