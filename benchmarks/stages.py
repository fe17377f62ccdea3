"""What stages cost, on one thread: in batches of small tables, and beside NumPy."""

import numpy as np
from timing import best_times

import sim
from sim import judges

TABLES, N = 2000, 1_000_000
WORLDS = {
    "benchmark, 1 rubric": sim.world("benchmark"),
    "benchmark, 6 rubrics": sim.world("benchmark", set={"rubrics": 6}),
    "rubric": sim.world("rubric"),
    "web": sim.world("web"),
}
STAGES = [getattr(judges, name)() for name in judges.__all__ if "Judge" not in name]


def batch(world, tasks, trials):
    """Each table has its own task_sd, and its own value of each of a stage's real parameters."""
    real = [path for path, own in world.parameter_table().items() if own.kind is float]
    paths = [path for path in real if "." in path or path == "task_sd"]
    values = dict.fromkeys(paths, np.linspace(0.01, 0.5, TABLES))
    names, seeds = ["success", "score", f"pass^{trials}"], np.arange(TABLES) * 10**15
    return lambda: world.statistics_of_many(names, values, tasks, seeds, trials, threads=1)


def batches():
    print("A batch with a stage, over one without. retry draws two attempts for each trial.")
    for title, world in WORLDS.items():
        for size in (184, 1), (50, 4):
            staged = {stage.name: batch(world.then(stage), *size) for stage in STAGES}
            times = best_times({"none": batch(world, *size), **staged}, rounds=3)
            ratios = ", ".join(f"{name} {times[name] / times['none']:.1f}x" for name in staged)
            print(f"{title}, {size[0]} tasks × {size[1]}: {ratios}")


def long_runs():
    for name in "benchmark", "rubric", "web", "suite":
        world = sim.world(name)
        tasks, judged = round(N / world.rows_per_trial()), world.then(judges.PerRubric())
        times = best_times(
            {
                key: lambda own=own, n=tasks: own.observe(["perfect", "score"], n, 1)
                for key, own in (("alone", world), ("judged", judged))
            }
        )
        print(f"{name} with per_rubric: {times['judged'] / times['alone']:.2f}x the world alone")


def pick_in_numpy(tasks, attempts, rng):
    """True success and steps when a judge with lasting errors picks: the world below, in NumPy."""

    def uniform(width=attempts):
        return rng.random((tasks, width), np.float32)

    success = uniform() < np.exp(-np.exp(rng.standard_normal((tasks, 1), np.float32)))
    steps = np.ceil(10 * np.exp(0.5 * rng.standard_normal((tasks, attempts), np.float32)))
    draw = np.where(uniform() < 0.3**0.5, uniform(1), uniform())
    passed = draw < np.where(success, np.float32(0.9), np.float32(0.1))
    kept = np.where(passed.any(axis=1), passed.argmax(axis=1), attempts - 1)[:, None]
    spent = np.take_along_axis(steps.cumsum(axis=1), kept, 1)
    return np.take_along_axis(success, kept, 1).mean(), spent.mean()


def against_numpy():
    changes = {"task_sd": 1.0, "pass_fail.lasting": 0.3, "retry.attempts": 4}
    world, rng = sim.world("benchmark", set=changes), np.random.default_rng(1)
    contenders = {
        "ours": lambda: world.statistics_of(["true_success", "steps"], N, 1),
        "NumPy": lambda: np.mean([pick_in_numpy(N // 50, 4, rng) for _ in range(50)], axis=0),
    }
    assert np.allclose(*(function() for function in contenders.values()), rtol=0.01)
    times = best_times(contenders)
    print(f"A judge picks among four attempts: {times['NumPy'] / times['ours']:.1f}x NumPy's speed")


if __name__ == "__main__":
    batches()
    long_runs()
    against_numpy()
