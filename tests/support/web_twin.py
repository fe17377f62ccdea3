"""The web world, plainly: the specification that the kernel must match draw for draw."""

import math

import numpy as np
from rng_twin import exp32, normal_of, uniform_of
from scipy import stats

from sim.core.rng import BLOCK, derive

f32 = np.float32  # the kernel holds chances in float32, so the twin does too

TICKETS = {
    "deep": np.repeat(range(2, 17), [83 * 15] * 4 + [143 * 12] * 5 + [74 * 10] * 6),
    "shallow": range(1, 5),
}


def event(chance, seed, name, item, index):
    """Neighbouring runs share a draw, and each compares its own 16 bits."""
    block, place = divmod(index, BLOCK)
    bits = int(uniform_of(seed, name, item, block * BLOCK + place // 2) * 2**32)
    threshold = math.floor(float(chance) * 2**16 + 0.5)
    return threshold >= 2**16 - 1 or (bits >> 16 * (place % 2)) % 2**16 < threshold


def trajectory(world, agent_seed, index, trial=0, task_seed=None):
    task_seed = agent_seed if task_seed is None else task_seed
    seed = derive(agent_seed, "trial", trial) if trial else agent_seed
    difficulty = exp32(f32(world.task_sd) * normal_of(task_seed, "web.difficulty", 0, index))

    def draw(name, slot=0):
        own = {"agent": agent_seed, "probe": task_seed}.get(name, seed)
        return f32(math.floor(uniform_of(own, f"web.{name}", slot, index) * 2**24) / 2**24)

    def count(name, cdf):
        return int((f32(cdf) <= draw(name)).sum())

    tickets = TICKETS[world.benchmark]
    length = tickets[int(uniform_of(task_seed, "web.length", 0, index) * len(tickets))]
    due = [min(2 * j, length) for j in range(1, math.ceil(length / 2) + 1)]
    explorer = draw("agent") < f32(world.explorers)
    steps, stuck, met = 0, False, set()

    def survives(name, slot, chance, fix):
        nonlocal steps
        if world.task_sd:
            odds = f32(chance) * difficulty
            chance = odds / (1 - f32(chance) + odds)
        if not event(f32(chance), seed, f"web.{name}", slot, index):
            return True
        lasts = event(f32(chance) * (1 - f32(fix)), seed, f"web.{name}", slot, index)
        fixed = explorer and not lasts
        steps += world.detour_steps * fixed
        return fixed

    for walked in range(1, length + 1):
        steps += 1
        if not survives("dead_end", walked - 1, world.dead_end, world.recover):
            stuck = True
            break
        if walked in due and survives("slip", due.index(walked), world.slip, world.repair):
            met.add(due.index(walked))

    wander = world.explorer_wander if explorer else world.greedy_wander
    steps += count("wander", stats.poisson.cdf(np.arange(511), wander * walked))
    if stuck:
        goes_on = world.loop_steps / (1 + world.loop_steps)
        steps += count("loop", 1 - goes_on ** np.arange(1, world.loop_limit + 1))

    violated = set(range(len(due))) - met
    first, second, third = (draw("label", k) < world.overlook ** len(violated) for k in range(3))
    return {
        "agent": "explorer" if explorer else "greedy",
        "reference_steps": length,
        "requirements": len(due),
        "steps": steps,
        "violated": sum(1 << j for j in violated),
        "stuck": stuck,
        "success": not violated,
        "label": third if world.adjudicate and first != second else first,
        "probe": draw("probe") < world.probe ** len(due),
    }
