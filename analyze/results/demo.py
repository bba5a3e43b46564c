"""A replay that also says what it is an example of."""

from dataclasses import replace

from ctxsim.analyze.output.page import Page
from ctxsim.analyze.results.replay.result import Replay

_STORY = (
    "A Haiku 5.5 subagent read 13 long documents, and paid 5x for each prompt over 100K. "
    "Give it autoCompactWindow: 100000."
)


class Demo(Replay):
    def page(self) -> Page:
        page = super().page()
        return replace(page, answer=f"{_STORY} {page.answer}", next_command="ctxsim report")
