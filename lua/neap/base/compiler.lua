-- The system's C and C++ compilers, as packs and compiled bodies use them.
local ffi = require "ffi"
local files = require "neap.base.files"
local native = require "neap.base.native"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local shell = require "neap.base.shell"

local C = native.C

local compiler = {}

---These come last, so that no setting can change how numbers round. Fused multiply-adds and
---fast-math would round differently from one SIMD level, or batch size, to the next. So would
----fno-trapping-math, under which GCC 12 makes `(float)(int)x` a -0 with AVX2 and a 0 without.
---A `char` would be unsigned on ARM.
compiler.ROUNDING = "-fno-fast-math -ffp-contract=off -fno-math-errno -fsigned-char"

---The folder that has neap/kernel.h.
compiler.INCLUDE = files.HOME .. "/include"

---The SIMD levels that a library is built for.
---@param platform neap.Platform
---@return ("baseline"|"avx2")[]
function compiler.levels(platform) return platform.arch == "x64" and { "baseline", "avx2" } or { "baseline" } end

compiler.LEVELS = compiler.levels(platforms.HERE)

local USUAL, GNU = { CC = "cc", CXX = "c++" }, { CC = "gcc", CXX = "g++" }

---A variable of the environment, or for another platform its twin, such as CC_WINDOWS.
---@param variable string
---@param platform neap.Platform? by default, this one
---@return string
function compiler.variable(variable, platform)
  return platform and platform ~= platforms.HERE and variable .. "_" .. platform.name:upper() or variable
end

---The words that start a compiler, and the variable that sets them.
---@param variable "CC"|"CXX"
---@param platform neap.Platform? by default, this one
---@return string[] words
---@return string variable
function compiler.command(variable, platform)
  local default = (platforms.IS_WINDOWS and GNU or USUAL)[variable]
  if platform and platform ~= platforms.HERE then default = platform.prefix .. GNU[variable] end
  local name = compiler.variable(variable, platform)
  return shell.words(shell.setting(name, default)), name
end

---Why no C, or no C++, can be compiled here, if none can. It doesn't run the compiler.
---@param platform neap.Platform? by default, this one
---@param kind "CC"|"CXX"|nil
---@return string?
function compiler.missing(platform, kind)
  kind = kind or "CC"
  local words, variable = compiler.command(kind, platform)
  local program = words[1] or ""
  local folders = paths.has_folder(program) and { "." } or paths.list(shell.setting("PATH", "/usr/bin:/bin"))
  for _, folder in ipairs(folders) do
    local path = paths.join(folder, program)
    if files.is_file(path) or files.is_file(path .. platforms.HERE.program) then return nil end
  end
  local wanted = (platform or platforms.HERE) == platforms.windows and "mingw-w64's %s" or "%s or clang"
  if platform == platforms.windows and not platforms.IS_WINDOWS then
    wanted = wanted .. " (on Debian, %s-mingw-w64-x86-64-posix)"
  end
  local message = "there is no %s compiler: %s was not found; install %s, or set %s"
  return message:format(kind == "CC" and "C" or "C++", program, wanted:format(GNU[kind], GNU[kind]), variable)
end

---Starts a program, with no shell.
---@param words string[]
---@param log string? the file for its output, which by default goes to stderr
---@return integer? pid
---@return string? problem
function compiler.start(words, log)
  local pid = C.neap_bridge_start_process(native.list("const char *", words), ffi.new("neap_starting", { log }))
  if pid >= 0 then return pid end
  return nil, ("can't start %s: %s"):format(words[1], native.cause())
end

---Waits for a program that `start` started.
---@param pid integer
---@return boolean succeeded
function compiler.wait(pid)
  local ending = ffi.new "neap_ending" --[[@as any]]
  C.neap_bridge_wait_process(pid, true, ending)
  -- A host that ignores SIGCHLD leaves no code, which is -1 here. A failure then shows by its missing output.
  return ending.code <= 0 and ending.signal == 0
end

return compiler
