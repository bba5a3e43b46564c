"""A page for the terminal."""

from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ctxsim.analyze.output.page import Bullets, Grid, Page, Snippet, is_footnote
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
    for note in sorted(page.notes, key=is_footnote, reverse=True):
        bullet, text = (note[:2], note[2:]) if is_footnote(note) else ("- ", note)
        _write_wrapped(console, text, "dim", bullet)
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
    """To fit, headings wrap, the spare column goes, and the widest name is cut; no number is."""
    rows = [[Text(printable(cell)) for cell in row] for row in (grid.header, *grid.rows)]
    names = grid.text_columns
    if _excess(_widths(rows), width) > 0:
        rows[0] = list(map(_wrapped, rows[0], _widths(rows[1:] or rows)))
    if _excess(_widths(rows), width) > 0 and grid.spare_column in filter(None, grid.header):
        spare = grid.header.index(grid.spare_column)
        rows = [row[:spare] + row[spare + 1 :] for row in rows]
        names -= spare < names
    widths = _widths(rows)
    if (excess := _excess(widths, width)) > 0 and names:
        widest = max(range(names), key=widths.__getitem__)
        widths[widest] = max(widths[widest] - excess, 12)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    table.width = sum(widths) + 2 * (len(widths) - 1)
    for index, heading in enumerate(rows[0]):
        justify = "left" if index < names else "right"
        table.add_column(heading, width=widths[index], no_wrap=True, justify=justify)  # type: ignore[arg-type]
    for row in rows[1:]:
        table.add_row(*row)
    return table


def _wrapped(heading: Text, width: int) -> Text:
    return Text("\n".join(heading.plain.rsplit(" ", 1))) if heading.cell_len > width else heading


def _widths(rows: list[list[Text]]) -> list[int]:
    columns = zip(*rows, strict=True)
    return [max(line.cell_len for cell in column for line in cell.split()) for column in columns]


def _excess(widths: list[int], width: int) -> int:
    return sum(widths) + 2 * (len(widths) - 1) - width
