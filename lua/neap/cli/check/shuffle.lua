-- `neap check --shuffle-packs`: loads the packs in other orders that their manifests allow. Where one gives another
-- result, a binary search finds two orders that differ only by a swap of neighbours, and those two packs are named.
-- They are then kept in order, and the search goes on.
--
-- Any two packs that spawn would number their entities differently, and so draw other random numbers ever after. So
-- only the first tick that differs is judged, and setups, where most packs spawn, are shuffled in a pass of their own.
local facts = require "neap.saved.facts"
local native = require "neap.base.native"
local numbering = require "neap.cli.check.numbering"
local order = require "neap.packs.order"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local ways = require "neap.cli.check.ways"

local shuffle = {}

local NAME = "with the packs in other orders"
local ORDERS, MOST_PAIRS, LISTED = 8, 10, 3

---@class neap.Shuffle
---@field check neap.Check
---@field notes neap.PackNotes
---@field usual string[]
---@field ticks integer
---@field in_setups boolean this pass shuffles the setups, and not the loading
---@field found { first: string, second: string, verdict: neap.Verdict }[]
---@field prefabs table<string, table<string, string>> those of the runs that were last saved as "first" and "second"
---@field spawners table<string, true> the packs that are kept in order among themselves

---@class neap.Verdict
---@field tick integer the first that differs
---@field problem string? the error that the second order met there
---@field differences neap.Difference[] none if only the numbering differs

local function run_way(check, packs, stretch)
  return ways.run(check, { name = NAME, cause = "", threads = 1, jit = true, packs = packs }, stretch)
end

local function run(self, names, ticks, side)
  local packs = self.in_setups and { setups = names, own_draws = true } or { loading = names, setups = self.usual }
  local outcome = run_way(self.check, packs, { ticks = ticks, save = side and self.check.folder .. "/" .. side })
  local prefabs = outcome.packs.prefabs
  local listing = tables.canonical_text(prefabs, function(path, value) return path .. "=" .. value end)
  outcome.hashes[1] = outcome.hashes[1] and outcome.hashes[1] .. native.digest(listing)
  if side then self.prefabs[side] = prefabs end
  return outcome
end

local function saved_differences(self)
  local folder, first, second = self.check.folder, self.prefabs.first, self.prefabs.second
  local differences = numbering.other_differences({ folder .. "/first", folder .. "/second" }, self.notes.references)
  local paths = tables.shallow(first)
  for path in pairs(second) do
    paths[path] = true
  end
  for _, path in ipairs(tables.sorted_keys(paths)) do
    if first[path] ~= second[path] then
      table.insert(differences, { topic = "prefab", subject = path, value = first[path], other = second[path] })
    end
  end
  return differences
end

