-- The specs' shell under wine. It is still Linux's, with all its tools, and Windows takes /tmp/a for Z:\tmp\a.
local C = require("neap.base.native").C
local ffi = require "ffi"

ffi.cdef [[
int spec_create_process(const char *program, const char *command, void *, void *, int inherits, uint32_t flags, void *,
  void *, void *start, void *made) __asm__("CreateProcessA");
]]

local wine = {}

local function exists(path)
  local file = io.open(path)
  return file and file:close()
end

---@return string path as Linux names it
function wine.unix_path(path) return (path:gsub("^Z:", ""):gsub("\\", "/")) end

---A path in /tmp that nothing has.
function wine.tmpname() return "/tmp/neap-spec." .. require("neap.base.native").secret() end

---Runs a command with sh. Wine can start a program of Linux's but can't wait for one, so the script ends by removing
---itself.
function wine.execute(command)
  local script = wine.tmpname()
  local file = assert(io.open(script, "wb"))
  file:write(("(%s\n) </dev/null\nrm %s\n"):format(command, script))
  file:close()
  local start, made = ffi.new("uint32_t[26]", { 104, 0 }), ffi.new "uint32_t[6]"
  assert(ffi.C.spec_create_process("Z:\\bin\\sh", "sh " .. script, nil, nil, 0, 0, nil, nil, start, made) ~= 0)
  while exists(script) do
    C.neap_bridge_sleep(0.005)
  end
end

---Has the specs' own os.rename and os.remove work as on Linux.
function wine.mend_library()
  local disk = require "neap.base.disk"
  rawset(os, "rename", disk.rename)
  rawset(os, "remove", disk.remove)
end

return wine
