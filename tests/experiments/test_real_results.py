"""The studies `leaderboards` and `horizon`, and the figures of docs/trust.md."""

import itertools
import json
import math
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import real_counts
from scipy import optimize, stats
from studykit import public_data

import sim
from sim.freezing.stored import frozen_result
from sim.studies.study import load

ROOT = Path(__file__).parents[2]
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


@pytest.fixture(scope="module")
def boards():
    return load("leaderboards", ROOT).module.boards


@pytest.fixture(scope="module")
def horizon():
    return load("horizon", ROOT).module


def frozen(study):
    return frozen_result(study, ROOT)


def stored(study):
    return json.loads((real_counts.STORED / f"{study}.json").read_text())


def success(log_hazard):
    return np.exp(-np.exp(log_hazard))


@pytest.mark.parametrize("count", [real_counts.leaderboards, real_counts.horizon])
def test_the_stored_counts_come_from_the_data(count):
    assert count(public_data("cyber_horizons.csv.gz").parent) == stored(count.__name__)


@pytest.mark.parametrize("board", ["terminal_bench", "swe_bench"])
def test_no_held_out_agent_has_kin_in_the_fit_half(board):
    counts = stored("leaderboards")[board]
    fit, held_out = ([a["kin"] for a in counts[h]["agents"].values()] for h in ("fit", "held_out"))
    assert not set(fit) & set(held_out)
    assert abs(len(fit) - len(held_out)) <= 1


def test_the_plans_targets_come_from_the_counts(boards, horizon):
    terminal, swe = boards.half("terminal_bench", "fit"), boards.half("swe_bench", "fit")
    real = {
        "pass_all": terminal.of_repeated("always_solved").mean(),
        "pass_any": terminal.of_repeated("ever_solved").mean(),
        "terminal_pairs": terminal.disagreement.mean(),
        "swe_pairs": swe.disagreement.mean(),
        "strong_swe_pairs": swe.disagreement[np.add(*swe.pair_success) > 1.0001].mean(),
        "fall": horizon.lengths.short_fall(horizon.SOLVED)[0],
        "pairs": horizon.SHORT_PAIRS.real[0],
    }
    for study in "leaderboards", "horizon":
        for figure in load(study, ROOT).plan.paper:
            assert figure.value == pytest.approx(real[figure.measurement.split(".")[1]], abs=5e-5)


@pytest.mark.slow
def test_the_real_figures_are_those_that_the_reader_gives(boards):
    rows = pd.read_csv(public_data("terminalbench2_trials.csv.gz"))
    names = list(stored("leaderboards")["terminal_bench"]["held_out"]["agents"])
    read = sim.read(rows[rows.agent.isin(names)])
    agents = boards.half("terminal_bench", "held_out")
    for statistic, key in ("pass^5", "always_solved"), ("pass@5", "ever_solved"):
        expected = read[statistic][names].to_numpy()
        assert agents.of_repeated(key)[0] == pytest.approx(expected, abs=1e-4)
    assert agents.disagreement[0].mean() == pytest.approx(read["disagreement"], abs=1e-5)


def test_the_frozen_error_on_swe_bench_follows_from_the_rows_by_quadrature():
    rows = pd.read_csv(public_data("swebench_verified.csv.gz"))
    names = list(stored("leaderboards")["swe_bench"]["held_out"]["agents"])
    passed = rows.pivot(index="agent", columns="task", values="passed").loc[names].to_numpy()
    result = frozen("leaderboards")
    difficulty = result.families["swe_bench"].task_sd * NODES

    def chances(rate):
        ability = optimize.brentq(lambda a: success(difficulty - a) @ WEIGHTS - rate, -15, 15)
        return success(difficulty - ability)

    misses = [
        abs((a + b - 2 * a * b) @ WEIGHTS - (one != other).mean())
        for (a, one), (b, other) in itertools.combinations(
            [(chances(own.mean()), own) for own in passed], 2
        )
    ]
    found = result["swe_pairs.world_error"]
    assert found.mean == pytest.approx(np.mean(misses), abs=5 * found.se)


def test_the_frozen_error_on_long_tasks_follows_from_the_rows_by_quadrature():
    result = frozen("horizon")
    difficulty = result.families["by_slope"].task_sd * NODES

    def rate(ability, tasks, less=0):
        log_minutes = np.log(tasks.human_minutes.to_numpy())[:, None]
        return (success(log_minutes + difficulty - ability) @ WEIGHTS).mean() - less

    misses = []
    for _, own in pd.read_csv(public_data("cyber_horizons.csv.gz")).groupby("agent"):
        short, long = own[own.human_minutes < 30], own[own.human_minutes >= 30]
        given = (short.passed.sum() + 0.5) / (len(short) + 1)
        ability = optimize.brentq(rate, -15, 15, (short, given))
        misses.append(abs(rate(ability, long) - long.passed.mean()))
    found = result["long.world_error"]
    binning = 0.002  # the study gives each task its bin's length
    assert found.mean == pytest.approx(np.mean(misses), abs=5 * found.se + binning)


