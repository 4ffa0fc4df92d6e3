-- Making and reading records.
local file = require "neap.replay.file"
local support = require "spec.support"

local records = { MARKET = "spec/fixtures/records/market.lua" }

function records.new_path() return support.folder() .. "/game.rec" end

function records.recorded(script, options, record_options)
  local world, path = support.world(options):use(script), records.new_path()
  return world, path, world:record(path, record_options)
end

function records.entries_of(path)
  local reader, entries = file.open(path), {}
  for entry in reader.next, reader do
    entries[#entries + 1] = entry
  end
  reader:close()
  return entries
end

---Calls `body`, and returns what it wrote to stderr.
function records.listening(body)
  local stderr, said = io.stderr, ""
  rawset(io, "stderr", { write = function(_, ...) said = said .. table.concat { ... } end })
  local ok, problem = pcall(body)
  rawset(io, "stderr", stderr)
  assert(ok, problem)
  return said
end

return records
