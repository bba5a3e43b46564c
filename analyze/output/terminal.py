"""A page for the terminal."""

from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ctxsim.analyze.output.page import Bullets, Grid, Page, Snippet
from ctxsim.analyze.output.words import printable


def write_page(page: Page, file: IO[str]) -> None:
    console = Console(file=file, highlight=False, force_jupyter=False)
    _write_wrapped(console, page.answer, "bold")
    for block in page.blocks:
        console.line()
        if block.title:
            _write_wrapped(console, block.title, "bold")
        if isinstance(block, Snippet):
            _write_verbatim(console, block.text)
        elif isinstance(block, Bullets):
            for line in block.lines:
                _write_wrapped(console, line, "", bullet="- ")
        else:
            console.print(_table(block, console.width), crop=False)
    console.line(bool(page.notes))
    for note in page.notes:
        _write_wrapped(console, note, "dim", bullet="- ")
    if page.next_command:
        console.line()
        _write_verbatim(console, f"Next: {page.next_command}")


def _write_wrapped(console: Console, text: str, style: str, bullet: str = "") -> None:
    lines = Text(printable(text)).wrap(console, console.width - len(bullet))
    for number, line in enumerate(lines):
        console.print(Text((" " * len(bullet) if number else bullet) + line.plain.rstrip(), style))


def _write_verbatim(console: Console, text: str) -> None:
    for line in text.rstrip("\n").split("\n"):
        console.print(Text(printable(line)), soft_wrap=True)


def _table(grid: Grid, width: int) -> Table:
    """Where it is too wide, the widest name is cut; a number never is."""
    rows = [[Text(printable(cell)) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [
        max(line.cell_len for c in column for line in c.split())
        for column in zip(*rows, strict=True)
    ]
    excess = sum(widths) + 2 * (len(widths) - 1) - width
    if excess > 0 and grid.text_columns:
        widest = max(range(grid.text_columns), key=widths.__getitem__)
        widths[widest] = max(widths[widest] - excess, 12)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    table.width = sum(widths) + 2 * (len(widths) - 1)
    for index, heading in enumerate(rows[0]):
        justify = "left" if index < grid.text_columns else "right"
        table.add_column(heading, width=widths[index], no_wrap=True, justify=justify)  # type: ignore[arg-type]
    for row in rows[1:]:
        table.add_row(*row)
    return table
