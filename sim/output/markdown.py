"""A document as Markdown."""

from collections.abc import Iterable, Mapping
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
    Link,
    Markdown,
    Paragraph,
    Picture,
    Table,
    anchors,
    full_caption,
)
from sim.output.text import markdown as escaped
from sim.output.text import pipe_table, printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def render(document: Document, images: Mapping[str, str] | None = None) -> str:
    """The whole document.

    Args:
        document: What to render.
        images: The file that shows each picture, by the picture's name. Others are left out.
    """
    return render_blocks(document.page, images) + "\n"


def parser() -> "MarkdownIt":
    """Reads an author's Markdown. HTML in it stays text, and an image becomes a link."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


def with_tables_apart(source: str) -> list[Block]:
    """An author's Markdown, with each table of plain text as a block of its own."""
    from markdown_it.tree import SyntaxTreeNode

    lines, done = source.split("\n"), 0
    blocks: list[Block] = []
    for node in SyntaxTreeNode(parser().parse(source)).children:
        if node.type != "table" or node.map is None:
            continue
        rows = [row.children for row in node.walk() if row.type == "tr"]
        parts = [[cell.children[0].children for cell in row] for row in rows]
        if all(part.type == "text" for row in parts for cell in row for part in cell):
            header, *body = (["".join(p.content for p in cell) for cell in row] for row in parts)
            blocks += [
                Markdown("\n".join(lines[done : node.map[0]]).strip("\n")),
                Table(header, body),
            ]
            done = node.map[1]
    blocks.append(Markdown("\n".join(lines[done:]).strip("\n")))
    return [block for block in blocks if block != Markdown("")]


def render_blocks(blocks: Iterable[Block], images: Mapping[str, str] | None = None) -> str:
    blocks = list(blocks)
    targets = anchors(blocks)
    parts = (_block(block, images or {}, targets) for block in blocks)
    return "\n\n".join(part for part in parts if part)


def _block(block: Block, images: Mapping[str, str], targets: Mapping[str, str]) -> str:
    match block:
        case str():
            return escaped(block)
        case Heading():
            return f"{'#' * block.level} {escaped(block.text)}"
        case Paragraph():
            return _led(block.lead, block.text)
        case Code():
            code = printable(block.text)
            shown = escaped(code) if "`" in code else f"`{code}`"
            return f"{escaped(block.label)}: {shown}" if block.label else shown
        case Commands():
            lines = "\n".join(f"    {printable(line)}" for line in block.lines)
            return f"{_led(block.lead, block.text)}\n\n{lines}"
        case Contents():
            links = (_cell(Link(heading, heading), targets) for heading in block.headings)
            return f"**Contents.** {' · '.join(links)}"
        case Bullets():
            return "\n".join(map(_item, block.items))
        case Table():
            rows = ([_cell(cell, targets) for cell in row] for row in (block.header, *block.rows))
            return f"{escaped(full_caption(block))}\n\n{pipe_table(*rows)}".strip()
        case Picture():
            if block.name not in images:
                return ""
            image = (
                f"![{escaped(block.label or block.caption or block.name)}]({images[block.name]})"
            )
            caption = full_caption(block).strip()
            return f"{image}\n\n*{escaped(caption)}*" if caption else image
        case Markdown():
            return block.source
    assert_never(block)


def _cell(cell: object, targets: Mapping[str, str]) -> str:
    if isinstance(cell, Link):
        return f"[{escaped(cell)}](#{targets[cell.heading]})"
    return escaped(cell)


def _led(lead: str, text: str) -> str:
    if not lead:
        return escaped(text)
    return f"**{escaped(lead)}** {escaped(text)}".rstrip()


def _item(item: str | Item) -> str:
    if isinstance(item, str):
        return f"- {escaped(item)}"
    children = [f"  - {escaped(child)}" for child in item.children]
    return "\n".join([f"- {_led(item.label, item.text)}", *children])
