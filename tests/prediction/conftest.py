import pytest
from drawkit import ABILITIES, with_draws


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def known():
    """A study with draws whose every consequence has a closed form. b's rate is exp(-1)."""
    with_draws("model,n,success\na,40,55%\nb,40,37%\n", {"a.ability": ABILITIES})
