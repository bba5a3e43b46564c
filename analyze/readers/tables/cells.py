"""Counts, flags and times as people and spreadsheets write them. Anything else becomes null."""

from datetime import UTC, datetime

import polars as pl
from dateutil import parser

_GROUPED = r"^[1-9]\d{0,2}(([,.'\u2019_\s]\d{3})+|(,\d\d)+,\d{3})$"
_TRUTH = dict.fromkeys(("true", "yes", "y", "1"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0"), False)
_DAY_AND_MONTH = r"^(\d\d?)[./-](\d\d?)[./-](?:20)?(\d\d)\b"
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f")
_EARLIEST_MS, _LATEST_MS = 946_684_800_000, 4_102_444_800_000  # the years 2000 to 2099
_DAY_MS = 86_400_000
_SPREADSHEET_EPOCH_DAYS = 25_569


class AmbiguousDateError(ValueError):
    """Its argument is the row."""


def counts(texts: pl.Series) -> pl.Series:
    """A count is whole, so a mark before three digits groups thousands."""
    plain = texts.cast(pl.Int64, strict=False)
    if plain.null_count() > texts.null_count():
        whole = pl.first().str.replace(r"[.,]00?$", "")
        digits = pl.when(whole.str.contains(_GROUPED)).then(whole.str.replace_all(r"\D", ""))
        plain = pl.DataFrame(texts).select(digits.otherwise(whole).cast(pl.Int64, strict=False))[
            :, 0
        ]
    return _within(plain, 0, 2**31)


def flags(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)


def times_ms(texts: pl.Series) -> pl.Series:
    """One with no zone is in UTC."""
    numbers = texts.str.replace(",", ".").cast(pl.Float64, strict=False)
    texts = _year_first(texts)
    iso = texts.str.replace(" ", "T")
    readings = [iso.str.to_datetime(f, time_zone="UTC", strict=False) for f in _ISO_FORMATS]
    known = pl.select(pl.coalesce(*(r.dt.epoch("ms") for r in readings), _from_number(numbers)))[
        :, 0
    ]
    rest = (known.is_null() & numbers.is_null() & texts.is_not_null()).arg_true()
    spelled = pl.Series([_spelled_ms(text) for text in texts.gather(rest)], dtype=pl.Int64)
    return _within(known.scatter(rest, spelled), _EARLIEST_MS, _LATEST_MS)


def _within(values: pl.Series, least: int, most: int) -> pl.Series:
    return pl.select(pl.when(values.is_between(least, most)).then(values)).to_series()


def _from_number(numbers: pl.Series) -> pl.Expr:
    """Unix milliseconds or seconds, or a spreadsheet's days: only one gives a time this century."""
    readings = (numbers, numbers * 1000, (numbers - _SPREADSHEET_EPOCH_DAYS) * _DAY_MS)
    return pl.coalesce(
        _within(ms.round().cast(pl.Int64, strict=False), _EARLIEST_MS, _LATEST_MS)
        for ms in readings
    )


def _year_first(texts: pl.Series) -> pl.Series:
    """A day over 12 anywhere in the column tells 04/01/2027 from 01/04/2027."""
    first, second = (texts.str.extract(_DAY_AND_MONTH, n).cast(pl.Int8) for n in (1, 2))
    is_day_first, is_month_first = (first > 12).any(), (second > 12).any()
    if is_day_first == is_month_first and (first != second).any():
        raise AmbiguousDateError((first != second).arg_true()[0])
    return texts.str.replace(_DAY_AND_MONTH, "20$3-$2-$1" if is_day_first else "20$3-$1-$2")


def _spelled_ms(text: str) -> int | None:
    """None unless the text names its year, month and day, and any zone by its offset."""

    def offset_s(name: str | None, seconds: int | None) -> int:
        if name and seconds is None:
            raise ValueError(name)
        return seconds or 0

    try:
        one, other = (
            parser.parse(text, default=default, tzinfos=offset_s)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
        return round(one.timestamp() * 1000) if one == other else None
    except (ValueError, OverflowError):
        return None
