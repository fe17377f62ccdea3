"""Scores stored predictions of real evaluations that were run another way.

benchmarks/interventions.py makes the predictions. They are stored because a fit's last digits
depend on the linear algebra library, and because the data are not part of the project.
"""

import numpy as np
import pandas as pd
from interventions_parts.report import discussion, figures
from interventions_parts.scoring import QUESTIONS, judge_scores, question

import sim

__all__ = ["Pairing", "discussion", "figures", "measure"]


class Pairing(sim.World):
    """Says which case's real value each stored prediction is scored against."""

    name = "pairing"

    shuffled: float = sim.probability(0.0, "At 0 a case keeps its real value; at 1 it gets any")

    def simulate(self, n: int, seed: int, *, start: int = 0) -> pd.DataFrame:
        drawn = sim.uniforms(seed, "place", n, start=start)
        own = np.arange(start, start + n)
        return pd.DataFrame({"place": (1 - self.shuffled) * own + self.shuffled * drawn})


def measure(run: sim.Run) -> dict[str, float]:
    found = judge_scores()
    for name in QUESTIONS:
        cases = question(name)
        places = run.families["cases"].simulate(len(cases.real), run.seed_for(name))["place"]
        scores = cases.scores(cases.real[np.argsort(np.asarray(places), kind="stable")])
        found |= {f"{name}.{key}": value for key, value in scores.items()}
    return found
