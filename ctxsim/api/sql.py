from typing import Unpack

from ctxsim.analyze.frames import Frames
from ctxsim.analyze.inputs.options import ReportOptions, checked
from ctxsim.analyze.results.sql import Query
from ctxsim.analyze.sql import query as run_query
from ctxsim.analyze.study import Study
from ctxsim.api.load import Source, loaded


def sql(query: str, trace: Source = None, **options: Unpack[ReportOptions]) -> Query:
    """Run DuckDB SQL over requests, summary_calls, conversations, compactions and problems.

    >>> ctxsim.sql("select max(prompt_tokens) from requests", ctxsim.demo_trace()).rows.item()
    232974
    """
    given = checked(options, ReportOptions)
    study = Study(loaded(trace, given), given)
    return Query(study, run_query(query, Frames(study.recorded), study.zone))
