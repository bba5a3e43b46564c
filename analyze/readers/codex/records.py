"""The fields of a rollout's lines that are read. All else is skipped without being decoded."""

from typing import Any

from msgspec import Raw, Struct

from ctxsim.analyze.readers.threads import Count


class Usage(Struct, gc=False):
    input_tokens: Count = 0
    cached_input_tokens: Count | None = 0
    cache_write_input_tokens: Count | None = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count | None = 0


class Info(Struct, gc=False):
    total_token_usage: Usage | None = None
    last_token_usage: Usage | None = None
    last_usage_includes_reasoning: bool | None = None
    model_context_window: Count | None = None


class Part(Struct, gc=False):
    """Of a message or a tool result. An image has no text."""

    text: str | None = None


class Git(Struct, gc=False):
    branch: str | None = None


class Base(Struct, gc=False):
    end_ordinal_exclusive: Count = 0


class Settings(Struct, gc=False):
    service_tier: str | None = None


class Payload(Struct, gc=False):
    type: str | None = None
    # response_item
    role: str | None = None
    name: str | None = None
    call_id: str | None = None
    output: str | list[Part] | Part | None = None
    content: Raw = Raw(b"null")
    # token_count and token_usage_record
    info: Info | None = None
    usage: Usage | None = None
    response_id: str | None = None
    thread_id: str | None = None
    # turn_context, task_started and thread_settings_applied
    model: str | None = None
    effort: str | None = None
    turn_id: str | None = None
    model_context_window: Count | None = None
    thread_settings: Settings | None = None
    # compacted
    message: Raw = Raw(b'""')
    compaction_response_id: str | None = None
    # session_meta
    id: str | None = None
    session_id: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    subagent_history_start_ordinal: Count | None = None
    history_base: Base | None = None
    cli_version: str | None = None
    cwd: str | None = None
    git: Git | None = None
    source: Any = None
    agent_role: str | None = None


class Record(Struct, gc=False):
    timestamp: str = ""
    ordinal: Count | None = None
    type: str | None = None
    payload: Payload | None = None
