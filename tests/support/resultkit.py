"""Writing result files, and reading what comes back."""

import json

from pytest import approx
from studykit import trajsim


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1), encoding="utf-8")
    return path


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def counts(found):
    """The only agent's rate, episodes and unscored episodes."""
    (agent,) = found["agents"]
    return approx(agent["estimate"]), agent["episodes"], agent["unscored"]


def notes(found):
    return "\n".join(found["notes"])


def refusal(*arguments):
    done = trajsim(*arguments)
    assert (done.code, done.out) == (2, "")
    return " ".join(done.err.split())
