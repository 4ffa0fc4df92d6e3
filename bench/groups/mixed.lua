-- Whole ticks over 1M entities on one thread, against EnTT: one system, and a small game of seven.
local ffi = require "ffi"

local COUNT, DT, CHECKED_TICKS = 1e6, 1 / 60, 150

local COMPONENTS = {
  Position = { x = "f32", y = "f32" },
  Velocity = { x = "f32", y = "f32" },
  Mind = { timer = "f32", seed = "u32", mood = "u32" },
  Health = { points = "i32", most = "i32", state = "u8" },
  Combat = { power = "i32", armour = "i32" },
  Sprite = { stroke = "u32", glyph = "u8" },
}
local SYSTEMS = { "move", "think", "steer", "hurt", "heal", "dress", "draw" }

local FIGHTER = { "Position", "Velocity", "Mind", "Health", "Combat", "Sprite" }
local VILLAGER = { "Position", "Velocity", "Mind", "Health", "Sprite" }
local TOWER = { "Position", "Health", "Combat", "Sprite" }
local GHOST = { "Position", "Velocity", "Mind" }
local ARROW = { "Position", "Velocity", "Sprite" }
local TREE = { "Position", "Sprite" }
local KINDS = { FIGHTER, FIGHTER, FIGHTER, FIGHTER, VILLAGER, VILLAGER, TOWER, GHOST, ARROW, TREE }

local function random_values(world)
  return {
    Position = { x = 320 * world:random(), y = 240 * world:random() },
    Velocity = { x = world:random() - 0.5, y = world:random() - 0.5 },
    Mind = { timer = 2 * world:random(), seed = world:random(2 ^ 31 - 1) },
    Health = { points = world:random(100), most = 100 },
    Combat = { power = world:random(9), armour = world:random(5) },
    Sprite = { glyph = 35 },
  }
end

-- Both sides get the same entities in the same order. Returns some of them, from Neap's id to the peer's.
local function populate(world, peer)
  local sample, pointers, structs = {}, peer and ffi.new "peer_entity", {}
  for i = 1, COUNT do
    local all, values = random_values(world), {}
    for _, name in ipairs(KINDS[world:random(#KINDS)]) do
      values[name] = all[name]
    end
    local id = world:spawn(values)
    if peer then
      for name in pairs(COMPONENTS) do
        structs[name] = values[name] and ffi.new("peer_" .. name:lower(), values[name])
        pointers[name] = structs[name]
      end
      local twin = peer.spawn(pointers)
      if i % 100 == 0 then sample[id] = twin end
    end
  end
  return sample
end

local function check_equal(world, peer, sample)
  local theirs = ffi.new "peer_entity"
  for id, twin in pairs(sample) do
    peer.get(twin, theirs)
    for name in pairs(COMPONENTS) do
      local ours = world:get(id, name)
      assert((ours ~= nil) == (theirs[name] ~= nil), name .. " is on one side only")
      for field, value in pairs(ours or {}) do
        assert(value == theirs[name][field], name .. "." .. field .. " differs from EnTT's")
      end
    end
  end
end

local function measure_move(bench)
  local world, peer = bench.movers(COUNT), bench.peer(COUNT)
  world:system { name = "move", kernel = "motion.integrate" }
  local theirs = peer and bench.repeated(peer.move, DT)
  bench.against_peer("move: EnTT's owning group / kernel", theirs, bench.ticks(world), { at_least = 3 })
end

local function measure_game(bench)
  local world, peer = bench.world { dt = DT }, bench.peer(0)
  world:pack(bench.library "mixed")
  for name, fields in pairs(COMPONENTS) do
    world:component(name, fields)
  end
  for _, name in ipairs(SYSTEMS) do
    world:system { name = name, kernel = "mixed." .. name }
  end
  local sample = populate(world, peer)
  local theirs = peer and bench.repeated(peer.mixed, DT)
  if peer then
    world:step(CHECKED_TICKS)
    theirs(CHECKED_TICKS)
    check_equal(world, peer, sample)
  end
  bench.against_peer("seven systems, six archetypes: EnTT / kernels", theirs, bench.ticks(world), { at_least = 4 })
end

return function(bench)
  measure_move(bench)
  measure_game(bench)
end
