"""`--column ROLE=NAME`, which gives any column of a result file or a paper's table a role."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sim.core.errors import InputError, unknown

Columns = Mapping[str, str | Sequence[str]]
"""Each role's column, or its several columns. "" says that no column has the role."""


def parse_columns(texts: Iterable[str]) -> dict[str, str | list[str]]:
    """The flags' values as `Columns`."""
    found: dict[str, list[str]] = {}
    for text in texts:
        role, equals, name = (part.strip() for part in text.partition("="))
        if not (role and equals):
            raise InputError(f"--column {text!r}: write ROLE=NAME, as in --column score=reward.")
        found.setdefault(role, []).append(name)
    return {role: names[0] if len(names) == 1 else names for role, names in found.items()}


def named_columns(columns: Columns | None, roles: Collection[str]) -> dict[str, list[str]]:
    """Each role that the user spoke of, with its columns. The list is empty if it has none."""
    if not isinstance(columns, Mapping | None):
        raise InputError("Give columns as a dict from role to name, as in {'score': 'reward'}.")
    named = {}
    for role, names in (columns or {}).items():
        if role not in roles:
            raise InputError(f"--column: {unknown('role', str(role), roles)}")
        listed = names if isinstance(names, list | tuple) else [names]
        named[role] = list(dict.fromkeys(str(name) for name in listed if name != ""))
    return named
