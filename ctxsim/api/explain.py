import os
import re
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.inputs.options import (
    FilterOptions,
    ReplayOptions,
    SettingOptions,
    as_list,
    checked,
    only,
)
from ctxsim.analyze.results.explain.result import Explanation
from ctxsim.analyze.study import Study, default_price_date
from ctxsim.api.load import Source, loaded

_ID_START = re.compile(r"(?:agent-)?([0-9a-f][0-9a-f-]+)", re.IGNORECASE)


def explain(
    trace: Source = None,
    *,
    latest: bool | None = None,
    full: bool = False,
    **options: Unpack[ReplayOptions],
) -> Explanation:
    """Why did it cost that much? `trace` may also be the start of a session's or subagent's id.

    One session gets a timeline, and several get sums. `latest` keeps only the latest session,
    which is the default when nothing else chooses. `full` lists every row on the page.

    >>> ctxsim.explain(ctxsim.demo_trace(), subagents=True).tool_results["tool"][0]
    'Read'
    """
    given = checked(options, ReplayOptions)
    source, ids = _without_ids(trace)
    if ids:
        given["session"] = [*as_list(given.get("session")), *ids]
    if latest is None:
        latest = not source and not only(given, FilterOptions).keys() - {"timezone"}
    dataset = (
        _latest_session(loaded(source, given).filtered(given)) if latest else loaded(source, given)
    )
    study = Study(dataset, given, default_price_date(given)).replayable()
    has_settings = bool(only(given, SettingOptions))
    return Explanation(study, study.scenario(given) if has_settings else None, full)


def _without_ids(source: Source) -> tuple[Source, list[str]]:
    """An argument is an id if it looks like one and no file has that name."""
    if isinstance(source, Dataset):
        return source, []
    paths: list[Any] = []
    ids = []
    for given in as_list(source):
        match = _ID_START.fullmatch(str(given).strip())
        if match and not os.path.lexists(given):
            ids.append(match[1])
        else:
            paths.append(given)
    return paths, ids


def _latest_session(dataset: Dataset) -> Dataset:
    """The one that was active last, with its subagents."""
    rows, is_shown = dataset.trace.requests, dataset.is_shown
    session = dataset.trace.conversations.session.codes[rows.conversation]
    latest = session[is_shown][np.argsort(rows.end_ms[is_shown], kind="stable")[-1:]]
    return replace(dataset, is_shown=is_shown & np.isin(session, latest))
