-- A save that an earlier Neap wrote. If this fails, users' saves no longer open: mend the loader, never the file.
local ffi = require "ffi"
local files = require "spec.support.save_files"
local lfs = require "lfs"
local model = require "spec.support.model"
local support = require "spec.support"

local PATH = "spec/fixtures/saves/format-1.neap"
local HOST, GUEST, LATECOMER = 805306401, 805306398, 805306390

local fixture = dofile "spec/fixtures/saves/format-1.lua"

local function opened(threads)
  local world = support.world({ on_error = "disable", threads = threads }):use(fixture.declare)
  assert.same({}, world:load(PATH))
  return world
end

describe("a save of format 1", function()
  after_each(support.cleanup)

  it("opens with its entities, values and links, in their order", function()
    local world, counts, people = opened(), {}, {}
    assert.equal(10, world.tick)
    for name in ("Person Position Clan Glow Layer Stride Grave Walker Letter Guest"):gmatch "%S+" do
      counts[#counts + 1] = world:count { with = { name } }
    end
    assert.same({ 32, 30, 29, 10, 8, 29, 16, 30, 10, 1 }, counts)
    world:each({ with = { "Person" } }, function(e) people[#people + 1] = e.id end)
    -- Rows that the save holds apart only for their transient components share a table, in the order of the save.
    assert.same({ 12, 6, 14, 11, 4, 16, 268435495, 268435501, 58, 268435498 }, { unpack(people, 1, 10) })
    assert.same(
      { name = "é4", age = 0, awake = true, mood = "glad", friend = 536870959, pockets = { 0, -8, 0 }, hat = {} },
      world:get(5, "Person")
    )
    assert.same({ x = 0.5, y = 0.1 }, world:get(HOST, "Position"))
    assert.same({ { name = "dale", rank = 2 }, { depth = 3 } }, { world:get(17, "Clan"), world:get(17, "Layer") })
    assert.same({ 668057, 62, "born 6\0!" }, { world.res.Book.sum, world.res.Book.births, world.res.Book.last })
    assert.same({ HOST }, model.list(world:targets(GUEST, "Owes")))
    assert.same({ 5 }, model.list(world:targets(536870959, "ChildOf")))
    assert.same({ 2, 12, 536870953, 4 }, model.list(world:sources(2, "Owes")))
    assert.same({ 805306412, 805306420, 805306393 }, { world:spawn {}, world:spawn {}, world:spawn {} })
  end)

  it("has its waiting commands, notifications, events, messages, results and failures come about", function()
    local world, graves = opened(), {}
    for _, name in ipairs { "live", "order", "fade" } do
      world:enable(name, false)
    end
    world:step(2)
    world:each({ read = { "Grave" } }, function(e) graves[e.Grave.name] = e.Grave.mourner or true end)
    assert.same({ GUEST, LATECOMER, true }, { graves["kept for guest"], graves["kept for latecomer"], graves.leaver })
    assert.same({ false, { seat = 7 } }, { world:alive(HOST), world:get(GUEST, "Guest") })
    assert.same({ text = "dear 99", pages = 99 }, world:get(GUEST, "Letter"))
    assert.same({ text = "dear 9", pages = 9 }, world:get(17, "Letter"))
    assert.equal("who?", world.res.Book.last)
    assert.is_true(world:handled("mill", 1))
    local failures = world:failures()
    assert.matches('too cold (system "forge", tick 11)', failures[1].message, 1, true)
    assert.matches('no idea (task "guess", tick 12', failures[2].message, 1, true)
    -- This folds in what each watcher and consumer was shown, and what the mill ground, in order.
    assert.equal(585670, world.res.Book.sum)
  end)

  it("steps on alike on any number of threads", function()
    local one, many = opened(1), opened(8)
    assert.same({ 20, 20 }, { one:step(20), (many:step(20)) })
    assert.equal(one:hash(), many:hash())
  end)

  it("is shown with no script", function()
    local _, out = support.neap("inspect", PATH)
    for _, line in ipairs {
      "seed: 1844\nrandom numbers drawn: 48\nentities: 48\nwaiting commands: 15\n",
      "relation ChildOf, count: 11\n",
      "relation Owes, count: 76\n",
      "system never, enabled: 0\n",
      "system hear, unread events of Cry: 10\n",
    } do
      assert.matches(line, out, 1, true)
    end
  end)
end)

describe("a save of format 2", function()
  after_each(support.cleanup)

  it("opens with its variables, objects, params and carried fields, and says what it lacks", function()
    local path, declare = "spec/fixtures/saves/format-2.neap", dofile("spec/fixtures/saves/format-2.lua").declare
    local world = support.world { load = path }
    local report = world:use(function() declare(world, "new") end):load(path)
    assert.equal(1, #report)
    assert.matches("not saved: .*almanac.*, which holds a coroutine", report[1])
    local seen = world:run "report"
    assert.same({ 3, "autumn\0", "reap", { wheat = 6, rye = 2 }, { 3, 30 }, {}, false }, { unpack(seen, 1, 7) })
    local barn, diary = world:get(2, "Barn"), world.res.Farm.diary
    assert.same({ { "hoe", 7 }, 20, 5, -math.huge }, { barn.tools, barn.sacks, barn.crop:worth(), barn.crop[false] })
    assert.is_true(seen.fields[2] == barn.crop and barn.crop.fields == seen.fields and seen.ripe[barn.crop])
    assert.same({ "day 3", 2 }, { diary[1], diary.round(2.5) })
    world:step()
    assert.same({ 4, 0, 40 }, { barn.straw, world:get(3, "Barn").straw, world:get(4, "Barn").sacks })
  end)

  it("opens with its grid, lists, sparse component, timers, removals and symmetric links", function()
    local world = support.world({ dt = 0.5 }):use(dofile("spec/fixtures/saves/orchard.lua").declare)
    assert.same({}, world:load "spec/fixtures/saves/orchard.neap")
    local cell = world:cell("Map", 2, 1)
    assert.same({ 2, 0.5, "soil", "pond" }, { cell.tree, cell.wet.depth, cell.ground, world:cell("Map", 0, 2).ground })
    local tree = { at = { x = 1, y = -1 }, names = { "tree", "number 1" }, crops = { { tick = 2, kind = "pear" } } }
    assert.same(tree, world:get(1, "Tree"))
    assert.same({ left = 7, from = { 1, 2 } }, world:get(3, "Blight"))
    assert.equal(1, world:count { with = { "Blight" } })
    assert.same({ { tick = 7 }, { tick = 8 } }, { world:related(3, "Grafted", 2), world:related(2, "Grafted", 1) })
    local targets = world:targets(2, "Grafted")
    assert.same({ 3, 1, 2 }, { (targets()), (targets()), world:degree(2, "Grafted") })
    world:step(4)
    local lines = {}
    for i = 1, #world.res.Log.lines do
      lines[i] = world.res.Log.lines[i]
    end
    assert.equal(
      "pear from 1 at 0.75, apple from 3 at 1, 1 is well, pear from 2 at 1.75, pear from 3 at 2.75",
      table.concat(lines, ", ")
    )
  end)

  it("opens with its held timers, and with all that its origin says", function()
    local path, quarry = "spec/fixtures/saves/quarry.neap", dofile "spec/fixtures/saves/quarry.lua"
    local world = support.world({ load = path, params = { layers = { "chalk", "flint" } } }):use(quarry.declare)
    world:pack(quarry.lamps "2.0.0")
    world:load(path)
    assert.same({ "Ada", true }, { world:param("owner", ""), world:param("is_deep", false) })
    world.res.Site.open = true
    world:step(2)
    world.res.Site.open = false
    world:step(3)
    local lines = {}
    for i = 1, #world.res.Site.log do
      lines[i] = world.res.Site.log[i]
    end
    assert.equal(
      "count 2 at 4, count 1 at 4, dig 2 at 3, dig 1 at 3, count 3 at 5, dig 3 at 5, "
        .. "audit 2 at 8, audit 1 at 8, audit 3 at 8",
      table.concat(lines, ", ")
    )
    local body = files.unpack(world:snapshot():bytes())
    support.contains(body, "\nsystem 4:gone0:\n", "\ntable 6:layers")
  end)
end)

describe("the saves in spec/fixtures", function()
  local function word(content, number) return tonumber(ffi.cast("const uint64_t *", content)[number - 1]) end
  local function after_text(content, number) return number + 2 + math.floor(word(content, number) / 8) end

  local function note(found, tag, content)
    found["section " .. tag] = true
    for kind in (tag == "WRLD" and content or ""):gmatch "(%l+) %d+:" do
      found["origin " .. kind] = true
    end
    for place = 0, tag == "SCHM" and 30 or -1 do
      if bit.band(word(content, after_text(content, 1) + 1), 2 ^ place) ~= 0 then found["flag " .. 2 ^ place] = true end
    end
    local list = tag == "TIME" and word(content, 2) > 0 and after_text(content, 2)
    for i = 1, list and word(content, list) or 0 do
      local is_held, is_marked = word(content, list + 3 * i - 2) == 2 ^ 62, word(content, list + 3 * i) >= 2 ^ 63
      found[is_held and "timer with the tick 2^62" or is_marked and "timer with 2^63" or "plain timer"] = true
    end
  end

  it("have every section, kind of origin and flag that the manual lists", function()
    local found, page = {}, support.read("docs/formats.md"):match "\n## Saves(.-)\n## "
    for name in lfs.dir "spec/fixtures/saves" do
      local body = name:find "%.neap$" and files.body("spec/fixtures/saves/" .. name) or ""
      files.edit(body, function(tag, content) note(found, tag, content) end)
    end
    local listed, missing = { "plain timer", "timer with 2^63", "timer with the tick 2^62" }, {}
    for kind, text in pairs {
      ["section "] = { page, "\n| `(%u%u%u%u)` |" },
      ["origin "] = { page:match("\n| Kind | Name(.-)\n\n"):gsub("(\n|[^|]*)[^\n]*", "%1"), "`(%l+)`" },
      ["flag "] = { page:match "| a schema's flags |([^\n]*)", "(%d+) %l" },
    } do
      local before = #listed
      for name in text[1]:gmatch(text[2]) do
        listed[#listed + 1] = kind .. name
      end
      assert.is_true(#listed >= before + 10, kind)
    end
    for _, name in ipairs(listed) do
      missing[#missing + 1] = not found[name] and name or nil
    end
    assert.same({}, missing)
  end)
end)
