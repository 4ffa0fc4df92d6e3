-- Under `profile`, tells the core where LuaJIT keeps failing to compile a system's body.
local errors = require "neap.base.errors"
local util = require "jit.util"
local C = require("neap.base.native").C

local jit_notes = {}

local attach = rawget(jit, "attach")

-- A trace often fails a few times while the loops inside it are still warming up.
local ROOT_TRIES, SIDE_TRIES = 8, 4

-- Whether a function is a script's and not Neap's. It is cached, because it is asked for each instruction that LuaJIT
-- records, and the profile charges that time to the system.
local is_scripts = setmetatable({}, {
  __mode = "k",
  __index = function(known, code)
    local info = util.funcinfo(code)
    known[code] = info.linedefined ~= nil and not errors.is_own(info.source)
    return known[code]
  end,
})

local function place(code, pc)
  local info = util.funcinfo(code, pc)
  return (info.source:match "^@(.*)" or info.loc:match "^(.*):") .. ":" .. info.currentline
end

local function reason(vmdef, number, detail)
  if type(number) ~= "number" then return tostring(number) end
  local format = vmdef.traceerr[number]
  if type(detail) == "function" then
    local info = util.funcinfo(detail)
    detail = info.ffid and vmdef.ffnames[info.ffid] or info.loc or "a C function"
  elseif format:find "bytecode" and type(detail) == "number" then
    format, detail = "NYI: bytecode %s", vmdef.bcnames:sub(detail * 6 + 1, detail * 6 + 6):gsub(" ", "")
  end
  return format:format(detail)
end

---@param state neap.State
function jit_notes.start(state)
  -- jit.vmdef has the text of LuaJIT's abort reasons. A LuaJIT that is built into a host often lacks it.
  local found, vmdef = pcall(require, "jit.vmdef")
  if not found then return end
  local weak = setmetatable({ state }, { __mode = "v" })
  local attempts, start, tries, last_code, last_pc = {}, nil, 0, nil, nil
  local function on_record(_, code, pc)
    if is_scripts[code] then
      last_code, last_pc = code, pc
    end
  end
  local function on_trace(event, _, code, pc, parent_or_error, exit_or_detail)
    local system = weak[1] and weak[1].running
    if not system or event == "flush" then return end
    if event == "start" then
      start = table.concat({ system.number, tostring(code), pc, parent_or_error or 0, exit_or_detail or 0 }, " ")
      tries, last_code = parent_or_error and SIDE_TRIES or ROOT_TRIES, nil
    elseif event == "abort" and start then
      attempts[start] = (attempts[start] or 0) + 1
      local why = reason(vmdef, parent_or_error, exit_or_detail)
      local is_normal = why:find "inner loop" or why:find "leaving loop" or why:find "blacklisted"
      if not is_normal and last_code and attempts[start] >= tries then
        C.neap_bridge_set_jit_note(weak[1].bridge, place(last_code, last_pc) .. ": " .. why)
      end
    end
  end
  attach(on_trace, "trace")
  attach(on_record, "record")
  state.stop_jit_notes = function()
    attach(on_trace)
    attach(on_record)
  end
end

return jit_notes
