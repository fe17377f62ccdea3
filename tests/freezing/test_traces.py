"""Every input of a study leaves a trace: its files, the order of its keys, and its fit."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from paperkit import table
from studykit import EXPERIMENT, PLAN, edit, make_study, trajsim

import sim
from sim.studies.study import load
from sim.studies.usage import doubts_about_draws

PLAN_FILE, SOURCE = Path("prereg/coins.toml"), Path("experiments/coins.py")
RECORD = Path("prereg/coins.registration.json")
STORED = Path(__file__).parents[1] / "stored"

# Each way of reading has a file of its own, and none of them moves a number.
READS = {
    "own.parquet": "sim.read('own.parquet')",
    "own.csv.zst": "sim.read('own.csv.zst')",
    "arrow.parquet": "pq.read_table('arrow.parquet')",
    "parts/a=1/part.parquet": "pd.read_parquet('parts')",
    "mapped.parquet": "pa.memory_map('mapped.parquet').read()",
    "my scores.db": "sqlite3.connect('file:my%20scores.db?mode=ro', uri=True).close()",
}
READING = f"""
import sqlite3
from pathlib import Path
import pandas as pd, pyarrow as pa, pyarrow.parquet as pq

{"; ".join(READS.values())}
pq.write_table(pa.table({{"a": [1]}}), "scratch.parquet")


def discussion(result):
    return Path("notes.md").read_text()


def figures(result):
    return {{"one": sim.figures.new_figure(Path("title.txt").read_text())[0]}}
