"""How a field's values are held in numpy and pandas, on their way out of a world and on their way in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ._lua import Error, Lua, address, text

Array = np.ndarray[Any, Any]

_STORED = {"f32": "f4", "f64": "f8", "i8": "i1", "u8": "u1", "i16": "i2", "u16": "u2", "i32": "i4", "u32": "u4"}
_STORED |= {"bool": "u1", "entity": "i8", "enum": "u2", "string": "u4"}
_ID_LIMIT = 2**46


@dataclass
class Field:
    path: str
    type: str
    count: int
    """Of an array's elements, or 0."""
    names: list[str]
    """An enum's."""

    @property
    def is_flat(self) -> bool:
        """Whether its values lie in a column, as those of lists and objects don't."""
        return self.type in _STORED

    def room(self, *shape: int) -> Array:
        return np.empty((*shape, self.count) if self.count else shape, _STORED[self.type])

    def columns(self) -> dict[str, int | None]:
        """The names of its columns in a frame, each with its element of an array, from 1."""
        if not self.count or not self.is_flat:
            return {self.path: None}
        return {f"{self.path}_{element}": element for element in range(1, self.count + 1)}


def find(lua: Lua, names: Iterable[str], kind: str) -> list[Field]:
    """The fields that names such as "Unit", "Unit.home" and "Unit.home.x" cover, each once."""
    return list({field["path"]: Field(**field) for name in names for field in lua.call("layout", name, kind)}.values())


def objects(values: list[Any] | dict[int, Any], count: int) -> Array:
    """A Lua list, which may have holes, as an array of objects."""
    array = np.full(count, None, object)
    for place, value in values.items() if isinstance(values, dict) else enumerate(values, 1):
        array[place - 1] = value
    return array


