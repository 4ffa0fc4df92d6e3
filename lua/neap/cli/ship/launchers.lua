-- What a player starts: a shell script or a batch file, and the LÖVE that it may run.
local files = require "neap.base.files"
local platforms = require "neap.base.platforms"
local shell = require "neap.base.shell"
local tree = require "neap.cli.ship.tree"

local launchers = {}

local LOVE_PROGRAMS = { linux = { "AppRun", "love", "bin/love", "usr/bin/love" }, windows = { "love.exe" } }

local SH = [[
#!/bin/sh
top=$(dirname "$(readlink -f "$0")")
cd "$top/game" || exit
# A search path can't hold these characters.
case $top in *[\?\;:$]*) top=.. ;; esac
export LUA_PATH="$top/runtime/lua/?.lua;$top/runtime/lua/?/init.lua;./?.lua;./?/init.lua"
export LUA_CPATH="$top/runtime/?.so;./?.so"
export LD_LIBRARY_PATH="$top/runtime/luajit${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
]]
local SH_FINDS_LOVE = [[
command -v love >/dev/null || { echo "This game needs LÖVE 11: install your system's love package." >&2; exit 1; }
exec love . "$@"
]]

-- LuaJIT reads its paths in the system's code page, which may lack the letters of the game's folder.
local BAT = [[
@echo off
setlocal DisableDelayedExpansion
pushd "%~dp0game"
if errorlevel 1 exit /b 1
set "LUA_PATH=..\runtime\lua\?.lua;..\runtime\lua\?\init.lua;.\?.lua;.\?\init.lua"
set "LUA_CPATH=..\runtime\?.dll;.\?.dll"
]]
local BAT_FINDS_LOVE = [[
set "LOVE=%ProgramFiles%\LOVE\love.exe"
if exist "%LOVE%" goto play
for %%p in (love.exe) do set "LOVE=%%~$PATH:p"
if defined LOVE goto play
echo This game needs LOVE 11.5 or later, for 64 bits: get it from love2d.org.
pause
exit /b 1
:play
start "" /b "%LOVE%" . %*
]]

---The program in a folder of LÖVE. It raises if there is none, or if Neap could not run in it.
---@param folder string
---@param platform neap.Platform
---@return string
function launchers.love_program(folder, platform)
  local advice = platform == platforms.windows and "unpack the 64-bit zip of LÖVE 11.5 or later, and name its folder"
    or "unpack LÖVE's AppImage with --appimage-extract, and name its folder"
  for _, name in ipairs(LOVE_PROGRAMS[platform.name]) do
    if files.is_file(folder .. "/" .. name) then
      local luajit = platform == platforms.windows and (files.read(folder .. "/lua51.dll") or "")
      local is_recent = luajit and (luajit:find "LuaJIT 2%.1%.%d%d+" or luajit:find "prngstate")
      if not luajit or is_recent and luajit:find "PE%z%z\100\134" then return name end
      error(("%s has no 64-bit LuaJIT of 2023 or later in lua51.dll; %s"):format(folder, advice), 0)
    end
  end
  error(("%s has no LÖVE for %s; %s"):format(folder, platform.title, advice), 0)
end

---The arguments with which the neap program plays a game that is not for LÖVE.
local function neap_words(job, quote)
  local words = { job.host, quote(job.entry) }
  for _, name in ipairs(job.host == "run" and job.args.trust or {}) do
    words[#words + 1] = "--trust " .. quote(name)
  end
  return table.concat(words, " ")
end

local function shell_script(job)
  if job.host ~= "love" then
    return SH .. ('exec "$top/runtime/neap" %s "$@"\n'):format(neap_words(job, shell.quote))
  end
  return SH .. (job.love_program and ('exec "$top/love/%s" . "$@"\n'):format(job.love_program) or SH_FINDS_LOVE)
end

local function batch_file(job)
  if job.love_program then return BAT .. 'start "" /b ..\\love\\love.exe . %*\n' end
  if job.host == "love" then return BAT .. BAT_FINDS_LOVE end
  local words = neap_words(job, function(word) return '"' .. word:gsub("%%", "%%%%") .. '"' end)
  -- A batch file is read in the console's code page.
  return BAT .. (words:find "[\128-\255]" and "chcp 65001 >nul\n" or "") .. "..\\runtime\\neap.exe " .. words .. " %*\n"
end

---@param job neap.Shipment
---@return string name of the launcher
function launchers.add(job)
  if job.love_program then tree.execute { "cp", "-RH", job.args.love, job.out .. "/love" } end
  if job.platform == platforms.windows then
    files.write(job.out .. "/play.bat", (batch_file(job):gsub("\n", "\r\n")))
    return "play.bat"
  end
  files.write(job.out .. "/play", shell_script(job))
  tree.execute { "chmod", "+x", job.out .. "/play" }
  return "play"
end

return launchers
