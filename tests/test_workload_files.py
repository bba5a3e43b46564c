"""A mistake in a workload names the file, the key and the cause."""

import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

import ctxsim
from ctxsim.analyze.workloads.files import read_workload, schema
from ctxsim.analyze.workloads.presets import preset_file, presets

DOCS = Path(__file__).parent.parent / "docs"
SPAWNS_A = '[[main.spawns]]\nagent = "a"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[main]\nturn = 3", "main: Unknown key 'turn'. Did you mean 'turns'?"),
        ("[mian]", "top level: Unknown key 'mian'. Did you mean 'main'?"),
        (SPAWNS_A + "[agents.a]\nturns = {mediun = 3}", "agents.a.turns: Unknown key 'mediun'"),
        (SPAWNS_A + "[agents.a]\nfork = 'maybe'", "agents.a.fork: Expected `bool`"),
        (SPAWNS_A + "[agents.aa]", "main.spawns[0].agent: Unknown agent 'a'. Did you mean 'aa'?"),
        ("[agents.a]", "agents.a: nothing starts this agent"),
        (SPAWNS_A + '[[agents.a.spawns]]\nagent = "a"', "start one another without end"),
        ("[main]\nmodel = 'claude-haiku-55'", "Did you mean 'claude-haiku-5-5'?"),
        ("[main]\nturns = 0", "main.turns: 0 is not a whole number, from 1"),
        ("[main]\nturns = 2.5", "main.turns: 2.5 is not a whole number"),
        ("[main]\nturns = []", "main.turns: the list is empty"),
        ("[main]\ngrowth_tokens = -1", "main.growth_tokens: -1 is not a number of tokens"),
        ("[main]\ngrowth_tokens = nan", "main.growth_tokens: nan is not a number of tokens"),
        ("[main]\nidle_seconds = 'soon'", "main.idle_seconds: 'soon' is not a time"),
        ("[main]\nturns = {median = 9, p90 = 3}", "`p90` no less than it"),
        ("[main]\nturns = {min = 9}", "give `median` and `p90`, or `min` and `max`"),
        ("[settings]\nwindwo = '200k'", "settings: Unknown key 'windwo'. Did you mean 'window'?"),
        ("[settings]\nttl = '2h'", "settings: --ttl: '2h' is not one of 5m, 1h"),
        ("[settings]\nno_cache = 'false'", "settings.no_cache: give true or false"),
        ("client = 'claud'", "client: Unknown client 'claud'. Did you mean 'claude'?"),
        ("[main", "not a TOML or JSON workload"),
        ("", "it is empty"),
        ("[main]\nsessions = 100_000\nturns = 10_000", "1,000,000,000 requests, and the limit"),
        ("[main]\nsessions = 300_000", "300,000 conversations, and the limit is 200,000"),
        ("[[main.phases]]\nagents = {a = 1001}\n[agents.a]", "at most 1,000 in a workflow"),
        ("[main]\nprompts = 999\nidle_seconds = '99d'", "over 70 years"),
        ("[main]\nprefix_tokens = '2M'", "main: its first prompt"),
    ],
)
def test_a_mistake_is_named(tmp_path, cli, text, message):
    file = tmp_path / "job.toml"
    file.write_text(text)
    for command in ("synth", "report"):
        finished = cli(command, file)
        assert (finished.code, finished.out) == (2, "")
        assert f"{file}: " in finished.err
        assert message in finished.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give one of a workload file, a preset"),
        (("fan-out", "--since", "7d"), "Filters choose the transcripts for --like"),
        (("fanout",), "Did you mean 'fan-out'?"),
        (("fan-out", "--runs", "5000"), "The limits are 1,000 runs"),
        (("fan-out", "--split", "1"), "--split: Give a number of agents from 2"),
        (("fan-out", "--max-concurrent", "0"), "--max-concurrent: '0' is not a number from 1"),
        (("fan-out", "--agent-window", "raeder=100k"), "Did you mean 'reader'?"),
    ],
)
def test_a_wrong_flag_is_named(cli, arguments, message):
    finished = cli("synth", *arguments)
    assert finished.code == 2
    assert message in finished.text


def test_objects_are_checked_as_files_are():
    with pytest.raises(ctxsim.InputError, match=r"Workload: main\.sessions: Expected `int` >= 1"):
        ctxsim.synth(ctxsim.Workload(main=ctxsim.Main(sessions=0)))


def test_a_file_as_people_type_it_reads_like_a_clean_one(tmp_path):
    clean, typed = tmp_path / "clean.toml", tmp_path / "TYPED.TOML"
    clean.write_text(
        '[main]\nmodel = "haiku"\ngrowth_tokens = 20000\nidle_seconds = 90\nprompts = 2'
    )
    typed.write_bytes(
        b'\xef\xbb\xbf[Main]\r\n\r\nModel = " Haiku "\r\ngrowth-tokens = "20,000"\r\n'
        b'idleSeconds = "1.5 min"\r\nprompts = "2"\r\n'
    )
    assert ctxsim.report(typed).totals == ctxsim.report(clean).totals


@pytest.mark.parametrize("preset", presets())
def test_a_preset_fits_the_schema_and_survives_being_written(preset, tmp_path):
    ctxsim.synth(preset, out=tmp_path / "copy.toml")
    assert read_workload(tmp_path / "copy.toml") == read_workload(preset_file(preset))
    jsonschema.validate(tomllib.loads(preset_file(preset).read_text()), schema())


def test_the_published_schema_is_current_and_refuses_a_misspelt_key():
    published = json.loads((DOCS / "workload.schema.json").read_text())
    assert published == json.loads(json.dumps(schema()))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"main": {"turn": 3}}, published)


def test_the_manual_names_every_key_and_its_example_runs(tmp_path):
    page = (DOCS / "workloads.md").read_text()
    keys = {key for table in schema()["$defs"].values() for key in table["properties"]}
    assert not {key for key in keys if f"`{key}`" not in page}
    (tmp_path / "job.toml").write_text(page.split("```toml\n")[1].split("```")[0])
    assert ctxsim.synth(tmp_path / "job.toml").figures()["fan_out"]["agents"] == 40
