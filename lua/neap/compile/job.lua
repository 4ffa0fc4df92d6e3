-- One build of a body's library, by the program neap-builder; see engine/tools/builder/main.c.
--
-- A detached builder is nobody's child and cleans up after itself, so a world can be closed at any time, and a run too
-- short to use the library still leaves it in the cache for the next.
local cache = require "neap.compile.cache"
local compiler = require "neap.base.compiler"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local platforms = require "neap.base.platforms"
local shell = require "neap.base.shell"
local C = require("neap.base.native").C

---@class neap.Job
---@field log file* the compiler's output. This and `sealed` stay readable after the builder has removed them
---@field sealed file*
---@field folder string
---@field began number
---@field platform neap.Platform?
---@field pid integer? unless it is detached
---@field bytes string? the sealed library, once it is built
---@field problem string? or why it wasn't

local job = {}

local LONGEST_BUILD = 300

-- A library may run on other machines, so options in $CC that add instructions despite -march are refused.
local PORTABLE = [[
#define NAME "%s"
#if %s || __FMA__ || __FMA4__ || __F16C__ || __AVX512F__ || __BMI__ || __BMI2__ || __LZCNT__ || __MOVBE__ || __GFNI__ \
  || __AVXVNNI__ || __APX_F__ || __ARM_FEATURE_SVE || __ARM_FEATURE_ATOMICS
#error CC turns on instructions that not every processor has; take the -m options out of it
#endif
#line 1
]]
local BEYOND_LEVEL = { baseline = "__SSE3__ || __POPCNT__", avx2 = "__SSE4A__" }

local function command(folder, name, simd, how)
  local platform = how.platform or platforms.HERE
  local file = cache.file(name, simd, platform)
  local entry = how.caches and cache.path_to_write(file) or ""
  local mode = how.detaches and "detach" or "wait"
  local words = { files.HOME .. "/neap-builder" .. platforms.HERE.program, mode, folder, file, entry }
  for _, word in ipairs((compiler.command("CC", platform))) do
    words[#words + 1] = word
  end
  shell.words(cache.flags(platform) .. (simd == "avx2" and " -mavx2" or ""), words)
  for _, word in ipairs { "-I", compiler.INCLUDE, folder .. "/body.c", "-o", folder .. "/body.so", "-lm" } do
    words[#words + 1] = word
  end
  return words
end

local function start(folder, library, simd, how)
  files.write(folder .. "/body.c", PORTABLE:format(library.name, BEYOND_LEVEL[simd]) .. library.source)
  local self = { folder = folder, began = C.neap_bridge_now(), platform = how.platform }
  for _, name in ipairs { "log", "sealed" } do
    self[name] = files.check(folder, disk.open(folder .. "/" .. name, "w+b"))
  end
  local pid, problem = compiler.start(command(folder, library.name, simd, how), folder .. "/log")
  if not pid then error(problem .. "; install Neap again", 0) end
  -- A builder that detaches leaves a copy of itself running, and ends at once.
  if how.detaches then compiler.wait(pid) end
  self.pid = not how.detaches and pid or nil
  return self
end

---Starts a build. It raises if there is no compiler, or no room for temporary files.
---@param library neap.Library named for the platform
---@param simd string
---@param how { detaches: boolean?, caches: boolean?, platform: neap.Platform? }
---@return neap.Job
function job.start(library, simd, how)
  local missing = compiler.missing(how.platform)
  if missing then error(missing, 0) end
  local folder, cause = files.make_private(files.temporary_folder() .. "/neap.")
  if not folder then
    error(
      ("can't make a folder in %s: %s; set TMPDIR to one that can be written"):format(files.temporary_folder(), cause),
      0
    )
  end
  local ok, result = pcall(start, folder, library, simd, how)
  if ok then return result end
  files.remove(folder)
  error(result, 0)
end

local function explain(self, report, has_ended)
  report = report:gsub(self.folder:gsub("%p", "%%%0") .. "/", "")
  local cause = report:match "[^\n]*error[^\n]*" or report:match "[^\n]+" or "it said nothing"
  return ("the C compiler (%s) %s: %s"):format(
    table.concat(compiler.command("CC", self.platform), " "),
    has_ended and "failed" or "didn't finish",
    cause
  )
end

---Whether a build has ended, after which it has `bytes` or a `problem`. This waits unless the build is detached.
---@param self neap.Job
---@return boolean
function job.has_ended(self)
  if self.bytes or self.problem then return true end
  if self.pid then compiler.wait(self.pid) end
  self.log:seek "set"
  local text = (self.log:read "*a" or ""):gsub("\r", "")
  local report, status = text:match "^(.*)\nstatus (%d+)\n$"
  if not (status or self.pid) and C.neap_bridge_now() - self.began < LONGEST_BUILD then return false end
  self.bytes = status == "0" and self.sealed:read "*a" or nil
  self.problem = not self.bytes and explain(self, report or text, status) or nil
  self.log:close()
  self.sealed:close()
  -- Windows keeps the folder while those two are open.
  files.remove(self.folder)
  return true
end

return job
