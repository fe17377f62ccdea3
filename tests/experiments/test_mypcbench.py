"""The main study, and the determinism that its fingerprint rests on."""

import hashlib
import shutil
from pathlib import Path

import pandas as pd
import pytest
from studykit import EXPERIMENT, edit, make_study, python, trajsim

import sim
from sim.worlds.rubric import Rubric

ROOT = Path(__file__).parents[2]
COMMITTED = hashlib.sha256((ROOT / "outputs/mypcbench/SHA256SUMS").read_bytes()).hexdigest()


@pytest.mark.parametrize("threads", [1, 2])
def test_the_fingerprint_is_the_committed_one(threads):
    done = trajsim("run", "mypcbench", "--threads", threads, "--json", "--strict")
    assert (done.code, done.json["fingerprint"], done.json["exploratory"]) == (0, COMMITTED, False)
    assert [claim["id"] for claim in done.json["claims"]] == ["P0", "P1", "P2", "P3", "P4", "K1"]


@pytest.mark.slow
def test_the_fingerprint_is_the_same_without_vector_instructions(tmp_path):
    done = python("-m", "sim", "run", "mypcbench", cwd=tmp_path, NUMBA_CPU_NAME="generic")
    assert COMMITTED in done.out and "matches the frozen outputs" in done.out
    assert max(map(len, done.out.splitlines())) <= 80


def test_replicate_99_alone_is_replicate_99_of_a_full_run():
    alone = pd.Series(sim.replicate("mypcbench", 99), name=99)
    pd.testing.assert_series_equal(alone, sim.run("mypcbench").replicates.loc[99], check_exact=True)


@pytest.mark.slow
def test_an_edited_generator_is_seen_through_a_warm_cache(tmp_path):
    shutil.copytree(ROOT / "sim", tmp_path / "sim", ignore=shutil.ignore_patterns("__pycache__"))
    # A cached kernel in one file, and a user's own in another, both use the generator's helpers.
    (tmp_path / "sim/core/probe.py").write_text(
        "import numpy as np\nfrom sim.core.jit import kernel\nfrom sim.core.rng import next_bits\n"
        "@kernel\ndef draw(seed):\n    return next_bits(next_bits(np.uint64(seed))[0])[1] / 2**32\n"
    )
    extra = (
        "import numba\nfrom sim.core.probe import draw, next_bits\n"
        "own = numba.njit(cache=True)(lambda s: next_bits(next_bits(np.uint64(s))[0])[1] / 2**32)\n"
    )
    measured = 'return {"ours": draw(run.seed % 2**62), "own": own(run.seed % 2**62), "'
    make_study(tmp_path, experiment=EXPERIMENT.replace('return {"', measured) + extra)
    warm = "import sim; sim.register('coins'); print(sim.freeze('coins').result['ours'].mean)"
    frozen_mean = python("-c", warm, cwd=tmp_path).out
    assert list((tmp_path / "sim/core/__pycache__").glob("probe.*.nbi"))

    edit(tmp_path / "sim/core/rng.py", "6364136223846793005", "6364136223846793013")
    rerun = python("-c", "import sim; print(sim.run('coins')['ours'].mean)", cwd=tmp_path).out
    assert float(rerun) != float(frozen_mean)
    done = python("-m", "sim", "verify", cwd=tmp_path)
    assert done.code == 1 and "different computation" in done.out
    assert "ours.mean" in done.out and "own.mean" in done.out


@pytest.mark.slow
def test_a_stored_study_verifies_even_when_a_default_changes(monkeypatch):
    root = ROOT / "tests/stored/format1"
    monkeypatch.setattr(Rubric.model_fields["shortcut"], "default", 0.9)
    Rubric.model_rebuild(force=True)
    try:
        assert Rubric().shortcut == 0.9
        assert [check.cause for check in sim.verify(root=root)] == [None]
    finally:
        monkeypatch.undo()
        Rubric.model_rebuild(force=True)


def test_simulate_streams_the_rows_that_it_summarises(tmp_path):
    path = tmp_path / "rows.csv"
    done = trajsim("simulate", "rubric", "-n", 70_000, "--seed", 4, "--out", path, "--json")
    rows = pd.read_csv(path)
    assert rows.task.tolist() == list(range(70_000))
    assert done.json["summary"]["perfect"] == rows.perfect.mean()
    assert dict(sim.world("rubric")) == dict(
        sim.run("mypcbench", set={"replicates": 2}).families["claude"]
    )


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "sim", "--help")
    assert "verify" in done.out
    assert not {"numpy", "numba", "pandas"} & {line.split()[-1] for line in done.err.splitlines()}
