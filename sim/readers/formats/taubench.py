"""The results of tau-bench and of tau2-bench."""

from pathlib import Path

from sim.parsing.sheet import dig
from sim.readers.source import PROBLEM, Record, Source, from_records, read_json

FIRST, SECOND = "tau-bench", "tau2-bench"


def result_record(row: Record) -> Record:
    """tau-bench logs a crash as a fail. Its budget counts the agent's turns."""
    if isinstance(info := row.get("info"), dict) and "traceback" in info:
        return row | {"reward": None, PROBLEM: "crashed, logged as a fail"}
    if not isinstance(messages := row.get("traj"), list):
        return row
    turns = sum(dig(message, "role") == "assistant" for message in messages)
    return {"steps": turns or None} | row


def is_second_version(whole: Record) -> bool:
    return isinstance(dig(whole, "info.agent_info"), dict) and "tasks" in whole


def second_version(path: Path, whole: Record) -> Source:
    """The simulations are in the file, or each in a file of its own in a folder beside it."""
    files = [] if whole.get("simulations") else sorted(path.parent.glob("simulations/*.json"))
    simulations = map(read_json, files) if files else whole.get("simulations") or ()
    domain = dig(whole, "info.environment_info.domain_name")
    records = [
        simulation_record(own) | ({"domain": domain} if domain else {}) for own in simulations
    ]
    if not files:
        return from_records(path, records, SECOND)
    places = [f"simulations/{file.name}" for file in files]
    return from_records(path, records, SECOND, "file", places, files=[path, *files])


def simulation_record(simulation: Record) -> Record:
    """tau2-bench's budget counts every message, or every tick of a voice call."""
    steps = simulation.get("messages") or simulation.get("ticks") or ()
    record = {key: value for key, value in simulation.items() if key not in ("messages", "ticks")}
    record |= {"reward": dig(simulation, "reward_info.reward"), "steps": len(steps) or None}
    if simulation.get("termination_reason") == "infrastructure_error":
        return record | {"reward": None, PROBLEM: "an infrastructure error"}
    return record | {PROBLEM: "no reward" if record["reward"] is None else None}
