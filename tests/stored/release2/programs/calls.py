"""The Python calls that the manual of release 0.2 shows."""

import shutil
from pathlib import Path

import pandas as pd

import sim
from sim import stats
from sim.judges import Filtered, PerRubric

shutil.copy(Path(__file__).with_name("table.csv"), ".")
sim.new("tau", table="table.csv")

shape = [
    {"group": "short", "count": 30, "rubrics": 2, "length": 5},
    {"group": "long", "count": 10, "weights": [1, 1, 3], "length": 40},
]
world = sim.world("benchmark", set={"shape": shape, "ability": 3.0, "task_sd": 1.5})
for change in {}, {"stretch": 2}, {"split": 2}:
    print(change, world.replace(**change).statistics_of(["success", "score"], 100_000, seed=1))

table = sim.world("suite", set={"pair": True}).simulate(15_480, seed=0)
axes = ["instance", "profile", "theme", "start_screen"]
a, b = (
    stats.nest(rows.success, rows.task, app=rows.app, axes=rows[axes])
    for _, rows in table.groupby("agent")
)

rate = stats.rate_interval(a)
print(f"{rate.estimate:.1%} ({rate.low:.1%} to {rate.high:.1%}) is {rate.estimand}")
print(stats.rate_interval(a.pooled()).estimate)  # tasks weigh equally, as on a leaderboard
print(stats.difference_interval(a, b).p_value)
print(stats.pass_rates(a).pass_hat_k)

world = sim.world("benchmark", set={"rubrics": 6, "ability": 2.5})
rows = world.then(PerRubric(false_fail=0.05)).trajectories(3000, seed=1)
print(rows["success"], rows["true_success"], rows["agreement"])

world = sim.world("benchmark", set={"ability": 2.5, "task_sd": 2.0, "rubrics": "2 4 8"})
rows = world.trajectories(tasks=500, seed=1, trials=4, task_seed=7)
print(rows["success"], rows["pass^4"], rows["score[rubrics 3-8]"])
print(rows.to_frame().head())

weaker = world.replace(ability=2.0).trajectories(500, seed=2, trials=4, task_seed=7)
both = sim.Trajectories.combine({"strong": rows, "weak": weaker})
print(both["rank"], both["disagreement"])
print(sim.compare(both, "strong", "weak"))

print(world.statistics_of(["success", "pass@4"], tasks=1_000_000, seed=1, trials=4))

spreads = [0.0, 1.0, 2.0, 3.0]
print(world.statistics_of_many(["pass^4"], {"task_sd": spreads}, 50, seeds=[1, 2, 3, 4], trials=4))

world = sim.world("benchmark", set={"task_sd": 2, "affinity_sd": 1})
for seed, (agent, ability) in enumerate({"old": 0.5, "new": 1.2}.items()):
    rows = world.replace(ability=ability).trajectories(150, seed, trials=4, task_seed=7)
    rows.to_frame()[["task", "trial", "success"]].to_csv(f"{agent}.csv", index=False)

fit = sim.tune("tau")
print(fit.parameters, fit.targets, fit.p_value)
print((fit.draws["sonnet.ability"] > fit.draws["gpt-4o.ability"]).mean())
rows = fit.worlds["sonnet"].trajectories(165, seed=1, trials=8)  # one typical world
figure = fit.plot("parameters")

fit = sim.tune("tau")
print(fit.worlds["sonnet"], fit.draws.head())
fit.adopt()

found = sim.predict("tau", "success", "rank", set={"tasks": 50})
print(found.predictions, found.warnings)
figure = found.plot()

counts = pd.DataFrame({"task": ["a", "b", "c"], "successes": [5, 2, 0], "trials": 5})
counts.to_csv("counts.csv", index=False)

rows = sim.read("counts.csv")
print(rows["success"], rows["pass^3"], rows.notes)
print(rows.to_frame())
print(sim.analyze(rows))

rows = sim.world("suite").simulate(7740, seed=1)
findings = sim.analyze(rows)
print(findings["agents"][0]["low"], findings.tables["apps"])

runs = sim.world("web").simulate(2000, seed=1)
runs["gpt"] = Filtered().grade(runs, seed=1)
runs["label"] = runs.label.where(runs.task % 4 == 0)  # simulated labels, on a quarter
runs.to_csv("verdicts.csv", index=False)

world = sim.world("rubric", set={"stress": 0.03})
rows = world.simulate(1000, seed=1)  # a DataFrame; rubric_rows(n, seed) has a row for each rubric
tally = world.tally(1_000_000, seed=1)  # counts alone, and much faster
print(tally["perfect[7+]"], tally["score[rubrics 3-5]"], tally["mode[skip]"])

world = sim.world("suite")
fresh = world.true_rates("a").mean()  # on fresh tasks from the same apps

run = world.run(seed=0, index=0)
these = run.true_rates("a").mean()  # on this run's tasks, over all of their configurations
print(fresh, these, stats.cluster_t(run.episodes("a")).estimate)

intervals = [stats.cluster_t(world.run(0, index).episodes("a")) for index in range(200)]
print("coverage:", sum(i.low <= fresh <= i.high for i in intervals) / len(intervals))

lesson = sim.teach(0.9, 8)  # it prints as Markdown, and a notebook renders it
print(lesson["independent_perfect"], lesson["by_correlation"])
