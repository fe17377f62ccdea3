"""The tables of a LaTeX source, cell by cell."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from pylatexenc import latex2text, latexwalker
from pylatexenc.latexwalker import LatexEnvironmentNode, LatexMacroNode, LatexSpecialsNode
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from sim.parsing.typeset import LONGEST_CELL, Cell, Printed, figure_in, one_line

# Each is given with its arguments: { is required, and [ and * are optional.
_TABLES = {
    **dict.fromkeys(("tabular", "longtable", "tblr", "NiceTabular", "array"), "[{"),
    **dict.fromkeys(("tabular*", "tabularx", "tabulary"), "{[{"),
}
_WRAPPERS = {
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
    typed = "".join(node.latex_verbatim() for node in nodes if _macro(node) or _arguments(node))
    spans = dict(re.findall(r"\\multi(row|column)(?:\[\w\])?\{(-?[1-9]\d{0,2})\}", typed))
    return Cell(reader.cell(nodes), abs(int(spans.get("column", 1))), int(spans.get("row", 1)))


class _Text(latex2text.LatexNodes2Text):  # type: ignore[misc]
    """An author's own macro, such as \\oursys, is a name unless it only styles something."""

    def __init__(self) -> None:
        super().__init__(_symbols(), strict_latex_spaces=True)
        self._defined: dict[str, str] = {}
        self._names_macros = False

    def define(self, arguments: list[Any]) -> None:
        *_, name, body = ["", "", *(argument.latex_verbatim() for argument in arguments)]
        if "#" not in body:
            self._defined[name.strip("{\\}")] = self.cell(arguments[-1:])[:LONGEST_CELL]

    def cell(self, nodes: list[Any]) -> str:
        self._names_macros = False
        text = self._plain(nodes)
        self._names_macros = True
        return text if figure_in(text) else self._plain(nodes)

    def _plain(self, nodes: list[Any]) -> str:
        text = one_line(self.nodelist_to_text(nodes))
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
            return sign + str(self.nodelist_to_text(arguments[-1:]))
        if self.latex_context.get_macro_spec(name) is not None and not _SWITCH.fullmatch(name):
            return str(super().macro_node_to_text(node))
        source, end = node.parsing_state.s, node.pos + node.len
        following = source[end : end + 2]
        is_style = arguments or re.match(r"\{[^}]", following) or _SWITCH.fullmatch(name)
        if is_style or not self._names_macros:
            # The space keeps the error in 45.2\std{1} from becoming a digit.
            follows_digit = re.search(r"\d[{}$]*$", source[max(node.pos - 8, 0) : node.pos])
            return " " * bool(follows_digit) + str(self.nodelist_to_text(arguments[-1:]))
        return str(name + node.macro_post_space)


@functools.cache
def _symbols() -> Any:
    return latex2text.get_default_latex_context_db()
