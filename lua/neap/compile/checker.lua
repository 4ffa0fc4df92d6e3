-- The state of one pass over a body, its branches, and refusing to compile it. failures.lua has the other way to
-- object, which is to make the kernel fail as Lua would.
--
-- Both end the present path by raising a table, which `attempt` catches. After a refusal the pass goes on with unknown
-- values, so that it finds the other obstacles too.
local Program = require "neap.compile.program"
local errors = require "neap.base.errors"
local slices = require "neap.compile.slices"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local unrolling = require "neap.compile.unrolling"

---One call of a function. Calls are inlined, so a function has a frame for each.
---@class neap.Frame
---@field callee neap.Object
---@field prototype neap.Prototype
---@field caller neap.Frame? as Lua's stack has it, which a tail call leaves out
---@field outer neap.Frame? the frame that it is inlined in
---@field path string the calls that lead here
---@field depth integer
---@field pc integer
---@field slots table<integer, neap.Value>? nil where no path leads
---@field varargs neap.Results
---@field arriving table<integer, neap.Edge[]>
---@field headers table<integer, table>
---@field returns neap.Edge[]
---@field wanted integer? how many results the caller takes; nil for all
---@field spread neap.Results those of the last call that gave all its results
---@field spreads table<integer, neap.Results> the same for each `return` that LuaJIT has moved to the function's end
---@field hides_caller boolean? what it calls is called through the runtime, as the body of a ctx:each is
---@field leaving boolean? it is making a tail call
---@field counts table<any, integer> what the present instruction has made or called so far
---@field lent table[]? see closures.lua
---@field unrolled neap.Unrolled? the innermost of its loops that are being unrolled

---@alias neap.Message (string|neap.Operand|neap.Value)[] texts, numbers, and strings that only the kernel knows

---@class neap.Checker: neap.Program
---@field system neap.System
---@field state neap.State
---@field frame neap.Frame
---@field root_path string the outermost frame's `path`
---@field memory neap.Memory
---@field captured table<any, neap.Value>
---@field plan neap.ImagePlan
---@field obstacles string[] why the body can't be compiled
---@field warnings string[] what is surely a mistake, though it runs
---@field widened boolean? a guess has proved wrong, so there must be another pass
---@field steps integer
---@field enums table<table, neap.Field> by the `strings` of a value that was read from one
---@field joined table<string, true> the constant strings that `..` has made
---@field caught neap.Edge[]? the failures so far within the innermost `pcall`, if there is one
---@field choices integer how many names are being tried in turn here: see by_name
---@field catch_place string? the outermost open ctx:each, which catches errors and raises them again
---@field followed table<string, true> the components whose writes a live index must hear of
---@field [string] any what one module keeps for a pass
local Checker = setmetatable({}, Program)
Checker.__index = Checker

---Numbers to give `quote` in place of those that only the kernel will know. The first is larger.
Checker.BLANKS = { 987654321.25, 123456789.25 }

---Raised where no row gets any further.
Checker.DEAD_END = {}

---Raised to end a pass at once.
Checker.GIVE_UP = {}

local MOST_NAMES, MOST_JOINS, MOST_STEPS, MOST_RECORDS = 4096, 3, 50000, 4096

---The one object for a key, so that values which hold it can be told to be the same.
---@param key any
---@param object table used if there is none yet
---@return any
function Checker:unique(key, object)
  self.memory.objects[key] = self.memory.objects[key] or object
  return self.memory.objects[key]
end

---A name for something that the present instruction makes, which is the same in each pass.
---@param what string
---@return string
function Checker:site(what)
  local frame = self.frame
  frame.counts[what] = (frame.counts[what] or 0) + 1
  return ("%s%d%s %s %d/"):format(frame.path, frame.pc, unrolling.turns(frame), what, frame.counts[what])
end

---A guess that allows a value too. A string that keeps being joined to, as by `s = s .. "x"`, is soon taken for any.
---@param guess neap.Value
---@param value neap.Value
---@return neap.Value
function Checker:widen(guess, value)
  local wide, grows = types.union(guess, value), false
  if wide.unknown then return wide end
  for source in pairs(value.strings or {}) do
    grows = grows or self.joined[source] and not (guess.strings or {})[source]
  end
  if grows and guess.joins == MOST_JOINS then return types.union(wide, types.string(types.COMPUTED, 0)) end
  wide.joins = (guess.joins or 0) + (grows and 1 or 0)
  return wide
end

-- ---- Refusing ----

