-- The runs of a sweep: every combination of the parameters' values, repeated. A value stays text
-- from the command line to the CSV, so a row names exactly what its run was given.
local grid = {}

grid.MOST_RUNS = 1000000

local MOST_DIGITS = 15

---@class neap.Axis
---@field key string
---@field values string[]
---@field stride integer how many runs in a row have each value
---@field column integer? its place in a design, whose columns all step together

---@class neap.Grid
---@field axes neap.Axis[]
---@field repeats integer
---@field seed integer of the first run
---@field seeds integer how many there are, after which they start again
---@field runs integer

---A decimal as its digits, and how many of them follow the point.
---@return { digits: string, places: integer }?
local function decimal(text)
  local mantissa, exponent = text:match "^%s*(.-)[eE]([+-]?%d+)%s*$"
  local sign, whole, fraction = (mantissa or text):match "^%s*([+-]?)(%d*)%.?(%d*)%s*$"
  if not sign or whole .. fraction == "" then return nil end
  return { digits = sign .. whole .. fraction, places = #fraction - (tonumber(exponent) or 0) }
end

local function decimal_text(units, places)
  local digits = ("%.0f"):format(math.abs(units))
  digits = ("0"):rep(places + 1 - #digits) .. digits
  local fraction = digits:sub(#digits - places + 1):gsub("0+$", "")
  return (units < 0 and "-" or "") .. digits:sub(1, #digits - places) .. (fraction ~= "" and "." .. fraction or "")
end

---Counts in whole units of the last decimal place, where adding is exact.
---@return string? problem
local function add_range(values, parts)
  local places, units = math.max(0, parts[1].places, parts[2].places, parts[3].places), {}
  for i, part in ipairs(parts) do
    units[i] = places <= 300 and tonumber(("%se%.0f"):format(part.digits, places - part.places)) or math.huge
    if math.abs(units[i]) >= 10 ^ MOST_DIGITS then return ("needs more than %d digits"):format(MOST_DIGITS) end
  end
  local from, to, step = unpack(units)
  if step == 0 then return "has a step of 0" end
  if (to - from) * step < 0 then return "steps away from its end" end
  local count = math.floor((to - from) / step) + 1
  if #values + count > grid.MOST_RUNS then return ("gives more than the limit of %d runs"):format(grid.MOST_RUNS) end
  for i = 0, count - 1 do
    values[#values + 1] = decimal_text(from + i * step, places)
  end
end

-- An argument can't hold a zero byte, so these stand for what a backslash protects.
local HIDDEN = { [","] = "\0a", [":"] = "\0b", ["\\"] = "\0c" }
local SHOWN = { a = ",", b = ":", c = "\\" }

---@return string? problem
local function add_item(values, item)
  local parts, numeric = {}, true
  for part in (item .. ":"):gmatch "([^:]*):" do
    numeric = numeric and decimal(part) ~= nil
    parts[#parts + 1] = decimal(part)
  end
  if not numeric or #parts == 1 then
    values[#values + 1] = item:gsub("%z(.)", SHOWN)
  elseif #parts ~= 3 then
    return "must be FROM:TO:STEP; write \\: for a colon in a value"
  else
    return add_range(values, parts)
  end
end

---@param args table
---@param design neap.Axis[]? its columns
---@return neap.Grid?
---@return string? problem
function grid.make(args, design)
  local repeats, seed = args["repeat"], args.seed
  local self, seen = { axes = {}, repeats = repeats, seed = seed, runs = repeats }, {}
  for i, axis in ipairs(design or {}) do
    if seen[axis.key] then return nil, ("the design has two columns for %s; delete one"):format(axis.key) end
    self.axes[i], self.runs, seen[axis.key] = axis, repeats * #axis.values, "design"
  end
  for _, assignment in ipairs(args.set) do
    local key, values = assignment.key, {}
    if seen[key] == "design" then return nil, ("--set %s is a column of the design too; leave one out"):format(key) end
    if seen[key] then return nil, ("--set %s is given twice; list its values as %s=a,b,c"):format(key, key) end
    for item in (assignment.value:gsub("\\([,:\\])", HIDDEN) .. ","):gmatch "([^,]*)," do
      local problem = add_item(values, item)
      if problem then return nil, ("--set %s: the range %s %s"):format(key, item, problem) end
    end
    self.axes[#self.axes + 1], self.runs, seen[key] = { key = key, values = values }, self.runs * #values, true
    if self.runs > grid.MOST_RUNS then break end
  end
  if self.runs > grid.MOST_RUNS then
    return nil, ("that is at least %.0f runs, over the limit of %d runs"):format(self.runs, grid.MOST_RUNS)
  end
  -- Repeats vary fastest, then the last --set, and slowest the design's rows.
  local stride = repeats
  for i = #self.axes, 1, -1 do
    local axis = self.axes[i]
    axis.stride, stride = stride, stride * (axis.column and 1 or #axis.values)
  end
  self.seeds = args.same_seeds and repeats or self.runs
  if seed > 2 ^ 53 - (self.seeds - 1) then return nil, "--seed is too high: the last run's would pass 2^53" end
  return self
end

---@param axis neap.Axis
---@param run integer from 1
---@return string
function grid.value(axis, run) return axis.values[math.floor((run - 1) / axis.stride) % #axis.values + 1] end

---A run's seed and parameters.
---@param self neap.Grid
---@param run integer from 1
---@return integer seed
---@return { key: string, value: string }[]
function grid.point(self, run)
  local assignments = {}
  for i, axis in ipairs(self.axes) do
    assignments[i] = { key = axis.key, value = grid.value(axis, run) }
  end
  return self.seed + (run - 1) % self.seeds, assignments
end

return grid
