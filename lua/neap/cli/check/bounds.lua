-- The first step of `neap check` for a world with native packs: finds a kernel that leaves the arrays it is given. See
-- engine/tools/bounds_check.h.
local text = require "neap.base.text"
local ways = require "neap.cli.check.ways"

local bounds = {}

local NAME = "with guard pages round each kernel's arrays"

---@class neap.Stray
---@field system string
---@field kernel string as "pack.kernel"
---@field array string
---@field tick integer
---@field index integer
---@field length integer
---@field is_count boolean the length is the batch's count

---@param stray neap.Stray
---@return string what
---@return string advice
local function describe(stray)
  local array, index, length = text.printable(stray.array), stray.index, stray.length
  if index >= 0 and index < length then
    local is_field = array ~= "params" and array ~= "entities"
    return ("it writes %s, which it may only read"):format(array),
      is_field and "list that as NEAP_WRITE, or don't write it" or "work on a copy"
  end
  local limit = stray.is_count and "count" or "length"
  local advice = ("keep every index from 0 to %s - 1"):format(limit)
  if stray.is_count then advice = advice .. "; other rows belong to other batches, so reach them by neap_lookup" end
  if index < 0 then return ("it reads or writes before the start of %s, at index %.0f"):format(array, index), advice end
  local format = "it reads or writes past the end of %s, at index %s + %.0f, with a %s of %.0f"
  return format:format(array, limit, index - length, limit, length), advice
end

---Runs the script with each end of the arrays guarded in turn. Many threads cut the rows into many batches.
---@param check neap.Check
---@param args { threads: integer, ticks: integer }
---@return neap.Stray?
function bounds.find(check, args)
  for _, guarded in ipairs { "end", "start" } do
    local way = { name = NAME, cause = "", threads = args.threads, jit = true, guarded = guarded }
    local stray = ways.run(check, way, { ticks = args.ticks }).stray
    if stray then return stray end
  end
end

---@param stray neap.Stray?
---@param say fun(format: string, ...)
function bounds.report(stray, say)
  say("%s: %s", NAME, stray and "OUT OF BOUNDS" or "within bounds")
  if not stray then return end
  local kernel = text.printable(stray.kernel)
  say('  tick: %.0f\n  system: "%s"', stray.tick, text.printable(stray.system))
  say('  kernel: "%s", of the pack "%s"', kernel, kernel:match "^[^.]*")
  say("  %s\n  %s", describe(stray))
end

return bounds