---What stands for a file's name in a kernel's failure: byte 1 and its number. The names go in as data, so that the C,
---and with it a baked library, is the same wherever the script lies. See `fail_with_text` in prelude.h.
local function file_marker(checker, prototype, name)
  local files, key = checker.files, name .. " " .. prototype.file
  if not files[key] then
    files[#files + 1], files[key] = prototype[name], "\1" .. #files
  end
  return files[key]
end

---Lua's library has no lines, so Neap gives its errors the caller's, unless `pcall` catches them first.
---@param checker neap.Checker? if the position is for the kernel, and not for an obstacle or a warning
local function position(frame, name, checker)
  local prototype, is_caught = frame.prototype, checker and checker.caught
  if prototype.is_library then
    return is_caught and name == "short" and "" or position(frame.caller or frame.outer, "file", checker)
  end
  local file = checker and not is_caught and file_marker(checker, prototype, name) or prototype[name]
  local instruction = prototype.code[frame.pc]
  return ("%s:%d: "):format(file, instruction and instruction.line or prototype.line)
end

---The start of a message that a library function raises here.
---@param name "file"|"short" how the file is named: Neap's errors use the first, and Lua's the second
---@return string
function Checker:where(name)
  local frame = self.frame
  return position(frame.leaving and frame.caller or frame, name, self)
end

---The same for an error of one of Lua's own instructions.
---@return string
function Checker:instruction_place() return position(self.frame, "short", self) end

local function note(list, text)
  if list[text] then return end
  list[#list + 1], list[text] = text, true
end

---@param format string
---@param ... any
function Checker:refuse(format, ...)
  note(self.obstacles, position(self.frame, "file") .. format:format(...))
  error(types.unknown)
end

---@param format string
---@param ... any
function Checker:warn(format, ...) note(self.warnings, position(self.frame, "file") .. format:format(...)) end

---Refuses, and looks for no more obstacles.
---@param format string
---@param ... any
function Checker:give_up(format, ...)
  self:attempt(self.refuse, self, format, ...)
  error(Checker.GIVE_UP)
end

---Counts a step of the pass, such as an instruction, and gives up if there have been too many.
function Checker:spend()
  self.steps = self.steps + 1
  if self.steps > MOST_STEPS or #self.record_order > MOST_RECORDS then
    local text = "with the functions that it calls, the body has over %d instructions or %d tables; split the system"
    self:give_up(text, MOST_STEPS, MOST_RECORDS)
  end
  slices.pause()
end

---Calls a function that may refuse, or come to a dead end.
---@param body function
---@param ... any
---@return "done"|"refused"|"dead" outcome
---@return any result
function Checker:attempt(body, ...)
  local frame, choices = self.frame, self.choices
  local ok, result = pcall(body, ...)
  if ok then return "done", result end
  if result ~= types.unknown and result ~= Checker.DEAD_END then error(result, 0) end
  self.frame, self.choices = frame, choices
  if result == Checker.DEAD_END then return "dead" end
  if not self.obstacles[1] and not self.widened then
    note(self.obstacles, position(frame, "file") .. "Neap's compiler lost track of a value here")
  end
  return "refused"
end

---Ends the present path as an `attempt` has, unless that was done.
---@param outcome string
function Checker.pass_on(outcome)
  if outcome ~= "done" then error(outcome == "dead" and Checker.DEAD_END or types.unknown) end
end

---What one of the Lua runtime's own checks says, so that a kernel's errors can't drift from them.
---@param raise function which fails for these arguments
---@param ... any
---@return string
function Checker.quote(raise, ...)
  local _, message = pcall(raise, ...)
  local where = errors.where()
  return where and message:sub(#where + 3) or message
end

---For a wrong name, which one of the runtime's checks raises for. That is a refusal, unless the name is only one that a
---value may have: the kernel then fails as Lua does, if it comes to that.
---@param raise function
---@param ... any
function Checker:reject(raise, ...)
  if self.choices == 0 then self:refuse("%s", Checker.quote(raise, ...)) end
  self:fail_with(true, Checker.quote(raise, ...))
end

---Applies one of access/rules.lua to the system, and rejects what the rule raises for.
---@param rule function
---@param ... any the rule's arguments after the system
---@return any grant
function Checker:allow(rule, ...)
  local system = self.system
  if self.choices == 0 then system = setmetatable({ who = "it", is_terse = true }, { __index = system }) end
  local ok, grant = pcall(rule, system, ...)
  if not ok then self:reject(rule, system, ...) end
  return grant
end

-- ---- Taking one of several ways ----

---Compiles `run(i)` for each case from 1 to `count`, to be run if `test(i)` is the first that holds. The last is run
---with no test.
---@param count integer
---@param test fun(i: integer): neap.Operand
---@param run fun(i: integer): neap.Results?
---@return neap.Results
function Checker:cases(count, test, run)
  local frame, exits, refused = self.frame, {}, false
  local slots = frame.slots --[[@as table]]
  for i = 1, count do
    local condition = i == count or test(i)
    if condition == true and not exits[1] and not refused then return run(i) or {} end
    if condition then
      if i > 2 then self:spend() end
      local skip = condition ~= true and self:leave(self:negate(condition), {})
      -- What one case learns of the frame's values doesn't hold for the others.
      frame.slots = tables.shallow(slots)
      local outcome, results = self:attempt(run, i)
      frame.slots, refused = slots, refused or outcome == "refused"
      if outcome == "done" then exits[#exits + 1] = self:leave(true, results or {}) end
      if not skip then break end
      self:meet { skip }
    end
  end
  if refused or not exits[1] then error(refused and types.unknown or Checker.DEAD_END) end
  return self:meet_results(exits)
end

---Runs the code of one function or the other, and gives its value.
---@param condition neap.Operand
---@param yes fun(): neap.Value?
---@param no fun(): neap.Value?
---@return neap.Value
function Checker:branch(condition, yes, no)
  return self:cases(2, function() return condition end, function(i) return { (i == 1 and yes or no)() } end)[1]
end

---Runs `run` on the value as each of its alternatives.
---@param value neap.Value
---@param run fun(value: neap.Value): neap.Results?
---@return neap.Results
function Checker:dispatch(value, run)
  if value.unknown then error(types.unknown) end
  local all = types.alternatives(value)
  return self:cases(
    #all,
    function(i) return self:is(value, all[i]) end,
    function(i) return run(types.as(value, all[i])) end
  )
end

---The strings that a value may be, in the order of their ids; nil if it may be any. Strings from captured data count as
---those that are there now, and those in `also`. The kernel then runs only while that holds.
---@param value neap.Value
---@param also string[]?
---@return string[]?
function Checker:strings(value, also)
  if value.unknown then error(types.unknown) end
  local found, count = {}, 0
  for source in pairs(value.strings or {}) do
    if source == types.COMPUTED then return nil end
    for text in pairs(type(source) == "table" and source.strings or { [source] = true }) do
      count = count + (type(source) == "table" and 1 or 0)
      found[text] = true
    end
  end
  if count > MOST_NAMES then return nil end
  for source in pairs(value.strings or {}) do
    if type(source) == "table" then
      local allowed = tables.shallow(source.strings)
      for _, text in ipairs(also or {}) do
        allowed[text], found[text] = true, true
      end
      self.plan.pins[source] = self.plan.pins[source] or {}
      table.insert(self.plan.pins[source], allowed)
    end
  end
  local list = tables.sorted_keys(found)
  for _, text in ipairs(list) do
    slices.pause()
    self:id(text)
  end
  table.sort(list, function(a, b) return self.ids[a] < self.ids[b] end)
  return list
end

---Runs `run` on a string as each text that it may be. Anything else is passed on as it is.
---@param value neap.Value
---@param run fun(value: neap.Value): neap.Results?
---@return neap.Results
function Checker:by_name(value, run)
  if types.text(value) or not types.may(value, types.STRING) then return run(value) or {} end
  if value.kinds ~= types.STRING then
    return self:dispatch(value, function(one) return self:by_name(one, run) end)
  end
  local names = self:strings(value)
  if value.strings[types.COMPUTED] then
    self:refuse "a name here is a string from a field, or one made as the body runs; choose it from an enum or a table"
  elseif not names or #names > MOST_NAMES then
    self:refuse("a name here is one of over %d strings; choose it from a smaller table", MOST_NAMES)
  end
  ---@cast names string[]
  local choices = self.choices
  self.choices = choices + 1
  local results = self:cases(
    #names,
    function(i) return self:op("eq", value.data, self:id(names[i])) end,
    function(i) return run(self:constant(names[i])) end
  )
  self.choices = choices
  return results
end

---The text of a name, where `by_name` has made it one.
---@param value neap.Value?
---@param what string
---@return string
function Checker:name(value, what)
  if value and value.unknown then error(types.unknown) end
  return types.text(value) or self:refuse("%s may not be a string here; test it first", what) --[[@as string]]
end

-- ---- Slots ----

---@param slot integer
---@return neap.Value
function Checker:get(slot) return self:current(self.frame.slots[slot] or types.unknown) end

---A value that has been held, as it is now: see replacing.lua.
---@param value neap.Value
---@return neap.Value
function Checker:current(value) return value.origin and value.origin.resolve(self, value.origin) or value end

---Has each slot that holds a value hold a narrower form of it.
---@param slots table<integer, neap.Value>
---@param value neap.Value
---@param narrowed neap.Value
function Checker.refine(slots, value, narrowed)
  for at, held in pairs(slots) do
    if held == value then slots[at] = narrowed end
  end
end

---@param system neap.System
---@param memory neap.Memory
---@return neap.Checker
function Checker.new(system, memory)
  local checker = setmetatable(Program.new(), Checker) --[[@as neap.Checker]]
  checker.system, checker.state, checker.memory = system, system.state, memory
  checker.captured, checker.steps, checker.choices, checker.followed = {}, 0, 0, {}
  checker.joined, checker.enums = {}, checker:unique("enums", {})
  checker.obstacles, checker.warnings, checker.plan = {}, {}, { roots = {}, layouts = {}, pins = {} }
  checker.is_once, checker.is_single = not system.style, not system.style or system.style == "observing"
  for name, edits in pairs(system.lookups) do
    checker.edits = checker.edits or edits
    for _, part in ipairs(edits and system.state.schemas[name].parts or {}) do
      checker.followed[part.path:match "^[^.]*"] = true
    end
  end
  return checker
end

return Checker
