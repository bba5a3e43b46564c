"""Claude Code releases that changed how it compacts. docs/settings.md gives the evidence."""

from bisect import bisect_right

from ctxsim.simulate.models import version_number

SMALLER_RESERVE = (2, 1, 21)  # the trigger at 200K moves from 155,000 to 167,000
SOME_MODELS_LOSE_TRIGGER = (2, 1, 150)  # or later: 2.1.149 is the last known to have one
KEEPS_LAST_STEP = (2, 1, 153)
IDLE_COMPACTION = (2, 1, 283)
RAPID_REFILL_KEEPS_NOTHING = (2, 1, 307)
ASSUMES_LONG_CONTEXT = (2, 1, 323)
WINDOW_ROLLOUT = (2, 1, 334)
STOPS_RESENDING_FILES = (2, 1, 345)

LAST_CHECKED = (2, 1, 358)
"""The newest version that replay has been compared with."""

_CHANGES = (
    (0, 0, 0),
    SMALLER_RESERVE,
    SOME_MODELS_LOSE_TRIGGER,
    KEEPS_LAST_STEP,
    IDLE_COMPACTION,
    RAPID_REFILL_KEEPS_NOTHING,
    ASSUMES_LONG_CONTEXT,
    WINDOW_ROLLOUT,
    STOPS_RESENDING_FILES,
)


def has(change: tuple[int, int, int], version: str) -> bool:
    return version_number(version) >= change


def era(version: str) -> str:
    """The first version that behaves as this one does."""
    return ".".join(map(str, _CHANGES[bisect_right(_CHANGES, version_number(version)) - 1]))


def keeps_last_step(version: str) -> bool:
    return has(KEEPS_LAST_STEP, version)


def keeps_step_when_rapid(version: str) -> bool:
    return keeps_last_step(version) and not has(RAPID_REFILL_KEEPS_NOTHING, version)


def resends_files(version: str) -> bool:
    return not has(STOPS_RESENDING_FILES, version)
