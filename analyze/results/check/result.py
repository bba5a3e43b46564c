"""Is this within budget?"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ctxsim.analyze.budgets.blame import Blame
from ctxsim.analyze.budgets.evidence import Evidence
from ctxsim.analyze.budgets.suspects import place_of
from ctxsim.analyze.budgets.verdicts import Judged, Reading, Verdict, worst
from ctxsim.analyze.output import ci, markdown, words
from ctxsim.analyze.output.page import Bullets, Grid, Page
from ctxsim.analyze.output.records import Columns
from ctxsim.analyze.results.check import sentences
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.study import Study
from ctxsim.simulate.scenario import Scenario

if TYPE_CHECKING:
    from ctxsim.analyze.plots.style import Plot

_EXIT_CODES = {Verdict.WITHIN: 0, Verdict.OVER: 1, Verdict.UNKNOWN: 2}
_FAULTS: dict[Verdict, ci.Fault] = {Verdict.OVER: "failure", Verdict.UNKNOWN: "error"}
_COLUMNS = ("budget", "limit", "allowed", "value", "excess", "verdict")


class Check(Result):
    """True only if every budget is known to hold. `verdict` is within, over or unknown."""

    def __init__(
        self,
        evidence: Evidence | None,
        judged: Sequence[Judged] = (),
        mistakes: Sequence[str] = (),
        remarks: Sequence[str] = (),
    ) -> None:
        """`evidence` is None if `mistakes` kept the check from starting.

        With no budget to judge, `remarks` say which file was written.
        """
        self.evidence, self.judged = evidence, judged
        self.mistakes, self.remarks = mistakes, remarks
        verdicts = [one.verdict for one in judged] + [Verdict.UNKNOWN] * len(mistakes)
        if remarks and not judged:
            verdicts.append(Verdict.WITHIN)
        self.verdict = worst(verdicts)
        self.exit_code = _EXIT_CODES[self.verdict]
        self._blames = {one: Blame(evidence, one) for one in judged if evidence and one.failures}

    def __bool__(self) -> bool:
        return self.verdict is Verdict.WITHIN

    def __str__(self) -> str:
        return super().__repr__()

    def __repr__(self) -> str:
        """Short, since pytest cuts out the middle of a long one."""
        return f"<ctxsim.Check: {words.printable(self.answer)}>"

    def require(self) -> None:
        """Fail a test, with the whole report, unless every budget holds."""
        __tracebackhide__ = True
        if not self:
            raise AssertionError(str(self))

    # For people

    def plots(self) -> dict[str, "Plot"]:
        from ctxsim.analyze.plots import budgets

        return budgets.plots(self.evidence, self.judged, self.answer)

    def what_if(self) -> tuple[Study, Scenario] | None:
        evidence = self.evidence
        return (evidence.study.replayable(), evidence.scenario) if evidence else None

    def page(self) -> Page:
        return self._page

    @cached_property
    def _page(self) -> Page:
        details = [Bullets(one.budget.name, self._details(one)) for one in self.judged]
        details.append(Bullets("Also", self.mistakes[self._opens_with_mistake :]))
        blocks = [self._grid()] if self.judged else []
        notes = [
            *(self.remarks if self.judged and self.verdict is not Verdict.WITHIN else ()),
            *(line for one in self.judged for line in sentences.growth(one)),
            *(sentences.notes(self.evidence) if self.evidence else ()),
        ]
        said = {line for block in details for line in block.lines}
        notes = [note for note in notes if note not in said]
        return Page(self._answer(), [*blocks, *(block for block in details if block.lines)], notes)

    @property
    def _opens_with_mistake(self) -> bool:
        return bool(self.mistakes) and self.verdict is Verdict.UNKNOWN

    def _answer(self) -> str:
        if self._opens_with_mistake:
            return f"Could not tell: {self.mistakes[0]}"
        if not self.judged:
            return " ".join(self.remarks)
        found = [(j, r) for j, r in self._readings() if r.verdict is self.verdict]
        (judged, reading), count = found[0], len(found)
        if self.verdict is Verdict.WITHIN:
            limits = "the one limit holds" if count == 1 else f"all {count:,} limits hold"
            return " ".join([f"Within budget: {limits}.", *self.remarks])
        if self.verdict is Verdict.UNKNOWN:
            return f'Could not tell for "{judged.budget.name}": {reading.doubts[0]}'
        more = f", and {words.plural(count - 1, 'more limit')} broken" if count > 1 else ""
        return f'Over budget in "{judged.budget.name}": {sentences.brief(judged, reading)}{more}.'

    def _readings(self) -> Iterator[tuple[Judged, Reading]]:
        return ((judged, reading) for judged in self.judged for reading in judged.readings)

    def _grid(self) -> Grid:
        rows = [
            [
                judged.budget.name if reading is judged.readings[0] else "",
                sentences.label(judged, reading.limit),
                sentences.value_text(judged, reading),
                reading.limit.text(reading.allowed),
                sentences.VERDICTS[reading.verdict],
            ]
            for judged, reading in self._readings()
        ]
        return Grid(("Budget", "Measure", "Found", "Limit", "Verdict"), rows, text_columns=2)

    def _details(self, judged: Judged) -> list[str]:
        lines = [" ".join(self._account(judged, failure)) for failure in judged.failures]
        doubts = dict.fromkeys(doubt for reading in judged.readings for doubt in reading.doubts)
        return [*lines, *self._remedy(judged), *doubts]

    def _account(self, judged: Judged, reading: Reading) -> list[str]:
        is_over = reading.verdict is Verdict.OVER
        blamed = sentences.culprits(self._blames[judged], reading) if is_over else []
        return [sentences.finding(judged, reading), *blamed]

    def _remedy(self, judged: Judged) -> list[str]:
        return sentences.remedy(self._blames[judged]) if judged.failures else []

    def to_markdown(self) -> str:
        return markdown.to_folded_markdown(self.page())

    def warning(self) -> str:
        """For a hook: what is not within budget, in few lines."""
        lines = [
            f'"{one.budget.name}": {" ".join(self._details(one))}'
            for one in self.judged
            if one.verdict is not Verdict.WITHIN
        ]
        return "\n".join(f"ctxsim: {words.printable(line)}" for line in (*lines, *self.mistakes))

    # For programs

    def columns(self) -> Columns:
        rows = [_reading_figures(judged, reading) for judged, reading in self._readings()]
        return {name: [row[name] for row in rows] for name in _COLUMNS}

    def figures(self) -> dict[str, Any]:
        evidence = self.evidence
        return {
            "verdict": self.verdict.value,
            "exit_code": self.exit_code,
            "mistakes": list(self.mistakes),
            "budgets": [self._budget_figures(judged) for judged in self.judged],
            "is_replayed": evidence and evidence.is_replayed,
            "totals": evidence and evidence.run.totals,
            "client_totals": [asdict(gap) for gap in evidence.gaps] if evidence else [],
            "problems": coverage.problem_records(evidence.study) if evidence else [],
        }

    def _budget_figures(self, judged: Judged) -> dict[str, Any]:
        blame = self._blames.get(judged)
        limits = [
            _reading_figures(judged, reading)
            | {
                "conversations": blame.culprits(reading)
                if blame and reading in judged.failures
                else []
            }
            for reading in judged.readings
        ]
        return {
            "name": judged.budget.name,
            "source": judged.budget.source,
            "scope": asdict(judged.budget.scope),
            "verdict": judged.verdict.value,
            "limits": limits,
            "growth": judged.growth and asdict(judged.growth),
            "settings": [asdict(suspect) for suspect in blame.suspects] if blame else [],
            "fix": asdict(blame.fix) if blame and blame.fix else None,
        }

    def to_junit(self) -> str:
        return ci.to_junit(self._cases(), self.notes)

    def to_github(self) -> str:
        return ci.to_annotations(self._cases(), [self.answer, *self.notes])

    def _cases(self) -> list[ci.Case]:
        mistakes = [
            ci.Case("ctxsim", f"input {number}", "error", [text])
            for number, text in enumerate(self.mistakes, 1)
        ]
        return [*(self._case(*pair) for pair in self._readings()), *mistakes]

    def _case(self, judged: Judged, reading: Reading) -> ci.Case:
        is_over = reading.verdict is Verdict.OVER
        remedy = self._remedy(judged) if is_over else []
        lines = [*self._account(judged, reading), *remedy, *reading.doubts]
        suspects = self._blames[judged].suspects if is_over else []
        # A variable's name is no file.
        files = (s.source for s in suspects if "." in s.source)
        place = place_of(next(files, judged.budget.source))
        fault = _FAULTS.get(reading.verdict)
        return ci.Case(judged.budget.name, reading.limit.key, fault, lines, *place)


def _reading_figures(judged: Judged, reading: Reading) -> dict[str, Any]:
    """With doubts, a figure is given only if it is over already; `known` is the part that is."""
    is_unknown = reading.verdict is Verdict.UNKNOWN
    return {
        "budget": judged.budget.name,
        "limit": reading.limit.key,
        "allowed": float(reading.allowed),
        "value": None if is_unknown or reading.value is None else float(reading.value),
        "excess": None if is_unknown else float(max(reading.excess, 0)),
        "verdict": reading.verdict.value,
        "known": reading.value,
        "doubts": list(reading.doubts),
    }
