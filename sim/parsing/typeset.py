"""A typeset table's cells as a reader sees them: text without markup, and the figure in it."""

import functools
import html
import re
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from markdown_it import MarkdownIt

from sim.parsing.cells import NO_VALUE

LONGEST_CELL = 1000
_MAY_HAVE_MARKUP = re.compile(r"[*_`\[<&\\~]")
_STYLES = "a|b|br|center|code|div|em|font|i|img|ins|mark|nobr|p|small|span|strong|sub|sup|tt|u"
_OTHER_TAG = re.compile(rf"<(?!/?(?:{_STYLES})(?:\s[^<>]*)?/?>)", re.IGNORECASE)
_RAISED_OR_LOWERED = re.compile(r"<(su[pb])>([\w.,]{1,5})</\1>", re.IGNORECASE)
_STRUCK = re.compile(r"~~(.{1,80}?)~~|<(del|s|strike)\b[^<>]*>(.{1,80}?)</\2>", re.IGNORECASE)
_RESTYLED = re.compile(r"(?<=\d)(?=(?:</(\w+)>)*(?:<(?!\1\b)\w[^<>]*>)+[-−+]?\d)")
_MACRO = re.compile(r"\\[A-Za-z]+(?=\{.{1,40}\} ?[{\d.])")
_FOOTNOTE = re.compile(r"\[\^\w+\]")
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\u200b\u2060\ufeff\xad]")  # colour codes come first
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹]+")
STARS = "*∗†‡§"
_MARKS = rf"(?:[{STARS}↑↓ ]|\^[\w,]{{0,3}})*"
_FIGURE = re.compile(
    rf"[{STARS}↑↓ ]*[$€£]? ?(?P<value>[-−+]?(?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?) ?(?P<percent>%)?"
    rf"(?: ?/ ?(?P<of>\d+))?{_MARKS}(?P<aside>(?:[_(\[±]|\+/?-|(?<=[↑↓])\d).*)?"
)
_MISSING = {*NO_VALUE, "/", "---", "−", "‑", "n.a.", "tbd"}


class Cell(NamedTuple):
    text: str
    across: int = 1
    down: int = 1
    """A negative span runs upwards."""


@dataclass
class Printed:
    """A table as it was typed."""

    caption: str = ""
    rows: list[tuple[int, list[Cell]]] = field(default_factory=list)
    """Each with the number of its line."""
    has_spans: bool = True
    """Its format can merge cells. In others, an empty cell continues the title on its left."""
    omits_covered: bool = False
    """A place that a cell above covers is left out, and not typed empty."""


class Figure(NamedTuple):
    """What a cell such as "24.0% ± 3.2" or "41/50" says."""

    value: str
    """The number as it was typed, with its % sign."""
    of: int | None = None
    """The whole, if the value counts a part of it."""
    aside: str = ""
    """What follows the number: an error, an interval or a gain."""


def plain(cell: str) -> str:
    """A cell of text or Markdown without its emphasis, links, footnotes and tags of style."""
    if len(cell) > LONGEST_CELL or not _MAY_HAVE_MARKUP.search(cell):
        return one_line(cell)
    cell = _OTHER_TAG.sub("&lt;", _FOOTNOTE.sub("", _without_struck_figures(cell)))
    return html_text(_markdown().renderInline(cell))


def _without_struck_figures(cell: str) -> str:
    def kept(found: re.Match[str]) -> str:
        return "" if figure_in(_untagged(found[1] or found[3])) else found[0]

    return _STRUCK.sub(kept, cell)


@functools.cache
def _markdown() -> MarkdownIt:
    return MarkdownIt()


def html_text(fragment: str) -> str:
    """A superscript, or a number in another style, is not taken for a figure's last digits."""
    signs = {"sup": "^", "sub": "_"}
    fragment = _without_struck_figures(fragment)
    fragment = _RAISED_OR_LOWERED.sub(lambda found: signs[found[1].lower()] + found[2], fragment)
    fragment = re.sub(r"(?i)<(?:br|/?p|/?div)\b[^<>]*>", " ", fragment)
    apart = _untagged(_RESTYLED.sub("_", fragment))
    return apart if figure_in(apart) else _untagged(fragment)


def _untagged(fragment: str) -> str:
    return one_line(html.unescape(re.sub("<[^<>]*>", "", fragment)))


def one_line(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", text).split())


def with_carets(text: str) -> str:
    """pass^2 for pass²."""
    text = _SUPERSCRIPT.sub(lambda found: f"^{found[0]}", text).replace("ˆ", "^")
    return unicodedata.normalize("NFKC", text)


def unmarked(cell: str) -> str:
    """A cell without the stars, daggers and arrows around it."""
    return cell.strip(f"{STARS}↑↓ ")


def name_key(name: str) -> str:
    """Names with one key may be one model or group, typed in two ways."""
    squeezed = with_carets(name).casefold().replace(" ", "")
    return re.sub(r"\^\w{1,2}$", "", squeezed).rstrip(".") or name


def unread_macro(cell: str) -> str:
    """The LaTeX macro that a cell starts with, if it was left as typed over its numbers."""
    return found[0] if (found := _MACRO.match(cell)) else ""


def is_missing(cell: str) -> bool:
    return unmarked(cell).lower() in _MISSING


@functools.lru_cache(2**15)
def figure_in(cell: str) -> Figure | None:
    """None if the cell is missing or holds text."""
    if len(cell) > LONGEST_CELL:
        return None
    # In "45.2 +1.3", the second number is an aside, as it would be in brackets.
    text = re.sub(r"(\.\d+%?) (?=[-−+]?\d*\.?\d+%?$)", r"\1 _", with_carets(cell))
    if not (found := _FIGURE.fullmatch(text)):
        return None
    value, aside = found["value"], found["aside"] or ""
    if found["percent"] or ("%" in aside and re.match(r"[_( ]*(±|\+/?-)", aside)):
        return Figure(f"{value}%", None, aside)
    if found["of"]:
        return Figure(value, int(found["of"]))
    if value.isdecimal() and (share := re.fullmatch(r"\(([\d.,]+) ?%\)", aside)):
        return Figure(f"{share[1]}%")  # a count and its share
    return Figure(value, None, aside)
