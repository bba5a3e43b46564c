"""Notes that know how to combine, for an answer that is worked out in parts.

A plain note holds for the whole if it holds for any part.
"""

from collections import Counter
from collections.abc import Sequence

from ctxsim.analyze.output.words import plural


class OfAll(str):
    """Holds for the whole only if it holds for every part."""


class _Counted(str):
    form: tuple[str, str]
    number: int


def counted(template: str, number: int, noun: str) -> str:
    """The first `{}` becomes "3 requests". The numbers of the parts add up."""
    note = _Counted(template.replace("{}", plural(number, noun), 1))
    note.form, note.number = (template, noun), number
    return note


def joined(parts: Sequence[Sequence[str]]) -> list[str]:
    """The notes of the whole. One that another only goes on from is left out."""
    sums: Counter[tuple[str, str]] = Counter()
    for note in (note for part in parts for note in part if isinstance(note, _Counted)):
        sums[note.form] += note.number
    notes = dict.fromkeys(
        counted(note.form[0], sums[note.form], note.form[1]) if isinstance(note, _Counted) else note
        for part in parts
        for note in part
        if not isinstance(note, OfAll) or all(note in other for other in parts)
    )
    return [n for n in notes if not any(o != n and o.startswith(n.rstrip(".")) for o in notes)]
