"""Installs one version of Claude Code."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.recorder import RecorderError


@dataclass(frozen=True)
class Client:
    version: str
    folder: Path
    command: list[Path]
    """Files within the folder: a native program, or Node and a script."""


def install(version: str, folder: Path) -> Client:
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise RecorderError(f"{version!r} is not a version of Claude Code, such as 2.1.358.")
    package = f"@anthropic-ai/claude-code@{version}"
    # None of the package's code runs outside the sandbox.
    command = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", str(folder), package]
    npm = subprocess.run(command, capture_output=True, text=True)
    if npm.returncode:
        raise RecorderError(f"npm could not install {package}:\n{npm.stderr.strip()}")
    return Client(version, folder, [file.relative_to(folder) for file in _program(folder)])


def _program(folder: Path) -> list[Path]:
    packages = folder / "node_modules" / "@anthropic-ai"
    if natives := sorted(packages.glob("claude-code-linux-*/claude")):
        return natives[:1]
    script, node = packages / "claude-code" / "cli.js", shutil.which("node")
    if not (script.exists() and node):
        raise RecorderError("npm installed no Claude Code program that runs on this machine.")
    return [Path(shutil.copy(node, folder)), script]  # the sandbox may hide Node's own folder
