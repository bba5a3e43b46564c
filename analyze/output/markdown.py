"""A page as GitHub-flavoured Markdown."""

import re
from collections.abc import Sequence

from ctxsim.analyze.output.page import Bullets, Grid, Page, Snippet, is_footnote
from ctxsim.analyze.output.words import printable

# Beyond markup: $ opens a formula, and @ and # notify people and link to issues.
_ACTIVE = re.compile(r"[\\`*_\[\]<>|&~$#]|(?<=\w):(?=//)|(?<=www)\.")


def to_markdown(page: Page) -> str:
    parts = [f"**{escaped(page.answer)}**", *map(block_markdown, page.blocks)]
    if page.notes:
        parts.append(bullets(page.notes))
    if page.next_command:
        parts.append(block_markdown(Snippet("Next", page.next_command, "sh")))
    return "\n\n".join(parts) + "\n"


def to_folded_markdown(page: Page) -> str:
    """For a pull request: the answer and the tables, with the rest a click away."""
    tables = [block for block in page.blocks if isinstance(block, Grid)]
    details = [block_markdown(block) for block in page.blocks if not isinstance(block, Grid)]
    if page.notes:
        details.append(block_markdown(Bullets("Notes", page.notes)))
    fold = "\n\n".join(["\n<details>\n<summary>Details</summary>", *details, "</details>\n"])
    summary = to_markdown(Page(page.answer, tables))
    return summary + fold if details else summary


def escaped(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", printable(text)).replace("@", "@&#8203;")


def bullets(lines: Sequence[str]) -> str:
    footnotes = [f"\\{line[0]}{escaped(line[1:])}" for line in lines if is_footnote(line)]
    items = "\n".join(f"- {escaped(line)}" for line in lines if not is_footnote(line))
    return "\n\n".join(filter(None, [*footnotes, items]))


def block_markdown(block: Grid | Snippet | Bullets) -> str:
    if isinstance(block, Bullets):
        body = bullets(block.lines)
    else:
        body = _table(block) if isinstance(block, Grid) else _fenced(block)
    return f"{escaped(block.title)}:\n\n{body}" if block.title else body


def _table(grid: Grid) -> str:
    rule = ["---" if i < grid.text_columns else "--:" for i in range(len(grid.header))]
    rows = [list(map(escaped, row)) for row in (grid.header, *grid.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def _fenced(snippet: Snippet) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", snippet.text))])
    text = "\n".join(map(printable, snippet.text.rstrip("\n").split("\n")))
    return f"{fence}{snippet.language}\n{text}\n{fence}"
