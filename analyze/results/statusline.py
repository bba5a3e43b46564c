"""Where a live session stands."""

from typing import Any

from ctxsim.analyze.output.page import Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.status.line import Status


class StatusLine(Result):
    """`answer` is the line, and `status` has its figures."""

    def __init__(self, status: Status) -> None:
        self.status = status

    def figures(self) -> dict[str, Any]:
        return self.status._asdict()

    def columns(self) -> Columns:
        return {name: [value] for name, value in self.figures().items()}

    def page(self) -> Page:
        return Page(self.status.line())
