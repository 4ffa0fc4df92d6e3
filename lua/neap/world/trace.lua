-- A file of Chrome trace JSON, which worlds write to under the option `trace`.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local files = require "neap.base.files"
local native = require "neap.base.native"
local C = native.C

---@class neap.Trace
---@field path string
local Trace = {}
Trace.__index = Trace

local trace = {}

-- The core's memory for each trace. It is never freed, since a hung thread can outlive its world and still write to it.
---@type table<neap.Trace, any>
local blocks = {}

local function file_of(self, what)
  local block = blocks[self] or errors.fail("%s needs what neap.trace gave, not %s", what, errors.show(self))
  return ffi.cast("neap_trace_file *", block)
end

local function check(self, failure)
  if failure == 0 then return end
  local _ = ffi.errno(failure)
  errors.fail("can't write the trace %s: %s", self.path, native.cause())
end

---@param path string
---@return neap.Trace
function trace.open(path)
  local self = setmetatable({ path = errors.name(path, "a trace's path") }, Trace)
  blocks[self] = ffi.new("uint64_t[?]", math.ceil(tonumber(C.neap_trace_file_size()) / 8))
  files.make_parent(path)
  check(self, C.neap_trace_file_open(file_of(self), path))
  return self
end

---Has the world of this definition write to it.
---@param self neap.Trace
---@param def any
function trace.attach(self, def) C.neap_trace_file_attach(file_of(self, "the option trace"), def) end

---Ends the file, and raises an error if any of it couldn't be written.
function Trace:close() check(self, C.neap_trace_file_close(file_of(self, "close"))) end

return trace
