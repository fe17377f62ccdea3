"""A document, or one of its tables, as LaTeX."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, assert_never

from sim.output.document import (
    Block,
    Bullets,
    Code,
    Commands,
    Contents,
    Document,
    Heading,
    Item,
    Markdown,
    Paragraph,
    Picture,
    Table,
    full_caption,
)
from sim.output.markdown import parser
from sim.output.tex_text import PREAMBLE, escaped, printed_length

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_OPENING = r"""\documentclass{article}
\usepackage[margin=25mm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1.2ex}
\raggedright
"""
_RULES = r"""\providecommand{\toprule}{\hline}%
\providecommand{\midrule}{\hline}%
\providecommand{\bottomrule}{\hline}%
"""
_HEADINGS = {1: r"{\LARGE\bfseries %s\par}", 2: r"\section*{%s}"}
_MARKUP = {
    "strong": r"\textbf{%s}",
    "em": r"\emph{%s}",
    "paragraph": "%s\n\n",
    "heading": "\\subsection*{%s}\n",
    "bullet_list": "\\begin{itemize}\n%s\\end{itemize}\n",
    "ordered_list": "\\begin{enumerate}\n%s\\end{enumerate}\n",
    "list_item": r"\item %s",
    "blockquote": "\\begin{quote}\n%s\\end{quote}\n",
}
_LINE = 80
"""About the characters of small type on a line of a one-column page."""
_GAP = 1.5
"""In characters: the space between columns, and the slack within one."""
_NARROWEST = 4  # an id such as "C2" is all capitals, which are wider than the average letter
_SHORT_COLUMN = 18
_LINES_IN_A_PIECE = 32


def render(document: Document, figure_folder: str) -> str:
    """A file that pdflatex compiles by itself.

    Args:
        document: What to render.
        figure_folder: Where each picture is, as NAME.pdf.
    """
    body = "\n\n".join(_block(block, figure_folder) for block in document.page)
    return f"{_OPENING}{PREAMBLE}\\begin{{document}}\n{body}\n\\end{{document}}\n"


def table_file(table: Table) -> str:
    """A table for `\\input`, without its caption. It needs no package.

    Args:
        table: What to render.
    """
    return f"{PREAMBLE}{_table(table)}\n"


def _block(block: Block, figure_folder: str) -> str:
    match block:
        case str():
            return escaped(block)
        case Heading():
            return _HEADINGS.get(block.level, r"\subsection*{%s}") % escaped(block.text)
        case Paragraph():
            text = _led(block.lead, block.text)
            return rf"\emph{{{text}}}" if block.tone == "aside" else text
        case Code():
            label = f"{escaped(block.label)}: " if block.label else ""
            return rf"{label}\texttt{{{escaped(block.text)}}}"
        case Commands():
            lines = "".join(rf"\texttt{{{escaped(line)}}}\par " for line in block.lines)
            return f"{_led(block.lead, block.text)}\n{_MARKUP['blockquote'] % lines}"
        case Contents():
            return _led("Contents.", " · ".join(block.headings))
        case Bullets():
            return _list(map(_item, block.items))
        case Table():
            return f"\\smallskip{_caption(full_caption(block))}\\nopagebreak\n{_table(block)}"
        case Picture():
            size = r"width=0.9\linewidth,height=0.75\textheight,keepaspectratio"
            image = rf"\includegraphics[{size}]{{{figure_folder}/{block.name}.pdf}}"
            return f"{image}\\par\\nopagebreak\n{_caption(full_caption(block))}\\medskip"
        case Markdown():
            from markdown_it.tree import SyntaxTreeNode

            return _markup(SyntaxTreeNode(parser().parse(block.source)))
    assert_never(block)


def _caption(text: str) -> str:
    return rf"{{\small {escaped(text)}\par}}"


def _led(lead: str, text: str) -> str:
    return rf"\textbf{{{escaped(lead)}}} {escaped(text)}" if lead else escaped(text)


def _list(items: Iterable[str]) -> str:
    return _MARKUP["bullet_list"] % "".join(f"\\item {item}\n" for item in items)


def _item(item: str | Item) -> str:
    if isinstance(item, str):
        return escaped(item)
    children = _list(map(escaped, item.children)) if item.children else ""
    return f"{_led(item.label, item.text)}\n{children}".rstrip()


def _markup(node: "SyntaxTreeNode") -> str:
    """An author's Markdown. Of what has no counterpart here, such as a link, the text is kept."""
    match node.type:
        case "text":
            return escaped(node.content)
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return rf"\texttt{{{escaped(node.content)}}}"
        case "fence" | "code_block":
            return "".join(
                rf"\texttt{{{escaped(line)}}}\par " for line in node.content.splitlines()
            )
        case "table":
            header, *rows = (
                [_plain(cell) for cell in row.children] for row in node.walk() if row.type == "tr"
            )
            return _table(Table(header, rows)) + "\n\n"
    return _MARKUP.get(node.type, "%s") % "".join(map(_markup, node.children))


