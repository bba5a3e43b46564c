"""Keeps the client away from the network, the user's home and the user's environment.

The player and its API run in private network and process namespaces. Each run of the client also
gets a mount namespace where a scratch folder is /home, so transcripts hold no path of this machine.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from benchmarks.recorder import RecorderError
from benchmarks.recorder.client import Client
from benchmarks.recorder.plan import HOME, PROJECT

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
CLOCK_FILE = "/home/clock"
TIMEOUT_S = 600
PACKAGES = {"unshare": "util-linux", "mount": "mount", "ip": "iproute2"}

_MOUNT_AND_RUN = (
    'mount --bind "$1" "$2/client" && mount --rbind "$2" /home'
    f' && cd {PROJECT} && shift 2 && exec env -i "$@"'
)


def check_prerequisites() -> None:
    if sys.platform != "linux":
        raise RecorderError("Recording needs Linux, whose namespaces keep the client in a sandbox.")
    missing = [name for tool, name in PACKAGES.items() if not shutil.which(tool, path=PATH)]
    if not _faketime_library():
        missing.append("faketime")
    if not shutil.which("npm"):
        missing.append("npm")
    if missing:
        raise RecorderError(f"Recording needs more tools. Try: apt install {' '.join(missing)}")
    run_isolated("true")


def run_isolated(*command: str) -> None:
    """Run a command from the repository's root. Nothing that it starts outlives it."""
    as_root = ["--map-root-user"] if os.getuid() else []
    namespaces = [*as_root, "--net", "--pid", "--mount-proc", "--kill-child"]
    loopback_up = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    try:
        subprocess.run(
            ["unshare", *namespaces, *loopback_up, *command],
            cwd=Path(__file__).parents[2],
            env={"PATH": PATH},
            stderr=subprocess.PIPE,
            text=True,
            timeout=TIMEOUT_S,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise RecorderError(f"The client did not finish in {TIMEOUT_S} seconds.") from None
    except subprocess.CalledProcessError as failure:
        raise RecorderError(f"The sandbox failed:\n{failure.stderr.strip()}") from None


def outside(scratch: Path, path: str) -> Path:
    """Where a path that the client sees really is."""
    return scratch / Path(path).relative_to("/home")


def client_command(client: Client, scratch: Path, url: str, env: Mapping[str, str]) -> list[str]:
    variables = {
        "HOME": HOME,
        "CLAUDE_CONFIG_DIR": f"{HOME}/.claude",
        "PATH": PATH,
        "TZ": "UTC",
        "TMPDIR": f"{HOME}/scratch",
        "CLAUDE_CODE_TMPDIR": f"{HOME}/scratch",
        "ANTHROPIC_API_KEY": "made-up-key",
        "ANTHROPIC_BASE_URL": url,
        "LD_PRELOAD": _faketime_library(),
        "FAKETIME_TIMESTAMP_FILE": CLOCK_FILE,
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
        **env,
    }
    return [
        *("unshare", "--mount", "sh", "-c", _MOUNT_AND_RUN, "sh", str(client.folder), str(scratch)),
        *(f"{name}={value}" for name, value in variables.items()),
        *(f"/home/client/{file}" for file in client.command),
    ]


def _faketime_library() -> Path | None:
    patterns = ("lib/*/faketime/libfaketimeMT.so.1", "lib*/*faketime/libfaketimeMT.so.1")
    return next((file for pattern in patterns for file in Path("/usr").glob(pattern)), None)
