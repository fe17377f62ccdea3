"""The tables of a Markdown or HTML page, cell by cell."""

import bisect
import html
import itertools
import re
from html.parser import HTMLParser

from sim.parsing.typeset import LONGEST_CELL, Cell, Printed, html_text, one_line, plain

_RULE = re.compile(r"(?=.*[|+])(?=.*[-=])[-=:|+\s]+")
_HEADING = re.compile(r"#{1,6} ")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_DATA = re.compile(r"\|[\s*]*\d+(\.\d+%?|%)[\s*]*\|")
_MATH = re.compile(r"\$[^$]*[\\^_][^$]*\$")


def page_tables(text: str) -> list[Printed]:
    """The tables in Markdown and in HTML, in their order. A README often has both."""
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
    lines = text.split("\n")
    tables = _markdown_tables(lines)
    if "<table" in text.lower():
        parser = _HtmlTables()
        parser.feed(text)
        parser.close()
        tables += [table for table in parser.tables if table.rows]
    headings = [at for at, line in enumerate(lines) if _HEADING.match(line)]
    for table in tables:
        if not table.caption and (above := bisect.bisect(headings, table.rows[0][0] - 2)):
            table.caption = plain(lines[headings[above - 1]].lstrip("#"))
    return sorted(tables, key=lambda table: table.rows[0][0])


def _markdown_tables(lines: list[str]) -> list[Printed]:
    """Runs of lines with bars, and a rule among them.

    A Markdown library would drop a row's extra cells in silence, and shift those of a row without
    borders whose first cell is empty. So it reads only what is in a cell.
    """
    tables: list[Printed] = []
    header, between = "", []
    runs = itertools.groupby(enumerate(lines, 1), lambda each: _is_in_table(each[1]))
    for in_table, numbered in runs:
        run = list(numbered)
        if not in_table:
            between = [(number, line) for number, line in run if line.strip()]
            continue
        rules = [at for at, (_, line) in enumerate(run) if at and _RULE.fullmatch(line)]
        if rules and not (tables and not between and _DATA.search(run[rules[0] - 1][1])):
            run, header = run[rules[0] - 1 :], run[rules[0] - 1][1]
            tables.append(Printed(has_spans=False))
        elif tables and (not between or run[0][1].count("|") == header.count("|")):
            run = between[-1:] + run  # the table goes on, after an empty line or a heading
        else:
            continue
        rows = [(number, line) for number, line in run if not _RULE.fullmatch(line)]
        tables[-1].rows += [(number, _cells(line, header)) for number, line in rows]
    return [table for table in tables if table.rows]


def _is_in_table(line: str) -> bool:
    return "|" in line or bool(_RULE.fullmatch(line))


def _cells(line: str, header: str) -> list[Cell]:
    if header.lstrip().startswith("|") or line.count("|") == header.count("|") + 2:
        line = line.strip().removeprefix("|").removesuffix("|")
    return [Cell(plain(_without_math(cell))) for cell in re.split(r"(?<!\\)\|", line)]


def _without_math(cell: str) -> str:
    if len(cell) > LONGEST_CELL or not _MATH.search(cell):
        return cell
    from sim.parsing.latex import latex_text

    return _MATH.sub(lambda found: latex_text(found[0]), cell)


class _HtmlTables(HTMLParser):
    """HTML lets a row or a cell end where the next one starts."""

    def __init__(self) -> None:
        super().__init__()
        self.tables: list[Printed] = []
        self._open: list[Printed] = []
        self._pieces: list[str] | None = None
        """Of the open cell or caption."""
        self._spans: tuple[int, int] | None = None
        """Of the open cell."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("table", "caption", "tr", "td", "th"):
            self._end_cell()
        if tag == "table":
            self.tables.append(Printed(omits_covered=True))
            self._open.append(self.tables[-1])
        elif not self._open:
            return
        elif tag == "tr":
            self._open[-1].rows.append((self.getpos()[0], []))
        elif tag == "caption":
            self._pieces, self._spans = [], None
        elif tag in ("td", "th"):
            if not self._open[-1].rows:
                self.handle_starttag("tr", [])
            spans = {name: int(n) for name, n in attrs if n and re.fullmatch(r"[1-9]\d{0,3}", n)}
            self._pieces, self._spans = [], (spans.get("colspan", 1), spans.get("rowspan", 1))
        elif self._pieces is not None:
            self._pieces.append(f"<{tag}>")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("table", "caption", "tr", "td", "th"):
            self._end_cell()
        if tag == "table" and self._open:
            self._open.pop()
        elif self._pieces is not None:
            self._pieces.append(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        if self._pieces is not None:
            self._pieces.append(html.escape(data))

    def close(self) -> None:
        super().close()
        self._end_cell()

    def _end_cell(self) -> None:
        if self._pieces is None:
            return
        text = one_line(_without_math(html_text("".join(self._pieces))))
        if self._spans is None:
            self._open[-1].caption = text
        else:
            self._open[-1].rows[-1][1].append(Cell(text, *self._spans))
        self._pieces = None
