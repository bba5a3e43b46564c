"""Numbers and names as people read them."""

import unicodedata
from math import floor, log10

from ctxsim.simulate.terms import NO_CHANGE_USD

_HIDDEN = ("Cc", "Cf", "Cs", "Zl", "Zp")


def usd(amount: float, like: float | None = None) -> str:
    """With the digits that suit the amount, or `like`: $1,234, $12.35, $0.055, $0.00042."""
    size = abs(amount if like is None else like)
    if size >= 1 or size < NO_CHANGE_USD:
        decimals = 0 if size >= 1_000 else 2
    else:
        decimals = max(3, 1 - floor(log10(size)))
    sign = "-" if round(amount, decimals) < 0 else ""
    return f"{sign}${abs(amount):,.{decimals}f}"


def marked(figure: str, is_estimate: object, is_floor: object = False) -> str:
    """`*` marks an estimate inside, and `+` something left out."""
    return figure + ("*" if is_estimate else "") + ("+" if is_floor else "")


def usd_change(amount: float) -> str:
    if abs(amount) < NO_CHANGE_USD:
        return "0"
    return f"+{usd(amount)}" if amount > 0 else usd(amount)


def count(amount: int | None) -> str:
    return "unknown" if amount is None else f"{amount:,}"


def change(amount: int) -> str:
    return f"{amount:+,}" if amount else "0"


def percent_change(before: float, after: float) -> str:
    percent = 100 * (after - before) / before
    return f"{percent:+,.{0 if abs(percent) >= 10 else 1 if abs(percent) >= 0.1 else 2}f}%"


def cost_change(before_usd: float, after_usd: float) -> str:
    is_same = abs(after_usd - before_usd) < NO_CHANGE_USD or not before_usd
    return "0" if is_same else percent_change(before_usd, after_usd)


def tokens(count: float | None) -> str:
    """Rounded: 950, 4.2K, 233K, 1M."""
    if count is None:
        return "unknown"
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(count) >= size * 0.9995:
            return (
                f"{count / size:.{0 if abs(count) >= 10 * size else 1}f}".removesuffix(".0") + unit
            )
    return f"{count:.0f}"


def duration(seconds: float) -> str:
    """Rounded down: 8s, 7m, 70m, 5h, 3d."""
    for size, unit in ((86_400, "d"), (3_600, "h"), (60, "m")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds // 1:.0f}s"


def ttl(seconds: int) -> str:
    return "off" if not seconds else "1h" if seconds == 3_600 else f"{seconds // 60}m"


def setting(value: object) -> str:
    """Exactly, as a flag takes it: 133k, 1M, 12.5, 1h."""
    if isinstance(value, int) and value and value % 1_000 == 0:
        return f"{value // 1_000}k" if value % 1_000_000 else f"{value // 1_000_000}M"
    return str(value).removesuffix(".0")


def flag_name(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def flag(option: str, key: str, value: object) -> str:
    text = f"{key}={setting(value)}" if key else setting(value)
    return f"{flag_name(option)} {text}"


def plural(count: int, noun: str, plural_noun: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural_noun or noun + 's'}"


def listed(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _HIDDEN else char for char in text
    )