---@param base neap.CheckOutcome what the first order gives
---@return neap.Verdict? verdict nil if the two agree
local function compare(self, first, second, base)
  local outcome = run(self, second, self.ticks)
  for at = 1, math.max(#base.hashes, #outcome.hashes, 1) do
    if base.hashes[at] ~= outcome.hashes[at] then
      local verdict = { tick = at - 1, differences = {} }
      if not (base.hashes[at] and outcome.hashes[at]) then
        verdict.problem = not outcome.hashes[at] and outcome.problem or base.problem or "only one of the two stops"
        return verdict
      end
      run(self, first, verdict.tick, "first")
      run(self, second, verdict.tick, "second")
      verdict.differences = saved_differences(self)
      return verdict
    end
  end
end

local function matters(verdict) return verdict and (verdict.problem or verdict.differences[1]) ~= nil end

---The order that some swaps of neighbours lead to, on the way from one order to another.
---@return string[] names
---@return integer swaps how many were made
---@return integer at the place of the last, and of the name after it
local function on_the_way(from, to, most)
  local names, swaps, last = tables.shallow(from), 0, 0
  for target, name in ipairs(to) do
    local at = target
    while names[at] ~= name do
      at = at + 1
    end
    for place = at - 1, target, -1 do
      if swaps == most then return names, swaps, last end
      names[place], names[place + 1], swaps, last = name, names[place], swaps + 1, place
    end
  end
  return names, swaps, last
end

---Finds a swap, on the way to a shuffled order, that makes a difference of the verdict's kind.
---@return string first
---@return string second
---@return neap.Verdict?
local function find_pair(self, shuffled, verdict)
  local low, high, at = 0, select(2, on_the_way(self.usual, shuffled, math.huge)), verdict.tick + 1
  local hash = run(self, self.usual, verdict.tick, "first").hashes[at]
  while high - low > 1 do
    local middle = math.floor((low + high) / 2)
    local own = run(self, on_the_way(self.usual, shuffled, middle), verdict.tick, "second").hashes[at]
    local is_alike = own == hash
      or own and matters(verdict) and (verdict.problem ~= nil or not saved_differences(self)[1])
    low, high = is_alike and middle or low, is_alike and high or middle
  end
  local before = on_the_way(self.usual, shuffled, low)
  local after, _, place = on_the_way(self.usual, shuffled, high)
  return before[place], before[place + 1], compare(self, before, after, run(self, before, self.ticks))
end

---The first order is the reverse of the usual one, as far as it may be. Packs of different calls never change places.
local function shuffled(self, round)
  local earlier, names, keys, spawner = tables.copy(self.notes.earlier, 2), {}, {}, nil
  for i, name in ipairs(self.usual) do
    keys[name] = round == 1 and -i or native.digest(round .. " " .. name)
    if self.spawners[name] then
      earlier[name][#earlier[name] + 1], spawner = spawner, name
    end
  end
  for _, call in ipairs(self.notes.calls) do
    local sorted = tables.shallow(call)
    table.sort(sorted, function(a, b) return keys[a] < keys[b] end)
    for _, name in ipairs(order.sort(sorted, earlier)) do
      names[#names + 1] = name
    end
  end
  return names
end

local function try_orders(self)
  local base, round, tried = run(self, self.usual, self.ticks), 1, { [table.concat(self.usual, " ")] = true }
  while round <= ORDERS and #self.found < MOST_PAIRS do
    local names = shuffled(self, round)
    local verdict = not tried[table.concat(names, " ")] and compare(self, self.usual, names, base)
    tried[table.concat(names, " ")] = true
    if verdict and (matters(verdict) or not self.in_setups) then
      local first, second, own = find_pair(self, names, verdict)
      table.insert(self.notes.earlier[second], first)
      if matters(own) then
        table.insert(self.found, { first = first, second = second, verdict = own })
      elseif own and not self.in_setups then
        self.spawners[first], self.spawners[second] = true, true
      end
    else
      round = round + 1
    end
  end
end

local function say_pair(pair, say)
  local first, second, verdict = text.printable(pair.first), text.printable(pair.second), pair.verdict
  say('  "%s" and "%s" depend on their order, which neither declares', first, second)
  say("    tick: %.0f", verdict.tick)
  if verdict.problem then say("    error: %s", text.printable(verdict.problem)) end
  for i = 1, math.min(#verdict.differences, LISTED) do
    say("    %s", facts.contrast(verdict.differences[i]))
  end
  say('    to keep today\'s order, give "%s" %s = { "%s" }', second, verdict.problem and "depends" or "after", first)
end

---@param check neap.Check
---@param ticks integer
---@param say fun(format: string, ...)
---@return boolean agrees
function shuffle.run(check, ticks, say)
  local notes = run_way(check, { setups = {} }, { ticks = 0 }).packs --[[@as neap.PackNotes]]
  local self = { check = check, notes = notes, usual = {}, found = {}, prefabs = {}, spawners = {} }
  local is_listed, can_move = {}, false
  for i, call in ipairs(notes.calls) do
    notes.calls[i] = {}
    for _, name in ipairs(call) do
      if not is_listed[name] then
        table.insert(self.usual, name)
        table.insert(notes.calls[i], name)
      end
      is_listed[name], can_move = true, can_move or call[2] ~= nil
    end
  end
  if not can_move then
    say("%s: skipped, as no two packs load together", NAME)
    return true
  end
  -- The setups go first, as the other pass keeps in order packs whose setups are still worth shuffling.
  for _, in_setups in ipairs { true, false } do
    self.in_setups, self.ticks = in_setups, in_setups and 0 or ticks
    try_orders(self)
  end
  say("%s: %s", NAME, self.found[1] and "DIFFERENT" or "the same")
  for _, pair in ipairs(self.found) do
    say_pair(pair, say)
  end
  if #self.found == MOST_PAIRS then say("  there may be more than these %d", MOST_PAIRS) end
  if next(self.spawners) then
    local names = text.printable(table.concat(tables.sorted_keys(self.spawners), ", "))
    say("  kept in order, as they only number entities or events otherwise: %s", names)
  end
  return not self.found[1]
end

return shuffle
