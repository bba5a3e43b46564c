"""What a result says to a person, apart from how it is drawn. All strings are plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    text_columns: int = 1
    """This many columns are names, set left; the rest are numbers, set right."""
    spare_column: str = ""
    """The heading of one that a narrow terminal leaves out, before it cuts a name."""


@dataclass(frozen=True)
class Snippet:
    """Text to copy, which is never wrapped."""

    title: str
    text: str
    language: str = ""


@dataclass(frozen=True)
class Bullets:
    """Sentences, which are wrapped."""

    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Page:
    answer: str
    """One sentence."""
    blocks: Sequence[Grid | Snippet | Bullets] = ()
    notes: Sequence[str] = ()
    """What is estimated or left out."""
    next_command: str = ""

    def cut_to(self, most_rows: int, rest: str) -> Self:
        """With no table longer than that. `rest` is where to find all the rows."""

        def cut(block: Grid | Snippet | Bullets) -> Grid | Snippet | Bullets:
            if not isinstance(block, Grid) or len(block.rows) <= most_rows:
                return block
            title = f"The first {most_rows:,} of {len(block.rows):,} rows; {rest} has all"
            title = f"{block.title}. {title}" if block.title else title
            return replace(block, rows=block.rows[:most_rows], title=title)

        return replace(self, blocks=[cut(block) for block in self.blocks])


def is_footnote(note: str) -> bool:
    """It opens with the mark of the figures that it is about, and so needs no bullet."""
    return note.startswith(("* ", "+ "))


@dataclass(frozen=True)
class Slider:
    """Figures worked out beforehand for each window and TTL that a reader can choose."""

    window_title: str
    windows: Sequence[str]
    ttl_title: str
    ttls: Sequence[str]
    recorded: dict[str, str]
    """Each figure by its label."""
    points: Sequence[dict[str, Any]]
    """One per window and TTL, the TTL changing fastest."""
    start: tuple[int, int]
    """The window and the TTL that the page opens at."""
