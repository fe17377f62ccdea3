"""What a report is written from, and the phrases that its sections share."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sim.model import Params
from sim.studies.plan import PLACEHOLDER, Plan
from sim.studies.report import intervals
from sim.studies.report.labels import Labels
from sim.studies.study import Study
from sim.studies.verdicts import Summary

Data = Mapping[str, Any]
ROLES = ("held-out", "fitted", "structural")
"""In the order of a report: predictions first."""


@dataclass(frozen=True)
class Evidence:
    study: Study
    data: Data
    """results.json, and the fingerprint."""
    summaries: Mapping[str, Summary]
    families: Mapping[str, Params]
    cautions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Sentences to put under a claim, by its id."""

    @property
    def plan(self) -> Plan:
        return self.study.plan

    @functools.cached_property
    def labels(self) -> Labels:
        return Labels.of(self.plan, self.families)

    @property
    def verdicts(self) -> dict[str, str]:
        return {claim["id"]: claim["verdict"] for claim in self.data["claims"]}

    @property
    def claims(self) -> list[Data]:
        return sorted(self.data["claims"], key=lambda claim: ROLES.index(claim["role"]))

    def replicates(self, control: str | None = None) -> int:
        """A control may run fewer."""
        changes: Data = next((each.set for each in self.plan.controls if each.id == control), {})
        return int(changes.get("replicates", self.data["replicates"]))

    def quoted(self, row: Data, control: str | None = None) -> Summary:
        """A row of results.json, with its interval as it should be shown."""
        replicates = self.replicates(control)
        return intervals.as_quoted(row["measurement"], summary_in(row), replicates, self.labels)

    def under(self, control: str) -> dict[str, Data]:
        """The claims' measurements with a control applied, by name."""
        (entry,) = (entry for entry in self.data["controls"] if entry["id"] == control)
        rows = [row for claim in entry["claims"] for row in measured(claim)]
        margins = [row["margin"] for row in rows if "margin" in row]
        return {row["measurement"]: row for row in rows + margins}

    def filled(self, text: str) -> str:
        """The plan's text on one line, with the numbers that it quotes."""
        return PLACEHOLDER.sub(self._number, one_line(text))

    def _number(self, found: re.Match[str]) -> str:
        name, control = found["measurement"], found["control"]
        if (whole := found[0][1:-1]) in self.summaries:
            name, control = whole, None
        mean = self.under(control)[name]["mean"] if control else self.summaries[name].mean
        return self.labels.text(name, mean)

    @property
    def design(self) -> str:
        data = self.data
        sizes = f" of {sizes_text(data['sizes'])}" if data["sizes"] else ""
        return f"{data['replicates']:,} replicates{sizes}, seed {data['seed']}."


def measured(claim: Data) -> list[Data]:
    """A claim's conditions, then the measurements that it only shows."""
    return [*claim["conditions"], *claim["shown"]]


def summary_in(row: Data) -> Summary:
    return Summary(*(row[key] for key in Summary._fields))


def paragraphs(text: str) -> list[str]:
    return [one_line(paragraph) for paragraph in text.split("\n\n") if paragraph.strip()]


def one_line(text: str) -> str:
    return " ".join(text.split())


def sizes_text(sizes: Mapping[str, int]) -> str:
    nouns = {name: name.removesuffix("s") if n == 1 else name for name, n in sizes.items()}
    return ", ".join(f"{n:,} {nouns[name].replace('_', ' ')}" for name, n in sizes.items())


def assignments(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{path} = {value}" for path, value in changes.items())


def listed(words: list[str]) -> str:
    """ "A", "A and B" or "A, B and C"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
