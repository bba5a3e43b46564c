"""The fields of Copilot's events that are read. All else is skipped without being decoded."""

from typing import Annotated

from msgspec import Meta, Raw, Struct, field

from ctxsim.analyze.readers.threads import Count

Amount = Annotated[float, Meta(ge=0, le=1e18)]
Duration = Annotated[float, Meta(ge=0, le=1e12)]


class Fields(Struct, gc=False, rename="camel"):
    pass


class Detail(Fields):
    token_type: str = ""
    token_count: Count = 0


class Charge(Fields):
    token_details: list[Detail] | None = None


class Usage(Fields):
    model: str | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    duration: Duration | None = None
    time_to_first_token_ms: Duration | None = None
    api_call_id: str | None = None
    initiator: str | None = None
    max_prompt_tokens: Count | None = None
    copilot_usage: Charge | None = None


class RequestCount(Fields):
    count: Count = 0


class ModelMetrics(Fields):
    requests: RequestCount = field(default_factory=RequestCount)
    usage: Usage = field(default_factory=Usage)
    total_nano_aiu: Amount | None = None


class Context(Fields):
    cwd: str | None = None
    branch: str | None = None


class ToolRequest(Fields):
    tool_call_id: str = ""
    name: str | None = None


class ToolResult(Fields):
    content: str | None = None


class Metrics(Struct, gc=False):
    context_current_tokens: Duration | None = None
    context_token_limit: Duration | None = None


class Telemetry(Fields):
    metrics: Metrics | None = None


class Data(Fields):
    # session.start, session.resume and session.model_change
    session_id: str | None = None
    copilot_version: str | None = None
    context: Context | None = None
    new_model: str | None = None
    # messages and tools
    model: str | None = None
    content: Raw = Raw(b'""')
    api_call_id: str | None = None
    tool_requests: list[ToolRequest] | None = None
    tool_call_id: str | None = None
    parent_tool_call_id: str | None = None
    result: ToolResult | None = None
    tool_telemetry: Telemetry | None = None
    agent_name: str | None = None
    usage: Usage | None = None
    # compaction and shutdown
    success: bool | None = None
    trigger: str | None = None
    token_limit: Count | None = None
    system_tokens: Count | None = None
    conversation_tokens: Count | None = None
    tool_definitions_tokens: Count | None = None
    summary_content: Raw = Raw(b"")
    compaction_tokens_used: Usage | None = None
    model_metrics: dict[str, ModelMetrics] | None = None
    total_nano_aiu: Amount | None = None


class Event(Fields):
    type: str | None = None
    data: Data | None = None
    id: str = ""
    agent_id: str | None = None
    timestamp: str = ""
