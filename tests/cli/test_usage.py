"""The command's help, and its errors of usage."""

import re

import pytest
from studykit import trajsim

from sim.cli import VERBS

NAMES = [verb.__name__.rstrip("_") for verb in VERBS]


def test_the_help_lists_every_verb_under_a_heading():
    text = trajsim("--help").out
    assert sorted(re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE)) == sorted(NAMES)
    assert re.search(r"Publish it:\n  register ", text) and "Commands:" not in text


@pytest.mark.parametrize("verb", NAMES)
def test_a_verbs_help_shows_no_python_type(verb):
    text = trajsim(verb, "--help").out
    assert not re.search(r"<(str|int|float|path|list)", text, re.IGNORECASE)
    assert not re.search(r"[{}]|\[\]", text.partition("\n")[0])


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("rnu", "Did you mean 'run'? See: trajsim --help"),
        ("run a --sed 3", "Did you mean --seed or --set? See: trajsim run --help"),
        ("run a --seed x", "'--seed': give a whole number."),
        ("run a b", "too many arguments: b."),
        ("export a", "Missing option '--out'."),
    ],
)
def test_a_usage_error_is_one_line_like_any_other(command, words):
    done = trajsim(*command.split())
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("error: ") and done.err.count("\n") == 1 and words in done.err
