"""One model of a document, behind every result's terminal, Markdown, HTML and LaTeX.

Blocks are plain data. Their text is unescaped, users' text included: each renderer escapes it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    """Level 2 is a section, since the document's title is level 1."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """A paragraph that stands out. An ordinary one is just a `str`."""

    text: str
    lead: str = ""
    """Opening words, in bold."""
    tone: Literal["plain", "good", "warning", "bad", "aside"] = "plain"


@dataclass(frozen=True)
class Code:
    """Something that readers copy, such as a hash or a command. It is never wrapped."""

    text: str
    label: str = ""


@dataclass(frozen=True)
class Commands:
    """Lines to type into a shell, after a sentence that says what they do."""

    text: str
    lines: Sequence[str]
    lead: str = ""


@dataclass(frozen=True)
class Link:
    """A table's cell that leads to the heading with the text `heading`."""

    text: str
    heading: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Contents:
    """Links to these headings."""

    headings: Sequence[str]


@dataclass(frozen=True)
class Item:
    """An entry of a list that has a label, or entries of its own."""

    text: str
    label: str = ""
    children: Sequence[str] = ()


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str | Item]


@dataclass(frozen=True)
class Table:
    """Cells are shown as `str` shows them, so format numbers first."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    name: str = ""
    """For a renderer that saves a table by itself."""
    label: str = ""
    """Such as "Table 2". It is no part of the caption, since a manuscript has its own numbers."""


@dataclass(frozen=True)
class Picture:
    """A figure, saved as `name`.svg and `name`.png. It is drawn only when it is needed."""

    name: str
    draw: Callable[[], "Figure"] = field(compare=False)
    caption: str = ""
    label: str = ""


@dataclass(frozen=True)
class Markdown:
    """Markdown by a study's own author, such as its discussion. It is not escaped."""

    source: str


Block = (
    str | Heading | Paragraph | Code | Commands | Contents | Bullets | Table | Picture | Markdown
)


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
    notes: Sequence[str] = ()
    """Warnings. A terminal prints them on standard error, and a page ends with them."""
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    """Data to save beside the report, by path within the folder."""
    inputs: Sequence[Path] = ()
    """The files that the result came from, which saving it must not replace."""

    @property
    def page(self) -> list[Block]:
        """All that a saved page shows: the title, the blocks and the notes."""
        notes = [Bullets(self.notes)] if self.notes else []
        return [Heading(self.title, level=1), *self.blocks, *titled("Notes", notes)]

    @property
    def pictures(self) -> list[Picture]:
        return [block for block in self.blocks if isinstance(block, Picture)]


def titled(heading: str, blocks: Sequence[Block]) -> list[Block]:
    """The blocks under a heading, or nothing if there are none."""
    if not blocks:
        return []
    return [Heading(heading), *blocks]


def anchors(blocks: Iterable[Block]) -> dict[str, str]:
    """Each heading's anchor, by its text. They are the ones that GitHub gives Markdown headings."""
    found, seen = {}, Counter[str]()
    for block in blocks:
        if isinstance(block, Heading):
            slug = re.sub(r"[^\w\- ]", "", block.text.lower()).replace(" ", "-")
            found[block.text] = f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1
    return found


def full_caption(block: Table | Picture) -> str:
    return f"{block.label}. {block.caption}".strip() if block.label else block.caption
