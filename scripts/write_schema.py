"""Rewrite docs/workload.schema.json from the workload's types."""

import json
from pathlib import Path

from ctxsim.analyze.workloads.files import schema

if __name__ == "__main__":
    file = Path(__file__).parent.parent / "docs" / "workload.schema.json"
    file.write_text(json.dumps(schema(), indent=1) + "\n")
