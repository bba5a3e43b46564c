"""Every command that reads transcripts, and its Python twin, with the store warm."""

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.cases import Bench, Row, has_totals

SIZES = ("recorded-5mb", "recorded-1gb", "recorded-10gb")

_QUERY = "SELECT project, sum(cost_usd) FROM requests GROUP BY ALL"
_SCENARIOS = 'small = { window = "150k" }\nlong = { ttl = "1h" }\n'


def rows(bench: Bench, size: str) -> Iterator[Row]:
    corpus = bench.corpus(size)
    scenarios, out = bench.temporary / "scenarios.toml", bench.temporary / "export"
    scenarios.write_text(_SCENARIOS)
    clear = partial(shutil.rmtree, out, ignore_errors=True)
    # Each with the part of its JSON that has the corpus's totals.
    commands = (
        ("report", {}, "totals"),
        ("report", {"by": "day"}, "totals"),
        ("explain", {}, None),
        ("explain", {"latest": False}, "totals"),
        ("replay", {"window": "150k", "subagent_ttl": "1h"}, "recorded"),
        ("sweep", {"window": "100k:599k:1k", "ttl": "5m,1h"}, "recorded"),
        ("compare", {"trace": None, "scenarios": str(scenarios)}, None),
        ("optimize", {}, "recorded"),
        ("validate", {}, None),
        ("config", {"project_dir": str(corpus.home)}, None),
        ("check", {"max_cost_usd": 1e9}, "totals"),
        ("check", {"max_prompt": "120k"}, "totals"),
        ("sql", {"query": _QUERY}, None),
        ("export", {"out": str(out)}, None),
        ("store", {}, None),
    )
    for name, options, key in commands:
        is_right = has_totals(corpus.totals, key) if key else None
        flags = [word for option in options.items() for word in _flag(*option)]
        more = {"home": corpus.home, "before": clear}
        ours = bench.ctxsim(name, *flags, "--json", exit_code=int("max_prompt" in options), **more)
        yield Row(" ".join([name, *(f for f in flags if f.startswith("--"))]), ours, (), is_right)
        ours = bench.python(f"print(ctxsim.{name}(**{options!r}).to_json())", **more)
        yield Row("the same in Python", ours, (), is_right)


def _flag(name: str, value: object) -> list[str]:
    irregular = {"query": [str(value)], "latest": ["--all"], "trace": []}
    return irregular.get(name, [f"--{name.replace('_', '-')}", str(value)])
