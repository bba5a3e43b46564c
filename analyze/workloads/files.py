"""Workloads as files (docs/workloads.md)."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from ctxsim.analyze.inputs.options import EstimateOptions, SettingOptions
from ctxsim.analyze.inputs.user_files import read_document, with_known_keys
from ctxsim.analyze.output.files import write
from ctxsim.simulate.clients import CLIENTS
from ctxsim.simulate.errors import InputError, blamed_on, unknown_name
from ctxsim.simulate.synth.workload import Agent, Main, Workload

SETTINGS = sorted(
    {*SettingOptions.__annotations__, *EstimateOptions.__annotations__}
    - {"settings", "agents", "compact_at"}
)
"""A workload stands alone, so it names no other file."""


def read_workload(file: Path) -> Workload:
    document = read_document(file, "workload")
    with blamed_on(file):
        if not document:
            raise InputError(
                "it is empty. To start from a preset: ctxsim synth fan-out --out job.toml"
            )
        workload = workload_from(document)
    return workload if workload.name else msgspec.structs.replace(workload, name=file.stem)


def workload_from(document: Any) -> Workload:
    """From plain values, or from a `Workload` that was built by hand and so never checked."""
    try:
        tables = _respelled(msgspec.to_builtins(document), inspect.type_info(Workload), "")
        tables["settings"] = _settings(tables.get("settings", {}))
        agents = tables.get("agents")
        for name, table in agents.items() if isinstance(agents, dict) else ():
            _converted(table, Agent, f"agents.{name}")  # msgspec leaves a table's name out
        workload: Workload = _converted(tables, Workload, "")
        if workload.client not in CLIENTS:
            raise InputError(f"client: {unknown_name('client', workload.client, CLIENTS)}")
    except TypeError as error:
        raise InputError(f"not a workload: {error}.") from None
    return workload


def _converted(table: Any, shape: type, place: str) -> Any:
    try:
        return msgspec.convert(table, shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        raise InputError(f"{(place + path.rstrip('`')).lstrip('.')}: {cause}.") from None


def _respelled(value: Any, shape: inspect.Type, place: str) -> Any:
    """With every key as the schema spells it."""
    for option in shape.types if isinstance(shape, inspect.UnionType) else (shape,):
        if isinstance(value, list) and isinstance(option, inspect.ListType):
            return [_respelled(v, option.item_type, f"{place}[{i}]") for i, v in enumerate(value)]
        if isinstance(value, dict) and isinstance(option, inspect.DictType):
            return {k: _respelled(v, option.value_type, f"{place}.{k}") for k, v in value.items()}
        if isinstance(value, dict) and isinstance(option, inspect.StructType):
            shapes = {field.name: field.type for field in option.fields}
            table = with_known_keys(value, shapes, place.lstrip(".") or "top level")
            return {k: _respelled(v, shapes[k], f"{place}.{k}") for k, v in table.items()}
    return value.strip() if isinstance(value, str) else value


def _settings(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    settings = with_known_keys(table, SETTINGS, "settings")
    for name, value in settings.items():
        if name.startswith("no_") and not isinstance(value, bool):
            raise InputError(f"settings.{name}: give true or false, without quotes.")
    return {name: value for name, value in settings.items() if value is not False}


def schema() -> dict[str, Any]:
    document = msgspec.json.schema(Workload)
    document["$defs"]["Workload"]["properties"]["settings"]["propertyNames"] = {"enum": SETTINGS}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **document}


def to_toml(workload: Workload) -> str:
    import tomlkit

    def laid_out(table: dict[str, Any], is_inline: bool = False) -> Any:
        result = tomlkit.inline_table() if is_inline else tomlkit.table()
        for key, value in table.items():
            if isinstance(value, dict):
                value = laid_out(value, is_inline=True)
            elif key in ("spawns", "phases"):
                value = tomlkit.array()
                value.extend(laid_out(item, is_inline=True) for item in table[key])
                value.multiline(True)
            result[key] = value
        return result

    scales = {name: getattr(workload, name) for name in ("scale_sessions", "scale_agents")}
    document = {**scales, **msgspec.to_builtins(workload)}
    mains = [laid_out(msgspec.to_builtins(main)) for main in workload.mains.values()]
    document["main"] = mains[0] if isinstance(workload.main, Main) else tomlkit.items.AoT(mains)
    if workload.settings:
        document["settings"] = laid_out(document["settings"])
    if workload.agents:
        document["agents"] = {name: laid_out(agent) for name, agent in document["agents"].items()}
    return tomlkit.dumps(document)


def write_workload(workload: Workload, file: Path) -> None:
    """Never over another file, which may have been edited by hand."""
    if os.path.lexists(file):
        raise InputError(f"--out: {file} exists, and was left as it is.")
    write(file, to_toml(workload).encode())