def _strings(lua: Lua, handles: Array) -> tuple[Array, Array]:
    """The strings that occur, and an array of places among them."""
    occurs, handles = np.zeros(int(handles.max(initial=0)) + 1, bool), handles.astype(np.intp)
    occurs[handles] = True
    lengths = np.flatnonzero(occurs).astype(np.int64)
    joined = lua.call("texts", len(lengths), address(lengths)).encode(errors="surrogateescape")
    ends = lengths.cumsum().tolist()
    strings = np.full(len(occurs), "", object)
    strings[occurs] = [text(joined[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
    return strings, handles


def as_array(lua: Lua, field: Field, stored: Array) -> Array:
    """What was copied from the world, as a grid shows it."""
    if field.type == "string":
        strings, places = _strings(lua, stored)
        return strings[places]
    if field.type == "enum":
        return np.array(field.names)[stored]
    return stored.astype(bool) if field.type == "bool" else stored


def as_column(lua: Lua, field: Field, stored: Array, ids: "pd.Index[Any]") -> Any:
    """What was copied from the world, as a frame shows it."""
    if field.type == "enum":
        return pd.Categorical.from_codes(stored, pd.Index(field.names))
    if field.type == "entity":
        return pd.arrays.IntegerArray(stored, stored == 0)
    if field.type == "string":
        strings, places = _strings(lua, stored)
        try:
            return pd.Series(strings).array.take(places)
        except UnicodeEncodeError:
            # With pyarrow, pandas' own strings must be UTF-8.
            return pd.Series(strings[places], index=ids, dtype=object)
    return as_array(lua, field, stored)


def from_values(field: Field, values: list[Any] | dict[int, Any], rows: int) -> dict[str, "pd.Series[Any]"]:
    """A field's values as Lua has them, with an array's end to end, as the columns that a frame shows."""
    names = field.columns()
    parts = objects(values, rows * len(names)).reshape(rows, len(names)).T
    kinds: dict[str, Any] = {"enum": pd.CategoricalDtype(field.names), "entity": "Int64", "bool": bool, "string": None}
    kind = kinds.get(field.type, _STORED.get(field.type, object))
    return {name: pd.Series(part.tolist(), dtype=kind) for name, part in zip(names, parts, strict=True)}


def _spelt(given: Any, names: Iterable[str]) -> Any:
    """The one name that differs from `given` only in case and in spaces for `_`, as in a CSV file; or else `given`."""

    def folded(name: str) -> str:
        return re.sub(r"[\s_]+", "_", name.strip().lower())

    alike = [name for name in names if isinstance(given, str) and folded(name) == folded(given)]
    return alike[0] if len(alike) == 1 else given


def _refuse(field: Field, column: "pd.Series[Any]", is_wrong: Array, wanted: str) -> NoReturn:
    row = int(is_wrong.argmax())
    (label,), (value,) = column.index[row : row + 1].tolist(), column.iloc[row : row + 1].tolist()
    raise Error(f"row {label!r} of column {column.name!r}: {field.path} takes {wanted}, not {value!r}")


def _numbers(field: Field, column: "pd.Series[Any]", is_gap: Array) -> Array:
    if column.dtype.kind not in "biuf":
        is_wrong = ~(is_gap | column.astype(object).map(pd.api.types.is_number).to_numpy(bool))
        if is_wrong.any():
            _refuse(field, column, is_wrong, "true or false" if field.type == "bool" else "a number")
    numbers = column.to_numpy(np.float64, copy=True, na_value=np.nan)
    stored = np.dtype(_STORED[field.type])
    if stored.kind == "f":
        is_wrong = np.isfinite(numbers) & (np.abs(numbers) > np.finfo(stored).max)
        wanted = f"a number that fits an {field.type}"
    else:
        limits = {"bool": (0, 1), "entity": (0, _ID_LIMIT - 1)}
        low, high = limits.get(field.type, (np.iinfo(stored).min, np.iinfo(stored).max))
        is_wrong = ~is_gap & ((numbers < low) | (numbers > high) | (numbers != np.floor(numbers)))
        wanted = {"bool": "true or false", "entity": "an id"}.get(field.type, f"a whole number from {low} to {high}")
    if is_wrong.any():
        _refuse(field, column, is_wrong, wanted)
    return numbers


def encode(field: Field, element: int | None, column: "pd.Series[Any]") -> dict[str, Any]:
    """A column as neap.python.filling takes it. Raises at the first value that the field can't hold."""
    is_gap, values = column.isna().to_numpy(), None
    if not field.is_flat:
        numbers, values = np.arange(1.0, len(column) + 1), column.tolist()
    elif field.type in ("enum", "string"):
        places, distinct = pd.factorize(column)
        numbers, values = places + 1.0, distinct.tolist()
        if field.type == "enum":
            values = [value if value in field.names else _spelt(value, field.names) for value in values]
        fits = [isinstance(value, str) and (field.type == "string" or value in field.names) for value in values]
        if not all(fits):
            wanted = "a string" if field.type == "string" else "one of " + ", ".join(field.names)
            _refuse(field, column, places == fits.index(False), wanted)
    else:
        numbers = _numbers(field, column, is_gap)
        if field.type == "bool":
            numbers, values = numbers + 1, [False, True]
    # Lua would take some NaNs for values of other types.
    numbers[is_gap] = np.nan
    has_gaps = field.type not in ("f32", "f64") and is_gap.any()
    return {"path": field.path, "element": element, "numbers": address(numbers), "values": values, "has_gaps": has_gaps}


def encode_frame(lua: Lua, frame: pd.DataFrame, owners: Iterable[str], kind: str) -> list[dict[str, Any]]:
    """Every column, by the field that it names: in full, or as a field of just one of the owners."""
    owned = find(lua, owners, kind)
    fields: dict[str, tuple[Field, int | None]] = {}
    short: dict[str, list[str]] = {}
    for field in owned:
        for name in field.columns():
            short.setdefault(name.partition(".")[2], []).append(name)
    dotted = [name for name in frame.columns if isinstance(name, str) and "." in name and name not in short]
    others = dict.fromkeys(name.partition(".")[0] for name in dotted)
    for field in owned + find(lua, others, kind):
        fields |= {name: (field, element) for name, element in field.columns().items()}
    encoded: dict[str, dict[str, Any]] = {}
    for label, column in frame.items():
        name = _spelt(str(label), [*fields, *short])
        matches = [name] if name in fields else short.get(name, [])
        if len(matches) != 1:
            choices = ", ".join(matches or fields) or 'a field such as "Person.age", or list its component'
            problem = "could be several fields" if matches else "is no field"
            raise Error(f"the column {label!r} {problem}; drop it, or name it as {choices}")
        if matches[0] in encoded:
            raise Error(f"two columns are for {matches[0]}; drop one")
        field, element = fields[matches[0]]
        encoded[matches[0]] = encode(field, element, column)
    return list(encoded.values())
