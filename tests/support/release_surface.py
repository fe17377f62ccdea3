"""What a program can see of trajsim: names, arguments, flags, JSON keys and saved files.

Run in an empty folder, with a release's folder under tests/stored as its argument, this prints
that release's surface.json.
"""

import ast
import inspect
import json
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import typer
from studykit import trajsim

import sim
from sim.cli import app

ROOT = Path(__file__).parents[2]
RELEASES = {"0.1": ROOT / "tests/stored/release", "0.2": ROOT / "tests/stored/release2"}
FIGURES = ("new_figure", "series", "percent_axis", "legend_below", "COLOURS", "GREY")
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
RETURNED = ("Result", "Fit", "Sweep", "Findings", "Lesson", "Run")
# What the manual shows of other classes.
MEMBERS = {
    "sim:World": "trajectories then statistics_of statistics_of_many simulate observe replace",
    "sim:Trajectories": "column to_frame rubric_frame agents by_agent named combine fail replace "
    "judged",
    "sim:Stage": "apply",
    "sim:Streams": "uniform normal",
    "sim:Posterior": "targets parameters draws values worlds fits p_value priors findings adopt "
    "to_dict write plot",
    "sim:Prediction": "to_dict write plot",
    "sim:Fit": "adopt findings to_dict write plot",
    "sim:Result": "under text label verdict passed plot write to_dict",
    "sim:Run": "seed_for wants",
    "sim.judges:Judge": "grade",
}
WORLD_METHODS = {
    "rubric": "simulate observe tally masks rubric_rows",
    "web": "simulate observe tally",
    "suite": "simulate observe run true_rates",
    "benchmark": "simulate observe",
}


def public_names():
    """As `module:name`: the declared ones, and all that the release's experiments import."""
    modules = ("sim", "sim.stats", "sim.judges")
    names = {f"{module}:{name}" for module in modules for name in import_module(module).__all__}
    names |= {f"sim.figures:{name}" for name in FIGURES}
    names |= {f"{owner}.{member}" for owner, own in MEMBERS.items() for member in own.split()}
    for world, methods in WORLD_METHODS.items():
        owner = f"sim.worlds.{world}:{world.title()}"
        names |= {owner, *(f"{owner}.{method}" for method in methods.split())}
    for path in (ROOT / "experiments").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("sim."):
                names |= {f"{node.module}:{alias.name}" for alias in node.names}
    return sorted(names)


def describe(name):
    """A function's arguments in order, or a class's fields and members."""
    module, attribute = name.split(":")
    owner, _, member = attribute.partition(".")
    thing = getattr(import_module(module), owner, None)
    if thing is None:
        thing = import_module(f"{module}.{owner}")
    if member in getattr(thing, "__dataclass_fields__", ()):
        return {}
    if member:
        thing = getattr(thing, member)
    if inspect.isfunction(thing):
        found = inspect.signature(thing).parameters.values()
        return {
            "positional": [p.name for p in found if p.kind is p.POSITIONAL_OR_KEYWORD],
            "keywords": [p.name for p in found if p.kind is p.KEYWORD_ONLY],
            "takes_others": any(p.kind is p.VAR_KEYWORD for p in found),
            "required": [p.name for p in found if p.default is p.empty and p.kind not in _STARRED],
        }
    if not inspect.isclass(thing):
        return {}
    members = {*getattr(thing, "model_fields", ()), *getattr(thing, "__dataclass_fields__", ())}
    if attribute in RETURNED:
        members |= set(dir(thing))
    return {
        "positional": list(getattr(thing, "_fields", ())),
        "members": sorted(member for member in members if not member.startswith("_")),
    }


def flags():
    return {
        verb: sorted(
            flag for p in command.params for flag in p.opts + p.secondary_opts if "-" in flag
        )
        for verb, command in typer.main.get_command(app).commands.items()
    }


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{path}.{key}": item for key, item in value.items()}
    return set(paths).union(*(key_paths(item, at) for at, item in paths.items()))


def run_commands(release):
    """Run a command for each verb, here. For each: its JSON keys, and the files under --out."""
    rows = (f"{task},{task % 3 > 0},{task % 4 > 0 if task < 40 else ''}" for task in range(99))
    Path("verdicts.csv").write_text("\n".join(["task,gpt,label", *rows]))
    for table in (release / "programs").glob("*.csv"):
        shutil.copy(table, ".")
    seen = {}
    for line in (release / "programs/commands.txt").read_text().splitlines():
        words = shlex.split(line)
        done = trajsim(*words, "--json")
        assert done.code == 0, f"{line}\n{done.err}"
        saved = Path(words[-1]).glob("[!.]*") if "--out" in words else ()
        verb = line if words[0] in seen else words[0]
        seen[verb] = sorted(key_paths(done.json)) + sorted(f"/{path.name}" for path in saved)
    return seen


if __name__ == "__main__":
    surface = {
        "version": sim.__version__,
        "names": {name: describe(name) for name in public_names()},
        "flags": flags(),
        "outputs": run_commands(Path(sys.argv[1])),
    }
    json.dump(surface, sys.stdout, indent=1)
