"""A document as one HTML file, which needs no network and runs no script."""

import base64
import html
import re
from collections.abc import Mapping
from importlib import resources
from typing import NamedTuple, assert_never

from sim.output.document import (
    Block,
    Bullets,
    Code,
    Commands,
    Contents,
    Document,
    Heading,
    Item,
    Link,
    Markdown,
    Paragraph,
    Picture,
    Table,
    anchors,
)
from sim.output.markdown import parser
from sim.output.text import printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_VERDICTS = ("pass", "fail", "inconclusive")
_SHORT_CELL = 22
"""A column whose cells have at most this many characters is never wrapped."""
_TINY_CELL = 6
"""Nor, on a phone, is one of this many, such as a column of claims' ids."""
_PHONE = "screen and (max-width: 40rem)"
_PHONE_LINE = 36
"""About the characters of a table that fit across a phone."""


class _Page(NamedTuple):
    svgs: Mapping[str, bytes]
    narrow_svgs: Mapping[str, bytes]
    anchors: Mapping[str, str]


def render(
    document: Document, svgs: Mapping[str, bytes], narrow_svgs: Mapping[str, bytes] | None = None
) -> str:
    """The whole page, with its figures inside it.

    Args:
        document: What to render.
        svgs: Each picture as SVG, by its name.
        narrow_svgs: The same pictures, laid out for a phone.
    """
    style = resources.files("sim.output").joinpath("page.css").read_text(encoding="utf-8")
    page = _Page(svgs, narrow_svgs or {}, anchors(document.page))
    body = "\n".join(_block(block, page) for block in document.page)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{_text(document.title)}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}
</main>
</body>
</html>
"""


def _text(text: object) -> str:
    return html.escape(printable(text))


def _block(block: Block, page: _Page) -> str:
    match block:
        case str():
            return f"<p>{_text(block)}</p>"
        case Heading():
            anchor = _text(page.anchors[block.text])
            return f'<h{block.level} id="{anchor}">{_text(block.text)}</h{block.level}>'
        case Paragraph():
            return f'<p class="{block.tone}">{_led(block.lead, block.text)}</p>'
        case Code():
            label = f"{_text(block.label)}: " if block.label else ""
            return f"<p>{label}<code>{_text(block.text)}</code></p>"
        case Commands():
            lines = "\n".join(f"<code>{_text(line)}</code>" for line in block.lines)
            return f'<div class="commands"><p>{_led(block.lead, block.text)}</p>{lines}</div>'
        case Contents():
            links = _list([_link(Link(heading, heading), page) for heading in block.headings])
            return f"<nav><strong>Contents</strong>{links}</nav>"
        case Bullets():
            return _list([_item(item) for item in block.items])
        case Table():
            return _table(block, page)
        case Picture():
            return _picture(block, page)
        case Markdown():
            return str(parser().render("\n".join(map(printable, block.source.splitlines()))))
    assert_never(block)


def _led(lead: str, text: str) -> str:
    return f"<strong>{_text(lead)}</strong> {_text(text)}" if lead else _text(text)


def _list(items: list[str]) -> str:
    return "<ul>\n" + "".join(f"<li>{item}</li>\n" for item in items) + "</ul>"


def _item(item: str | Item) -> str:
    if isinstance(item, str):
        return _text(item)
    children = _list([_text(child) for child in item.children]) if item.children else ""
    return _led(item.label, item.text) + children


def _link(link: Link, page: _Page) -> str:
    return f'<a href="#{_text(page.anchors[link.heading])}">{_text(link)}</a>'


def _caption(block: Table | Picture) -> str:
    return _led(f"{block.label}." if block.label else "", block.caption)


def _table(table: Table, page: _Page) -> str:
    """On a phone each row of a wide table becomes a card, whose cells show their `data-label`."""
    widths = [
        max((len(str(row[column])) for row in table.rows), default=0)
        for column in range(len(table.header))
    ]
    head = "".join(f'<th scope="col">{_text(name)}</th>' for name in table.header)
    rows = [
        "".join(_cell(*cell, page) for cell in zip(row, table.header, widths, strict=True))
        for row in table.rows
    ]
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    caption = f'<p class="caption">{_caption(table)}</p>\n' if _caption(table) else ""
    longest_words = (max(map(len, name.split()), default=0) for name in table.header)
    line = sum(map(max, widths, longest_words))
    fits = len(widths) <= 2 or (len(widths) == 3 and line <= _PHONE_LINE)
    return (
        f'{caption}<div class="{"table" if fits else "table wide"}"><table>\n'
        f"<thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody>\n</table></div>"
    )


def _cell(cell: object, label: str, width: int, page: _Page) -> str:
    classes = "short" if width <= _SHORT_CELL else "long"
    if width <= _TINY_CELL:
        classes += " tiny"
    if str(cell) in _VERDICTS:
        classes += f" {cell}"
    elif str(cell) in ("", "–"):
        classes += " blank"
    content = _link(cell, page) if isinstance(cell, Link) else _text(cell)
    return f'<td class="{classes}" data-label="{_text(label)}">{content}</td>'


def _picture(picture: Picture, page: _Page) -> str:
    alternative = _text(picture.caption.partition(". ")[0] or picture.name)
    image = f'<img alt="{alternative}" src="{_source(page.svgs[picture.name])}">'
    caption = _caption(picture)
    if narrow := page.narrow_svgs.get(picture.name):
        image = f'<picture><source media="{_PHONE}" srcset="{_source(narrow)}">{image}</picture>'
        if re.search(r"\bleft\b(?!-| out)", picture.caption, re.IGNORECASE):
            caption += ' <span class="phone">On this screen, any left panel is on top.</span>'
    below = f"<figcaption>{caption}</figcaption>" if caption else ""
    return f"<figure>{image}{below}</figure>"


def _source(svg: bytes) -> str:
    """An SVG that is an image's source can neither run scripts nor restyle the page."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
