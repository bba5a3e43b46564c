"""The one error that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A value or file that ctxsim cannot use. The message names the place and the cause."""


@contextmanager
def blamed_on(place: object) -> Iterator[None]:
    """Puts the file, key or flag before the message of a mistake in it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """An error that lists the valid names, after the nearest one if any is close."""
    from difflib import get_close_matches

    names = sorted(known)
    nearest = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {what} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")
