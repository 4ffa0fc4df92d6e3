local ffi = require "ffi"
local support = require "spec.support"

ffi.cdef [[
  uint8_t *stbi_load(const char *path, int *width, int *height, int *channels, int wanted);
  uint8_t *stbi_load_gif_from_memory(const char *bytes, int length, int **delays, int *width, int *height,
                                     int *frames, int *channels, int wanted);
  void stbi_image_free(void *pixels);
]]

-- An image's size, and `at(x, y, frame)` for a pixel's colour, all from 0 and the top left.
local function decode(path)
  local stb = ffi.load "stb"
  local n, bytes = ffi.new("int[4]", 0, 0, 1, 0), support.read(path)
  local pixels = path:find "gif$" and stb.stbi_load_gif_from_memory(bytes, #bytes, nil, n, n + 1, n + 2, n + 3, 4)
    or stb.stbi_load(path, n, n + 1, n + 3, 4)
  assert(pixels ~= nil, "not an image")
  local image, copy = { width = n[0], height = n[1], frames = n[2] }, ffi.string(pixels, 4 * n[0] * n[1] * n[2])
  stb.stbi_image_free(pixels)
  function image.at(x, y, frame)
    local at = 4 * (((frame or 0) * image.height + y) * image.width + x)
    return ("#%02x%02x%02x"):format(copy:byte(at + 1, at + 3))
  end
  return image
end

local function world_of(...)
  local world = support.world()
  world:component("P", { x = "f64", y = "f64", kind = { "enum", "a", "b" }, name = "string" })
  for _, fields in ipairs { ... } do
    world:spawn { P = fields }
  end
  return world
end

local function draw(world)
  local path = support.folder() .. "/größe 1.png"
  world:picture(path)
  return decode(path)
end

local function view(world, spec)
  spec.x, spec.y = spec.x or "P.x", spec.y or "P.y"
  world:view(spec)
end

describe("a picture #nowindows", function()
  after_each(support.cleanup)

  it("has the colours that a function returns", function()
    local world = world_of({ x = 0.5, y = 0.5, name = "red" }, { x = 1.5, y = 0.5, name = "#123" })
    world:camera { bounds = { 0, 0, 3, 1 }, width = 30 }
    view(world, { size = 1, color = function(e) return tonumber(e.P.name) or e.P.name end })
    assert.equal("#112233", draw(world).at(15, 5))
    local last = world:spawn { P = { x = 2.5, y = 0.5, name = "#abcdef" } }
    local image = draw(world)
    assert.same({ "#f2545b", "#112233", "#abcdef" }, { image.at(5, 5), image.at(15, 5), image.at(25, 5) })
    for name, message in pairs { gren = 'did you mean "green"', ["1"] = "both numbers and colours" } do
      world:set(last, "P", { name = name })
      support.fails(function() draw(world) end, message)
    end
  end)

  it("has a square for each cell of a grid, but for those that are given no colour", function()
    local world = support.world()
    world:grid("Map", { heat = "f32", wall = "bool" }, { size = { 4, 2, 2 } })
    world:cell("Map", 1, 0, 1).heat, world:cell("Map", 2, 1, 1).wall, world:cell("Map", 0, 0, 0).wall = 1, true, true
    world:camera { bounds = { 0, 0, 4, 2 }, width = 40 }
    world:view { grid = "Map", z = 1, color = "Map.heat", palette = { "#000", "#f00" } }
    world:view { grid = "Map", z = 1, color = "Map.wall", palette = { [true] = "#0f0" } }
    world:view { grid = "Map", color = function(c) return c.x == 3 and 1 or nil end, palette = { "#00f" } }
    local image = draw(world)
    assert.same(
      { "#000000", "#ff0000", "#ff0000", "#00ff00", "#0000ff" },
      { image.at(9, 19), image.at(10, 19), image.at(19, 10), image.at(25, 5), image.at(35, 5) }
    )
    support.fails(function() world:view { grid = "Map", x = "Map.heat" } end, "takes no x")
  end)

  it("has an entity with whole coordinates in the middle of its cell", function()
    local world = world_of { x = 3, y = 1 }
    world:grid("Map", { heat = "f32" }, { size = { 4, 2 } })
    world:component("Tile", { x = "i32", y = "u8" })
    world:spawn { Tile = { x = 1, y = 0 } }
    world:camera { bounds = { 0, 0, 4, 2 }, width = 40, background = "#000" }
    view(world, { x = "Tile.x", y = "Tile.y", size = 1, shape = "square", color = "#f00" })
    view(world, { size = 1, shape = "square", color = "#0f0" })
    local image = draw(world)
    assert.same(
      { "#ff0000", "#ff0000", "#000000", "#00ff00" },
      { image.at(10, 19), image.at(19, 10), image.at(9, 19), image.at(26, 13) }
    )
  end)

  it("has y upwards, later layers on top, and only the entities that match", function()
    local world = world_of { x = 1, y = 1 }
    world:component "Tag"
    world:spawn { P = { x = 3, y = 3 }, Tag = true }
    world:camera { bounds = { 0, 0, 8, 4 }, width = 80, background = "#000" }
    view(world, { size = 2, shape = "square", color = "#f00" })
    view(world, { size = 2, color = "#0f0", with = { "Tag" } })
    local image = draw(world)
    assert.same({ 80, 40 }, { image.width, image.height })
    assert.same(
      { "#ff0000", "#00ff00", "#ff0000", "#000000" },
      { image.at(10, 30), image.at(30, 10), image.at(20, 0), image.at(19, 0) }
    )
  end)

  it("takes colours from an enum, a number or a function", function()
    for _, spec in ipairs {
      { color = "P.kind", palette = { a = "#00f", b = "#ff0" } },
      { color = "P.x", palette = { "#00f", "#ff0" } },
      { color = function(e) return 100 * e.P.x - 100 end, range = { 0, 1 }, palette = { "#00f", "#ff0" } },
    } do
      local world = world_of({ x = 0.5, y = 0.5 }, { x = 1.5, y = 0.5, kind = "b" })
      world:camera { bounds = { 0, 0, 2, 1 }, width = 40 }
      view(world, spec)
      local image = draw(world)
      assert.same({ "#0000ff", "#ffff00" }, { image.at(10, 10), image.at(30, 10) })
    end
  end)

  describe("of links", function()
    local function network(options)
      local world = world_of()
      world:component "Hidden"
      world:relation("Road", { load = "f32" }, options)
      local hub = world:spawn { P = { x = 5.5, y = 5.5 } }
      for i, place in ipairs { { x = 35.5, y = 5.5 }, { x = 5.5, y = 1e300 }, { x = 5.5, y = 1e9 }, { x = 0 / 0 } } do
        world:relate(hub, "Road", world:spawn { P = place }, { load = i })
      end
      world:relate(hub, "Road", world:spawn { P = { x = 35.5, y = 35.5 }, Hidden = true })
      world:relate(hub, "Road", world:spawn { Hidden = true })
      world:relate(hub, "Road", hub)
      world:camera { bounds = { 0, 0, 40, 40 }, width = 40, background = "#000" }
      return world
    end

    it("has one line for each link whose ends both match, however far one is", function()
      for _, symmetric in ipairs { false, true } do
        local world = network { symmetric = symmetric }
        view(world, { links = "Road", color = "#fff", opacity = 0.5, without = { "Hidden" } })
        local hash, image = world:hash(), draw(world)
        assert.same(
          { "#808080", "#808080", "#000000", "#000000", "#000000" },
          { image.at(20, 34), image.at(5, 0), image.at(20, 33), image.at(20, 19), image.at(37, 34) }
        )
        assert.equal(hash, world:hash())
      end
    end)

    it("takes a line's colour and width from its link, or from a function", function()
      for _, color in ipairs { "Road.load", function(e, to, link) return e.id ~= to and link.load or nil end } do
        local world = network()
        local palette = { "#f00", "#00f" }
        view(world, { links = "Road", color = color, size = "Road.load", range = { 1, 3 }, palette = palette })
        local image = draw(world)
        assert.same(
          { "#ff0000", "#000000", "#0000ff", "#000000" },
          { image.at(20, 34), image.at(20, 35), image.at(4, 9), image.at(3, 9) }
        )
      end
    end)

    it("refuses what can't be drawn", function()
      local world = network()
      support.fails(function() view(world, { links = "Raod" }) end, "Raod", "Road")
      support.fails(function() view(world, { links = "Road", color = "Road.lod" }) end, "lod")
      support.fails(function() view(world, { links = "Road", shape = "square" }) end, "takes no grid or shape")
    end)
  end)

  it("of a plot has the same lines and text as the SVG, at twice the size", function()
    local folder = support.folder()
    local script = 'return function(world) world:metric("größe", function() return world.tick ^ 2 end) end'
    for _, name in ipairs { "/p.png", "/p.svg" } do
      support.exits(0, "run", support.write(folder .. "/m.lua", script), "--ticks", 9, "--plot", folder .. name)
    end
    local image, svg = decode(folder .. "/p.png"), support.read(folder .. "/p.svg")
    assert.equal(2 * svg:match 'width="(%d+)"', image.width)
    local _, points = svg:match('.*points="([^"]*)"'):gsub("(%S+),(%S+)", function(x, y)
      assert.equal("#0072b2", image.at(math.floor(2 * x), math.floor(2 * y)))
    end)
    assert.equal(10, points)
    local x, y = svg:match 'translate%((%S+) (%S+)%)"[^>]*>größe<'
    local inked = 0
    for column = math.floor(2 * x), 2 * x + 70 do
      inked = inked + (image.at(column, math.floor(2 * y) - 6) == "#222222" and 1 or 0)
    end
    assert.is_true(inked > 5 and inked < 40, inked)
  end)

  it("frames what there is, and passes over what has no place", function()
    local world = world_of({ x = 1e6, y = -5 }, { x = 0 / 0 }, { y = 1 / 0 })
    view(world, { color = "white" })
    local image = draw(world)
    assert.same({ "#ffffff", "#10141c" }, { image.at(400, 400), image.at(380, 400) })
  end)

  it("is drawn of an empty world, and of marks far outside it or far larger", function()
    local world = world_of()
    world:camera { width = 8 }
    view(world, { color = "white", size = 1e30 })
    assert.equal("#10141c", draw(world).at(4, 4))
    for _, x in ipairs { -1e308, 1e308, 0 } do
      world:spawn { P = { x = x, y = x } }
    end
    assert.equal(8, draw(world).width)
    world:camera { width = 8, bounds = { 0, 0, 1, 1 } }
    assert.equal("#ffffff", draw(world).at(4, 4))
  end)

  it("refuses a bad view where it is declared", function()
    local world = world_of {}
    support.fails(function() draw(world) end, "nothing to draw")
    for text, spec in pairs {
      ['"color"'] = { colour = "red" },
      ['no field "z"'] = { x = "P.z" },
      ["of type string"] = { y = "P.name" },
      ['"orange"'] = { color = "ornge" },
      ["positive"] = { size = -1 },
      ["low below high"] = { color = "P.x", range = { 1, 1 } },
      ["Absent"] = { with = { "Absent" } },
    } do
      support.fails(function() view(world, spec) end, text, "pictures_spec.lua:")
    end
    support.fails(function() world:camera { width = 1e6 } end, "8192")
    view(world, { size = function() return world:random() end })
    support.fails(function() draw(world) end, "the view at", "may only read")
  end)
end)

describe("a film #nowindows", function()
  after_each(support.cleanup)

  local MOVER = [[return function(world)
    world:component("P", { x = "f32" })
    world:spawn { P = { x = 0.5 } }
    world:system { name = "move", write = { "P" }, each = function(e, ctx)
      e.P.x = e.P.x + 1
      assert(ctx.tick < 7, "too far")
    end }
    world:camera { bounds = { 0, 0, 8, 1 }, width = 8, background = "#123456" }
    world:view { x = "P.x", y = 0.5, size = 1, shape = "square", color = "#fedcba" }
  end]]

  local function run(...) return support.neap("run", support.write(support.folder() .. "/s.lua", MOVER), ...) end

  it("has a frame for each recorded tick, in the views' own colours", function()
    local path = support.folder() .. "/f.gif"
    assert.equal(0, (run("--film", path, "--ticks", 5, "--every", 2)))
    local film = decode(path)
    assert.equal(4, film.frames)
    for frame, place in ipairs { 0, 2, 4, 5 } do
      for x = 0, 7 do
        assert.equal(x == place and "#fedcba" or "#123456", film.at(x, 0, frame - 1))
      end
    end
  end)

  it("is whole after a run that fails", function()
    local path = support.folder() .. "/f.gif"
    assert.equal(1, (run("--film", path)))
    assert.equal(7, decode(path).frames)
    assert.equal(";", support.read(path):sub(-1))
  end)

  it("and a picture are refused before the run if they can't be written", function()
    assert.equal(2, (run("--film", "f.mp4")))
    local code, _, err = run("--picture", "/dev/null/p.png")
    assert.equal(1, code)
    assert.matches("can't write", err)
  end)
end)
