-- `neap pack enable`: adds names to a folder's mod list, unless the game would then not start.
local mod_list = require "neap.packs.mod_list"
local resolve = require "neap.packs.resolve"
local subject = require "neap.cli.pack.subject"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local enable = {}

---Resolves some names as if the folder's list had all of `listed`.
local function try(folder, listed, names)
  local resolution = resolve.new { folder }
  resolution.lists[resolution.folders[1]] = { names = {}, lines = listed, faults = {} }
  return pcall(resolve.order, resolution, names)
end

---@param args { names: string[], dir: string }
---@return integer code
function enable.run(args)
  local enabled = mod_list.read(args.dir) or { names = {}, lines = {} }
  local added, all, listed = {}, tables.shallow(enabled.names), tables.shallow(enabled.lines)
  for _, given in ipairs(args.names) do
    local name = subject.name(given)
    if not listed[name] then
      added[#added + 1], all[#all + 1], listed[name] = name, name, 0
    elseif enabled.lines[name] then
      text.say("%s is already enabled", name)
    end
  end
  if not added[1] then return 0 end
  -- A list that is broken already is no reason to refuse a pack that is not.
  local ok, packs = try(args.dir, listed, try(args.dir, enabled.lines, enabled.names) and all or added)
  if not ok then error(("%s\n%s is as it was"):format(packs, mod_list.path(args.dir)), 0) end
  mod_list.add(args.dir, added)
  for _, name in ipairs(added) do
    text.say("enabled %s", name)
  end
  return 0
end

return enable
