-- `neap inspect`: shows what a save holds, or where two differ.
local C = require("neap.base.native").C
local as_saved = require "neap.world.as_saved"
local csv = require "neap.base.csv"
local data_tables = require "neap.access.data_tables"
local errors = require "neap.base.errors"
local facts = require "neap.saved.facts"
local ffi = require "ffi"
local files = require "neap.base.files"
local options = require "neap.cli.options"
local states = require "neap.data.state"
local table_rows = require "neap.cli.table_rows"
local text = require "neap.base.text"
local variables = require "neap.saved.variables"

local inspect = {}

---@param parser any
function inspect.declare(parser)
  local command = parser:command("inspect", "Show what a save holds, or where two saves differ.")
  command:argument("save", "A file that --save or world:save wrote."):convert(options.save)
  command:argument("other", "A second save, to compare with the first."):args("?"):convert(options.save)
  command
    :option("--entity", "Show this entity's values.")
    :argname("ID")
    :count("*")
    :convert(options.whole("--entity", 1, 2 ^ 53))
  command
    :option("--csv", "Print a row for each entity that has these components, or for each cell or link.")
    :argname("COMPONENT")
    :count "*"
  local limit = "The most differences of a kind that are listed, changed keys of a table, and elements of a list."
  options.add_whole(command, "--limit", limit, 1, 2 ^ 24):default "20"
  options.add_bytes(command, "--max-memory", "The most memory that a save may take. (default: the machine's)")
end

---@param args table
---@return string?
function inspect.conflict(args)
  if args.other and args.entity[1] then return "--entity shows an entity of one save; name only one" end
  if args.csv[1] and (args.other or args.entity[1]) then return "--csv goes with one save, and with no --entity" end
end

---A list's text, with a count in place of the elements past a limit.
local function shortened(value, limit)
  local depth, count, cut, is_quoted, is_escaped = 0, 1, nil, false, false
  for at, char in (value:find "^{" and value or ""):gmatch "()(.)" do
    if is_quoted or char == '"' then
      is_quoted, is_escaped = not is_quoted or is_escaped or char ~= '"', char == "\\" and not is_escaped
    elseif char == "{" or char == "}" then
      depth = depth + (char == "{" and 1 or -1)
    elseif char == "," and depth == 1 then
      count, cut = count + 1, count == limit and at or cut
    end
  end
  return cut and ("%s and %d more }"):format(value:sub(1, cut), count - limit) or value
end

local function show(save, list, limit)
  for _, fact in ipairs(list) do
    local value = facts.value(save, fact) or ""
    print(facts.label(fact) .. ": " .. text.printable(limit and not fact.handle and shortened(value, limit) or value))
  end
end

local function show_save(args)
  local save = facts.open(args.save, false, args.max_memory)
  for _, id in ipairs(args.entity) do
    local list = facts.of_entity(save, id)
    if not list[1] then error(("'%s' has no entity %.0f"):format(args.save, id), 0) end
    show(save, list)
  end
  if args.entity[1] then return 0 end
  for topic in ("world component resource grid relation event system task"):gmatch "%S+" do
    local list = {}
    for _, fact in ipairs(save.facts) do
      if fact.topic == topic then list[#list + 1] = fact end
    end
    show(save, list, topic == "resource" and args.limit)
  end
  show(save, variables.list(save.image, args.limit))
  for _, note in ipairs(save.image.notes) do
    print(text.printable(note))
  end
  return 0
end

local function show_differences(args)
  local most, shown = { entities = args.limit, variables = args.limit }, {}
  local differences, entities, unlisted = facts.differences({ args.save, args.other }, most, args.max_memory)
  for _, difference in ipairs(differences) do
    local topic = difference.topic
    shown[topic] = (shown[topic] or 0) + 1
    if topic == "entity" or topic == "world" or shown[topic] <= args.limit then
      print(facts.contrast(difference))
    else
      unlisted = unlisted + 1
    end
  end
  if entities > args.limit then print("and " .. text.counted(entities - args.limit, "more entity", "more entities")) end
  if unlisted > 0 then print("and " .. text.counted(unlisted, "other difference")) end
  if differences[1] then return 1 end
  print "the saves hold the same state"
  return 0
end

local function show_table(args)
  local _, state = as_saved.open(args.max_memory, function(blank)
    local is_loaded = C.neap_bridge_dump_save(blank.bridge, args.save, false, ffi.new "size_t[1]") ~= nil
    return not is_loaded and states.core_error(blank) or nil
  end)
  local paths, known = {}, {}
  for name, schema in pairs(state.schemas) do
    known[name] = schema.kind == "component" or schema.kind == "grid" or schema.kind == "relation" or nil
  end
  for path in (table.concat(args.csv, ",") .. ","):gmatch "%s*(.-)%s*," do
    local name = path:match "^[^.]*"
    if not known[name] then
      local format = "--csv prints a component, grid or relation, and '%s' has no values of %s%s"
      error(format:format(args.save, errors.show(name), errors.suggest(name, known)), 0)
    end
    paths[#paths + 1] = path
  end
  local declared = data_tables.read(state, paths, "--csv")
  local names, left_out = table_rows.names(state, declared)
  if left_out[1] then text.complain("objects are left out; --entity shows " .. table.concat(left_out, ", ")) end
  local function put(lines) files.put("to stdout", io.stdout, table.concat(lines)) end
  put { csv.line(names) }
  table_rows.writer(names)(state, declared, "", put)
  return 0
end

---@param args table
---@return integer code
function inspect.run(args) return (args.csv[1] and show_table or args.other and show_differences or show_save)(args) end

return inspect
