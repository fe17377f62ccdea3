"""A command that is killed at any write leaves the old study or the new one."""

import errno
import os
import shutil
import stat
import sys
import threading
from pathlib import Path

import pytest
from studykit import edit, make_frozen_study, make_study, python, trajsim

import sim
from sim.output.files import locked, write_text
from sim.output.journal import changing, complete
from sim.output.writer import write_folder
from sim.studies.study import load

PLAN_FILE, SOURCE = Path("prereg/coins.toml"), Path("experiments/coins.py")
JOURNAL, A, B = Path(".journal"), Path("a"), Path("sub/b")
WRITES = ("os.rename", "os.remove", "os.mkdir", "os.chmod")
listeners = []


def before_a_write(event, arguments):
    if listeners and (event in WRITES or (event == "open" and arguments[2] & os.O_CREAT)):
        listener = listeners.pop()  # its own writes are not heard
        listener()
        listeners.append(listener)


sys.addaudithook(before_a_write)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def everything(root=Path()):
    return {p.relative_to(root): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def visible(root=Path()):
    files = everything(root).items()
    return {path: content for path, content in files if path.suffix not in (".draft", ".lock")}


def left_by_kills(command):
    """A copy of the folder before each write of `command`, which is what a kill there leaves."""
    copies = []
    listeners.append(lambda: copies.append(Path(shutil.copytree(".", f"../{len(copies)}"))))
    try:
        command()
    finally:
        listeners.clear()
    return copies


def assert_always_old_or_new(command):
    old = everything()
    copies = left_by_kills(command)
    new, outcomes = everything(), []
    for copy in copies:
        study = load("coins", copy)
        outcomes.append([old, new].index(visible(copy)))
        with changing(study.journal_path):  # as the next command that writes does
            pass
        assert everything(copy) in (old, new)
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1}


@pytest.mark.slow
def test_a_killed_register():
    make_frozen_study(Path())
    edit(PLAN_FILE, "threshold = 0.4", "threshold = 0.3")
    assert_always_old_or_new(lambda: sim.register("coins", reason="Milder"))


@pytest.mark.slow
def test_a_killed_freeze():
    make_frozen_study(Path())
    edit(SOURCE, ".mean()}", ".mean() + 0.1}")
    assert_always_old_or_new(lambda: sim.freeze("coins", reason="Higher"))
    assert sim.verify("coins")[0].ok


@pytest.mark.slow
def test_a_killed_adoption():
    make_frozen_study(Path())
    fit = sim.tune("coins", free="heads", posterior=True)
    assert_always_old_or_new(lambda: fit.adopt("Fitted"))
    study = load("coins")
    assert study.posterior and study.is_registered
    assert "prereg/coins.posterior.json was added" in study.registration.amendments[0].changes


def test_a_killed_new():
    copies = left_by_kills(lambda: sim.new("first"))
    for copy in copies:
        if (copy / "prereg/first.toml").exists():
            assert load("first", copy).source
        else:
            trajsim("new", "first", "--root", copy)
        assert visible(copy) == everything()


@pytest.mark.slow
def test_a_process_that_really_dies_between_two_files_is_completed():
    program = (
        "import os, pathlib, sys; from sim.output.writer import write_folder\n"
        "sys.addaudithook(lambda e, a: e == 'os.rename' and '.b.' in str(a[0]) and os._exit(9))\n"
        "write_folder(pathlib.Path('out'), {'a': '2', 'b': '2'}, 'kind')"
    )
    write_folder(Path("out"), {"a": "1", "b": "1"}, "kind")
    assert python("-c", program).code == 9
    write_folder(Path("out"), {"c": "3"}, "other")
    assert [Path("out", name).read_text() for name in "abc"] == ["2", "2", "3"]


def change(contents):
    with changing(JOURNAL) as changes:
        changes |= contents


def test_files_change_as_one_and_an_edit_after_the_kill_is_kept():
    change({A: "old", Path("gone"): "old"})
    old = everything()
    copies = left_by_kills(lambda: change({A: "new", B: "new", Path("gone"): None}))
    committed = next(copy for copy in copies if (copy / JOURNAL).exists())
    edited = Path(shutil.copytree(committed, "../edited"))
    (edited / A).write_text("Mine")
    for copy in *copies, edited:
        complete(copy / JOURNAL)
    assert all(visible(copy) in (old, {A: b"new", B: b"new"}) for copy in copies)
    assert everything(edited) == {A: b"Mine", B: b"new"}


@pytest.mark.parametrize("write", [lambda: change({A: "1", B: "2"}), lambda: write_text(A, "1")])
def test_each_file_is_synced_before_it_is_swapped_in(write, monkeypatch):
    synced, swapped, replace = set(), [], os.replace

    def swap(draft, path):
        swapped.append((os.stat(draft).st_ino, os.stat(draft).st_size) in synced)  # noqa: PTH116
        replace(draft, path)

    monkeypatch.setattr(os, "fsync", lambda fd: synced.add(os.fstat(fd)[1:7:5]))
    monkeypatch.setattr(os, "replace", swap)
    monkeypatch.delattr(os, "rename")  # on Windows it refuses a file that exists
    write()
    assert swapped and all(swapped)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_writers_still_take_turns(code, monkeypatch):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    waiting = threading.Thread(target=change, args=[{A: "1"}], daemon=True)
    with locked(Path(".journal.lock")):
        waiting.start()
        waiting.join(0.05)
        assert not A.exists()
    waiting.join(30)
    write_text(B, "2")
    assert everything() == {A: b"1", B: b"2"}


def test_adopting_keeps_a_plan_that_is_a_link_and_its_permissions():
    make_study(Path())
    real = PLAN_FILE.rename("../real.toml").absolute()
    real.chmod(0o640)
    PLAN_FILE.symlink_to(real)
    assert trajsim("tune", "coins", "--free", "heads", "--adopt").code == 0
    assert PLAN_FILE.is_symlink() and "heads = 0.5 " not in real.read_text()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_out_does_not_reach_a_plan_through_a_link():
    make_study(Path())
    Path("rows.csv").symlink_to(PLAN_FILE)
    assert "is no .csv file" in trajsim("simulate", "web", "-n", 5, "--out", "rows.csv").err


def test_a_dangling_link_stops_a_write_before_it_starts():
    Path("out").mkdir()
    Path("out/figures").symlink_to("nowhere")
    with pytest.raises(sim.InputError, match="out/figures: this link leads nowhere"):
        write_folder(Path("out"), {"a": "1", "figures/b": "2"}, "kind")
    assert [path.name for path in Path("out").iterdir()] == ["figures"]
