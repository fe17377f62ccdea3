"""An export that a stranger can check alone, and that shares a manuscript with another."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from studykit import EXPERIMENT, PLAN, edit, make_frozen_study, make_study, python, trajsim

import sim

pytestmark = pytest.mark.slow
READS_DATA = """
from pathlib import Path

ROOT = Path(__file__).parent.parent
SIZE = (ROOT / "rows.csv").read_text().count("1")

def discussion(result):
    return "The note says " + (ROOT / "note.txt").read_text()
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = make_frozen_study(tmp_path_factory.mktemp("studies"))
    plan = PLAN.replace("heads = 0.5", "heads = 0.9").replace('"C1"', '"1"')
    make_study(root, plan, EXPERIMENT + READS_DATA, "private")
    (root / "rows.csv").write_text("secret,1\n")
    (root / "note.txt").write_text("hello")
    sim.register("private", root=root)
    sim.freeze("private", root=root)
    sim.export("coins", root / "sent", root=root)
    return root


@pytest.fixture
def sent(root, tmp_path):
    return Path(shutil.copytree(root / "sent", tmp_path / "sent"))


def commands(folder):
    box = re.search(r'<div class="commands">.*?</div>', (folder / "report.html").read_text(), re.S)
    return [html.unescape(line) for line in re.findall("<code>(.*?)</code>", box[0])]


def check(folder, study="coins"):
    return sim.verify(study, root=folder / "check")[0]


def test_the_printed_commands_verify_the_folder_until_a_number_changes(sent, tmp_path):
    install, verify = commands(sent)
    # The dependencies are this environment's, and trajsim is the export's own.
    target = tmp_path / "installed"
    flags = ["--no-deps", "--no-index", "--no-compile", "--target", target]
    assert python("-m", *install.split(), *flags, cwd=sent).code == 0
    place = {"PYTHONPATH": str(target), "PATH": f"{target / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    assert str(target) in python("-c", "import sim; print(sim.__file__)", cwd=sent, **place).out

    def run():
        options = {"cwd": sent, "env": os.environ | place, "capture_output": True, "text": True}
        return subprocess.run(verify, shell=True, **options)

    done = run()
    fingerprint = re.search("[0-9a-f]{64}", done.stdout)[0]
    assert done.returncode == 0 and fingerprint in (sent / "report.html").read_text()
    edit(sent / "report.html", "over 40%", "over 41%")
    done = run()
    assert done.returncode == 1 and "report.html was edited" in done.stdout


def test_a_changed_digit_in_any_file_fails_the_check(sent):
    assert check(sent).ok
    files = [p for p in sent.rglob("[!.]*") if p.is_file()]
    names = {path.name for path in files}
    assert {"coins.toml", "coins.py", "SHA256SUMS", "_variables.yml", "numbers.tex"} <= names
    for path in files:
        original = path.read_bytes()
        last = list(re.finditer(rb"\d", original))[-1].start()
        digit = b"7" if original[last : last + 1] != b"7" else b"8"
        path.write_bytes(original[:last] + digit + original[last + 1 :])
        assert trajsim("verify", "coins", "--root", sent / "check").code != 0, path
        path.write_bytes(original)


def test_data_are_named_with_their_hashes_and_copied_only_on_request(root, tmp_path):
    done = trajsim("export", "private", "--root", root, "--out", tmp_path)
    digest = json.loads((root / "prereg/private.registration.json").read_text())["files"][
        "rows.csv"
    ]
    assert "--with-data" in done.err and digest in (tmp_path / "report.html").read_text()
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*.csv"))
    failed = check(tmp_path, "private")
    assert (
        failed.cause == "missing data" and f"rows.csv, with the sha256 {digest}" in failed.changes
    )

    shutil.copy(root / "note.txt", tmp_path / "check")
    (tmp_path / "check/rows.csv").write_text("forged,1\n")
    assert check(tmp_path, "private").changes == ["rows.csv was edited"]
    shutil.copy(root / "rows.csv", tmp_path / "check")
    assert check(tmp_path, "private").ok

    other = tmp_path / "other"
    assert trajsim("export", "private", "--root", root, "--out", other, "--with-data").err == ""
    assert check(other, "private").ok


def test_a_discussion_from_a_changed_file_is_not_shown_as_frozen(root, tmp_path):
    copy = Path(shutil.copytree(root, tmp_path / "copy"))
    (copy / "note.txt").write_text("goodbye")
    sim.export("private", tmp_path / "out", root=copy)
    top = (tmp_path / "out/report.html").read_text().partition("</h1>")[2].partition("</p>")[0]
    assert "changed since registration" in top and "note.txt changed" in top


@pytest.fixture
def shared(root, sent):
    before = (sent / "_variables.yml").read_text()
    sim.export("private", sent, root=root, with_data=True)
    assert (sent / "_variables.yml").read_text().startswith(before)
    return sent


def test_a_second_study_leaves_the_first_as_it_was_and_both_verify(root, shared):
    both = (shared / "_variables.yml").read_text()
    assert "{{< var study_private.verdict.n1 >}}" in (shared / "private/keys.csv").read_text()
    for study in "coins", "private":
        sim.export(study, shared, root=root, with_data=True)
        assert (shared / "_variables.yml").read_text() == both
        assert check(shared).ok and check(shared / "private", "private").ok


def test_quarto_cites_two_studies_and_a_claim_whose_id_is_a_number(root, shared):
    if not shutil.which("quarto"):
        pytest.skip("quarto is not installed")
    (shared / "_quarto.yml").write_text("project:\n  type: default\n")
    names = "value.heads", "study_private.value.heads", "study_private.verdict.n1"
    (shared / "paper.qmd").write_text(" ".join(f"{{{{< var {name} >}}}}" for name in names))
    subprocess.run(["quarto", "render", "paper.qmd", "--to", "plain"], cwd=shared, check=True)
    rates = [sim.run(study, root=root).text("heads") for study in ("coins", "private")]
    assert (shared / "paper.txt").read_text().split() == [*rates, "pass"]
