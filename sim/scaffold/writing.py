"""The text of a plan for a paper's figures."""

import json
import re
from typing import Any

from sim.output.text import counted, printable
from sim.papers import Paper
from sim.scaffold.evidence import Choices
from sim.studies.plan import PaperFigure

_REPLICATES = 200


def plan_text(name: str, world: str, paper: Paper, tasks: int, choices: Choices) -> str:
    """A short plan with comments, which registers and freezes as it is."""
    source = paper.figures[0].source
    about = (
        f"{counted(len(paper.models), 'model')} on the same {counted(tasks, 'task')}, with "
        f"{counted(paper.trials, 'trial')} of each. Source: {source}."
    )
    limits = ["That real agents fail by this world's mechanisms."]
    if choices.assumptions:
        limits.append("That the tasks are as the plan assumes.")
    lines = [
        "# A study's plan. It is data: nothing here is run as code. Rates are fractions.",
        "# Edit it freely until you register it; after that, a change takes a reason.",
        "format = 3",
        _line("title", name),
        _line("question", "Can one simple world of tasks and agents give these figures?"),
        _line("about", " ".join([about, *choices.assumptions]), "cite the source here"),
        _line("limits", limits, "what the study does not show"),
        "seed = 1",
        _line("replicates", _REPLICATES, "simulated copies of the whole study"),
        _line("world", world, f"`trajsim params {world}` explains its parameters"),
        *([_line("stages", choices.stages, "the judge")] if choices.stages else []),
        _line("same_tasks", True, "all models are tried on the same tasks"),
        "",
        "# The published figures, where n counts tasks. Add held_out = true to predict one.",
        _line("paper", [_entry(figure) for figure in paper.figures]),
        "",
        "[sizes]",
        _line("tasks", tasks),
        _line("trials", paper.trials, "of each task"),
        "",
        "# A claim to test. Remove the # signs to use it.",
        *(f"# {line}" for line in _example_claim(paper)),
    ]
    if choices.shared:
        lines += ["", "[shared]", *(_line(key, *entry) for key, entry in choices.shared.items())]
    comment = f"  # `trajsim tune {name} --adopt` fills in each model's values"
    for model, own in paper.models.items():
        lines += ["", f"[families.{_key(model)}]{comment}"]
        lines += [_line(key, value) for key, value in own.items()]
        lines += [_line(key, *entry) for key, entry in choices.own.get(model, {}).items()]
        comment = ""
    lines += ["", "[tune]", "posterior = true"]
    if choices.separate_budgets:
        lines.append(_line("separate_budgets", True, "false if one run was cut at each budget"))
    lines += [
        "",
        "[tune.free]  # what is fitted, between which bounds; shared.NAME is one value for all",
        *(_line(path, *entry) for path, entry in choices.free.items()),
    ]
    return "\n".join(lines) + "\n"


def _example_claim(paper: Paper) -> list[str]:
    first, *others = paper.models
    if others:
        text, threshold = f"{first} succeeds more often than {others[0]}.", 0.0
        measurement = f"{first}.success - {others[0]}.success"
    else:
        text, threshold = f"{first} succeeds in over half of its trials.", 0.5
        measurement = f"{first}.success"
    condition = {"measurement": measurement, "comparison": ">", "threshold": threshold}
    return [
        "[[claims]]",
        _line("id", "C1"),
        _line("text", text),
        _line("role", "fitted", "or held-out, or structural"),
        f"conditions = [{_value(condition)}]",
    ]


def _entry(figure: PaperFigure) -> dict[str, Any]:
    entry = figure.model_dump(exclude_defaults=True)
    return entry | {"source": entry.pop("source")}  # last, as it is the least to read


def _line(key: str, value: Any, comment: str = "") -> str:
    line = f"{_key(key)} = {_value(value)}"
    return f"{line}  # {printable(comment)}" if comment else line


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_line(key, item) for key, item in value.items())} }}"
    if isinstance(value, list) and isinstance(value[0], dict):
        return "".join(["[\n", *(f"  {_value(item)},\n" for item in value), "]"])
    # JSON's strings, numbers and lists are TOML's too, once DEL is escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
