"""Run the notebooks and save their outputs, with nothing particular to a machine."""

import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


def executed(file: Path) -> nbformat.NotebookNode:
    client = NotebookClient(nbformat.read(file, 4), record_timing=False, timeout=120)
    # nbclient can miss a cell's reply while it answers an Output widget (jupyter/nbclient#312).
    # Unanswered, the widget's output lands in the cell.
    client.comm_open_handlers = {}
    notebook = client.execute(env=os.environ | {"TZ": "UTC"})
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if output.output_type == "error":  # a widget shows an exception, and lets the cell pass
                raise RuntimeError(f"{file.name}: a widget failed: {output.evalue}")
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
