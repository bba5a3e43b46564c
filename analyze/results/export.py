"""What an export wrote."""

import shlex
from pathlib import Path
from typing import Any

from ctxsim.analyze.export.manifest import Manifest
from ctxsim.analyze.output import words
from ctxsim.analyze.output.page import Grid, Page
from ctxsim.analyze.output.records import Columns, records
from ctxsim.analyze.results.common import coverage
from ctxsim.analyze.results.common.result import Result
from ctxsim.analyze.study import Run

_ANONYMIZED = (
    "Names are hashed. Times, token counts, models and random ids are not, and anyone who "
    "guesses a custom agent's name can confirm it."
)
_NAMED = "It names projects, folders, branches, agents and tools. --anonymize hides them."


class Exported(Result):
    """`folder` is a PATH for any command, and `totals` are what a report on it gives."""

    def __init__(self, run: Run, folder: Path, manifest: Manifest) -> None:
        self.run, self.folder, self.manifest = run, folder, manifest
        self.totals = run.totals

    def columns(self) -> Columns:
        rows = self.manifest.rows
        files = [self.manifest.file(self.folder, table).name for table in rows]
        return {"file": files, "rows": list(rows.values())}

    def figures(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "format": self.manifest.format,
            "is_anonymized": self.manifest.is_anonymized,
            "totals": self.totals,
            "rows": records(self.columns()),
        }

    def page(self) -> Page:
        requests = words.plural(self.totals["requests"], "request")
        conversations = words.plural(self.manifest.rows["conversations"], "conversation")
        files = [[row["file"], f"{row['rows']:,}"] for row in records(self.columns())]
        return Page(
            f"Wrote {requests} in {conversations} to {self.folder}.",
            [Grid(("File", "Rows"), files)],
            [
                _ANONYMIZED if self.manifest.is_anonymized else _NAMED,
                *coverage.input_notes(self.run.study),
            ],
            shlex.join(["ctxsim", "report", str(self.folder)]),
        )
