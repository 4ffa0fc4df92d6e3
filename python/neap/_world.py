"""A world that runs in this process."""

import io
import os
import signal
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

import numpy as np
import numpy.typing as npt
import pandas as pd

from . import _csv, _fields
from ._fields import Array
from ._lua import Error, Lua, address
from ._progress import Progress
from ._resources import Resources

StrPath = str | os.PathLike[str]
Names = str | Sequence[str]
Values = Mapping[str, Any]


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _flat(groups: Sequence[Names]) -> list[str]:
    return [name for names in groups for name in listed(names)]


def _query(having: Names, without: Names, where: Names) -> dict[str, Any]:
    return {"with": listed(having), "without": listed(without), "where": listed(where) or None}


def _hears_ctrl_c() -> bool:
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler


@dataclass(frozen=True)
class Picture:
    """A PNG file's bytes, which a notebook shows."""

    png: bytes = field(repr=False)

    def _repr_png_(self) -> bytes:
        return self.png


class World:
    """Loads a script and its packs as `neap run` does, and runs its setups.

    `options` are those of `neap.world` in Lua, such as `threads`, `dt` and `load`.
    """

    def __init__(
        self,
        script: StrPath,
        *,
        seed: int | None = None,
        params: Values | None = None,
        packs: Names = (),
        deadline: float | bool = 10,
        **options: Any,
    ) -> None:
        self._script, self._stopped = os.fspath(script), False
        self._lua = Lua()
        self._close = weakref.finalize(self, self._lua.close)
        try:
            options |= {"seed": seed, "params": params, "deadline": deadline}
            self._lua.call("open", script, options, listed(packs))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Runs what `on_close` was given, and frees the world. Frames and arrays stay valid."""
        self._close()

    def __enter__(self) -> "World":
        return self

    def __exit__(self, *problem: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = f"tick {self.tick}, {self.count()} entities" if self._lua.is_open else "closed"
        return f"<neap.World {self._script!r}, {state}>"

    def _repr_png_(self) -> bytes | None:
        return self.picture().png if self._lua.is_open and self._lua.call("has_views") else None

    # ---- Running ----

    @property
    def tick(self) -> int:
        return int(self._lua.call("attribute", "tick"))

    @property
    def time(self) -> float:
        return float(self._lua.call("attribute", "time"))

    @property
    def seed(self) -> int:
        return int(self._lua.call("attribute", "seed"))

    @property
    def stopped(self) -> bool:
        """Whether a system ended the last step, by `ctx:stop()`."""
        return self._stopped

    def step(self, ticks: int = 1, *, progress: bool | None = None) -> int:
        """Runs that many ticks, or until a system stops the run, and returns how many ran."""
        with Progress(ticks, "tick", progress) as bar:
            return self._step(ticks, bar, 0)

    def _step(self, ticks: int, bar: Progress, before: int) -> int:
        ran, self._stopped = 0, False
        while True:
            part = self._lua.call("step", ticks - ran, ran == 0, _hears_ctrl_c())
            ran, self._stopped = ran + int(part["ran"]), part["stopped"]
            bar.show(before + ran)
            if ran == ticks or self._stopped:
                return ran

    def history(self, ticks: int, *, every: int = 1, progress: bool | None = None) -> pd.DataFrame:
        """Steps, and returns the metrics by tick: now, at each tick that `every` divides, and at the end."""
        if every < 1:
            raise Error(f"every must be a whole number from 1, not {every}")
        rows, ran, self._stopped = {self.tick: self.measure()}, 0, False
        with Progress(ticks, "tick", progress) as bar:
            while ran != ticks and not self._stopped:
                ran += self._step(min(ticks - ran, every - self.tick % every), bar, ran)
                rows[self.tick] = self.measure()
        return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name="tick"))

    def run(self, name: str, input: object = None, *, target: int | None = None) -> Any:
        """Runs a manual system or a schedule, and returns what its body did."""
        return self._lua.call("run", name, input, None if target is None else {"target": target})

    def enable(self, name: str, on: bool = True) -> None:
        self._lua.call("enable", name, on)

    def emit(self, name: str, values: Values | None = None, *, after: float | None = None) -> None:
        """Queues an event for the next tick, or for `after` seconds of the world's time."""
        self._lua.call("emit", name, values, None if after is None else {"after": after})

    def cancel(self, name: str, values: Values | None = None) -> None:
        """Takes back the delayed events that have these values, or with none, all of that name."""
        self._lua.call("cancel", name, values)

    def events(self, name: str) -> list[dict[str, Any]]:
        """The events of the last step."""
        return [dict(event) for event in self._lua.call("events", name)]

    def save(self, path: StrPath) -> list[str]:
        """Writes a save, and returns a line for each variable or field that it can't hold."""
        return list(self._lua.call("save", path))

    def load(self, path: StrPath) -> list[str]:
        """Takes a save's state, and returns a line for each thing that had to be adapted."""
        return list(self._lua.call("load", path))

    def reload(self) -> list[str]:
        """Puts the script's present code in place, keeps the data, and reports as `load` does."""
        return list(self._lua.call("reload_script"))

    # ---- Looking ----

    @property
    def res(self) -> Resources:
        return Resources(self._lua, world=self)

    def hash(self) -> str:
        return str(self._lua.call("hash"))

    def measure(self) -> dict[str, Any]:
        """The present value of each metric."""
        return {metric["name"]: metric.get("value") for metric in self._lua.call("metrics")}

    def stats(self) -> dict[str, Any]:
        return dict(self._lua.call("stats"))

    def failures(self) -> list[dict[str, Any]]:
        return list(self._lua.call("failures"))

    def count(self, *components: Names, without: Names = (), where: Names = ()) -> int:
        return int(self._lua.call("count", _query(_flat(components), without, where)))

    def frame(self, *names: Names, without: Names = (), where: Names = ()) -> pd.DataFrame:
        """A copy of components, groups or fields, with a row for each entity that has them all, indexed by id."""
        lua, query = self._lua, _query([name.partition(".")[0] for name in _flat(names)], without, where)
        with lua.lock:
            fields, count = _fields.find(lua, _flat(names), "component"), lua.call("count", query)
            ids = np.empty(count, np.int64)
            stored = {field.path: field.room(count) for field in fields if field.is_flat}
            lua.call("copy_rows", query, count, address(ids), {path: address(room) for path, room in stored.items()})
            columns, index = {}, pd.Index(ids, name="id", copy=False)
            for field in fields:
                if not field.is_flat:
                    columns[field.path] = _fields.objects(lua.call("fetch", field.path, count, address(ids)), count)
                    continue
                for name, element in field.columns().items():
                    if name in columns:
                        raise Error(f"{name} is both a field and an element of an array; take them in two frames")
                    part = stored[field.path][:, element - 1] if element else stored[field.path]
                    columns[name] = _fields.as_column(lua, field, part, index)
        return pd.DataFrame(columns, index=index, copy=False)

    def table(self, name: str) -> pd.DataFrame:
        """The present rows of a table that the script declares, as `--table` writes them but for the tick."""
        found = self._lua.call("table_text", name)
        rows = io.BytesIO(found["text"].encode(errors="surrogateescape"))
        return _csv.read(rows, found["texts"])

    def links(self, name: str) -> pd.DataFrame:
        """A copy of a relation's links, with the columns `source` and `target`, and its fields."""
        with self._lua.lock:
            fields, ids = _fields.find(self._lua, [name], "relation"), self.frame().index.to_numpy()
            found = self._lua.call("links", name, len(ids), address(ids))
        columns: dict[str, Any] = {end: np.array(found[end], np.int64) for end in ("source", "target")}
        for each in fields:
            columns |= _fields.from_values(each, found[each.path], len(found["source"]))
        return pd.DataFrame(columns)

    def _grid_field(self, path: str) -> tuple[_fields.Field, tuple[int, ...]]:
        fields = _fields.find(self._lua, [path], "grid")
        if len(fields) != 1:
            raise Error(f"{path} is not one field; name one of {', '.join(field.path for field in fields)}")
        if not fields[0].is_flat:
            raise Error(f"{fields[0].path} is of the type {fields[0].type}, which an array can't hold")
        return fields[0], tuple(reversed(self._lua.call("size", path.partition(".")[0])))

    def grid(self, path: str) -> Array:
        """A copy of a field of a grid, such as "Map.heat", indexed as an image is: `[y, x]`, or `[z, y, x]`."""
        with self._lua.lock:
            field, shape = self._grid_field(path)
            stored = field.room(*shape)
            self._lua.call("copy_cells", field.path, address(stored))
            return _fields.as_array(self._lua, field, stored)

    def picture(self, path: StrPath | None = None) -> Picture:
        """Draws the script's views, and writes the PNG file if it is given a path."""
        with tempfile.TemporaryDirectory() as folder:
            drawn = Path(folder, "picture.png")
            self._lua.call("picture", drawn)
            picture = Picture(drawn.read_bytes())
        if path is not None:
            Path(path).write_bytes(picture.png)
        return picture

    # ---- Entities and cells ----

    @overload
    def spawn(self, what: pd.DataFrame, *components: Names) -> "pd.Series[int]": ...
    @overload
    def spawn(self, what: Values | str, *components: Values) -> int: ...
    def spawn(self, what: pd.DataFrame | Values | str, *components: Any) -> "pd.Series[int] | int":
        """Spawns an entity for each row of a frame, and returns their ids under its index.

        A column is named as "Person.age", or as "age" if Person is among the components. One of those may be a prefab.
        Anything but a frame is one entity, as in Lua.
        """
        lua = self._lua
        if not isinstance(what, pd.DataFrame):
            return int(lua.call("spawn", what, *components))
        with lua.lock:
            prefabs = [name for name in _flat(components) if lua.call("is_prefab", name)]
            if len(prefabs) > 1:
                raise Error(f"an entity is made from one prefab, not from {' and '.join(prefabs)}")
            owners = [name for name in _flat(components) if name not in prefabs]
            columns = _fields.encode_frame(lua, what, owners, "component")
            parts: Values = {name: {} for name in owners + [column["path"].partition(".")[0] for column in columns]}
            ids = np.empty(len(what), np.int64)
            lua.call("spawn_rows", len(ids), prefabs[0] if prefabs else None, parts, columns, address(ids))
        return pd.Series(ids, index=what.index, name="id")

    def relate(self, sources: npt.ArrayLike, name: str, targets: npt.ArrayLike, values: Any = None) -> None:
        """Links each source to its target. `values` is a frame of the links' fields, or a dict of columns or values."""
        columns_of_ids = [pd.Series(np.ravel(ids)) for ids in (sources, targets)]
        if any(pd.api.types.infer_dtype(ids) == "string" for ids in columns_of_ids):
            raise Error("links take ids, not names; look those up in what spawn returned, as in ids[edges.source]")
        ends = np.broadcast_arrays(*(np.asarray(ids, np.float64) for ids in columns_of_ids))
        starts, stops = (np.where(np.isnan(ids), np.nan, ids) for ids in ends)
        given = {} if values is None else values
        frame = pd.DataFrame(
            {key: part.array if isinstance(part, pd.Series) else part for key, part in given.items()},
            index=range(len(starts)),
        )
        with self._lua.lock:
            columns = _fields.encode_frame(self._lua, frame, [name], "relation")
            self._lua.call("relate_rows", name, len(starts), address(starts), address(stops), columns)

    def set_grid(self, path: str, cells: npt.ArrayLike) -> None:
        """Writes a field of every cell, from an array such as `grid` gives, or from one value."""
        with self._lua.lock:
            field, shape = self._grid_field(path)
            given, wanted = np.asarray(cells), (*shape, field.count) if field.count else shape
            if given.shape not in ((), wanted):
                raise Error(f"{field.path} takes an array of the shape {wanted}, with x after y, not {given.shape}")
            flat = np.broadcast_to(given, wanted).reshape(-1, field.count or 1)
            columns = [
                _fields.encode(field, element, pd.Series(flat[:, at], name=name))
                for at, (name, element) in enumerate(field.columns().items())
            ]
            self._lua.call("fill_cells", path.partition(".")[0], columns)

    def get(self, id: int, component: str) -> dict[str, Any] | None:
        found = self._lua.call("get", id, component)
        return None if found is None else dict(found)

    def set(self, id: int, component: str, values: Values) -> None:
        self._lua.call("set", id, component, values)

    def add(self, id: int, component: str, values: Values | None = None) -> None:
        self._lua.call("add", id, component, values)

    def remove(self, id: int, component: str) -> None:
        self._lua.call("remove", id, component)

    def despawn(self, id: int) -> None:
        self._lua.call("despawn", id)
