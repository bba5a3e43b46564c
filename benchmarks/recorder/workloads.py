"""Shapes of work. Each draws its sizes from a seed, so the order of the draws is part of it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from benchmarks.recorder.plan import Job, Json, Prompt, Session, Step, Workload

HAIKU, SONNET, OPUS = "claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5"

Reads = Sequence[Sequence[int]]
"""For each step, the sizes of the files that it reads."""


def agent(model: str, prompt_tokens: int, tools: str = "Read") -> Json:
    fields = {"description": "alpha bravo", "tools": tools, "model": model}
    return {**fields, "prompt_tokens": prompt_tokens}


WORKERS = {"worker": agent(SONNET, 4000), "checker": agent(SONNET, 2500, "Read, Bash")}


def doc_reader(seed: int, reads: Reads, bytes_per_token: float = 3) -> Workload:
    """One Haiku subagent reads large documents."""
    rng = Random(seed)
    steps = [_reading(rng, sizes, most_thought=120) for sizes in reads]
    jobs = {
        "main": Job("main", [Step(say=30, spawn=["reader"]), _answer(rng)]),
        "reader": Job("doc-reader", [*steps, _answer(rng)]),
    }
    agents = {"doc-reader": agent(HAIKU, 400)}
    return Workload(seed, SONNET, jobs, agents=agents, bytes_per_token=bytes_per_token, calm_s=0.12)


def long_main(
    seed: int, model: str, prompt_count: int, read_tokens: int, bytes_per_token: float = 2.8
) -> Workload:
    """One long conversation."""
    rng = Random(seed)
    lengths = [rng.randint(5, 11) for _ in range(prompt_count)]
    sizes = iter(_spread(rng, read_tokens, sum(lengths), 0.8, 16_000))
    steps = []
    for length in lengths:
        steps += [_reading(rng, [next(sizes)], 3000) for _ in range(length)] + [_answer(rng)]
    prompts = [Prompt(gap_s=rng.randint(15, 150), tokens=rng.randint(20, 400)) for _ in lengths]
    workload = main_only(seed, model, steps, [Session(prompts)])
    return replace(workload, bytes_per_token=bytes_per_token, memory_tokens=1500)


def main_only(
    seed: int, model: str, steps: Sequence[Step], sessions: Sequence[Session] = (Session(),)
) -> Workload:
    return Workload(seed, model, {"main": Job("main", steps)}, sessions)


def with_manual_compaction(workload: Workload, after_prompts: int) -> Workload:
    prompts = list(workload.sessions[0].prompts)
    prompts.insert(after_prompts, Prompt(command="/compact", gap_s=30))
    return replace(workload, sessions=[Session(prompts)])


def mixed(seed: int, scale: float, bytes_per_token: float = 3.1) -> Workload:
    """An Opus conversation with Haiku and Sonnet subagents, one of them in the background."""
    rng = Random(seed)

    def work(read_tokens: int, count: int, huge: Reads = ()) -> list[Step]:
        return _irregular(rng, read_tokens * scale, count, huge)

    def job(agent_type: str, steps: Sequence[Step]) -> Job:
        return Job(agent_type, [*steps, _answer(rng)], brief_tokens=rng.randint(80, 500))

    main = [*work(35_000, 8), Step(say=40, spawn=["scout-1"]), *work(30_000, 8, [[20_000, 18_000]])]
    main += [Step(say=40, spawn=["reviewer-1", "scout-2"]), _answer(rng), *work(25_000, 6)]
    main += [Step(say=40, spawn=["scout-3"], in_background=True), Step(say=30)]
    main += [*work(12_000, 4), _answer(rng)]
    jobs = {
        "main": Job("main", main),
        "scout-1": job("scout", work(90_000, 16, [[15_000, 14_000, 12_000], [21_000, 9000]])),
        "scout-2": job("scout", work(25_000, 6)),
        "scout-3": job("scout", work(15_000, 5)),
        "reviewer-1": job("reviewer", work(70_000, 14, [[16_000, 15_000, 14_000]])),
    }
    session = Session([Prompt(tokens=300), Prompt(gap_s=100, turns=2)])
    agents = {"scout": agent(HAIKU, 1200), "reviewer": agent(SONNET, 3000, "Read, Bash, Edit")}
    return Workload(
        seed, OPUS, jobs, [session], agents, bytes_per_token, memory_tokens=900, calm_s=0.08
    )


def nested(seed: int) -> Workload:
    """A subagent spawns a subagent. Each reads enough to compact once in a window of 100K."""
    read, answer = Step(say=100, read=[14_000]), Step(say=200)
    jobs = {
        "main": Job("main", [Step(spawn=["lead"]), answer]),
        "lead": Job("lead", [*[read] * 3, Step(spawn=["leaf"]), *[read] * 3, answer]),
        "leaf": Job("leaf", [*[read] * 7, answer]),
    }
    agents = {"lead": agent(SONNET, 900, "Read, Agent"), "leaf": agent(HAIKU, 500)}
    return Workload(seed, SONNET, jobs, agents=agents, calm_s=0.1)


def fan_out(seed: int, waves: Sequence[tuple[int, Sequence[str]]]) -> Workload:
    """A wave is the idle seconds before it and its agent types. The last starts all at once."""
    rng = Random(seed)
    main: list[Step] = []
    jobs = {"main": Job("main", main)}
    for _, agent_types in waves:
        wave = {f"{kind}-{len(jobs) + i}": _errand(rng, kind) for i, kind in enumerate(agent_types)}
        jobs |= wave
        main += [Step(say=40, spawn=list(wave)), _answer(rng)]
    main[-2] = replace(main[-2], seconds=0.5)
    session = Session([Prompt(gap_s=gap_s) for gap_s, _ in waves])
    agents = WORKERS | {"lookup": agent(HAIKU, 1500)}
    return Workload(seed, SONNET, jobs, [session], agents, calm_s=0.15)


def workflow(seed: int, phases: Sequence[Sequence[tuple[str, Json, int]]]) -> Workload:
    """A workflow script. Each agent is its type, its options and the seconds of its answer."""
    rng = Random(seed)
    jobs: dict[str, Job] = {}
    script = ["export const meta = {name: 'survey', description: 'alpha'}"]
    for phase in phases:
        calls = []
        for agent_type, options, seconds in phase:
            name = f"{agent_type}-{len(jobs) + 1}"
            reading = _reading(rng, [rng.randint(1000, 4000)])
            jobs[name] = Job(agent_type, [reading, replace(_answer(rng), seconds=seconds)])
            arguments = json.dumps({"agentType": agent_type, **options})
            calls.append(f'() => agent("[job:{name}]", {arguments})')
        script.append(f"await parallel([{', '.join(calls)}])")
    start = Step(say=20, workflow_script="\n".join(script))
    jobs["main"] = Job("main", [start, Step(say=20), _answer(rng)])
    sessions = [Session([Prompt(turns=2)])]
    return Workload(seed, SONNET, jobs, sessions, WORKERS, tools="Read,Workflow", calm_s=0.6)


def idle_gaps(seed: int, model: str, minutes: Sequence[float], prompt_reads: int) -> Workload:
    """The user is away between prompts, each of which reads about `prompt_reads` tokens."""
    rng = Random(seed)
    prompts = [Prompt(gap_s=60 * away) for away in (0, *minutes)]
    steps = []
    for _ in prompts:
        sizes = _spread(rng, prompt_reads * rng.uniform(0.6, 1.4), rng.randint(1, 3), 0.6, 16_000)
        steps += _turn(rng, sizes, 1500)
    return main_only(seed, model, steps, [Session(prompts)])


def resume_fork(seed: int) -> Workload:
    """A session is started, resumed, forked and resumed again."""
    rng = Random(seed)

    def turn(read_tokens: int) -> list[Step]:
        return _turn(rng, _spread(rng, read_tokens, 4, 0.4, 16_000), 1500)

    main = [Step(say=30, spawn=["scout-1"]), *turn(30_000), *turn(28_000), *turn(8000)]
    jobs = {
        "main": Job("main", main),
        "scout-1": Job("scout", turn(5000)),
        "fork": Job("main", turn(12_000)),
    }
    sessions = [
        Session(),
        Session([Prompt(gap_s=90)], resumes=0),
        Session([Prompt("fork", gap_s=60)], forks=0),
        Session([Prompt(gap_s=600)], resumes=0),
    ]
    return Workload(seed, SONNET, jobs, sessions, {"scout": agent(HAIKU, 1200)})


def _reading(rng: Random, sizes: Sequence[int], most_thought: int = 400) -> Step:
    think = rng.choice([0, rng.randint(20, most_thought), rng.randint(20, most_thought)])
    return Step(think=think, say=rng.choice([0, rng.randint(10, 120)]), read=sizes)


def _answer(rng: Random) -> Step:
    return Step(think=rng.randint(50, 400), say=rng.randint(150, 700))


def _turn(rng: Random, sizes: Sequence[int], most_thought: int = 400) -> list[Step]:
    return [*(_reading(rng, [size], most_thought) for size in sizes), _answer(rng)]


def _errand(rng: Random, agent_type: str) -> Job:
    sizes = _spread(rng, rng.randint(2000, 7000), rng.randint(1, 3), 0.6, 9000)
    brief_tokens = rng.randint(60, 300)
    return Job(agent_type, _turn(rng, sizes), brief_tokens)


def _spread(rng: Random, total: float, count: int, sigma: float, most: int) -> list[int]:
    """Log-normal sizes that add up to about `total`."""
    weights = [rng.lognormvariate(0, sigma) for _ in range(count)]
    return [max(40, min(most, int(total * weight / sum(weights)))) for weight in weights]


def _irregular(rng: Random, read_tokens: float, count: int, huge: Reads) -> list[Step]:
    """Steps of one to six parallel reads, with a few huge steps among them."""
    steps = [
        _reading(rng, _spread(rng, size, rng.choice([1, 1, 1, 2, 3, 6]), 0.7, 20_000), 900)
        for size in _spread(rng, read_tokens, count, 1.1, 24_000)
    ]
    for number, sizes in enumerate(huge, 1):
        steps.insert(number * count // (len(huge) + 1) + rng.randint(0, 2), _reading(rng, sizes))
    return steps
