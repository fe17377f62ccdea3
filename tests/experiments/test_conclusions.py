"""A bundled study's report states a conclusion only while its numbers support it."""

import pytest

import sim
from sim.output import markdown
from sim.studies.study import BUNDLED

SMALL_SUITES = {"replicates": 3, "suites": 2, "bootstrapped_suites": 1, "resamples": 100}

# For each study: changes, and the conclusions that are false once they are made.
CASES = {
    "mypcbench, nothing clusters": (
        {"replicates": 10, "claude.slip": 0.1, "claude.stress": 0, "pace_sd": 0.5}
        | dict.fromkeys(["correlation", "skip", "stop", "stop_per_app", "abandon", "shortcut"], 0),
        [
            "They are enough",
            "does show clustering",
            "That miss is built in",
            "deficit has a rival explanation",
        ],
    ),
    "mypcbench, a short budget": (
        {"replicates": 10, "budget": 30, "shape": "1x4 8x15"},
        ["change no verdict", "That miss is built in"],
    ),
    "mypcbench_judge, no errors": (
        {"replicates": 5, "false_fail": 0, "false_pass": 0, "strikes": "rubric"},
        [
            "cost perfect more than score",
            "pays the conjunction penalty",
            "can be its judge's",
            "but not its bias",
            "predicts the authors' first perfect rates",
            "consistent with whole tasks being lost",
            "deficit has a rival explanation",
        ],
    ),
    "mypcbench_models, slips alone": (
        {"replicates": 3, "tasks": 4000}
        | dict.fromkeys(["correlation", "skip", "stop", "stop_per_app", "abandon", "shortcut"], 0),
        [
            "better than independent rubrics",
            "meets all 27",
            "meets both the cells and the counts",
            "The curve ties this world",
            "Other parameters fit both tables",
        ],
    ),
    "precipice, nothing varies": (
        SMALL_SUITES
        | {"replay_sensitivity": 0, "false_pass": 0, "false_fail": 0, "gap": 0}
        | {"varied.scenario_sd": 0, "varied.axes": 0},
        [
            "An interval must count",
            "a blind script beats its own agent",
            "A judge's errors can shift the rate",
            "The third model can be told from both",
        ],
    ),
}


def words(report):
    """Up to the registration, whose amendments quote the plan's text."""
    return " ".join(report.partition("## Registration")[0].split())


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_conclusion_goes_when_its_numbers_do(case):
    study, (changes, conclusions) = case.partition(",")[0], CASES[case]
    frozen = words((BUNDLED / "outputs" / study / "report.md").read_text())
    changed = words(markdown.render(sim.run(study, set=changes).document()))
    assert [conclusion for conclusion in conclusions if conclusion not in frozen] == []
    assert [conclusion for conclusion in conclusions if conclusion in changed] == []
