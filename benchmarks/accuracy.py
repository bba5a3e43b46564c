"""Replay each recording of the real client under another's settings, and compare with the truth.

Usage: python -m benchmarks.accuracy [FOLDER]    (default: the recordings in fixtures/)
"""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from shutil import unpack_archive
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import ctxsim
from benchmarks import client_accuracy

RECORDINGS = Path(__file__).parent.parent / "fixtures" / "recordings.tar.xz"


@dataclass(frozen=True)
class Outcome:
    compactions: int
    max_prompt: int
    over_100k: int
    cost_usd: float
    is_stopped: bool


@dataclass(frozen=True)
class Pair:
    source: Path
    target: Path
    predicted: Outcome
    true: Outcome

    @property
    def workload(self) -> str:
        return self.source.parent.name

    @property
    def cost_error(self) -> float:
        return self.predicted.cost_usd / self.true.cost_usd - 1

    @property
    def max_prompt_error(self) -> float:
        return self.predicted.max_prompt / self.true.max_prompt - 1


def truth(recording: Path) -> Outcome:
    facts = json.loads((recording / "truth.json").read_text())
    total = facts["total"]
    return Outcome(
        total["compactions"],
        total["max_prompt"],
        total["all"]["requests_over_100k"],
        total["all"]["cost_usd"],
        not facts["completed"],
    )


def options_of(recording: Path) -> dict[str, Any]:
    """The files, variables and flag that the client was given, as ctxsim's options."""
    setting = json.loads((recording / "setting.json").read_text())
    files, flags = setting["settings_files"], setting["flags"]
    agents = {name: {**fields, "prompt": "-"} for name, fields in setting["agents"].items()}
    return {
        "settings": [json.dumps(files.get(scope, {})) for scope in ("user", "project", "local")],
        "agents": json.dumps(agents) if agents else None,
        "env": setting["env"],
        "window": flags[flags.index("--autocompact") + 1] if "--autocompact" in flags else None,
        "reread_tokens": 0,  # the scripted model never reads anything again
    }


def compare(source: Path, target: Path, **estimates: Any) -> Pair:
    totals = ctxsim.replay(source, **options_of(target), **estimates).simulated
    predicted = Outcome(
        totals["compactions"],
        totals["max_prompt"],
        totals["requests_over_100k"] + totals["summary_requests_over_100k"],
        totals["total_cost_usd"],
        totals["stopped_agents"] + totals["unfit_conversations"] > 0,
    )
    return Pair(source, target, predicted, truth(target))


def with_true_summaries(pair: Pair) -> Pair:
    """The same replay, told the mean size of the summaries. What error is left is the formula's."""
    total = json.loads((pair.target / "truth.json").read_text())["total"]
    if not total["summary_requests"]:
        return pair
    mean_tokens = total["unlogged"]["output_tokens"] // total["summary_requests"]
    return compare(pair.source, pair.target, summary_tokens=mean_tokens)


def variations(folder: Path) -> list[Path]:
    workloads = [default.parent for default in folder.glob("*/default")]
    recordings = sorted(path.parent for w in workloads for path in w.glob("*/truth.json"))
    return [recording for recording in recordings if recording.name != "default"]


def forwards(folder: Path) -> list[Pair]:
    return [compare(target.with_name("default"), target) for target in variations(folder)]


def backwards(folder: Path) -> list[Pair]:
    sources = [r for r in variations(folder) if truth(r).compactions and not truth(r).is_stopped]
    return [compare(source, source.with_name("default")) for source in sources]


def table(heading: str, pairs: Sequence[Pair]) -> Iterator[str]:
    yield f"| {heading} | Compactions | Max prompt | Over 100K | Cost | True cost | Error |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    for pair in pairs:
        ours, true = pair.predicted, pair.true
        name = pair.target.name if pair.source.name == "default" else pair.source.name
        stops = [", stopped" if outcome.is_stopped else "" for outcome in (ours, true)]
        yield (
            f"| {pair.workload}/{name} "
            f"| {ours.compactions}{stops[0]} / {true.compactions}{stops[1]} "
            f"| {pair.max_prompt_error:+z.1%} | {ours.over_100k} / {true.over_100k} "
            f"| ${ours.cost_usd:.4f} | ${true.cost_usd:.4f} | {pair.cost_error:+z.1%} |"
        )
    yield f"\n{score(pairs)}"


def score(pairs: Sequence[Pair]) -> str:
    errors = [abs(pair.cost_error) for pair in pairs]
    exact = sum(pair.predicted.compactions == pair.true.compactions for pair in pairs)
    return (
        f"Compactions are exact in {exact} of {len(pairs)}. "
        f"The cost is off by {mean(errors):.1%} on average and {max(errors):.1%} at worst."
    )


def tables(folder: Path) -> str:
    pairs = forwards(folder)
    directions = {"From `default` to": pairs, "To `default` from": backwards(folder)}
    parts = ["\n".join(table(*item)) for item in directions.items() if item[1]]
    if pairs:
        informed = score([with_true_summaries(pair) for pair in pairs])
        parts.append(f"From `default` again, given the true mean summary size:\n{informed}")
    return "\n\n".join(parts)


def main() -> None:
    if len(sys.argv) > 1:
        print(tables(Path(sys.argv[1])))
        return
    parts = {RECORDINGS: tables, client_accuracy.RECORDINGS: client_accuracy.table}
    for packed, tables_of in parts.items():
        with TemporaryDirectory() as folder:
            unpack_archive(packed, folder, filter="data")
            print(tables_of(Path(folder)), end="\n\n")


if __name__ == "__main__":
    main()
