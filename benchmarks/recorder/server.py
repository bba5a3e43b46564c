"""The scripted API over HTTP, on the loopback interface."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.recorder.api import Answer, Api, TooLongError
from benchmarks.recorder.plan import Json


class Server(ThreadingHTTPServer):
    request_queue_size = 64  # a wave of subagents connects at once


@contextmanager
def serving(api: Api) -> Iterator[str]:
    """Yields the base URL."""
    with Server(("127.0.0.1", 0), partial(Handler, api)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Handler(BaseHTTPRequestHandler):
    def __init__(self, api: Api, *arguments: Any) -> None:
        self.api = api
        super().__init__(*arguments)

    def log_message(self, format: str, *arguments: Any) -> None:
        """The ledger is the log."""

    def do_HEAD(self) -> None:
        self.api.log(f"HEAD {self.path}")
        self._begin(200, {})

    def do_GET(self) -> None:
        self.api.log(f"GET {self.path}")
        self._reply(404, {})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count_tokens" in self.path:
            self._reply(200, {"input_tokens": self.api.count(request)})
            return
        try:
            answer = self.api.answer(request)
        except TooLongError as refusal:
            error = {"type": "invalid_request_error", "message": str(refusal)}
            self._reply(400, {"type": "error", "error": error})
            return
        self.api.clock.sleep_until(answer.begins)
        if request.get("stream"):
            self._stream(answer)
        else:
            self._reply(200, _message(answer))

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _reply(self, status: int, payload: Json) -> None:
        data = json.dumps(payload).encode()
        self._begin(status, {"content-type": "application/json", "content-length": str(len(data))})
        self.wfile.write(data)

    def _stream(self, answer: Answer) -> None:
        message, usage = _message(answer), answer.row["usage"]
        request_id = answer.row["request_id"]
        self._begin(200, {"content-type": "text/event-stream", "request-id": request_id})
        opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        self._event("message_start", message=message | opening)
        for index, block in enumerate(answer.content):
            self.api.clock.sleep_until(answer.block_ends[index])
            emptied, delta = _in_two_parts(block)
            self._event("content_block_start", index=index, content_block=block | emptied)
            self._event("content_block_delta", index=index, delta=delta)
            self._event("content_block_stop", index=index)
        self._event(
            "message_delta",
            delta={"stop_reason": message["stop_reason"], "stop_sequence": None},
            usage={name: count for name, count in usage.items() if name != "cache_creation"},
        )
        self._event("message_stop")

    def _event(self, name: str, **fields: object) -> None:
        data = json.dumps({"type": name, **fields})
        self.wfile.write(f"event: {name}\ndata: {data}\n\n".encode())


def _message(answer: Answer) -> Json:
    return {
        "id": answer.row["message_id"],
        "type": "message",
        "role": "assistant",
        "model": answer.row["model"],
        "content": answer.content,
        "stop_reason": "tool_use" if answer.content[-1]["type"] == "tool_use" else "end_turn",
        "stop_sequence": None,
        "usage": answer.row["usage"],
    }


def _in_two_parts(block: Json) -> tuple[Json, Json]:
    """The field that is empty when a block starts, and the delta that fills it."""
    if block["type"] == "tool_use":
        arguments = json.dumps(block["input"])
        return {"input": {}}, {"type": "input_json_delta", "partial_json": arguments}
    if block["type"] == "thinking":
        return {"signature": ""}, {"type": "signature_delta", "signature": block["signature"]}
    return {"text": ""}, {"type": "text_delta", "text": block["text"]}
