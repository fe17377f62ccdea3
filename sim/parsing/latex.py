"""The tables of a LaTeX source, cell by cell."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

from pylatexenc import latex2text, latexwalker
from pylatexenc.latexwalker import (
    LatexEnvironmentNode,
    LatexGroupNode,
    LatexMacroNode,
    LatexSpecialsNode,
)
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from sim.parsing.typeset import LONGEST_CELL, Cell, Printed, figure_in, one_line

# Each is given with its arguments: { is required, and [ and * are optional.
_TABLES = {
    **dict.fromkeys(("tabular", "longtable", "tblr", "NiceTabular", "array"), "[{"),
    **dict.fromkeys(("tabular*", "tabularx", "tabulary"), "{[{"),
}
_STRUCK = ("sout", "xout", "cancel", "bcancel", "xcancel")
_WRAPPERS = {
    **dict.fromkeys(_STRUCK, "{"),
    **dict.fromkeys(("makecell", "shortstack", "thead"), "[{"),
    **dict.fromkeys(("textcolor", "colorbox", "rotatebox", "parbox", "raisebox"), "[{{"),
    **dict.fromkeys(("textsuperscript", "textsubscript", "textsc", "texttt", "underline"), "{"),
    "multicolumn": "{{{",
    "multirow": "[{[{[{",
    "resizebox": "*{{{",
    "href": "{{",
    "scalebox": "{[{",
    "adjustbox": "{{",
}
"""They print their last argument."""
_LAYOUT = {
    **dict.fromkeys(("cite", "citep", "citet", "includegraphics"), "*[[{"),
    **dict.fromkeys(("cmidrule", "cline", "hhline", "label", "footnote", "tnote"), "[{"),
    **dict.fromkeys(("rowcolor", "cellcolor", "color", "arrayrulecolor", "caption"), "*[{"),
    **dict.fromkeys(("hspace", "vspace", "phantom", "hphantom", "noalign", "Xhline"), "*{"),
    **dict.fromkeys(("toprule", "midrule", "bottomrule", "addlinespace", "footnotemark"), "["),
    "setlength": "{{",
    "rule": "[{{",
    "specialrule": "{{{",
    "cdashline": "{",
    "ding": "{",
    **dict.fromkeys(("newcommand", "renewcommand"), "*{[[{"),
}
"""They print nothing in a cell."""
_SWITCH = re.compile(
    r"\w*(size|series|shape|family|rule|line|strut)|(end(first|last)?(head|foot))"
    r"|bf|it|em|sc|tt|rm|sf|small|tiny|[lL]arge|centering|ragged\w+|boldmath|xspace|relax|hfill"
)
_SIGNS = {"textasciicircum": "^", "textless": "<", "textgreater": ">", "\\": " ", "newline": " "}
_SIGNS |= {"dag": "†", "ddag": "‡", "ddagger": "‡", "ast": "*", "star": "*", "le": "≤", "ge": "≥"}
_WITH_ERROR = re.compile("std|pm|err", re.IGNORECASE)
"""In a macro's name, it says that the second argument is the first one's error."""
_MOST_EXPANSIONS = 12
"""In one cell, since a macro may call itself."""


def latex_tables(source: str) -> list[Printed]:
    """Each tabular environment, or the source's bare rows if it has none."""
    walker = _walker(source)
    nodes = walker.get_latex_nodes()[0]
    reader = _Text()
    tables: list[Printed] = []
    for body, caption in _bodies(nodes, reader, ""):
        tables.append(Printed(caption, list(_rows(body, reader, walker))))
    return tables or [Printed("", list(_rows(nodes, reader, walker)))]


def latex_text(source: str) -> str:
    return _Text().cell(_walker(source).get_latex_nodes()[0])


def _walker(source: str) -> Any:
    # A percent sign starts a comment, unless a number shows that its backslash was forgotten.
    source = re.sub(r"(?<=[\d(])%", r"\\%", source)
    source = re.sub(r"(\\cmidrule(?:\[[^\]]*\])?) *\([^()]*\)", r"\1", source)
    source = re.sub(r"\\\^(?:\{\}|(?=\{?\d))", "^", source)  # pass\^{}2 has no accent
    return latexwalker.LatexWalker(source, _syntax(), tolerant_parsing=True)


