"""A world's resources, read and written in place."""

from collections.abc import Iterator, Mapping
from typing import Any

from ._lua import Error, Lua


class _UnknownNameError(Error, AttributeError, KeyError):
    """It is also what `hasattr` and `in` expect."""

    __str__ = Error.__str__


class Resources(Mapping[str, Any]):
    """All resources, one of them, or a group of its fields: `res.Game.score += 1`, or `res["Game"]["score"]`.

    A list or an array reads as a tuple, as it is a copy. Assign a new one to change it.
    """

    _lua: Lua
    _keys: tuple[str, ...]

    def __init__(self, lua: Lua, keys: tuple[str, ...] = (), world: object = None) -> None:
        # A world is closed when nothing refers to it.
        vars(self).update(_lua=lua, _keys=keys, _world=world)

    def __getitem__(self, name: str) -> Any:
        keys = (*self._keys, name)
        try:
            found = self._lua.call("read_resource", keys)
        except Error as problem:
            if name in iter(self):
                raise
            raise _UnknownNameError(*problem.args) from None
        if "keys" in found:
            return Resources(self._lua, keys, self)
        value = found["value"] if found else None
        return tuple(value) if isinstance(value, list) else value

    def __setitem__(self, name: str, value: object) -> None:
        self._lua.call("write_resource", (*self._keys, name), value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    __setattr__ = __setitem__

    def __iter__(self) -> Iterator[str]:
        return iter(self._lua.call("read_resource", self._keys)["keys"])

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __dir__(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return repr(dict(self))
