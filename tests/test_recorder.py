"""The scripted API and the ledger's totals, without a client."""

import json
import urllib.error
import urllib.request
from random import Random

import pytest

from benchmarks.recorder import RecorderError, client, sandbox, sets, truth
from benchmarks.recorder.__main__ import main
from benchmarks.recorder.api import Api
from benchmarks.recorder.cache import Cache
from benchmarks.recorder.clock import Clock
from benchmarks.recorder.model import Model
from benchmarks.recorder.plan import Job, Step, Workload
from benchmarks.recorder.scrub import scrub_json, scrub_text
from benchmarks.recorder.server import serving
from benchmarks.recorder.text import prose
from benchmarks.recorder.tokens import block_tokens, prefixes_of, prompt_tokens

RESULT = {"type": "tool_result", "content": "aa"}


def text(size, ttl=None):
    control = {"cache_control": {"ttl": ttl}} if ttl else {}
    return {"type": "text", "text": "a" * size, **control}


def request(*blocks, model="one"):
    return {"model": model, "messages": [{"role": "user", "content": list(blocks)}]}


def charge(cache, now, *blocks, model="one"):
    """Read, written and uncached, at one byte a token. The response begins a second later."""
    usage = cache.charge(prefixes_of(request(*blocks, model=model), 1), now, now + 1)
    names = ("cache_read_input_tokens", "cache_creation_input_tokens", "input_tokens")
    return tuple(usage[name] for name in names)


@pytest.fixture
def cache():
    """Holds 1,000 tokens, framing included, from time 0."""
    cache = Cache()
    assert charge(cache, 0, text(997, "5m")) == (0, 1000, 3)
    return cache


@pytest.mark.parametrize(
    ("block", "tokens"),
    [
        (text(7), 3),
        ({"type": "text", "text": "가나"}, 2),
        ({"type": "thinking", "thinking": "", "signature": "sig-250-main0"}, 250),
        ({"type": "tool_use", "name": "Read", "input": {}}, 2),
        (RESULT, 8 + 1),
    ],
)
def test_a_block_is_its_bytes_over_three_rounded_up(block, tokens):
    assert block_tokens(block, 3) == tokens


def test_deferred_tools_and_the_billing_header_are_free():
    system = [{"type": "text", "text": "x-anthropic-billing-header: 1"}, text(30)]
    body = request(text(60), text(9)) | {"system": system, "tools": [{"defer_loading": True}]}
    assert prompt_tokens(prefixes_of(body, 3)) == 10 + (3 + 20 + 3) + 3


@pytest.mark.parametrize(("now", "read"), [(0.5, 0), (1, 1000), (299, 1000), (300, 0)])
def test_an_entry_lives_from_its_first_byte_to_its_ttl(cache, now, read):
    assert charge(cache, now, text(997), text(200, "5m"), text(50)) == (read, 1200 - read, 53)


def test_a_read_renews_an_entry_by_its_own_ttl(cache):
    assert [charge(cache, now, text(997, "1h"))[0] for now in (200, 499, 799)] == [1000, 1000, 0]


def test_another_model_or_another_opening_reads_nothing(cache):
    assert charge(cache, 5, text(997, "5m"), model="two")[0] == 0
    assert charge(cache, 5, text(1), text(997, "5m"))[0] == 0


@pytest.mark.parametrize(
    ("between", "read"), [([text(1)] * 18, 1000), ([text(1)] * 19, 0), ([RESULT] * 40, 1000)]
)
def test_a_breakpoint_looks_back_twenty_positions(cache, between, read):
    assert charge(cache, 5, text(997), *between, text(1, "5m"))[0] == read


def test_a_prefix_under_512_tokens_is_not_cached():
    assert charge(Cache(), 0, text(508, "5m")) == (0, 0, 514)
    assert charge(Cache(), 0, text(509, "5m")) == (0, 512, 3)


