"""What a reviewer reads in the committed reports of the bundled studies."""

import re

import pytest

from sim.studies.study import BUNDLED

STUDIES = sorted(path.parent.name for path in BUNDLED.glob("outputs/*/report.md"))


def report(study):
    return (BUNDLED / "outputs" / study / "report.md").read_text("utf-8")


def opening(study):
    return report(study).partition("**Contents.**")[0]


def section(study, claim):
    return report(study).partition(f"### Claim {claim}:")[2].partition("\n##")[0]


@pytest.mark.parametrize("study", STUDIES)
def test_a_report_says_how_to_check_it_and_has_no_raw_output(study):
    assert f"trajsim verify {study}" in opening(study) and "**Source.**" in opening(study)
    assert not re.search(r"\{[^{}\s]+\}|\(none\) →|\.(se|low|high): |is undecided", report(study))


def test_precipice_says_that_no_prediction_held_and_gives_the_registered_coverages():
    text = opening("precipice")
    assert text.index("(held out of the fit): 0 of 2 pass") < text.index("**Fitted**")
    assert "is 38.0%" in text and "is 77.4%" in text


def test_mypcbench_says_once_that_nothing_is_a_prediction():
    assert len(re.findall("no(ne is a)? prediction", opening("mypcbench"))) == 1


def test_a_constant_has_no_impossible_interval():
    assert "2.92 to 3.08" not in report("mypcbench") and "± 2.0" not in report("precipice")
    assert "| 3 | never varied |" in section("mypcbench", "P1")
    assert ">-5<" not in (BUNDLED / "outputs/precipice/axis_sensitivity.svg").read_text("utf-8")


def test_one_number_is_not_shown_in_two_ways_without_a_reason():
    assert "pass^5: lead over the best rival | 0.0 points" in section("leaderboards", "R0")
    assert "measured twice, on different draws" in report("precipice")


def test_a_frozen_verdict_on_a_lead_says_when_the_data_leave_it_open():
    assert "is 27.1 ± 37.1 points. The verdict stands" in section("illusion", "T3")
    assert "is 0.2 ± 2.8 points (2 standard errors). The" in section("mypcbench_models", "M3")
    assert "± 41.4%. The verdict stands as registered, but the threshold" in section(
        "horizon", "P3"
    )
    for decided in "N", "R2", "M0":
        assert "Met?" in section("leaderboards", decided)
        assert "The verdict stands" not in section("leaderboards", decided)
