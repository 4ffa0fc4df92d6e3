-- A run's result file: a line of JSON for each entry. A list is a row of CSV cells, from the tick on.
-- The objects are { file, digest } for a file that the run read, { file } if it then wrote it,
-- { names, owners, dt } for its columns, { ended_by }, { failure } or { finished, unseen? } from the run itself,
-- and last { sealed, failure? } from the sweep.
--
-- With --table, { tables } has each one's columns, and [[name], lines] is a piece of a table. { pieces } counts the
-- pieces so far whenever a table's tick is whole; any later ones are dropped.
local disk = require "neap.base.disk"
local json = require "cjson.safe"

---@class neap.Result
---@field sources table<string, string> digests by name
---@field names string[]
---@field tables table<string, string[]>?
---@field pieces integer?
---@field owners table<string, string>? the metric that each column is of
---@field dt number?
---@field failure string?
---@field ended_by string? "script", or the option whose limit it reached
---@field finished boolean?
---@field unseen boolean? it may have read what the sweep can't watch
---@field sealed string? the identity of the sweep

local results = {}

---@param entry table
---@return string
function results.line(entry) return assert(json.encode(entry)) .. "\n" end

---All but the rows, which go to `on_row`. Nil if there is no such file.
---@param path string
---@param on_row fun(cells: string[])?
---@param on_piece fun(name: string, lines: string[])? gets the tables' pieces
---@return neap.Result?
function results.read(path, on_row, on_piece)
  local file = disk.open(path, "rb")
  if not file then return nil end
  local result = { sources = {}, names = {} }
  for line in file:lines() do
    local is_row, is_piece = line:byte() == 91, line:sub(1, 2) == "[["
    -- A line that a crash cut short doesn't decode.
    local entry = (is_piece and on_piece or not is_piece and on_row or not is_row) and json.decode(line)
    if entry and is_piece and on_piece then
      on_piece(entry[1][1], entry[2])
    elseif entry and is_row and on_row then
      on_row(entry)
    elseif type(entry) == "table" and entry.file then
      result.sources[entry.file] = entry.digest
    elseif type(entry) == "table" then
      for key, value in pairs(entry) do
        result[key] = value
      end
    end
  end
  file:close()
  return result
end

return results
