-- Works out each `^` between constants in a source text, with Neap's pow. LuaJIT's parser would otherwise do so with
-- the C library's, whose last bit differs between machines, and leave no instruction to rewrite.
local adopt = require "neap.code.adopt"
local arithmetic = require "neap.code.arithmetic"
local errors = require "neap.base.errors"

local powers = {}

local OPERATORS = { ["+"] = true, ["-"] = true, ["*"] = true, ["/"] = true, ["%"] = true }

-- The words after which a bracket opens an expression, and not the arguments of a call.
local KEYWORDS = {}
for word in ("and do else elseif if in not or repeat return then until while"):gmatch "%S+" do
  KEYWORDS[word] = true
end

local function long_end(text, at)
  local level = text:match("^%[(=*)%[", at)
  return level and (select(2, text:find("]" .. level .. "]", at, true)) or #text)
end

local function string_end(text, at)
  local stops = "[\\" .. text:sub(at, at) .. "]"
  local stop = text:find(stops, at + 1)
  while stop and text:sub(stop, stop) == "\\" do
    stop = text:find(stops, stop + 2)
  end
  return stop or #text
end

local function number_end(text, at)
  local last, exponent = select(2, text:find("^[%w_.]+", at)), text:find("^0[xX]", at) and "^[pP][+-]" or "^[eE][+-]"
  return text:find(exponent, last) and select(2, text:find("^[%w_.]*", last + 2)) or last
end

---The kind of the token at a place, or nil for a comment, and where it ends. An operator is its own kind.
local function token_at(text, at)
  if text:find("^%-%-", at) then return nil, long_end(text, at + 2) or text:find("[\r\n]", at) or #text end
  if text:find("^[\"']", at) then return "value", string_end(text, at) end
  if text:find("^%.?%d", at) then return "number", number_end(text, at) end
  local word, long = text:match("^[%a_\128-\255][%w_\128-\255]*", at), long_end(text, at)
  if word then return KEYWORDS[word] and "keyword" or "value", at + #word - 1 end
  if long then return "value", long end
  local symbol = text:match("^%.+", at) or text:sub(at, at)
  return symbol, at + #symbol - 1
end

---@return string[] kinds
---@return string[] texts
---@return string[] gaps the space and comments before each token, and after the last
local function scan(text)
  -- Lua skips a BOM, and then a line that starts with #.
  local start = text:match "^\239\187\191()" or 1
  local kinds, texts, gaps, from, at = {}, {}, {}, 1, text:find("%S", text:match("^#[^\r\n]*()", start) or start)
  while at do
    local kind, last = token_at(text, at)
    if kind then
      local i = #kinds + 1
      kinds[i], texts[i], gaps[i], from = kind, text:sub(at, last), text:sub(from, at - 1), last + 1
    end
    at = text:find("%S", last + 1)
  end
  gaps[#kinds + 1] = text:sub(from)
  return kinds, texts, gaps
end

---The far end of a number, or of brackets round only numbers and operators, that has its near end at `at`.
local function constant_end(kinds, at, step)
  local depth = 0
  repeat
    local kind = kinds[at]
    depth = depth + (kind == "(" and step or kind == ")" and -step or 0)
    local is_inner = depth > 0 and (OPERATORS[kind] or kind == "^")
    if depth < 0 or not (is_inner or kind == "number" or kind == "(" or kind == ")") then return nil end
    at = at + step
  until depth == 0
  return at - step
end

---As world code, since on ARM other code has no -0.
local function value_of(texts, first, last)
  local chunk = load("return " .. table.concat(texts, " ", first, last), errors.GENERATED, "t", {})
  local ok, value = pcall(function() return adopt.chunk(assert(chunk))() end)
  return ok and type(value) == "number" and value or nil
end

local ENDS_CALLEE = { value = true, [")"] = true, ["]"] = true, ["}"] = true }

---The first and last tokens of the power whose `^` is at `at`, if both its operands are constants.
local function constant_power(kinds, at)
  local exponent = at + 1
  while kinds[exponent] == "-" do
    exponent = exponent + 1
  end
  local first, last = constant_end(kinds, at - 1, -1), constant_end(kinds, exponent, 1)
  if not (first and last) or kinds[last + 1] == "^" or ENDS_CALLEE[kinds[first - 1]] and kinds[first] == "(" then
    return nil
  end
  return first, last
end

---With no brackets, which would make a call of a next statement that starts with one.
local function literal(value)
  if value ~= value then return "(0/0)" end
  return math.abs(value) == math.huge and (value < 0 and " -1e999 " or " 1e999 ") or (" %a "):format(value)
end

---Folds the powers in the tokens from `from` to `to`, last first, as `^` binds to the right. A power's tokens become
---one number, spelt by the first of them, and their gaps stay, so that no line moves.
local function fold_range(kinds, texts, from, to, depth)
  for at = to, from, -1 do
    local first, last
    if kinds[at] == "^" then
      first, last = constant_power(kinds, at)
    end
    -- The parser refuses brackets that are nested deeper.
    if first and last and depth < 200 then
      fold_range(kinds, texts, first, at - 1, depth + 1)
      local value = arithmetic.power(value_of(texts, first, at - 1), value_of(texts, at + 1, last))
      -- Otherwise each power round this one would try it again, and the work would double at each level.
      if not value then kinds[at] = "left" end
      for i = first, value and last or 0 do
        kinds[i], texts[i] = i == first and "(" or i == last and ")" or "number", i == first and literal(value) or ""
      end
    end
  end
end

---@param text string Lua source, or bytecode, which comes back as it is
---@return string
function powers.fold(text)
  if not text:find("^", 1, true) or text:find "^\27" then return text end
  local kinds, texts, gaps = scan(text)
  fold_range(kinds, texts, 1, #kinds, 0)
  for i = 1, #kinds do
    gaps[i] = gaps[i] .. texts[i]
  end
  return table.concat(gaps)
end

---As `load`, with the powers of a string folded.
---@param source any
---@param name string?
---@param mode any
---@return function? chunk
---@return string? problem
function powers.load(source, name, mode)
  if type(source) ~= "string" then return load(source, name, mode) end
  return load(powers.fold(source), name or source, mode)
end

return powers
