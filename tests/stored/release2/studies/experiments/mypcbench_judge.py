"""What the study of MyPCBench's judge measures and draws."""

import functools
import math
from statistics import linear_regression
from typing import Any

import numpy as np

from sim import Result, Run
from sim import figures as style

JUDGES = {"per_rubric": "Per-rubric judge", "whole_task": "Whole-task judge"}
RUBRIC_COUNTS = range(3, 11)
BATCHES = (25, 50, 100, 200, 400, 800)
MODELS = {
    "opus": "Claude Opus 4.6",
    "sonnet": "Claude Sonnet 4.6",
    "gpt": "GPT-5.5",
    "mini": "GPT-5.4 mini",
    "qwen35": "Qwen 3.5 35B",
    "qwen9": "Qwen 3.5 9B",
}


def ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan


def measure(run: Run) -> dict[str, float]:
    values = _outages(run)
    if run.wants("agreement", "bias"):
        values |= _judges(run)
    if run.wants("variance", "mean_error"):
        values |= _sampling_error(run)
    return values


def _judges(run: Run) -> dict[str, float]:
    rows = run.families["claude"].trajectories(run.sizes["tasks"], run.seed_for("claude"))
    failed, rubrics = rows.column("failed"), rows.column("n_rubrics")
    groups: dict[str, Any] = {"": rubrics > 0}
    if not run.claims_only:
        groups |= {f"[{count}]": rubrics == count for count in RUBRIC_COUNTS}
    values = {}
    for judge in JUDGES:
        truth = {"failed": failed, "rubrics": rubrics}
        judged = rows.judged(failed=run.families[judge].grade(truth, run.seed_for(judge)))
        mistakes = np.bitwise_count(judged.column("failed") ^ failed)
        biases = {
            "score_bias": judged.column("score") - rows.column("score"),
            "perfect_bias": judged.column("success").astype(int) - rows.column("success"),
        }
        for suffix, members in groups.items():
            wrong = ratio(mistakes[members].sum(), rubrics[members].sum())
            values[f"{judge}.agreement{suffix}"] = 1 - wrong
            for name, bias in biases.items():
                values[f"{judge}.{name}{suffix}"] = ratio(bias[members].sum(), members.sum())
    return values | {
        "agreement_advantage": values["per_rubric.agreement"] - values["whole_task.agreement"],
        "bias_ratio": ratio(values["per_rubric.perfect_bias"], values["per_rubric.score_bias"]),
    }


def _sampling_error(run: Run) -> dict[str, float]:
    """The per-rubric judge's error in the mean score of N tasks, from a pool cut into batches."""
    judged = run.families["claude"].then(run.families["per_rubric"])
    rows = judged.trajectories(run.sizes["pool"], run.seed_for("pool"))
    errors = np.cumsum(rows.column("score") - rows.column("true_score"))
    values, logs = {}, []
    for n in BATCHES:
        batches = np.diff(errors[n - 1 :: n], prepend=0) / n
        variance = batches.var(ddof=1) if len(batches) > 1 else math.nan
        values[f"per_rubric.error_variance[{n}]"] = variance
        values[f"per_rubric.mean_error[{n}]"] = batches[0] if len(batches) else math.nan
        logs.append(math.log(variance) if variance > 0 else math.nan)
    slope, _ = linear_regression([math.log(n) for n in BATCHES], logs)
    return values | {"variance_slope": slope}


def _outages(run: Run) -> dict[str, float]:
    """Each model's first perfect rate, as the paper's rescored rate times the fraction spared."""
    paper = {figure.measurement: figure.value for figure in run.paper}
    values = {"outage_error": 0.0, "rubric_outage_error": 0.0}
    for model in MODELS:
        world, outage = run.families[model], run.families[f"{model}_first"]
        where = run.sizes["tasks"], run.seed_for(model)
        rates = _rates(world, outage, *where)
        values[f"{model}.perfect"] = rates["true_success"]
        values[f"{model}.score"] = rates["true_score"]
        values[f"{model}_first.score"] = rates["score"]
        if not run.wants("predicted", "outage_"):
            continue
        for name, error, judge in (
            ("predicted", "outage_error", outage),
            ("predicted_by_rubric", "rubric_outage_error", outage.replace(strikes="rubric")),
        ):
            spared = ratio(_rates(world, judge, *where)["success"], rates["true_success"])
            values[f"{model}_first.{name}"] = predicted = paper[f"{model}.perfect"] * spared
            values[error] += abs(predicted - paper[f"{model}_first.predicted"]) / len(MODELS)
    return values | {"outage_advantage": values["rubric_outage_error"] - values["outage_error"]}


@functools.lru_cache(1024)  # so that tuning one model's parameter reruns that model alone
def _rates(world: Any, outage: Any, tasks: int, seed: int) -> dict[str, float]:
    rows = world.then(outage).trajectories(tasks, seed)
    names = "true_success", "true_score", "success", "score"
    return {name: float(rows.column(name).mean()) for name in names}


def figures(result: Result) -> dict[str, Any]:
    return {
        "rubrics": _rubrics(result),
        "sample_size": _sample_size(result),
        "outage": _rescore(result),
    }


def _rubrics(result: Result) -> Any:
    title = "Simulated judges against the number of rubrics in a task"
    figure, axes = style.new_figure(title, 3, height=3.3)
    panels = {
        "agreement": "Verdicts that are right",
        "score_bias": "Bias of score, in points",
        "perfect_bias": "Bias of perfect, in points",
    }
    for axis, (name, shown) in zip(axes, panels.items(), strict=True):
        for index, (judge, label) in enumerate(JUDGES.items()):
            means = [result[f"{judge}.{name}[{count}]"].mean for count in RUBRIC_COUNTS]
            axis.plot(RUBRIC_COUNTS, means, label=label, **style.series(index))
        axis.set(title=shown, xlabel="Rubrics", xticks=RUBRIC_COUNTS)
        axis.locator_params("y", steps=[1, 2, 5])
    style.percent_axis(axes[0].yaxis)
    axes[1].sharey(axes[2])
    axes[2].yaxis.set_major_formatter(lambda value, _: f"{100 * value:.0f}".replace("-", "−"))
    axes[2].set_ylim(top=0)
    style.legend_below(figure)
    return figure