"""
FILES = [*READS, "notes.md", "title.txt"]
MIXED = PLAN.replace("[families.fair]", "[families.fair]\nmix = { retail = 40, airline = 10 }")
MIXING = EXPERIMENT.replace('name = "coins"', 'name = "coins"\n    mix: dict = {}').replace(
    ".mean()}", ".mean() + next(iter(coin.mix.values())) / 1000}"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_input(name, value):
    path, rows = Path(name), pd.DataFrame({"task": ["x", "y"], "score": [1, value]})
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        rows.to_parquet(path)
    elif path.suffix == ".zst":
        path.write_bytes(pa.compress(rows.to_csv(index=False).encode(), "zstd", asbytes=True))
    elif path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            rows.to_sql("rows", database, if_exists="replace")
    else:
        path.write_text(f"It is {value}")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A frozen study that has every kind of input."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := make_study(tmp_path_factory.mktemp("frozen"), MIXED, MIXING + READING))
        for name in FILES:
            save_input(name, 0)
        registered = trajsim("register", "coins")
        assert registered.code == 0, registered.err
        sim.freeze("coins")
    return root, registered.out


@pytest.fixture
def frozen(original):
    shutil.copytree(original[0], ".", dirs_exist_ok=True)


@pytest.mark.slow
def test_registration_names_what_it_traced_and_says_what_it_cannot(original, frozen):
    assert list(json.loads(RECORD.read_text())["files"]) == sorted(FILES)
    said = " ".join(original[1].split())
    assert all(name in said for name in FILES) and "can't trace those of other compiled" in said


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_a_changed_file_takes_a_reason(frozen, name):
    save_input(name, 1)
    done = trajsim("freeze", "coins")
    assert done.code == 2 and f"{name} changed" in done.err
    assert f"{name} changed" in " ".join(sim.verify("coins")[0].notes)


@pytest.mark.slow
def test_an_export_does_not_pass_off_a_changed_discussion_as_frozen(frozen):
    save_input("notes.md", 1)
    done = trajsim("export", "coins", "--out", "paper")
    assert "notes.md changed" in (done.err if done.code else Path("paper/report.html").read_text())


@pytest.mark.slow
def test_a_studys_last_freeze_is_no_input_of_its_next(tmp_path):
    discussion = "def discussion(result):\n    return result.to_dict()['study']\n"
    make_study(tmp_path, experiment=EXPERIMENT + discussion)
    sim.register("coins", root=tmp_path)
    assert [sim.freeze("coins", root=tmp_path).status for _ in range(2)] == ["frozen", "unchanged"]
    assert load("coins", tmp_path).registration.files == {}


def sort_keys(path):
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))


@pytest.mark.slow
def test_a_registration_saved_with_sorted_keys_is_blamed(frozen):
    sort_keys(RECORD)
    (check,) = sim.verify("coins")
    assert check.cause == "edited registration" and "keys were sorted" in check.message


def test_a_format_2_registration_saved_with_sorted_keys_is_blamed(monkeypatch):
    make_study(Path(), MIXED, MIXING)
    monkeypatch.setattr("sim.freezing.register.NEWEST_FORMAT", 2)
    monkeypatch.setattr("sim.freezing.fresh.files_to_register", lambda study: [])
    monkeypatch.setattr("sim.freezing.freeze._require_repeatable", lambda *given: [])
    sim.register("coins")
    sim.freeze("coins")
    sort_keys(RECORD)
    (check,) = sim.verify("coins")
    assert (
        check.cause == "changed registration" and "order of families.fair.mix" in check.changes[0]
    )


@pytest.mark.slow
def test_only_an_order_that_can_change_a_number_is_a_change_of_plan(frozen):
    edit(PLAN_FILE, "seed = 3\nreplicates = 30", "replicates = 30\nseed = 3")
    (check,) = sim.verify("coins")
    assert check.ok and check.notes == []
    edit(PLAN_FILE, "retail = 40, airline = 10", "airline = 10, retail = 40")
    (check,) = sim.verify("coins")
    assert check.cause == "changed plan"
    assert check.changes == ["the order of families.fair.mix: retail, airline → airline, retail"]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_an_edit_of_any_one_input_fails_verify_or_shows_in_it(frozen, data):
    outputs = [f"outputs/coins/{name}" for name in ("results.json", "SHA256SUMS", "report.md")]
    path = Path(data.draw(st.sampled_from([PLAN_FILE, RECORD, SOURCE, *FILES, *outputs])))
    before = path.read_bytes()
    try:
        if path.as_posix() in READS:
            save_input(path, data.draw(st.floats(0.01, 1)))
        else:
            places = [found.start() for found in re.finditer(rb"[0-8]", before)]
            place = data.draw(st.sampled_from(places))
            path.write_bytes(before[:place] + bytes([before[place] + 1]) + before[place + 1 :])
        done = trajsim("verify", "coins", "--json")
    finally:
        path.write_bytes(before)
    assert done.code in (1, 2) or f"{path.as_posix()} changed" in done.out


@pytest.fixture(scope="module")
def fitted_once(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := tmp_path_factory.mktemp("fitted"))
        sim.new("mine", table=table("model,n,success\na,40,55%\nb,40,37%\n"))
        sim.tune("mine", adopt=True)
    return root


@pytest.fixture
def fitted(fitted_once):
    shutil.copytree(fitted_once, ".", dirs_exist_ok=True)
    return Path("prereg/mine.toml")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (r"ability = \[[^,]+,", "ability = [-3,", "tune.free.ability"),
        (r"\[tune.free\].*", r"\g<0>\nluck_sd = [0, 1]", "tune.free.luck_sd"),
        ("n = 40,", "n = 40, se = 0.2,", "paper.a.success.se"),
        ("same_tasks = true", "same_tasks = false", "same_tasks"),
        ("trials = 1", "trials = 4", "sizes.trials"),
        ("seed = 1", 'seed = 1\nstages = ["per_rubric"]', "a.world"),
    ],
)
def test_draws_are_refused_once_anything_that_they_were_fitted_under_changes(
    fitted, old, new, named
):
    fitted.write_text(re.sub(old, new, fitted.read_text(), count=1))
    for command in "predict mine success", "register mine", "run mine":
        done = trajsim(*command.split())
        assert done.code == 2 and f"{named} has changed since" in done.err


def test_claims_controls_and_sizes_leave_the_draws_fresh(fitted):
    edit(fitted, "seed = 1", "seed = 2")
    edit(fitted, "tasks = 40", "tasks = 400\nmore = 1000")
    held_out = '{ measurement = "a.pass^2", value = 0.4, n = 40, source = "x", held_out = true },'
    edit(fitted, "paper = [", f"paper = [\n{held_out}")
    added = PLAN[PLAN.index("[[claims]]") :].replace("heads = 0", "budget = 5")
    fitted.write_text(fitted.read_text() + added.replace('"heads"', '"a.success@more"'))
    done = trajsim("register", "mine")
    assert (done.code, done.err) == (0, "") and load("mine").posterior.method == 2


@pytest.mark.slow
def test_draws_that_the_users_own_code_gave_are_doubted_once_it_changes():
    make_study(Path(), experiment=f"{EXPERIMENT}\nopen('shift.txt').close()")
    Path("shift.txt").write_text("0")
    sim.tune("coins", free="heads", posterior=True, adopt=True)
    sim.new("copy", source="coins")
    assert doubts_about_draws(load("coins")) == doubts_about_draws(load("copy")) == []
    Path("shift.txt").write_text("1")
    edit(SOURCE, ".mean()}", ".mean() + 0.1}")
    assert "shift.txt changed; the experiment changed" in sim.register("coins").warnings[0]


def test_the_draws_of_release_0_2_stay_usable_and_say_what_can_be_known():
    shutil.copytree(STORED / "release2/studies/prereg", "prereg")
    assert "did not record a figure's se" in doubts_about_draws(load("levels"))[0]
    edit(Path("prereg/levels.toml"), "ability = [-8, 8]", "ability = [-4, 8]")
    done = trajsim("register", "levels", "--reason", "Narrower")
    assert done.code == 0 and "the bounds of alpha.ability have changed" in done.err
