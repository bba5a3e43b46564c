"""Run the notebooks and save their outputs, with nothing particular to a machine."""

import json
import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


def executed(file: Path) -> nbformat.NotebookNode:
    # Without a timeout, a message that the kernel loses would hang the run for good.
    client = NotebookClient(nbformat.read(file, 4), record_timing=False, timeout=60)
    notebook = client.execute(env=os.environ | {"TZ": "UTC"})
    # A widget shows an exception in its own output, and lets the cell pass.
    widgets = json.dumps(notebook.metadata.pop("widgets", {}))
    if '"output_type": "error"' in widgets:
        raise RuntimeError(f"{file.name}: a widget failed: {widgets}")
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            _keep_what_a_viewer_shows(output.get("data", {}))
    return notebook


def _keep_what_a_viewer_shows(renderings: dict[str, object]) -> None:
    if renderings.pop("application/vnd.jupyter.widget-view+json", None):
        renderings["text/plain"] = "Run this cell to use the sliders."
    if "text/html" in renderings:
        del renderings["text/plain"]


if __name__ == "__main__":
    for file in NOTEBOOKS:
        nbformat.write(executed(file), file)