def _sample_size(result: Result) -> Any:
    from matplotlib.ticker import LogLocator

    figure, (axis,) = style.new_figure("A simulated judge's noise and bias, by the number of tasks")
    lines = {
        "Size of the bias": [abs(result[f"per_rubric.mean_error[{n}]"].mean) for n in BATCHES],
        "Standard deviation": [
            result[f"per_rubric.error_variance[{n}]"].mean ** 0.5 for n in BATCHES
        ],
    }
    for index, (label, errors) in enumerate(lines.items()):
        axis.loglog(BATCHES, 100 * np.array(errors), label=label, **style.series(2 + index))
    axis.axvline(184, color=style.GREY, linewidth=0.8)
    axis.text(
        190, 0.04, "MyPCBench: 184 tasks", color=style.GREY, transform=axis.get_xaxis_transform()
    )
    axis.minorticks_off()
    axis.set_xticks(BATCHES, map(str, BATCHES))
    axis.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.yaxis.set_major_formatter("{x:g}")
    axis.set(xlabel="Tasks", ylabel="Error in mean score, in points")
    axis.margins(y=0.25)
    style.legend_below(figure)
    return figure


def _rescore(result: Result) -> Any:
    figure, (axis,) = style.new_figure("The first perfect rates, predicted from the rescored ones")
    paper, rows = {f.measurement: f.value for f in result.plan.paper}, np.arange(len(MODELS))
    rescored = [paper[f"{model}.perfect"] for model in MODELS]
    first = [paper[f"{model}_first.predicted"] for model in MODELS]
    axis.barh(rows, rescored, 0.7, color="#E2E2E2", label="Paper, rescored (second-hand)")
    axis.barh(rows, first, 0.7, color="#B0B0B0", label="Paper, first")
    kinds = {
        "predicted": "Outage of whole tasks",
        "predicted_by_rubric": "Outage of single rubrics",
    }
    for index, (name, label) in enumerate(kinds.items()):
        means = [result[f"{model}_first.{name}"].mean for model in MODELS]
        look = style.series(index) | {"linestyle": "", "markersize": 6.5, "clip_on": False}
        axis.plot(means, rows + 0.3 * (index - 0.5), label=f"{label}, simulated", zorder=3, **look)
    axis.set_yticks(rows, MODELS.values())
    axis.set(xlabel="Perfect")
    axis.invert_yaxis()
    axis.grid(False)
    style.percent_axis(axis.xaxis)
    style.legend_below(figure, 2)
    return figure


def discussion(result: Result) -> str:
    topics = _conjunction, _more_tasks, _outage, _rival
    return "\n".join(f"- {' '.join(topic(result).split())}" for topic in topics)


def _conjunction(result: Result) -> str:
    lead = "The judge's bias"
    if result.passed("J3"):
        lead = "A judge pays the conjunction penalty too: one false fail spoils a perfect task"
    few, many = "per_rubric.perfect_bias[3]", "per_rubric.perfect_bias[10]"
    falloff = ""
    if result[many].high < result[few].low:
        falloff = "So some of a benchmark's falloff with task size can be its judge's."
    return f"""**{lead}.** The per-rubric judge moves score by
        {result.text("per_rubric.score_bias")} and perfect by
        {result.text("per_rubric.perfect_bias")}. On tasks of 3 rubrics it moves perfect by
        {result.text(few)}, and on tasks of 10 by {result.text(many)}. {falloff}"""


def _more_tasks(result: Result) -> str:
    noise = {n: math.sqrt(result[f"per_rubric.error_variance[{n}]"].mean) for n in (25, 800)}
    lead = "The number of tasks"
    if result.passed("J2") and abs(result["per_rubric.mean_error[800]"].mean) > 2 * noise[800]:
        lead = "More tasks shrink a judge's noise, but not its bias"
    return f"""**{lead}.** From 25 tasks to 800, the standard deviation of its error in mean score
        goes from {100 * noise[25]:.1f} to {100 * noise[800]:.1f} points. Its bias goes from
        {result.text("per_rubric.mean_error[25]")} to
        {result.text("per_rubric.mean_error[800]")}."""


def _outage(result: Result) -> str:
    rates = ", ".join(
        f"{result.families[f'{model}_first'].rate:.0%} ({name})" for model, name in MODELS.items()
    )
    lead = "The rescore"
    if result.passed("J4"):
        lead = "The rescore is consistent with whole tasks being lost, though that is no proof"
    return f"""**{lead}.** The simulated outage misses the first perfect rates by
        {result.text("outage_error")} on average, and an outage of single rubrics by
        {result.text("rubric_outage_error")}. The outage rates are {rates}."""


def _rival(result: Result) -> str:
    rate = result.families["gpt_first"].rate
    lead, rivals = "GPT-5.5's outage", ""
    if result.passed("J4") and rate > 0:
        lead = "GPT-5.5's deficit has a rival explanation"
        rivals = """The two are rival explanations of the same figures. Neither study rules one out.
            The authors' results for each task could, since an outage leaves zero scores on tasks
            that the rescore passed."""
    return f"""**{lead}.** Here its outage rate is {rate:.0%}. The study mypcbench fits the same
        first figures with no outage, and an agent that often stops prematurely. {rivals}"""
