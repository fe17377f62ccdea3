"""Every example in the manual runs. A page's examples share one folder, in order."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from studykit import trajsim

import sim
from sim.cli import VERBS

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^cat .*?<<'END'\n.*?^END$|^[^\n#]+(?:\\\n[^\n]*)*", re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, text = {"__name__": "__main__"}, page.read_text(encoding="utf-8")
    for example in re.findall(r"\]\((examples/\w+\.csv)\)", text):
        shutil.copy(page.parent / example, tmp_path)
    for language, title, code in BLOCK.findall(text):
        if title:
            Path(title).parent.mkdir(exist_ok=True)
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "sh":
            for command in COMMAND.findall(code.replace("\\\n", " ")):
                if command.startswith("trajsim") and not re.search(r" [|>] ", command):
                    done = trajsim(*shlex.split(command)[1:])
                    assert done.code == 0, f"{command}\n{done.out}{done.err}"
                else:
                    subprocess.run(command, shell=True, check=True, env=os.environ)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("verb", [verb.__name__.rstrip("_") for verb in VERBS])
def test_each_verbs_help_has_an_example_and_json(verb):
    text = trajsim(verb, "--help").out
    assert f"Example: trajsim {verb}" in text and "--json" in text


def test_the_reference_names_the_whole_public_api():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in sim.__all__ if not re.search(rf"`(sim\.)?{name}\b", reference)] == []
    assert all(getattr(sim, name) for name in sim.__all__)
