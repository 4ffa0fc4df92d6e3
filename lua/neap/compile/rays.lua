-- `ctx:raycast`.
local fields = require "neap.compile.fields"
local grids = require "neap.access.grids"
local operations = require "neap.compile.operations"
local rays = require "neap.access.rays"
local rules = require "neap.access.rules"
local types = require "neap.compile.types"

local METHODS = {}

-- As RAY_LIMIT in engine/storage.
local LONGEST = 2 ^ 24

operations.define("neap_hit", nil, {
  raycast = function(operation, operands)
    local call, axes = "neap_raycast(batch, %d, (const double[]){%s}, (const double[]){%s})", #operands / 2
    return call:format(
      operation.place.number,
      table.concat(operands, ", ", 1, axes),
      table.concat(operands, ", ", axes + 1)
    )
  end,
})
operations.define("int", nil, { hit_found = "$1.found" })
operations.define(
  "double",
  nil,
  { hit_cell = function(part) return ("$1.cell[%d]"):format(part.axis) end, hit_t = "$1.t" }
)

---Fails where the engine would, so that the message has the script's line.
local function check_range(checker, path, grid, ends)
  local axes = #grid.size
  local function fail(condition, start)
    local example = { start, 0, 0, 0, 0, 0 }
    checker:fail_with(condition, checker.quote(rays.cast, checker.state, nil, path, unpack(example, 1, 2 * axes)))
  end
  local function is_near(number) return checker:op("lt", checker:op("abs", number), grids.WRAP_LIMIT) end
  for axis = 1, axes do
    local from, to = ends[axis], ends[axis + axes]
    fail(checker:negate(checker:all(is_near(from), is_near(to))), math.huge)
    if grid.wrap then fail(checker:op("lt", LONGEST, checker:op("abs", checker:op("sub", to, from))), 2 * LONGEST) end
  end
end

function METHODS.raycast(checker, name, ...)
  local function target(path) return rays.target(checker.state, path) end
  local path = fields.name(checker, name, "the field for a ray", target)
  if not pcall(target, path) then checker:reject(target, path) end
  local grid, field = target(path)
  local edits, given, ends = checker:allow(rules.lookup, grid.name), { ... }, {}
  local function complain() return checker.quote(rays.refuse_ends, grid) end
  for i = 1, 6 do
    local is_wanted = i <= 2 * #grid.size
    local value = checker:expect(given[i] or types.none, is_wanted and types.NUMBER or types.NIL, complain)
    ends[i] = is_wanted and value.data or nil
  end
  if field.is_array then checker:reject(rays.cast, checker.state, nil, path, unpack({ 0, 0, 0, 0, 0, 0 }, 1, #ends)) end
  check_range(checker, path, grid, ends)
  local place = checker:place("lookups", edits and "WRITE" or "READ", grid, field)
  local hit = checker:add { op = "raycast", place = place, unpack(ends) }
  local found, results = checker:op("hit_found", hit), {}
  for axis = 0, #grid.size do
    local part = checker:add { op = axis < #grid.size and "hit_cell" or "hit_t", hit, axis = axis }
    results[axis + 1] = checker:either(found, types.number(part), types.none)
  end
  return unpack(results)
end

return METHODS
