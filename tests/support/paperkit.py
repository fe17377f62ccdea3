"""Two published tables, for the tests of new, adopt and predict."""

from pathlib import Path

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


def table(text, name="table.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)
