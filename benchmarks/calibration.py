"""How often the posterior's 95% intervals hold the truth, and how wide they are.

    python benchmarks/calibration.py [--tables 200] [DESIGN or GENERATOR ...]

A design's tables come from the world, with known parameters. A generator's come from elsewhere.
"""

import argparse
import tempfile
import time

import exact
import numpy as np
import pandas as pd
from designs import DESIGNS, STUDY, study_of
from scipy import special

import sim
from sim.model import registry

_TRUE_TASKS, _TASKS_OF_A_DRAW, _SIMULATED_DRAWS = 10**6, 10**4, 400


def true_value(world, name):
    """By an independent quadrature; or, for a budget or a score, on a million tasks."""
    (mean,) = registry.parse(name).means
    if mean.term != "success" or mean.bin.budget:
        return world.statistics_of([name], _TRUE_TASKS, 0)[0]
    sizes = world.groups or {"": 1}
    sizes = {group: sizes[group] for group in mean.bin.names or sizes}
    abilities = [world.ability - world.effects.get(group, 0) for group in sizes]
    rates = [exact.pass_chance(world, a, max(mean.k, 1), mean.any_of_k) for a in abilities]
    return np.average(rates, weights=list(sizes.values()))


def in_each_draw(fit, draws, family, name):
    """A statistic's value in each of a fit's draws."""
    world = fit.worlds[family]
    paths = [path for path in draws if path.partition(".")[0] in (family, "shared")]
    values = {path.partition(".")[2]: draws[path].to_numpy() for path in paths}
    found = world._quadrature().expected(name, values)
    if found is not None:
        return found
    some = {key: column[-_SIMULATED_DRAWS:] for key, column in values.items()}
    seeds = np.arange(_SIMULATED_DRAWS)
    return world.statistics_of_many([name], some, _TASKS_OF_A_DRAW, seeds, threads=1)[:, 0]


def _scored(what, truth, draws):
    low, median, high = np.quantile(draws, [0.025, 0.5, 0.975])
    covered = low - 1e-4 <= truth <= high + 1e-4  # the quadratures agree to about this
    return {"what": what, "covered": covered, "width": high - low, "miss": abs(median - truth)}


def from_the_world(design, folder, generator):
    """Endless fits, each with its scored intervals."""
    planned = design.planned(folder)
    while True:
        truth, number = design.random_truth(planned, generator), int(generator.integers(10**6))
        root = design.publish(truth, number, folder)
        fit = sim.tune(STUDY, root=root, seed=number, hold_out=design.hold_out, threads=1)
        draws, rows = fit.draws, []
        for path in draws:
            (family, *_), key = truth.parameter(path)
            what = key.partition(".")[0]
            rows.append(_scored(what, truth.families[family].parameter_values()[key], draws[path]))
        for name in design.questions:
            true = [true_value(truth.families[family], name) for family in design.families]
            found = [in_each_draw(fit, draws, family, name) for family in design.families]
            rows += [_scored(name, *pair) for pair in zip(true, found, strict=True)]
            if design.hold_out and "[" in name:
                rows.append(_scored(f"{name}, held out", true[0], found[0]))
            if name == design.questions[0]:
                for m in range(1, design.models, 2):
                    rows.append(_scored("gap", true[m] - true[m - 1], found[m] - found[m - 1]))
        yield fit, rows


def _beta_binomial(generator):
    mean, concentration = generator.uniform(0.15, 0.85), np.exp(generator.uniform(-0.7, 1.4))
    return generator.beta(mean * concentration, (1 - mean) * concentration, _TRUE_TASKS // 10)


def _a_fifth_impossible(generator):
    ability, spread = generator.uniform(0, 2), generator.uniform(0.5, 2.5)
    chances = np.exp(-np.exp(generator.normal(-ability, spread, _TRUE_TASKS // 10)))
    return chances * (generator.random(len(chances)) > 0.2)


GENERATORS = {"beta_binomial": _beta_binomial, "impossible": _a_fifth_impossible}
"""Each gives many tasks' chances of success."""


def from_elsewhere(chances_of, folder, generator, tasks):
    """As `from_the_world`, for pass@100 from five trials of one model."""
    while True:
        chances = chances_of(generator)
        losses = 5 - generator.binomial(5, chances[:tasks])
        cells = {
            f"pass@{k}": round(1 - special.comb(losses, k).mean() / special.comb(5, k), 3)
            for k in range(1, 6)
        }
        root = study_of(pd.DataFrame([{"model": "m0", "n": tasks, **cells}]), folder)
        fit = sim.tune(STUDY, root=root, seed=int(generator.integers(10**6)), threads=1)
        rows = []
        for k in 1, 100:
            draws = in_each_draw(fit, fit.draws, "m0", f"pass@{k}")
            rows.append(_scored(f"pass@{k}", np.mean(1 - (1 - chances) ** k), draws))
        yield fit, rows


def calibrate(name, tables, seed=0, tasks=100):
    """A row for each quantity: its coverage, width and median's miss. And a row for each fit."""
    generator, scores, fits = np.random.default_rng(seed), [], []
    with tempfile.TemporaryDirectory() as folder:
        if name in DESIGNS:
            source = from_the_world(DESIGNS[name], folder, generator)
        else:
            source = from_elsewhere(GENERATORS[name], folder, generator, tasks)
        for _ in range(tables):
            fit, rows = next(source)
            fits.append({"fits": fit.fits, "settled": fit.to_dict()["settled"]})
            scores.append(pd.DataFrame(rows).groupby("what", sort=False).mean())
    # One table's models share its tasks, so the error is over tables.
    by_quantity = pd.concat(scores).groupby("what", sort=False)
    return by_quantity.mean().assign(se=by_quantity.covered.sem()), pd.DataFrame(fits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["one", "eight", "thirty", "groups", "budgets", "cut", *GENERATORS]
    parser.add_argument("designs", nargs="*", default=usual)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--tasks", type=int, default=100, help="of a generator's table")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for name in given.designs:
        started = time.process_time()
        rows, fits = calibrate(name, given.tables, given.seed, given.tasks)
        print(
            f"\n{name}: {len(fits)} tables, {(time.process_time() - started) / len(fits):.2f} CPU "
            f"seconds each; {(~fits.fits).sum()} were rejected, {(~fits.settled).sum()} did not "
            f"settle\n{rows[['covered', 'se', 'width', 'miss']].round(3)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