def _plain(node: "SyntaxTreeNode") -> str:
    return "".join(part.content for part in node.walk() if part.type in ("text", "code_inline"))


def _table(table: Table) -> str:
    """A long table comes in pieces, each with the header, so that a page can break between them."""
    widths = _widths(table)
    columns = _columns(widths)
    pieces = [
        f"\\noindent\\begin{{tabular}}{{@{{}}{columns}@{{}}}}\n\\toprule\n{_row(table.header)}"
        f"\\midrule\n{''.join(map(_row, rows))}\\bottomrule\n\\end{{tabular}}\\par\n"
        for rows in _pieces(table.rows, widths)
    ]
    settings = "\\begingroup\\small\\setlength{\\tabcolsep}{3pt}%\n"
    return settings + _RULES + "\\medskip\n".join(pieces) + r"\endgroup"


def _columns(widths: Sequence[float]) -> str:
    """A wide table fills the line, and a narrow one takes the part that it needs."""
    line = rf"\dimexpr\linewidth-{2 * (len(widths) - 1)}\tabcolsep\relax"
    whole = max(sum(widths), _LINE - _GAP * len(widths))
    fractions = [math.floor(1000 * width / whole) / 1000 for width in widths]
    return "".join(f"p{{{fraction}{line}}}" for fraction in fractions)


def _row(cells: Sequence[object]) -> str:
    # \hspace lets TeX hyphenate a cell's first word.
    shown = (rf"\raggedright\hspace{{0pt}}{escaped(cell)}" for cell in cells)
    return " & ".join(shown) + "\\tabularnewline\n"


def _widths(table: Table) -> list[float]:
    """In characters. Short columns get what they need, and long ones share the rest."""
    needed = []
    for column, name in enumerate(table.header):
        cells = sorted((str(row[column]) for row in table.rows), key=printed_length)
        usual = cells[: math.ceil(0.8 * len(cells))]  # a few longer cells may wrap
        texts = [*usual, *" ".join([name, *cells]).split()]
        longest = max([_NARROWEST, *map(printed_length, texts)])
        needed.append(min(longest, _LINE) + _GAP)
    long = [width for width in needed if width > _SHORT_COLUMN]
    short = [width for width in needed if width <= _SHORT_COLUMN]
    rest = max(_LINE - _GAP * len(needed) - sum(short), _SHORT_COLUMN * len(long))
    if sum(long) <= rest:
        return needed
    weights = sum(map(math.sqrt, long))
    return [rest * math.sqrt(width) / weights if width in long else width for width in needed]


def _pieces(
    rows: Sequence[Sequence[object]], widths: Sequence[float]
) -> Iterator[list[Sequence[object]]]:
    piece: list[Sequence[object]] = []
    lines = 0
    for row in rows:
        height = max(
            printed_length(cell) // int(width) + 1 for cell, width in zip(row, widths, strict=True)
        )
        if piece and lines + height > _LINES_IN_A_PIECE:
            yield piece
            piece, lines = [], 0
        piece.append(row)
        lines += height
    yield piece
