"""The hierarchical bootstrap in plain Python, on rows of (app, scenario, levels, score)."""

import itertools
import math
from collections import Counter, defaultdict
from fractions import Fraction
from statistics import fmean

from rng_twin import pcg32, start_of


def tree(rows):
    """Apps, each a list of scenarios, each a dict from levels to scores; all sorted."""
    apps = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for app, scenario, levels, score in sorted(rows):
        apps[app][scenario][levels].append(score)
    return [list(scenarios.values()) for scenarios in apps.values()]


def product_axes(scenario):
    """Each axis's levels if two or more vary and all their combinations were run."""
    axes = [sorted(set(levels)) for levels in zip(*scenario, strict=True)]
    crossed = sum(len(axis) > 1 for axis in axes) > 1
    return axes if crossed and math.prod(map(len, axes)) == len(scenario) else None


def copy_law(scenario, levels):
    """The exact distribution of the mean of a copy that resamples whole configurations."""

    def law(scores):
        n, rate = len(scores), Fraction(int(sum(scores)), len(scores))
        if "rollout" not in levels:
            return {rate: 1}
        return {
            Fraction(k, n): math.comb(n, k) * rate**k * (1 - rate) ** (n - k) for k in range(n + 1)
        }

    laws = [law(scores) for scores in scenario.values()]
    total = {0: 1}
    for own in laws:
        pool = laws if "configuration" in levels else [own]
        grown = Counter()
        for (before, weight), drawn in itertools.product(total.items(), pool):
            for mean, chance in drawn.items():
                grown[before + mean / len(laws)] += Fraction(weight * chance, len(pool))
        total = grown
    return total


def choose(items, bits):
    return items[next(bits) * len(items) >> 32]


def rollout_mean(scores, bits):
    n = len(scores)
    if n == 1 or n > 5:
        return fmean(choose(scores, bits) for _ in scores) if n > 1 else scores[0]
    digits = next(bits) * n**n >> 32
    return fmean(scores[digits // n**place % n] for place in range(n))


def copy_mean(scenario, levels, bits):
    cells, axes = list(scenario), product_axes(scenario)
    if "configuration" in levels and axes:
        drawn = [[choose(a, bits) for _ in a][::-1] if len(a) > 1 else a for a in axes]
        cells = [cell[::-1] for cell in itertools.product(*drawn[::-1])]
    elif "configuration" in levels:
        cells = (choose(list(scenario), bits) for _ in scenario)
    mean = (lambda scores: rollout_mean(scores, bits)) if "rollout" in levels else fmean
    return fmean(mean(scenario[cell]) for cell in cells)


def draws(rows, levels, resamples, seed):
    binary = all(row[-1] in (0, 1) for row in rows)

    def sampler(scenario):
        steps = len(scenario) * math.lcm(*map(len, scenario.values()))
        if not binary or product_axes(scenario) or steps > 255:
            return lambda bits: copy_mean(scenario, levels, bits)
        means, chances = zip(*sorted(copy_law(scenario, levels).items()), strict=True)
        limits = [round(below * 2**31) for below in itertools.accumulate(chances)]

        def look_up(bits):
            draw = next(bits) >> 1
            return means[sum(limit <= draw for limit in limits)]

        return look_up

    def app_mean(samplers, app, b):
        picks = pcg32(start_of(seed, "bootstrap.scenarios", app, b))
        bits = pcg32(start_of(seed, "bootstrap.copies", app, b))
        if "scenario" in levels:
            samplers = [choose(samplers, picks) for _ in samplers]
        return fmean(sample(bits) for sample in samplers)

    apps = [[sampler(scenario) for scenario in app] for app in tree(rows)]
    return [[app_mean(app, index, b) for b in range(resamples)] for index, app in enumerate(apps)]
