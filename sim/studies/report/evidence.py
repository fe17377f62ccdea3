"""What a report is written from, and the phrases that its sections share."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sim.model import Params
from sim.studies.plan import PLACEHOLDER, Plan
from sim.studies.report.labels import Labels
from sim.studies.study import Study
from sim.studies.verdicts import Summary

Data = Mapping[str, Any]


@dataclass(frozen=True)
class Evidence:
    study: Study
    data: Data
    """results.json, and the fingerprint."""
    summaries: Mapping[str, Summary]
    families: Mapping[str, Params]

    @property
    def plan(self) -> Plan:
        return self.study.plan

    @functools.cached_property
    def labels(self) -> Labels:
        return Labels.of(self.plan, self.families)

    @property
    def verdicts(self) -> dict[str, str]:
        return {claim["id"]: claim["verdict"] for claim in self.data["claims"]}

    def under(self, control: str) -> dict[str, Data]:
        """The claims' measurements with a control applied, by name."""
        (entry,) = (entry for entry in self.data["controls"] if entry["id"] == control)
        rows = [row for claim in entry["claims"] for row in measured(claim)]
        margins = [row["margin"] for row in rows if "margin" in row]
        return {row["measurement"]: row for row in rows + margins}

    def filled(self, text: str) -> str:
        """The plan's text on one line, with the numbers that it quotes."""
        return PLACEHOLDER.sub(self._quoted, one_line(text))

    def _quoted(self, found: re.Match[str]) -> str:
        name, control = found["measurement"], found["control"]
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
