"""The clients that ctxsim knows. Each has a reader and a package here of its name.

This module is imported to show `--help`, so it imports nothing heavy.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxsim.simulate.clients.policy import Client
    from ctxsim.simulate.trace import Trace

CLIENTS = ("claude", "codex", "copilot", "vscode")
"""The first is the default."""

ALL = "all"


@cache
def client_named(name: str) -> "Client":
    """A trace that names no client, or one that is not listed, gets the default's rules."""
    known = name if name in CLIENTS else CLIENTS[0]
    client: Client = import_module(f"{__name__}.{known}.policy").CLIENT
    return client


def clients_of(trace: "Trace") -> "list[Client]":
    """Those that made its requests, in the order of `CLIENTS`."""
    names = {client_named(name).name for name in trace.conversations.client.present()}
    return [client_named(name) for name in CLIENTS if name in names]


def client_of(trace: "Trace") -> "Client":
    return (clients_of(trace) or [client_named(CLIENTS[0])])[0]
