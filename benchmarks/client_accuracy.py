"""The part of `benchmarks.accuracy` that is about Codex and Copilot CLI."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ctxsim

RECORDINGS = Path(__file__).parent.parent / "fixtures" / "clients.tar.xz"


@dataclass(frozen=True)
class Pair:
    target: Path
    predicted: dict[str, Any]
    true: dict[str, Any]

    @property
    def client(self) -> str:
        return self.target.parent.parent.name

    @property
    def prompt_error(self) -> float:
        return prompt_tokens(self.predicted) / prompt_tokens(self.true) - 1

    @property
    def max_prompt_error(self) -> float:
        return float(self.predicted["max_prompt"] / self.true["max_prompt"] - 1)


def prompt_tokens(totals: dict[str, Any]) -> int:
    kinds = ("input_", "cache_read_", "cache_write_")
    return sum(n for name, n in totals.items() if name.startswith(kinds) and "_tokens" in name)


def options_of(recording: Path) -> dict[str, Any]:
    """What the client was given, and what the stand-in did with summaries."""
    setting = json.loads((recording / "setting.json").read_text())
    return {
        "compact_limit": setting.get("config", {}).get("model_auto_compact_token_limit"),
        "env": setting.get("env"),
        "summary_tokens": setting["summary_output_tokens"],
        "summary_seconds": setting.get("summary_delay_seconds") or None,
        "reread_tokens": 0,
    }


def pairs(folder: Path) -> list[Pair]:
    return [
        Pair(
            target,
            ctxsim.replay(target.with_name("default") / "home", **options_of(target)).simulated,
            json.loads((target / "truth.json").read_text()),
        )
        for target in sorted(folder.glob("*/*/*"))
        if target.name != "default" and target.with_name("default").is_dir()
    ]


def table(folder: Path) -> str:
    return "\n".join(_lines(pairs(folder)))


def _lines(found: list[Pair]) -> Iterator[str]:
    yield "| Client | From `default` to | Compactions | Requests | Prompt tokens | Max prompt |"
    yield "|---|---|--:|--:|--:|--:|"
    for pair in found:
        counts = (f"{pair.predicted[n]} / {pair.true[n]}" for n in ("compactions", "requests"))
        yield (
            f"| {pair.client} | {pair.target.parent.name}/{pair.target.name} "
            f"| {' | '.join(counts)} | {pair.prompt_error:+z.1%} | {pair.max_prompt_error:+z.1%} |"
        )
