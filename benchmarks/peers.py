"""The tools that we are measured against, at fixed versions. The npm ones are Linux x64 builds."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    """For npm if it starts with @, else for pip."""
    arguments: tuple[str, ...]

    def program(self, scratch: Path) -> Path:
        """Installs it on first use."""
        folder = scratch / "peers" / self.name
        if self.package.startswith("@"):
            binaries = folder / "node_modules" / self.package.rpartition("@")[0] / "bin"
            install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix"]
        else:
            binaries = folder / "bin"
            install = [sys.executable, "-m", "uv", "pip", "install", "-q", "--compile", "--target"]
        program = binaries / self.name
        if not program.exists():
            subprocess.run([*install, str(folder), self.package], check=True)
            program.chmod(0o755)
        return program


AIBURN = Peer("aiburn", "aiburn==0.4.5", ("--json",))
CCUSAGE = Peer(
    "ccusage", "@ccusage/ccusage-linux-x64@20.0.24", ("claude", "daily", "--offline", "--json")
)
TOKSCALE = Peer(
    "tokscale", "@tokscale/cli-linux-x64-gnu@4.17.0", ("models", "--json", "--no-spinner")
)
KVLEAK = Peer("kvleak", "kvleak==0.12.0", ("tune", "--since", "900d"))
CLAUDEGLASS = Peer("claudeglass", "claudeglass==0.15.0", ("compaction-sim", "--all-projects"))

REPORTERS = (AIBURN, CCUSAGE, TOKSCALE)
