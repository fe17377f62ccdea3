"""A study whose draws are written by the test, so that their consequences are known."""

from pathlib import Path

import numpy as np
from paperkit import table
from studykit import edit

import sim
from sim.studies.basis import basis_of
from sim.studies.posterior import METHOD, Adopted
from sim.studies.study import load

PLAN = Path("prereg/mine.toml")
DRAWS = Path("prereg/mine.posterior.json")
ABILITIES = np.linspace(0, 1, 400)[np.random.default_rng(0).permutation(400)]
# With no spread of difficulty, a trial succeeds with the chance exp(-exp(-ability)).
RATES = np.exp(-np.exp(-ABILITIES))


def with_draws(text, draws, shared="", stages=(), **fit):
    """Write the study `mine` for this table. `shared` is TOML for parameters of all families."""
    sim.new("mine", table=table(text))
    edit(PLAN, "replicates = 200", "replicates = 50")
    if stages:
        edit(PLAN, "same_tasks =", f"stages = {stages}\nsame_tasks =")
    plan = PLAN.read_text()
    if "[shared]" not in plan:
        plan = plan.replace("[families.", "[shared]\n[families.", 1)
    PLAN.write_text(plan.replace("[shared]", f"[shared]\n{shared}", 1))
    study = load("mine")
    usual = {"format": 3, "method": METHOD, "fits": True, "p_value": 0.5, "parameters": []}
    adopted = Adopted(
        **usual | fit,
        settled=True,
        priors="",
        true_tasks=8000,
        true_trials=1,
        targets=[],
        basis=basis_of(study.plan, study.families),
        draws={path: np.asarray(column, float).tolist() for path, column in draws.items()},
    )
    DRAWS.write_text(adopted.text())


def add_claim(name, measurement, threshold, role="fitted"):
    condition = f'{{ measurement = "{measurement}", comparison = ">", threshold = {threshold} }}'
    with PLAN.open("a") as plan:
        plan.write(f'\n[[claims]]\nid = "{name}"\ntext = "A claim."\nrole = "{role}"\n')
        plan.write(f"conditions = [{condition}]\n")


def ends(row, *keys):
    return [row[key] for key in keys or ("low", "estimate", "high")]
