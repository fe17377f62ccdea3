"""Writing result files, and reading what comes back."""

import json
import shlex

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


def text(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    return path


def advised(*arguments):
    """A refusal's message, and what the command that it ends with prints."""
    done = trajsim(*arguments, "--json")
    program, *command = shlex.split(done.err.splitlines()[-1])
    assert (done.code, done.out, program) == (2, "", "trajsim")
    mended = trajsim(*command)
    assert mended.code == 0, mended.err
    return done.err, mended.json


def by_agent(found):
    """Each agent's rate and number of scored tasks."""
    return {own["agent"]: (approx(own["estimate"]), own["tasks"]) for own in found["agents"]}


def harbor_trial(folder, task, reward, model=None, **more):
    trial = {
        "task_name": task,
        "agent_info": {"name": "shell", "model_info": model and {"name": model}},
        "verifier_result": {"rewards": {"reward": reward}},
    }
    return write(folder / "result.json", trial | more)


def agentlab_trial(study, name, reward, at="10-00-00", **more):
    folder = study / f"2025-01-02_{at}_Generic_on_{name}"
    text(folder / "exp_args.pkl")
    return write(folder / "summary_info.json", {"cum_reward": reward, "err_msg": None} | more)
