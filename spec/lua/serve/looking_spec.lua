local served = require "spec.support.served"
local support = require "spec.support"

describe("looking at a served world #native", function()
  after_each(served.cleanup)

  local BLUE, BACKGROUND = "#4da3ff", "#10141c"

  it("draws a default view from Position, pans, zooms and picks", function()
    local client = served.script(served.HERD)
    assert.is_true(client:get("outline").default_view)
    local fitted = client:frame { width = 400, height = 100, selected = 3 }
    assert.same({ 105, 20, BLUE, BACKGROUND }, { fitted.x, fitted.drawn, fitted.pixel(30, 0), fitted.pixel(35, 0) })
    assert.same({ x = 30, y = 0, size = 0 }, fitted.selected)
    local near = client:frame { width = 100, height = 100, x = 31, y = 1, scale = 20 }
    assert.same({ BLUE, BACKGROUND }, { near.pixel(30, 0), near.pixel(31, 1) })
    local hidden = client:frame { width = 99, height = 99, x = 30, y = 0, scale = 9, hide = "0" }
    assert.equal(BACKGROUND, hidden.pixel(30, 0))
    assert.same({ id = 3 }, client:get("pick", { x = 32, y = 1, radius = 20 }))
    assert.equal("{}", (client:bytes("pick", { x = 35, y = 0, radius = 1 })))
  end)

  it("draws only the cells in sight, and each of them once zoomed in on a large grid", function()
    local client = served.script [[return function(world)
      world:grid("Map", { wall = "bool" }, { size = { 3000, 3000 } })
      world:setup(function() world:cell("Map", 2001, 1001).wall = true end)
      world:view { grid = "Map", color = "Map.wall", palette = { "black", "white" } }
      world:view { grid = "Map", color = "red", opacity = 0.001, where = "Map.wall" }
    end]]
    assert.is_true(client:frame({ width = 100, height = 100 }).drawn <= 100 * 100)
    local near = client:frame { width = 100, height = 100, x = 2000, y = 1000, scale = 10 }
    assert.same({ 122, "#ffffff", "#000000" }, { near.drawn, near.pixel(2001.5, 1001.5), near.pixel(2000.5, 1001.5) })
    assert.equal(0, client:frame({ width = 9, height = 9, x = -1e30, y = 1e30, scale = 1 }).drawn)
    assert.same({ grid = "Map", at = { 2001, 1001 } }, client:get("pick", { x = 2001.9, y = 1001.2, radius = 0 }))
    client:post("set", { grid = "Map", at = { 3, 4 }, field = "wall", value = "true" })
    assert.equal("true", client:get("cell", { grid = "Map", at = "3,4" }).fields[1].text)
    local walls = client:get("entities", { filter = "Map where Map.wall" })
    assert.same({ 2, { 3, 4 } }, { walls.total, walls.rows[1].at })
  end)

  it("thins a crowd while it runs, and draws all of it when paused", function()
    local client = served.script [[return function(world)
      world:component("Position", { x = "f32", y = "f32" })
      world:setup(function() world:spawn_many(1e6, { Position = {} }, function(e, i) e.Position.x = i end) end)
    end]]
    client:post "run"
    local running = client:frame { width = 200, height = 50 }
    assert.is_true(running.drawn < 2e5 and running.marks > 0.99e6)
    client:post "pause"
    assert.equal(1e6, client:frame({ width = 200, height = 50 }).drawn)
    assert.same({ id = 777777 }, client:get("pick", { x = 777777.2, y = 0, radius = 5 }))
    assert.equal(1e6, client:get("entities", { filter = "Position", offset = 999999 }).rows[1].id)
  end)

  it("says when there is nothing to draw, or a view or a metric fails", function()
    support.fails(function() served.script("return function() end"):frame { width = 9, height = 9 } end, "409")
    local client = served.script(served.herd_with("local moves = 0", [[local moves = 0
      world:view { x = "Position.x", y = function() error "no y" end }
      world:metric("bad", function() error "no value" end)]]))
    support.fails(function() client:frame { width = 9, height = 9 } end, "400", "no y")
    local state = client:post "step"
    assert.same({ 1, client.path, 12 }, { state.tick, state.problem.file, state.problem.line })
  end)

  it("pages through a filtered table", function()
    local client = served.script(served.HERD)
    assert.same({ id = 1, cells = { "Cow Position" } }, client:get("entities").rows[1])
    local filter = "Cow.name Position.x where Cow.side == red and Position.x > 45"
    local page = client:get("entities", { filter = filter, offset = 2, limit = 2 })
    assert.same({ 8, { "Cow.name", "Position.x" } }, { page.total, page.columns })
    assert.same({ { id = 10, cells = { '"cow 10"', "100" } }, { id = 12, cells = { '"cow 12"', "120" } } }, page.rows)
    assert.equal(2, client:get("entities", { filter = "Position.x <= 20" }).total)
    assert.equal(0, client:get("entities", { filter = "-Cow" }).total)
    assert.same({ { id = 12, cells = { "Cow Position" } } }, client:get("entities", { filter = "#12" }).rows)
    assert.equal(0, client:get("entities", { filter = "99" }).total)
    support.fails(function() client:get("entities", { filter = "Cow.fed > 1 or Cow.tame" }) end, "joined by `and`")
    support.fails(function() client:get("entities", { filter = "Cw" }) end, "400", 'did you mean "Cow"')
  end)

  it("finds a field that a filter names alone, and shows values as they are typed", function()
    local client = served.script(served.herd_with("local moves", 'world:component("Size", { y = "f32" }) local moves'))
    local page = client:get("entities", { filter = "side pal where x>190 and not tame and side == red" })
    assert.same({ "Cow.side", "Cow.pal", "Position.x", "Position.y" }, page.columns)
    assert.same({ { id = 20, cells = { "red", "none", "200", "0" } } }, page.rows)
    assert.equal(20, client:get("entities", { filter = "Position where y == 0" }).total)
    support.fails(function() client:get("entities", { filter = "y == 0" }) end, "Position.y or Size.y")
  end)

  it("edits fields and resources, and follows links", function()
    local client = served.script(served.HERD)
    local function set(field, value) client:post("set", { id = 2, component = "Cow", field = field, value = value }) end
    for field, value in pairs { name = " é ", side = "blue", fed = "-3", tame = "true", pal = "5" } do
      set(field, value)
      assert.equal(value, client:fields(2)["Cow." .. field])
    end
    assert.equal(5, client:get("entity", { id = 2 }).components[1].fields[3].entity)
    set("pal", "none")
    assert.equal("none", client:fields(2)["Cow.pal"])
    support.fails(function() set("pal", "999") end, "400", "there is no entity 999")
    support.fails(function() set("side", "rde") end, "400", "red")
    client:post("set", { resource = "Wind", field = "x", value = "0.25" })
    assert.equal("0.25", client:get("resources").resources[1].fields[1].text)
    local links = client:get("entity", { id = 2 }).links
    assert.same({ { relation = "Follows", direction = "out", total = 1, ends = { { id = 1 } } } }, links)
    assert.equal(19, client:get("entity", { id = 1 }).links[1].total)
    assert.is_false(client:get("entity", { id = 999 }).alive)
  end)

  it("shows and edits arrays, groups and lists, and sends any bytes as text", function()
    local client = served.script [[return function(world)
      world:component("Unit", {
        slots = { "i32", count = 2 }, home = { x = "f32" }, note = "string", brain = "object",
        path = { "list", of = { x = "f32" } }, tags = { "list", of = "string" },
      })
      world:setup(function()
        local id = world:spawn { Unit = { path = { { x = 1 } }, tags = { "a" }, note = "\255\0", brain = { 1 } } }
        world:set(id, "Unit", { home = { x = 0 / 0 } })
      end)
    end]]
    assert.same({ "nan", [["\xff\x00"]] }, { client:fields(1)["Unit.home.x"], client:fields(1)["Unit.note"] })
    for _, field in ipairs { "slots[2]", "home.x", "path[1].x", "tags[1]" } do
      client:post("set", { id = 1, component = "Unit", field = field, value = "7" })
      assert.equal("7", client:fields(1)["Unit." .. field])
    end
    local brain = { id = 1, component = "Unit", field = "brain", value = "1" }
    support.fails(function() client:post("set", brain) end, "can't be typed")
  end)

  it("sends the metrics as they come, and the CSV that neap run writes", function()
    local client = served.script(served.HERD)
    client:step(3)
    local first = client:get "metrics"
    assert.same({ 0, 1, 2, 3 }, first.ticks)
    assert.same({ name = "height", metric = "height", values = { 0, 1, 2, 3 }, last = 3 }, first.series[1])
    client:step(2)
    assert.same({ 4, 5 }, client:get("metrics", { era = first.era, since = 3 }).ticks)
    local csv, head = client:bytes "metrics.csv"
    assert.equal(support.exits(0, "run", client.path, "--ticks", "5", "--csv", "-"), csv)
    support.contains(head, 'filename="sim-5.csv"')
    client:step(9000)
    local long = client:get("metrics", { era = first.era, since = 5 })
    assert.is_true(long.era ~= first.era and #long.ticks <= 4000 and long.ticks[1] == 0)
  end)

  it("drops the plot of a metric that is renamed", function()
    local client = served.script(served.HERD)
    client:step(3)
    local era = client:get("metrics").era
    support.write(client.path, served.herd_with('"height"', '"level"'))
    client:await(function(state) return state.notes[1] end)
    local metrics = client:get("metrics", { era = era, since = 3 })
    assert.same({ 4, 2, "level" }, { #metrics.ticks, #metrics.series, metrics.series[1].name })
    support.contains(client:bytes "metrics.csv", "tick,level,wind\n")
  end)

  it("leaves the hash alone when a metric or a view assigns to a variable of a system's", function()
    local client = served.script(served.herd_with("local moves = 0", [[local moves = 0
      world:view { x = "Position.x", y = function() moves = moves + 1 return 0 end }
      world:metric("moves", function() local n = moves moves = 0 return n end)]]))
    support.contains(client:step(1).problem.message, 'metric "moves"', "the variable moves")
    assert.equal(20, client:frame({ width = 9, height = 9 }).drawn)
    client:post "dismiss"
    client:step(4)
    assert.equal(served.hash_of(client.path, 5), client:hash())
  end)

  it("shows a metric that is added while it is paused", function()
    local client = served.script(served.HERD)
    client:step(3)
    support.write(client.path, served.herd_with("local moves", 'world:metric("cows", { count = "Cow" }) local moves'))
    client:await(function(state) return state.notes[1] end)
    local metrics = client:get "metrics"
    assert.same({ { 0, 1, 2, 3 }, "cows", 20 }, { metrics.ticks, metrics.series[1].name, metrics.series[1].last })
  end)

  it("downloads a picture and a save", function()
    local client = served.script(served.HERD)
    client:step(5)
    assert.equal("\137PNG", client:bytes("picture.png"):sub(1, 4))
    local save = support.folder() .. "/herd.neap"
    support.write(save, (client:bytes "save.neap"))
    assert.equal(served.hash_of(client.path, 9), served.hash_of(client.path, 4, "--load", save))
  end)

  it("gives the plan, with each thread's spans and each system's time, body and pack", function()
    local client = served.launch("serve", "samples/fountain.lua", "--paused", "--threads=2", "--set=particles=5e4")
    client:step(31)
    local plan, systems, ran = client:get "plan", {}, {}
    for _, system in ipairs(plan.systems) do
      systems[system.name] = system
      assert.is_true(system.seconds > 0 and system.stage > 0, system.name)
    end
    assert.same({ 31, { "main", "worker 1" }, "kernel" }, { plan.tick, plan.threads, systems.move.body })
    for _, span in ipairs(plan.spans) do
      ran[span.system or span.name] = true
      assert.is_true(span.start >= 0 and span.start + span.seconds <= plan.seconds + 1e-9)
    end
    assert.same({ true, true }, { ran.spray, ran["sync point"] }, require("cjson").encode(plan.spans))
    client = served.script(served.herd_with("+ pace", "+ #os.getenv 'PATH'"))
    support.contains(client:get("plan").systems[2].not_compiled, "it uses os")
  end)
end)
