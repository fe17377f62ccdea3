"""The baseline: the benchmark world in chunked float32 NumPy, with NumPy's own generator.

Like the kernel, it draws nothing for a mechanism that is off. The usual form has a row for each
trajectory. The tuned one has a row for each rubric, so every pass runs along contiguous memory.
"""

import numpy as np

CHUNK = 16384
f32 = np.float32

# Freeing a large array stops glibc from returning each chunk's memory, which would double the time.
np.ones(2**21)


def statistics(world, n, seed, tuned=False):
    """Mean success, score, steps and cost of n tasks with `world.rubrics` rubrics."""
    generator, total = np.random.default_rng(seed), np.zeros(4)
    for start in range(0, n, CHUNK):
        passed, steps = _chunk(world, generator, min(CHUNK, n - start), tuned)
        total[:3] += np.count_nonzero(passed == world.rubrics), passed.sum(), steps.sum(dtype=float)
        if world.step_cost:
            total[3] += world.step_cost * (steps ** f32(1 + world.cost_growth)).sum(dtype=float)
    return total / n / [1, world.rubrics, 1, 1]


def _chunk(p, generator, n, tuned):
    def normal():
        return generator.standard_normal(n, f32)

    def uniforms():
        """With the shape (rubrics, n), whichever way they lie in memory."""
        if tuned:
            return generator.random((p.rubrics, n), f32)
        return generator.random((n, p.rubrics), f32).T

    log_rate = np.full(n, (p.length_power - 1) * np.log(p.rubrics) - p.ability, f32)
    difficulty = sum(f32(sd) * normal() for sd in (p.task_sd, p.affinity_sd) if sd)
    log_rate += difficulty
    if p.luck_sd:
        log_rate += f32(p.luck_sd) * normal()
    errors = uniforms() < -np.expm1(-np.exp(log_rate))
    good, attempted = ~errors, f32(p.rubrics)
    if p.fatal:
        alive = ~(errors & (uniforms() < p.fatal))
        if tuned:
            for k in range(1, p.rubrics):
                alive[k] &= alive[k - 1]
        else:
            alive = np.logical_and.accumulate(alive)
        good &= alive
        attempted = np.minimum(alive.sum(axis=0, dtype=np.uint8) + 1, p.rubrics)
    z = normal()
    if p.pace_lasting:
        z = f32(p.pace_lasting**0.5) * normal() + f32((1 - p.pace_lasting) ** 0.5) * z
    if p.pace_difficulty:
        link = f32(p.pace_difficulty / np.hypot(p.task_sd, p.affinity_sd))
        z = link * difficulty + f32((1 - p.pace_difficulty**2) ** 0.5) * z
    log_pace = f32(p.pace_sd) * z
    if p.failure_pace or p.failure_pace_sd or p.runaway:
        has_error = errors.any(axis=0)
        of_failure = f32(p.failure_pace) + f32(p.failure_pace_sd or p.pace_sd) * z
        log_pace = np.where(has_error, of_failure, log_pace)
    pace = f32(p.pace) * np.exp(log_pace)
    steps = np.ceil(pace * attempted)
    if p.budget:
        good &= np.arange(1, p.rubrics + 1, dtype=f32)[:, None] <= p.budget / pace
        steps = np.minimum(steps, p.budget)
    if p.runaway:
        steps[has_error & (generator.random(n, f32) < p.runaway)] = p.budget
    return good.sum(axis=0, dtype=np.uint8), steps
