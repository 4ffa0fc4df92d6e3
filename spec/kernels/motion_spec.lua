local ffi = require "ffi"
local support = require "spec.support"

local AXES, EXTENTS = { "x", "y", "z" }, { "width", "height", "depth" }
local DT, NAN = 0.125, 0 / 0

local function f32(value) return ffi.new("float[1]", value)[0] end

local function fields(axes, value)
  local result = {}
  for axis = 1, axes do
    result[AXES[axis]] = type(value) == "function" and value(axis) or value
  end
  return result
end

local function box(axes, extent)
  local params = {}
  for axis = 1, axes do
    params[EXTENTS[axis]] = type(extent) == "table" and extent[axis] or extent
  end
  return params
end

-- Runs a kernel for one tick at both SIMD levels, and calls `check(after, before, axis)` for each axis of each row.
-- The rows come round many times, so that each meets every lane of a vector, and the loop's tail.
local function each_result(case, check)
  local hashes = {}
  for i, simd in ipairs { "auto", "baseline" } do
    local world, rows, ids = support.world { dt = DT, simd = simd }, {}, {}
    for name in pairs(case.rows[1]) do
      world:component(name, fields(case.axes, case.type or "f32"))
    end
    world:system { name = "kernel", kernel = "motion." .. case.kernel, params = case.params }
    local function row(number, axis) return case.rows[(number + axis) % #case.rows + 1] end
    for number = 1, 3 * #case.rows + 10 do
      rows[number] = {}
      for name in pairs(case.rows[1]) do
        rows[number][name] = fields(case.axes, function(axis) return row(number, axis)[name] end)
      end
      ids[number] = world:spawn(rows[number])
    end
    world:step()
    for number, id in ipairs(ids) do
      for axis = 1, case.axes do
        local after = {}
        for name in pairs(case.rows[1]) do
          after[name] = world:get(id, name)[AXES[axis]]
        end
        check(after, row(number, axis), axis)
      end
    end
    hashes[i] = world:hash()
  end
  assert.equal(hashes[1], hashes[2])
end

local function same(expected, actual)
  if expected == expected or actual == actual then assert.equal(expected, actual) end
end

local function rows_of(name, values)
  local rows = {}
  for i, value in ipairs(values) do
    rows[i] = { [name] = value }
  end
  return rows
end

local function refuses(kernel, params, text, type)
  local world = support.world()
  world:component("Position", fields(3, type or "f32"))
  world:component("Velocity", fields(3, "f32"))
  local id = world:spawn { Position = fields(3, -5), Velocity = fields(3, -5) }
  support.fails(function()
    world:system { name = "faulty", kernel = "motion." .. kernel, params = params }
    world:step()
  end, "faulty", text)
  assert.same(fields(3, -5), world:get(id, "Position"))
end

local AWKWARD = { 0, 1, -2.5, 0.1, 1e-40, -1e-17, 16777216, 3e38, -3e38, math.huge, NAN }

for axes, suffix in pairs { [2] = "", [3] = "3" } do
  describe(("in %dD, motion"):format(axes), function()
    after_each(support.cleanup)

    local sums = { integrate = { "Position", "Velocity" }, accelerate = { "Velocity", "Acceleration" } }
    for kernel, names in pairs(sums) do
      local value, rate = unpack(names)
      it(("adds %s * dt to %s, in f32"):format(rate, value), function()
        local rows = {}
        for i, number in ipairs(AWKWARD) do
          rows[#rows + 1] = { [value] = number, [rate] = AWKWARD[i * 3 % #AWKWARD + 1] }
          rows[#rows + 1] = { [value] = 0.3, [rate] = number }
        end
        each_result({ kernel = kernel .. suffix, axes = axes, rows = rows }, function(after, before)
          same(f32(f32(before[value]) + f32(f32(before[rate]) * DT)), after[value])
          same(f32(before[rate]), after[rate])
        end)
      end)
    end

    it("pulls down by 9.81, or as the params say", function()
      local case = { kernel = "gravity" .. suffix, axes = axes, rows = rows_of("Velocity", AWKWARD) }
      for _, pull in ipairs { { 0, -9.81, 0 }, { 1, 2, -3 } } do
        if pull[1] ~= 0 then case.params = fields(axes, function(axis) return pull[axis] end) end
        each_result(
          case,
          function(after, before, axis) same(f32(f32(before.Velocity) + f32(pull[axis] * DT)), after.Velocity) end
        )
      end
    end)

    it("drags without turning a body round, at any rate", function()
      local case = { kernel = "drag" .. suffix, axes = axes, rows = rows_of("Velocity", AWKWARD) }
      for _, rate in ipairs { 0, 0.5, 1000 } do
        case.params = { rate = rate }
        each_result(
          case,
          function(after, before) same(f32(f32(before.Velocity) * f32(1 / (1 + rate * DT))), after.Velocity) end
        )
      end
    end)

    for type, form in pairs { f32 = { "", f32, 3e38 }, f64 = { "_f64", tonumber, 1.7e308 } } do
      local kernel, round, most = "wrap" .. suffix .. form[1], form[2], form[3]

      it(("wraps every finite %s to 0 or more, and strictly below the extent"):format(type), function()
        local values = { -1e-17, -1e-45, 0, 0.1, 99.5, 100, 200, -100, -200, 250, -250.5, 1e9, -1e30, most, -most }
        for _, extents in ipairs { { 100, 0.1, 7 }, { most, 1e-30, 1 } } do
          local case = { kernel = kernel, axes = axes, type = type, params = box(axes, extents) }
          case.rows = rows_of("Position", values)
          each_result(case, function(after, before, axis)
            local extent = round(extents[axis])
            local expected = math.fmod(round(before.Position), extent)
            if expected < 0 then expected = round(expected + extent) end
            assert.equal(expected < extent and expected or 0, after.Position)
            assert.is_true(after.Position >= 0 and after.Position < extents[axis])
          end)
        end
      end)

      it(("doesn't wrap an %s that is infinite or NaN"):format(type), function()
        local rows = rows_of("Position", { math.huge, -math.huge, NAN, 3 })
        local case = { kernel = kernel, axes = axes, type = type, params = box(axes, 10), rows = rows }
        each_result(case, function(after, before) same(before.Position, after.Position) end)
      end)

      it(("refuses to wrap an %s in an extent that is missing, not above 0 or not finite"):format(type), function()
        refuses(kernel, nil, "params.width is 0", type)
        for _, extent in ipairs { 0, -1, NAN, math.huge } do
          local params = box(axes, 10)
          params[EXTENTS[axes]] = extent
          refuses(kernel, params, EXTENTS[axes], type)
        end
      end)
    end

    it("bounces off both walls, and turns only a body that is heading out", function()
      local rows, params = {}, box(axes, 10)
      params.restitution = 0.5
      for i, row in ipairs {
        { 5, 3, 5, 3 },
        { 0, -3, 0, -3 },
        { 10, 3, 10, 3 },
        { -2, -4, 1, 2 },
        { 12, 4, 9, -2 },
        { -2, 4, 1, 4 },
        { 12, -4, 9, -4 },
        { -1e30, -4, 10, 2 },
        { math.huge, 4, 0, -2 },
        { NAN, 4, NAN, 4 },
        { -2, NAN, 1, NAN },
      } do
        rows[i] = setmetatable({ Position = row[1], Velocity = row[2] }, { __index = row })
      end
      each_result({ kernel = "bounce" .. suffix, axes = axes, params = params, rows = rows }, function(after, before)
        same(before[3], after.Position)
        same(before[4], after.Velocity)
      end)
    end)

    it("bounces at each axis's own extent, losing no speed by default", function()
      local extents, rows = { 10, 12, 14 }, { { Position = 15, Velocity = 1 } }
      local case = { kernel = "bounce" .. suffix, axes = axes, params = box(axes, extents), rows = rows }
      each_result(
        case,
        function(after, _, axis) assert.same({ Position = 2 * extents[axis] - 15, Velocity = -1 }, after) end
      )
    end)

    it("names a param that makes no sense", function()
      refuses("gravity" .. suffix, { y = math.huge }, "params.y is inf")
      refuses("drag" .. suffix, { rate = -1 }, "params.rate is -1")
      refuses("bounce" .. suffix, box(axes, -2), "params.width is -2")
      refuses("wrap" .. suffix, box(axes, 1e300), "params.width is 1e+300")
      local params = box(axes, 10)
      params.restitution = NAN
      refuses("bounce" .. suffix, params, "restitution")
    end)

    it("gives one hash on 1, 2 and 8 threads and at both SIMD levels", function()
      local function script(world)
        for _, name in ipairs { "Position", "Velocity", "Acceleration" } do
          world:component(name, fields(axes, "f32"))
        end
        world:setup(function()
          world:spawn_many(30011, { Position = {}, Velocity = {}, Acceleration = {} }, function(e)
            for axis = 1, axes do
              e.Velocity[AXES[axis]], e.Acceleration[AXES[axis]] = 900 * world:random() - 450, world:random()
            end
          end)
        end)
        local params = { bounce = box(axes, 9), wrap = box(axes, 2.7) }
        for _, name in ipairs { "accelerate", "gravity", "drag", "integrate", "bounce", "wrap" } do
          world:system { name = name, kernel = "motion." .. name .. suffix, params = params[name] }
        end
      end
      local baseline = support.world { simd = "baseline" }
      baseline:use(script):step(10)
      assert.equal(baseline:hash(), (support.deterministic(script, 10)))
    end)
  end)
end
