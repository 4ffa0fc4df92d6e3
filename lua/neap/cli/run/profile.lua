-- The report of `neap run --profile`: where the time went, by system and by pack.
local patch_notes = require "neap.cli.patch_notes"
local text = require "neap.base.text"

local profile = {}

local HOT_SHARE = 0.05

local function costliest_first(a, b)
  if a.seconds ~= b.seconds then return a.seconds > b.seconds end
  return a.name < b.name
end

local function by_pack(entries)
  local packs, named = {}, {}
  for _, entry in ipairs(entries) do
    for pack, seconds in pairs(entry.billed or { [entry.pack or ""] = entry.seconds }) do
      if not named[pack] then
        named[pack] = { name = pack == "" and "(script)" or pack, seconds = 0 }
        packs[#packs + 1] = named[pack]
      end
      named[pack].seconds = named[pack].seconds + seconds
    end
  end
  return packs
end

local function tabulate(heading, items, ticks)
  local rows, total = { heading }, 0
  for _, item in ipairs(items) do
    total = total + item.seconds
  end
  table.sort(items, costliest_first)
  for _, item in ipairs(items) do
    rows[#rows + 1] = {
      text.printable(item.name),
      text.duration(item.seconds),
      ("%.1f%%"):format(total > 0 and 100 * item.seconds / total or 0),
      text.duration(item.seconds / math.max(ticks, 1)),
      item.runs and text.grouped(item.runs),
      item.rows and text.grouped(item.rows),
      item.rows and item.rows > 0 and text.duration(item.seconds / item.rows) or nil,
    }
  end
  return text.columns(rows)
end

local function jit_failures(entries)
  local lines = {}
  for _, entry in ipairs(entries) do
    if entry.not_jitted then
      local line = ('LuaJIT failed to compile part of "%s", which runs slowly: %s'):format(entry.name, entry.not_jitted)
      lines[#lines + 1] = text.printable(line) .. "\n"
    end
  end
  return table.concat(lines)
end

local function patched(entries)
  local lines = {}
  for _, entry in ipairs(entries) do
    local line = entry.patches and ('"%s" is patched by %s'):format(entry.name, patch_notes.owners(entry))
    lines[#lines + 1] = line and text.printable(line) .. "\n"
  end
  return table.concat(lines)
end

local function hot_lua(entries)
  local lines, total = {}, 0
  for _, entry in ipairs(entries) do
    total = total + entry.seconds
  end
  for _, entry in ipairs(entries) do
    local reason = entry.not_compiled or entry.will_compile and "the run ended before it was built"
    if reason and entry.seconds > total * HOT_SHARE then
      local line = '"%s" takes %.0f%% of the time and is not compiled: %s'
      lines[#lines + 1] = text.printable(line:format(entry.name, 100 * entry.seconds / total, reason)) .. "\n"
    end
  end
  return table.concat(lines)
end

local function threads(world)
  local rows = { { "thread", "kind", "health", "load", "time", "jobs", "queue" } }
  world:monitor():each({ read = { "Thread" } }, function(e)
    local thread = e.Thread
    rows[#rows + 1] = {
      text.printable(thread.name),
      thread.kind,
      thread.health,
      ("%.1f%%"):format(100 * thread.load),
      text.duration(thread.seconds),
      text.grouped(thread.jobs),
      text.grouped(thread.queue),
    }
  end)
  return text.columns(rows)
end

-- With one thread everything is serial, so the line is left out.
local function serial_share(stats)
  local total = stats.serial_seconds + stats.parallel_seconds
  if stats.threads == 1 or total == 0 then return "" end
  local share = stats.serial_seconds / total
  local line = "The serial share of a tick is %.1f%%, so splitting the rest gives at most %.1f times the speed.\n"
  return line:format(100 * share, 1 / share)
end

---@param world neap.World made with the option `profile`
---@param ticks integer
---@return string
function profile.report(world, ticks)
  local systems = world:plan()
  local packs, notes = by_pack(systems), patched(systems) .. hot_lua(systems) .. jit_failures(systems)
  local sync = { name = "(sync points)", seconds = world:stats().sync_seconds }
  table.insert(systems, sync)
  table.insert(packs, sync)
  return tabulate({ "system", "time", "share", "a tick", "runs", "rows", "a row" }, systems, ticks)
    .. "\n"
    .. tabulate({ "pack", "time", "share", "a tick" }, packs, ticks)
    .. "\n"
    .. threads(world)
    .. "\nTimes are summed over threads.\n"
    .. serial_share(world:stats())
    .. notes
end

return profile
