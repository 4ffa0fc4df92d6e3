-- Building a body's library, and the cache that keeps it.
--
-- The compiler runs in a process that is nobody's child and cleans up after itself, so a world can
-- be closed at any time, and a run too short to use the library still leaves it for the next.
--
-- An entry is named by a digest of all that it depends on, and appears by a rename. It holds the
-- library twice over, which a shell can write, and by which any damage shows.
local C = require("neap.native").C
local compiler = require "neap.packs.compiler"
local ffi = require "ffi"
local files = require "neap.packs.files"
local lfs = require "lfs"

---@class neap.Tools
---@field identity string all that a library depends on but its source
---@field command string
---@field folder string? the cache

---@class neap.Job
---@field log file*
---@field output file*
---@field began number

local build = {}

local quote = compiler.quote
local LONGEST_BUILD = 300

-- Before 14, GCC's straight-line vectoriser can drop a rounding from double to float and back.
-- Branches only become selects if arithmetic can't trap; see operations.stored for the price of that.
local FLAGS = ("-O3 -w -fno-builtin -fno-tree-slp-vectorize -shared -fPIC -fvisibility=hidden %s %s"):format(
  compiler.ROUNDING,
  "-fno-trapping-math"
)

local BUILD = [[
work=$(mktemp -d) && %s -x c - -o "$work/body.so" -lm <&3 >&2 && cat "$work/body.so"
status=$?
[ $status = 0 ] && cache=%s && [ -n "$cache" ] && {
  mkdir -p -m 700 "$cache" && draft=$(mktemp "$cache/%s.XXXXXX") &&
    { cat "$work/body.so" "$work/body.so" >"$draft" && mv -f "$draft" "$cache/%s.so" || rm -f "$draft"; }
  find "$cache" -maxdepth 1 -type f -name 'body-????????????????.*' -mtime +30 -delete
} >/dev/null 2>&1
rm -rf "$work"
printf '\nstatus %%s\n' $status >&2
]]

local function cache_folder()
  local given, home = compiler.setting("XDG_CACHE_HOME", ""), compiler.setting("HOME", "")
  local base = given:find "^/" and given or home:find "^/" and home .. "/.cache"
  return base and base .. "/neap" or nil
end

local function program_path(word)
  if word:find "/" then return files.is_file(word) and word or nil end
  for folder in compiler.setting("PATH", "/usr/bin:/bin"):gmatch "[^:]+" do
    if files.is_file(folder .. "/" .. word) then return folder .. "/" .. word end
  end
end

---What tells this C compiler from any other, without the cost of running it.
---@return string? identity
---@return string? problem
local function identify()
  local command, parts = compiler.setting("CC", "cc"), {}
  local first = command:match "^%s*'(.-)'" or command:match '^%s*"(.-)"' or command:match "%S+"
  if not program_path(first) then
    return nil, ("there is no C compiler: %s was not found; install gcc or clang, or set CC"):format(first)
  end
  for word in (first .. " " .. command):gmatch "%S+" do
    local file = lfs.attributes(program_path(word) or "")
    parts[#parts + 1] = file and ("%s %d %d"):format(word, file.size, file.modification) or word
  end
  return table.concat(parts, " ")
end

---@param text string
---@return string
function build.digest(text)
  local hex = ffi.new "char[17]"
  C.neap_bridge_digest(text, #text, hex)
  return ffi.string(hex)
end

---@param simd string
---@return neap.Tools? tools
---@return string? problem
function build.tools(simd)
  local identity, problem = identify()
  if not identity then return nil, problem end
  local header = files.read(compiler.INCLUDE .. "/neap/kernel.h")
  if not header then return nil, ("neap/kernel.h is not in %s; install Neap again"):format(compiler.INCLUDE) end
  local flags = FLAGS .. (simd == "avx2" and " -mavx2" or "")
  return {
    identity = table.concat({ header, identity, flags, ffi.arch }, "\0"),
    command = ("%s %s -I %s"):format(compiler.setting("CC", "cc"), flags, quote(compiler.INCLUDE)),
    folder = cache_folder(),
  }
end

---The name of the pack that a source builds to.
---@param tools neap.Tools
---@param source string
---@return string
function build.name(tools, source) return "body-" .. build.digest(source .. "\0" .. tools.identity) end

---The path of a pack's entry, if the cache has it whole.
---@param tools neap.Tools
---@param name string
---@return string?
function build.cached(tools, name)
  local path = tools.folder and ("%s/%s.so"):format(tools.folder, name)
  local bytes = path and files.is_file(path) and files.read(path)
  if not bytes then return nil end
  local half = math.floor(#bytes / 2)
  return bytes:sub(1, half) == bytes:sub(half + 1) and path or nil
end

---A new temporary file, for the caller to remove.
---@param bytes string
---@return string path
function build.spill(bytes)
  local path = os.tmpname()
  local file = assert(io.open(path, "wb"))
  local written, problem = file:write(bytes)
  if file:close() and written then return path end
  os.remove(path)
  error(("can't write %s: %s"):format(path, problem or "the disk is full"), 0)
end

---Starts the compiler. It raises if there is no room for temporary files.
---@param tools neap.Tools
---@param name string
---@param text string the source
---@param wait boolean return only when it has finished
---@return neap.Job
function build.start(tools, name, text, wait)
  local source, log, output = build.spill(text), os.tmpname(), os.tmpname()
  local job = { log = assert(io.open(log, "rb")), output = assert(io.open(output, "rb")), began = C.neap_bridge_now() }
  local script = BUILD:format(("%s -DNAME='\"%s\"'"):format(tools.command, name), quote(tools.folder or ""), name, name)
  local command = "exec </dev/null 3<%s >%s 2>%s; rm -f %s %s %s; sh -c %s" .. (wait and "" or " &")
  source, log, output = quote(source), quote(log), quote(output)
  os.execute(command:format(source, output, log, source, output, log, quote(script)))
  if wait then job.began = -math.huge end
  return job
end

---Neither result while the job runs.
---@param job neap.Job
---@return string? library its bytes
---@return string? problem
function build.poll(job)
  job.log:seek "set"
  local text = job.log:read "*a" or ""
  local report, status = text:match "^(.*)\nstatus (%d+)\n$"
  if not status and C.neap_bridge_now() - job.began < LONGEST_BUILD then return nil end
  local library = job.output:read "*a"
  job.log:close()
  job.output:close()
  if status == "0" then return library end
  local cause = (report or text):match "[^\n]*error[^\n]*" or (report or text):match "[^\n]+" or "it said nothing"
  return nil,
    ("the C compiler (%s) %s: %s"):format(compiler.setting("CC", "cc"), status and "failed" or "didn't finish", cause)
end

return build
