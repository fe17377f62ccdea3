"""The predictions that the study `interventions` scores, by `new`, `tune --adopt` and `predict`.

    TRAJSIM_DATA=FOLDER python benchmarks/interventions.py CACHE [PART ...]

It takes about ten minutes. Each finished fit is kept in the folder CACHE, and all that are there
are gathered into CACHE/cases.csv. The part `fresh` also needs terminalbench1_seconds.csv.gz, in
FOLDER or in CACHE.

In experiments/interventions_parts/, cases.csv is what this script gave when it was registered, and
later.csv what the parts lower, changed and alone gave after the fact.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import pandas as pd
from interventions_jobs import MEAN_DISTANCE, PARTS, judge_errors

import sim


def predicted(job):
    """A row for each case, with the simulator's answer and its interval for a rerun."""
    found = []
    with tempfile.TemporaryDirectory() as root:
        sim.new("real", root=root, **job.given)
        fit = sim.tune("real", root=root, adopt=True, threads=1)
        for what_if in {str(case.what_if): case.what_if for case in job.cases}.values():
            cases = [case for case in job.cases if case.what_if == what_if]
            names = dict.fromkeys(f"{case.agent}.{case.statistic}" for case in cases)
            answers = sim.predict("real", *names, set=what_if, root=root, threads=1).to_dict()
            by_name = {answer["measurement"]: answer for answer in answers["predictions"]}
            for case in cases:
                answer = by_name[f"{case.agent}.{case.statistic}"]
                estimate, low, high = (answer[k] for k in ("estimate", "rerun_low", "rerun_high"))
                if case.question == "distance":
                    estimate, low, high = MEAN_DISTANCE * (high - low) / 3.92, None, None
                found.append(
                    {"question": case.question, "benchmark": job.benchmark, "agent": case.agent}
                    | {"fit": "" if case.agent in job.name else job.name, "fits": int(fit.fits)}
                    | {"budget": what_if.get("budget"), "real": case.real, "world": estimate}
                    | {"low": low, "high": high}
                    | {"rivals": " ".join(f"{k}={v:.5g}" for k, v in case.rivals.items())}
                )
    return pd.DataFrame(found)


def reader(*folders):
    """Reads a data set from the first folder that has it. Agents get names that a plan keeps."""

    def read(name):
        paths = [Path(folder) / f"{name}.csv.gz" for folder in folders]
        rows = pd.read_csv(next(filter(Path.exists, paths), paths[0]))
        return rows.assign(agent=[re.sub(r"\W+", "_", agent).strip("_") for agent in rows.agent])

    return read


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    cache = Path(sys.argv[1])
    fits = cache / "fits"
    fits.mkdir(parents=True, exist_ok=True)
    read = reader(os.environ["TRAJSIM_DATA"], cache)
    for part in sys.argv[2:] or PARTS:
        for job in PARTS[part](read):
            if not (path := fits / f"{part}-{job.benchmark}-{job.name}.csv").exists():
                predicted(job).to_csv(path, index=False)
                print(path.stem, flush=True)
    cases = pd.concat(map(pd.read_csv, sorted(fits.glob("*.csv"))))
    cases.to_csv(cache / "cases.csv", index=False, float_format="%.6g", lineterminator="\n")
    judge_errors(read).to_csv(cache / "judges.csv", index=False, lineterminator="\n")
