"""Every change to a registered study is refused, or shows in its report and in verify."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from studykit import EXPERIMENT, PLAN, contents, edit, make_frozen_study, make_study, trajsim

import sim
from sim.freezing.stored import frozen_result
from sim.studies.plan import Claim
from sim.studies.verdicts import claim_verdict, summarise

PLAN_FILE, SOURCE = Path("prereg/coins.toml"), Path("experiments/coins.py")
RECORD, OUTPUTS = Path("prereg/coins.registration.json"), Path("outputs/coins")
REPORT = OUTPUTS / "report.md"
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def draft(tmp_path, monkeypatch):
    monkeypatch.chdir(make_study(tmp_path))


@pytest.fixture
def frozen():
    make_frozen_study(Path())


def check(study="coins"):
    (found,) = sim.verify(study)
    return found


def refused(*command):
    done = trajsim(*command)
    assert done.code == 2, done.out
    return done.err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["experiments/helper.py", "data/shift.txt"])
def test_an_edit_of_a_module_or_of_data_takes_an_amendment(name):
    Path("data").mkdir()
    Path("data/shift.txt").write_text("0.0\n")
    Path("experiments/helper.py").write_text("SHIFT = 0.0\n")
    shifted = ".mean() + helper.SHIFT + np.loadtxt('data/shift.txt')}"
    SOURCE.write_text("import helper\n" + EXPERIMENT.replace(".mean()}", shifted))
    sim.register("coins")
    assert list(json.loads(RECORD.read_text())["files"]) == [
        "data/shift.txt",
        "experiments/helper.py",
    ]

    edit(Path(name), "0.0", "0.3")
    assert f"{name} changed" in refused("freeze", "coins")
    assert sim.freeze("coins", reason="A better shift").result["heads"].mean > 0.75
    assert f"{name} changed" in REPORT.read_text()
    assert check().ok and "A better shift" in trajsim("verify").out

    Path(name).write_bytes(Path(name).read_bytes().replace(b"\n", b"\r\n"))
    assert check().ok and len(check().notes) == 1
    edit(Path(name), "0.3", "0.1")
    assert check().cause == "different computation" and name in check().notes[-1]


@pytest.mark.slow
def test_caches_are_not_the_users_files(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(Path("compiled").absolute()))
    monkeypatch.setenv("MPLCONFIGDIR", str(Path("fonts").absolute()))
    Path("fonts").mkdir()
    Path("fonts/matplotlibrc").write_text("font.size: 9\n")
    edit(SOURCE, "    draws =", "    import matplotlib\n    sim.uniforms(1, 'a', 1)\n    draws =")
    for _ in range(2):  # the second time, the kernel comes from the cache
        sim.register("coins")
        assert json.loads(RECORD.read_text())["files"] == {}
        RECORD.unlink()


@pytest.mark.slow
def test_files_that_a_trial_cannot_see_are_declared_or_found_at_the_freeze():
    for name in "declared.h5", "late.txt", "prereg/coins.posterior.csv":
        Path(name).write_text("1")
    late = f"    if run.seed == {sim.core.rng.derive(3, 17)}:\n        open('late.txt').close()\n"
    edit(SOURCE, "    draws =", f"{late}    draws =")
    edit(SOURCE, "import sim\n", "import sim\nTRAJSIM_FILES = ['declared.h5']\n")
    sim.register("coins")
    files = json.loads(RECORD.read_text())["files"]
    assert list(files) == ["declared.h5", "prereg/coins.posterior.csv"]
    assert "late.txt was added" in refused("freeze", "coins")


def test_two_studies_each_get_their_own_module_of_one_name():
    means = []
    for root, shift in (Path("a"), 1), (Path("b"), 2), (Path("b"), 3):
        make_study(
            root,
            experiment="import helper\n" + EXPERIMENT.replace(".mean()}", ".mean() + helper.X}"),
        )
        (root / "experiments/helper.py").write_text(f"X = {shift}")
        means.append(int(sim.run("coins", root=root)["heads"].mean))
    assert means == [1, 2, 3]


@pytest.mark.slow
def test_a_lost_registration_takes_a_reason_and_keeps_the_amendments(frozen):
    edit(SOURCE, ".mean()}", ".mean() + 0.1}")
    sim.freeze("coins", reason="First")
    RECORD.unlink()
    assert "is missing" in refused("register", "coins")
    sim.register("coins", reason="Lost")
    assert not check().ok
    sim.freeze("coins")
    assert [note.rpartition(" ")[2] for note in check().notes] == ["First", "Lost"]
    assert "their verdict on C1: pass" in REPORT.read_text()


def test_deleted_outputs_fail_verify(frozen):
    shutil.rmtree(OUTPUTS)
    done = trajsim("verify")
    assert done.code == 1 and "was frozen, and is gone" in done.out


@pytest.mark.slow
def test_deleting_the_outputs_does_not_hide_the_old_verdict(frozen):
    shutil.rmtree(OUTPUTS)
    edit(PLAN_FILE, "threshold = 0.4", "threshold = 0.6")
    sim.register("coins", reason="Stricter")
    assert 'verdict.C1: "pass" → "fail"' in refused("freeze", "coins")
    sim.freeze("coins", reason="It fails")
    assert "earlier outputs were deleted" in REPORT.read_text()


@pytest.mark.slow
def test_an_amendment_after_the_freeze_fails_verify_and_cannot_be_taken_back(frozen):
    original = RECORD.read_text()
    edit(SOURCE, "import sim\n", "import sim  # a comment\n")
    assert check().ok and "experiments/coins.py changed" in trajsim("verify").out
    sim.register("coins", reason="A comment")
    assert check().cause == "changed registration"
    sim.freeze("coins")
    assert check().ok and "A comment" in REPORT.read_text()

    RECORD.write_text(original)
    SOURCE.write_text(EXPERIMENT)
    assert check().cause == "changed registration"
    assert "does not continue" in refused("freeze", "coins", "--reason", "Undone")


@pytest.mark.parametrize(
    ("old", "new"), [('"kept": 1.0', '"kept": 0.5'), ('"format": 3', '"format": 1')]
)
def test_an_edited_registration_is_refused(frozen, old, new):
    edit(RECORD, old, new)
    assert (trajsim("verify").code, check().cause) == (1, "edited registration")
    for verb in "run", "register", "freeze":
        assert "was edited" in refused(verb, "coins")


def test_a_registration_may_be_saved_with_other_spacing_and_line_ends(frozen):
    spaced = json.dumps(json.loads(RECORD.read_text()), indent=4)
    RECORD.write_bytes(b"\xef\xbb\xbf" + spaced.replace("\n", "\r\n").encode())
    REPORT.write_bytes(REPORT.read_bytes().replace(b"\n", b"\r\n"))
    assert check().ok


def test_an_edited_report_fails_and_a_later_releases_wording_does_not(frozen, monkeypatch):
    monkeypatch.setattr("sim.studies.report.blocks", lambda *given: ["Other words."])
    assert check().ok and "report.md and 2 figure files are as they were frozen" in check().checked
    edit(REPORT, "pass", "fail")
    assert check().cause == "edited report"
    REPORT.unlink()
    assert check().cause == "edited report"


@pytest.mark.parametrize("synonym", ["fair.perfect", "fair.pass^1"])
def test_a_synonym_does_not_make_a_tuning_target_held_out(synonym):
    edit(PLAN_FILE, "format = 1", "format = 3")
    edit(PLAN_FILE, 'role = "structural"', 'role = "held-out"')
    edit(PLAN_FILE, '{ measurement = "heads"', f'{{ measurement = "{synonym}"')
    edit(PLAN_FILE, 'measurement = "heads"', 'measurement = "fair.success"')
    assert f"{synonym} is a tuning target" in refused("register", "coins")


def test_a_format_1_plan_whose_held_out_claim_tests_a_target_registers_with_a_warning():
    edit(PLAN_FILE, 'role = "structural"', 'role = "held-out"')
    done = trajsim("register", "coins", "--json")
    assert (done.code, done.json["status"]) == (0, "registered")
    assert "C1 is labelled held-out" in done.err and len(done.json["warnings"]) == 1


@pytest.mark.parametrize("plan_format", [2, 3])
def test_a_held_out_claim_may_not_test_a_tuning_target(plan_format):
    edit(PLAN_FILE, "format = 1", f"format = {plan_format}")
    edit(PLAN_FILE, 'role = "structural"', 'role = "held-out"')
    assert "C1 is labelled held-out, but heads is a tuning target" in refused("register", "coins")
    assert "labelled held-out" in trajsim("run", "coins").out
    edit(PLAN_FILE, 'source = "Invented"', 'source = "Invented"\nheld_out = true')
    assert "labelled held-out" not in trajsim("run", "coins").out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("top", "draw"),
    [
        ("SHIFT = np.random.default_rng().random()", "SHIFT"),
        ("SHARED = np.random.default_rng(1)", "SHARED.random()"),
        ("", "(np.random.seed(run.seed % 2**32) or np.random.random())"),
        ("", "hash('text') % 1000"),
    ],
)
def test_freeze_refuses_what_would_not_verify(top, draw):
    SOURCE.write_text(f"{EXPERIMENT.replace('.mean()}', f'.mean() + {draw}}}')}\n{top}\n")
    sim.register("coins")
    assert "run.seed" in refused("freeze", "coins", "--threads", 1) and not OUTPUTS.exists()


@pytest.mark.parametrize("count", [5, 20, 100])
@pytest.mark.parametrize("truth", [0.8, 0.95, 0.985])
def test_a_false_claim_on_a_0_or_1_measurement_rarely_passes(count, truth):
    condition = {"measurement": "x", "comparison": ">=", "threshold": truth + 0.005}
    claim = Claim(id="C", text="t", role="fitted", conditions=[condition])
    passing = [
        ones
        for ones in range(count + 1)
        if claim_verdict(claim, {"x": 1.0 * (np.arange(count) < ones)}, 2) == "pass"
    ]
    assert stats.binom.pmf(passing, count, truth).sum() <= 0.005


@pytest.mark.parametrize("ones", [0, 7, 20])
def test_the_interval_of_a_0_or_1_measurement_is_scipys(ones):
    summary = summarise(1.0 * (np.arange(20) < ones), 2)
    assert (summary.low, summary.high) == pytest.approx(
        stats.binomtest(ones, 20).proportion_ci(0.99)
    )
    assert summary.se > 0


@pytest.mark.parametrize(
    ("value", "verdict"), [(1, "inconclusive"), (100, "inconclusive"), (0.5, "pass")]
)
def test_identical_replicates_prove_little_unless_they_are_computed(value, verdict):
    plan = PLAN.replace("threshold = 0.4", f"threshold = {0.99 * value}")
    experiment = EXPERIMENT.replace(
        'return {"heads":', f'return {{"heads": {value} * (coin.heads > 0), "x":'
    )
    make_study(Path(), plan, experiment)
    data = sim.run("coins").to_dict()
    assert data["claims"][0]["verdict"] == verdict and data["controls"][0]["worked"]


def test_the_frozen_result_is_the_computed_one(frozen):
    read, computed = frozen_result("coins"), sim.run("coins")
    assert read.files == computed.files and read.document() == computed.document()
    edit(OUTPUTS / "results.json", '"pass"', '"fail"')
    with pytest.raises(sim.InputError, match="trajsim verify coins"):
        frozen_result("coins")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("kept = 2026-01-01", "families.fair.kept = 2026-01-01"),
        ("kept = " + "[" * 5000 + "]" * 5000, "nested"),
        ("a." * 2000 + "b = 1", "nested"),
    ],
    ids=["date", "arrays", "tables"],
)
def test_a_date_or_endless_nesting_is_named(line, words):
    edit(PLAN_FILE, "[families.fair]", f"[families.fair]\n{line}")
    for verb in "run", "register":
        assert words in refused(verb, "coins")


@pytest.fixture
def format_1():
    shutil.copytree(STORED / "release/small", ".", dirs_exist_ok=True)


def test_format_1_fails_on_an_edited_verdict(format_1):
    assert check().ok
    edit(REPORT, "| C1 | pass |", "| C1 | fail |")
    assert check().changes == ["C1: pass in the frozen data, fail in the report"]


def test_format_1_still_verifies_but_shows_what_it_can(format_1):
    edit(RECORD, '"heads": 0.5,\n      "kept": 1.0', '"heads": 0.5,\n      "kept": 0.9')
    assert check().ok and "pinned defaults seem to have been edited" in check().notes[0]
    edit(SOURCE, "def measure", "# A comment\ndef measure")
    assert check().ok and "experiments/coins.py changed" in check().notes[0]
    sim.register("coins", reason="A comment")
    assert check().ok and "does not show the registration's amendments" in check().notes[1]


@pytest.mark.slow
def test_format_1_stays_as_it_is_until_it_is_moved_up(format_1):
    before = RECORD.read_bytes(), check().fingerprint
    assert sim.freeze("coins").status == "unchanged"
    assert (RECORD.read_bytes(), check().fingerprint) == before

    measurements = frozen_result("coins").measurements
    sim.register("coins", upgrade=True)
    result = sim.freeze("coins", reason="Exact intervals").result
    assert result.holds and result.measurements.equals(measurements)
    assert json.loads(contents(OUTPUTS)["results.json"])["format"] == 3 and check().ok


@pytest.mark.slow
def test_format_2_stays_as_it_is_through_an_amendment_and_a_new_fit():
    shutil.copytree(STORED / "release2/studies", ".", dirs_exist_ok=True)
    record = Path("prereg/tau.registration.json")
    edit(Path("prereg/tau.toml"), "seed = 1", "seed = 2")
    assert sim.register("tau", reason="Another seed").status == "amended"
    assert trajsim("tune", "tau", "--adopt", "--reason", "Again").code == 0
    assert json.loads(record.read_text())["format"] == 2
    assert "the registration's format: 2 → 3" in sim.register("tau", upgrade=True).changes
