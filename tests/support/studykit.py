"""A small study in a temporary folder, and ways to run the command on it."""

import contextlib
import functools
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from sim.cli import main

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

PLAN = """
format = 1
title = "Coins"
seed = 3
replicates = 30
world = "coins"

[sizes]
tasks = 400

[paper_sizes]
tasks = 10

[families.fair]
heads = 0.5  # a comment to keep

[[paper]]
measurement = "heads"
value = 0.7
n = 400
source = "Invented"

[[claims]]
id = "C1"
text = "Heads come up often."
role = "structural"
conditions = [{ measurement = "heads", comparison = ">", threshold = 0.4 }]

[[controls]]
id = "never"
set = { heads = 0 }
breaks = ["C1"]
"""

# It draws with NumPy, so that nothing needs compiling.
EXPERIMENT = """
import numpy as np
import sim


class Coins(sim.World):
    name = "coins"
    heads: float = sim.probability(0.5, "A coin lands heads")
    kept: float = sim.probability(1.0, "A head is counted")


def measure(run):
    coin = run.families["fair"]
    draws = np.random.default_rng(run.seed).random((2, run.sizes["tasks"]))
    return {"heads": ((draws[0] < coin.heads) & (draws[1] < coin.kept)).mean()}
"""


def make_study(root, plan=PLAN, experiment=EXPERIMENT, name="coins"):
    for path, text in (f"prereg/{name}.toml", plan), (f"experiments/{name}.py", experiment):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")
    return root


@functools.cache
def _frozen_coins():
    folder = tempfile.TemporaryDirectory()
    make_study(Path(folder.name))
    for verb in "register", "freeze":
        assert trajsim(verb, "coins", "--root", folder.name).code == 0
    return folder


def make_frozen_study(root):
    """Registering and freezing each start a process, so they are done once and copied."""
    shutil.copytree(_frozen_coins().name, root, dirs_exist_ok=True)
    return root


def public_data(name):
    if "TRAJSIM_DATA" not in os.environ:
        pytest.skip("TRAJSIM_DATA does not name a folder of public data")
    return Path(os.environ["TRAJSIM_DATA"], name)


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: 1 / 0)


def trajsim(*arguments):
    """Run the command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["trajsim", *map(str, arguments)]),
        mock.patch.dict(os.environ, COLUMNS="80"),
        mock.patch("sim.cli.gc"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return Outcome(stop.code, out.buffer.getvalue().decode(), err.getvalue())


def python(*arguments, cwd=None, **environment):
    """Run a fresh interpreter."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True)
    return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())
