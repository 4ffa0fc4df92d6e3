-- Stepping a world so that it pauses on the ticks that are recorded. `neap run` and `neap sweep`
-- both take their rows here, which is why those agree.
local csv = require "neap.base.csv"
local metrics = require "neap.access.metrics"
local states = require "neap.data.state"
local text = require "neap.base.text"

---@class neap.Sampler
---@field world neap.World
---@field every integer? nil for only the last tick
---@field record fun()
---@field recorded integer? the last tick that was recorded
---@field problem string? why no more can be recorded, which ends a step
local Sampler = {}
Sampler.__index = Sampler

local function earliest_restore(world)
  local journal = states.of(world).journal
  return journal and journal.earliest_restore and journal:earliest_restore() or math.huge
end

---Records the present tick, unless that is done, or a replay will roll it back.
function Sampler:sample()
  if self.problem or self.recorded == self.world.tick or self.world.tick > earliest_restore(self.world) then return end
  self.recorded = self.world.tick
  self.record()
end

---As world:step, recording each tick that `every` divides, the one that it starts from included.
---@param ticks integer
---@return integer ran
---@return boolean stopped
function Sampler:step(ticks)
  local world, every, total = self.world, self.every, 0
  if not every then return world:step(ticks) end
  if world.tick % every == 0 then self:sample() end
  while not self.problem do
    -- A restore moves the tick, so a count of ticks could pass one that is due.
    local gap = earliest_restore(world) < math.huge and 1 or every - world.tick % every
    local ran, stopped = world:step(math.min(ticks - total, gap))
    total = total + ran
    if world.tick % every == 0 then self:sample() end
    if stopped or total == ticks then return total, stopped end
  end
  return total, false
end

local sampler = {}

---@param world neap.World
---@param every integer?
---@param record fun()
---@return neap.Sampler
function sampler.new(world, every, record)
  return setmetatable({ world = world, every = every, record = record }, Sampler)
end

---The names of a started world's metrics, and a function that gives CSV cells: the tick, then those.
---A reload can't change the columns: a metric that it takes away leaves its cells empty.
---@param world neap.World
---@return string[] names
---@return fun(): string[] row
function sampler.columns(world)
  local first, known = states.open(world, "measure"), {}
  local names = metrics.names(first)
  for _, name in ipairs(names) do
    known[name] = true
  end
  return names,
    function()
      local state, cells = states.open(world, "measure"), { csv.cell(world.tick) }
      for _, name in ipairs(metrics.names(state)) do
        if not known[name] then
          local message = ("metric %q came after the CSV's header"):format(name)
          if state == first then error(message .. "; declare it before the first tick", 0) end
          text.complain(message .. ", so it is left out")
          known[name] = true
        end
      end
      local values = metrics.take_all(state)
      for i, name in ipairs(names) do
        cells[i + 1] = csv.cell(values[name])
      end
      return cells
    end
end

---The name of the metric that each column is of.
---@param world neap.World
---@param names string[] of the columns
---@return table<string, string>
function sampler.owners(world, names)
  local by_column, owners = states.open(world, "measure").metric_names or {}, {}
  for _, name in ipairs(names) do
    owners[name] = by_column[name] and by_column[name].name
  end
  return owners
end

return sampler
