-- Numbers, names and tables as a terminal shows them.
local ffi = require "ffi"

local text = {}

local ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

local CHARACTERS = {
  "^[\194-\223].",
  "^\224[\160-\191].",
  "^[\225-\236\238\239]..",
  "^\237[\128-\159].",
  "^\240[\144-\191]..",
  "^[\241-\243]...",
  "^\244[\128-\143]..",
}

---Puts each byte that is not part of well-formed UTF-8 through a format.
---@param bytes string
---@param format string
---@return string
function text.as_utf8(bytes, format)
  local function escape(byte) return format:format(byte:byte()) end
  return (
    bytes:gsub("[\128-\255][\128-\191]*", function(run)
      for _, pattern in ipairs(CHARACTERS) do
        local character = run:match(pattern)
        if character then return character .. run:sub(#character + 1):gsub(".", escape) end
      end
      return (run:gsub(".", escape))
    end)
  )
end

-- The C0 and C1 controls, and the characters that turn the text's direction round.
local CONTROLS = { "%c", "\194[\128-\159]", "\226\128[\170-\174]", "\226\129[\166-\169]" }

local function escape(control)
  return ESCAPES[control] or control:gsub(".", function(byte) return ("\\x%02x"):format(byte:byte()) end)
end

---Any bytes as one line of UTF-8, with no character that a terminal would obey.
---@param name string
---@return string
function text.printable(name)
  for _, pattern in ipairs(CONTROLS) do
    name = name:gsub(pattern, escape)
  end
  return text.as_utf8(name, "\\x%02x")
end

---Writes a message to stderr, printable but for its line breaks and tabs.
---@param message string
function text.complain(message) io.stderr:write("neap: " .. message:gsub("[^\n\t]+", text.printable) .. "\n") end

---A whole number with its thousands marked.
---@param number number
---@return string
function text.grouped(number)
  local reversed = ("%.0f"):format(number):reverse():gsub("%d%d%d", "%0,")
  return (reversed:reverse():gsub("^,", ""))
end

---@param number number
---@param one string
---@param many string? by default, with an "s"
---@return string
function text.counted(number, one, many)
  return text.grouped(number) .. " " .. (number == 1 and one or many or one .. "s")
end

---@param seconds number
---@return string
function text.duration(seconds)
  if seconds >= 1 then return ("%.2f s"):format(seconds) end
  if seconds >= 1e-3 then return ("%.2f ms"):format(seconds * 1e3) end
  if seconds >= 1e-6 then return ("%.2f µs"):format(seconds * 1e6) end
  return ("%.1f ns"):format(seconds * 1e9)
end

---@param ticks number
---@param seconds number
---@return string
function text.rate(ticks, seconds)
  local rate = seconds > 0 and ticks / seconds or 0
  return (rate < 100 and ("%.3g"):format(rate) or text.grouped(rate)) .. " ticks/s"
end

local function width(cell) return #cell:gsub("[\128-\191]", "") end

---Rows as aligned lines: the first columns to the left, the others to the right.
---@param rows string[][]
---@param left number? how many keep to the left; by default 1
---@return string
function text.columns(rows, left)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do
      widths[i] = math.max(widths[i] or 0, width(cell))
    end
  end
  for number, row in ipairs(rows) do
    local cells = {}
    for i, cell in ipairs(row) do
      local padding = (" "):rep(widths[i] - width(cell))
      cells[i] = i <= (left or 1) and cell .. padding or padding .. cell
    end
    lines[number] = table.concat(cells, "  "):gsub(" +$", "") .. "\n"
  end
  return table.concat(lines)
end

---With the fewest digits that read back as the same number.
---@param number number
---@param is_f32 boolean? whether it is read back as one
---@return string
function text.number(number, is_f32)
  if number ~= number then return "nan" end
  if number % 1 == 0 and math.abs(number) < 2 ^ 53 then return ("%.0f"):format(number) end
  for digits = is_f32 and 6 or 15, 16 do
    local short = ("%." .. digits .. "g"):format(number)
    local back = tonumber(short)
    if (is_f32 and ffi.new("float[1]", back)[0] or back) == number then return short end
  end
  return ("%.17g"):format(number)
end

---Writes a line to stdout.
---@param format string
---@param ... any
function text.say(format, ...) io.stdout:write(text.printable(format:format(...)), "\n") end

return text
