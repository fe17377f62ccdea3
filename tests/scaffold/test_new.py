from pathlib import Path

import pytest
from studykit import trajsim


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_new_study_goes_through_untouched():
    for command in "new mine", "run mine --strict", "register mine", "freeze mine", "verify":
        assert trajsim(*command.split()).code == 0, command
    assert "eol=lf" in Path(".gitattributes").read_text()


@pytest.mark.slow
def test_a_copy_of_a_bundled_study_has_its_numbers():
    assert trajsim("new", "mine", "--from", "mypcbench").code == 0
    trajsim("register", "mine")
    mine, bundled = (trajsim("run", name, "--json").json for name in ("mine", "mypcbench"))
    assert bundled["fingerprint"] == bundled["frozen_fingerprint"]
    assert mine["paper"] == bundled["paper"]
    assert [c["verdict"] for c in mine["claims"]] == [c["verdict"] for c in bundled["claims"]]


def test_nothing_is_overwritten():
    Path("experiments").mkdir()
    for path in ".gitattributes", "experiments/taken.py":
        Path(path).write_text("mine")
    assert trajsim("new", "taken").code == trajsim("new", "../out").code == 2
    assert not Path("prereg").exists()
    assert trajsim("new", "mypcbench").code == 2
    assert "eol=lf` to .gitattributes" in trajsim("new", "other").err
    assert Path(".gitattributes").read_text() == Path("experiments/taken.py").read_text() == "mine"
