"""What a sweep found."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from sim.studies.grid import Cell
from sim.studies.verdicts import fixed

VERDICTS = ("pass", "fail", "inconclusive")
_MOST_DRIVERS = 3


@dataclass(frozen=True)
class Outcome:
    """A sweep's numbers. `Sweep` adds the ways to show them."""

    study: str
    _cells: list[Cell] = field(repr=False)
    _rows: list[list[dict[str, Any]]] = field(repr=False)
    _ran: dict[str, Any] = field(repr=False)
    """The seed, the replicates, and what was set."""
    jitter: float | None
    resumed: int
    """How many cells an earlier, killed run had finished."""

    @property
    def paths(self) -> list[str]:
        return list(self._cells[0])

    @functools.cached_property
    def _results(self) -> pd.DataFrame:
        return pd.DataFrame({"cell": n} | row for n, rows in enumerate(self._rows) for row in rows)

    @functools.cached_property
    def cells(self) -> pd.DataFrame:
        """The value of each path in each cell."""
        return pd.DataFrame(self._cells).rename_axis("cell")

    @property
    def has_posterior(self) -> bool:
        """Whether the claims were judged over a posterior, which gives `holds_in_worlds`."""
        return "holds_in_worlds" in self._results

    @property
    def table(self) -> pd.DataFrame:
        """A row for each cell, claim and measurement."""
        return self.cells.reset_index().merge(self._results, on="cell", suffixes=("_set", ""))

    def by_claim(self, column: str) -> pd.DataFrame:
        """`verdict` or `holds`, with a row for each cell and a column for each claim."""
        once = self._results.drop_duplicates(["cell", "claim"])
        wide = once.pivot(index="cell", columns="claim", values=column)
        return wide.reindex(columns=once["claim"].unique())

    @functools.cached_property
    def claims(self) -> pd.DataFrame:
        """The fraction of cells with each verdict, the mean of `holds`, and any main drivers."""
        holds = self.by_claim("holds").mean()
        rows = [
            {"id": claim}
            | {verdict: fixed(float((verdicts == verdict).mean())) for verdict in VERDICTS}
            | {"holds": fixed(float(holds[str(claim)]))}
            | {"drivers": self._drivers(str(claim)) if self.jitter else []}
            for claim, verdicts in self.by_claim("verdict").items()
        ]
        return pd.DataFrame(rows)

    def _drivers(self, claim: str) -> list[dict[str, Any]]:
        """The strongest rank correlations of a parameter with one of the claim's measurements."""
        own = self._results[self._results["claim"] == claim]
        means = own.pivot(index="cell", columns="measurement", values="mean")
        ranks = self.cells.rank()
        ranks = ranks.loc[:, ranks.nunique() > 1]
        found: list[dict[str, Any]] = [
            {"parameter": path, "measurement": name, "correlation": round(rho, 3)}
            for name, column in means.loc[:, means.nunique() > 1].items()
            for path, rho in ranks.corrwith(column.rank()).items()
            if abs(rho) > 3 / math.sqrt(len(self._cells))  # else chance could explain it
        ]
        found.sort(key=lambda driver: -abs(driver["correlation"]))
        return found[:_MOST_DRIVERS]

    def to_dict(self) -> dict[str, Any]:
        head = {"study": self.study, "exploratory": True, **self._ran, "jitter": self.jitter}
        claims, rows = self.claims.to_dict("records"), self.table.to_dict("records")
        return head | {
            "paths": self.paths,
            "cells": len(self._cells),
            "claims": claims,
            "rows": rows,
        }
