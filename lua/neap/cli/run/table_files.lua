-- The files that `neap run --table` writes. Each has all the rows of a tick, or none.
local csv = require "neap.base.csv"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local outputs = require "neap.cli.run.outputs"
local rows = require "neap.cli.run.rows"
local table_rows = require "neap.cli.table_rows"

---@class neap.TableFile: neap.TableOption
---@field names string[]
---@field take fun(put: fun(lines: string[]), is_last: boolean?)
---@field rows neap.Rows? once it has begun

local table_files = {}

---Checks the tables' names and paths, and changes no file.
---@param world neap.World
---@param args table
---@return neap.TableFile[]
function table_files.find(world, args)
  local list = {}
  for i, option in ipairs(args.table) do
    local names, take = table_rows.open(world, option.name)
    local is_plain = option.path ~= "-" and (disk.attributes(option.path, "mode") or "file") == "file"
    if is_plain then files.check_writable(option.path) end
    list[i] = { name = option.name, path = option.path, names = names, take = take }
  end
  return list
end

---@param self neap.TableFile
---@param tick integer
---@param is_last boolean?
function table_files.add(self, tick, is_last)
  local file = assert(self.rows)
  if not file:wants(tick) then return end
  local settle = file.is_plain and file:mark()
  local done, problem = pcall(self.take, function(lines) file:put(tick, lines) end, is_last)
  if settle then settle(done) end
  if not done then error(problem, 0) end
  if file.reached == tick then file:end_tick(tick) end
end

---Writes the header, or checks what is there. It may go on with the rows of the save's tick.
---@param self neap.TableFile
---@param world neap.World
---@param args table
function table_files.begin(self, world, args)
  local resumed = args.load and { path = args.load, tick = world.tick, rows = outputs.noted_rows(args.load, self.name) }
  local file = assert(self.rows)
  file:begin("tick," .. csv.line(self.names), resumed)
  if file:has_old(world.tick) then table_files.add(self, world.tick, true) end
end

---@param self neap.TableFile
---@param args table
function table_files.open(self, args)
  self.rows = rows.open(self.path, args.every or 1, args.load ~= nil, "--table")
  self.rows.needs_digest = args.save ~= nil
end

return table_files
