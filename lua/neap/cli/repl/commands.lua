-- The prompt's commands: their names, their help, and those that change things.
local errors = require "neap.errors"
local evaluate = require "neap.cli.repl.evaluate"
local format = require "neap.cli.repl.format"
local looking = require "neap.cli.repl.looking"
local stepper = require "neap.cli.repl.stepper"
local subjects = require "neap.cli.repl.subjects"
local values = require "neap.values"
local watches = require "neap.cli.repl.watches"

---@class neap.PromptCommand
---@field name string
---@field takes string its arguments; those in brackets may be left out
---@field does string
---@field run fun(session: neap.Session, words: string)
---@field completes "components"|"subject"|"systems"|"files"|nil

local commands = {
  ---@type neap.PromptCommand[]
  list = {},
  ---@type table<string, neap.PromptCommand>
  named = {},
}

local function add(usage, does, completes, run)
  local name, takes = usage:match "^(%S+) ?(.*)"
  local command = { name = name, takes = takes, does = does, completes = completes }
  function command.run(session, words)
    if words == "" and takes:find "^[^[]" or words ~= "" and takes == "" then errors.fail("usage: %s", usage) end
    run(session, words)
  end
  commands.list[#commands.list + 1], commands.named[name] = command, command
end

local function count_of(words, what)
  return errors.whole(words == "" and 1 or tonumber(words) or words, 1, 2 ^ 53, "the number of " .. what)
end

local function unquoted(words) return words:match '^"(.*)"$' or words:match "^'(.*)'$" or words end

local function path_of(words)
  return (unquoted(words):gsub("^~/", function() return os.getenv "HOME" .. "/" end))
end

add(
  "step [N]",
  "runs N ticks, or one; or the rest of a paused tick",
  nil,
  function(session, words) stepper.ticks(session, count_of(words, "ticks")) end
)

add(
  "next [N | SYSTEM]",
  "runs one system and pauses; or N; or up to and with that one",
  "systems",
  function(session, words)
    if words == "" or tonumber(words) then return stepper.systems(session, count_of(words, "systems")) end
    stepper.through(session, unquoted(words))
  end
)

add("continue", "runs until something that is watched changes, and pauses there", nil, function(session)
  if not session.watches[1] then errors.fail "nothing is watched; use watch first, or step N" end
  stepper.go_until(session, function() return session.changes > 0 end)
end)

add(
  "list [C] [-C] [where LUA] [limit N]",
  "entities: list Life -Frozen where e.Life.seconds < 1",
  "components",
  looking.list
)
add("show ID | RESOURCE | SYSTEM", "all about one thing", "subject", looking.show)
add("components", "each component's fields, and how many have it", nil, looking.components)
add("resources", "each resource's values", nil, looking.resources)
add("systems", "the systems, in the listed order", nil, looking.systems)

local function value_of(session, field, code)
  if field and field.type == "enum" and field.numbers[code] then return code end
  if field and field.type == "enum" and code:find "^[%a_][%w_]*$" and session.globals[code] == nil then return code end
  return evaluate.value(session, code)
end

add(
  "set [ID] NAME.FIELD VALUE",
  "writes a field: set 7 Position.x 2, or set Wind.x -1",
  "subject",
  function(session, words)
    local subject, rest = subjects.read(session, words)
    local schema, field, code = subject.schema, subject.field, rest:gsub("^=%s*", "")
    if not schema or code == "" then
      return errors.fail "usage: set ID Component.field VALUE, or set Resource.field VALUE"
    end
    local value = value_of(session, field, code)
    local old = subjects.record(session, schema, subject.id)
      or errors.fail(
        'entity %.0f has no %s; add it with world:add(%.0f, "%s")',
        subject.id,
        schema.name,
        subject.id,
        schema.name
      )
    if field and subject.index then
      old[field.name][subject.index] = value
      value = old[field.name]
    end
    -- A table can't hold a nil, so that is written as what stands for it.
    if field and rawequal(value, nil) then
      if field.type ~= "entity" then values.refuse(field, value) end
      value = false
    end
    local fields = field and { [field.name] = value } or value
    if subject.id then
      session.world:set(subject.id, schema.name, fields)
    else
      session.world.res[schema.name] = fields
    end
    looking.subject(session, subject)
    watches.refresh(session)
  end
)

local function switch(on)
  return function(session, words)
    local names = {}
    for word in words:gmatch "%S+" do
      names[#names + 1] = subjects.system(session, unquoted(word)).name
    end
    for _, name in ipairs(names) do
      session.world:enable(name, on)
      format.say("%s is %s", name, on and "on" or "off")
    end
  end
end

add("enable SYSTEM...", "switches systems on", "systems", switch(true))
add("disable SYSTEM...", "switches systems off", "systems", switch(false))

add(
  "watch [ID] [NAME[.FIELD]]",
  "says what changes an entity or a resource, from now on",
  "subject",
  function(session, words)
    if words ~= "" then watches.add(session, subjects.only(session, words)) end
    local labels = {}
    for i, watch in ipairs(session.watches) do
      labels[i] = watch.label
    end
    format.say("watching %s", labels[1] and table.concat(labels, ", ") or "nothing")
  end
)

add("unwatch [ID] [NAME[.FIELD]]", "ends that watch, or all", "subject", function(session, words)
  local label = words ~= "" and watches.label(subjects.only(session, words)) or nil
  if watches.remove(session, label) == 0 and label then errors.fail("%s is not watched", label) end
  commands.named.watch.run(session, "")
end)

add("save FILE", "saves the world", "files", function(session, words)
  local path = path_of(words)
  if path:find "%.lua$" then
    errors.fail("%s looks like a script, which a save would replace; pick another name", path)
  end
  session.world:save(path)
  format.say("saved tick %.0f to %s", session.world.tick, path)
end)

add("load FILE", "puts a save in place of the world", "files", function(session, words)
  for _, line in ipairs(session.world:load(path_of(words))) do
    format.warn(line)
  end
  watches.refresh(session)
  format.say("loaded tick %.0f", session.world.tick)
end)

add("hash", "the world's hash", nil, function(session) format.say("%s", session.world:hash()) end)

add("help [COMMAND]", "this list", nil, function(_, words)
  local rows = {}
  for _, command in ipairs(commands.list) do
    if not commands.named[words] or words == command.name then
      rows[#rows + 1] = { command.name .. " " .. command.takes, command.does }
    end
  end
  format.rows(rows)
  if #rows > 1 then format.say "Anything else is Lua, with `world` in scope. Tab completes, and Ctrl-C interrupts." end
end)

add("quit", "closes the world, as Ctrl-D does", nil, function(session) session.ended = true end)

commands.named.exit = commands.named.quit

---The command that a line begins with, and what follows it. `next(t)` and `list = {}` are Lua.
---@param line string
---@return neap.PromptCommand?
---@return string
function commands.find(line)
  local name, rest = line:match "^%s*(%a+)%f[%s%z]%s*(.*)"
  if not name or rest:find "^[=(,]" then return nil, line end
  return commands.named[name], rest:match "^.*%S" or ""
end

return commands
