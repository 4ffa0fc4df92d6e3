-- world:serve. The rest of this folder is loaded only when that is called, so a shipped game may leave it out.
local errors = require "neap.base.errors"
local states = require "neap.data.state"

---@class neap.World
local World = require "neap.world.class"

---@class neap.State
---@field server neap.Server?

---@class neap.ServeOptions
---@field port integer? by default any that is free
---@field history integer? the bytes that snapshots for rewinding may take; by default 512 MiB
---@field quiet boolean? don't print the URL

local OPTIONS = { port = "number", history = "number", quiet = "boolean" }

---Shows the world in a browser until it is closed, answering between ticks. A later call answers what is waiting, for a
---game that doesn't step in every frame.
---@param options neap.ServeOptions?
---@return string url
function World:serve(options)
  local state = states.idle(self, "serve")
  options = errors.options(options, OPTIONS, "serve")
  if state.server then
    state.server:visit()
  else
    local port = errors.whole(options.port or 0, 0, 65535, "the port")
    local budget = options.history and errors.whole(options.history, 0, 2 ^ 53, "history")
    state.server = require("neap.serve.server").open(port, budget)
    state.server:attach(self)
    if not options.quiet then io.stderr:write("neap: serving at ", state.server.http.url, "\n") end
  end
  return state.server.http.url
end
