"""The registration record's formats, and the comparison of stored content.

A study's results have the format of its record, whatever the format of its plan. Format 2 adds:

- the digests of the user's other files;
- what was last frozen, so that deleting the outputs erases nothing;
- a digest of the record itself. The results carry one too, and all the amendments.

In format 3, those digests also cover the order of keys, wherever it can change a number.
"""

import datetime
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from sim.core.errors import InputError
from sim.output.text import json_text
from sim.studies.plan import Section, check_format, validated

Format = Literal[1, 2, 3]
_SEAL = "record_sha256"
_SHOWN_CHANGES = 12
_DEEPEST = 32


class EditedRecord(InputError):
    """A registration that is not as trajsim wrote it."""


class PinnedWorld(Section):
    version: int
    defaults: dict[str, Any]


class Amendment(Section):
    of: Literal["registration", "results"]
    reason: str
    changes: list[str]


class Freeze(Section):
    fingerprint: str
    numbers_sha256: str
    """Unlike the fingerprint, this stays the same when the registration is amended."""
    verdicts: dict[str, str]
    files: dict[str, str]
    """The digests of the report and the figures."""


class Registration(Section):
    """A field that a record was not given is not written, so old records keep their digests."""

    format: Format
    plan_sha256: str
    experiment_sha256: str
    files: dict[str, str] = Field(default_factory=dict)
    frozen: Freeze | None = None
    amendments: list[Amendment]
    worlds: dict[str, PinnedWorld]
    families: dict[str, dict[str, Any]]
    plan: dict[str, Any]

    def _content(self) -> dict[str, Any]:
        return dict(json.loads(json_text(self.model_dump(exclude_unset=True))))

    def text(self) -> str:
        content = self._content()
        if self.format > 1:
            content[_SEAL] = _seal_of(content)
        return json_text(content)

    @property
    def terms_sha256(self) -> str:
        """The digest of all that results are computed under, which is all but `frozen`."""
        return content_hash({k: v for k, v in self._content().items() if k != "frozen"})

    def amended(self, *amendments: Amendment) -> Self:
        return self.model_copy(update={"amendments": [*self.amendments, *amendments]})

    def follows(self, results: Mapping[str, Any]) -> bool:
        """Whether this is the record that `results` were frozen under, or an amendment of it."""
        if results.get("format", 1) == 1:
            return self.format == 1 or bool(self.amendments)
        earlier, own = results.get("amendments", []), self._content()["amendments"]
        if self.format == 1 or own[: len(earlier)] != earlier:
            return False
        return len(own) > len(earlier) or results.get("registration_sha256") == self.terms_sha256


def parse_record(text: str, path: Path) -> Registration:
    restore = "Restore it from version control."
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}. {restore}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: this is no registration. {restore}")
    check_format(content, path)
    seal = content.pop(_SEAL, None)
    is_sealed = content.get("format") in (2, 3) or seal or "files" in content or "frozen" in content
    if is_sealed and seal != _seal_of(content):
        raise EditedRecord(
            f"{path} was edited, or its keys were sorted: it does not match its {_SEAL}. {restore}"
        )
    record = validated(Registration, content, path)
    if plan_digest(record.plan, record.format) != record.plan_sha256:
        raise InputError(f"{path}: its plan does not match its hash. {restore}")
    return record


def require_plain(value: Any, path: Path, place: str = "", depth: int = 0) -> None:
    """Refuse what TOML allows in a plan but a record can't hold: dates, and endless nesting."""
    if depth > _DEEPEST:
        raise InputError(f"{path}: {place:.60}… is nested over {_DEEPEST} deep. Flatten it.")
    if isinstance(value, datetime.date | datetime.time):
        raise InputError(
            f"{path}: {place} = {value}: a plan can't hold a date or a time. Give a number, or "
            "put text in quotes."
        )
    if isinstance(value, dict):
        for key, item in value.items():
            require_plain(item, path, f"{place}.{key}" if place else key, depth + 1)
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            require_plain(item, path, f"{place}[{number}]", depth + 1)


def _seal_of(record: Mapping[str, Any]) -> str:
    if record.get("format") != 3:
        return content_hash(record)
    return content_hash({"record": record, "order": _key_orders(record, "")})


def plan_digest(plan: Mapping[str, Any], record_format: int) -> str:
    if record_format < 3:
        return content_hash(plan)
    return content_hash({"plan": plan, "order": _orders_that_matter(plan)})


def _orders_that_matter(plan: Mapping[str, Any]) -> dict[str, list[str]]:
    """Of the families, the sizes, each control's changes, and any table that is a parameter."""
    families = plan.get("families", {})
    orders = {"families": list(families), "sizes": list(plan.get("sizes", {}))}
    for control in plan.get("controls", []):
        orders |= _key_orders(control["set"], f"controls[{control['id']}].set")
    owners = {f"families.{name}": own for name, own in families.items()}
    for owner, parameters in ({"shared": plan.get("shared", {})} | owners).items():
        for key, value in parameters.items():
            orders |= _key_orders(value, f"{owner}.{key}")
    return orders


def _key_orders(value: Any, path: str) -> dict[str, list[str]]:
    """The keys of each table in `value`, by the table's path."""
    orders = {}
    if isinstance(value, Mapping):
        orders[path] = list(value)
        for key, item in value.items():
            orders |= _key_orders(item, f"{path}.{key}")
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            orders |= _key_orders(item, f"{path}[{number}]")
    return orders


def reorderings(old_plan: Mapping[str, Any], new_plan: Mapping[str, Any]) -> list[str]:
    """A line for each table whose order can change a number, and differs between two plans."""
    changes, new_orders = [], _orders_that_matter(new_plan)
    for path, old in _orders_that_matter(old_plan).items():
        new = new_orders.get(path, [])
        kept = set(old) & set(new)
        if [key for key in old if key in kept] != [key for key in new if key in kept]:
            changes.append(f"the order of {path}: {', '.join(old)} → {', '.join(new)}")
    return changes


def plan_differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return differences(old, new) + reorderings(old, new)


def content_hash(content: Mapping[str, Any]) -> str:
    """The same whatever the comments, line ends and key order, and for 1 and 1.0."""
    canonical = json.dumps(_canonical(content), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _canonical(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def differences(old: Any, new: Any) -> list[str]:
    """One line for each value that differs: `path: old → new`."""
    before, after = _leaves(old, ""), _leaves(new, "")

    def shown(leaves: dict[str, Any], path: str) -> str:
        return json.dumps(leaves[path], ensure_ascii=False) if path in leaves else "(none)"

    return [
        f"{path.lstrip('.')}: {shown(before, path)} → {shown(after, path)}"
        for path in before | after
        if before.get(path, ...) != after.get(path, ...)
    ]


def listed(changes: list[str]) -> str:
    """The first few changes, each on an indented line of its own."""
    shown = changes[:_SHOWN_CHANGES]
    if len(changes) > len(shown):
        shown.append(f"and {len(changes) - len(shown)} more")
    return "".join(f"\n  {change}" for change in shown)


def _leaves(value: Any, path: str) -> dict[str, Any]:
    if isinstance(value, Mapping):
        children = {f"{path}.{key}": item for key, item in value.items()}
    elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        children = {}
        for number, item in enumerate(value, 1):
            label = f"{path}[{item.get('id') or item.get('measurement') or number}]"
            children[label if label not in children else f"{label}#{number}"] = item
    else:
        return {path: value}
    return {key: leaf for at, item in children.items() for key, leaf in _leaves(item, at).items()}
