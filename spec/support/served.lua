-- A client for the server that a spec has started, over real HTTP on loopback.
local cjson = require "cjson"
local support = require "spec.support"

-- The ports have no server, and their specs no LuaSocket.
local socket = not os.getenv "NEAP_PORT" and require "socket"
local urls = socket and require "socket.url"

local served = {}

local Client = {}
Client.__index = Client

local running = {}

---Sends a request, and returns its connection.
function Client:send(method, path, body, headers)
  local connection = assert(socket.connect("127.0.0.1", self.port))
  local all = support.merge({ Host = "127.0.0.1:" .. self.port, Connection = "close" }, headers)
  all["Content-Length"] = all["Content-Length"] or body and #body
  local lines = { ("%s %s HTTP/1.1"):format(method, path:find "^/" and path or self.root .. path) }
  for name, value in pairs(all) do
    lines[#lines + 1] = value and name .. ": " .. value or nil
  end
  connection:send(table.concat(lines, "\r\n") .. "\r\n\r\n" .. (body or ""))
  return connection
end

---Returns the status, the body and the head. `self.pump` is called while it waits.
function Client:request(...)
  local connection, parts, deadline = self:send(...), {}, socket.gettime() + 30
  connection:settimeout(self.pump and 0.001 or 1)
  repeat
    assert(socket.gettime() < deadline, "the server did not answer")
    local whole, problem, part = connection:receive "*a"
    parts[#parts + 1] = whole or part
    if problem == "timeout" and self.pump then self.pump() end
  until problem ~= "timeout"
  connection:close()
  local head, body = table.concat(parts):match "^(.-)\r\n\r\n(.*)$"
  return tonumber((head or ""):match "^HTTP/1.1 (%d+)"), body, head
end

local function address(name, query)
  local parts = {}
  for key, value in pairs(query or {}) do
    parts[#parts + 1] = key .. "=" .. urls.escape(type(value) == "number" and ("%.17g"):format(value) or value)
  end
  return "api/" .. name .. "?" .. table.concat(parts, "&")
end

local function accepted(status, body, head)
  if status ~= 200 then error(("%s: %s"):format(status, cjson.decode(body).error), 3) end
  return body, head
end

---These raise "STATUS: message" for a refusal.
function Client:bytes(name, query) return accepted(self:request("GET", address(name, query))) end
function Client:get(name, query) return cjson.decode((self:bytes(name, query))) end
function Client:post(name, given)
  return cjson.decode((accepted(self:request("POST", "api/" .. name, cjson.encode(given or {})))))
end

function Client:hash() return self:get("hash").hash end

---Returns the first state that passes the test.
function Client:await(test)
  local deadline = socket.gettime() + 30
  while true do
    local state = self:get "state"
    if test(state) then return state end
    assert(socket.gettime() < deadline, "the state stays " .. cjson.encode(state))
    socket.sleep(0.005)
  end
end

function Client:step(ticks)
  local goal = self:get("state").tick + ticks
  self:post("step", { ticks = ticks })
  return self:await(function(state) return state.tick == goal or state.problem end)
end

function Client:seek(tick)
  self:post("seek", { tick = tick })
  return self:await(function(state) return not state.history.seeking end)
end

---A frame's description, with `pixel(x, y)`, the colour at a point of the world.
function Client:frame(query)
  local bytes = self:bytes("frame", query)
  local size = bytes:byte(1) + 256 * bytes:byte(2)
  local frame = cjson.decode(bytes:sub(5, 4 + size))
  local count, starts = frame.width * frame.height, {}
  local from = 6 + size + math.floor(count / 128)
  for run = 0, math.ceil(count / 16) - 1 do
    if math.floor(bytes:byte(5 + size + math.floor(run / 8)) / 2 ^ (run % 8)) % 2 == 1 then
      starts[run], from = from, from + 3 * math.min(count - 16 * run, 16)
    end
  end
  assert(#bytes == from - 1)
  function frame.pixel(x, y)
    local column = math.floor((x - frame.x) * frame.scale + frame.width / 2)
    local row = math.floor((frame.y - y) * frame.scale + frame.height / 2)
    local place = row * frame.width + column
    local at = starts[math.floor(place / 16)]
    if not at then return frame.background end
    at = at + 3 * (place % 16)
    return ("#%02x%02x%02x"):format(bytes:byte(at, at + 2))
  end
  return frame
end

---The texts of an entity's fields, by path.
function Client:fields(id)
  local texts = {}
  for _, record in ipairs(self:get("entity", { id = id }).components) do
    for _, field in ipairs(record.fields) do
      texts[record.name .. "." .. field.name] = field.text
    end
  end
  return texts
end

---Ends the process with SIGTERM, unless it is to end by itself, and returns the rest of its stdout.
function Client:stop(ends_itself)
  if not running[self] then return end
  running[self] = nil
  if not ends_itself then support.execute { "kill", self.pid } end
  local rest = self.output:read "*a"
  self.output:close()
  return rest
end

---@param pump function? for a world of this process: steps it
function served.client(url, pump)
  local port, root = url:match "^http://127%.0%.0%.1:(%d+)(/%x+/)$"
  return setmetatable({ port = assert(port, url), root = root, pump = pump }, Client)
end

---Starts the neap program, whose first line is a URL.
function served.launch(...) return served.launch_program(support.program, ...) end

function served.launch_program(program, ...)
  local log = support.folder() .. "/stderr"
  local output = assert(io.popen(("echo $$; exec %s 2>%s"):format(support.command { program, ... }, log)))
  local pid, url = output:read "*l", output:read "*l"
  local client = served.client(url or error(support.read(log)))
  client.pid, client.output, client.log, running[client] = pid, output, log, true
  return client
end

---Serves a script of this text, paused.
function served.script(text, ...)
  local path = support.folder() .. "/sim.lua"
  support.write(path, text)
  local client = served.launch("serve", path, "--paused", ...)
  client.path = path
  client:get "state"
  return client
end

---For `after_each`.
function served.cleanup()
  for client in pairs(running) do
    client:stop()
  end
  support.cleanup()
end

served.sleep = socket and socket.sleep

served.HERD = [[
return function(world)
  local pace = world:param("pace", 1, { min = 0, max = 10, step = 0.5 })
  local count = world:param("count", 20, { min = 1 })
  world:param("mood", "calm", { choices = { "calm", "wild" } })
  world:component("Position", { x = "f32", y = "f32" })
  local side = { "enum", "red", "blue" }
  world:component("Cow", { name = "string", side = side, fed = "i32", tame = "bool", pal = "entity" })
  world:resource("Wind", { x = "f64" })
  world:relation "Follows"
  local moves = 0
  world:setup(function()
    for i = 1, count do
      local id = world:spawn { Position = { x = 10 * i }, Cow = { name = "cow " .. i, side = side[2 + i % 2] } }
      if i > 1 then world:relate(id, "Follows", 1) end
    end
  end)
  world:system {
    name = "blow",
    write = { "Wind" },
    run = function(ctx) ctx.res.Wind.x, moves = ctx:random(), moves + 1 end,
  }
  world:system {
    name = "walk",
    write = { "Position" },
    each = function(e) e.Position.y = e.Position.y + pace end,
  }
  world:system {
    name = "feed",
    read = { "Cow" },
    each = function(e, ctx)
      if ctx.tick % 25 == 0 then ctx:set(e.id, "Cow", { fed = ctx.tick }) end
    end,
  }
  world:metric("height", { mean = "Position.y" })
  world:metric("wind", function() return world.res.Wind.x end)
end
]]

---HERD with some text of it replaced.
function served.herd_with(from, to) return (served.HERD:gsub(from:gsub("%p", "%%%0"), (to:gsub("%%", "%%%%")), 1)) end

---The hash that `neap run` gives after so many ticks.
function served.hash_of(path, ticks, ...)
  return (support.exits(0, "run", path, "--ticks", tostring(ticks), "--hash", "--quiet", ...):match "(%x+)\n$")
end

return served
