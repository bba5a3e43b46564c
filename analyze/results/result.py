"""What every result can do."""

import io
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from ctxsim.analyze.output import records
from ctxsim.analyze.output.markdown import to_markdown
from ctxsim.analyze.output.page import Page

if TYPE_CHECKING:
    import polars as pl

SCHEMA = 1


class Result(ABC):
    exit_code = 0

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """The JSON, without the keys that every result has."""

    @abstractmethod
    def columns(self) -> records.Columns:
        """The rows, flat."""

    @abstractmethod
    def page(self) -> Page: ...

    @property
    def answer(self) -> str:
        """In one sentence."""
        return self.page().answer

    @property
    def notes(self) -> list[str]:
        """What is estimated or left out."""
        return list(self.page().notes)

    @property
    def rows(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(dict(self.columns()), strict=False)

    def to_dict(self) -> dict[str, Any]:
        page = self.page()
        return {
            "schema": SCHEMA,
            "answer": page.answer,
            **self.figures(),
            "notes": list(page.notes),
        }

    def to_json(self) -> str:
        return records.to_json(self.to_dict())

    def to_csv(self) -> str:
        return records.to_csv(self.columns())

    def to_markdown(self) -> str:
        return to_markdown(self.page())

    def __repr__(self) -> str:
        from ctxsim.analyze.output.terminal import write_page

        text = io.StringIO()
        write_page(self.page(), text)
        return text.getvalue().rstrip("\n")
