"""Names from transcripts as text in a plot, in whichever installed font has their characters."""

import warnings
from functools import cache

from matplotlib import font_manager, rcParams
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ctxsim.analyze.output.words import printable

_MISSING = "□"
_FALLBACKS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Noto Sans KR", "IPAexGothic", "NanumGothic"),
    *("WenQuanYi Micro Hei", "Hiragino Sans", "Apple SD Gothic Neo", "Arial Unicode MS"),
    *("Yu Gothic", "Malgun Gothic", "Microsoft YaHei", "DejaVu Sans"),
)


def families() -> list[str]:
    """The user's own choice first."""
    installed = set(font_manager.get_font_names())
    return [*rcParams["font.family"], *(name for name in _FALLBACKS if name in installed)]


def name(text: str, most_cells: int = 48) -> str:
    """Short enough to fit. A character that no font has becomes a box, with one warning in all."""
    text = printable(text)
    if cell_len(text) > most_cells:
        text = set_cell_size(text, most_cells - 1).rstrip() + "…"
    if text.isascii():
        return text
    fonts = tuple(families())
    drawable = "".join(char if _has_glyph(fonts, char) else _MISSING for char in text)
    if drawable != text:
        warnings.warn(
            f"No installed font has some characters of a name, so the plot shows {_MISSING}. "
            "For Japanese, Korean and Chinese, install Noto Sans CJK.",
            stacklevel=1,
        )
    return drawable


def wrapped(text: str, width_cells: int) -> str:
    return "\n".join(line.plain.rstrip() for line in Text(text).wrap(Console(), width_cells))


@cache
def _has_glyph(fonts: tuple[str, ...], char: str) -> bool:
    files = (font_manager.findfont(font_manager.FontProperties(family=[f])) for f in fonts)
    return any(font_manager.get_font(file).get_char_index(ord(char)) for file in files)
