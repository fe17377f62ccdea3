"""Harbor's job folders, which hold a result.json for each trial and one for the job."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sim.parsing.sheet import dig
from sim.readers.source import PROBLEM, Record, Source, Stated, from_records, seconds_between, total

FORMAT = "Harbor"
_ROLES = {"task": ("task_name",), "agent": ("agent",), "score": ("reward",), "group": ("source",)}


def source(path: Path, trials: Sequence[Record], unit: str, places: Sequence[Any]) -> Source:
    is_vague = not all(dig(trial, "agent_info.model_info.name") for trial in trials)
    records = map(_record, trials)
    return from_records(
        path, records, FORMAT, unit, places, roles=_ROLES, has_vague_agents=is_vague
    )


def _record(trial: Record) -> Record:
    """Each of the verifier's rewards is a column. A lone one is the score, whatever its name."""
    rewards = dig(trial, "verifier_result.rewards") or {}
    record = _spent(trial) | trial
    names = (dig(trial, "agent_info.name"), dig(trial, "agent_info.model_info.name"))
    if any(names):
        record["agent"] = " + ".join(filter(None, names))
    parts = (trial, *(trial.get("step_results") or ()))
    errors = filter(None, (dig(part, "exception_info.exception_type") for part in parts))
    reason = next(errors, "no reason given")
    if not rewards:
        return record | {"reward": None, PROBLEM: f"no reward ({reason})"}
    if trial.get("reward_valid") is False:
        problem = f"a reward that is not valid ({reason})"
        return record | dict.fromkeys(("reward", *rewards)) | {PROBLEM: problem}
    if len(rewards) == 1:
        (record["reward"],) = rewards.values()
    return record | rewards


def _spent(trial: Record) -> Record:
    """A trial of several steps records what each of them spent."""
    parts = [trial] if trial.get("agent_result") else trial.get("step_results") or []

    def summed(*keys: str) -> float | None:
        return total(dig(part, f"agent_result.{key}") for part in parts for key in keys)

    return {
        "cost": summed("cost_usd"),
        "tokens": summed("n_input_tokens", "n_output_tokens"),
        "seconds": seconds_between(trial.get("started_at"), trial.get("finished_at")),
    }


def job_headline(job: Record) -> Stated | None:
    """The mean reward, if the job has one agent and one data set."""
    evals = list((dig(job, "stats.evals") or {}).values())
    metrics = evals[0].get("metrics", ()) if len(evals) == 1 else ()
    return next((Stated("mean", metric["mean"]) for metric in metrics if "mean" in metric), None)
