"""Extracts the one data set of interventions.py that is not in TRAJSIM_DATA.

    python benchmarks/terminalbench1_seconds.py CLONE FOLDER

CLONE is a git clone of github.com/laude-institute/terminal-bench-leaderboard.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

COMMIT = "8e1925a397d7ed859c027cc19b3a3d90c16ef8df"


def trajectories(clone):
    def git(*words):
        return subprocess.check_output(["git", "-C", clone, *words], text=True)

    runs = []
    for path in sorted(git("ls-tree", "-r", "--name-only", COMMIT, "results").splitlines()):
        # Deeper files are of single trajectories.
        if path.endswith("results.json") and path.count("/") <= 4:
            results = json.loads(git("show", f"{COMMIT}:{path}")).get("results", [])
            runs += [result | {"agent": path.split("/")[2]} for result in results]
    rows = pd.DataFrame(runs).rename(columns={"task_id": "task"})
    start, end = (pd.to_datetime(rows[f"agent_{at}_at"], utc=True) for at in ("started", "ended"))
    return rows[["agent", "task"]].assign(
        trial=rows.groupby(["agent", "task"]).cumcount() + 1,
        passed=rows.is_resolved.eq(True).astype(int),
        steps=np.ceil((end - start).dt.total_seconds()),
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    trajectories(sys.argv[1]).to_csv(
        Path(sys.argv[2]) / "terminalbench1_seconds.csv.gz", index=False
    )
