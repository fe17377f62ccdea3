"""The words that a report gives before it uses them."""

import re
from collections.abc import Iterable

SIMULATED = "Simulated numbers here are not benchmark results."
_MEANINGS = {
    r"\bworlds?\b": "A world is a simulation of agents and tasks, with set parameters.",
    r"\bfamil(y|ies)\b": "A family is one named set of parameters, usually one simulated agent's.",
    r"\btrajector(y|ies)\b": "A trajectory is one agent's one trial of one task.",
    r"\brubrics?\b": "A rubric is one of the checks by which a task is graded.",
    r"\bpass\^": "pass^k is the chance that all of k trials of a task succeed.",
    r"\bpass@": "pass@k is the chance that at least one of k trials succeeds.",
    r"\bmargin\b": "A margin is half the width of a 95% interval.",
    r"\breplicates?\b": "A replicate is one simulated copy of the whole study.",
    r"\bcontrols?\b": "A control reruns the study with one thing changed.",
}


def used_in(texts: Iterable[str]) -> list[str]:
    """A sentence for each of the words that these texts use."""
    text = " ".join(texts).lower()
    return [meaning for word, meaning in _MEANINGS.items() if re.search(word, text)]
