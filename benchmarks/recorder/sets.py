"""The named sets of recordings: which workloads, under which settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchmarks.recorder import RecorderError, workloads
from benchmarks.recorder.plan import Plan, Prompt, Session, Setting, Step, Workload
from benchmarks.recorder.workloads import HAIKU, OPUS, SONNET

PERCENT = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
ALL_1H = {"ENABLE_PROMPT_CACHING_1H": 1}
MAIN_1H = Setting(user={"promptCacheTtl": "1h"})
READER_100K = {"doc-reader": {"autoCompactWindow": 100_000}}


def window(tokens: int, **env: object) -> Setting:
    return Setting(user={"autoCompactWindow": tokens}, env=env)


def windows(*thousands: int) -> dict[str, Setting]:
    return {f"window-{size}k": window(size * 1000) for size in thousands}


def reader_windows(*thousands: int) -> dict[str, Setting]:
    return {
        f"agent-window-{size}k": Setting(agents={"doc-reader": {"autoCompactWindow": size * 1000}})
        for size in thousands
    }


def plans(prefix: str, workload: Workload, settings: Mapping[str, Setting]) -> list[Plan]:
    return [Plan(prefix + label, workload, setting) for label, setting in settings.items()]


def paired(name: str, workload: Workload, settings: Mapping[str, Setting]) -> list[Plan]:
    """The workload with nothing set, which the accuracy table replays, and under each setting."""
    return plans(f"{name}/", workload, {"default": Setting(), **settings})


def _standard() -> list[Plan]:
    documents = [[19_300], [14_200, 13_800], [18_300], [18_300], *[[17_370]] * 8]
    reader = reader_windows(100, 133, 150) | {
        "main-150k-agent-400k": replace(
            window(150_000), agents={"doc-reader": {"autoCompactWindow": 400_000}}
        ),
        "percent-10": Setting(env={PERCENT: 10}),
    }
    main = {
        "window-100k": Setting(env={"CLAUDE_CODE_AUTO_COMPACT_WINDOW": 100_000}),
        "window-200k": Setting(flags=["--autocompact", "200k"]),
        "window-300k": window(300_000),
        "percent-30": Setting(env={PERCENT: 30}),
        "autocompact-off": Setting(user={"autoCompactEnabled": False}),
        "1m-disabled": Setting(env={"CLAUDE_CODE_DISABLE_1M_CONTEXT": 1}),
    }
    mixed = windows(100) | {"window-150k-ttl-1h": window(150_000, **ALL_1H)}
    waves = [
        (0, ["worker"] * 4 + ["checker", "lookup"]),
        (60, ["worker", "worker", "lookup"]),
        (720, ["worker", "worker", "checker"]),
    ]
    fan_out = {
        "subagent-ttl-1h": Setting(user={"subagentPromptCacheTtl": "1h"}),
        "caching-disabled": Setting(env={"DISABLE_PROMPT_CACHING": 1}),
    }
    idle = {
        "main-ttl-1h": MAIN_1H,
        "window-100k-main-ttl-1h": window(100_000, CLAUDE_CODE_PROMPT_CACHE_TTL="1h"),
    }
    return [
        *paired("doc-reader", workloads.doc_reader(1, documents), reader),
        *paired("long-main", workloads.long_main(2, SONNET, 10, 325_000), main),
        *paired("mixed", workloads.mixed(3, 1), mixed),
        *paired("fan-out", workloads.fan_out(4, waves), fan_out),
        *paired("idle-gaps", workloads.idle_gaps(5, OPUS, [1, 4, 7, 30, 70, 4, 7], 9000), idle),
        *paired("resume-fork", workloads.resume_fork(6), windows(100)),
        *paired("thrash", workloads.doc_reader(7, [[16_000] * 2] * 8), reader_windows(100, 120)),
    ]


def _held_out() -> list[Plan]:
    """Work that the replay formula was not derived from. Keep it so."""
    thousands = [[9], [21], [12, 8], [15], [3], [19], [17], [20], [6, 6], [14], [18]]
    documents = [[size * 1000 for size in step] for step in thousands]
    reader = reader_windows(100, 140) | {"percent-8": Setting(env={PERCENT: 8})}
    main = windows(120, 180) | {"window-200k-percent-50": window(200_000, **{PERCENT: 50})}
    minutes = [6, 2, 45, 4.8, 65, 10, 20, 8]
    idle = windows(100) | {"main-ttl-1h": MAIN_1H, "window-110k-ttl-1h": window(110_000, **ALL_1H)}
    manual = workloads.with_manual_compaction(workloads.long_main(15, SONNET, 5, 150_000), 2)
    subagent_1h = Setting(user={"subagentPromptCacheTtl": "1h", "autoCompactWindow": 140_000})
    mixed = windows(110) | {"window-140k-subagent-ttl-1h": subagent_1h}
    return [
        *paired("uneven-reader", workloads.doc_reader(11, documents, 2.9), reader),
        *paired("waiting-parent", workloads.doc_reader(12, [[13_000]] * 26), reader_windows(100)),
        *paired("opus-main", workloads.long_main(13, OPUS, 7, 240_000, 3.05), main),
        *paired("many-gaps", workloads.idle_gaps(14, SONNET, minutes, 14_000), idle),
        *paired("manual-compact", manual, windows(100)),
        *paired("larger-mixed", workloads.mixed(16, 1.2, 2.9), mixed),
        *paired("forked", workloads.resume_fork(17), windows(105, 115) | {"main-ttl-1h": MAIN_1H}),
        *paired("haiku-main", workloads.long_main(18, HAIKU, 6, 200_000), windows(100, 133)),
    ]


def _corners() -> list[Plan]:
    """Rules that the standard set does not reach."""
    steps = [*[Step(say=100, read=[18_000])] * 13, Step(say=200)]
    refused = replace(workloads.main_only(21, "claude-haiku-4-5", steps), context_tokens=200_000)
    no_trigger = windows(150) | {"percent-50": Setting(env={PERCENT: 50})}
    blocked = Setting(env={"CLAUDE_CODE_DISABLE_1M_CONTEXT": 1, "DISABLE_AUTO_COMPACT": 1})
    switches = {"blocked": blocked, "uncached-100k": window(100_000, DISABLE_PROMPT_CACHING=1)}
    small, large = {"autoCompactWindow": 100_000}, {"autoCompactWindow": 400_000}
    frontmatter = {
        "lead-100k-leaf-400k": Setting(agents={"lead": small, "leaf": large}),
        "lead-ttl-1h": Setting(agents={"lead": {"experimental": {"cacheTtl": "1h"}}}),
        "leaf-inherits-opus": Setting(
            agents={"lead": {"model": OPUS}, "leaf": {"model": "inherit"}}
        ),
    }
    return [
        *paired("no-trigger", refused, no_trigger),
        *paired("switched-off", workloads.main_only(22, SONNET, steps), switches),
        *paired("nested", workloads.nested(26), frontmatter),
    ]


def _workflow() -> list[Plan]:
    def pace(stagger_ms: int, max_concurrent: int, **env: object) -> Setting:
        env["CLAUDE_CODE_WORKFLOW_PREFIX_STAGGER_MS"] = stagger_ms
        env["CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS"] = max_concurrent
        return Setting(env=env)

    first = [
        ("worker", {}, 10),
        ("worker", {}, 20),
        ("worker", {"effort": "low"}, 45),
        ("checker", {}, 30),
        ("worker", {}, 15),
        ("checker", {}, 400),
    ]
    settings = {
        "stagger-5000": pace(5000, 16),
        "stagger-0": pace(0, 16),
        "stagger-5000-limit-3": pace(5000, 3),
        "stagger-0-limit-3": pace(0, 3),
        "subagent-ttl-1h": pace(5000, 16, CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL="1h"),
    }
    return plans("workflow/", workloads.workflow(9, [first, first[:2]]), settings)


def _printed() -> list[Plan]:
    stream = Setting(output_flags=["--output-format", "stream-json", "--verbose"])
    result = Setting(output_flags=["--output-format", "json"])
    array = Setting(output_flags=["--output-format", "json", "--verbose"])
    both = {"stream": stream, "json": result}
    reader = both | {
        "stream-window": replace(stream, agents=READER_100K),
        "array-window": replace(array, agents=READER_100K),
    }
    main = {
        "stream-window": replace(stream, user={"autoCompactWindow": 100_000}),
        "json": result,
        "max-turns": replace(stream, flags=["--max-turns", "2"]),
        "json-1h": replace(result, env=ALL_1H),
    }
    read, answer, later = Step(say=20, read=[15_000]), Step(say=100), [Prompt(gap_s=30)]
    sessions = [Session(), Session(later, resumes=0), Session(later, forks=0)]
    return [
        *plans("doc-reader-", workloads.doc_reader(7, [[15_000]] * 9), reader),
        *plans("main-", workloads.main_only(3, SONNET, [*[read] * 6, answer]), main),
        *plans("resume-", workloads.main_only(4, SONNET, [read, answer] * 3, sessions), both),
    ]


SETS = {
    "standard": _standard(),
    "older-client": paired("older-client", workloads.long_main(8, SONNET, 3, 70_000), windows(100)),
    "held-out": _held_out(),
    "corners": _corners(),
    "workflow": _workflow(),
    "printed": _printed(),
}


def select(names: Sequence[str]) -> list[Plan]:
    """Each name is a set, a workload, or `workload/setting`, which brings its `default` along."""
    return list({plan.name: plan for name in names for plan in _named(name)}.values())


def _named(name: str) -> list[Plan]:
    if name in SETS:
        return SETS[name]
    everything = [plan for members in SETS.values() for plan in members]
    found = [plan for plan in everything if name in (plan.name, plan.name.split("/")[0])]
    if not found:
        known = dict.fromkeys([*SETS, *(plan.name.split("/")[0] for plan in everything)])
        raise RecorderError(f"Nothing is called {name!r}. Choose from: {', '.join(known)}.")
    default = f"{name.split('/')[0]}/default"
    return [plan for plan in everything if plan.name == default] + found
