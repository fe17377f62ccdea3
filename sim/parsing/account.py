"""What was read, and what was passed over and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sim.output.text import counted


class PassedOver(NamedTuple):
    unit: str
    """One of "file", "row" and "column"."""
    number: int
    reason: str
    """It follows the count, as in "2 rows (empty)"."""
    example: str = ""
    """The name or the place of the first."""


@dataclass(frozen=True)
class Account:
    files: int
    """Those used. A DataFrame is no file."""
    rows: int
    """Those used: lines of a table, or records."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """What the rows hold, under plural nouns such as "agents", "tasks" and "trials"."""
    passed_over: Sequence[PassedOver] = ()

    def sentence(self) -> str:
        read = counted(self.rows, "row")
        if self.files:
            read += f" in {counted(self.files, 'file')}"
        held = [counted(number, noun.removesuffix("s")) for noun, number in self.counts.items()]
        sentence = f"Read {read}: {', '.join(held)}." if held else f"Read {read}."
        passed = []
        for unit, number, reason, example in self._by_reason():
            such_as = (
                "" if not example else f": {example}" if number == 1 else f", such as {example}"
            )
            passed.append(f"{counted(number, unit)} ({reason}{such_as})")
        return f"{sentence} Passed over: {'; '.join(passed)}." if passed else sentence

    def to_dict(self) -> dict[str, Any]:
        def found(unit: str, used: int) -> int:
            return used + sum(entry.number for entry in self.passed_over if entry.unit == unit)

        return {
            "files_found": found("file", self.files),
            "files_used": self.files,
            "rows_found": found("row", self.rows),
            "rows_used": self.rows,
            **self.counts,
            "passed_over": [
                {"unit": unit, "count": number, "reason": reason, "example": example}
                for unit, number, reason, example in self._by_reason()
            ],
        }

    def _by_reason(self) -> list[PassedOver]:
        merged: dict[tuple[str, str], PassedOver] = {}
        for entry in self.passed_over:
            first = merged.get(key := (entry.unit, entry.reason), entry._replace(number=0))
            merged[key] = first._replace(number=first.number + entry.number)
        return [entry for entry in merged.values() if entry.number]
