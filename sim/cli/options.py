"""Flags that mean the same in every verb."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from sim.core.errors import InputError
from sim.parsing.roles import parse_columns

Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write tables, report and figures here.")]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of the random streams.")]
Threads = Annotated[
    int | None, Option(metavar="N", help="Threads; all cores by default. Results don't vary.")
]
Root = Annotated[
    Path | None,
    Option(metavar="DIR", help="Your folder of studies; by default this one."),
]
Reason = Annotated[str | None, Option(metavar="TEXT", help="Why; recorded as an amendment.")]
Study = Annotated[str, Argument(metavar="STUDY", help="A name from `trajsim list`.")]
Set = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="PATH=VALUE", help="Change a parameter, or a study's size. Repeatable."
    ),
]
Vary = Annotated[
    list[str] | None,
    Option(metavar="PATH=VALUES", help="Try each of A,B,C, or of LOW:HIGH:STEPS. Repeatable."),
]


def with_flags(flags: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a verb more flags. Its last parameter, **NAME, receives those that the user gave."""

    def decorate(verb: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(verb)
        def command(**values: Any) -> None:
            if values.get("columns"):
                values["columns"] = parse_columns(values["columns"])
            verb(**{key: v for key, v in values.items() if v is not None or key not in flags})

        keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        *parameters, _ = inspect.signature(verb).parameters.values()
        parameters += [keyword(name, default=None, annotation=kind) for name, kind in flags.items()]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {found.name: found.annotation for found in parameters}
        return command

    return decorate


def assignments(texts: list[str] | None) -> dict[str, Any]:
    """`--set` flags as a dict."""
    changes: dict[str, Any] = {}
    for text in texts or []:
        path, equals, value = (part.strip() for part in text.rpartition("="))
        if not (path and equals):
            raise InputError(f"--set {text!r}: write PATH=VALUE, as in --set slip=0.05.")
        changes[path] = typed_value(value)
    return changes


def axes(texts: list[str] | None) -> dict[str, Any]:
    """`--vary` flags as a dict."""
    found = dict(map(_axis, texts or []))
    if len(found) < len(texts or []):
        raise InputError("--vary names a path twice. Give each once.")
    return found


def _axis(text: str) -> tuple[str, Any]:
    """What one --vary flag says."""
    path, _, given = (part.strip() for part in text.rpartition("="))
    listed = [value.strip() for value in given.split(",")]
    ends = [typed_value(part) for part in given.split(":")]
    is_range = len(listed) == 1 and len(ends) > 1
    if is_range and path and len(ends) == 3 and not any(isinstance(end, str) for end in ends):
        return path, ends
    if is_range or not path or not all(listed):
        raise InputError(
            f"--vary {text!r}: write PATH=LOW:HIGH:STEPS with numbers, or a list such as "
            "budget=15,50,100."
        )
    return path, {"values": [typed_value(value) for value in listed]}


def typed_value(text: str) -> Any:
    """A number, true or false where the text reads as one."""
    try:
        return _real(text) if text.endswith("%") else whole_or_real(text)
    except ValueError:
        return {"true": True, "false": False}.get(text.lower(), text.strip("\"'"))


def fraction(text: str) -> float:
    """The parser of every flag that takes a real number."""
    try:
        return _real(str(text))
    except ValueError:
        raise BadParameter(f"{text!r}: give a number, written like 0.5 or 50%.") from None


def _real(text: str) -> float:
    return float(f"{text[:-1].strip()}e-2") if text.endswith("%") else float(text)


def whole_or_real(text: str) -> int | float:
    """A number as typed; 1e6 is a whole number."""
    try:
        return int(text)
    except ValueError:
        value = float(text)
        return int(value) if value.is_integer() and abs(value) < 2**63 else value
