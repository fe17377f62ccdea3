"""What keeps a slip from losing files, amendments or a failing check."""

import shutil
from pathlib import Path

import pytest
from studykit import edit, make_frozen_study, make_study, trajsim

import sim

PLAN_FILE, SOURCE = Path("prereg/coins.toml"), Path("experiments/coins.py")


@pytest.fixture(autouse=True)
def two_frozen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_frozen_study(tmp_path)
    for path in PLAN_FILE, SOURCE, Path("prereg/coins.registration.json"):
        shutil.copy(path, path.with_name(path.name.replace("coins", "other")))
    shutil.copytree("outputs/coins", "outputs/other")


@pytest.mark.parametrize("lost", [PLAN_FILE, SOURCE])
def test_a_frozen_study_that_lost_a_file_fails_and_the_rest_are_still_checked(lost):
    lost.unlink()
    done = trajsim("verify", "--json")
    causes = {check["study"]: check["cause"] for check in done.json["studies"]}
    assert (done.code, causes) == (1, {"coins": "broken", "other": None})


def test_verify_names_a_registered_study_that_it_passes_over():
    shutil.rmtree("outputs/coins")
    assert "coins is registered, but has no frozen outputs" in trajsim("verify").err


def test_deleting_the_record_is_no_way_round_an_amendment():
    edit(PLAN_FILE, "threshold = 0.4", "threshold = 0.3")
    Path("prereg/coins.registration.json").unlink()
    assert "frozen from another plan" in trajsim("register", "coins").err


def test_an_amendment_takes_up_a_renamed_parameter_and_a_new_default_of_ones_own_world():
    edit(SOURCE, "kept", "counted")
    assert sim.verify("coins")[0].ok
    edit(SOURCE, "probability(1.0", "probability(0.9")
    sim.register("coins", reason="renamed")
    edit(SOURCE, "probability(0.9", "probability(0.8")
    assert sim.run("coins").families["fair"].counted == 0.9
    assert "counted: 0.9 → 0.8" in " ".join(sim.register("coins", reason="lower").changes)
    assert sim.run("coins").families["fair"].counted == 0.8


def test_a_run_does_not_vouch_for_edited_outputs():
    edit(Path("outputs/coins/results.json"), '"pass"', '"fail"')
    assert "It differs from the frozen outputs" in trajsim("run", "coins").out


def test_a_control_of_a_claim_that_fails_anyway_is_no_evidence():
    assert "C1 fails without a control too" in trajsim("run", "coins", "--set", "heads=0.1").out


@pytest.mark.parametrize(
    "command",
    [
        "simulate web -n 5 --out prereg/coins.toml",
        "simulate web -n 5 --out outputs/coins/measurements.csv",
        "teach --html experiments/coins.py",
        "run coins --out notes",
        "run coins --out notes/report.md",
        "sweep coins --vary heads=0:1:2 --out notes",
        "tune coins --free heads --out project",
        "plan --width 0.5 --scenario-variance 0.2 --out outputs/coins",
    ],
)
def test_out_replaces_nothing_of_the_users(command):
    def everything():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    make_study(Path("project"))
    Path("notes").mkdir()
    Path("notes/report.md").write_text("Mine")
    before, done = everything(), trajsim(*command.split())
    assert done.code == 2 and ("Choose" in done.err or "Give" in done.err)
    assert everything() == before


def test_out_replaces_its_own_earlier_output():
    for command in ["run coins --out a", "tune coins --free heads --out b"] * 2:
        assert trajsim(*command.split()).code == 0
