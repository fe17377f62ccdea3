"""Tables for the tests of new, adopt and predict, and ways to read one."""

from pathlib import Path

from sim.papers.table import read_paper

# From the README of sierra-research/tau-bench (MIT licence).
TAU = """model,domain,n,pass^1,pass^2,pass^3,pass^4
sonnet,airline,50,.460,.326,.263,.225
gpt-4o,airline,50,.420,.273,.220,.200
sonnet,retail,115,.692,.576,.509,.462
gpt-4o,retail,115,.604,.491,.430,.383
"""

# TheAgentCompany's, second-hand.
COMPANY = """Model,n,Success,Score
Sonnet,175,24.0%,34.4%
Flash,175,11.4%,19.0%
GPT-4o,175,8.6%,16.7%
Llama-405b,175,7.4%,14.1%
"""

TWO_TABLES = "# A\n|Model|SR|\n|-|-|\n|owl|75%|\n\n# B\n|Model|SR|\n|-|-|\n|owl|20%|"


def table(text, name="table.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def brief(figures):
    return "; ".join(f"{name} {100 * value:g} of {n}" for name, value, n in figures)


def read(text, **options):
    given = table(text) if isinstance(text, str) else text
    return brief((f.measurement, f.value, f.n) for f in read_paper(given, **options).figures)