def test_each_stretch_is_written_at_its_own_breakpoints_ttl():
    usage = Cache().charge(prefixes_of(request(text(997, "1h"), text(200, "5m")), 1), 0, 1)
    written = {"ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 1000}
    assert usage["cache_creation"] == written


def test_the_api_plays_on_after_a_summary_or_a_refusal(tmp_path):
    jobs = {"main": Job("main", [Step(say=10, read=[100]), Step(say=20)])}
    workload = Workload(1, "one", jobs, context_tokens=1000, calm_s=0)
    api = Api(workload, Model(workload, Random(1)), Clock(tmp_path / "clock", 0))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(words):
        body = request({"type": "text", "text": f"[job:main] {words}"}) | {"tools": [{}]}
        with opener.open(f"{url}/v1/messages", json.dumps(body).encode()) as response:
            return json.load(response)

    with serving(api) as url:
        assert ask("go")["stop_reason"] == "tool_use"
        with pytest.raises(urllib.error.HTTPError, match="400"):
            ask("a" * 3000)
        assert 2000 < ask("<summary> <summary>")["usage"]["output_tokens"] < 6020
        assert ask("go")["usage"]["output_tokens"] == 20
    played = [(row["kind"], row.get("step")) for row in api.ledger]
    assert played == [("turn", 0), ("turn", None), ("summary", None), ("turn", 1)]


def test_scrubbing_hides_prose_and_keeps_sizes_tags_and_ids():
    raw = '{"a":  "<note>Be brief → now</note>", "id": "msg_1", "cwd": "\\/home", "n": 1.0}'
    assert scrub_json(raw) == raw.replace("Be brief → now", "filler fi→ler ")


@pytest.mark.parametrize("own", [prose(500), f"12\t{prose(40)}", "Conversation compacted"])
def test_scrubbing_keeps_the_scripts_own_text(own):
    assert scrub_text(own) == own


def ledger_row(model, read):
    written = {"ephemeral_5m_input_tokens": 8000, "ephemeral_1h_input_tokens": 1000}
    usage = {"input_tokens": 1000, "output_tokens": 200, "cache_read_input_tokens": read}
    usage["cache_creation"] = written
    return {"model": model, "prompt_tokens": 10_000 + read, "usage": usage}


def test_haiku_costs_five_times_as_much_above_100k():
    # In millionths: 100 uncached, 100 output, 1,000 and 200 written, and 900 or 1,000 read.
    totals = truth.add_up([ledger_row("claude-haiku-5-5", read) for read in (90_000, 100_000)])
    assert totals["cost_usd"] == pytest.approx((2300 + 5 * 2400) / 1e6)
    assert (totals["requests_over_100k"], totals["cache_read"]) == (1, 190_000)


def test_a_model_without_a_price_is_not_free():
    with pytest.raises(RecorderError, match="claude-next"):
        truth.add_up([ledger_row("claude-next", 0)])


def about(usd):
    return pytest.approx(float(usd), abs=1e-7)


def test_the_sets_and_their_ledgers_give_the_stored_recordings(recordings):
    plans = sets.select(["standard", "older-client"])
    assert {recordings / plan.name for plan in plans} == set(recordings.glob("*/*"))
    for plan in plans:
        folder = recordings / plan.name
        ledger = list(map(json.loads, (folder / "ledger.jsonl").read_text().splitlines()))
        stored = json.loads((folder / "truth.json").read_text(), parse_float=about)
        if stored.pop("completed"):
            steps = sum(len(job.steps) for job in plan.workload.jobs.values())
            assert steps == stored["work"]["turns"]
        assert truth.reconcile(plan.workload.jobs, ledger, folder / "projects") == stored


def test_one_setting_brings_the_default_that_it_is_compared_with():
    names = [plan.name for plan in sets.select(["mixed/window-100k", "mixed/default"])]
    assert names == ["mixed/default", "mixed/window-100k"]


def test_a_wrong_name_or_version_is_refused(tmp_path):
    with pytest.raises(SystemExit, match=r"Nothing is called 'mixd'.*held-out"):
        main(["2.1.358", "mixd"])
    with pytest.raises(RecorderError, match="'mixed' is not a version"):
        client.install("mixed", tmp_path)


def test_an_earlier_recording_is_not_overwritten(tmp_path):
    (tmp_path / "mixed" / "default").mkdir(parents=True)
    with pytest.raises(SystemExit, match="default exists"):
        main(["2.1.358", "mixed", "--out", str(tmp_path)])


def test_missing_prerequisites_are_named(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(RecorderError, match="needs Linux"):
        sandbox.check_prerequisites()
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(RecorderError, match=r"apt install util-linux mount iproute2 .*npm"):
        sandbox.check_prerequisites()
