"""A run's result, and the bytes that freeze it.

Frozen studies must verify for ever, so what `Result.of` and `Result.files` write for a study may
not change. A new key may appear only for plans that use a new feature. Anything else is a new
format, with these kept for the studies stored in them.
"""

import functools
import hashlib
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from sim.core.errors import InputError, unknown
from sim.output import figures
from sim.output.document import Document
from sim.output.presentable import Presentable
from sim.output.text import csv_text, json_text
from sim.studies import report
from sim.studies.cautions import under_claims
from sim.studies.entries import claim_entry, fixed_summary, paper_entry, spread
from sim.studies.experiment import blamed_on
from sim.studies.plan import Plan, check_figure_name
from sim.studies.report.evidence import summary_in
from sim.studies.report.intervals import as_observed
from sim.studies.setting import Setting
from sim.studies.study import Study
from sim.studies.verdicts import (
    Columns,
    Summary,
    is_broken,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

RESULTS, MEASUREMENTS, SUMS = "results.json", "measurements.csv", "SHA256SUMS"
RECORD_KEYS = ("format", "plan_sha256", "registration_sha256", "amendments")
"""The keys of results.json that tell of the registration, and not of what was found."""


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


@dataclass(frozen=True)
class Result(Presentable):
    """`result["name"]` is a measurement's frozen summary: mean, se, low, high, undefined."""

    _setting: Setting = field(repr=False)
    _data: dict[str, Any] = field(repr=False)
    _summaries: dict[str, Summary] = field(repr=False)
    _columns: Columns | None = field(repr=False)
    """None in a result that was read from frozen files."""
    _as_observed: bool = field(default=False, repr=False)
    """True in what an experiment's report is given: see `report.intervals.as_observed`."""

    @classmethod
    def of(
        cls,
        setting: Setting,
        columns: Columns,
        *,
        controls: Mapping[str, Columns],
        paper_size: Columns | None,
        exploratory: bool,
        changes: Mapping[str, Any],
        truths: Columns | None = None,
        truths_under: Mapping[str, Columns | None] | None = None,
    ) -> "Result":
        """With a posterior, `truths` and `truths_under` each control decide the verdicts."""
        truths_under = truths_under or {}
        plan, results_format = setting.study.plan, setting.study.results_format
        summaries = {
            name: fixed_summary(column, results_format) for name, column in columns.items()
        }
        under = {
            name: [
                claim_entry(claim, found, results_format, truths_under.get(name))
                for claim in plan.claims
            ]
            for name, found in controls.items()
        }
        failing = {
            name: [claim.id for claim in plan.claims if is_broken(claim, found, results_format)]
            for name, found in controls.items()
        }
        if truths is not None:
            failing = {n: [c["id"] for c in under[n] if c["verdict"] == "fail"] for n in under}
        claims = []
        for claim in plan.claims:
            judged = claim_entry(claim, columns, results_format, truths)
            broken_by = [name for name in failing if claim.id in failing[name]]
            claims.append(
                {"id": claim.id, "text": claim.text, "role": claim.role}
                | judged
                | {"broken_by": broken_by if judged["verdict"] != "fail" else []}
                | {
                    "at_paper_size": claim_entry(claim, paper_size, results_format, truths)
                    if paper_size
                    else None
                }
            )
        document = {
            **_record_keys(setting.study),
            "exploratory": exploratory,
            "seed": setting.seed,
            "set": dict(changes),
            "replicates": setting.replicates,
            "sizes": dict(setting.sizes),
            "claims": claims,
            "controls": [
                {
                    "id": control.id,
                    "breaks": control.breaks,
                    "worked": all(name in failing[control.id] for name in control.breaks),
                    "claims": under[control.id],
                }
                for control in setting.study.controls
            ],
            "paper": [paper_entry(figure, summaries[figure.measurement]) for figure in plan.paper],
        }
        if adopted := setting.study.posterior:
            named = plan.measurements() if results_format >= 3 else plan.report_measurements()
            runs = {name: spread(columns[name]) for name in named}
            document["posterior"] = {"draws": adopted.count, **adopted.summary(), "runs": runs}
        return cls(setting, document, summaries, columns)

    def recorded_in(self, study: Study) -> "Result":
        """The same numbers, under the study's amended registration."""
        setting = replace(self._setting, study=study)
        return replace(self, _setting=setting, _data=self._data | _record_keys(study))

    def __getitem__(self, measurement: str) -> Summary:
        if measurement not in self._summaries:
            raise InputError(unknown("measurement", measurement, self._summaries))
        return self._shown(measurement, self._summaries[measurement])

    def _shown(self, name: str, summary: Summary, control: str | None = None) -> Summary:
        if not self._as_observed:
            return summary
        return as_observed(name, summary, self.evidence.replicates(control), self.evidence.labels)

    def __contains__(self, measurement: str) -> bool:
        return measurement in self._summaries

    def __repr__(self) -> str:
        verdicts = ", ".join(f"{c['id']} {c['verdict']}" for c in self._data["claims"])
        return f"<Result of {self._setting.study.name}: {verdicts}>"

    def under(self, control: str, measurement: str) -> Summary:
        """A claim's measurement with a control applied.

        Args:
            control: The control's id.
            measurement: A name that one of the claims tests or shows.
        """
        if control in self.plan.what_ifs() and f"{measurement} under {control}" in self:
            return self[f"{measurement} under {control}"]
        controls = {entry["id"]: entry for entry in self._data["controls"]}
        if control not in controls:
            raise InputError(unknown("control", control, controls))
        rows = self.evidence.under(control)
        if measurement not in rows:
            raise InputError(unknown("measurement of a claim", measurement, rows))
        return self._shown(measurement, summary_in(rows[measurement]), control)

    def verdict(self, claim: str) -> str:
        """A claim's verdict: "pass", "fail" or "inconclusive".

        Args:
            claim: The claim's id.
        """
        verdicts = self.evidence.verdicts
        if claim not in verdicts:
            raise InputError(unknown("claim", claim, verdicts))
        return verdicts[claim]

    def passed(self, *claims: str) -> bool:
        """Whether all of these claims passed.

        Args:
            *claims: Their ids.
        """
        return {self.verdict(claim) for claim in claims} <= {"pass"}

    def label(self, measurement: str) -> str:
        """What the report calls a measurement, such as "Sonnet: pass^2 (airline)".

        Args:
            measurement: Its name.
        """
        return self.evidence.labels.label(measurement)

    def text(self, measurement: str) -> str:
        """A measurement's mean with its unit, such as "55.5%".

        Args:
            measurement: Its name.
        """
        return self.evidence.labels.text(measurement, self[measurement].mean)

    @functools.cached_property
    def evidence(self) -> report.Evidence:
        """What the report and the export are written from."""
        data = self._data | {"fingerprint": self.fingerprint}
        cautions = under_claims(self._setting)
        return report.Evidence(self._setting.study, data, self._summaries, self.families, cautions)

    @property
    def plan(self) -> Plan:
        return self._setting.study.plan

    @property
    def families(self) -> Mapping[str, Any]:
        """Each family's parameters, as they were run."""
        return self._setting.families

    @property
    def exploratory(self) -> bool:
        return bool(self._data["exploratory"])

    @property
    def holds(self) -> bool:
        """Whether every claim passed, and every control broke what it should."""
        passed = all(claim["verdict"] == "pass" for claim in self._data["claims"])
        return passed and all(control["worked"] for control in self._data["controls"])

    @functools.cached_property
    def files(self) -> dict[str, bytes]:
        """The frozen files by name, SHA256SUMS among them."""
        rows = [(name, *summary) for name, summary in self._summaries.items()]
        data = {
            MEASUREMENTS: csv_text(("measurement", *Summary._fields), rows).encode(),
            RESULTS: json_text(self._data).encode(),
        }
        sums = "".join(f"{sha256(content)}  {name}\n" for name, content in data.items())
        return data | {SUMS: sums.encode()}

    @property
    def fingerprint(self) -> str:
        return sha256(self.files[SUMS])

    @property
    def claims(self) -> "pd.DataFrame":
        """A row for each claim. `holds` is the fraction of replicates in which it held."""
        keys: tuple[str, ...] = ("id", "verdict", "role", "holds", "broken_by", "text")
        if "posterior" in self._data:
            keys += ("holds_in_worlds",)
        return frame(
            [
                {key: claim[key] for key in keys}
                | {"holds_at_paper_size": (claim["at_paper_size"] or {}).get("holds", math.nan)}
                for claim in self._data["claims"]
            ]
        )

    @property
    def paper(self) -> "pd.DataFrame":
        """The paper's figures beside the simulation's."""
        return frame(self._data["paper"])

    @property
    def measurements(self) -> "pd.DataFrame":
        return frame([{"measurement": name} | s._asdict() for name, s in self._summaries.items()])

    @property
    def replicates(self) -> "pd.DataFrame":
        """A row for each replicate, a column for each measurement. Not frozen."""
        import pandas as pd

        if self._columns is None:
            raise InputError("Replicates are not frozen. To get them, run the study.")
        return pd.DataFrame(dict(self._columns)).rename_axis("replicate")

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: results.json, the fingerprint, and the frozen one if any."""
        study = self._setting.study
        sums = study.outputs / SUMS
        frozen = sha256(sums.read_bytes()) if sums.is_file() else None
        head = {"study": study.name, "fingerprint": self.fingerprint, "frozen_fingerprint": frozen}
        return head | self._data

    def summary(self) -> Document:
        return report.summary(self.evidence)

    def document(self) -> Document:
        study = self._setting.study
        observed, discussion = replace(self, _as_observed=True), ""
        if hasattr(study.module, "discussion"):
            with blamed_on(study.experiment_path, "writing the discussion"):
                discussion = study.module.discussion(observed).strip()
        blocks = report.blocks(self.evidence, discussion, observed._experiment_figures())
        return Document(study.plan.title, blocks, files=self.files)

    def _experiment_figures(self) -> "dict[str, Figure] | None":
        """None if the experiment draws none. It draws them all in one call."""
        study = self._setting.study
        if not hasattr(study.module, "figures"):
            return None
        with figures.styled(), blamed_on(study.experiment_path, "drawing the report"):
            drawn = dict(study.module.figures(self).items())
            for name, figure in drawn.items():
                check_figure_name(name)
                with warnings.catch_warnings(action="ignore"):
                    figure.draw_without_rendering()  # a fault in it is the experiment's
        return drawn


def _record_keys(study: Study) -> dict[str, Any]:
    keys: dict[str, Any] = {"format": study.results_format, "plan_sha256": study.plan_hash}
    if study.results_format > 1:
        record = study.registration
        keys["registration_sha256"] = record.terms_sha256 if record else None
        keys["amendments"] = [each.model_dump() for each in record.amendments] if record else []
    return keys
