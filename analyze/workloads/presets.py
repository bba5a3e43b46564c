"""Which PATHs are workloads. This is asked of every PATH, so it imports nothing heavy."""

import os
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "data" / "workloads"


def presets() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.toml"))


def workload_file(path: Path) -> Path | None:
    """A file or folder that has a preset's name wins over the preset."""
    if path.suffix.lower() == ".toml":
        return path
    return None if os.path.lexists(path) else preset_file(str(path))


def preset_file(name: str) -> Path | None:
    name = name.strip().lower()
    return FOLDER / f"{name}.toml" if name in presets() else None
