"""A study's life in a user's folder."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from scipy import stats
from studykit import (
    EXPERIMENT,
    PLAN,
    contents,
    edit,
    make_frozen_study,
    make_study,
    trajsim,
)

import sim

PLAN_FILE, SOURCE = Path("prereg/coins.toml"), Path("experiments/coins.py")
OUTPUTS = Path("outputs/coins")


@pytest.fixture
def draft(tmp_path, monkeypatch):
    monkeypatch.chdir(make_study(tmp_path))


@pytest.fixture
def frozen(draft):
    make_frozen_study(Path())


def cause():
    done = trajsim("verify", "--json")
    (check,) = done.json["studies"]
    assert done.code == (check["cause"] is not None)
    return check["cause"]


def test_a_run_is_exploratory_until_registered_and_writes_nothing(draft):
    def exploratory(*flags):
        return trajsim("run", "coins", "--json", *flags).json["exploratory"]

    assert exploratory()
    assert {path for path in Path().rglob("*") if path.is_file()} == {PLAN_FILE, SOURCE}
    assert "not registered" in trajsim("freeze", "coins").err
    trajsim("register", "coins")
    assert not exploratory()
    assert exploratory("--seed", 3) and exploratory("--set", "heads=0.5")


def test_single_runs_hold_as_often_as_the_binomial_says(draft):
    (claim,) = sim.run("coins", set={"replicates": 2000}).claims.itertuples()
    expected = stats.binom.sf(4, 10, 0.5)
    assert abs(claim.holds_at_paper_size - expected) < 4 * (expected * (1 - expected) / 2000) ** 0.5
    assert (claim.verdict, claim.broken_by) == ("pass", ["never"])


def test_strict_exits_1_on_a_failed_claim_or_a_control_that_breaks_nothing(draft):
    assert trajsim("run", "coins", "--strict").code == 0
    assert trajsim("run", "coins", "--set", "heads=0.1").code == 0
    assert trajsim("run", "coins", "--set", "heads=0.1", "--strict").code == 1
    edit(PLAN_FILE, "heads = 0 }", "heads = 0.9 }")
    done = trajsim("run", "coins", "--strict")
    assert done.code == 1 and "No control breaks C1" in done.out and "not never" in done.out


def test_undefined_measurements_are_counted_and_prints_stay_out_of_the_json(draft):
    edit(
        SOURCE,
        "    return",
        "    if draws[0, 0] < 0.2:\n        return {'heads': print('hi')}\n    return",
    )
    count = trajsim("run", "coins", "--json").json["claims"][0]["conditions"][0]["undefined"]
    assert count == sim.run("coins").replicates.heads.isna().sum() > 0
    assert f"undefined in {count} of 30" in trajsim("run", "coins").out


def test_frozen_files_are_plain_data_under_the_fingerprint(frozen):
    fingerprint = trajsim("run", "coins", "--json").json["fingerprint"]
    assert fingerprint in (OUTPUTS / "report.md").read_text()
    assert cause() is None
    if not shutil.which("sha256sum"):
        pytest.skip("sha256sum is not installed")
    subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=OUTPUTS, check=True)
    assert (
        subprocess.check_output(["sha256sum", OUTPUTS / "SHA256SUMS"])[:64].decode() == fingerprint
    )


def test_comments_line_ends_and_key_order_are_no_change_of_plan(frozen):
    edit(PLAN_FILE, "seed = 3\nreplicates = 30", "replicates = 30 # hello\nseed = 3")
    edit(PLAN_FILE, "heads = 0 }", "heads = 0.0 }")
    for path in PLAN_FILE, SOURCE:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert cause() is None
    assert "changed" not in trajsim("verify").out


@pytest.mark.slow
def test_an_edited_threshold_is_named_and_takes_an_amendment(frozen):
    edit(PLAN_FILE, "threshold = 0.4", "threshold = 0.6")
    assert cause() == "changed plan"
    assert "threshold: 0.4 → 0.6" in trajsim("verify").out
    assert (
        trajsim("freeze", "coins", "--reason", "x").code == trajsim("register", "coins").code == 2
    )
    assert trajsim("register", "coins", "--reason", "A <b>stricter</b> test").code == 0
    assert cause() == "changed plan"
    assert trajsim("freeze", "coins", "--reason", "It fails now").code == 0
    assert cause() is None
    report = (OUTPUTS / "report.md").read_text()
    assert r"A \<b\>stricter" in report and "0.4 → 0.6" in report and "| C1 | fail |" in report


@pytest.mark.parametrize("name", ["results.json", "measurements.csv", "SHA256SUMS"])
def test_edited_converted_and_missing_outputs_are_told_apart(frozen, name):
    path = OUTPUTS / name
    original = path.read_bytes()
    path.write_bytes(original.replace(b"\n", b"\r\n"))
    assert cause() == "changed line ends"
    path.write_bytes(original.replace(b"5", b"6"))
    assert cause() == "edited output"
    path.unlink()
    assert cause() == "edited output"


def test_a_different_computation_shows_what_moved_and_takes_a_reason(frozen):
    (OUTPUTS / "notes.txt").write_text("mine")
    before = contents(OUTPUTS)
    edit(SOURCE, ".mean()}", ".mean() + 0.1}")
    assert cause() == "different computation"
    assert "heads.mean: 0." in trajsim("verify").out
    refused = trajsim("freeze", "coins")
    assert refused.code == 2 and "--reason" in refused.err and contents(OUTPUTS) == before
    assert "heads.mean: 0." in trajsim("freeze", "coins", "--reason", "Corrected").out
    assert cause() is None
    assert "experiments/coins.py changed" in (OUTPUTS / "report.md").read_text()
    assert (OUTPUTS / "notes.txt").read_text() == "mine"
    (amendment,) = json.loads(Path("prereg/coins.registration.json").read_text())["amendments"]
    assert (amendment["of"], amendment["reason"]) == ("results", "Corrected")


def test_registration_pins_defaults_and_the_worlds_version(frozen):
    edit(SOURCE, "probability(1.0,", "probability(0.2,")
    SOURCE.write_text(
        f"{SOURCE.read_text()}\nclass Later(Coins):\n    version = 2\n    new: int = 0\n"
    )
    assert cause() is None
    assert sim.run("coins").families["fair"].version == 1
    edit(PLAN_FILE, '"coins"', '"coins@2"')
    family = sim.run("coins").families["fair"]
    assert (family.version, family.kept) == (2, 0.2)


def test_a_run_may_not_overwrite_frozen_outputs(frozen):
    assert "only `trajsim freeze`" in trajsim("run", "coins", "--out", OUTPUTS).err


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("heads = 0.5", "heads = 7", ["families.fair.heads = 7", "from 0 to 1"]),
        ("heads = 0.5", "heads = nan", ["families.fair.heads = nan"]),
        ("heads = 0.5", "haeds = 0.5", ["haeds", "Did you mean 'heads'"]),
        ("[sizes]", "[shared]\nkept = 3\n[sizes]", ["shared.kept = 3"]),
        ("[sizes]", "[shared]\nkep = 1\n[sizes]", ["Did you mean 'kept'"]),
        ("replicates", "replicats", ["replicats", "Did you mean 'replicates'"]),
        ("threshold = 0.4", "treshold = 0.4", ["claims[C1]", "Did you mean 'threshold'"]),
        ("threshold = 0.4", "threshold = nan", ["threshold = nan"]),
        ('{ measurement = "heads"', '{ measurement = "head"', ["claims[C1]", "mean 'heads'"]),
        ('role = "structural"', 'role = "sure"', ["role = 'sure'", "held-out"]),
        ('breaks = ["C1"]', 'breaks = ["C2"]', ["controls[never]", "'C2'"]),
        ("{ heads = 0 }", "{ tails = 0 }", ["controls[never]", "tails"]),
        ('"coins"', '"rubrik"', ["Did you mean 'rubric'"]),
        ('"coins"', '"coins@3"', ["no version 3"]),
        ("value = 0.7", "value = 70", ["paper[heads]", "fraction"]),
        ("seed = 3", "seed = ", ["not valid TOML", "line 4"]),
        ("seed = 3", "", ["seed is missing"]),
        ("format = 1", "format = 4", ["format = 4", "Upgrade"]),
        ("tasks = 400", "tasks = 4000000000000", ["sizes.tasks"]),
        ("replicates = 30", "replicates = 3000000000", ["replicates = 3000000000"]),
    ],
)
def test_a_bad_plan_is_refused_by_key(tmp_path, old, new, words):
    make_study(tmp_path, PLAN.replace(old, new))
    for verb in "run", "register":
        done = trajsim(verb, "coins", "--root", tmp_path)
        assert (done.code, done.out) == (2, "")
        assert all(word in done.err for word in ["coins.toml", *words]), done.err


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run coin", "Did you mean 'coins'"),
        ("run coins --set heads=7", "fair.heads = 7"),
        ("run coins --set fiar.heads=1", "Did you mean 'fair'"),
        ("run coins --set heads", "PATH=VALUE"),
        ("run coins --set tasks=1e15", "tasks = 1000000000000000"),
        ("run coins --set tasks=1e9 --set replicates=1e6", "over the limit"),
        ("run coins --seed -1", "seed = -1"),
        ("run coins --threads 0", "threads = 0"),
        ("run coins --root nowhere", "no prereg/"),
        ("run coins --out prereg/coins.toml", "coins.toml"),
        ("freeze mypcbench", "read-only"),
        ("verify", "No study here is frozen"),
        ("params rubrik", "Did you mean 'rubric'"),
        ("simulate rubric -n 0", "n = 0"),
        ("simulate rubric -n 1e15", "n = 1000000000000000"),
        ("simulate rubric --set slip=nan", "slip = nan"),
        ("simulate rubric --set slips=0", "Did you mean 'slip'"),
    ],
)
def test_a_bad_command_is_refused(draft, command, words):
    done = trajsim(*command.split())
    assert done.code == 2 and words in done.err, done.err


def test_an_experiments_error_shows_its_line_and_replicate(draft):
    seed = sim.core.rng.derive(3, 17)
    edit(SOURCE, "    return", f"    1 / (run.seed - {seed})\n    return")
    done = trajsim("run", "coins")
    line = EXPERIMENT.count("\n")
    assert done.code == 2 and "Traceback" not in done.err
    assert f"coins.py, line {line}, in replicate 17: ZeroDivisionError" in done.err
    edit(SOURCE, "def measure(run):", "def measure(run)")
    assert f"line {line - 3}, on loading: SyntaxError" in trajsim("run", "coins").err


def test_users_text_stays_text(tmp_path):
    plan = PLAN.replace("Heads come up often.", r"[red]x | <b> $a$ 模型 \u001b[2J")
    make_study(tmp_path, plan, EXPERIMENT.replace('return {"', 'return {"=1+1": 0, "'))
    done = trajsim("run", "coins", "--root", tmp_path, "--out", tmp_path / "out")
    assert r"[red]x | <b> $a$ 模型 \x1b[2J" in done.out
    assert r"\[red\]x \| \<b\> \$a\$ 模型" in (tmp_path / "out/report.md").read_text()
    assert "\n'=1+1," in (tmp_path / "out/measurements.csv").read_text()


def test_list_shows_each_state_and_survives_a_broken_plan(frozen):
    make_study(Path(), name="fresh")
    make_study(Path(), "oops", name="spoilt")
    status = {row["study"]: row["status"] for row in trajsim("list", "--json").json["studies"]}
    expected = {"coins": "frozen", "fresh": "draft", "spoilt": "broken", "mypcbench": "frozen"}
    assert status.items() >= expected.items()
    assert "A head is counted" in trajsim("params", "coins").out