def test_a_simulated_ladder_matches_quadrature(boards):
    tasks = 40_000
    world = sim.world("benchmark", set={"task_sd": 2.1, "affinity_sd": 1.2})
    ladder = boards.simulated(world, tasks, seed=1)
    weak, strong = (success(2.1 * NODES[:, None] + 1.2 * NODES - a) for a in (-0.8, 1.3))
    a, b = weak @ WEIGHTS, strong @ WEIGHTS
    rates = np.array([a @ WEIGHTS]), np.array([b @ WEIGHTS])
    close = {"abs": 4 * 0.25 / math.sqrt(tasks)}
    assert ladder.always(rates[1], 5) == pytest.approx(strong**5 @ WEIGHTS @ WEIGHTS, **close)
    assert ladder.ever(rates[0], 4) == pytest.approx(
        1 - (1 - weak) ** 4 @ WEIGHTS @ WEIGHTS, **close
    )
    assert ladder.disagreement(*rates) == pytest.approx((a + b - 2 * a * b) @ WEIGHTS, **close)


def test_a_constant_correlation_is_the_beta_binomial(boards):
    rates, size = np.array([0.1, 0.6]), 1 / 0.4 - 1
    wins = stats.betabinom(5, size * rates, size * (1 - rates))
    assert boards.Correlated(0.4).always(rates, 5) == pytest.approx(wins.pmf(5))
    assert boards.Correlated(0.4).ever(rates, 5) == pytest.approx(wins.sf(0))


@pytest.mark.parametrize("tasks", [1, 8, 25])
def test_the_chance_of_a_swap_matches_enumeration(boards, tasks):
    outcomes = stats.multinomial(tasks, [0.125, 0.075, 0.8])
    exact = sum(
        outcomes.pmf([better, worse, tasks - better - worse]) * (1 if worse > better else 0.5)
        for better in range(tasks + 1)
        for worse in range(better, tasks - better + 1)
    )
    assert boards.swap_chance(np.array([0.05]), np.array([0.2]), tasks) == pytest.approx(exact)


def test_the_portable_log_matches_the_librarys(horizon):
    values = np.geomspace(1e-9, 1e9, 101)
    assert horizon.log(values) == pytest.approx(np.log(values), abs=1e-14)


@pytest.mark.slow
def test_the_logistic_fits_match_statsmodels(horizon):
    from statsmodels.api import GLM, add_constant, families

    lengths = horizon.lengths
    starts, falls = lengths.logistic_fits(lengths.SOLVED)
    doublings = add_constant(-lengths.LOG_MINUTES / math.log(2))
    for place, (solved, tried) in enumerate(zip(lengths.SOLVED[0], lengths.TRIED[0], strict=True)):
        counts = np.array([solved, tried - solved]).T + 0.01
        expected = GLM(counts, doublings, families.Binomial()).fit().params
        assert [starts[0, place], falls[0, place]] == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("agents", "tasks"), [(40, 88), (64, 500)])
def test_a_leads_margin_covers_on_made_up_leaderboards(boards, horizon, agents, tasks):
    """Agents come in fours that share an ability and an affinity for each task."""
    field = {"world": boards.logit_normal(2.4), "naive": boards.Correlated(0)}
    field["rival"] = boards.Correlated(0.4)
    kin, rounds = np.arange(agents) // 4, 300
    first, second = np.triu_indices(agents, 1)
    random = np.random.default_rng(1)
    found = []
    for _ in range(rounds):
        shared = random.normal(0, 1.2, (agents, 1)) + random.normal(0, 0.6, (agents, tasks))
        log_hazard = random.normal(0, 2, tasks) - shared[kin] - random.normal(0, 0.5, (agents, 1))
        passed = random.random((agents, tasks)) < success(log_hazard)

        def by_block(values):
            return np.array([values[..., block::8].sum(axis=-1) for block in range(8)]).T

        counts = {
            "tasks": by_block(np.ones(tasks)),
            "agents": {a: {"kin": kin[a], "solved": by_block(passed[a])} for a in range(agents)},
            "disagreements": by_block(passed[first] != passed[second]),
        }
        half = boards.Half(counts)
        predicted = {name: each.disagreement(*half.pair_success) for name, each in field.items()}
        found.append(horizon.Question(half.disagreement, predicted, half.pair_kin).scores())
    found = pd.DataFrame(found)
    for lead in "lead", "naive_lead":
        covered = (found[lead] - found[lead].mean()).abs() <= found[f"{lead}_margin"]
        assert covered.mean() > 0.95 - 3 * math.sqrt(0.95 * 0.05 / rounds)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "change", "sentences"),
    [
        ("leaderboards", {"task_sd": 0}, ["predicts its real pass^5", "They tie on pass^k"]),
        ("horizon", {"by_agreement.task_sd": 0.5}, ["The test of the mechanism fails"]),
    ],
)
def test_a_finding_goes_when_it_no_longer_holds(study, change, sentences):
    changed = sim.run(study, root=ROOT, set=change | {"tasks": 3000, "replicates": 3})
    before, after = (each._repr_markdown_().replace("\\", "") for each in (frozen(study), changed))
    for sentence in sentences:
        assert sentence in before
        assert sentence not in after


