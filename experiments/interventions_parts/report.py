"""The tables and the figure."""

from typing import Any

from sim import Result


def discussion(result: Result) -> str:
    return ""


def figures(result: Result) -> dict[str, Any]:
    return {}