@functools.cache
def _syntax() -> Any:
    context = latexwalker.get_default_latex_context_db()
    context.add_context_category(
        "tables",
        macros=[MacroSpec(name, arguments) for name, arguments in (_WRAPPERS | _LAYOUT).items()],
        environments=[EnvironmentSpec(name, arguments) for name, arguments in _TABLES.items()],
        prepend=True,
    )
    return context


def _arguments(node: Any) -> list[Any]:
    parsed = getattr(node, "nodeargd", None)
    return [argument for argument in (parsed.argnlist if parsed else []) if argument is not None]


def _macro(node: Any) -> str:
    return node.macroname if isinstance(node, LatexMacroNode) else ""


def _groups(nodes: list[Any]) -> list[Any]:
    """The groups in braces that the nodes start with."""
    return list(itertools.takewhile(lambda node: isinstance(node, LatexGroupNode), nodes))


def _filled(body: str, groups: list[Any]) -> str:
    """Each argument keeps its braces, so that two never run together."""
    typed = {f"#{number}": group.latex_verbatim() for number, group in enumerate(groups, 1)}
    body = re.sub(r"\{(#\d)\}", r"\1", body)
    return re.sub(r"#\d", lambda found: typed.get(found[0], ""), body)


def _bodies(nodes: list[Any], reader: "_Text", caption: str) -> Iterator[tuple[list[Any], str]]:
    """The outermost tables, each with the caption that stands beside it."""
    for node in nodes:
        if _macro(node) == "caption":
            caption = reader.cell(_arguments(node)[-1:])
    for node in nodes:
        if _macro(node).endswith("newcommand"):
            reader.define(_arguments(node))
        elif isinstance(node, LatexEnvironmentNode) and node.environmentname in _TABLES:
            yield node.nodelist, caption
        else:
            inside = getattr(node, "nodelist", None) or _arguments(node)
            yield from _bodies(inside, reader, caption)


def _rows(nodes: list[Any], reader: "_Text", walker: Any) -> Iterator[tuple[int, list[Cell]]]:
    """A row may run over several lines. It is given the number of its last."""
    cells: list[list[Any]] = [[]]
    for node in nodes:
        ends_row = _macro(node) in ("\\", "tabularnewline")
        if isinstance(node, LatexSpecialsNode) and node.specials_chars == "&":
            cells.append([])
        elif not ends_row:
            cells[-1].append(node)
        if ends_row or node is nodes[-1]:
            row = [_cell(cell, reader) for cell in cells]
            if any(cell.text for cell in row):
                yield walker.pos_to_lineno_colno(node.pos)[0], row
            cells = [[]]


def _cell(nodes: list[Any], reader: "_Text") -> Cell:
    nodes = reader.expanded(nodes)
    typed = "".join(node.latex_verbatim() for node in nodes if _macro(node) or _arguments(node))
    spans = dict(re.findall(r"\\multi(row|column)(?:\[\w\])?\{(-?[1-9]\d{0,2})\}", typed))
    return Cell(reader.cell(nodes), abs(int(spans.get("column", 1))), int(spans.get("row", 1)))


