"""Tables as they are typeset: Markdown and LaTeX rows, and the marks on a cell."""

import csv
import io
import re
import unicodedata

_MARKDOWN_RULE = re.compile(r"^ *\|? *:?-+:? *(\| *:?-+:? *)+\|? *$", re.MULTILINE)
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_LATEX_ROW = re.compile(r"(?<!\\)&.*\\\\", re.DOTALL)
_ARGUMENT = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_OPTION = r"(?:\[[^\]]*\]|\([^)]*\))"
_LATEX_LAYOUT = re.compile(
    rf"\\(?:begin|end|caption|label|cite[a-z]*|footnote(?:mark)?|tnote|[hv]space|(?:row|cell)?color"
    rf"|cline|cmidrule|h?phantom|setlength|addlinespace)\*?(?![a-z])(?:{_OPTION}|{_ARGUMENT})*"
    rf"|\\(?:textcolor|resizebox{_ARGUMENT}){_ARGUMENT}"
)
_LATEX_SYMBOLS = {
    "pm": "±",
    "geq": "≥",
    "ge": "≥",
    "leq": "≤",
    "le": "≤",
    "textasciicircum": "^",
    "textless": "<",
    "textgreater": ">",
    "dagger": "†",
    "ddagger": "‡",
    "dag": "†",
    "ast": "*",
}
_SPAN = re.compile(r"\\multi(row|column)(?:\[\w\])?\{(\d{1,3})\}" + _ARGUMENT)
_EMPHASIS = re.compile(r"(\*\*|__|`)(.+?)\1|</?(?:b|i|u|em|strong)>|<sup>[*†‡]+</sup>")
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()]*\)")
_MARKS = "*†‡§↑↓ "
_LONGEST_CELL = 1000


def as_delimited(text: str) -> str:
    """A Markdown or LaTeX table as CSV, line for line. Other text is returned as it is."""
    text = _FENCE.sub("", text)
    lines = text.split("\n")
    if _MARKDOWN_RULE.search(text):
        rows = [_markdown_cells(line) for line in lines]
    elif "\\\\" in text and any(_LATEX_ROW.search(line[:_LONGEST_CELL]) for line in lines):
        rows = _latex_rows(lines)
    else:
        return text
    written = io.StringIO()
    csv.writer(written, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)
    return written.getvalue()


def spaced_header(text: str) -> int | None:
    """The line of a header whose cells only spaces separate, as in text copied from a PDF."""
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if re.match(r" *(model|agent)s? +\S", line, re.IGNORECASE):
            return None if re.search(r"[,;|\t]", "".join(lines[number - 1 :])) else number
    return None


def _markdown_cells(line: str) -> list[str]:
    if "|" not in line or _MARKDOWN_RULE.match(line):
        return []
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
    return [plain(re.sub(r"\\([^\w\s])", r"\1", cell)) for cell in cells]


def _latex_rows(lines: list[str]) -> list[list[str]]:
    """A row may run over several lines. It is given the number of its last."""
    rows: list[list[str]] = []
    pending = ""
    spanning: dict[int, tuple[int, str]] = {}  # by column: the rows still to fill, and the text
    for line in lines:
        # A percent sign starts a comment, unless a number shows that its backslash was forgotten.
        line = _LATEX_LAYOUT.sub("", re.sub(r"(?<![\\\d(])%.*", "", line))
        if "&" in pending or line.lstrip().startswith("&"):
            line = f"{pending} {line}"
        row, ended, pending = re.sub(r"\\\\\[[^\]]*\]", r"\\\\", line).partition("\\\\")
        if not ended:
            row, pending = "", row
        rows.append(_latex_cells(row, spanning) if "&" in row else [])
    if "&" in pending:  # the last row needs no \\
        rows[-1] = _latex_cells(pending, spanning)
    return rows


def _latex_cells(row: str, spanning: dict[int, tuple[int, str]]) -> list[str]:
    cells: list[str] = []
    for typed in re.split(r"(?<!\\)&", row):
        spans = {kind: int(count) for kind, count in _SPAN.findall(typed)}
        text, column = _latex_text(_SPAN.sub("", typed)), len(cells)
        rows_left, above = spanning.pop(column, (0, ""))
        if not text and rows_left > 0:
            text, spans["row"] = above, rows_left
        spanning[column] = (spans.get("row", 1) - 1, text)
        cells += [text, *[""] * (spans.get("column", 1) - 1)]
    return cells


def _latex_text(cell: str) -> str:
    cell = re.sub(r"\\([a-zA-Z]+)", lambda name: _LATEX_SYMBOLS.get(name[1], ""), cell)
    cell = re.sub(r"(?<!\\)[${}]", "", cell)
    cell = re.sub(r"~|\\[ ,;!]", " ", cell)
    cell = re.sub(r"[_^](?=[±*†‡])", "", re.sub(r"\\(\W|_)", r"\1", cell))
    return plain(cell.replace("--", "–"))


def plain(cell: str) -> str:
    """A cell without its emphasis or its link."""
    if len(cell) > _LONGEST_CELL:
        return cell
    return _EMPHASIS.sub(lambda found: found[2] or "", _LINK.sub(r"\1", cell)).strip()


def unmarked(cell: str) -> str:
    """A cell without emphasis, and without the stars, daggers and arrows around it."""
    return plain(cell).strip(_MARKS)


def name_key(name: str) -> str:
    """Names with one key are the same model or group, typed in two ways."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def value_and_error(cell: str) -> tuple[str, bool]:
    """The number in a cell such as "**24.0** ± 3.2%", and whether an error followed it."""
    value, *error = re.split(r"\(? *(?:±|\+/?-)", plain(cell), maxsplit=1)
    value = value.strip(_MARKS + "_")
    if error and "%" in error[0] and not value.endswith("%"):
        value += "%"
    return value, bool(error)
