-- The prompt's commands: their names, their help, and those that change things.
local disk = require "neap.base.disk"
local display = require "neap.cli.repl.display"
local errors = require "neap.base.errors"
local evaluate = require "neap.cli.repl.evaluate"
local format = require "neap.inspect.format"
local records = require "neap.inspect.records"
local stepper = require "neap.cli.repl.stepper"
local subjects = require "neap.cli.repl.subjects"
local text = require "neap.base.text"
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

local function count_of(words, what)
  return errors.whole(words == "" and 1 or tonumber(words) or words, 1, 2 ^ 53, "the number of " .. what)
end

local function unquoted(words) return words:match '^"(.*)"$' or words:match "^'(.*)'$" or words end

local function path_of(words)
  return (unquoted(words):gsub("^~%f[/]", function() return disk.getenv "HOME" or disk.getenv "USERPROFILE" end))
end

local function step(session, words) stepper.ticks(session, count_of(words, "ticks")) end

local function step_systems(session, words)
  if words == "" or tonumber(words) then return stepper.systems(session, count_of(words, "systems")) end
  stepper.through(session, unquoted(words))
end

local function continue(session)
  if not session.watches[1] then errors.fail "nothing is watched; use watch first, or step N" end
  stepper.go_until(session, function() return session.changes > 0 end)
end

local function value_of(session, field, code)
  local is_bare = code:find "^[%a_][%w_]*$" and session.globals[code] == nil
  field = field and field.element or field
  if field and field.type == "enum" and (field.numbers[code] or is_bare) then return code end
  return evaluate.value(session, code)
end

local SET_USAGE = "usage: set ID Component.field VALUE, or set Resource.field VALUE"

local function set(session, words)
  if words == "" then errors.fail(SET_USAGE) end
  local subject, rest = subjects.read(session, words)
  local code = rest:gsub("^=%s*", "")
  if not subject.schema or code == "" then return errors.fail(SET_USAGE) end
  records.write(session, subject, value_of(session, subject.part or subject.field, code))
  display.subject(session, subject)
  watches.refresh(session)
end

local function switch(on)
  return function(session, words)
    local names = {}
    for word in words:gmatch "%S+" do
      names[#names + 1] = subjects.system_name(session, unquoted(word))
    end
    for _, name in ipairs(names) do
      session.world:enable(name, on)
      text.say("%s is %s", name, on and "on" or "off")
    end
  end
end

local function watch(session, words)
  if words ~= "" then watches.add(session, subjects.only(session, words)) end
  local labels = {}
  for i, each in ipairs(session.watches) do
    labels[i] = each.label
  end
  text.say("watching %s", labels[1] and table.concat(labels, ", ") or "nothing")
end

local function unwatch(session, words)
  local label = words ~= "" and watches.label(subjects.only(session, words)) or nil
  if watches.remove(session, label) == 0 and label then errors.fail("%s is not watched", label) end
  watch(session, "")
end

local function save(session, words)
  local path = path_of(words)
  if path:find "%.lua$" then errors.fail("%s looks like a script, which a save would replace", path) end
  for _, line in ipairs(session.world:save(path)) do
    text.say("%s", line)
  end
  text.say("saved tick %.0f to %s", session.world.tick, path)
end

local function load_save(session, words)
  for _, line in ipairs(session.world:load(path_of(words))) do
    format.warn(line)
  end
  watches.refresh(session)
  text.say("loaded tick %.0f", session.world.tick)
end

local function reload(session)
  for _, line in ipairs(session.world:reload(session.args.script)) do
    format.warn(line)
  end
  text.say("reloaded %s at tick %.0f", session.args.script, session.world.tick)
end

local function packs(session)
  local rows = { { "pack", "version", "description" } }
  for i, pack in ipairs(session.world:packs()) do
    rows[i + 1] = { pack.name, pack.version or "-", text.printable(pack.description or "") }
  end
  format.rows(rows)
end

local function purge(session, name)
  local report = session.world:purge(name)
  for _, line in ipairs(report) do
    text.say("%s", line)
  end
  if not report[1] then text.say('nothing is carried for a pack "%s"', name) end
  watches.refresh(session)
end

local function hash(session) text.say("%s", session.world:hash()) end

local function help(_, words)
  local rows = {}
  for _, command in ipairs(commands.list) do
    if not commands.named[words] or commands.named[words] == command then
      rows[#rows + 1] = { command.name .. " " .. command.takes, command.does }
    end
  end
  format.rows(rows)
  if #rows > 1 then text.say "Anything else is Lua, with `world` in scope. Tab completes, and Ctrl-C interrupts." end
end

local function quit(session) session.ended = true end

local function add(usage, does, run, completes)
  local name, takes = usage:match "^(%S+) ?(.*)"
  local command = { name = name, takes = takes, does = does, completes = completes }
  function command.run(session, words)
    if words == "" and takes:find "^[^[]" or words ~= "" and takes == "" then errors.fail("usage: %s", usage) end
    run(session, words)
  end
  commands.list[#commands.list + 1], commands.named[name] = command, command
end

add("step [N]", "runs N ticks, or one; or the rest of a paused tick", step)
add("next [N | SYSTEM]", "runs one system and pauses; or N; or through that one", step_systems, "systems")
add("continue", "runs until something that is watched changes", continue)
add(
  "list [C] [-C] [where LUA] [limit N]",
  "as in: list Life -Frozen where e.Life.seconds < 1",
  display.list,
  "components"
)
add("show ID | RESOURCE | GRID[X,Y] | SYSTEM", "all about one thing", display.show, "subject")
add("components", "each component's fields, and how many have it", display.components)
add("resources", "each resource's values", display.resources)
add("systems", "the systems, in the listed order", display.systems)
add("packs", "the packs, as they were loaded", packs)
add("set [ID] NAME.FIELD VALUE", "as in: set 7 Position.x 2, or set Wind.x -1", set, "subject")
add("enable SYSTEM...", "switches systems on", switch(true), "systems")
add("disable SYSTEM...", "switches systems off", switch(false), "systems")
add("watch [ID] [NAME[.FIELD]]", "says what changes an entity or a resource", watch, "subject")
add("unwatch [ID] [NAME[.FIELD]]", "ends that watch, or all", unwatch, "subject")
add("save FILE", "saves the world", save, "files")
add("load FILE", "puts a save in place of the world", load_save, "files")
add("purge PACK", "drops what an absent pack has left", purge)
add("reload", "reads the script again, and keeps the world", reload)
add("hash", "the world's hash", hash)
add("help [COMMAND]", "this list", help)
add("quit", "closes the world, as Ctrl-D does", quit)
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
