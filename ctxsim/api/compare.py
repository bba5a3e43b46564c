from collections.abc import Mapping
from typing import Unpack

from ctxsim.analyze.inputs.options import FilePath, ReportOptions, SettingOptions, checked
from ctxsim.analyze.inputs.scenario_files import named_settings
from ctxsim.analyze.results.compare import Comparison
from ctxsim.analyze.study import Study, default_price_date
from ctxsim.api.load import Source, loaded
from ctxsim.simulate.errors import blamed_on


def compare(
    trace: Source,
    scenarios: Mapping[str, SettingOptions] | FilePath,
    **options: Unpack[ReportOptions],
) -> Comparison:
    """How do these scenarios compare? Each is the settings of one `replay`, under a name.

    `scenarios` may also be a TOML or JSON file that has a table for each.

    >>> small = ctxsim.Scenario(agent_window="100k")
    >>> ctxsim.compare(ctxsim.demo_trace(), {"today": {}, "small": small}).cheapest
    'small'
    """
    given, named = checked(options, ReportOptions), named_settings(scenarios)
    # One day's prices for all, or they could not be compared.
    any_of_them = {key: value for each in named.values() for key, value in each.items()}
    study = Study(loaded(trace, given), given, default_price_date(any_of_them)).replayable()
    file = "" if isinstance(scenarios, Mapping) else f"{scenarios}: "
    parsed = {}
    for name, settings in named.items():
        with blamed_on(f"{file}scenario {name!r}"):
            parsed[name] = study.scenario(settings)
    return Comparison(study, parsed)
