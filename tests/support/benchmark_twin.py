"""The benchmark world, plainly: the specification that the kernel must match draw for draw."""

import math

import numpy as np
from rng_twin import NORMAL, exp32, pair_of, uniform_of

f32 = np.float32  # the kernel rounds every step to float32, so the twin does too


def normal_of(seed, name, slot, task):
    """Neighbouring tasks of a block share a draw, and each reads 12 bits of its own half."""
    block, place = divmod(task, 1024)
    bits = int(uniform_of(seed, name, slot, 1024 * block + place // 2) * 2**32)
    return NORMAL[(bits >> 16 * (place % 2)) % 2**16 >> 4]


def dealt(entries, task):
    """Of N tickets, task t gets the one whose rank is that of frac((t mod N + 1)·φ)."""
    tickets = [entry for entry in entries for _ in range(entry.get("count", 1))]
    spread = [(place + 1) * 0.6180339887498949 % 1 for place in range(len(tickets))]
    return tickets[sorted(spread).index(spread[task % len(tickets)])]


def drawn(mix, task_seed, name, task):
    counts = mix if isinstance(mix, dict) else {mix: 1}
    tickets = [value for value, count in counts.items() for _ in range(count)]
    return tickets[int(uniform_of(task_seed, f"benchmark.{name}", 0, task) * len(tickets))]


def difficulty(world, normal):
    sd, skew = f32(world.task_sd), f32(world.task_skew)
    if abs(float(skew)) < 0.01:
        return sd * normal
    square = float(skew) ** 2
    scale = f32(float(sd) / math.copysign(math.sqrt(math.expm1(square)), skew))
    return scale * (exp32(skew * normal - f32(square / 2)) - f32(1))


def pace_draw(world, task, trial, seed, task_seed):
    spread = math.hypot(f32(world.task_sd), f32(world.affinity_sd))
    link, lasting = float(f32(world.pace_difficulty)), float(f32(world.pace_lasting))
    z = f32(0)
    if spread:
        for sd, own_seed, name in (
            (world.task_sd, task_seed, "benchmark.task"),
            (world.affinity_sd, seed, "benchmark.affinity"),
        ):
            z += f32(link / spread * float(f32(sd))) * normal_of(own_seed, name, 0, task)
    rest = 1 - link**2 if spread else 1
    z += f32(math.sqrt(rest * lasting)) * normal_of(seed, "benchmark.lasting_pace", 0, task)
    return z + f32(math.sqrt(rest * (1 - lasting))) * normal_of(seed, "benchmark.pace", trial, task)


def trajectory(world, task, trial, seed, task_seed):
    """Mixes must be written as dicts, and groups as a shape."""
    entry = dealt(world.shape or [{}], task)
    rubrics = entry.get("rubrics") or drawn(world.rubrics, task_seed, "rubrics", task)
    length = entry.get("length") or drawn(world.length, task_seed, "length", task) or rubrics
    rubrics, length = rubrics * world.split, length * world.stretch

    log_rate = f32(world.length_power) * f32(math.log(length)) - f32(math.log(rubrics))
    log_rate = log_rate + f32(world.effects.get(entry.get("group"), 0)) - f32(world.ability)
    log_rate += difficulty(world, normal_of(task_seed, "benchmark.task", 0, task))
    log_rate += f32(world.affinity_sd) * normal_of(seed, "benchmark.affinity", 0, task)
    log_rate += f32(world.luck_sd) * normal_of(seed, "benchmark.luck", trial, task)
    chance = 1 - exp32(-exp32(log_rate))

    def happens(name, k, chance):
        return pair_of(seed, f"benchmark.{name}", 16 * trial + k // 2, task)[k % 2] < chance

    z = pace_draw(world, task, trial, seed, task_seed)
    has_error = any(happens("error", k, chance) for k in range(rubrics))
    if has_error:
        log_pace = f32(world.failure_pace) + (f32(world.failure_pace_sd) or f32(world.pace_sd)) * z
    else:
        log_pace = f32(world.pace_sd) * z
    steps_a_rubric = f32(world.pace) * f32(length / rubrics) * exp32(log_pace)
    limit = world.budget or 2**30

    passed, attempted = [False] * rubrics, 0
    for k in range(rubrics):
        attempted += 1
        if world.budget and steps_a_rubric and attempted > f32(limit) / steps_a_rubric:
            break
        if not happens("error", k, chance):
            passed[k] = True
        elif happens("fatal", k, f32(world.fatal)):
            break
    steps = min(math.ceil(steps_a_rubric * f32(attempted)), limit)
    if has_error and pair_of(seed, "benchmark.runaway", trial, task)[0] < f32(world.runaway):
        steps = limit
    return {"passed": passed, "steps": steps, "length": length}
