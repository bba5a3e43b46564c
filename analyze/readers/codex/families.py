"""What only several rollouts together can tell: a subagent's session, and where a fork began."""

from collections.abc import Mapping, Sequence

from ctxsim.analyze.readers.codex.rollout import Rollout
from ctxsim.analyze.readers.threads import TURN


def related(scans: Sequence[Rollout]) -> Sequence[Rollout]:
    """The same scans, with those facts filled in."""
    begun = sorted((s for s in scans if s.threads), key=lambda s: (s.threads[0].count, s.source))
    by_id = {scan.threads[0].id: scan for scan in begun}
    for scan in begun:
        thread = scan.threads[0]
        thread.session = _root(thread.id, by_id)
        if thread.starts_midway and scan.forked_from in by_id:
            thread.continues_key = _last_shared_turn(scan, by_id[scan.forked_from])
            thread.starts_midway = not thread.continues_key
    return scans


def _root(name: str, by_id: Mapping[str, Rollout]) -> str:
    seen = set()
    while name in by_id and name not in seen and by_id[name].threads[0].parent:
        seen.add(name)
        name = by_id[name].root or by_id[name].threads[0].parent
    return name


def _last_shared_turn(fork: Rollout, original: Rollout) -> int:
    """A fork either copies the history, or says at which ordinal of the original it ends."""
    for call in reversed(original.threads[0].calls()):
        is_copied = (call.prompt_tokens, call.output_tokens) == fork.last_copied
        is_before = original.first_ordinal + call.line <= fork.base_ordinal
        if call.kind == TURN and (is_copied or is_before):
            return call.key
    return 0
