import os
import secrets
from dataclasses import replace as changed
from typing import Unpack

import numpy as np

from ctxsim.analyze.dataset import Dataset
from ctxsim.analyze.export.anonymous import anonymized
from ctxsim.analyze.export.choosing import whole_conversations
from ctxsim.analyze.export.manifest import FORMATS
from ctxsim.analyze.export.writing import write_export
from ctxsim.analyze.inputs import values
from ctxsim.analyze.inputs.options import ExportOptions, FilePath, checked
from ctxsim.analyze.inputs.paths import as_path
from ctxsim.analyze.output.words import printable
from ctxsim.analyze.results.export import Exported
from ctxsim.analyze.study import Study
from ctxsim.api.load import Source, loaded
from ctxsim.simulate.columns import Labels
from ctxsim.simulate.errors import InputError
from ctxsim.simulate.trace import Trace

KEY_VARIABLE = "CTXSIM_ANONYMIZE_KEY"


def export(
    trace: Source = None,
    *,
    out: FilePath,
    format: str | None = None,
    anonymize: bool = False,
    label: str | None = None,
    replace: bool = False,
    **options: Unpack[ExportOptions],
) -> Exported:
    """Write a trace to the folder `out`, as parquet or csv. Filters choose whole conversations.

    >>> written = ctxsim.export(ctxsim.demo_trace(), out="shared", anonymize=True)
    >>> ctxsim.load("shared").conversations.height
    2
    """
    given = checked(options, ExportOptions)
    file_format = values.choice(format or "parquet", FORMATS)
    dataset = loaded(trace, given).filtered(given)
    if not dataset.is_shown.any():
        raise InputError("No requests were found to export.")
    chosen = whole_conversations(dataset.trace, dataset.is_shown)
    if anonymize:
        key = os.fsencode(os.environ.get(KEY_VARIABLE, "")) or secrets.token_bytes()
        chosen = anonymized(chosen, key)
    chosen = _for_elsewhere(chosen, label)
    run, folder = Study(Dataset.of(chosen), {}).recorded, as_path(out)
    manifest = write_export(run, folder, file_format, is_anonymized=anonymize, replaces=replace)
    return Exported(run, folder, manifest)


def _for_elsewhere(trace: Trace, label: str | None) -> Trace:
    """With its label, and without what holds only for this machine's history store."""
    table = trace.conversations
    labels = table.label if label is None else Labels.repeat(printable(label.strip()), len(table))
    table = changed(table, label=labels, is_archived=np.zeros(len(table), np.bool_))
    return changed(trace, conversations=table)
