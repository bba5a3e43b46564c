"""Findings for CI systems: JUnit XML, and GitHub's annotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ctxsim.analyze.output.words import printable

Fault = Literal["failure", "error"]

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})
_NOT_IN_XML = str.maketrans({"\ufffe": "\ufffd", "\uffff": "\ufffd"})


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    fault: Fault | None
    """An error could not be judged."""
    lines: Sequence[str]
    file: str = ""
    line: int | None = None


def to_junit(cases: Sequence[Case], notes: Sequence[str]) -> str:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    faults = [case.fault for case in cases]
    counts = {"tests": len(cases), "failures": faults.count("failure")}
    counts |= {"errors": faults.count("error"), "skipped": 0}
    heading = {"name": "ctxsim"} | {name: str(count) for name, count in counts.items()}
    root = Element("testsuites", heading)
    suite = SubElement(root, "testsuite", heading)
    for case in cases:
        names = {"classname": case.group, "name": case.name, "file": case.file}
        element = SubElement(suite, "testcase", {k: printable(v) for k, v in names.items() if v})
        message = {"message": printable(case.lines[0])} if case.fault else {}
        SubElement(element, case.fault or "system-out", message).text = _text(case.lines)
    SubElement(suite, "system-out").text = _text(notes)
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True).decode().translate(_NOT_IN_XML) + "\n"  # type: ignore[no-any-return]


def to_annotations(cases: Sequence[Case], notes: Sequence[str]) -> str:
    """One error for each fault, on the line to change where that is known."""
    errors = [
        _command("error", case.lines, file=case.file, line=case.line, title=_title(case))
        for case in cases
        if case.fault
    ]
    return "".join([*errors, _command("notice", notes, title="ctxsim")])


def _title(case: Case) -> str:
    return f"{case.group}: {case.name}"


def _command(level: str, lines: Sequence[str], **properties: object) -> str:
    given = [f"{k}={printable(str(v)).translate(_IN_PROPERTY)}" for k, v in properties.items() if v]
    return f"::{level} {','.join(given)}::{_text(lines).translate(_IN_MESSAGE)}\n"


def _text(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, lines))
