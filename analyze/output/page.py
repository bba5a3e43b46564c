"""What a result says to a person, apart from how it is drawn. All strings are plain text."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    text_columns: int = 1
    """This many columns are names, set left; the rest are numbers, set right."""


@dataclass(frozen=True)
class Snippet:
    """Text to copy, which is never wrapped."""

    title: str
    text: str
    language: str = ""


@dataclass(frozen=True)
class Page:
    answer: str
    """One sentence."""
    blocks: Sequence[Grid | Snippet] = ()
    notes: Sequence[str] = ()
    """What is estimated or left out."""
    next_command: str = ""
