"""Each judge, plainly: the specification that the compiled judges must match draw for draw."""

import numpy as np
from rng_twin import uniform_of
from scipy import stats
from web_twin import event

from sim.model.stage import trial_seed


def verdict(judge, run, seed, index):
    return (_rubric_verdict if "rubrics" in run else _web_verdict)(judge, run, seed, index)


def _sees(judge, steps):
    if judge.name == "all_screenshots":
        return 1 / (1 + judge.dilution * steps)
    if judge.name == "last_screenshot":
        return judge.visibility * (1 - judge.fade) ** steps
    recall, leak = stats.binom.sf(judge.threshold - 2, 4, [judge.relevance, judge.distraction])
    return recall / (1 + judge.dilution * leak * steps)


def _web_verdict(judge, run, seed, index):
    claims_falsely = judge.name == "all_screenshots" and run["violated"]
    if (
        claims_falsely
        and uniform_of(seed, f"{judge.name}.hallucinate", 0, index) < judge.hallucinate
    ):
        return True
    finds_no_fault, invents = 1, min(judge.misread * judge.invent_ratio, 1)
    for j in range(run["requirements"]):
        looks_violated = 1 - judge.misread if run["violated"] >> j & 1 else invents
        finds_no_fault *= 1 - _sees(judge, run["steps"]) * looks_violated
    return uniform_of(seed, f"{judge.name}.evidence", 0, index) < finds_no_fault


def _rubric_verdict(judge, run, seed, index):
    def happens(mechanism, chance, item):
        return event(chance, seed, f"{judge.name}.{mechanism}", item, index)

    rubrics = range(run["rubrics"])
    failed = {k for k in rubrics if run["failed"] >> k & 1}
    if judge.name == "outage":
        by_task = judge.strikes == "task"
        lost = {k for k in rubrics if happens(judge.strikes, judge.rate, 0 if by_task else k)}
        return _mask(failed | lost)

    whole = judge.name == "whole_task"
    attention = 1 / (1 + judge.dilution * (len(rubrics) - 1)) if whole else 1
    judged = set()
    for k in rubrics:
        if_attended = 1 - judge.false_pass if k in failed else judge.false_fail
        if happens("verdict", attention * if_attended + (1 - attention) / 2, k):
            judged.add(k)
    if whole:
        judged |= {
            k for k in rubrics if judged & {k - 1, k + 1} and happens("taint", judge.taint, k)
        }
    return _mask(judged)


def _mask(items):
    return sum(1 << k for k in items)


def pass_fail_verdict(judge, success, task, trial, seed, task_seed, is_stopped=False):
    draw = np.float32(uniform_of(trial_seed(seed, trial), "pass_fail.verdict", 0, task))
    share = np.float32(judge.lasting**0.5)
    if draw < share:
        draw = np.float32(uniform_of(task_seed, "pass_fail.verdict per task", 0, task))
    else:
        draw = (draw - share) / (1 - share)
    if success:
        return draw < 1 - judge.false_fail
    return draw < judge.false_pass * (1 - judge.fails_stopped * is_stopped)


def retried(retry, attempts):
    """One trial's row, from the rows of all the attempts that it could make."""
    made = []
    for attempt in attempts:
        made.append(attempt)
        if attempt["success"]:
            kept = attempt
            break
    else:
        kept = max(reversed(made), key=lambda attempt: attempt["score"])
    paid = attempts if retry.pay_for_all else made
    spent = {"steps", "cost", "tokens", "seconds"} & set(kept)
    return kept | {name: sum(row[name] for row in paid) for name in spent} | {"attempts": len(paid)}
