"""The price table."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.common.result import Result
from ctxsim.simulate.errors import unknown_name
from ctxsim.simulate.price_book import COPILOT, PriceBook

_RATES = {
    "Input": "input",
    "Read": "cache_read",
    "5m write": "cache_write_5m",
    "1h write": "cache_write_1h",
    "Output": "output",
}


class PriceTable(Result):
    """With no model named, the rates in force on one day; with models, their whole history."""

    def __init__(self, book: PriceBook, models: Sequence[str], day: date | None) -> None:
        self.book, self.day = book, day
        wanted = [book.resolve_alias(model) for model in models]
        for model in set(wanted) - set(book.model_ids()):
            raise unknown_name("model", model, book.model_ids())
        self._is_history = bool(wanted) and day is None
        self._rows = [row for row in book.table() if row["model"] in wanted or not wanted]
        if not self._is_history:
            self._rows = _in_force(self._rows, (day or date.max).isoformat())
        self._shown = [row for row in self._rows if wanted or _is_usual(row)]

    def figures(self) -> dict[str, Any]:
        return {"as_of": self.book.as_of.isoformat(), "rows": self._rows}

    def columns(self) -> Columns:
        return {name: [row[name] for row in self._rows] for name in self.book.table()[0]}

    def page(self) -> Page:
        providers = dict.fromkeys(row["provider"] for row in self._shown)
        notes = ["Above a threshold, every token of the request pays the higher rates."]
        if len(self._shown) < len(self._rows):
            notes.append("Name a model, as in `ctxsim prices haiku`, to see its history.")
        notes.append("--json has every provider, the multipliers and the sources.")
        when = f"on {self.day}" if self.day else f"as of {self.book.as_of}"
        answer = f"US dollars per million tokens, {when}."
        return Page(answer, [self._grid(provider) for provider in providers], notes)

    def _grid(self, provider: str) -> Grid:
        def cells(row: dict[str, Any]) -> list[str]:
            above = row["above_prompt_tokens"]
            name = row["model"] + (f" >{words.tokens(above)}" if above else "")
            since = [row["starts_on"] or ""] if self._is_history else []
            return [name, *since, *(f"{row[f'{key}_usd_per_mtok']:g}" for key in _RATES.values())]

        names = ["Model", "From"] if self._is_history else ["Model"]
        rows = [cells(row) for row in self._shown if row["provider"] == provider]
        return Grid([*names, *_RATES], rows, provider, text_columns=len(names))


def _is_usual(row: dict[str, Any]) -> bool:
    return row["provider"] not in (COPILOT, "openai")


def _in_force(rows: list[dict[str, Any]], day: str) -> list[dict[str, Any]]:
    started = [row for row in rows if (row["starts_on"] or "") <= day]
    latest = {(row["provider"], row["model"]): row["starts_on"] for row in started}
    return [row for row in started if row["starts_on"] == latest[row["provider"], row["model"]]]
