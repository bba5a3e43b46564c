"""Where the compiled loops are kept: beside Python's own bytecode, else in the user's cache."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128_digest

_DIGEST_BYTES = 16


class CompiledCode:
    """A file opens with the digest of the rest, so that a torn one is never run."""

    def get(self, name: str) -> bytes | None:
        for file in _places(name):
            with suppress(OSError):
                content = file.read_bytes()
                if content[:_DIGEST_BYTES] == xxh3_128_digest(content[_DIGEST_BYTES:]):
                    return content[_DIGEST_BYTES:]
        return None

    def __setitem__(self, name: str, code: bytes) -> None:
        for file in _places(name):
            with suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(xxh3_128_digest(code) + code)
                return


def _places(name: str) -> Iterator[Path]:
    yield Path(__file__).parent / "__pycache__" / f"{name}.o"
    from platformdirs import user_cache_path

    with suppress(RuntimeError):  # there is no home folder
        yield user_cache_path("ctxsim", appauthor=False) / f"{name}.o"
