"""The built-in price table, and the files in which users add to it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from ctxsim.simulate.prices import PriceBook

BUILT_IN = Path(__file__).parent / "data" / "prices.json"


def load_prices(extra: Sequence[Path] = ()) -> PriceBook:
    if extra:
        raise NotImplementedError("price files")
    return msgspec.json.decode(BUILT_IN.read_bytes(), type=PriceBook)
