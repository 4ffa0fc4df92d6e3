-- Raises an error if this Lua can't run Neap. It is loaded first, and any version of Lua can parse it.
local START_OF_2023, OCTOBER_2023 = 1672531200, 1696118400

-- A rolling release is versioned by its date, or says ROLLING. Older builds all say 2.1.0-beta3. Of those, as in
-- cmake/lua_host.cmake, only the luajit2 branch is taken: prngstate is its own, and the flag fma came in December 2022.
local function is_recent()
  local number = jit.version:match "^LuaJIT 2%.1%.(%d+)"
  if not number then return jit.version_num >= 20100 end
  return tonumber(number) >= START_OF_2023 or rawget(jit, "prngstate") ~= nil and pcall(jit.opt.start, "-fma")
end

if not (rawget(_G, "jit") and is_recent()) then
  error(
    ("Neap needs a LuaJIT of 2023 or later, and this is %s. "):format(rawget(_G, "jit") and jit.version or _VERSION)
      .. "Earlier LuaJITs can hang or give wrong answers. On Debian 12, install luajit2, which LÖVE then uses too.",
    0
  )
end

-- Until then, LuaJIT on ARM merged two loads or stores of FFI data wrongly if their offset was negative or unaligned,
-- which gave an illegal instruction or the wrong address. Without `fuse`, it doesn't put offsets into instructions.
if jit.arch == "arm64" and (tonumber(jit.version:match "^LuaJIT 2%.1%.(%d+)") or 0) < OCTOBER_2023 then
  require("jit.opt").start "-fuse"
end

-- Other threads have Lua states of their own, which lack a host's searchers, such as LÖVE's for a game's folder.
local file = package.searchpath("neap.base.fit", package.path)
if "@" .. tostring(file) ~= debug.getinfo(1, "S").source or not package.searchpath("neap.compile", package.path) then
  error(
    "Neap must be loaded through package.path, from plain files: add FOLDER/?.lua;FOLDER/?/init.lua to it, "
      .. "for the folder that has neap/. In LÖVE, keep neap/ out of the top of the game's folder.",
    0
  )
end
