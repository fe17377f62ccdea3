"""The compile cache never serves code from before an edit, and a wheel has a clone's digest."""

import shutil
from pathlib import Path

import pytest
from studykit import edit, python

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
PROBE = "from sim.core.jit import kernel\n@kernel\ndef answer():\n    return 1\n"
EDIT = f"open('sim/worlds/probe.py', 'w').write({PROBE.replace('n 1', 'n 22')!r})"
IMPORT, CALL = "from sim.worlds import probe", "print(probe.answer())"


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sim", tmp_path / "sim", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "sim/worlds/probe.py").write_text(PROBE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)


def answer(*steps):
    return python("-c", "\n".join([*steps, CALL])).out.strip()


def cached():
    return list(Path("sim").rglob("probe.*.nbi"))


def test_old_code_is_not_saved_under_the_new_digest():
    assert answer(IMPORT, EDIT) == "1" and not cached()
    assert answer(IMPORT) == "22" and cached()


def test_a_module_imported_after_an_edit_is_not_saved_under_the_old_digest():
    assert answer("import sim.core.jit", EDIT, IMPORT) == "22" and not cached()
    edit(Path("sim/worlds/probe.py"), "n 22", "n 1")
    assert answer(IMPORT) == "1"


def test_a_wheel_has_the_digest_of_its_clone():
    digest = "from sim.core.sources import source_digest; print(source_digest())"
    of_clone = python("-c", digest).out
    shutil.copytree(ROOT / "experiments", "sim/experiments")
    assert python("-c", digest).out == of_clone
    edit(Path("sim/worlds/probe.py"), "n 1", "n 2")
    assert python("-c", digest).out != of_clone


def test_switching_the_compiler_off_is_named():
    done = python("-m", "sim", "simulate", "rubric", "-n", 5, NUMBA_DISABLE_JIT="1")
    assert done.code == 2 and done.err.startswith("error: NUMBA_DISABLE_JIT is set")
