-- Packs in C++: building them, and the exceptions that leave their kernels.
local files = require "neap.base.files"
local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

describe("a pack in C++ #native", function()
  local built = {}

  lazy_setup(function()
    local folder = kit.folder(support.folder() .. "/thrower", {
      ["pack.lua"] = [[return { name = "thrower", version = "1" }]],
      ["thrower.cpp"] = support.read "spec/fixtures/packs/thrower.cpp",
      ["step.c"] = "int thrower_step(void) { int new = 1; return new; }",
    })
    support.exits(0, "pack", "build", folder)
    for _, name in ipairs(files.list(folder)) do
      built[name] = support.read(folder .. "/" .. name)
    end
  end)
  after_each(support.cleanup)

  local function pack() return kit.folder(support.folder() .. "/thrower", built) end

  local function adding(options, more)
    local world = support.world(options)
    world:component("Value", { n = "i32" })
    world:pack(pack())
    world:spawn_many(50000, { Value = {} })
    world:system(support.merge({ name = "add", kernel = "thrower.add" }, more))
    return world
  end

  it("is built with the C files beside it, and is stale once it changes", function()
    local world = adding()
    world:step(3)
    assert.equal(3, world:get(1, "Value").n)
    local folder = pack()
    support.write(folder .. "/thrower.cpp", built["thrower.cpp"] .. "\n")
    support.fails(function() support.world():pack(folder) end, "stale")
  end)

  for _, threads in ipairs { 1, 2, 8 } do
    it(("fails its system by name when it throws, and the world goes on, on %d threads"):format(threads), function()
      local world = adding { threads = threads }
      support.fails(function() world:step(5) end, '"add"', "thrower", "tick 4", "C++ exception")
      world:enable("add", false)
      world:step(2)
      world:save(support.folder() .. "/after.neap")
      world:close()
    end)
  end

  it("is switched off for it as for a crash, also on a thread of its own", function()
    for _, more in ipairs { {}, { thread = "own" }, { order = "shuffle" } } do
      local world = adding({ on_error = "disable", threads = 2 }, more)
      assert.equal(6, (world:step(6)))
      local failures = world:failures()
      assert.same({ 1, "add", "crash" }, { #failures, failures[1].system, failures[1].kind })
    end
  end)

  it(
    "fails `neap pack test` when it throws",
    function() support.contains(support.exits(1, "pack", "test", pack()), "FAIL thrower.add", "C++ exception") end
  )
end)
