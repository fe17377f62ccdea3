"""What the MyPCBench study measures and draws."""

import math
from typing import Any

from sim import Result, Run
from sim import figures as style
from sim.stats.conjunction import k_eff
from sim.worlds.rubric.falloff import APP_BINS, falloff_figure
from sim.worlds.rubric.kernel import SETUP_STEPS
from sim.worlds.rubric.shapes import cells

FAMILIES = ("claude", "gpt", "qwen")
NAMED_MODES = {
    "stop": "Premature DONE",
    "skip": "Skipped app",
    "abandon": "Surface error",
    "partial": "Partial artifact",
    "hallucinate": "Hallucination",
    "shortcut": "Console shortcut",
}
MODES = [f"mode[{mode}]" for mode in NAMED_MODES]
BUDGETS = range(10, 101, 5)
WITHIN_BUDGETS = [f"perfect_within[{budget}]" for budget in BUDGETS]
LOGNORMAL_PACE = {"pace_spread": 0, "pace_sd": 0.5}  # set after the fact, from Opus's late gain
FOR_CLAIMS = ["perfect[7+]", "k_eff[1]", "zero_score_steps"]
FOR_FIGURES = [
    *("perfect", "score", "steps", "zero_score", *MODES, *WITHIN_BUDGETS),
    *(f"{rate}[{apps}]" for rate in ("perfect", "score", "k_eff") for apps in APP_BINS),
]
PAPER_ZERO_SCORE_STEPS = {"claude": (52, 85), "gpt": (22, 31), "qwen": (52, 85)}  # second-hand


def ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom > 0 else math.nan


def measure(run: Run) -> dict[str, float]:
    values, modes = {}, {}
    for family, world in run.families.items():
        tally = world.tally(run.sizes["tasks"], run.seed_for(family))
        for statistic in FOR_CLAIMS if run.claims_only else FOR_FIGURES + FOR_CLAIMS:
            values[f"{family}.{statistic}"] = tally[statistic]
        values[f"{family}.drop_ratio"] = ratio(
            tally["perfect_drop[1,7+]"], tally["score_drop[1,7+]"]
        )
        values[f"{family}.knowledge_gap"] = tally["knowledge_pass"] - tally["side_effect_pass"]
        modes[family] = {mode: tally[mode] for mode in MODES}

    if not run.claims_only:
        long_tailed = run.families["claude"].replace(**LOGNORMAL_PACE)
        tally = long_tailed.tally(run.sizes["tasks"], run.seed_for("claude"))
        values |= {f"lognormal.{name}": tally[name] for name in ("perfect", *WITHIN_BUDGETS)}

    leading = {max(MODES, key=modes[family].__getitem__) for family in FAMILIES}
    stops = math.fsum(modes[family]["mode[stop]"] for family in FAMILIES)
    return values | {
        "distinct_leading_modes": float(len(leading)),
        "gpt_share_of_stops": ratio(modes["gpt"]["mode[stop]"], stops),
        "zero_score_steps_ratio": ratio(
            values["qwen.zero_score_steps"], values["gpt.zero_score_steps"]
        ),
    }


def figures(result: Result) -> dict[str, Any]:
    title, families = "Perfect and score by the number of apps", list(result.families)
    falloff = falloff_figure(
        title, families, lambda name: result[name].mean, result.plan.paper, names=result.plan.labels
    )
    return {
        "falloff": falloff,
        "k_eff": _k_eff(result),
        "signatures": _signatures(result),
        "zero_score_steps": _zero_score_steps(result),
        "budget": _budget(result),
    }


def _k_eff(result: Result) -> Any:
    figure, (axis,) = style.new_figure("Effective number of independent rubrics")
    for index, family in enumerate(FAMILIES):
        means = [result[f"{family}.k_eff[{apps}]"].mean for apps in APP_BINS]
        axis.plot(means, label=f"{result.label(family)}, simulated", **style.series(index))
    opus = [k_eff(0.66, 0.874), k_eff(0.36, 0.679)]
    axis.plot([0.06, 3.06], opus, "o", mfc="white", color=style.COLOURS[0], label="Opus, paper")
    axis.axhline(6.5, color=style.GREY, linewidth=1)
    axis.text(0, 6.6, "Mean rubrics in a task", color=style.GREY)
    axis.set_xticks(range(4), [apps.replace("-", "–") for apps in APP_BINS])
    axis.set(xlabel="Apps in the task", ylabel="K_eff = ln(perfect) / ln(score)", ylim=(0, 7.5))
    style.legend_below(figure)
    return figure


