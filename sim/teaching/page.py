"""The lesson as one page. Every slider position is worked out here; the script only looks it up."""

import json
import math
import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

import numpy as np

from sim.core.rng import uniforms
from sim.stats import wilson
from sim.stats.conjunction import k_eff
from sim.teaching.model import failure_chances, typical_counts
from sim.teaching.numbers import MANY_APPS
from sim.teaching.paper import SOURCES, TAU_BENCH, TAU_EXAMPLE, Group
from sim.teaching.parts import Chapter, Explorer, Settings, Text, fixed, per_hundred

# With 100 tasks and a score in whole points, tasks that pass or fail whole fill the grid exactly.
TASKS, MOST_RUBRICS = 100, 20
_SCORES = np.arange(101) / 100
_CORRELATIONS = np.arange(11) / 10


class Slider(NamedTuple):
    label: str
    notches_per_unit: int
    lowest: int
    highest: int


_SLIDERS = {
    "pass_rate": Slider("Pass rate", 100, 0, 100),
    "rubrics": Slider("Rubrics", 1, 1, MOST_RUBRICS),
    "correlation": Slider("Correlation", 10, 0, 10),
    # On the most apps a notch costs one whole point of score, which is another row of the table.
    "stress": Slider("Stress for each app", 100 * (MANY_APPS - 1), 0, 40),
}


def page(title: str, introduction: str, chapters: Sequence[Chapter], paper: Sequence[Group]) -> str:
    _, one, many = paper
    data = {
        "manyApps": MANY_APPS,
        "paper": [_point(one), _point(many)],
        "trials": [100 * value for value in TAU_BENCH[TAU_EXAMPLE]],
        # Fixed shuffles, for looks: where each task stands, and which of its rubrics fail first.
        "taskOrder": _shuffled("tasks", TASKS),
        "rubricOrder": [_shuffled(f"rubrics {task}", MOST_RUBRICS) for task in range(TASKS)],
        "table": [
            [_by_score(count, correlation) for correlation in _CORRELATIONS]
            for count in range(1, MOST_RUBRICS + 1)
        ],
    }
    template, style, figures, script = (
        files("sim.teaching").joinpath(name).read_text("utf-8")
        for name in ("page.html", "page.css", "figures.js", "page.js")
    )
    return Template(template).substitute(
        style=style,
        script=figures + script,
        data=json.dumps(data, separators=(",", ":"), allow_nan=False),
        title=escape(title),
        introduction=escape(introduction),
        chapters="\n".join(_chapter(count, chapter) for count, chapter in enumerate(chapters, 1)),
        sources=escape(SOURCES),
    )


def _shuffled(name: str, n: int) -> Any:
    return uniforms(0, f"teach.{name}", n).argsort(kind="stable").tolist()


def _by_score(rubrics: int, correlation: float) -> dict[str, Any]:
    chances = failure_chances(_SCORES, rubrics, correlation)
    rates = chances[:, 0].clip(0).tolist()
    counts = typical_counts(chances, TASKS).tolist()
    return {
        "perfect": [round(100 * rate, 9) for rate in rates],
        "perfectText": [per_hundred(rate) for rate in rates],
        "kEffText": [fixed(value, 2) for value in map(k_eff, rates, _SCORES)],
        "failingAtLeast": [[count for count in row if count] for row in counts],
    }


def _point(group: Group) -> dict[str, Any]:
    rate = group.perfect
    interval = wilson(rate.value * rate.n, rate.n)
    return {
        "rubrics": group.rubrics,
        "score": 100 * group.score.value,
        "perfect": 100 * rate.value,
        "interval": [100 * interval.low, 100 * interval.high],
    }


def _chapter(count: int, chapter: Chapter) -> str:
    question = chapter.question
    choices = []
    for letter, choice in question.lettered.items():
        right = " data-right" if letter == question.right_letter else ""
        choices.append(f"<button{right}>({letter}) {escape(choice)}<b></b></button>")
    return f"""<section id="chapter-{count}">
<h2>{count}. {escape(chapter.title)}</h2>
{_blocks(chapter.setup)}
<fieldset class="question"><legend><b>Guess first.</b> {_text(question.text)}</legend>
{"".join(choices)}</fieldset>
<div class="after-guess">
<p class="answer" tabindex="-1"><b></b> {_text(question.answer)}</p>
{_blocks(chapter.explanation)}
{_explorer(count, chapter.explorer)}
</div>
</section>"""


def _explorer(count: int, explorer: Explorer) -> str:
    opening = _notches(explorer.opening)
    sliders = []
    for name, notch in opening.items():
        slider = _SLIDERS[name]
        sliders.append(
            f'<div><label for="{name}-{count}">{slider.label}</label> <span></span>'
            f'<input id="{name}-{count}" name="{name}" type="range" autocomplete="off" '
            f'min="{slider.lowest}" max="{slider.highest}" value="{notch}"></div>'
        )
    buttons = _preset("Reset", explorer.opening)
    if explorer.question:
        buttons = _preset("Set the sliders to the question", explorer.question) + buttons
    note = f'<p class="note">{_text(text)}</p>\n' if (text := _note(explorer)) else ""
    readouts = "".join(f'<div data-readout="{name}"></div>' for name in explorer.readouts)
    figures = "".join(f'<figure data-figure="{name}"></figure>' for name in explorer.figures)
    return f"""<div class="explorer" role="group" aria-label="Sliders for chapter {count}" hidden>
<p class="invitation"><b>Try it.</b> {_text(explorer.invitation)}</p>
{note}<div class="presets">{buttons}</div>
<div class="sliders">{"".join(sliders)}</div>
<div class="readouts" aria-live="polite">{readouts}</div>
<div class="figures">{figures}</div>
</div>"""


def _note(explorer: Explorer) -> str:
    is_exact = all(
        math.isclose(notch, explorer.opening[name] * _SLIDERS[name].notches_per_unit)
        for name, notch in _notches(explorer.opening).items()
    )
    if explorer.note or is_exact:
        return explorer.note
    return "The sliders open at the nearest numbers that they have."


def _preset(label: str, settings: Settings) -> str:
    return f'<button data-notches="{escape(json.dumps(_notches(settings)))}">{label}</button>'


def _notches(settings: Settings) -> dict[str, int]:
    """The nearest position of each slider."""
    notches = {}
    for name, value in settings.items():
        slider = _SLIDERS[name]
        notches[name] = min(round(value * slider.notches_per_unit), slider.highest)
    if 0 < settings.get("pass_rate", 0) < 1:
        # 0% and 100% show no penalty, so a rate between them must not round to either.
        notches["pass_rate"] = min(max(notches["pass_rate"], 1), 99)
    return notches


def _text(text: str) -> str:
    """Raise the exponent of a power. The name pass^k stays as papers write it."""
    return re.sub(r"(?<!pass)\^(K|\d+(?:\.\d+)?)", r"<sup>\1</sup>", escape(text))


def _blocks(blocks: Sequence[Text]) -> str:
    return "\n".join(map(_block, blocks))


def _block(block: Text) -> str:
    if isinstance(block, str):
        return f"<p>{_text(block)}</p>"
    head = "".join(f"<th>{escape(name)}</th>" for name in block.header)
    rows = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in block.rows)
    return f"<table><tr>{head}</tr>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
