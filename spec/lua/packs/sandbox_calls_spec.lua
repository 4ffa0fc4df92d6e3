-- Neap looks through a pack's data in the middle of a tick, a save or a translation, with no deadline and with the core
-- holding pointers. So none of the pack's code may run then.
local lfs = require "lfs"
local states = require "neap.data.state"
local support = require "spec.support"

local PACK = [[
local calls = {}
local meta = {}
for name in ("index newindex tostring len eq lt le concat call add sub"):gmatch "%%S+" do
  meta["__" .. name] = function() calls[name .. " " .. select(2, pcall(error, "", 3))] = true return "" end
end
local function trap(map) return setmetatable(map or {}, meta) end
local function declare(world)
  %s
end
return { name = "traps", version = "1", exports = calls, declare = declare }]]

describe("Neap calls none of a sandboxed pack's code", function()
  after_each(support.cleanup)

  local function calls_of(body, options)
    local root = support.folder()
    assert(lfs.mkdir(root .. "/traps"))
    support.write(root .. "/traps/pack.lua", PACK:format(body))
    local world = support.world(support.merge({ pack_path = { root }, threads = 2, on_error = "disable" }, options))
    world:component("Unit", { hp = "f64", bag = { "list", of = "i32" }, note = "object" })
    world:event("Done", { n = "f32" })
    world:spawn { Unit = { bag = { 1, 2 } } }
    world:pack "traps"
    local calls = states.of(world).packs.loaded.traps.exports
    for _, visit in ipairs { "step", "plan", "hash", "systems", "prefabs", "snapshot", "step" } do
      world[visit](world)
      assert.same({}, calls, visit)
    end
    world:save(root .. "/a.save")
    world:load(root .. "/a.save")
    assert.same({}, calls)
    world:unload_pack "traps"
    assert.same({}, calls)
    return world
  end

  local KINDS = { "", "parallel = true,", "compile = true," }

  for _, kind in ipairs(KINDS) do
    it("as it looks at the globals of a body with {" .. kind .. "}", function()
      calls_of(([[local function each(e) if e.Unit.hp > 0 then e.Unit.hp = missing end end
        setfenv(each, setmetatable({}, { __index = trap() }))
        pcall(world.system, world, { name = "s", write = { "Unit" }, %s each = each })]]):format(kind))
    end)

    it("as it looks at what a body with {" .. kind .. "} captures", function()
      calls_of(([[local a, b = trap { 1 }, trap { 2 }
        local data = { [a] = { 1 }, [b] = trap { x = a }, a, b }
        world:system { name = "change", run = function(ctx) data[trap()], data[1] = trap(), trap { 3 } end }
        pcall(world.system, world, { name = "s", write = { "Unit" }, %s each = function(e)
          if e.Unit.hp > 0 then e.Unit.hp = data[a][1] + data[b].x[1] + data[e.id][1] end
        end })
        pcall(world.system, world, { name = "t", write = { "Unit" }, %s each = function(e)
          if e.Unit.hp > 0 then for key, item in pairs(data) do e.Unit.hp = item[1] end end
        end })]]):format(kind, kind))
    end)
  end

  it("as it looks at objects, prefabs, patches, params and a task's input", function()
    calls_of [[local function odd() return trap { [trap()] = trap(), [trap()] = {}, trap() } end
      local kept = {}
      world:param("p", odd())
      world:prefab("Orc", { Unit = { note = odd() } })
      world:patch("Orc", function(spec) spec.Unit.note = odd() end)
      world:prefab("Elf", { Unit = { note = { [trap()] = 1, [trap()] = 2 } } })
      world:patch("Elf", function(spec) spec.Unit.note = { [trap()] = 1 } end)
      world:spawn "Orc"
      world:task("t", { result = "Done", run = function() return {} end })
      world:system { name = "s", write = { "Unit" }, each = function(e, ctx)
        e.Unit.note, kept[odd()] = odd(), odd()
        pcall(ctx.submit, ctx, "t", odd())
      end }]]
  end)

  it("through a view that an extension has redirected", function()
    calls_of [[world:resource("Score", { points = "f64" })
      local score, res = world.res.Score, world.res
      world:extend("Score", { lives = "i32" })
      world.res = trap()
      world:spawn { Unit = { hp = score.points } }
      world.res = res]]
  end)

  it("through a group of systems, as an extension declares its system again", function()
    calls_of [[local group = require("neap").writers_of "Unit"
      world:system { name = "s", read = { "Unit" }, after = { group }, each = function() end }
      pcall(function() getmetatable(group).__index, group.name = meta.__index, nil end)
      pcall(world.extend, world, "Unit", { armour = "f32" })]]
  end)

  it("through the state of a loop over a table or a view", function()
    calls_of([[local kept = {}
      local function spoil(value)
        for _, part in next, (select(2, pairs(value))) do
          if type(part) == "table" and part ~= value then
            for key in next, part do part[key] = nil end
            part[2] = "b"
            pcall(setmetatable, part, meta)
          end
        end
      end
      world:system { name = "s", write = { "Unit" }, each = function(e)
        kept.map = { a = 1, b = 2, c = 3, d = 4 }
        spoil(kept.map) spoil(e.Unit) spoil(e.Unit.bag)
        local _, walk = pairs(kept.map)
        for _, part in next, walk do
          if type(part) == "table" and rawget(part, 4) then setmetatable(part, { __index = function()
            calls.keys = true return "a" end })[1] = nil end
        end
        e.Unit = e.Unit
      end }]])
  end)
end)
