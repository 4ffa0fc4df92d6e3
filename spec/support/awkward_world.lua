-- The world that the bodies of random_bodies.lua run in, whose fields hold awkward values.
local awkward = {}

local ROWS = 300
local INF, NAN = math.huge, 0 / 0
-- stylua: ignore
local AWKWARD = {
  NAN, 0, -1 / INF, INF, -INF, 5e-324, -1e-310, 1e-45, 1e-39, 1, -1, 2, 3, -3, 0.5, -0.5, -0.7, 0.1, 2.5, -7.25, 127,
  128, -128, -129, 255.9, 256, 32767, -32769, 65536, 2 ^ 24 + 1, 2 ^ 31 - 1, 2 ^ 31, -2 ^ 31, -2 ^ 31 - 1, 2 ^ 32 - 1,
  2 ^ 32, 2 ^ 47, 2 ^ 52 + 0.5, 2 ^ 53, -2 ^ 63, 3.4e38, 3.5e38, 1.7e308,
}

function awkward.declare(world)
  local fields = { g64 = "f64", flag = "bool", who = "entity", mode = { "enum", "a", "b", "c" } }
  fields.list = { "f64", count = 3, default = 4 }
  for kind in ("f32 f64 i8 u8 i16 u16 i32 u32"):gmatch "%S+" do
    fields[kind] = kind
  end
  for _, name in ipairs { "In", "Out", "Made" } do
    world:component(name, fields)
  end
  world:component("At", { x = "f32", y = "f32" })
  world:component("Some", { x = "f32" })
  world:component "Mark"
  world:prefab("Thing", { Made = { u8 = 9 }, Mark = true })
  world:resource("Given", { x = "f64", case = "i32" })
  world:resource("Total", { sum = "f64", least = "f32" })
  world:resource("Notes", { digest = "f64" })
  world:event("Note", { x = "f32", who = "entity", flag = "bool" })
  world:index("near", { space = "At", cell = 2 })
  world:index("by_mode", { key = { "In.mode" } })
end

function awkward.populate(world)
  local function any() return AWKWARD[world:random(#AWKWARD)] end
  local ids = { world:spawn {} }
  for i = 1, ROWS do
    local values = { flag = world:random(2) == 1, mode = ({ "a", "b", "c" })[world:random(3)] }
    for name in ("f32 f64 g64 i8 u8 i16 u16 i32 u32"):gmatch "%S+" do
      values[name] = world:random(4) > 1 and any() or world:random() * 20 - 10
    end
    values.list, values.who = { any(), any(), any() }, (i < 200 or i % 3 > 0) and ids[world:random(i)] or nil
    local at = { x = 30 * world:random(), y = 30 * world:random() }
    ids[i + 1] = world:spawn { In = values, Out = {}, At = at, Some = i < 200 and { x = any() } }
  end
  world:despawn(ids[1])
  world.res.Given.x = -1 / INF
end

local function digest_notes(ctx)
  for note in ctx:events "Note" do
    local x = note.x == note.x and math.atan(note.x) or 5
    ctx.res.Notes.digest = ctx.res.Notes.digest * 0.75 + x + (note.who or 0) + (note.flag and 1 or 0)
  end
end

---Adds a system that sums up the events, so that a hash shows them.
function awkward.digest_notes(world)
  world:system { name = "notes", phase = "post", consume = { "Note" }, write = { "Notes" }, run = digest_notes }
end

return awkward
