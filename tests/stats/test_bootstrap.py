import itertools
import math
import random

import bootstrap_twin as twin
import numpy as np
import pytest

from sim import InputError
from sim.stats import bootstrap, bootstrap_draws, cluster_t, nest

LEVELS = ("scenario", "configuration", "rollout")
SUBSETS = [subset for size in (1, 2, 3) for subset in itertools.combinations(LEVELS, size)]


def ragged_rows(scores):
    """Full products, a product with a hole, single configurations, and 1 to 17 rollouts."""
    rng = random.Random(1)
    grid = list(itertools.product(range(2), range(1), range(3)))
    designs = [grid, grid[:-1], grid[:1], grid[:3], grid[1:5]]
    return [
        (f"app{app}", f"task{task}", cell, rng.choice(scores))
        for app, sizes in enumerate([[3], [1, 2, 4], [1, 7, 17]])
        for task, cells in enumerate(designs[: 3 + app])
        for cell in cells
        for _ in range(rng.choice(sizes))
    ]


def nested(rows):
    app, scenario, cells, score = zip(*rows, strict=True)
    return nest(score, scenario, app=app, axes=dict(enumerate(zip(*cells, strict=True))))


@pytest.mark.parametrize("scores", [(0, 1), (0, 0.3, 0.45, 1)])
@pytest.mark.parametrize("levels", SUBSETS)
def test_kernel_matches_its_twin_draw_for_draw(levels, scores):
    rows = ragged_rows(scores)
    found = bootstrap_draws(nested(rows), levels=levels, resamples=100, seed=9)
    np.testing.assert_allclose(found, twin.draws(rows, levels, 100, 9), atol=1e-12)


@pytest.mark.parametrize("scale", [1, 0.5], ids=["tabulated", "draw by draw"])
def test_variance_is_the_sum_over_levels(scale):
    scenarios = [[[0, 0, 1], [1, 1]], [[0, 1], [0, 0, 0, 0], [1]], [[1, 1, 0]]]
    rows = [
        ("app", task, (cell,), score * scale)
        for task, scenario in enumerate(scenarios)
        for cell, scores in enumerate(scenario)
        for score in scores
    ]
    means = [[np.mean(scores) for scores in scenario] for scenario in scenarios]
    within = [
        (np.var(own) + np.mean([np.var(scores) / len(scores) for scores in scenario])) / len(own)
        for own, scenario in zip(means, scenarios, strict=True)
    ]
    variance = (np.var([np.mean(own) for own in means]) + np.mean(within)) / 3
    draws = bootstrap_draws(nested(rows), resamples=100_000)[0] / scale
    assert draws.var() == pytest.approx(variance, rel=4 * math.sqrt(2 / len(draws)))
    centre = np.mean([np.mean(own) for own in means])
    assert draws.mean() == pytest.approx(centre, abs=4 * math.sqrt(variance / len(draws)))


def test_a_full_product_is_resampled_by_axis():
    # Only the first axis matters, so its two levels are the only units: variance 1/8, not 1/80.
    episodes = nested([("a", "t", cell, cell[0]) for cell in itertools.product((0, 1), range(10))])
    found = bootstrap(episodes, levels="configuration", resamples=20_000)
    assert found.method == "bootstrap of configurations by axis"
    assert found.se**2 == pytest.approx(1 / 8, rel=4 / math.sqrt(20_000))


def test_an_unobserved_cell_is_never_filled_in():
    cells = [(0, 0), (0, 1), (1, 0)]
    episodes = nested([("a", task, cell, 1) for task in "xy" for cell in cells])
    assert (bootstrap_draws(episodes) == 1).all()
    assert "whole configurations" in bootstrap(episodes).method


def test_it_says_which_branch_ran_and_what_it_estimates():
    episodes = nested(ragged_rows((0, 1)))
    assert "by axis in 3 of 12 scenarios" in bootstrap(episodes).method
    assert bootstrap(episodes).estimand == cluster_t(episodes).estimand
    assert bootstrap(episodes).estimate == cluster_t(episodes).estimate
    assert "exactly these scenarios" in bootstrap(episodes, levels=LEVELS[1:]).estimand


@pytest.mark.parametrize("scores", [(0, 1), (0, 0.1, 0.7)])
def test_only_the_seed_changes_the_result(scores):
    rows = ragged_rows(scores)
    shuffled = random.Random(2).sample(rows, len(rows))
    assert bootstrap(nested(shuffled)) == bootstrap(nested(rows)) != bootstrap(nested(rows), seed=1)


@pytest.mark.parametrize(
    ("episodes", "reason"),
    [
        (nest([0] * 30, range(30)), "the same rate"),
        (nest([0, 1, 1, 0], [1, 2, 3, 3], app=list("aabb")), "only one task in app 'b'"),
    ],
)
def test_it_refuses_where_it_would_mislead(episodes, reason):
    found = bootstrap(episodes)
    assert math.isnan(found.low) and math.isnan(found.high) and reason in found.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levels": ["scenarios"]}, "Did you mean 'scenario'"),
        ({"levels": []}, "levels is empty"),
        ({"resamples": 10**9}, "resamples = 1000000000"),
        ({"seed": -1}, "seed = -1"),
        ({"confidence": 95}, "such as 0.95"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        bootstrap(nest([0, 1], [1, 2]), **options)
