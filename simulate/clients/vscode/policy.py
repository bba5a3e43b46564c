"""Copilot's rule as VS Code varies it. docs/settings.md states the differences."""

from dataclasses import replace

from ctxsim.simulate.clients.copilot import policy as copilot
from ctxsim.simulate.clients.policy import Control


class Recorded(copilot.Recorded):
    # With a warm cache the editor starts at a random point from 78% to 82%.
    percents = copilot.Percents(start=80, crowded_start=80, cold_start=90, wait=100)


CLIENT = replace(
    copilot.CLIENT,
    name="vscode",
    title="Copilot in VS Code",
    recording=Recorded,
    usual_grid={"window": "64k,100k,128k,160k,200k,272k"},
    options=frozenset({"window", "percent", "no_auto_compact"}),
    controls=(
        Control(
            "window",
            "github.copilot.chat.summarizeAgentConversationHistoryThreshold",
            "file",
            "tokens",
            "is undocumented",
        ),
    ),
    caveat="VS Code logs no cache writes, so they are priced as uncached input, up to 20% too low.",
    settings_file="settings.json",
)
