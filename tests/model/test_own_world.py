"""A user's own world under `simulate` and `params`, and the slips that a newcomer makes in one."""

import pytest
from studykit import EXPERIMENT, edit, make_study, trajsim

WORLD = EXPERIMENT.replace(
    "\n\ndef measure",
    """
    def simulate(self, n, seed, *, start=0):
        import pandas as pd

        return pd.DataFrame({"heads": sim.uniforms(seed, "toss", n, start=start) < self.heads})


def measure""",
)


@pytest.fixture(autouse=True)
def experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(make_study(tmp_path, experiment=WORLD))
    return tmp_path / "experiments/coins.py"


@pytest.mark.parametrize("flags", [(), ("--out", "rows.csv")])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("self.heads}", "self.head}", "coins.py, line 14, simulating coins: AttributeError"),
        (", *, start=0", "", "unexpected keyword argument 'start'"),
        ("pd.DataFrame(", "dict(", "returned a dict"),
        (", start=start", "", "ignores `start`"),
    ],
)
def test_a_slip_in_simulate_is_named(experiment, flags, old, new, message):
    edit(experiment, old, new)
    done = trajsim("simulate", "coins", *flags)
    assert done.code == 2 and message in done.err


def test_of_two_worlds_with_one_name_the_one_used_is_named(tmp_path):
    make_study(tmp_path, experiment=WORLD.replace("(0.5,", "(0.9,"), name="another")
    assert "from experiments/coins.py" in trajsim("simulate", "coins@1").out
    summary = trajsim("simulate", "coins", "--set", "heads=100%", "--json").json["summary"]
    assert summary == {"heads": 1}


def test_ones_own_world_hides_a_bundled_one_as_it_does_in_a_plan(experiment):
    edit(experiment, '"coins"', '"web"')
    assert "A coin lands heads" in trajsim("params", "web").out


def test_an_experiment_changed_since_registration_is_noted(experiment):
    trajsim("register", "coins")
    assert not trajsim("run", "coins").err
    edit(experiment, "(1.0,", "(0.9,")
    for verb in "run", "freeze":
        assert "experiments/coins.py changed" in trajsim(verb, "coins").err


def test_unseeded_randomness_is_not_frozen(experiment, tmp_path):
    edit(experiment, 'return {"heads"', 'return {"noise": np.random.random(), "heads"')
    trajsim("register", "coins")
    done = trajsim("freeze", "coins")
    assert done.code == 2 and "global generator" in done.err and not (tmp_path / "outputs").exists()
