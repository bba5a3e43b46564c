from typing import Unpack

from ctxsim.analyze.inputs.options import PriceOptions, as_list, checked
from ctxsim.analyze.inputs.price_files import load_prices
from ctxsim.analyze.inputs.values import option
from ctxsim.analyze.results.prices import PriceTable
from ctxsim.analyze.study import price_day


def prices(*models: str, **options: Unpack[PriceOptions]) -> PriceTable:
    """The rates in force, or the price history of the models named.

    >>> ctxsim.prices("claude-haiku-5-5").rows["above_prompt_tokens"].max()
    100000
    """
    given = checked(options, PriceOptions)
    book = load_prices(as_list(given.get("prices")))
    day = option(given, "price_date", price_day)
    return PriceTable(book, models, day and min(day, book.as_of))
