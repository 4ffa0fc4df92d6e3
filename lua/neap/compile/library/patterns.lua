-- `string.find`, `match`, `gmatch` and `gsub`. A pattern is read here, into the items that patterns.h matches.
local arguments = require "neap.compile.library.arguments"
local bit = require "bit"
local errors = require "neap.base.errors"
local heap = require "neap.compile.heap"
local inline = require "neap.compile.library.inline"
local library = require "neap.compile.library"
local operations = require "neap.compile.operations"
local operators = require "neap.compile.operators"
local strings = require "neap.compile.strings"
local types = require "neap.compile.types"

local NIL, NUMBER, STRING = types.NIL, types.NUMBER, types.STRING

---@class neap.Pattern
---@field [integer] string the C of each item
---@field captures ("open"|"text"|"position")[]
---@field is_anchored boolean

-- LuaJIT's limits on captures, and on how deeply its matcher calls itself.
local MOST_CAPTURES, DEEPEST = 32, 200

-- Whether a search that starts past the end finds nothing, as in Lua 5.2, and not an empty string at the end.
local STOPS_PAST_END = not (""):find("", 2)

operations.define("double", nil, {
  string_search = "string_search(&heap, $1, $2, $3)",
  pattern_expand = "CHECKED(pattern_expand(&heap, $1, $2, $3, $4))",
  pattern_search = function(operation)
    local pattern = operation.pattern
    local items = ("static const pattern_item items[] = {%s{0}};"):format(table.concat(pattern))
    local call = ("pattern_search(&heap, $1, $2, items, %d, %s)"):format(#pattern.captures, pattern.is_anchored)
    return ("({ %s CHECKED(%s); })"):format(items, call)
  end,
})

-- ---- Reading a pattern ----

---The class of single bytes at a place, such as `.`, `%a` or `[^,]`; nil if it is cut short.
local function class_at(text, at)
  if text:sub(at, at) ~= "[" then return text:match("^%%.", at) or text:match("^[^%%]", at) end
  local last = at + (text:sub(at + 1, at + 1) == "^" and 2 or 1)
  repeat
    last = last + (text:sub(last, last) == "%" and 2 or 1)
  until last > #text or text:sub(last, last) == "]"
  return last <= #text and text:sub(at, last) or nil
end

---The bytes that Lua finds to be in a class, as the C of a set.
local function set_of(class)
  local words, pattern = { 0, 0, 0, 0, 0, 0, 0, 0 }, "^" .. class .. "()"
  for byte = 0, 255 do
    local word = bit.rshift(byte, 5) + 1
    if string.char(byte):find(pattern) then words[word] = words[word] + 2 ^ (byte % 32) end
  end
  return ("{%d, %d, %d, %d, %d, %d, %d, %d}"):format(unpack(words))
end

local function add_item(pattern, kind, a, b, class)
  pattern[#pattern + 1] = ("{'%s', %d, %d, %s}, "):format(kind, a or 0, b or 0, class and set_of(class) or "{0}")
end

local function read_bracket(pattern, text, at)
  local captures, number = pattern.captures, #pattern.captures
  if text:sub(at, at) == "(" then
    local is_position = text:sub(at + 1, at + 1) == ")"
    captures[number + 1] = is_position and "position" or "open"
    add_item(pattern, "m", number * 2 + 2)
    return at + (is_position and 2 or 1)
  end
  while number > 0 and captures[number] ~= "open" do
    number = number - 1
  end
  if number == 0 then return nil end
  captures[number] = "text"
  add_item(pattern, "m", number * 2 + 1)
  return at + 1
end

---Adds the item at a place, and gives the place after it; nil if it is malformed.
local function read_item(pattern, text, at)
  local start = text:sub(at, at + 1)
  if start:find "^[()]" then return read_bracket(pattern, text, at) end
  if start == "$" then
    add_item(pattern, "$")
    return at + 1
  elseif start == "%b" then
    add_item(pattern, "b", text:byte(at + 2, at + 3))
    return at + 3 <= #text and at + 4 or nil
  elseif start:find "^%%%d" then
    add_item(pattern, "r", tonumber(start:sub(2)) * 2)
    return pattern.captures[tonumber(start:sub(2))] == "text" and at + 2 or nil
  elseif start == "%f" then
    local class = text:sub(at + 2, at + 2) == "[" and class_at(text, at + 2)
    add_item(pattern, "f", 0, 0, class)
    return class and at + 2 + #class or nil
  end
  local class = class_at(text, at)
  if not class then return nil end
  local count = text:match("^[?*+-]", at + #class)
  if not count or count == "+" then add_item(pattern, "1", 0, 0, class) end
  if count then add_item(pattern, count == "+" and "*" or count, 0, 0, class) end
  return at + #class + (count and 1 or 0)
end

---@return neap.Pattern
local function read_pattern(checker, text, can_anchor)
  local pattern = { captures = {}, is_anchored = can_anchor and text:sub(1, 1) == "^" }
  ---@type integer?
  local at = pattern.is_anchored and 2 or 1
  while at and at <= #text do
    at = read_item(pattern, text, at)
  end
  if not at or text:find "%z" or table.concat(pattern.captures):find "open" then
    checker:refuse("the pattern %s is malformed; correct it", errors.show(text))
  end
  if #pattern.captures > MOST_CAPTURES or #pattern >= DEEPEST then
    checker:refuse("the pattern %s is too long to compile; split it", errors.show(text))
  end
  return pattern
end

---Runs `run` on each text that a pattern may have.
local function each_pattern(checker, value, run)
  return checker:by_name(strings.listed(checker, value, "pattern"), function(one) return run(types.text(one)) end)
end

-- ---- Matches ----

---The offset of a match's cells, or 0.
local function search(checker, pattern, text, at)
  heap.include(checker, "digits.h", "patterns.h")
  heap.allocate(checker)
  return strings.read(checker, { op = "pattern_search", text.data, at, pattern = pattern })
end

local function cell(checker, match, at) return checker:add { op = "heap_cell", checker:op("add", match, at) } end

local function matched(checker, text, match, number)
  return strings.slice(checker, text, cell(checker, match, number * 2), cell(checker, match, number * 2 + 1))
end

---A match's captures, or else all of it.
local function captures_of(checker, pattern, text, match)
  local values = { not pattern.captures[1] and matched(checker, text, match, 0) or nil }
  for i, kind in ipairs(pattern.captures) do
    values[i] = kind == "text" and matched(checker, text, match, i)
      or types.number(checker:op("add", cell(checker, match, i * 2), 1))
  end
  return values
end

local function if_found(checker, condition, results)
  return checker:cases(
    2,
    function() return condition end,
    function(i) return i == 1 and results() or { types.none } end
  )
end

local function find_plain(checker, text, wanted, at)
  heap.include(checker, "string_functions.h")
  local found = strings.read(checker, { op = "string_search", text.data, wanted.data, at })
  local function places()
    return {
      types.number(checker:op("add", found, 1)),
      types.number(checker:op("add", found, strings.length(checker, wanted))),
    }
  end
  return if_found(checker, checker:op("le", 0, found), places)
end

local function find_pattern(checker, text, source, at, gives_places)
  if gives_places and not source:find "[][^$*+?.(%%-]" then
    return find_plain(checker, text, checker:constant(source), at)
  end
  local pattern = read_pattern(checker, source, true)
  local match = search(checker, pattern, text, at)
  return if_found(checker, checker:op("lt", 0, match), function()
    if not gives_places then return captures_of(checker, pattern, text, match) end
    local first, last = checker:op("add", cell(checker, match, 0), 1), cell(checker, match, 1)
    local values = pattern.captures[1] and captures_of(checker, pattern, text, match) or {}
    return { types.number(first), types.number(last), unpack(values) }
  end)
end

for name, gives_places in pairs { find = true, match = false } do
  arguments.define_pure("string." .. name, string[name], function(checker, given)
    local text, wanted = arguments.string(checker, given, 1), arguments.string(checker, given, 2)
    local length = strings.length(checker, text)
    local at = strings.offset(checker, arguments.integer(checker, given, 3, 1), length)
    if not STOPS_PAST_END then at = checker:op("min", length, at) end
    local function is_pattern() return not gives_places or checker:is(given[4] or types.none, types.FALSY) end
    return checker:cases(2, is_pattern, function(case)
      if case == 2 then return find_plain(checker, text, wanted, at) end
      return each_pattern(
        checker,
        wanted,
        function(source) return find_pattern(checker, text, source, at, gives_places) end
      )
    end)
  end)
end

-- ---- gmatch and gsub ----

---For the inlined functions: from an offset, the next match's cells or 0, its start, and its end.
local function finder(checker, pattern, text)
  return function(at)
    local match = search(checker, pattern, text, at.data)
    return { types.number(match), types.number(cell(checker, match, 0)), types.number(cell(checker, match, 1)) }
  end
end

local function gmatch(find, captures)
  local at = 0
  return function()
    local match, from, to = find(at)
    if match == 0 then return end
    at = to > from and to or to + 1
    return captures(match)
  end
end

library.define("string.gmatch", function(checker, given)
  local text = arguments.string(checker, given, 1)
  return each_pattern(checker, arguments.string(checker, given, 2), function(source)
    local pattern = read_pattern(checker, source, false)
    local function captures(match) return captures_of(checker, pattern, text, match.data) end
    return inline(checker, gmatch, finder(checker, pattern, text), captures)
  end)
end)

local function gsub(length, most, find, slice, replacement, concatenate)
  local pieces, count, copied, at = {}, 0, 0, 0
  while count < most do
    local match, from, to = find(at)
    if match == 0 then break end
    pieces[count * 2 + 1], count = slice(copied, from), count + 1
    pieces[count * 2] = replacement(match) or slice(from, to)
    copied, at = to, to > from and to or to + 1
  end
  pieces[count * 2 + 1] = slice(copied, length)
  return concatenate(pieces, count * 2 + 1), count
end

---What replaces a match: a string, a number, or else nil or false to keep it.
local function replacement_of(checker, pattern, text, with, match, where)
  if not with.object then
    local operation = { op = "pattern_expand", text.data, match, #pattern.captures, strings.of(checker, with).data }
    local made = strings.make(checker, operation)
    checker:fail(checker:op("eq", made.data, 0), { where, "invalid capture index" })
    return made
  end
  local values = captures_of(checker, pattern, text, match)
  local made = with.object.type == "table" and operators.index(checker, with, values[1])
    or operators.call(checker, with, values, 1)[1]
    or types.none
  for _, alternative in ipairs(types.alternatives(types.narrow(made, types.TRUE + types.OBJECT))) do
    local problem = ("invalid replacement value (a %s)"):format(type(checker:example(alternative)))
    checker:fail(checker:is(made, alternative), { where, problem })
  end
  if not types.may(made, types.FALSY + NUMBER + STRING) then error(checker.DEAD_END) end
  return types.narrow(made, types.FALSY + NUMBER + STRING)
end

local function substitute(checker, pattern, text, with, most)
  local where = checker:where "short"
  local function slice(from, to) return { strings.slice(checker, text, from.data, to.data) } end
  local function replacement(match) return { replacement_of(checker, pattern, text, with, match.data, where) } end
  local function concatenate(list, count) return { strings.of_list(checker, list, count.data) } end
  local length = types.number(strings.length(checker, text))
  local limit = types.number(pattern.is_anchored and checker:op("min", most, 1) or most)
  return inline(checker, gsub, length, limit, finder(checker, pattern, text), slice, replacement, concatenate)
end

arguments.define_pure("string.gsub", string.gsub, function(checker, given)
  local text, wanted = arguments.string(checker, given, 1), arguments.string(checker, given, 2)
  local most = arguments.integer(checker, given, 4, math.huge)
  return checker:dispatch(given[3] or types.none, function(with)
    if with.object then checker:example(with.object) end
    arguments.fail(checker, types.may(with, NIL + types.BOOLEAN), 3, "string/function/table expected")
    return each_pattern(
      checker,
      wanted,
      function(source) return substitute(checker, read_pattern(checker, source, true), text, with, most) end
    )
  end)
end)
