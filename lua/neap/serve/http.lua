-- The Lua side of engine/serve/http.h: a listening server, and the requests that it has admitted.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local files = require "neap.base.files"
local json = require "neap.base.json"
local native = require "neap.base.native"
local text = require "neap.base.text"

local http = {}

local LIBRARY = files.HOME .. "/neap_serve.so"

local REFUSAL = { __tostring = function(refusal) return refusal.message end }

---@type table<string, any>
local H

---@class neap.Request
---@field handle any nil once it has been answered
---@field method string
---@field path string after the token
---@field body string
local Request = {}
Request.__index = Request

---The query string, as a table that can only be indexed.
---@return table<string, string>
function Request:query()
  local function find(_, name) return native.text(H.neap_http_argument(self.handle, name)) end
  return setmetatable({}, { __index = find })
end

---@class neap.Reply
---@field status integer? by default 200
---@field type string
---@field text string
---@field bytes any that follow the text
---@field byte_count integer?
---@field file string? the name to save it under

---The name twice: in ASCII, and whole, as RFC 6266 has it.
local function attachment(name)
  local whole = text.printable(name):gsub("[^%w._-]", function(byte) return ("%%%02X"):format(byte:byte()) end)
  return ("attachment; filename=\"%s\"; filename*=UTF-8''%s"):format(name:gsub("[^%w._-]", "_"), whole)
end

---@param reply neap.Reply
function Request:send(reply)
  local members = { status = reply.status or 200, type = reply.type, text = reply.text, text_size = #reply.text }
  members.bytes, members.byte_count = reply.bytes, reply.byte_count
  members.disposition = reply.file and attachment(reply.file)
  H.neap_http_answer(self.handle, native.struct("neap_http_reply", members))
  self.handle = nil
end

---@param value table
---@param status integer?
function Request:send_json(value, status)
  self:send { status = status, type = "application/json", text = json.encode(value) }
end

---@class neap.Http
---@field handle any
---@field url string
local Http = {}
Http.__index = Http

---@param seconds number to wait for one
---@return neap.Request?
function Http:take(seconds)
  local handle = H.neap_http_take(self.handle, seconds)
  if handle == nil then return nil end
  local request = { handle = handle, method = ffi.string(handle.method), path = ffi.string(handle.path) }
  request.body = ffi.string(handle.body, handle.body_size)
  return setmetatable(request, Request)
end

---Requests that have not been answered are refused, and must not be used again.
function Http:close() H.neap_http_close(ffi.gc(self.handle, nil)) end

---Raises an error that a request is answered with, under this status and not 400.
---@param status integer
---@param message string
function http.refuse(status, message) error(setmetatable({ status = status, message = message }, REFUSAL), 0) end

---@param problem any that was raised, perhaps by the world's code
---@return integer
function http.status_of(problem) return rawequal(getmetatable(problem), REFUSAL) and problem.status or 400 end

---@param port integer 0 for any
---@return neap.Http
function http.open(port)
  if not files.is_file(LIBRARY) then
    errors.fail(
      "this build of Neap has no server; use one for Linux that was built with NEAP_SERVE, as the .deb is, "
        .. "and ship a game with --serve"
    )
  end
  H = H or ffi.load(LIBRARY)
  local token = native.secret() .. native.secret()
  local handle = H.neap_http_open(port, token)
  if handle == nil then errors.fail("can't listen on port %d: %s; name another, or none", port, native.cause()) end
  local url = ("http://127.0.0.1:%d/%s/"):format(H.neap_http_port(handle), token)
  return setmetatable({ handle = ffi.gc(handle --[[@as any]], H.neap_http_close), url = url }, Http)
end

return http
