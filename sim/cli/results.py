"""The verbs for real result files."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import sim
from sim.cli import output
from sim.cli.options import Json, Out, Seed, fraction, with_flags
from sim.cli.reading import LABELS, READING, SCORES, VERDICTS, Files, option
from sim.core.errors import InputError

if TYPE_CHECKING:
    from sim.analysis.findings import Findings


def _aliased(kind: Any, names: str, meaning: str) -> Any:
    """A number's flag that has two names."""
    metavar, parser = ("X", fraction) if kind is float else ("N", None)
    return Annotated[
        kind | None, Option(*names.split(), metavar=metavar, help=meaning, parser=parser)
    ]


_WEIGHTING = option(str, "apps|tasks", "What weighs equally: apps (default), or tasks.")
_ANALYSIS = {
    "method": option(str, "NAME", "The interval: likelihood (default), cluster-t or bootstrap."),
    "weighting": _WEIGHTING,
    "seed": Seed,
}
_COMPARISON = {
    "method": option(str, "NAME", "The interval: likelihood (default) or cluster-t."),
    "weighting": _WEIGHTING,
}
_PLANNING = {
    "difference": option(float, "X", "A difference between two agents to detect, such as 0.05."),
    "width": option(float, "X", "The full width that an agent's 95% interval should have."),
    "budget": option(int, "N", "Trajectories to spend on each agent."),
    "spend": option(float, "X", "Money to spend in all: on two agents with --difference, or one."),
    "power": option(float, "X", "The chance of detecting the difference; 0.8 by default."),
    "rate": option(float, "X", "The success rate; the pilot's, or 0.5."),
    "task_variance": _aliased(
        float, "--task-variance --scenario-variance", "Between an app's tasks."
    ),
    "configuration_variance": option(float, "X", "Between a task's configurations."),
    "trial_variance": _aliased(
        float, "--trial-variance --rollout-variance", "Between a configuration's trials."
    ),
    "correlation": option(float, "X", "Of two agents' task difficulties; the pilot's, or 0."),
    "apps": option(int, "N", "Apps that share the tasks equally; the pilot's, or 1."),
    "max_tasks": _aliased(int, "--max-tasks --max-scenarios", "How many tasks there are to run."),
    "task_cost": _aliased(
        float,
        "--task-cost --scenario-cost",
        "What making a task costs: in trajectories, or money with --spend.",
    ),
    "configuration_cost": option(float, "X", "What making a configuration costs, likewise."),
    "trajectory_cost": option(float, "X", "The money that a trajectory costs; the pilot's mean."),
    "false_pass": option(float, "X", "The fraction of true failures that the judge passes."),
    "false_fail": option(float, "X", "The fraction of true successes that it fails."),
    "judge": VERDICTS["judge"],
    "human": VERDICTS["human"],
    "seed": Seed,
}


def _verb(flags: dict[str, Any]) -> Callable[[Callable[..., "Findings"]], Callable[..., None]]:
    """Give a verb `flags`, --json and --out. It receives those of `flags` that the user gave."""

    def decorate(find: Callable[..., "Findings"]) -> Callable[..., None]:
        @functools.wraps(find)
        def command(*, json: bool = False, out: Path | None = None, **given: Any) -> None:
            _show(find(**given), json, out)

        return with_flags(flags | {"json": Json, "out": Out})(command)

    return decorate


def _show(findings: "Findings", json: bool, out: Path | None) -> None:
    if out:
        findings.write(out)
    if json:
        output.json(findings.to_dict())
        for note in findings["notes"]:
            output.warn(note, label="note")
    else:
        output.show(findings.summary())
        output.report_in(out)


@_verb(LABELS | SCORES | READING | _ANALYSIS)
def analyze(files: Files, **flags: Any) -> "Findings":
    """Success rates with honest intervals, from your own results.

    For each agent: the rate, cost and cost per success, rates by app, pass@k and pass^k, variance
    by level and axis sensitivity.
    From rubric rows, also the falloff, which --out saves for `tune --targets`.
    Only a task and an outcome are needed, and the usual column names are recognised.

    Example: trajsim analyze results.csv --axis theme --out analysis
    """
    return sim.analyze(files, **flags)


@_verb(LABELS | SCORES | READING | _COMPARISON)
def compare(
    words: Annotated[
        list[str],
        Argument(
            metavar="FILE... [A B]", help="Results, as for analyze; then two agents, or none."
        ),
    ],
    **flags: Any,
) -> "Findings":
    """The paired difference A − B, or a leaderboard of all agents.

    With two agents named, it says what may be claimed about them. With none, it ranks every
    agent, with an interval for each rank and groups that can't be told apart. Where the results
    have costs, it says which agents are beaten on both success and cost.

    Example: trajsim compare results.csv new old
    """
    paths = [Path(word) for word in words]
    exists = [os.path.exists(word) for word in words]  # noqa: PTH110, as Path's raises on long names
    if exists == [True, False]:
        raise InputError(f"{words[1]!r} is no file. Name two agents, or none to rank them all.")
    if len(words) < 3:
        return sim.compare(paths, **flags)
    if not all(exists[-2:]):
        return sim.compare(paths[:-2], *words[-2:], **flags)
    # Two agents may bear the names of files or folders. If there are no such agents, rank.
    with contextlib.suppress(InputError):
        return sim.compare(paths[:-2], *words[-2:], **flags)
    return sim.compare(paths, **flags)


@_verb(VERDICTS | LABELS | READING)
def audit(files: Files, **flags: Any) -> "Findings":
    """Check a judge against human labels.

    Where only a random part has labels, it also corrects the judge's success rate.

    Example: trajsim audit verdicts.csv --judge gpt --human label
    """
    return sim.audit(files, **flags)


@_verb(_PLANNING | LABELS | SCORES | READING)
def plan(
    pilot: Annotated[
        list[Path] | None, Argument(metavar="PILOT", help="Results, as for analyze.")
    ] = None,
    **flags: Any,
) -> "Findings":
    """Power analysis: how many tasks and trials your benchmark needs.

    Give a pilot or variances, and a difference, a width, a budget or a sum to spend. The design is
    then simulated.
    This is not a study's plan, the file of claims that `new` writes and `run` runs.

    Example: trajsim plan pilot.csv --axis theme --difference 0.05 --max-tasks 400
    """
    return sim.plan(pilot or None, **flags)
