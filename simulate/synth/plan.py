"""What can be told of a workload before anything is drawn: its order, its size, its mistakes."""

from graphlib import CycleError, TopologicalSorter

from ctxsim.simulate.errors import InputError, unknown_name
from ctxsim.simulate.replay.pacing import MOST_WORKFLOW_AGENTS
from ctxsim.simulate.synth.draws import COUNT, POSITIVE_COUNT, table
from ctxsim.simulate.synth.workload import Main, Workload, launches, place_of
from ctxsim.simulate.terms import MAIN, UNKNOWN_TYPE

MOST_REQUESTS = 5_000_000
MOST_CONVERSATIONS = 200_000


def parents_first(workload: Workload) -> list[str]:
    """The places of its roles."""
    parents: dict[str, list[str]] = {place: [] for place in workload.roles}
    for place, role in workload.roles.items():
        for where, agent, _ in launches(place, role):
            if agent not in workload.agents:
                where = where.replace("].count", "].agent")
                raise InputError(f"{where}: {unknown_name('agent', agent, workload.agents)}")
            parents[place_of(agent)].append(place)
    for name, kind in workload.agents.items():
        if not parents[place_of(name)]:
            raise InputError(
                f"{place_of(name)}: nothing starts this agent. "
                "Name it under [[main.spawns]] or [[main.phases]]."
            )
        if (kind.type or name) in (MAIN, UNKNOWN_TYPE):
            raise InputError(f"{place_of(name)}: {kind.type or name!r} is reserved. Rename it.")
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise InputError(
            f"agents start one another without end: {' > '.join(error.args[1])}."
        ) from None


def expected_requests(workload: Workload) -> float:
    """On average. A workload past a limit is refused."""
    roles, requests = workload.roles, 0.0
    conversations = dict.fromkeys(roles, 0.0)
    conversations |= {
        p: main.sessions * workload.scale_sessions for p, main in workload.mains.items()
    }
    for place in parents_first(workload):
        role, in_workflow = roles[place], 0.0
        turns = table(f"{place}.turns", role.turns, POSITIVE_COUNT).mean()
        if isinstance(role, Main):
            turns *= table(f"{place}.prompts", role.prompts, POSITIVE_COUNT).mean()
        require_at_most(conversations[place], MOST_CONVERSATIONS, "conversations")
        requests += conversations[place] * turns
        for where, agent, count in launches(place, role):
            counts = table(where, count, COUNT) * workload.scale_of(role)
            conversations[place_of(agent)] += conversations[place] * counts.mean()
            in_workflow += counts.max() * where.startswith(f"{place}.phases")
        if in_workflow > MOST_WORKFLOW_AGENTS:
            raise InputError(
                f"{place}.phases: {in_workflow:,.0f} agents, but Claude Code runs at most "
                f"{MOST_WORKFLOW_AGENTS:,} in a workflow. Spread them over more `sessions`."
            )
    require_at_most(sum(conversations.values()), MOST_CONVERSATIONS, "conversations")
    require_at_most(requests, MOST_REQUESTS, "requests")
    return requests


def require_at_most(count: float, most: int, noun: str) -> None:
    if count > most:
        raise InputError(
            f"it would make about {count:,.0f} {noun}, and the limit is {most:,}. "
            "Price a part of the job, and multiply."
        )
