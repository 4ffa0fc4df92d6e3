-- A plugin of lua-language-server, which runs there and not in Neap. Nothing calls a script's function, so the server
-- can't infer what its parameter is. This gives any first parameter called `world` the type that `neap types` wrote
-- for that file, or else neap.World.
---@diagnostic disable
-- luacheck: globals VM
local guide = require "parser.guide"
local uris = require "file-uri"
local vm = require "vm"

local function type_for(source)
  local stem = uris.decode(guide.getUri(source)):match "[^/\\]*$":gsub("%.lua$", "")
  local word = stem:gsub("[^A-Za-z0-9_]", function(byte) return ("-%02x"):format(byte:byte()) end)
  return vm.getGlobal("type", "neap." .. word .. ".World") or vm.getGlobal("type", "neap.World")
end

VM = {}

function VM.OnCompileFunctionParam(infer, func, param)
  if infer(func, param) then return true end
  local class = param[1] == "world" and func.args[1] == param and type_for(param)
  if class then vm.setNode(param, class) end
  return class and true or false
end
