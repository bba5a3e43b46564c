"""Findings that depend on the model each conversation runs on."""

from collections.abc import Iterator, Mapping

from ctxsim.simulate.clients.audit import Finding
from ctxsim.simulate.clients.claude import controls
from ctxsim.simulate.clients.claude.config import ClientConfig
from ctxsim.simulate.clients.claude.resolve import InForce, in_force, models_in_use
from ctxsim.simulate.clients.claude.trigger import reserve_tokens
from ctxsim.simulate.models import LONG_CONTEXT_TOKENS, Model, is_extended
from ctxsim.simulate.price_book import PriceBook
from ctxsim.simulate.sizes import MIN_WINDOW_TOKENS
from ctxsim.simulate.terms import MAIN


def model_findings(
    config: ClientConfig, book: PriceBook, spellings: Mapping[str, str] | None = None
) -> list[Finding]:
    """`spellings` are the models by agent type; by default, those that the config names."""
    spellings = spellings or models_in_use(config, {})
    models = {agent_type: book.model(config.model_id(s)) for agent_type, s in spellings.items()}
    found = [*_declared_context_unused(config, models), *_cache_switch_misses(config, models)]
    for agent_type, model in models.items():
        rules = in_force(config, model, agent_type, extended=is_extended(spellings[agent_type]))
        found += _beyond_the_model(rules, model)
        if agent_type != MAIN:
            cliff_tokens = book.long_context_above_tokens(model.id)
            found += _past_the_cliff(rules, model, cliff_tokens, agent_type, config)
    return list(dict.fromkeys(found))


def _beyond_the_model(rules: InForce, model: Model) -> Iterator[Finding]:
    context = rules.window.context_tokens
    for keyword in ("session_window", "agent_window"):
        size = rules.choices.get(keyword)
        if size and isinstance(size.value, int) and context < size.value <= LONG_CONTEXT_TOKENS:
            yield Finding(
                "clamped",
                size.source,
                f"{size.name} is {size.value}, but {model.id} holds {context:,} tokens here, so "
                f"Claude Code caps it at that. Set it below {context} to compact earlier.",
            )
    percent, auto_compact = rules.choices.get("percent"), rules.choices.get("auto_compact")
    is_on = auto_compact is None or auto_compact.value
    if percent and is_on and rules.window.trigger_tokens is None:
        yield Finding(
            "no-effect",
            percent.source,
            f"{percent.name} has no effect on {model.id}, which has no trigger until a window is "
            "set. Set autoCompactWindow as well.",
        )


def _past_the_cliff(
    rules: InForce, model: Model, cliff_tokens: int | None, agent_type: str, config: ClientConfig
) -> Iterator[Finding]:
    reach = rules.window.trigger_tokens or rules.window.context_tokens
    if cliff_tokens and reach > cliff_tokens:
        agent = config.agents.get(agent_type)
        remedy = "Give it an " if agent else f"Set modelSettings.{model.id}."
        yield Finding(
            "past-price-cliff",
            agent.name if agent else agent_type,
            f"This agent's prompt may grow to {reach:,} tokens, and {model.id} charges more for "
            f"each request over {cliff_tokens:,}. {remedy}autoCompactWindow from "
            f"{MIN_WINDOW_TOKENS} to {cliff_tokens + reserve_tokens(model)} to compact first.",
        )


def _declared_context_unused(config: ClientConfig, models: dict[str, Model]) -> Iterator[Finding]:
    is_used = any(config.max_context_tokens(model) for model in models.values())
    for entry in [] if is_used else config.entries(controls.MAX_CONTEXT)[:1]:
        if controls.MAX_CONTEXT.form.read(entry.raw):
            yield Finding(
                "no-effect",
                entry.source,
                f"{entry.name} is for models that Claude Code does not know, and it knows "
                f"{models[MAIN].id}. Set autoCompactWindow instead.",
            )


def _cache_switch_misses(config: ClientConfig, models: dict[str, Model]) -> Iterator[Finding]:
    for alias, switch in controls.NO_CACHING_FOR.items():
        on = [entry for entry in config.entries(switch)[:1] if switch.form.read(entry.raw)]
        for model in models.values():
            if on and alias in model.id and config.caching(model.id) is None:
                yield Finding(
                    "no-effect",
                    on[0].source,
                    f"{switch.name} covers only {config.model_id(alias)}, which {alias} now "
                    f"stands for, so {model.id} is still cached. Use DISABLE_PROMPT_CACHING.",
                )
