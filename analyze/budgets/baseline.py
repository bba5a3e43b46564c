"""Figures kept in the repository, to measure growth from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from ctxsim.analyze.budgets.limits import COST
from ctxsim.analyze.budgets.measure import Measured
from ctxsim.analyze.inputs.user_files import read_small_file
from ctxsim.analyze.output.files import write
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.groups import group_sum, number_groups
from ctxsim.simulate.models import canonical_id
from ctxsim.simulate.prices import rate_cards
from ctxsim.simulate.trace import TOKEN_COLUMNS, Kind

DEFAULT_FILE = "ctxsim.baseline.json"
SCHEMA = 1
DECIMALS = 6

Settings = Mapping[str, Mapping[str, str]]
"""As written, by agent type and then by name. The session's are under `main`."""


class Line(Struct):
    """Tokens of one kind that paid one rate."""

    tokens: int
    usd_per_mtok: float


class Entry(Struct):
    figures: dict[str, float]
    usage: dict[str, Line] = {}


class Baseline(Struct):
    schema: int
    scopes: dict[str, Entry]
    settings: dict[str, dict[str, str]] | None = None


@dataclass(frozen=True)
class Growth:
    """The change in cost is `prices_usd` + `usage_usd`. Limits apply to the second."""

    baseline_usd: float
    prices_usd: float
    usage_usd: float

    @property
    def percent(self) -> float:
        base_usd = self.baseline_usd + self.prices_usd
        if not base_usd:
            return np.inf if self.usage_usd > 0 else 0.0
        return 100 * self.usage_usd / base_usd


def read_baseline(path: Path) -> Baseline:
    if not path.exists():
        raise InputError(f"There is no baseline at {path}. Write it with --update-baseline.")
    try:
        baseline = msgspec.json.decode(_text(path), type=Baseline)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: not a baseline ({error}). Run --update-baseline.") from None
    if baseline.schema > SCHEMA:
        raise InputError(f"{path}: a later ctxsim wrote this baseline. Upgrade to read it.")
    return baseline


def write_baseline(path: Path, measured: Sequence[Measured], settings: Settings | None) -> None:
    if path.exists() and path.stat().st_size and '"scopes"' not in _text(path):
        raise InputError(f"{path} is not a baseline, so it was left as it is. Choose another file.")
    scopes = {one.scope.key: _entry(one) for one in measured}
    document = {"schema": SCHEMA, "scopes": scopes, "settings": settings}
    write(path, msgspec.json.format(msgspec.json.encode(document, order="sorted")) + b"\n")


def growth_since(baseline: Baseline, measured: Measured) -> Growth | None:
    """The baseline's tokens at today's rates give the change in prices. The rest is usage."""
    before, now = baseline.scopes.get(measured.scope.key), _entry(measured)
    if before is None or COST not in before.figures:
        return None
    then_usd = sum(line.tokens * line.usd_per_mtok for line in before.usage.values())
    repriced_usd = sum(
        line.tokens * now.usage.get(name, line).usd_per_mtok for name, line in before.usage.items()
    )
    baseline_usd = before.figures[COST]
    prices_usd = baseline_usd * (repriced_usd / then_usd - 1) if then_usd else 0.0
    usage_usd = now.figures[COST] - baseline_usd - prices_usd
    is_rounding = abs(usage_usd) < 2 * 10**-DECIMALS * max(1, repriced_usd / (then_usd or 1))
    return Growth(baseline_usd, prices_usd, 0.0 if is_rounding else usage_usd)


def _text(path: Path) -> str:
    return read_small_file(path, "baseline")


def _entry(measured: Measured) -> Entry:
    figures = {name: round(value, DECIMALS) for name, value in measured.figures.items()}
    return Entry(figures, _usage(measured))


def _usage(measured: Measured) -> dict[str, Line]:
    """At the book's own rates, which a sum's or a charged row's cost would blur."""
    run = measured.run
    rows = run.trace.requests.take(measured.rows)
    models = rows.model.rename(canonical_id)
    is_sum = rows.is_total
    rows = replace(rows, kind=np.full(len(rows), Kind.TURN), charged_usd=np.zeros(len(rows)))
    clients = run.trace.conversations.client[rows.conversation]
    cards = rate_cards(rows, clients, run.study.book, run.study.price_day)
    is_long = (rows.prompt_tokens > cards.long_context_above_tokens) & ~is_sum
    traits = {"long": is_long, "fast": rows.is_fast, "us": rows.is_us_only, "batch": rows.is_batch}
    group, examples = number_groups(models.codes, *traits.values())
    lines = {}
    for column, rates in zip(TOKEN_COLUMNS, cards.usd_per_token, strict=True):
        counts = getattr(rows, column)
        tokens = group_sum(group, counts, len(examples))
        usd = group_sum(group, counts * rates[cards.column + is_long], len(examples))
        for number in np.flatnonzero(tokens):
            row = examples[number]
            name = [models.at(row), *(trait for trait, has in traits.items() if has[row]), column]
            rate = round(float(1e6 * usd[number] / tokens[number]), 9)
            lines[" ".join(name)] = Line(int(tokens[number]), rate)
    return lines
