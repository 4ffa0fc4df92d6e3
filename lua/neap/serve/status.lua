-- What the page is told of a served world as a whole: how it stands, what it declares, and what has gone wrong.
local file_watch = require "neap.base.file_watch"
local files = require "neap.base.files"
local frames = require "neap.serve.frames"
local native = require "neap.base.native"
local params = require "neap.world.params"
local sources = require "neap.reload.sources"
local states = require "neap.data.state"
local tables = require "neap.base.tables"

local status = {}

local MOST_NOTES, LINES_AROUND, MOST_LINE_BYTES = 20, 3, 300

---A message may hold any text, even a request's, so a file that it names is shown only if the world's code is in it.
local function is_code(server, path)
  if not path:find "^%Z*%.lua$" then return false end
  local state = states.of(server.world)
  for _, declared in pairs(state.declared) do
    if declared.source and declared.source:match "^(.*):%d+$" == path then return true end
  end
  for _, script in ipairs(state.script_files) do
    if script == path then return true end
  end
  return file_watch.has(path)
end

local function excerpt_of(path, line)
  local text = files.is_file(path) and files.read(path)
  if not text then return nil end
  local lines, number = {}, 0
  for each in files.without_bom(text):gsub("[^\n]$", "%0\n"):gmatch "(.-)\r?\n" do
    number = number + 1
    if math.abs(number - line) <= LINES_AROUND then
      lines[#lines + 1] = { line = number, text = each:sub(1, MOST_LINE_BYTES) }
    end
  end
  return lines
end

---@param server neap.Server
---@param kind "load"|"tick"
---@param problem any
function status.set_problem(server, kind, problem)
  local message = sources.explain(problem)
  local before, line = message:match "^([^\n]-):(%d+):"
  -- The place may follow other words, as in `metric "a" failed at tick 3: sim.lua:7:`.
  local file = before and (files.is_file(before) and before or before:match ".*: (.*)" or before)
  server.problem = { kind = kind, message = message, file = file, line = tonumber(line) }
  server.problem.excerpt = file and is_code(server, file) and excerpt_of(file, tonumber(line)) or nil
  server.problem.ends_with_tick = kind == "tick" and server.is_torn or nil
end

---@param server neap.Server
---@param text string
function status.add_note(server, text)
  local notes = server.notes
  notes[#notes + 1] = { id = notes[1] and notes[#notes].id + 1 or 1, text = text }
  if #notes > MOST_NOTES then table.remove(notes, 1) end
end

---@param server neap.Server
---@return string
function status.script(server)
  local paths = server.is_started and server.state.script_files or {}
  return server.driver and server.driver.script or paths[2] or paths[1] or ""
end

local function describe_history(server)
  local history = server.history
  local described = { first = history:first(), last = history.last, bytes = history.bytes, budget = history.budget }
  described.snapshots, described.seeking, described.note = #history.entries, server.seeking, history.note
  return described
end

---Under on_error = "disable", a system fails with no failure of the step.
local function notice_failures(server)
  local failures = server.world:failures()
  if #failures > server.failures then status.set_problem(server, "tick", failures[#failures].message) end
  server.failures = #failures
end

---@param server neap.Server
---@return table
function status.state(server)
  if server.is_started then notice_failures(server) end
  local world = server.is_started and server.world or { tick = 0, time = 0, dt = 0, seed = 0 }
  return {
    script = status.script(server),
    version = native.core.version,
    hosted = not server.driver,
    started = server.is_started,
    tick = world.tick,
    time = world.time,
    dt = world.dt,
    seed = world.seed,
    entities = server.is_started and server.world:stats().entities or 0,
    running = server.running and server.is_started,
    stopped = server.stopped or false,
    speed = server.speed or server.is_advanced and 1 or 0,
    rate = server.meter.rate,
    within = server.within,
    change = server.change,
    outline = server.outline,
    history = server.is_started and describe_history(server)
      or { first = 0, last = 0, bytes = 0, budget = server.budget, snapshots = 0 },
    problem = server.problem,
    notes = server.notes,
  }
end

local function describe_param(state, name, asked)
  local described, value = tables.shallow(asked.options or {}), asked.value
  -- One that only a setup asks for is not asked for again by a reload.
  local ok, given = pcall(params.check, name, asked, state.given[name])
  if not asked.by_declaring and state.given[name] ~= nil and ok then value = given end
  described.name, described.type = name, tables.PLAIN[type(value)] and type(value) or "other"
  described.value = described.type == "other" and "a " .. type(value) or value
  if tables.PLAIN[type(asked.default)] then described.default = asked.default end
  return described
end

local function describe_params(state)
  local list = {}
  for name, asked in pairs(state.params) do
    if not asked.is_left_over then list[#list + 1] = describe_param(state, name, asked) end
  end
  table.sort(list, function(a, b) return state.params[a.name].number < state.params[b.name].number end)
  return list
end

local function describe_schemas(server, kind)
  local list = {}
  for i, entry in ipairs(server.is_started and server.world:components(kind) or {}) do
    list[i] = { name = entry.name, pack = entry.pack, fields = {}, size = server.state.schemas[entry.name].size }
    for at, field in ipairs(entry.fields) do
      list[i].fields[at] = { name = field.name, type = field.type }
    end
  end
  return list
end

---@param server neap.Server
---@return table
function status.outline(server)
  local outline = { params = {}, views = {}, default_view = false }
  for kind in ("component resource relation grid"):gmatch "%S+" do
    outline[kind .. "s"] = describe_schemas(server, kind)
  end
  if not server.is_started then return outline end
  outline.params, outline.views = describe_params(server.state), frames.describe(server)
  outline.default_view = not server.state.layers and outline.views[1] ~= nil
  return outline
end

return status
