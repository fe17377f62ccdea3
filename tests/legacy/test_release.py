"""Programs written against a release keep working, and the studies that it froze verify."""

import hashlib
import json
import runpy
import shutil

import pytest
from release_surface import RELEASES, describe, flags, run_commands
from studykit import python, trajsim

import sim
from sim.freezing.stored import frozen_result
from sim.studies.study import load
from sim.studies.usage import doubts_about_draws

RELEASE = RELEASES["0.1"]
SURFACES = {
    version: json.loads((folder / "surface.json").read_text())
    for version, folder in RELEASES.items()
}
NAMES = [(version, name) for version, surface in SURFACES.items() for name in surface["names"]]
# Released keywords that now arrive through `**`. A test below passes each of them.
ALIASES = {"sim:plan": {"scenario_variance", "rollout_variance", "max_scenarios", "scenario_cost"}}
STUDIES = ["mypcbench", "mypcbench_judge", "mypcbench_models", "precipice", "webjudge"]


@pytest.mark.parametrize(("version", "name"), NAMES)
def test_a_released_name_takes_what_it_took(version, name):
    then, now = SURFACES[version]["names"][name], describe(name)
    positional = then.get("positional", [])
    assert now.get("positional", [])[: len(positional)] == positional
    assert set(then.get("members", ())) <= set(now.get("members", ()))
    if "keywords" in then:
        lost = set(then["keywords"]) - {*now["keywords"], *now["positional"]}
        assert lost <= ALIASES.get(name, set()) and now["takes_others"] >= then["takes_others"]
        assert set(now["required"]) <= set(then["required"])


@pytest.mark.slow
def test_the_power_analysis_takes_its_released_keywords():
    given = {
        "scenario_variance": 0.1,
        "rollout_variance": 0.1,
        "max_scenarios": 500,
        "scenario_cost": 2,
    }
    assert set(given) == ALIASES["sim:plan"]
    assert sim.plan(width=0.2, **given).to_dict()


@pytest.mark.parametrize("version", RELEASES)
def test_every_released_flag_is_still_there(version):
    now = flags()
    lost = {verb: set(then) - set(now[verb]) for verb, then in SURFACES[version]["flags"].items()}
    assert not any(lost.values()), lost


def test_the_modules_that_the_reference_names_need_no_import_of_their_own():
    program = "import sim; sim.stats.wilson, sim.judges.PerRubric, sim.figures.new_figure"
    assert python("-c", program).code == 0


@pytest.mark.slow
@pytest.mark.parametrize("version", RELEASES)
def test_each_verb_still_gives_its_json_keys_and_its_files(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    now = run_commands(RELEASES[version])
    lost = {verb: set(then) - set(now[verb]) for verb, then in SURFACES[version]["outputs"].items()}
    # `fixed` lists the parameters that a plan does not fit, and a new plan fits task_skew.
    now_fitted = {".fixed.gpt-4o.task_skew", ".fixed.sonnet.task_skew"}
    assert not any(keys - now_fitted for keys in lost.values()), lost


@pytest.mark.slow
@pytest.mark.parametrize("version", RELEASES)
def test_the_released_manuals_python_still_runs(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(RELEASES[version] / "programs/calls.py")


@pytest.fixture
def own_folder(tmp_path):
    return shutil.copytree(RELEASE / "studies", tmp_path / "mine")


@pytest.mark.slow
def test_the_released_studies_verify_as_a_users_own(own_folder):
    done = trajsim("verify", "--root", own_folder, "--json")
    checks = {check["study"]: check for check in done.json["studies"]}
    assert {name: check["cause"] for name, check in checks.items()} == dict.fromkeys(STUDIES)
    for name, check in checks.items():
        sums = (RELEASE / "studies/outputs" / name / "SHA256SUMS").read_bytes()
        assert check["fingerprint"] == hashlib.sha256(sums).hexdigest()
        assert "report.md gives the frozen verdicts" in check["checked"]
        assert not any("edited" in note for note in check["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_a_released_experiment_still_draws_and_discusses_its_results(own_folder, study):
    """Verify runs only `measure`. The other functions use more names."""
    frozen = frozen_result(study, own_folder)
    provenance = json.loads((own_folder / "outputs" / study / "provenance.json").read_text())
    drawn = {f"{picture.name}.svg" for picture in frozen.document().pictures}
    assert drawn == {name for name in provenance["files"] if name.endswith(".svg")}


def test_the_sample_of_format_2_verifies():
    (check,) = sim.verify(root=RELEASE.parent / "format2")
    assert check.ok and "the experiment and 2 files that it uses are as registered" in check.checked


@pytest.mark.slow
def test_the_sample_of_format_3_verifies_and_its_draws_are_fresh(tmp_path):
    own = shutil.copytree(RELEASE.parent / "format3", tmp_path / "mine")
    (check,) = sim.verify(root=own)
    assert check.ok and check.fingerprint.startswith("e2f28356d1d687a8")
    study = load("company", own)
    assert study.registration.format == 3 and doubts_about_draws(study) == []


@pytest.mark.slow
def test_the_studies_of_release_0_2_verify_as_a_users_own_and_their_draws_predict(tmp_path):
    stored = RELEASES["0.2"] / "studies"
    own = shutil.copytree(stored, tmp_path / "mine")
    checks = sim.verify(root=own)
    assert {check.study: check.cause for check in checks} == dict.fromkeys(
        ["levels", "mypcbench", "mypcbench_judge", "tau"]
    )
    for check in checks:
        sums = (stored / "outputs" / check.study / "SHA256SUMS").read_bytes()
        assert check.fingerprint == hashlib.sha256(sums).hexdigest()
    (row,) = sim.predict("tau", "sonnet.pass^8", root=own).predictions.itertuples()
    assert 0.2 < row.low < row.estimate < row.high < 0.36
