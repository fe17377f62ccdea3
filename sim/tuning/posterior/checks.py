"""Could these parameters have given the table? Fresh tables at the posterior's draws say."""

import numpy as np

from sim.tuning.posterior.inference import Inference
from sim.tuning.posterior.likelihood import Likelihood
from sim.tuning.posterior.simulated import Floats, Tables


def p_value(design: Tables, found: Inference) -> float:
    """The fraction of draws whose own table misses by more than the paper's does."""
    aimed = [not figure.held_out for figure in design.figures]
    simulated = found.likelihood.misfit(found.points, found.tables[aimed])
    return float(np.mean(simulated >= found.likelihood.misfit(found.points)))


def given_the_rest(design: Tables, found: Inference, threads: int | None) -> Floats:
    """The fresh tables, with each held-out cell as the paper's own run would have had it.

    That cell came from the same tasks and trials as its model's fitted cells, so it is moved by its
    regression on their misses. This gives a narrower interval than a new run has: a stricter test.
    """
    figures, tables = design.figures, found.tables
    held = [cell for cell, figure in enumerate(figures) if figure.held_out]
    if not held:
        return tables
    owners = [request.families if request else None for request in design.requests]
    paper = np.array([[figure.value] for figure in figures])
    model = Likelihood.learn(design, found.points, tables, threads)
    noise = np.nan_to_num(tables - model.scales.expected(model.emulator.at(found.points)))
    predicted = tables.copy()
    for cell in held:
        known = [
            other
            for other, figure in enumerate(figures)
            if not figure.held_out and owners[other] == owners[cell]
        ]
        slopes = np.linalg.lstsq(noise[known].T, noise[cell], rcond=1e-6)[0]
        predicted[cell] += slopes @ np.nan_to_num(paper[known] - tables[known])
        if model.scales.is_fraction[cell]:
            predicted[cell] = predicted[cell].clip(0, 1)
    return predicted
