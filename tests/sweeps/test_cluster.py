"""Sweeps on Dask clusters that this test starts on the loopback address."""

import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from studykit import EXPERIMENT, make_study, trajsim

distributed = pytest.importorskip("distributed", reason="the extra `cluster` is not installed")
pytestmark = pytest.mark.slow
GRID = ("sweep", "coins", "--vary", "heads=0:1:3", "--json")


@contextmanager
def cluster(n_workers=1):
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=n_workers,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
    ) as started:
        yield started


def test_the_users_modules_and_data_travel_with_the_work(tmp_path, monkeypatch):
    shifted = EXPERIMENT.replace(".mean()}", ".mean() + helper.X + np.loadtxt('shift.txt')}")
    root = make_study(tmp_path / "mine", experiment=f"import helper\n{shifted}")
    (root / "experiments/helper.py").write_text("X = 0.25")
    (root / "shift.txt").write_text("0.125")
    monkeypatch.chdir(tmp_path)
    with cluster() as started:
        monkeypatch.chdir(root)
        local = trajsim(*GRID).json
        send = distributed.Client.submit

        def hide_the_files_and_send(*arguments, **options):
            shutil.rmtree(root / "experiments")
            (root / "shift.txt").unlink()
            return send(*arguments, **options)

        monkeypatch.setattr(distributed.Client, "submit", hide_the_files_and_send)
        assert trajsim(*GRID, "--scheduler", started.scheduler_address).json == local


def test_a_worker_without_trajsim_is_named(tmp_path):
    make_study(tmp_path)
    with cluster() as started, distributed.Client(started, set_as_default=False) as client:
        client.run(lambda: sys.modules.update({"sim.core.sources": None}))
        done = trajsim(*GRID, "--root", tmp_path, "--scheduler", started.scheduler_address)
    assert done.code == 2 and "A worker lacks this version of trajsim" in done.err


def test_a_scheduler_of_another_version_is_told_from_none(tmp_path):
    with cluster(n_workers=0) as started:
        # As in Dask 2025.1, whose `identity` takes no arguments.
        started.scheduler.handlers["identity"] = dict
        address = started.scheduler_address
        done = trajsim(*GRID, "--root", make_study(Path(tmp_path)), "--scheduler", address)
    assert done.code == 2 and "another version of Dask" in done.err
