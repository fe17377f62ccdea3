"""The one writer replaces only its own files, and the one document model keeps text as text."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from studykit import EXPERIMENT, contents, edit, make_frozen_study, make_study, python, trajsim

import sim
from sim.cli import output
from sim.output import markdown
from sim.output.document import Bullets, Code, Document, Heading, Item, Paragraph, Picture, Table
from sim.output.files import write_text
from sim.output.writer import folder_changes, write_folder

OUT, OUTPUTS = Path("out"), Path("outputs/coins")
COMMAND = [sys.executable, "-m", "sim"]


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(make_study(tmp_path))
    OUT.mkdir()


def test_a_write_replaces_and_removes_its_own_files_only():
    write_folder(OUT, {"a": "1", "stale": "1", "edited": "1"}, "first")
    write_folder(OUT, {"other": "1"}, "second")
    for name in "mine", "edited":
        (OUT / name).write_text("Mine")
    write_folder(OUT, {"a": "2"}, "first")
    visible = {name: text for name, text in contents(OUT).items() if name != ".trajsim.json"}
    assert visible == {"a": b"2", "other": b"1", "mine": b"Mine", "edited": b"Mine"}


@pytest.mark.parametrize("kind", ["file", "edited", "link", "folder", "spoilt manifest"])
def test_one_refused_file_stops_the_whole_write(kind):
    write_folder(OUT, {"a": "1", "b": "1"} if kind == "edited" else {"a": "1"}, "kind")
    if kind == "link":
        (OUT / "b").symlink_to("a")
    elif kind == "folder":
        (OUT / "b").mkdir()
    elif kind == "spoilt manifest":
        (OUT / ".trajsim.json").write_text("[")
    else:
        (OUT / "b").write_text("Mine")
    with pytest.raises(sim.InputError, match=r"would replace your out/[ab]"):
        write_folder(OUT, {"a": "2", "b": "2"}, "kind")
    assert (OUT / "a").read_text() == "1"


def test_a_freeze_restores_its_edited_files_and_deletes_none():
    write_folder(OUT, {"a": "1", "dropped": "1"}, "frozen")
    for name in "a", "dropped":
        (OUT / name).write_text("Edited")
    changes = folder_changes(OUT, {"a": "1"}, "frozen", restored=["a", "dropped"])
    assert changes[OUT / "a"] == b"1" and OUT / "dropped" not in changes


def test_a_manifest_claims_nothing_outside_its_folder():
    write_folder(OUT, {"a": "1"}, "kind")
    Path("a").write_text("1")
    edit(OUT / ".trajsim.json", '"a"', '"../a"')
    write_folder(OUT, {"b": "1"}, "kind")
    assert Path("a").exists()


def test_a_folder_of_the_last_release_is_replaced_only_by_the_same_command():
    (OUT / "report.md").write_text("# Old\n\n<!-- Written by trajsim. -->\n")
    (OUT / "a").write_text("1")
    with pytest.raises(sim.InputError):
        write_folder(OUT, {"report.md": "# Other\n", "a": "2"}, "kind")
    write_folder(OUT, {"report.md": "# Old\n", "a": "2"}, "kind")
    assert (OUT / "a").read_text() == "2"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run coins", "results.json"),
        ("sweep coins --vary heads=0:1:2", "sweep.csv"),
        ("tune coins --free heads", "parameters.csv"),
        ("analyze rows.csv", "findings.json"),
    ],
)
def test_no_verb_replaces_a_users_file(command, name):
    Path("rows.csv").write_text("task,score\n1,0\n2,1\n3,1\n")
    (OUT / name).write_text("Mine")
    done = trajsim(*command.split(), "--out", OUT)
    assert done.code == 2 and name in done.err and contents(OUT) == {name: b"Mine"}


def test_an_input_is_kept_even_if_trajsim_wrote_it():
    write_folder(OUT, {"targets.csv": "measurement,value,n\nheads,0.6,400\n"}, "Fit")
    before = contents(OUT)
    done = trajsim(
        "tune", "coins", "--free", "heads", "--targets", OUT / "targets.csv", "--out", OUT
    )
    assert done.code == 2 and "is an input" in done.err and contents(OUT) == before


def test_a_full_disk_is_named_and_loses_nothing(monkeypatch):
    def no_space(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert trajsim("run", "coins", "--out", OUT).code == 0
    before = contents(OUT)
    monkeypatch.setattr(os, "fsync", no_space)
    done = trajsim("run", "coins", "--seed", 1, "--out", OUT)
    assert (done.code, done.err) == (2, "error: out: No space left on device.\n")
    assert contents(OUT) == before


@pytest.mark.slow
def test_freezes_at_once_lose_nothing():
    make_frozen_study(Path())
    (OUTPUTS / "mine").mkdir()
    for number in range(3000):
        (OUTPUTS / f"mine/{number}").touch()
    edit(Path("experiments/coins.py"), ".mean()}", ".mean() + 0.1}")
    freeze = [*COMMAND, "freeze", "coins", "--reason", "New"]
    running = [subprocess.Popen(freeze, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert len(list((OUTPUTS / "mine").iterdir())) == 3000
    (check,) = sim.verify()
    assert check.ok and check.notes == ["Amendment 1, to the results: New"]


@pytest.mark.slow
def test_writers_at_once_take_turns():
    program = (
        "import sys, pathlib; from sim.output.writer import write_folder\n"
        "for turn in range(60):\n"
        "    write_folder(pathlib.Path('out'), dict.fromkeys('abcd', f'{sys.argv[1]}{turn}'), 'k')"
    )
    running = [subprocess.Popen([sys.executable, "-c", program, name]) for name in "wxyz"]
    assert [process.wait() for process in running] == [0] * 4
    files = contents(OUT)
    assert (
        files.pop(".trajsim.json") and set(files) == set("abcd") and len(set(files.values())) == 1
    )


@pytest.mark.slow
def test_outputs_may_be_a_link_to_another_folder():
    make_frozen_study(Path())
    OUTPUTS.rename("elsewhere")
    OUTPUTS.symlink_to(Path("elsewhere").absolute())
    assert [trajsim("freeze", "coins").code for _ in range(2)] == [0, 0]
    assert OUTPUTS.is_symlink() and sim.verify()[0].ok
    assert "only `trajsim freeze`" in trajsim("run", "coins", "--out", "elsewhere").err


@pytest.mark.slow
def test_the_next_write_clears_the_draft_of_a_killed_one():
    killed = (
        "import os, pathlib, sys, sim.output.files\n"
        "sys.addaudithook(lambda e, a: e == 'os.rename' and 'rows' in str(a) and os._exit(9))\n"
        "sim.output.files.write_text(pathlib.Path('out/rows.csv'), 'a')"
    )
    assert python("-c", killed).code == 9 and contents(OUT)
    write_text(OUT / "rows.csv", "b")
    assert list(contents(OUT)) == ["rows.csv"]


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "spoilt"), [([], False), (["--json"], False), ([], True)])
def test_a_closed_pipe_does_not_change_the_exit_code(flags, spoilt):
    make_frozen_study(Path())
    if spoilt:
        edit(OUTPUTS / "results.json", '"pass"', '"fail"')
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "verify", *flags], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (int(spoilt), b"")


def test_every_block_keeps_users_text_as_text(capsys):
    text = "<b>*a*|[x]\x1b`"
    blocks = [
        text,
        Heading(text),
        Paragraph(text, text),
        Code(text, text),
        Picture("p", None, text),
    ]
    blocks += [Bullets([text, Item(text, text, [text])]), Table([text], [[text]], text)]
    document = Document(text, blocks, notes=[text])
    rendered = markdown.render(document, {"p": "p.png"})
    assert rendered.count(r"\<b\>\*a\*\|\[x\]\\x1b\`") == 17 and "<b>" not in rendered
    output.show(document)
    assert capsys.readouterr().out.count(r"<b>*a*|[x]\x1b`") == 14


def test_a_control_character_in_a_label_leaves_the_svg_readable():
    drawing = (
        "def figures(result):\n"
        "    figure, (axis,) = sim.figures.new_figure('Title')\n"
        "    axis.set_xticks([0], ['fa\\x01ir'])\n"
        "    return {'one': figure}\n"
    )
    make_study(Path(), experiment=EXPERIMENT + drawing)
    result = sim.run("coins")
    result.write(OUT)
    assert r"fa\x01ir" in ElementTree.parse(OUT / "one.svg").getroot().itertext()
    assert result.plot().get_suptitle() == "Title"


def test_results_show_themselves_in_a_notebook():
    findings = sim.analyze(pd.DataFrame({"task": range(4), "score": [1, 0, 1, 1]}))
    sweep = sim.sweep("coins", vary={"heads": (0, 1, 2)})
    for result in sim.run("coins"), sweep, findings:
        assert result._repr_markdown_().startswith("# ") and "|---|" in result._repr_markdown_()
    assert sweep.plot("map")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(sim.InputError, match="Did you mean 'map'"):
        sweep.plot("mpa")
