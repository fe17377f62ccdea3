"""Made-up results with steps, costs and verdicts, drawn without the simulator."""

import itertools

import numpy as np
import pandas as pd


def looping(tasks=200, trials=1, cap=50, seed=0):
    """Successes take about 10 steps. Half of the failures loop until the cap stops them."""
    draw, n = np.random.default_rng(seed), tasks * trials
    passed = draw.random(n) < draw.beta(1.2, 0.8, tasks).repeat(trials)
    steps = np.ceil(np.where(passed, 10, 20) * draw.lognormal(0, 0.5, n))
    steps[~passed & (draw.random(n) < 0.5)] = np.inf
    rows = pd.DataFrame({"task": np.arange(n) // trials, "trial": np.arange(n) % trials})
    rows = rows.assign(agent="a", success=(passed & (steps <= cap)) * 1, steps=steps.clip(max=cap))
    return rows.assign(cost=0.002 * rows.steps**1.5)


def judged(rows, labelled=0.5, seed=1):
    draw = np.random.default_rng(seed)
    verdict = draw.random(len(rows)) < np.where(rows.success, 0.9, 0.3)
    label = rows.success.where(draw.random(len(rows)) < labelled)
    return rows.drop(columns="success").assign(verdict=verdict * 1, label=label)


def runs(agents=4, tasks=60, trials=1, pace=30):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        itertools.product(range(agents), range(tasks), range(1, trials + 1)),
        columns=["agent", "task", "trial"],
    )
    difficulty = random.normal(size=tasks)[rows.task]
    logit = 2 * rows.agent / agents - 1 - 2 * difficulty
    rows["passed"] = (random.logistic(size=len(rows)) < logit).astype(int)
    noise = 0.3 * difficulty + random.normal(rows.agent / agents - 0.5, 0.5)
    rows["steps"] = np.ceil(pace * np.exp(noise)).astype(int)
    return rows.assign(agent="a" + rows.agent.astype(str), task="t" + rows.task.astype(str))


def counts(agents, trials):
    tasks = runs(agents, 30, trials).groupby(["agent", "task"]).passed
    return tasks.agg(trials="size", successes="sum").reset_index().assign(group="g")


def osworld(agents=6):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        itertools.product(range(2), range(agents), (15, 50, 100)),
        columns=["run", "agent", "budget"],
    )
    rate = (0.2 + 0.3 * rows.agent / agents) * rows.budget / (rows.budget + 5)
    rows = rows.assign(agent="a" + rows.agent.astype(str), score_sum=random.binomial(360, rate))
    return rows.assign(tasks=360, a11y=0, code_actions=0, multi_rollout=0)


def data_sets():
    """With the columns of those that benchmarks/interventions.py reads."""
    random = np.random.default_rng(1)
    plain, graded = runs().drop(columns="trial"), runs(3, 50, 4).assign(group="g")
    for judge in "gpt5_verdict", "own_verdict":
        graded[judge] = graded.passed ^ (random.random(len(graded)) < 0.25)
    return {
        "swebench_steps": plain.assign(cost_usd=0.01 * plain.steps**1.3),
        "swebench_pro_steps": plain,
        "cyber_tokens": plain.drop(columns="steps").assign(tokens=plain.steps * 4000, group="g"),
        "osworld_budgets": osworld(),
        "general_agentbench": graded,
        "many_trials": counts(2, 80),
        "terminalbench2_trials": counts(8, 5),
        "terminalbench1_seconds": runs(2, 60, 5, pace=200),
    }
