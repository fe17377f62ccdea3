"""The rubric world, plainly: the specification that the kernel must match draw for draw."""

import math

import numpy as np
from rng_twin import NORMAL, exp32, uniform_of

from sim.worlds.rubric.shapes import cells

f32 = np.float32  # the kernel rounds every step to float32, so the twin does too


def trajectory(world, seed, index, trial=0, task_seed=None):
    task_seed = seed if task_seed is None else task_seed

    def bits(name, slot=0):
        if name in ("shape", "kind", "difficulty"):
            return int(uniform_of(task_seed, f"rubric.{name}", 0, index) * 2**32)
        return int(uniform_of(seed, f"rubric.{name}", 16 * trial + slot, index) * 2**32)

    def draw(name, k=0):
        """Rubrics 2i and 2i + 1 share a draw; the second reads it with its halves swapped."""
        word = bits(name, k // 2)
        if k % 2:
            word = word >> 16 | word % 2**16 << 16
        return f32((word >> 8) / 2**24)

    def lognormal(name, sd):
        z = NORMAL[bits(name) >> 20]
        return exp32(sd * (z - sd / 2))

    p = {key: f32(value) for key, value in world if not isinstance(value, str)}
    tasks = [cell for cell, count in cells(world.shape).items() for _ in range(count)]
    apps, rubrics = tasks[bits("shape") * len(tasks) >> 32]
    u = draw("factor")
    factor = 1 + p["correlation"] * (4 * u * u * u - 1)
    factor *= lognormal("difficulty", p["task_sd"])
    pace = 1 + p["pace_spread"] * (2 * draw("pace") - 1)
    pace *= lognormal("pace_tail", p["pace_sd"])

    def happens(name, chance, k=0):
        return draw(name, k) < chance * factor

    def app_of(k):
        return k * min(apps, rubrics) // rubrics

    stops = happens("stop", p["stop"] + p["stop_per_app"] * (apps - 1))
    stop_at = int(draw("stop", 1) * rubrics) if stops else None
    shortcut = apps > 1 and happens("shortcut", p["shortcut"])
    side = [bits("kind") >> k & 1 for k in range(rubrics)]

    passed, modes, work, skipping = [False] * rubrics, set(), f32(0), False
    for k in range(rubrics):
        if k == stop_at:
            modes.add("stop")
            break
        if app_of(k) != app_of(k - 1):
            skipping = happens("skip", p["skip"], k)
            if not skipping and happens("abandon", p["abandon"], k):
                modes.add("abandon")
                work += p["grind"]
                break
        if skipping:
            modes.add("skip")
            continue
        content = "partial" if side[k] else "hallucinate"
        if shortcut and side[k]:
            cause = "shortcut"
        elif happens("content", p[content], k):
            cause = content
        elif happens("slip", p["slip"] + p["stress"] * (apps - 1), k):
            cause = "slip"
        else:
            cause = None
        work += p["steps_per_rubric"] + (p["retry_steps"] if cause else 0)
        if 3 + pace * work > p["budget"]:
            modes.add("budget")
            break
        if cause:
            modes.add(cause)
        passed[k] = cause is None

    return {
        "n_apps": apps,
        "kinds": "".join("S" if is_side else "K" for is_side in side),
        "outcomes": "".join("P" if ok else "F" for ok in passed),
        "steps": math.ceil(min(3 + pace * work, p["budget"])),
        "modes": modes,
    }