class _Text(latex2text.LatexNodes2Text):  # type: ignore[misc]
    """An author's own macro, such as \\oursys, is a name unless it only styles something."""

    def __init__(self) -> None:
        super().__init__(_symbols(), strict_latex_spaces=True)
        self._defined: dict[str, str] = {}
        self._templates: dict[str, tuple[int, str]] = {}
        """Each macro's number of arguments, and its body."""
        self._expansions = 0
        self._names_macros = False

    def define(self, arguments: list[Any]) -> None:
        *_, name, body = ["", "", *(argument.latex_verbatim() for argument in arguments)]
        if "#" not in body:
            self._defined[name.strip("{\\}")] = self.cell(arguments[-1:])[:LONGEST_CELL]
        elif len(arguments) > 2 and re.fullmatch(r"\[[1-9]\]", name):
            macro = arguments[-3].latex_verbatim().strip("{\\}")
            self._templates[macro] = int(name[1]), body[1:-1]

    def expanded(self, nodes: list[Any]) -> list[Any]:
        """Only a macro's body says which of several arguments it prints, and what parts them."""
        nodes, at = list(nodes), 0
        while at < len(nodes):
            count, body = self._templates.get(_macro(nodes[at]), (0, ""))
            given = _groups(nodes[at + 1 : at + 1 + count])
            is_needed = count > 1 or (count and self._has_two_numbers(nodes[at : at + 3]))
            if is_needed and len(given) == count and self._expansions < _MOST_EXPANSIONS:
                self._expansions += 1
                if len(source := _filled(body, given)) <= LONGEST_CELL:
                    nodes[at : at + 1 + count] = _walker(source).get_latex_nodes()[0]
                    continue
            at += 1
        return nodes

    def _has_two_numbers(self, nodes: list[Any]) -> bool:
        """An author's macro stands before two, as in \\res{9}{2} or \\shade{20}41."""
        name = _macro(nodes[0])
        if not name or len(nodes) < 3 or not _groups(nodes[1:2]) or self._is_known(name):
            return False
        bare = (
            re.sub(r"\\[A-Za-z]+|[{}$\\]", "", node.latex_verbatim()).strip() for node in nodes[1:]
        )
        return all(re.match(r"[\d.]", text) and figure_in(text) for text in bare)

    def _is_known(self, name: str) -> bool:
        tables = self._defined, _SIGNS, _LAYOUT, _WRAPPERS
        is_standard = self.latex_context.get_macro_spec(name) or _SWITCH.fullmatch(name)
        return bool(is_standard) or any(name in table for table in tables)

    def nodelist_to_text(self, nodelist: list[Any]) -> str:
        """Numbers that were typed apart stay apart."""
        nodes = self.expanded(nodelist)
        for at, node in enumerate(nodes):
            if self._has_two_numbers(nodes[at : at + 3]):
                if not _WITH_ERROR.search(_macro(node)) or not _groups(nodes[at + 2 : at + 3]):
                    return "".join(own.latex_verbatim() for own in nodes[at:])
                around = nodes[: at + 2], nodes[at + 2 :]
                return "±".join(map(self.nodelist_to_text, around))
        if self._names_macros:
            return str(super().nodelist_to_text(nodes))
        text = ""
        for piece in map(self.node_to_text, nodes):
            runs_on = text[-1:].isdigit() and re.match(r"\.?\d" if "." in text else r"\d", piece)
            text += "_" * bool(runs_on) + piece
        return text

    def cell(self, nodes: list[Any]) -> str:
        self._names_macros = False
        text = self._plain(nodes)
        self._names_macros = True
        return text if figure_in(text) else self._plain(nodes)

    def _plain(self, nodes: list[Any]) -> str:
        text = one_line(self.nodelist_to_text(nodes))
        self._expansions = 0
        return re.sub(r"[_^](?=[±*†‡(↑↓])", "", text)

    def environment_node_to_text(self, node: Any) -> str:
        return str(self.nodelist_to_text(node.nodelist))  # such as a title on two lines

    def macro_node_to_text(self, node: Any) -> str:
        name, arguments = node.macroname, _arguments(node)
        if name in self._defined or name in _SIGNS:
            return self._defined.get(name, _SIGNS.get(name, ""))
        if name in _LAYOUT:
            return ""
        if name in _WRAPPERS:
            sign = {"textsuperscript": "^", "textsubscript": "_"}.get(name, "")
            text = self.nodelist_to_text(arguments[-1:])
            return "" if name in _STRUCK and figure_in(one_line(text)) else sign + text
        if self.latex_context.get_macro_spec(name) is not None and not _SWITCH.fullmatch(name):
            return str(super().macro_node_to_text(node))
        source, end = node.parsing_state.s, node.pos + node.len
        following = source[end : end + 2]
        is_style = arguments or re.match(r"\{[^}]", following) or _SWITCH.fullmatch(name)
        if is_style or not self._names_macros:
            # The space keeps the gain in 45.2\up{+1} apart. A bare number is parted later.
            follows_digit = re.search(r"\d[{}$]*$", source[max(node.pos - 8, 0) : node.pos])
            is_parted = not self._names_macros and re.match(r"\{\d", following)
            space = " " if follows_digit and not is_parted else ""
            return space + self.nodelist_to_text(arguments[-1:])
        return str(name + node.macro_post_space)


@functools.cache
def _symbols() -> Any:
    return latex2text.get_default_latex_context_db()
