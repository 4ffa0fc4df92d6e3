-- `neap pack disable`: takes names off a folder's mod list.
local errors = require "neap.base.errors"
local mod_list = require "neap.packs.mod_list"
local resolve = require "neap.packs.resolve"
local search = require "neap.packs.search"
local subject = require "neap.cli.pack.subject"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local disable = {}

local function say_still_needed(folder, names)
  local resolution = resolve.new { folder }
  pcall(resolve.order, resolution, (mod_list.read(folder) or { names = {} }).names)
  for _, pack in ipairs(resolution.packs) do
    for _, dependency in ipairs(pack.depends) do
      if names[dependency.name] and not dependency.optional then
        text.say("%s is still loaded, as %s depends on it", dependency.name, pack.name)
      end
    end
  end
end

---@param args { names: string[], dir: string }
---@return integer code
function disable.run(args)
  local listed, names, is_changed = (mod_list.read(args.dir) or { lines = {} }).lines, {}, false
  for _, given in ipairs(args.names) do
    local name = subject.name(given)
    if not (listed[name] or search.by_name(name, { args.dir })) then
      error(('%s has no "%s"%s'):format(mod_list.path(args.dir), name, errors.suggest(name, listed)), 0)
    end
    names[name], is_changed = true, is_changed or listed[name] ~= nil
  end
  if is_changed then mod_list.remove(args.dir, names) end
  for _, name in ipairs(tables.sorted_keys(names)) do
    text.say(listed[name] and "disabled %s" or "%s is not on the list", name)
  end
  say_still_needed(args.dir, names)
  return 0
end

return disable
