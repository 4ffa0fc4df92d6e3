-- Where a run ends, unless its script stops it: after --ticks, or at the time that --until gives.
local limit = {}

limit.DEFAULT_TICKS = 600

-- A time that is a whole number of ticks but for rounding takes no further tick.
local SLACK = 1 - 2 ^ -50

local function seconds(text)
  local value = tonumber(text)
  if value and value >= 0 and value < math.huge then return value end
  return nil, ("--until must be a number of seconds, 0 or more, not '%s'"):format(text)
end

---Adds --until to a command.
---@param command any
function limit.declare(command)
  command:option("--until", "End when the world's time reaches this."):argname("SECONDS"):convert(seconds)
end

---How many more ticks the options allow, and the option that says so. Nil if neither is given.
---@param world neap.World
---@param args table
---@return integer? ticks
---@return string? option
function limit.ticks(world, args)
  local last = args["until"] and math.min(math.ceil(args["until"] / world.dt * SLACK), 2 ^ 53)
  local left = last and math.max(last - world.tick, 0)
  if left and left <= (args.ticks or left) then return left, "--until" end
  return args.ticks, args.ticks and "--ticks"
end

return limit
