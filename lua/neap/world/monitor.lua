-- The monitor: a small world of its own, in which each thread of another is an entity.
local create = require "neap.world.create"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local native = require "neap.base.native"
local tables = require "neap.base.tables"
local C, text = native.C, native.text

---@class neap.Monitor
---@field world neap.World
---@field view table a read-only facade of that world
---@field ids table<string, number> by a thread's kind and name

local monitor = {}

local THREAD = {
  name = "string",
  kind = { "enum", "main", "worker", "background", "task", "named", "joined" },
  health = { "enum", "idle", "busy", "stuck", "gone" },
  state = "string",
  queue = "u32",
  jobs = "f64",
  seconds = "f64",
  load = "f64",
}

local function refuse(what) errors.fail("the monitor is read-only, so it has no %s; use each, get or count", what) end

local function read_only(world)
  local view = {}
  for _, name in ipairs { "get", "has", "alive", "count" } do
    view[name] = function(_, ...) return world[name](world, ...) end
  end
  function view.each(_, query, body)
    if type(query) == "table" and query.write then refuse "write" end
    return world:each(query, body)
  end
  return setmetatable(view, { __index = function(_, key) refuse(errors.show(key)) end })
end

local function new()
  local world = create { threads = 1 }
  world:component("Thread", THREAD)
  return { world = world, view = read_only(world), ids = {} }
end

local function fields_of(report)
  local fields = {}
  for name, kind in pairs(THREAD) do
    fields[name] = (kind == "u32" or kind == "f64") and tonumber(report[name]) or text(report[name])
  end
  return fields
end

---Brings the monitor up to date. A thread keeps its entity from one call to the next.
---@param state neap.State
---@return table
function monitor.refresh(state)
  state.monitor = state.monitor or new()
  local world, before, ids = state.monitor.world, state.monitor.ids, {}
  local reports = ffi.new "const neap_thread_report *[1]"
  errors.check(state, C.neap_world_threads(state.handle, reports))
  local report = reports[0]
  while report.name ~= nil do
    local fields = fields_of(report)
    local key = fields.kind .. " " .. fields.name
    ids[key] = before[key] or world:spawn { Thread = true }
    world:set(ids[key], "Thread", fields)
    report = report + 1
  end
  for _, key in ipairs(tables.sorted_keys(before)) do
    if not ids[key] then world:despawn(before[key]) end
  end
  state.monitor.ids = ids
  return state.monitor.view
end

return monitor
