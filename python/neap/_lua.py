"""A Lua state that has loaded the module neap.python, and the values that cross to it and back."""

import ctypes
import functools
import numbers
import os
import sys
import threading
from collections.abc import Mapping
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

ENGINE = Path(__file__).absolute().parent / "engine"
PROGRAM = ENGINE / "bin" / "neap"

_LIBRARY = "libluajit-5.1.so.2"
_NIL, _BOOLEAN, _NUMBER, _STRING = 0, 1, 3, 4
_MOST_DEPTH = 100
_START = b"""local engine = ...
package.path = engine .. "/share/lua/5.1/?.lua;" .. engine .. "/share/lua/5.1/?/init.lua;" .. package.path
package.cpath = engine .. "/lib/lua/5.1/?.so;" .. package.cpath
return require "neap.python"
"""

# Each function's result, and its arguments after the state.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "luaL_openlibs": (None,),
    "luaL_loadstring": (c_int, c_char_p),
    "lua_checkstack": (c_int, c_int),
    "lua_close": (None,),
    "lua_createtable": (None, c_int, c_int),
    "lua_gettop": (c_int,),
    "lua_next": (c_int, c_int),
    "lua_pcall": (c_int, c_int, c_int, c_int),
    "lua_pushboolean": (None, c_int),
    "lua_pushlightuserdata": (None, c_void_p),
    "lua_pushlstring": (None, c_char_p, c_size_t),
    "lua_pushnil": (None,),
    "lua_pushnumber": (None, c_double),
    "lua_pushvalue": (None, c_int),
    "lua_rawset": (None, c_int),
    "lua_settop": (None, c_int),
    "lua_toboolean": (c_int, c_int),
    "lua_tolstring": (c_void_p, c_int, c_void_p),
    "lua_tonumber": (c_double, c_int),
    "lua_type": (c_int, c_int),
}


class Error(Exception):
    """One of Neap's messages."""

    __module__ = "neap"


@functools.cache
def _api() -> SimpleNamespace:
    if not PROGRAM.exists():
        raise Error(
            f"{PROGRAM} is missing; install the package with pip, or build Neap and import it from build/python"
        )
    if set("?;") & set(str(ENGINE)):
        raise Error(f"Lua can't load modules from {ENGINE}; install Neap at a path with no ? or ;")
    try:
        # Lua's C modules expect to find its functions in the process.
        holding, releasing = ctypes.PyDLL(_LIBRARY, ctypes.RTLD_GLOBAL), ctypes.CDLL(_LIBRARY)
    except OSError as problem:
        raise Error(f"{problem}; install LuaJIT and the other libraries that Neap needs at run time") from None
    holding.luaL_newstate.restype = c_void_p
    api = SimpleNamespace(luaL_newstate=holding.luaL_newstate)
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = (releasing if name in ("lua_pcall", "lua_close") else holding)[name]
        function.restype, function.argtypes = result, [c_void_p, *arguments]
        setattr(api, name, function)
    return api


def address(array: np.ndarray[Any, Any]) -> c_void_p:
    """An argument that points at a contiguous array, and keeps it alive."""
    return array.ctypes.data_as(c_void_p)


def text(encoded: bytes) -> str:
    """A Lua string may hold any bytes, and gets the same ones back."""
    return encoded.decode(errors="surrogateescape")


class Lua:
    """Any thread may call. Hold `lock` round calls that must see the same world."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._api = api = _api()
        self._process = os.getpid()
        self._state: int | None = api.luaL_newstate()
        if not self._state:
            raise MemoryError
        api.luaL_openlibs(self._state)
        api.luaL_loadstring(self._state, _START)
        self._push(ENGINE)
        if api.lua_pcall(self._state, 1, 1, 0):
            message = self._read(-1)
            api.lua_close(self._state)
            raise Error(message)

    @property
    def is_open(self) -> bool:
        return self._state is not None and self._process == os.getpid()

    def call(self, name: str, *arguments: object) -> Any:
        """Calls one of neap.python's functions, or a method of the world, without the GIL."""
        if self._process != os.getpid():
            raise Error("a world can't be used after a fork; make one in each process")
        api = self._api
        with self.lock:
            state = self._state
            if not state:
                raise Error("the world is closed")
            top = api.lua_gettop(state)
            try:
                api.lua_checkstack(state, len(arguments) + 3 * _MOST_DEPTH + 10)
                api.lua_pushvalue(state, 1)
                for argument in (name, *arguments):
                    self._push(argument)
                # What the script prints must follow what Python has printed.
                if sys.stdout is sys.__stdout__ and sys.stdout and not sys.stdout.closed:
                    sys.stdout.flush()
                failed = api.lua_pcall(state, 1 + len(arguments), 2, 0) or not api.lua_toboolean(state, -2)
                result = self._read(-1)
            finally:
                api.lua_settop(state, top)
        if failed:
            raise Error(result)
        return result

    def close(self) -> None:
        # After a fork, the world's threads are gone, and the lock may be held.
        if not self.is_open:
            return
        with self.lock:
            try:
                if self._state:
                    self.call("close")
            finally:
                state, self._state = self._state, None
                if state:
                    self._api.lua_close(state)

    def _push(self, value: object, depth: int = 0) -> None:
        api, state = self._api, self._state
        if isinstance(value, str | bytes | os.PathLike):
            encoded = value.encode(errors="surrogateescape") if isinstance(value, str) else os.fsencode(value)
            api.lua_pushlstring(state, encoded, len(encoded))
        elif isinstance(value, bool | np.bool_):
            api.lua_pushboolean(state, bool(value))
        elif isinstance(value, numbers.Real):
            # Lua would take some NaNs for values of other types.
            api.lua_pushnumber(state, float(value) if value == value else np.nan)
        elif value is None or value is pd.NA:
            api.lua_pushnil(state)
        elif isinstance(value, c_void_p):
            api.lua_pushlightuserdata(state, value)
        elif isinstance(value, Mapping | list | tuple | range | np.ndarray | pd.Series | pd.Index):
            if depth == _MOST_DEPTH:
                raise Error(f"Lua can't be given values that nest over {_MOST_DEPTH} deep")
            api.lua_createtable(state, 0, 0)
            for key, member in value.items() if isinstance(value, Mapping) else enumerate(value, 1):
                if not isinstance(key, str | numbers.Real) or key != key:
                    raise TypeError(f"a Lua table can't have the key {key!r}; use a string or a number")
                self._push(key)
                self._push(member, depth + 1)
                api.lua_rawset(state, -3)
        else:
            raise TypeError(f"Lua can't be given a {type(value).__name__}; use numbers, strings, lists and dicts")

    def _read(self, at: int) -> Any:
        api, state = self._api, self._state
        kind = api.lua_type(state, at)
        if kind == _NUMBER:
            number = api.lua_tonumber(state, at)
            return int(number) if number.is_integer() and abs(number) <= 2**53 else number
        if kind == _STRING:
            length = c_size_t()
            return text(ctypes.string_at(api.lua_tolstring(state, at, ctypes.byref(length)), length.value))
        if kind in (_NIL, _BOOLEAN):
            return bool(api.lua_toboolean(state, at)) if kind == _BOOLEAN else None
        table = {}
        api.lua_pushnil(state)
        while api.lua_next(state, at - 1):
            table[self._read(-2)] = self._read(-1)
            api.lua_settop(state, -2)
        places = range(1, len(table) + 1)
        if all(place in table for place in places):
            return [table[place] for place in places]
        return dict(sorted(table.items(), key=lambda item: str(item[0])))