def _signatures(result: Result) -> Any:
    title = "Simulated failure signatures: tasks that lost a rubric to each mode"
    figure, axes = style.new_figure(title, 3, height=2.9, sharex=True, sharey=True)
    for axis, family, colour in zip(axes, FAMILIES, style.COLOURS, strict=False):
        fractions = [result[f"{family}.{mode}"].mean for mode in MODES]
        bars = axis.barh(list(NAMED_MODES.values()), fractions, color=colour)
        axis.bar_label(bars, [f"{fraction:.1%}" for fraction in fractions], padding=3)
        axis.set(title=result.label(family), xticks=[])
        axis.margins(x=0.3)
        axis.grid(False)
        axis.spines["bottom"].set_visible(False)
    axes[0].invert_yaxis()
    return figure


def _zero_score_steps(result: Result) -> Any:
    figure, (axis,) = style.new_figure("How long zero-score trajectories last", height=2.6)
    for row, family in enumerate(FAMILIES):
        low, high = PAPER_ZERO_SCORE_STEPS[family]
        label = "Paper: range over similar models (second-hand)"
        axis.barh(row, high - low, 0.55, low, color="#DDDDDD", label=label)
        mean = result[f"{family}.zero_score_steps"].mean
        axis.plot(mean, row, "D", color="black", label="Simulated mean")
        axis.annotate(f"{mean:.0f}", (mean, row), (7, 0), textcoords="offset points", va="center")
    axis.set_yticks(range(3), map(result.label, FAMILIES))
    axis.set(xlabel="Steps", xlim=(0, 100), ylim=(2.5, -0.5))
    axis.grid(False)
    style.legend_below(figure)
    return figure


def _budget(result: Result) -> Any:
    def curve(family: str) -> list[float]:
        return [result[f"{family}.{name}"].mean for name in WITHIN_BUDGETS]

    def note(text: str, family: str, steps: int, at: int, above: float) -> None:
        height = result[f"{family}.perfect_within[{steps}]"].mean
        arrow = {"arrowstyle": "->", "color": style.GREY}
        axis.annotate(text, (steps, height), (at, height + above), arrowprops=arrow)

    figure, (axis,) = style.new_figure("Perfect against the step budget", height=4.2)
    for index, family in enumerate(FAMILIES):
        label = f"{result.label(family)}, simulated"
        axis.plot(BUDGETS, curve(family), label=label, **style.series(index))
    label = "Claude with a lognormal pace (added after the fact)"
    axis.plot(BUDGETS, curve("lognormal"), ":", color="black", label=label)
    note("The paper's Qwen levels off here", "qwen", 25, 39, 0.05)
    note("The paper's GPT levels off here", "gpt", 60, 68, -0.07)
    gains = (
        "The paper's Opus is still gaining here.\n"
        f"Over the last ten steps Claude gains {_late_gain(result, 'claude')}\n"
        f"points, or {_late_gain(result, 'lognormal')} with a lognormal pace."
    )
    note(gains, "lognormal", 100, 63, -0.17)
    axis.set(xlabel="Step budget", ylabel="Perfect", ylim=(0, None))
    style.percent_axis(axis.yaxis)
    style.legend_below(figure, 2)
    return figure


def _late_gain(result: Result, family: str) -> str:
    """In points of perfect, from a budget of 90 steps to one of 100."""
    before, after = (result[f"{family}.perfect_within[{steps}]"].mean for steps in (90, 100))
    return "undefined" if math.isnan(after) else f"{100 * (after - before):.1f}"


def discussion(result: Result) -> str:
    topics = _drop_ratio, _clustering, _paper_size, _zero, _step_budgets, _weights, _rival
    return "\n".join(f"- {' '.join(topic(result).split())}" for topic in topics)


def _verdicts_under(result: Result, control: str) -> dict[str, str]:
    (found,) = (entry for entry in result.to_dict()["controls"] if entry["id"] == control)
    return {claim["id"]: claim["verdict"] for claim in found["claims"]}


def _drop_ratio(result: Result) -> str:
    lead = "The drop ratio"
    if _verdicts_under(result, "independent")["P0"] == "pass":
        lead = "The drop ratio does not show that failures cluster"
    return f"""**{lead}.** From 1 to 7+ apps, Claude's drop in perfect is
        {result.text("claude.drop_ratio")} times its drop in score, against the paper's 1.54 for
        Opus. Independent rubrics give {result.under("independent", "claude.drop_ratio").mean:.2f}.
        It is {result.text("gpt.drop_ratio")} for GPT and {result.text("qwen.drop_ratio")} for
        Qwen."""