def page_row(start):
    lines = (ROOT / "docs" / "trust.md").read_text().splitlines()
    (row,) = [line for line in lines if line.startswith(f"| {start} |")]
    return [cell.strip().replace("−", "-") for cell in row.split("|")[1:-1]]


def assert_row(start, world, naive, rival, lead, margin, digits=1):
    cells = page_row(start)[2:]
    errors = [f"{100 * error:.1f}" for error in (world, naive, rival)]
    assert [cell.split()[0] for cell in cells[:3]] == errors
    assert cells[3].startswith(f"{100 * lead:+z.{digits}f} ± {100 * margin:.1f}")


@pytest.mark.parametrize(
    ("start", "study", "question"),
    [
        ("pass^5", "leaderboards", "pass_all"),
        ("pass@5", "leaderboards", "pass_any"),
        ("Two agents' disagreement, five trials", "leaderboards", "terminal_pairs"),
        ("Two agents' disagreement, one trial", "leaderboards", "swe_pairs"),
        ("Disagreement in one trial, with `task_skew`", "leaderboards", "skewed_swe"),
        ("Swaps of rank on 50 tasks", "leaderboards", "swaps_50"),
        ("Swaps of rank on 200 tasks", "leaderboards", "swaps_200"),
        ("Disagreement, with another benchmark's spreads", "leaderboards", "carried_to_swe"),
        ("Success on longer tasks", "horizon", "long"),
        ("Longer tasks, with the spread that agreement shows", "horizon", "long_by_agreement"),
    ],
)
def test_the_page_quotes_the_frozen_figures(start, study, question):
    result = frozen(study)
    naive = "swe_pairs" if question == "skewed_swe" else question
    names = [f"{question}.world_error", f"{naive}.naive_error"]
    names += [f"{question}.{key}" for key in ("rival_error", "lead", "lead_margin")]
    assert_row(start, *(result[name].mean for name in names))


@pytest.mark.parametrize(
    ("start", "question"),
    [
        ("A judge's agreement with human labels, for each agent", "agents"),
        ("Success on another benchmark, under another judge", "shallow"),
    ],
)
def test_the_page_quotes_the_study_of_judges(start, question):
    keys = "world_error", "naive_error", "rival_error", "rival_lead", "rival_margin"
    result = frozen("illusion")
    assert_row(start, *(result[f"{question}.{key}"].mean for key in keys))


@pytest.mark.parametrize(
    ("start", "question"),
    [
        ("How far a rerun lands", "distance"),
        ("A judge picks among four", "picked"),
        ("Retries under a cap", "retried"),
        ("Retries, on unopened data", "fresh_retried"),
        ("Steps with retries (%)", "retried_steps"),
        ("Seconds with retries, on unopened data (%)", "fresh_retried_steps"),
        ("A lower budget, from summaries", "lower"),
        ("A higher budget", "higher"),
        ("A higher budget, on unopened data", "fresh_higher"),
        ("The cost of a higher budget (%)", "higher_cost"),
        ("A real change of budget", "changed"),
        ("That change again, after the fact", "later_changed"),
        ("pass@80 from five trials", "pass_any"),
        ("pass^80 from five trials", "pass_all"),
    ],
)
def test_the_page_quotes_the_study_of_interventions(start, question):
    result, keys = frozen("interventions"), ("miss", "naive_miss", "rival_miss", "lead")
    figures = (result[f"{question}.{key}"].mean for key in (*keys, "lead_margin"))
    assert_row(start, *figures, digits=2 if question == "picked" else 1)
    scored = "rerun" if question == "distance" else question
    inside, width = (result[f"{scored}.{key}"].mean for key in ("coverage", "width"))
    assert page_row(start)[6] == f"{inside:.0%} ({100 * width:.0f})"


@pytest.mark.slow
def test_the_page_quotes_the_check_on_devai():
    check = runpy.run_path(ROOT / "benchmarks" / "devai.py")["check"]
    _, summary = check(public_data("devai_requirements.csv").parent)
    for start, figure in ("Perfect tasks", "perfect"), ("Zero-score tasks", "zero_score"):
        rows = summary.xs(figure, level=1)
        assert_row(f"{start}, from the mean score", *rows.error, *rows.loc["beta-binomial"][1:])
