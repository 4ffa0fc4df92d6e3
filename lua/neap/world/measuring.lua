-- A world's methods for metrics, tables and pictures. None of them changes what a tick computes.
local data_tables = require "neap.access.data_tables"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local metrics = require "neap.access.metrics"
local states = require "neap.data.state"
local statistics = require "neap.access.statistics"
local tables = require "neap.base.tables"
local variables = require "neap.variables"

---@class neap.World
local World = require "neap.world.class"

---Defines a column of the CSV, or several: a statistic such as `{ mean = "Person.age" }`, or a function, which runs
---between ticks and may only read the world.
---A count or a mean costs about as much as a light kernel, and over twice that with a `where`. `by` goes through the
---rows once for each value. A quantile or a Gini coefficient of floats sorts them, in 32 bytes a row.
---@param name string
---@param measure neap.MetricSpec|fun(world: neap.World): number|string|boolean|nil
function World:metric(name, measure)
  local state = states.idle(self, "metric")
  if errors.name(name, "a metric's name") == "" then errors.fail "a metric's name can't be empty" end
  if name == "tick" then errors.fail 'a metric can\'t be called "tick": the CSV has that column already' end
  local who = "metric " .. errors.show(name)
  local metric = { name = name, bare = name, pack = state.pack, where = errors.where() }
  if type(measure) == "table" then
    metric.statistic = statistics.read(state, measure, who)
  elseif type(measure) ~= "function" then
    errors.fail('%s takes a function or a statistic, as in { mean = "Person.age" }, not %s', who, errors.show(measure))
  end
  metric = metrics.add(state, metric)
  if not metric.statistic then metric.measure = variables.adopt(state, who, measure --[[@as function]], true) end
end

---The present value of every metric, by the name of its column.
---@return table<string, number|string|boolean>
function World:measure() return metrics.take_all(states.outside(self, "measure")) end

---Defines what `--table NAME=FILE` writes: a row for each entity, cell or link, with a column for each field.
---@param name string
---@param fields neap.TableSpec
function World:table(name, fields)
  local state = states.idle(self, "table")
  errors.name(name, "a table's name")
  if not name:find "^[^=]+$" then errors.fail "a table's name can't be empty or have a =, as --table must give it" end
  if state.pack then name = state.pack .. "/" .. name end
  local who, all = "table " .. errors.show(name), state.data_tables or {}
  if all[name] then errors.fail("%s is already declared, at %s", who, all[name].where or "?") end
  local declared = data_tables.read(state, fields, who)
  for _, source in ipairs(declared.sources) do
    source.call = variables.adopt(state, ("%s of %s"):format(source.name, who), source.call, true)
  end
  state.data_tables, all[name], declared.pack = all, declared, state.pack
end

---Defines a layer of the picture, over those before it.
---@param spec neap.ViewSpec
function World:view(spec)
  local state = states.idle(self, "view")
  local label = variables.numbered(state, "view")
  spec = tables.shallow(spec)
  for key, value in pairs(type(spec) == "table" and spec or {}) do
    spec[key] = variables.adopt(state, ("%s of %s"):format(key, label), value, true)
  end
  local layer = require("neap.drawing.layers").make(state, spec)
  state.layers, layer.pack = state.layers or {}, state.pack
  state.layers[#state.layers + 1] = layer
end

---Sets what part of the world a picture shows, its size and its background.
---@param spec neap.CameraSpec
function World:camera(spec)
  local state = states.idle(self, "camera")
  state.camera = require("neap.drawing.camera").read(spec)
end

---Draws the views into a PNG file.
---@param path string
function World:picture(path)
  local state = states.outside(self, "picture")
  files.make_parent(errors.name(path, "a picture's path"))
  require("neap.drawing.scene").picture(state, path)
end
