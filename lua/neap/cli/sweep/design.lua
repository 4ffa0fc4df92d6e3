-- The file that --design names: a param in each column, and a combination in each row.
local csv = require "neap.csv"
local files = require "neap.base.files"
local native = require "neap.base.native"
local text = require "neap.base.text"
local words = require "neap.csv.words"

local design = {}

-- The reader's advice names options that only a script can give.
local ADVICE = {
  { ", or give .*", "" },
  { "; give decimal .*", "; save the file with commas between its cells, and decimal points" },
  { "; give totals .*", "; delete that row" },
}

local function read(path, options)
  local done, rows, names, lines = pcall(csv.read, path, options)
  if done then return rows, names, lines end
  local problem = tostring(rows)
  for _, advice in ipairs(ADVICE) do
    problem = problem:gsub(advice[1], advice[2])
  end
  error(problem, 0)
end

local function refuse(path, format, ...) error(path .. format:format(...), 0) end

---A value stays as it was written, unless that is a number in a form that --set wouldn't take.
local function as_text(written, value)
  if type(value) ~= "number" or tonumber(written) == value and not written:find "%s" then return written end
  return text.number(value)
end

---@param path string
---@return neap.Axis[] axes one for each column
function design.read(path)
  -- It is read more than once: here, and by each shard.
  if not files.is_file(path) then refuse(path, ": a design must be a plain file, and no pipe; save it first") end
  local written, names, lines = read(path, { text = true })
  local axes, first = {}, names[1] or ""
  local has_spaces = #names == 1 and (written[1] and written[1][first] or ""):find "^[%d.eE+-]+%s+[%d.+-]"
  if tonumber(first:match "^%S*") or first:find "%s" and has_spaces then
    refuse(path, ": its first line must name the params, with commas between the cells of each line")
  end
  if not (written[1] and names[1]) then refuse(path, " has no rows under its header") end
  local rows = read(path)
  for column, name in ipairs(names) do
    -- NumPy's savetxt starts a header with "# ".
    local axis = { key = column == 1 and name:gsub("^#%s*", "") or name, values = {}, column = column }
    for i, row in ipairs(written) do
      if not row[name] or rows[i][name] == nil then
        refuse(path, ':%d: there is no value for "%s"; give it one, or delete the row', lines[i], name)
      end
      axis.values[i] = as_text(row[name], rows[i][name])
    end
    axes[column] = axis
  end
  return axes
end

---Gives each column the spelling of the one param whose name differs from its own only in case.
---@param axes neap.Axis[]
---@param params string[] the names that the script asks for
function design.match_case(axes, params)
  local exact, by_folded = {}, {}
  for _, name in ipairs(params) do
    local folded = words.folded(name)
    exact[name], by_folded[folded] = name, by_folded[folded] == nil and name
  end
  for _, axis in ipairs(axes) do
    axis.key = exact[axis.key] or by_folded[words.folded(axis.key)] or axis.key
  end
end

---What tells one design from another, however its file was saved.
---@param axes neap.Axis[]
---@return string
function design.digest(axes)
  local parts = {}
  for _, axis in ipairs(axes) do
    if axis.column then parts[#parts + 1] = native.digest(axis.key .. "\0" .. table.concat(axis.values, "\0")) end
  end
  return native.digest(table.concat(parts))
end

return design
