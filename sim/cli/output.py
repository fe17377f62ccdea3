"""Results go to standard output; progress, warnings and errors to standard error."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import IO, assert_never

from rich import box
from rich.console import Console, ConsoleOptions
from rich.markup import escape
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from sim.core.parallel import Progress, no_progress
from sim.output import document as model
from sim.output.text import json_text, printable

_TONES = {"plain": "", "good": "green", "warning": "yellow", "bad": "red", "aside": "dim"}
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        _discard_output(self.file)


def _discard_output(stream: IO[str]) -> None:
    """The reader has gone, as after `| head`. The command carries on, to exit with its own code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _console(stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(line: str = "", style: str = "", *, wrap: bool = True) -> None:
    """Print a line as plain text. Pass `wrap=False` for what readers copy: paths and commands."""
    _console().print(Text(printable(line), style), soft_wrap=not wrap)


def warn(message: str, label: str = "warning") -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    text = Text.assemble((f"{label}: ", "red" if label == "error" else "yellow"), lines)
    _console(stderr=True).print(text, soft_wrap=True)


class _Cell(Text):
    """A name that is too long for its column folds after a dot or an underscore."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterable[Segment]:
        room = max(options.max_width, 2)
        too_long = rf"(?<!\S)(?=\S{{{room + 1}}})(\S{{0,{room - 2}}}[^\s\d][._])"
        folded = Text(re.sub(too_long, "\\1\n", self.plain), self.style)
        return folded.__rich_console__(console, options)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table that fits the terminal. Long cells fold; nothing is cut off."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        grid.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        grid.add_row(*(_Cell(printable(cell), _COLOURS.get(str(cell), "")) for cell in row))
    _console().print(grid)


def show(document: model.Document) -> None:
    """Print a document without its figures. Its notes go to standard error."""
    blocks([model.Heading(document.title, level=1), *document.blocks])
    for note in document.notes:
        warn(note, label="note")


def blocks(parts: Iterable[model.Block]) -> None:
    """Print blocks, with an empty line between one and the next."""
    shown = [block for block in parts if not isinstance(block, model.Picture)]
    for index, block in enumerate(shown):
        if index:
            say()
        _block(block)


def _block(block: model.Block) -> None:
    match block:
        case str():
            say(block)
        case model.Heading():
            say(block.text, "bold")
        case model.Paragraph():
            text = Text(printable(f"{block.lead} {block.text}".strip()), _TONES[block.tone])
            text.stylize("bold", 0, len(printable(block.lead)))
            _console().print(text)
        case model.Code():
            say(f"{block.label}: {block.text}" if block.label else block.text, wrap=False)
        case model.Commands():
            _block(model.Paragraph(block.text, block.lead))
            for line in block.lines:
                say(f"  {line}", wrap=False)
        case model.Bullets():
            for entry in block.items:
                listed = model.Item(entry) if isinstance(entry, str) else entry
                item(listed.label or "-", listed.text)
                for child in listed.children:
                    item("  -", child)
        case model.Table():
            if block.caption:
                say(block.caption)
            table(block.header, block.rows)
        case model.Markdown():
            for line in block.source.splitlines():
                say(line)
        case model.Picture() | model.Contents():
            pass
        case _:
            assert_never(block)


def item(label: str, text: str) -> None:
    """Print a labelled paragraph with a hanging indent."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(Text(printable(label), "bold"), Text(printable(text)))
    _console().print(grid)


def report_in(folder: Path | None) -> None:
    if folder:
        say(f"Report: {folder / 'report.md'}", wrap=False)


def json(document: object) -> None:
    try:
        sys.stdout.buffer.write(json_text(document).encode())
        sys.stdout.flush()
    except BrokenPipeError:
        _discard_output(sys.stdout)


@contextmanager
def progress(label: str) -> Iterator[Progress]:
    """A progress bar, on a terminal only. What an experiment prints stays out of the results."""
    if not sys.stderr.isatty():
        with redirect_stdout(sys.stderr):
            yield no_progress
        return
    from rich.progress import Progress as Bars

    with Bars(console=_console(stderr=True), transient=True) as bars:
        task = bars.add_task(escape(printable(label)), total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
