"""Replaces the client's own prose, which is not ours to publish, with filler of the same length."""

import itertools
import json
import re

from benchmarks.recorder.text import LINE

KEPT = "Conversation compacted"
JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
TAG = re.compile(r"(</?[\w-]+>)")
LINE_NUMBER_OR_TAG = re.compile(r"^\s*(\d+\t|<[\w-]+>)?|</[\w-]+>$")


def scrub_json(raw: str) -> str:
    """Strings are rewritten in place, so everything else stays byte for byte."""
    return JSON_STRING.sub(_scrub_literal, raw)


def scrub_text(text: str) -> str:
    return text if text == KEPT else "\n".join(map(_scrub_line, text.split("\n")))


def _scrub_literal(literal: re.Match[str]) -> str:
    old = json.loads(literal.group())
    new = scrub_text(old)
    return literal.group() if new == old else json.dumps(new, ensure_ascii=False)


def _scrub_line(line: str) -> str:
    # The last character of a line that was cut short may differ.
    is_ours = LINE.startswith(LINE_NUMBER_OR_TAG.sub("", line)[:-1])
    return line if is_ours else "".join(map(_fill, TAG.split(line)))


def _fill(piece: str) -> str:
    if not re.search(r"\S\s+\S", piece):  # an id, a path or a keyword
        return piece
    # Characters beyond ASCII stay, so that the length in bytes is kept too.
    pairs = zip(piece, itertools.cycle("filler "))
    return "".join(filler if own.isascii() else own for own, filler in pairs)
