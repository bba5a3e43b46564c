"""What a notebook user waits for. The trace is loaded and replayed once before the clock starts."""

from collections.abc import Iterator

from benchmarks.cases import Bench, Row

SIZES = ("1gb",)
MOST_PAGE_BYTES = 3_000_000

_LOADED = "trace = ctxsim.load(); result = ctxsim.replay(trace, window='200k')"
_PLOTS = (
    *(("replay", "window='200k'", kind) for kind in ("prompt", "cost", "gaps")),
    ("report", "", "cost"),
    *(("sweep", "", kind) for kind in ("window", "heatmap")),
)


def rows(bench: Bench, size: str) -> Iterator[Row]:
    home = bench.corpus(size).home
    image, page = (bench.temporary / name for name in ("plot.png", "page.html"))

    def row(title: str, before: str, timed: str, **more: object) -> Row:
        code = (
            f"import time; {_LOADED}; {before}; started = time.perf_counter(), time.process_time();"
            f"{timed}; print(time.perf_counter() - started[0], time.process_time() - started[1])"
        )
        return Row(title, bench.python(code, home, times_itself=True), **more)

    # Past its first few moves, a slider runs on the compiled loops.
    moved = "[ctxsim.replay(trace, window=size).answer for size in (300, 400)]"
    yield row("loaded: a replay", moved, "ctxsim.replay(trace, window='150k').simulated")
    yield row("loaded: a replay, shown", moved, "ctxsim.replay(trace, window='150k')._repr_html_()")
    for command, options, kind in _PLOTS:
        made = f"shown = ctxsim.{command}(trace, {options})"
        timed = f"shown.write_plot({str(image)!r}, {kind!r})"
        yield row(f"loaded: {command}'s {kind} plot", made, timed)
    yield row(
        "loaded: the page, under 3 MB",
        "pass",
        f"result.write_html({str(page)!r})",
        is_right=lambda _: page.stat().st_size < MOST_PAGE_BYTES,
    )
