"""One refusal for all of a file's problems, with the options that mend them."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from sim.core.errors import InputError

Read = TypeVar("Read")
Item = TypeVar("Item")
_MOST_TRIES, _MOST_LISTED = 30, 10


class Refusal(InputError):
    """Problems with a file. The keywords are the options that mend them, if options can."""

    def __init__(self, *problems: str, **mend: Any) -> None:
        super().__init__(*problems)
        self.problems, self.mend = problems, mend

    def __str__(self) -> str:
        if not self.mend:
            return self.listed()
        options = ", ".join(f"{key}={value!r}" for key, value in self.mend.items())
        return f"{self.listed()}\nIt reads with: {options}"

    def listed(self) -> str:
        if len(problems := said_once(self.problems)) == 1:
            return problems[0]
        lines = [f"{number}. {problem}" for number, problem in enumerate(problems, 1)]
        return "\n".join([f"there are {len(lines)} problems.", *lines])


def said_once(texts: Iterable[str]) -> list[str]:
    """Three or more messages that differ only in the place before their colon become one."""
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        alike.setdefault(text.partition(": ")[2] or text, []).append(text)
    said = []
    for first, *others in alike.values():
        more = f", and {len(others):,} more likewise: "
        said += [first.replace(": ", more, 1)] if len(others) > 1 else [first, *others]
    return said


def with_every_problem(read: Callable[[dict[str, Any]], Read], options: Mapping[str, Any]) -> Read:
    """`read(options)`, or one refusal that lists all that stands in its way.

    Each problem's mend is applied and the file is read again, which shows the next problem. So a
    refusal that offers options has been read with them.
    """
    problems: list[str] = []
    mend: dict[str, Any] = {}
    for _ in range(_MOST_TRIES):
        try:
            found = read(_merged(options, mend))
        except Refusal as refusal:
            problems = list(dict.fromkeys([*problems, *refusal.problems]))
            further = _merged(mend, refusal.mend)
            if further == mend:
                break
            mend = further
        except InputError as error:
            if not problems:
                raise
            problems.append(str(error))
            break
        else:
            if problems:
                raise Refusal(*problems, **mend)
            return found
    raise Refusal(*problems)


def for_each(read: Callable[[Item], Read], items: Iterable[Item]) -> list[Read]:
    """`read` of each item. A problem with one does not hide those with the others."""
    found, problems = [], list[str]()
    mend: dict[str, Any] = {}
    for item in items:
        try:
            found.append(read(item))
        except Refusal as refusal:
            problems += refusal.problems
            mend = _united(mend, refusal.mend)
        except InputError as error:
            problems.append(str(error))
        if len(said_once(problems)) >= _MOST_LISTED:
            break
    if problems:
        raise Refusal(*problems, **mend)
    return found


def _united(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Two mends as one. A role gets the columns of both, since files may name it differently."""
    columns = dict(first.get("columns", {}))
    for role, names in second.get("columns", {}).items():
        both = list(dict.fromkeys([*_each(columns.get(role, [])), *_each(names)]))
        columns[role] = both if len(both) > 1 else both[0]
    return {**second, **first, **({"columns": columns} if columns else {})}


def _merged(options: Mapping[str, Any], mend: Mapping[str, Any]) -> dict[str, Any]:
    """A mended role replaces what was said of it, with `columns` or with its own option."""
    merged = {**options, **mend}
    if roles := mend.get("columns"):
        merged = {key: value for key, value in merged.items() if key in mend or key not in roles}
        merged["columns"] = {**(options.get("columns") or {}), **roles}
    return merged


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def flags(**options: Any) -> str:
    """Options as they are typed in a shell."""
    return shlex.join(_words(options))


def _words(options: Mapping[str, Any]) -> list[str]:
    words = []
    for option, value in options.items():
        if option == "columns":
            for role, names in value.items():
                words += [word for name in _each(names) for word in ("--column", f"{role}={name}")]
        elif value is True:
            words.append(flag(option))
        elif value is not None:  # None withdraws a flag
            words += [word for one in _each(value) for word in (flag(option), str(one))]
    return words


def _each(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def mended_command(arguments: Sequence[str], mend: Mapping[str, Any]) -> str:
    """The command that was typed, with `mend` in place of the flags that it overrides."""
    roles = mend.get("columns", {})
    overridden = {flag(option) for option in (*mend, *roles) if mend.get(option) is not True}
    kept, rest = [], iter(arguments)
    for word in rest:
        name, equals, value = word.partition("=")
        if name != "--column" and name not in overridden:
            kept.append(word)
            continue
        if not equals:
            value = next(rest, "")
        if name == "--column" and value.partition("=")[0] not in roles:
            kept += [name, value]
    return shlex.join(["trajsim", *kept, *_words(mend)])
