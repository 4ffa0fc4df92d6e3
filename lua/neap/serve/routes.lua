-- Finds what answers a request: a file of the page, a reader of the world, or one of steering.lua.
local C = require("neap.base.native").C
local disk = require "neap.base.disk"
local entities = require "neap.serve.entities"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local frames = require "neap.serve.frames"
local http = require "neap.serve.http"
local json = require "neap.base.json"
local plan = require "neap.serve.plan"
local rewind = require "neap.serve.rewind"
local set_of = require("neap.code.dump").set_of
local sources = require "neap.reload.sources"
local status = require "neap.serve.status"
local steering = require "neap.serve.steering"

local routes = {}

-- The page's own files, and the libraries that it uses.
local OWN_FOLDER = files.absolute(files.parent(debug.getinfo(1, "S").source:sub(2)))
local FOLDERS = { OWN_FOLDER .. "/page/", files.HOME .. "/page/" }
local TYPES = { html = "text/html; charset=utf-8", js = "text/javascript; charset=utf-8", svg = "image/svg+xml" }
TYPES.css, TYPES.png = "text/css; charset=utf-8", "image/png"

-- How long a request that steers waits for that to be done, before it is told how far things have got.
local LONGEST_STEERING = 0.25

local function send_file(request)
  local path = request.path == "" and "index.html" or request.path
  local kind = TYPES[path:match "^[%w_/.-]+%.(%w+)$"]
  for _, folder in ipairs(kind and not path:find("..", 1, true) and FOLDERS or {}) do
    local text = files.read(folder .. path)
    if text then return request:send { type = kind, text = text } end
  end
  http.refuse(404, "there is no such page")
end

local function download(server, request, ending, kind, text)
  local stem = status.script(server):match "([^/]*)%.lua$" or "world"
  request:send { type = kind, text = text, file = ("%s-%.0f.%s"):format(stem, server.world.tick, ending) }
end

local function send_csv(server, _, request)
  local ticks = server.series.ticks
  local span = ticks[1] and server.history.last - ticks[1] + 1 or 0
  if #ticks < span then
    local note = "the CSV has rows for %.0f of %.0f ticks; neap run --csv writes one for each"
    status.add_note(server, note:format(#ticks, span))
  end
  download(server, request, "csv", "text/csv", server.series:csv())
end

---The contents of the file that `write` makes.
local function through_file(write)
  local path = files.make_temporary()
  local ok, problem = pcall(write, path)
  local text = ok and files.read(path)
  disk.remove(path)
  return text or error(problem, 0)
end

-- Each returns what to send as JSON, or sends a reply of its own.
---@type table<string, fun(server: neap.Server, query: table, request: neap.Request): table?>
local READERS = {
  state = status.state,
  outline = status.outline,
  frame = frames.send,
  pick = frames.pick,
  entities = entities.list,
  entity = entities.entity,
  resources = entities.resources,
  cell = entities.cell,
  blame = rewind.blame,
  plan = plan.describe,
  hash = function(server) return { tick = server.world.tick, hash = server.world:hash() } end,
  metrics = function(server, query)
    return server.series:describe(tonumber(query.era or ""), tonumber(query.since or ""), server.tick or 0)
  end,
  ["metrics.csv"] = send_csv,
  ["picture.png"] = function(server, query, request)
    download(server, request, "png", TYPES.png, through_file(function(path) frames.picture(server, query, path) end))
  end,
  ["save.neap"] = function(server, _, request)
    download(server, request, "neap", "application/octet-stream", server.world:snapshot():bytes())
  end,
}

-- What is answered while there is no world; the rest of that is refused.
local NEED_NO_WORLD = set_of "state outline metrics run pause speed dismiss restart"
local EMPTY = {
  entities = { total = 0, offset = 0, columns = {}, rows = {} },
  resources = { resources = {} },
  plan = { threads = {}, seconds = 0, spans = {}, systems = {} },
}

-- In a paused tick, these are refused; and those that steer finish the tick first.
local NEED_WHOLE_TICK = set_of "blame hash save.neap seek enable param restart"

local function dispatch(server, request)
  local name = request.path:match "^api/(.*)"
  local method = steering[name] and "POST" or "GET"
  if name and not (steering[name] or READERS[name]) then
    http.refuse(404, "there is no request " .. errors.show(name))
  end
  if request.method ~= method then http.refuse(405, "this takes " .. method) end
  if not name then return send_file(request) end
  if not (server.is_started or NEED_NO_WORLD[name]) then
    return request:send_json(EMPTY[name] or http.refuse(409, "there is no world, as the script has not loaded"))
  end
  if server.within and NEED_WHOLE_TICK[name] then
    if method == "GET" then http.refuse(409, ("tick %.0f is paused; step to finish it"):format(server.tick + 1)) end
    server.postponed = request
  elseif method == "POST" then
    steering[name](server, json.decode_object(request.body))
    table.insert(server.awaiting, { request = request, deadline = C.neap_bridge_now() + LONGEST_STEERING })
  else
    local value = READERS[name](server, request:query(), request)
    if value then request:send_json(value) end
  end
end

local function answer(server, request)
  local ok, problem = pcall(dispatch, server, request)
  if ok or not request.handle then return end
  -- The game's line that steps the world is not where the mistake is.
  local message, caller = sources.explain(problem), (errors.where() or "") .. ": "
  if message:sub(1, #caller) == caller then message = message:sub(#caller + 1) end
  request:send_json({ error = message }, http.status_of(problem))
end

---@param server neap.Server
---@param request neap.Request
function routes.handle(server, request)
  if request.path == "api/frame" and frames.is_early(server) then return table.insert(server.held, request) end
  answer(server, request)
end

---@param server neap.Server
---@param is_idle boolean the time would otherwise be slept
function routes.reply_to_held(server, is_idle)
  if is_idle or not frames.is_early(server) then answer(server, table.remove(server.held, 1)) end
end

---@param server neap.Server
---@param is_busy any with what they asked for
function routes.reply_to_awaiting(server, is_busy)
  local awaiting = server.awaiting
  while awaiting[1] and not server.is_restarting and (not is_busy or C.neap_bridge_now() > awaiting[1].deadline) do
    table.remove(awaiting, 1).request:send_json(status.state(server))
  end
end

return routes
