"""A registration's amendments: each reason, and the changes that could bear on a verdict."""

import re

from sim.output.document import Block, Bullets, Item
from sim.studies.record import Registration
from sim.studies.report.evidence import listed, one_line
from sim.studies.study import Study

_SHOWN_CHANGES = 12
_SHOWN_PARAMETERS = 4
_PARAMETER = re.compile(r"families\.(?P<family>[^:]+)\.\w+: ")
_CHANGE = re.compile(r"(?P<path>.+?): (?P<old>.*) → (?P<new>.*)", re.DOTALL)
_ENTRY = re.compile(r"(?P<kind>claim|control)s\[(?P<id>[^\]]*)\]\.(?P<key>.+)", re.DOTALL)
_CONDITION = re.compile(r"conditions\[(?P<measurement>.*)\](#\d+)?\.(?P<key>\w+)", re.DOTALL)
_WORDING = re.compile(r"(title|question|about|fitted|limits|findings|figures|labels|units)\b")
_OF_RESULTS = re.compile(r"measured\..*\.mean|claims\[[^\]]*\]\.verdict|verdict\..*", re.DOTALL)
"""Of all that moves in results.json with them, these are what a reader needs."""
_DERIVED = re.compile(
    r"measured\.|posterior\.|controls\[[^\]]*\]\.(claims|worked)|.*\.at_paper_size"
    r"|(claims|paper)\[.*\.(mean|se|low|high|undefined|holds\w*|verdict|median|broken_by"
    r"|simulated|z)$"
)
_NONE = "(none)"
_LONGEST_VALUE = 200


def blocks(study: Study, record: Registration) -> list[Block]:
    count = f"Amendments: {len(record.amendments) or 'none'}."
    if not record.amendments:
        return [count]
    items: list[Item] = []
    before: set[str] = set()
    for number, amendment in enumerate(record.amendments, 1):
        # An amendment to the results repeats what the one to the plan has just said.
        changes = [c for c in amendment.changes if amendment.of != "results" or c not in before]
        text = f"To the {amendment.of}: {one_line(amendment.reason)}"
        items.append(Item(text, f"Amendment {number}.", readable(changes)))
        before = set(amendment.changes) if amendment.of == "registration" else set()
    return [f"{count} {study.record_path.name} lists every change.", Bullets(items)]


def readable(changes: list[str]) -> list[str]:
    """Claims first, so that no moved threshold hides behind a fit's many parameters."""
    in_words = [text for text in map(_in_words, changes) if text]
    shown = sorted(dict.fromkeys(in_words), key=lambda text: not text.startswith("Claim"))
    parameters = [found for text in shown if (found := _PARAMETER.match(text))]
    if len(parameters) > _SHOWN_PARAMETERS:
        families = listed(list(dict.fromkeys(found["family"] for found in parameters)))
        shown = [text for text in shown if not _PARAMETER.match(text)]
        shown.append(f"{len(parameters):,} parameters were set, in {families}.")
    if len(shown) > _SHOWN_CHANGES:
        shown[_SHOWN_CHANGES:] = [f"And {len(shown) - _SHOWN_CHANGES:,} more of these kinds."]
    if minor := len(changes) - len(in_words):
        shown.append(f"Other changes (wording, additions, derived numbers): {minor:,}.")
    return shown


def _in_words(change: str) -> str:
    """Empty for new wording, an addition outside the claims, or a number that follows others."""
    found = _CHANGE.fullmatch(change)
    if found is None:
        return "" if change.endswith(".py was added") else f"{change}."
    path, old, new = found["path"], found["old"].strip('"'), found["new"].strip('"')
    entry = _ENTRY.fullmatch(path)
    if entry and entry["key"] == "id":
        return (
            f"{entry['kind'].title()} {entry['id']} was {'added' if old == _NONE else 'removed'}."
        )
    is_minor = _WORDING.match(path) or (_DERIVED.match(path) and not _OF_RESULTS.fullmatch(path))
    is_new_value = old == _NONE and not path.startswith(("families.", "shared."))
    if is_minor or is_new_value:
        return ""
    if entry:
        key = _CONDITION.sub(r"\g<key> of \g<measurement>", entry["key"])
        path = f"{entry['kind'].title()} {entry['id']}, {key}"
    if max(len(old), len(new)) > _LONGEST_VALUE:
        return f"{path} changed."
    if old == _NONE:
        return f"{path}: set to {new}."
    return f"{path.removeprefix('measured.')}: {old} → {'removed' if new == _NONE else new}."