def _clustering(result: Result) -> str:
    lead = "The effective number of rubrics"
    if result.passed("K1") and _verdicts_under(result, "independent")["K1"] == "fail":
        lead += " does show clustering"
    return f"""**{lead}.** On one app, Claude's rubrics fail as if there were
        {result.text("claude.k_eff[1]")} independent ones. Rubrics that are independent give
        {result.under("independent", "claude.k_eff[1]").mean:.2f}. From the paper's figures, Opus
        has 3.09 on one app and 2.64 on 7+."""


def _paper_size(result: Result) -> str:
    holds = result.claims.set_index("id")["holds_at_paper_size"]
    lead = "At the paper's size"
    if any(result.passed(claim) and holds[claim] < 0.9 for claim in ("P0", "P2", "P3")):
        lead = "The paper's size often misses what is true"
    return f"""**{lead}.** On {result.plan.paper_sizes["tasks"]} tasks, P0 holds in
        {holds["P0"]:.0%} of replicates, P2 in {holds["P2"]:.0%} and P3 in {holds["P3"]:.0%}."""


def _zero(result: Result) -> str:
    none_of_22 = (1 - result["qwen.perfect[7+]"].mean) ** 22
    return f"""**P2 is looser than the paper's claim.** The paper's Qwen is perfect on none of the
        22 tasks with 7+ apps, and P2 reads that zero as "under one task in 22". The simulated rate
        is {result.text("qwen.perfect[7+]")}, which gives none of 22 with a chance of
        {none_of_22:.0%}."""


def _step_budgets(result: Result) -> str:
    def levels_off(family: str) -> str:
        enough = 0.95 * result[f"{family}.perfect"].mean
        for budget in BUDGETS:
            if result[f"{family}.perfect_within[{budget}]"].mean >= enough:
                return f"{budget} steps"
        return "no budget shown"

    claude = result.families["claude"]
    most_rubrics = max(rubrics for _, rubrics in cells(claude.shape))
    longest = SETUP_STEPS + (1 + claude.pace_spread) * claude.steps_per_rubric * most_rubrics
    built_in = ""
    if claude.pace_sd == 0 and longest <= 90:
        built_in = f"""That miss is built in: with a uniform pace, none of Claude's perfect
            trajectories can take over {math.ceil(longest)} steps."""
    return f"""**Step budgets.** Perfect reaches 95% of its final value by {levels_off("qwen")} for
        Qwen and {levels_off("gpt")} for GPT; the paper has them level near 25 and 60. The paper's
        Opus is still gaining at 100 steps, and Claude gains {_late_gain(result, "claude")}
        points over the last ten. {built_in} With a lognormal pace, whose spread was chosen after
        the fact, it gains {_late_gain(result, "lognormal")} points, and its perfect rate goes
        from {result.text("claude.perfect")} to {result.text("lognormal.perfect")}. GPT's
        trajectories average {result.text("gpt.steps")}, against the paper's 45.8."""


def _weights(result: Result) -> str:
    verdicts = _verdicts_under(result, "weighted")
    same_shape = all(world.shape == "study" for world in result.families.values())
    lead = "Rubric weights"
    if same_shape and all(verdict == result.verdict(claim) for claim, verdict in verdicts.items()):
        lead += " change no verdict"
    drop_ratio = result.under("weighted", "claude.drop_ratio").mean
    rubrics = result.under("weighted", "claude.k_eff[1]").mean
    passing = [claim for claim, verdict in verdicts.items() if verdict == "pass"]
    return f"""**{lead}** (checked after the fact). The benchmark weighs its rubrics, and the claims
        were made for equal weights. Weights can't change which tasks are perfect. With the
        benchmark's own weights, {len(passing)} of the {len(verdicts)} claims pass, Claude's drop
        ratio is {drop_ratio:.2f} and its effective number of rubrics is {rubrics:.2f}."""


def _rival(result: Result) -> str:
    lead, rivals = "GPT's premature stops", ""
    if result.passed("P1"):
        lead = "GPT's deficit has a rival explanation"
        rivals = "The two are rival explanations of the same figures. Neither study rules one out."
    return f"""**{lead}.** Here GPT stops prematurely on {result.text("gpt.mode[stop]")} of its
        tasks. The study mypcbench_judge fits GPT-5.5's same overall rates with a far better agent
        and an outage of the judge. {rivals}"""
