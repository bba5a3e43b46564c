"""Tables held as numpy columns, which load faster than a data-frame library."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Rows = NDArray[np.integer[Any]] | Flags | slice


@dataclass(frozen=True, eq=False)
class Labels:
    """A text column: each row is a code into a tuple of distinct values. "" means unknown."""

    codes: NDArray[np.int32]
    values: tuple[str, ...]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        code_of: dict[str, int] = {}
        codes = [code_of.setdefault(text, len(code_of)) for text in texts]
        return cls(np.array(codes, np.int32), tuple(code_of))

    @classmethod
    def repeat(cls, text: str, length: int) -> Self:
        return cls(np.zeros(length, np.int32), (text,))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        merged = cls.of(value for part in parts for value in part.values)
        starts = np.cumsum([0, *(len(part.values) for part in parts)])
        codes = [
            merged.codes[start:][part.codes] for start, part in zip(starts, parts, strict=False)
        ]
        return cls(np.concatenate(codes), merged.values)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(self.codes[rows], self.values)

    def at(self, row: int | np.integer[Any]) -> str:
        return self.values[int(self.codes[row])]

    def tolist(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def present(self) -> list[str]:
        """The values that some row has, sorted."""
        return sorted(self.values[code] for code in np.flatnonzero(np.bincount(self.codes)))

    def map(self, function: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
        """`function` of each row's text, called once per distinct value."""
        return np.array([function(value) for value in self.values], dtype)[self.codes]

    def equals(self, text: str) -> Flags:
        return self.map(text.__eq__, np.bool_)

    def sums(self, values: Floats | Flags) -> dict[str, float]:
        """Of `values`, by each row's text."""
        sums = np.bincount(self.codes, values, len(self.values))
        return dict(zip(self.values, sums.tolist(), strict=True))

    def rename(self, function: Callable[[str], str]) -> Self:
        renamed = self.of(map(function, self.values))
        return type(self)(renamed.codes[self.codes], renamed.values)


_DTYPES: dict[object, DTypeLike] = {Ints: np.int64, Floats: np.float64, Flags: np.bool_}


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length. A subclass declares each as `Ints`, `Floats`, `Flags` or `Labels`."""

    @classmethod
    def build(cls, length: int, **given: Any) -> Self:
        """From arrays, lists or single values. A column left out is 0, False or ""."""
        columns: dict[str, Any] = dict(given)
        for field in fields(cls):
            if field.type is Labels:
                columns[field.name] = _as_labels(given.get(field.name, ""), length)
            else:
                columns[field.name] = _as_array(given.get(field.name, 0), field.type, length)
        return cls(**columns)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        columns: dict[str, Any] = {}
        for field in fields(cls):
            pieces = [getattr(part, field.name) for part in parts]
            is_text = field.type is Labels
            columns[field.name] = Labels.concat(pieces) if is_text else np.concatenate(pieces)
        return cls(**columns)

    def columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self, rows: Rows) -> Self:
        return replace(self, **{name: column[rows] for name, column in self.columns().items()})

    def view(self, rows: Rows = slice(None), **changed: Any) -> Self:
        """Like `take` and then `replace`, but each column is taken only when it is first used."""
        table = object.__new__(type(self))
        vars(table).update(changed, _viewed=(self, rows))
        return table

    if not TYPE_CHECKING:  # or any misspelt column would pass

        def __getattr__(self, name: str) -> Any:
            if name not in self.__dataclass_fields__:
                raise AttributeError(f"{type(self).__name__} has no column {name}")
            table, rows = self._viewed
            return vars(self).setdefault(name, _taken(getattr(table, name), rows))


def _taken(column: Labels | NDArray[Any], rows: Rows) -> Labels | NDArray[Any]:
    """Many columns are empty for any one client, and new zeros cost neither time nor memory."""
    if isinstance(column, Labels) or isinstance(rows, slice) or rows.dtype == bool or column.any():
        return column[rows]
    return np.zeros(len(rows), column.dtype)


def _as_array(given: Any, kind: object, length: int) -> NDArray[Any]:
    column = np.asarray(given, _DTYPES[kind])
    if column.ndim:
        return column
    # Zeros that are never written take no memory.
    return np.full(length, column) if column else np.zeros(length, column.dtype)


def _as_labels(given: Labels | str | Iterable[str], length: int) -> Labels:
    if isinstance(given, Labels):
        return given
    return Labels.repeat(given, length) if isinstance(given, str) else Labels.of(given)
