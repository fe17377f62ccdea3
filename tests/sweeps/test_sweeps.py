from pathlib import Path

import pytest
from studykit import EXPERIMENT, contents, edit, make_study, python, trajsim

import sim

GRID = ("sweep", "coins", "--vary", "heads=0:1:6", "--vary", "kept=0.5:1:2")
# While the file `fuse` exists, the first to reach heads = 0.6 removes it and dies.
FUSED = EXPERIMENT.replace(
    "    draws =",
    """    if coin.heads == 0.6 and os.path.exists(FUSE):
        os.remove(FUSE)
        os._exit(9)
    draws =""",
)


@pytest.fixture
def unbroken(tmp_path, monkeypatch):
    fuse = f"import os\nFUSE = {str(tmp_path / 'fuse')!r}\n"
    monkeypatch.chdir(make_study(tmp_path, experiment=fuse + FUSED))
    assert trajsim(*GRID, "--out", "unbroken").code == 0
    return contents(Path("unbroken"))


def test_the_map_follows_the_closed_form_and_a_cell_equals_a_run(tmp_path):
    make_study(tmp_path)
    sweep = sim.sweep("coins", vary={"heads": (0.1, 0.9, 5), "kept": (0.5, 1, 2)}, root=tmp_path)
    table = sweep.table
    assert ((table.verdict == "pass") == (table.heads * table.kept > 0.4)).all()
    alone = sim.run("coins", set={"heads": 0.9, "kept": 1}, root=tmp_path)
    assert table["mean"].iloc[-1] == alone["heads"].mean


def test_listed_values_keep_their_order_and_show_how_often_a_claim_holds(tmp_path):
    flags = "sweep", "coins", "--root", make_study(tmp_path), "--vary", "heads=90%,0.1,0.4"
    rows = trajsim(*flags, "--json").json["rows"]
    assert [row["heads"] for row in rows] == [0.9, 0.1, 0.4]
    assert [row["holds"] for row in rows[:2]] == [1, 0] and 0 < rows[2]["holds"] < 1
    assert "+ 100% − 0%" in " ".join(trajsim(*flags).out.split())
    with pytest.raises(sim.InputError, match="values"):
        sim.sweep("coins", vary={"heads": [0.1, 0.9]}, root=tmp_path)


def test_jitter_finds_the_parameter_that_matters(tmp_path):
    make_study(tmp_path)
    edit(tmp_path / "experiments/coins.py", "< coin.kept", "< 1")
    sweep = sim.sweep("coins", jitter=0.5, samples=200, set={"replicates": 5}, root=tmp_path)
    (claim,) = sweep.claims.to_dict("records")
    assert [driver["parameter"] for driver in claim["drivers"]] == ["fair.heads"]
    # heads is uniform on 0.25 to 0.75, and the claim needs 0.4.
    error = 4 * (0.7 * 0.3 / 200) ** 0.5
    assert claim["pass"] - error < 0.7 < claim["pass"] + claim["inconclusive"] + error
    assert sweep.cells["fair.kept"].max() == 1


def test_a_shared_parameter_is_jittered_and_named_as_one(tmp_path):
    plan = make_study(tmp_path) / "prereg/coins.toml"
    edit(plan, "[families.fair]", "[shared]\nkept = 0.7\n[families.idle]\n[families.fair]")
    sweep = sim.sweep("coins", jitter=0.3, samples=60, set={"replicates": 2}, root=tmp_path)
    assert {d["parameter"] for d in sweep.claims.drivers[0]} == {"shared.kept", "fair.heads"}
    assert (sweep.to_dict()["seed"], sweep.to_dict()["set"]) == (3, {"replicates": 2})


@pytest.mark.slow
def test_a_killed_sweep_resumes_with_the_same_bytes(unbroken):
    Path("fuse").touch()
    assert python("-m", "sim", *GRID, "--threads", 1, "--out", "map").code == 9
    (journal,) = Path("map").iterdir()
    journal.write_text(journal.read_text() + '\n[6, [{"claim": "C')
    assert not trajsim(*GRID, "--seed", 8, "--out", "map").err
    assert "6 cells were already finished" in trajsim(*GRID, "--out", "map").err
    assert contents(Path("map")) == unbroken


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_bytes(unbroken, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="the extra `cluster` is not installed")
    root = Path.cwd()
    (root / "elsewhere").mkdir()
    monkeypatch.chdir(root / "elsewhere")  # so that the workers can't find the study's files
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
    ) as cluster:
        monkeypatch.chdir(root)
        Path("fuse").touch()
        done = trajsim(*GRID, "--scheduler", cluster.scheduler_address, "--out", "map")
        assert done.code == 0 and not Path("fuse").exists()
        assert contents(Path("map")) == unbroken
        edit(Path("experiments/coins.py"), "    draws =", "    1 / (coin.heads - 1)\n    draws =")
        failed = trajsim(*GRID, "--scheduler", cluster.scheduler_address)
        assert failed.code == 2 and "coins.py, line" in failed.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "either --vary"),
        ("--vary heads=0:1", "LOW:HIGH:STEPS"),
        ("--vary heads=0.1,,0.3", "a list such as"),
        ("--vary heads=0.1,10%", "listed twice"),
        ("--vary heads=0.1,high", "heads = 'high'"),
        ("--vary heads=0:2:3", "heads = 2"),
        ("--vary haeds=0:1:3", "Did you mean"),
        ("--vary heads=0:1:1e9", "over the limit"),
        ("--vary heads=1:0:3", "low end"),
        ("--vary heads=0:1:3 --vary fair.heads=0:1:2", "both set fair.heads"),
        ("--jitter 30", "such as 0.3"),
    ],
)
def test_a_bad_sweep_is_refused(tmp_path, flags, words):
    done = trajsim("sweep", "coins", "--root", make_study(tmp_path), *flags.split())
    assert done.code == 2 and words in done.err, done.err
