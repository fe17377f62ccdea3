"""The tables and the figures."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interventions_parts.scoring import AMOUNTS, JUDGES, LATER, RATES, WORLD, question, rows_of
from sim import Result
from sim.figures import COLOURS, GREY, legend_below, new_figure, percent_axis

BENCHMARKS = {
    "swebench": "SWE-bench",
    "swebench_pro": "SWE-bench Pro",
    "tau2bench": "τ²-bench",
    "terminalbench": "Terminal-Bench",
    "aime2024": "AIME 2024",
    "aime2025": "AIME 2025",
    "gpqa_diamond": "GPQA Diamond",
    "math500": "MATH-500",
    "cyber": "Cyber tasks",
    "osworld": "OSWorld",
    "terminalbench1": "Terminal-Bench 1",
    "terminalbench2": "Terminal-Bench 2",
}
RULES = {
    "share_kept": "others' share kept",
    "scaled_share": "others' share at the same multiple of mean steps",
    "as_finished": "as often as finished runs",
    "as_longest": "as often as the longest",
    "half_as_often": "half as often",
    "beta_binomial": "beta-binomial",
    "pooled_beta_binomial": "pooled beta-binomial",
}
# A rerun's estimate is scored as a distance, which has no interval of its own.
_ESTIMATED = [name for name in RATES + AMOUNTS if name != "rerun"]
_WITH_INTERVALS = [name for name in RATES + AMOUNTS if name != "distance"]
_DRAWN = (
    *("lower", "higher", "changed", "picked", "retried", "pass_any", "pass_all"),
    *("fresh_higher", "fresh_retried"),
)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _hundredths(value: float, sign: str = "") -> str:
    return f"{100 * value:{sign}z.1f}".replace("-", "−")


def _title(result: Result, name: str) -> str:
    return result.plan.labels[name] + (" (%)" if name in AMOUNTS else "")


def _rule(name: str) -> str:
    return RULES.get(name, name.replace("_", " "))


def _against_zero(value: float, margin: float, above: str, below: str) -> str:
    word = above if value > margin else below if value < -margin else "inconclusive"
    signed = _hundredths(value, "+")
    if signed == "+0.0":  # as the evidence for a claim shows it
        signed = f"{100 * value:+.2f}".replace("-", "−")
    return f"{signed} ± {_hundredths(margin)}, {word}"


def _accuracy(result: Result, name: str) -> list[str]:
    cases, scored = question(name), "rerun" if name == "distance" else name
    inside, width = (result[f"{scored}.{key}"].mean for key in ("coverage", "width"))
    return [
        _title(result, name),
        f"{len(cases.real)} ({len(set(cases.agents))})",
        _hundredths(result[f"{name}.miss"].mean),
        _hundredths(result[f"{name}.bias"].mean, "+"),
        f"{inside:.0%} ({_hundredths(width)})",
    ]


def _rivals(result: Result, name: str) -> list[str]:
    naive, rival, lead, margin = (
        result[f"{name}.{key}"].mean for key in ("naive_miss", "rival_miss", "lead", "lead_margin")
    )
    misses = question(name).misses(question(name).real)
    best = min((rule for rule in misses if rule != WORLD), key=lambda rule: misses[rule].mean())
    return [
        _title(result, name),
        _hundredths(naive),
        f"{_hundredths(rival)} ({_rule(best)})",
        _against_zero(lead, margin, "win", "loss"),
    ]


def _scores(result: Result, names: Sequence[str]) -> list[str]:
    return [
        _table(
            ["Question", "Cases (agents)", "Miss", "Bias", "Inside (width)"],
            (_accuracy(result, name) for name in names),
        ),
        "The simple rules miss by this much:",
        _table(
            ["Question", "Naive", "Best rule", "Lead"], (_rivals(result, name) for name in names)
        ),
    ]


def _fits(name: str) -> NDArray[np.bool_]:
    return np.array([row["fits"] == "1" for row in rows_of(name)])


def _by_benchmark(result: Result, name: str) -> Iterable[list[str]]:
    cases = question(name)
    misses, is_inside = cases.misses(cases.real)[WORLD], cases.is_inside(cases.real)
    fits = _fits(name)
    for benchmark in np.unique(cases.benchmarks):
        own = cases.benchmarks == benchmark
        yield [
            _title(result, name),
            BENCHMARKS.get(benchmark, benchmark),
            _hundredths(misses[own].mean()),
            f"{is_inside[own].sum()} of {own.sum()}",
            str((~fits[own]).sum()),
        ]


def _by_verdict_of_tune() -> str:
    cases = [question(name) for name in _WITH_INTERVALS]
    is_inside = np.concatenate([each.is_inside(each.real) for each in cases])
    fits = np.concatenate([_fits(name) for name in _WITH_INTERVALS])
    return (
        f"Of the {fits.sum()} cases whose fit was accepted, {is_inside[fits].mean():.0%} lie "
        f"inside their intervals. Of the other {(~fits).sum()}, {is_inside[~fits].mean():.0%} do. "
        "This split was not registered."
    )


def _worst_of_each(result: Result, name: str) -> list[str]:
    cases = question(name)
    worst = {rule: cases.worst(misses) for rule, misses in cases.misses(cases.real).items()}
    own = worst.pop(WORLD)
    rules = (
        f"{_rule(rule)} {_hundredths(worst[rule])}" for rule in sorted(worst, key=worst.__getitem__)
    )
    lead, margin = (result[f"{name}.{key}"].mean for key in ("worst_lead", "worst_lead_margin"))
    return [
        _title(result, name),
        _hundredths(own),
        "; ".join(rules),
        _against_zero(lead, margin, "win", "loss"),
    ]


def _by_length(result: Result, name: str) -> list[str]:
    short, long, rise, margin = (
        result[f"{name}.{key}"].mean for key in ("short", "long", "rise", "rise_margin")
    )
    change = _against_zero(rise, margin, "rises", "falls")
    return [result.plan.labels[name], f"{short:.1%}", f"{long:.1%}", change]


def discussion(result: Result) -> str:
    several = [name for name in _ESTIMATED if len(set(question(name).benchmarks)) > 1]
    kinds = [
        f"{judge}_{kind}" for judge in JUDGES for kind in ("errors", "false_pass", "false_fail")
    ]
    parts = [
        "### Every question",
        "Numbers are in points, or where marked in percent of the real value. The bias is the mean "
        "of predicted less real. A lead is the best rule's miss less the simulator's, ± half its "
        "95% interval.",
        *_scores(result, _ESTIMATED),
        "### After the fact",
        "These predictions were made when the answers were known, so they test nothing. They say "
        "what the commands give now, and what helps.",
        *_scores(result, LATER),
        "### Each predictor's worst benchmark",
        "A rule that suits one benchmark may fail on the next, with nothing to warn its user.",
        _table(
            ["Question", "Simulator", "Rules", "Lead over the safest"],
            (_worst_of_each(result, name) for name in several),
        ),
        "### Each benchmark",
        "The last column counts the cases whose fit `tune` rejected, which are scored too.",
        _by_verdict_of_tune(),
        _table(
            ["Question", "Benchmark", "Miss", "Inside", "Rejected"],
            (row for name in _WITH_INTERVALS for row in _by_benchmark(result, name)),
        ),
        "### Judges' errors and length",
        "On General AgentBench. One judge is GPT-5, and the other is the agent's own model.",
        _table(
            ["Errors", "Shorter half", "Longer half", "Change, in points"],
            (_by_length(result, name) for name in kinds),
        ),
    ]
    return "\n\n".join(parts)


def _predictions(result: Result) -> Any:
    title = "Real results against the simulator's predictions"
    figure, axes = new_figure(title, 3, 3, height=7.6, sharex=True, sharey=True)
    for axis, name in zip(axes, _DRAWN, strict=True):
        cases = question(name)
        is_inside = cases.is_inside(cases.real)
        axis.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        for own, label, colour, marker in (
            (is_inside, "Inside its 95% interval", COLOURS[0], "o"),
            (~is_inside, "Outside it", COLOURS[1], "x"),
        ):
            real = cases.real[own]
            axis.hlines(real, cases.low[own], cases.high[own], colour, linewidth=0.7, alpha=0.35)
            predicted = cases.predicted[WORLD][own]
            axis.plot(predicted, real, marker, color=colour, markersize=3.5, label=label)
        axis.set(title=result.plan.labels[name], xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axis.set(xlabel="Predicted", ylabel="Real", xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axis.grid(False)
        axis.label_outer()
        percent_axis(axis.xaxis)
        percent_axis(axis.yaxis)
    legend_below(figure)
    return figure


def figures(result: Result) -> dict[str, Any]:
    return {"predictions": _predictions(result)}
