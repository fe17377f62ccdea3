"""The counts behind the studies `leaderboards` and `horizon`, taken from the public data.

To write them again: python tests/real_counts.py DATA_FOLDER
"""

import itertools
import json
import re
import sys
from collections import Counter
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd

STORED = Path(__file__).parents[2] / "experiments" / "real_results"
BLOCKS = 8
LENGTH_EDGES = [0, 1, 2, 4, 8, 15, 30, 60, 120, 240, 480]
PSYCHOMETRICS = "dariakryvosheieva/agent-psychometrics (62851ff), MIT, which republishes"


def model_of(agent):
    """A Terminal-Bench 2 agent is named SCAFFOLD_MODEL_at_PROVIDER."""
    if "," in agent:
        return "several models"
    model = agent.removeprefix("factory_").split("_", 1)[1].split("_at_")[0].rpartition("/")[2]
    model = re.sub(r"-(\d{8}|preview|fp8)$", "", model)
    return model.replace("4_5-sonnet", "sonnet-4-5")


def scaffold_of(agent):
    """A SWE-bench entry is named DATE_SCAFFOLD…, and often leaves its model out."""
    return re.split(r"[-_.]", agent.lower())[1]


def halves(kin):
    """Split by names alone. Largest first, each set of kin joins the smaller half."""
    sizes = Counter(kin.values())
    split = {"fit": [], "held_out": []}
    for name in sorted(sizes, key=lambda name: (-sizes[name], name)):
        smaller = min(split.values(), key=len)
        smaller += [agent for agent in kin if kin[agent] == name]
    return {half: sorted(agents) for half, agents in split.items()}


def by_block(values, blocks):
    """Sums over every `blocks`-th task. A task with repeated trials counts by a fraction."""
    sums = [round(float(np.sum(values[block::blocks])), 3) for block in range(blocks)]
    return [int(total) if total.is_integer() else total for total in sums]


def half_counts(wins, trials, kin, repeats, blocks):
    """`wins` and `trials` have a row for each agent, and a column for each task."""
    rates = wins / trials
    agents = {}
    for agent in wins.index:
        own = {"kin": kin[agent], "solved": by_block(rates.loc[agent].to_numpy(), blocks)}
        if repeats > 1:
            cells = zip(wins.loc[agent], trials.loc[agent], strict=True)
            columns = np.array([repeated_task(int(c), int(n), repeats) for c, n in cells]).T
            names = ("repeated", "repeated_solved", "always_solved", "ever_solved")
            own |= {name: by_block(c, blocks) for name, c in zip(names, columns, strict=True)}
        agents[agent] = own
    pairs = itertools.combinations(rates.to_numpy(), 2)
    return {
        "tasks": by_block(np.ones(wins.shape[1]), blocks),
        "agents": agents,
        "disagreements": [by_block(a + b - 2 * a * b, blocks) for a, b in pairs],
    }


def repeated_task(wins, trials, repeats):
    if trials < repeats:
        return 0, 0, 0, 0
    ways = comb(trials, repeats)
    return 1, wins / trials, comb(wins, repeats) / ways, 1 - comb(trials - wins, repeats) / ways


def board_counts(rows, kin_of, repeats):
    wins, trials = (rows.pivot(index="agent", columns="task", values=v) for v in ("wins", "trials"))
    kin = {agent: kin_of(agent) for agent in wins.index}
    blocks = {"fit": 1, "held_out": BLOCKS}
    return {
        half: half_counts(wins.loc[agents], trials.loc[agents], kin, repeats, blocks[half])
        for half, agents in halves(kin).items()
    }


def leaderboards(folder):
    terminal = pd.read_csv(folder / "terminalbench2_trials.csv.gz")
    swe = pd.read_csv(folder / "swebench_verified.csv.gz")
    swe = swe[swe.groupby("agent").passed.transform("mean") > 0.05]
    tau = pd.read_csv(folder / "taubench_airline_gpt4o.csv").groupby("task_id").reward
    tau_wins, tau_trials = (column.to_frame("gpt-4o").T for column in (tau.sum(), tau.size()))
    return {
        "about": "Numbers of tasks. A list has one for each block: block b holds every eighth "
        "task in order of name, from the b-th. The fit half is one block. With repeated trials, "
        "a task counts by its chance. `disagreements` has each pair of agents, in their order.",
        "terminal_bench": {"source": f"{PSYCHOMETRICS} Terminal-Bench 2's leaderboard"}
        | board_counts(terminal.rename(columns={"successes": "wins"}), model_of, 5),
        "swe_bench": {"source": f"{PSYCHOMETRICS} SWE-bench Verified's leaderboard"}
        | board_counts(swe.assign(wins=swe.passed, trials=1), scaffold_of, 1),
        "tau_bench": {
            "source": "sierra-research/tau-bench (59a200c6), MIT: GPT-4o on airline",
            "held_out": half_counts(tau_wins, tau_trials, {"gpt-4o": "gpt-4o"}, 4, BLOCKS),
        },
    }


def horizon(folder):
    rows = pd.read_csv(folder / "cyber_horizons.csv.gz")
    minutes = rows.groupby("task").human_minutes.first().sort_values(kind="stable")
    passed = rows.pivot(index="task", columns="agent", values="passed").loc[minutes.index]
    bins = np.digitize(minutes, LENGTH_EDGES) - 1
    inside = [bins == place for place in range(len(LENGTH_EDGES))]

    def table(values):
        return [by_block(values.to_numpy(float) * chosen, BLOCKS) for chosen in inside]

    def by_solvers(chosen):
        complete = passed[chosen].dropna(axis="columns")
        solvers = complete.sum(axis=1).reindex(passed.index).to_numpy()
        tasks = [by_block(solvers == count, BLOCKS) for count in range(len(complete.T) + 1)]
        return {"models_that_ran_all": list(complete), "tasks_by_solvers": tasks}

    return {
        "about": "Numbers of tasks, for each bin of length and each block. Block b holds every "
        "eighth task in order of length, from the b-th. A bin's minutes are its geometric mean.",
        "source": "Lyptus Research (2026), Offensive Cyber Task Horizons: "
        "lyptus-research/cyber-task-horizons-data (178c0da), CC BY 4.0. Its experts measured or "
        "estimated the times",
        "from_minutes": LENGTH_EDGES,
        "minutes": [round(float(np.exp(np.log(minutes[chosen]).mean())), 3) for chosen in inside],
        "models": {
            model: {"tried": table(passed[model].notna()), "solved": table(passed[model] == 1)}
            for model in passed
        },
        "short": by_solvers(minutes < 30),
        "long": by_solvers(minutes >= 30),
    }


def as_text(counts):
    """JSON with a line for each list of numbers, or table of them."""
    text = json.dumps(counts, indent=1)
    numbers = r"\[[\d\s.,\[\]]*\]"
    return re.sub(numbers, lambda found: re.sub(r"\s", "", found[0]), text) + "\n"


if __name__ == "__main__":
    for count in leaderboards, horizon:
        (STORED / f"{count.__name__}.json").write_text(as_text(count(Path(sys.argv[1]))))
