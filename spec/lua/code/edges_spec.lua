-- World code gives one answer where LuaJIT's builds differ: on ARM it has integers, and converts to them otherwise.
local plain = require "neap.sharing.plain"
local support = require "spec.support"

-- Each is an expression of zero, one and huge, and what it must print as.
local CASES = {
  { "-zero", "-0" },
  { "-0", "-0" },
  { "zero * -one", "-0" },
  { "zero * -3", "-0" },
  { "0 * -one", "-0" },
  { "#'' * -1", "-0" },
  { "zero * 3", "0" },
  { "math.ceil(one / -2)", "-0" },
  { "math.floor(-zero)", "-0" },
  { "(function() local first for i = -zero, 3 do first = first or i end return first end)()", "0" },
  { "tonumber('-0', 16)", "-0" },
  { "bit.tobit(one + 0.5)", "2" },
  { "bit.band(one * 2 ^ 52 + 7, -1)", "4" },
  { "bit.tobit(one * 1e300)", "-2013235812" },
  { "bit.tobit('2.75')", "3" },
  { "('hello'):sub(2, huge)", "" },
  { "string.sub('hello', huge)", "hello" },
  { "('hello'):find('l', huge)", "3" },
  { "('%d %x %5s'):format(huge, huge - huge, huge)", "-9223372036854775808 8000000000000000   inf" },
  { "table.concat({ 1, 2 }, ',', 1, huge)", "" },
}

local LOOP = [[
  local results = {}
  for i = 1, 200 do
    local zero, one, huge = i - i, i - i + 1, i / 0
    results[i] = %s
  end
  return results]]

describe("at the edges of arithmetic,", function()
  after_each(support.cleanup)

  it("world code has one answer, interpreted and traced", function()
    local world = support.world()
    for number, case in ipairs(CASES) do
      world:system { name = "s" .. number, phase = "manual", run = assert(load(LOOP:format(case[1]))) }
      local results = world:run("s" .. number)
      assert.equal(case[2], tostring(results[1]), case[1])
      assert.equal(case[2], tostring(results[200]), case[1])
    end
  end)

  it("a loop over fractions that has been traced takes no turn when it is empty", function()
    local world = support.world()
    local function turns(from, to, by)
      local count = 0
      for _ = from, to, by do
        count = count + 1
      end
      return count
    end
    local function run() return { turns(0.5, 200, 1), turns(2.5, 1, 1), turns(1, 0.5, 1), turns(1, 2.5, -1) } end
    world:system { name = "s", phase = "manual", run = run }
    assert.same({ 200, 0, 0, 0 }, world:run "s")
  end)

  it("a product of other things keeps its metamethod and its error", function()
    local world = support.world()
    local vector = setmetatable({}, { __mul = function(a, b) return type(a) .. type(b) end, __unm = type })
    local function run()
      local none = ({})[1]
      return { vector * -2, 0 * vector, -vector, select(2, pcall(function() return none * -1 end)) }
    end
    world:system { name = "s", phase = "manual", run = run }
    local results = world:run "s"
    assert.same({ "tablenumber", "numbertable", "table" }, { unpack(results, 1, 3) })
    support.contains(results[4], "arithmetic on upvalue 'none'")
  end)

  it("a compiled loop doesn't start at -0 either", function()
    local world = support.world()
    world:component("P", { reach = "f64", first = "f64" })
    local id = world:spawn { P = {} }
    local function each(e)
      for i = -e.P.reach, e.P.reach do
        e.P.first = 1 / i
      end
    end
    world:system { name = "s", write = { "P" }, compile = true, each = each }
    world:step()
    assert.equal(math.huge, world:get(id, "P").first)
  end)

  it("a message, which is hashed, has the same bytes for an integer and for any NaN", function()
    local nan = 0 / 0
    assert.equal("\1\7\0\0\0\0\0\0\240\63", plain.pack(1, "it"))
    assert.equal("\1\7\0\0\0\0\0\0\248\255", plain.pack(nan, "it"))
    assert.equal(plain.pack(nan, "it"), plain.pack(-nan, "it"))
  end)

  it("makes a record with room for all its constructor's keys", function()
    local bytecode = require "neap.code.bytecode"
    local make = require("neap.code.adopt").callees[function(x) return { kind = "a", b = x, c = x } end]
    local template = bytecode.constant(make, bytecode.of(make).code[1].d)
    assert.same({ 0, 4 }, { bytecode.sizes(template) })
    assert.same({ { kind = "a" }, { kind = "a", b = 1, c = 1 } }, { make(nil), make(1) })
  end)
end)
