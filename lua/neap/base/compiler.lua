-- The system's C and C++ compilers, as packs and compiled bodies use them.
local ffi = require "ffi"
local files = require "neap.base.files"
local native = require "neap.base.native"
local shell = require "neap.base.shell"

local C = native.C

local compiler = {}

---These come last, so that no setting can change how numbers round. Fused multiply-adds and
---fast-math would round differently from one SIMD level, or batch size, to the next. So would
----fno-trapping-math, under which GCC 12 makes `(float)(int)x` a -0 with AVX2 and a 0 without.
compiler.ROUNDING = "-fno-fast-math -ffp-contract=off -fno-math-errno"

---The folder that has neap/kernel.h.
compiler.INCLUDE = files.HOME .. "/include"

---The SIMD levels that a library is built for on this architecture.
---@type ("baseline"|"avx2")[]
compiler.LEVELS = ffi.arch == "x64" and { "baseline", "avx2" } or { "baseline" }

---Why no C can be compiled here, if none can. It doesn't run the compiler.
---@return string?
function compiler.missing()
  local program = shell.words(shell.setting("CC", "cc"))[1] or ""
  if program:find "/" and files.is_file(program) then return nil end
  for folder in (program:find "/" and "" or shell.setting("PATH", "/usr/bin:/bin")):gmatch "[^:]+" do
    if files.is_file(folder .. "/" .. program) then return nil end
  end
  return ("there is no C compiler: %s was not found; install gcc or clang, or set CC"):format(program)
end

---Starts a program, with no shell.
---@param words string[]
---@param log string? the file for its output, which by default goes to stderr
---@return integer? pid
---@return string? problem
function compiler.start(words, log)
  local pid = C.neap_bridge_start_process(native.list("const char *", words), log, false, false)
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
