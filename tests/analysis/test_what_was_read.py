import json

import pytest
from studykit import trajsim


@pytest.mark.parametrize(
    "words", ["analyze", "compare", "compare a b", "audit", "plan --width 0.5"]
)
def test_every_verb_opens_with_what_it_read(tmp_path, monkeypatch, words):
    monkeypatch.setattr("sim.power.advice.MAX_SIMULATED", 0)
    rows = [f"{agent},t{task},{task % 2},{task % 2},1" for agent in "ab" for task in range(6)]
    path = tmp_path / "results.csv"
    lines = ["agent,task,score,judge,human", *rows[:3], ",,,,", *rows[3:]]
    path.write_text("\n".join(lines), encoding="utf-8")
    verb, *rest = words.split()
    opening = " ".join(trajsim(verb, path, *rest).out.split("\n\n")[1].split())
    assert opening.startswith(
        "Read 12 rows in 1 file: 2 agents, 6 tasks, 12 trials. Passed over: 1"
    )
    account = json.loads(trajsim(verb, path, *rest, "--json").out)["account"]
    assert (account["rows_found"], account["rows_used"]) == (13, 12)
