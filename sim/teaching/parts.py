"""What a chapter is made of, and how the lesson writes its numbers."""

import math
from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from sim.output.document import Block, Bullets, Heading, Item, Paragraph, Table

Text = str | Table

Settings = Mapping[str, float]
"""Values for some of the sliders: `pass_rate`, `rubrics`, `correlation` and `stress`."""


class Question(NamedTuple):
    text: str
    choices: Sequence[str]
    right: int
    answer: str

    @property
    def lettered(self) -> dict[str, str]:
        return dict(zip(ascii_lowercase, self.choices, strict=False))

    @property
    def right_letter(self) -> str:
        return ascii_lowercase[self.right]


class Explorer(NamedTuple):
    """One chapter's sliders on the page. It names readouts and figures that page.js draws."""

    invitation: str
    opening: Settings
    readouts: Sequence[str]
    figures: Sequence[str]
    question: Settings | None = None
    """The settings that show the question's answer."""
    note: str = ""
    """Why the sliders open at other numbers than those of the chapter's text."""


class Chapter(NamedTuple):
    """The title, setup and question give away no answer, and use only terms that a setup explains.

    So together they make a sheet of questions. The rest waits for the reader's guess.
    """

    title: str
    setup: Sequence[Text]
    question: Question
    explanation: Sequence[Text]
    explorer: Explorer

    def before_guess(self, number: int) -> list[Block]:
        choices = [Item(text, f"({letter})") for letter, text in self.question.lettered.items()]
        return [
            Heading(f"{number}. {self.title}"),
            *self.setup,
            Paragraph(self.question.text, lead="Guess first."),
            Bullets(choices),
        ]

    def after_guess(self) -> list[Block]:
        lead = f"The answer is ({self.question.right_letter})."
        return [Paragraph(self.question.answer, lead), *self.explanation]


def fixed(value: float, decimals: int) -> str:
    """Round halves up, as a student would. `fixed` in page.js follows the same rule."""
    if math.isnan(value):
        return "undefined"
    scale = 10**decimals
    return f"{math.floor(value * scale + 0.5 + 1e-7) / scale:.{decimals}f}"


def per_hundred(fraction: float) -> str:
    """To one decimal, but never 0.0 for something that happens, or 100.0 for one that may not."""
    text = fixed(100 * fraction, 1)
    if text == "0.0" and fraction > 0:
        return "<0.1"
    if text == "100.0" and fraction < 1:
        return ">99.9"
    return text


def rate(fraction: float) -> str:
    return f"{per_hundred(fraction)}%"


def as_given(value: float) -> str:
    """A number that the reader or a paper gave, with no digit added or rounded away."""
    return f"{value:.12g}"


def given_rate(fraction: float) -> str:
    return f"{as_given(100 * fraction)}%"
