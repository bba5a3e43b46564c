"""Start-up: what every command pays."""

from collections.abc import Iterator

from benchmarks.cases import Bench, Row

SIZES = ("session",)


def rows(bench: Bench, size: str) -> Iterator[Row]:
    projects = bench.corpus(size).projects
    yield Row("import ctxsim", bench.python("pass"))
    yield Row("--help", bench.ctxsim("--help"))
    yield Row("report PATH", bench.ctxsim("report", projects))
    yield Row("the same in Python", bench.python(f"print(ctxsim.report({str(projects)!r}))"))
