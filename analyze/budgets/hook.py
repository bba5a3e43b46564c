"""What Claude Code gives a Stop or SubagentStop hook on its standard input."""

from pathlib import Path

import msgspec

from ctxsim.analyze.inputs.paths import as_path
from ctxsim.simulate.errors import InputError


class HookInput(msgspec.Struct):
    transcript_path: str
    agent_transcript_path: str | None = None
    cwd: str = "."

    @property
    def transcript(self) -> Path:
        """After a subagent, `transcript_path` is its parent's."""
        return as_path(self.agent_transcript_path or self.transcript_path)


def parse_hook_input(data: bytes) -> HookInput:
    try:
        return msgspec.json.decode(data.decode("utf-8-sig", "replace"), type=HookInput)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"--hook takes a Stop or SubagentStop hook's JSON: {error}.") from None
