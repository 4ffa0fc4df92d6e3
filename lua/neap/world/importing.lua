-- A world's methods that read CSV files. The reader is loaded on first use, as it adds `new` to the host's `table`.
local errors = require "neap.base.errors"
local file_watch = require "neap.base.file_watch"
local files = require "neap.base.files"
local folders = require "neap.code.folders"
local paths = require "neap.base.paths"
local states = require "neap.data.state"

---@class neap.State
---@field data_files table<string, string>? the name that read_csv was given for each file, by its path
---@field outputs table<string, string>? the option that names each file that the command will write, by real path

---What can't be told from a file.
---@class neap.CsvOptions
---@field separator string?
---@field decimal "."|","|nil
---@field header integer|boolean|string[]|nil its line; or, if the file has none, false or the columns' names
---@field totals boolean? whether the last row is one of totals, to be left out
---@field text string[]|boolean|nil for read_csv: the columns to read as text, or all

---@class neap.World
local World = require "neap.world.class"

---Where a file is. Sweeps and --watch learn here that it is read.
local function locate(state, path)
  errors.name(path, "the path of a CSV file")
  local home, is_packs = folders.home(state)
  local spelt, beside = paths.normal(path), paths.normal(paths.is_absolute(path) and path or home .. path)
  path = not (is_packs or files.is_file(beside)) and files.is_file(spelt) and spelt or beside
  local option = state.outputs and state.outputs[files.real(path)]
  if option then errors.fail("%s would write over %s, which is read here; name another file for it", option, path) end
  file_watch.add(path)
  if folders.on_data then folders.on_data(beside) end
  if folders.on_data and path ~= beside then folders.on_data(path, true) end
  return path
end

---Lets `row.age` find a column that is headed "Age". The metatables hold only data, so the rows can be saved.
local function add_lower_case(rows, names)
  local lower, is_taken = {}, {}
  for _, name in ipairs(names) do
    is_taken[name] = true
  end
  for _, name in ipairs(names) do
    local key = name:lower()
    if not (is_taken[key] or key:find "^__") then
      lower[key], is_taken[key] = name, true
    end
  end
  for _, row in ipairs(next(lower) and rows or {}) do
    local same = {}
    for key, name in pairs(lower) do
      same[key] = row[name]
    end
    setmetatable(row, { __index = same })
  end
end

---A table for each row of a CSV file, with its values by their columns' names.
---@param path string from the script's folder, or else from the working directory
---@param options neap.CsvOptions?
---@return table[] rows
---@return string[] names of the columns, in the file's order
function World:read_csv(path, options)
  local state = states.outside(self, "read_csv")
  local found = locate(state, path)
  local rows, names = require("neap.csv").read(found, options)
  add_lower_case(rows, names)
  state.data_files = state.data_files or {}
  if state.stream and state.stream.declares then state.data_files[files.absolute(found)] = path end
  return rows, names
end

---Spawns an entity for each row of a CSV file. If any row is refused, none are spawned.
---The file is read a block at a time, so beyond the world this needs only the memory of the ids.
---@param path string from the script's folder, or else from the working directory
---@param spec table the fields to read for each component, and the options
---@return table<any, number> ids by the column `key`, or else by the number of the row
function World:spawn_csv(path, spec)
  local state = states.idle(self, "spawn_csv")
  return (require "neap.csv.spawning"(state, locate(state, path), spec))
end

---Makes a link for each row of a CSV file. If any row is refused, none are made.
---While it reads, it keeps a copy of the links that the relation already had.
---@param path string from the script's folder, or else from the working directory
---@param name string the relation's
---@param ids table<any, number> by key
---@param options table?
---@return integer rows
function World:relate_csv(path, name, ids, options)
  local state = states.idle(self, "relate_csv")
  return (require "neap.csv.relating"(state, locate(state, path), name, ids, options))
end
