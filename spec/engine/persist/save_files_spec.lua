local files = require "spec.support.save_files"
local lfs = require "lfs"
local support = require "spec.support"

local village = dofile "spec/fixtures/saves/village.lua"

describe("a save file", function()
  local world, path, hash

  before_each(function()
    world, path = support.world({ max_memory = 2 ^ 24 }):use(village), support.folder() .. "/é 1.neap"
    world:step(5)
    world:save(path)
    world:step()
    hash = world:hash()
  end)
  after_each(support.cleanup)

  local function refuses(content, ...)
    local bad = support.write(path .. ".bad", content)
    support.fails(function() world:load(bad) end, "can't load '" .. bad .. "'", ...)
    assert.equal(hash, world:hash())
  end

  local function edited(wanted, edit)
    return files.file(files.edit(files.body(path), function(tag, content) return tag == wanted and edit(content) end))
  end

  local function names_in(folder)
    local names = {}
    for name in lfs.dir(folder) do
      if name:sub(1, 1) ~= "." then names[#names + 1] = name end
    end
    return names
  end

  it("is refused if it is cut short anywhere", function()
    local file = support.read(path)
    refuses("", "it is empty")
    for length = 1, #file - 1, 23 do
      refuses(file:sub(1, length), "cut short")
    end
  end)

  it("is refused if a bit has flipped, or something follows it", function()
    local file = support.read(path)
    for at = 6, #file, 19 do
      refuses(file:sub(1, at - 1) .. string.char(bit.bxor(file:byte(at), 4)) .. file:sub(at + 1), "damaged")
    end
    refuses(file .. "\n", "goes on past its end")
  end)

  it("is refused, with the cause, if it is something else or was copied as text", function()
    refuses("return function(world) end", "not a Neap save")
    refuses(support.read(path):gsub("\r\n", "\n") .. "", "line ends were converted")
    support.fails(function() world:load "spec" end, "is a folder")
    support.fails(function() world:load(path .. "x") end, "No such file")
  end)

  it("is refused if a later Neap wrote what this one needs and doesn't know", function()
    refuses(files.file(files.body(path), { format = 3 }), "format 3", "use a later Neap")
    refuses(files.file(files.body(path) .. files.section("NEXT", true, "")), "section NEXT", "use a later Neap")
  end)

  it("loads if a later Neap only added to it", function()
    world:load(path)
    local expected = world:hash()
    local longer = files.edit(files.body(path), function(_, content) return content .. files.word(7) end)
    support.write(path, files.file(longer .. files.section("NEXT", false, files.word(1))))
    assert.same({ "dropped: section NEXT, which a later Neap wrote" }, world:load(path))
    assert.equal(expected, world:hash())
  end)

  it("is refused if it claims absurd sizes, or more than the world may hold", function()
    refuses(files.file(files.body(path), { size = 2 ^ 60 }), "claims to hold")
    refuses(files.file(files.body(path) .. files.section("STRS", true, ("\0"):rep(2 ^ 25))), "raise max_memory")
    refuses(files.file(files.body(path), { size = 64 }), "it is damaged")
    refuses(files.file(files.body(path), { size = 2 ^ 20 }), "doesn't unpack")
    refuses(edited("ROWS", function(rows) return files.with_word(rows, 1, 2 ^ 61) end), "claims more than it holds")
    refuses(edited("STRS", function(texts) return files.with_word(texts, 2, 2 ^ 40) end), "claims more than it holds")
    support.fails(function() support.world({ max_entities = 5 }):load(path) end, "raise max_entities")
  end)

  it("is refused if its ids or links don't add up", function()
    refuses(edited("ROWS", function(rows) return files.with_word(rows, 2, 1) end), "is used twice")
    refuses(edited("LINK", function(links) return files.with_word(links, 3, 2 ^ 20) end), "a dead end")
    local function own_parent(links) return links:sub(1, 24) .. links:sub(17, 24) .. links:sub(33) end
    refuses(edited("LINK", own_parent), "its own ancestor")
  end)

  it("declares nothing in a world that refuses it", function()
    world = support.world()
    hash = world:hash()
    refuses(edited("LINK", function(links) return files.with_word(links, 3, 2 ^ 20) end), "a dead end")
    world:component("Book", { pages = "u8" })
  end)

  it("with any one word changed, is refused or loads, and the world goes on", function()
    local body, sound, refused = files.body(path), world:snapshot(), 0
    for number = 1, #body / 8, 7 do
      local value = ({ 0, 1, 3, 2 ^ 16, 2 ^ 32, 2 ^ 63 })[number % 6 + 1]
      support.write(path, files.file(files.with_word(body, number, value)))
      local loaded, problem = pcall(world.load, world, path)
      if not loaded and problem:find "can't load" then
        refused = refused + 1
      else
        pcall(world.step, world)
        world:restore(sound)
      end
      assert.equal(hash, world:hash())
    end
    assert.is_true(refused > 50)
  end)

  it("can't forge a Lua value with a NaN", function()
    local plain = support.world()
    plain:component("A", { x = "f32" })
    plain:resource("R", { x = "f32" })
    plain:spawn { A = { x = 1.5 } }
    plain.res.R.x = 1.5
    plain:save(path)
    plain:load(support.write(path, files.file((files.body(path):gsub("%z%z\192%?", "\255\255\255\255")))))
    local read = { tostring(plain.res.R.x) }
    plain:each({ read = { "A" } }, function(e) read[2] = tostring(e.A.x) end)
    assert.same({ "nan", "nan" }, read)
  end)

  it("stays whole, and alone, when a new one can't be written in full #nowindows", function()
    local old = support.read(path)
    local limited = 'ulimit -f 1; exec "$@"'
    local script = "spec/fixtures/saves/village.lua"
    local code, _, problem =
      support.execute { "sh", "-c", limited, "-", support.program, "run", script, "--ticks=9", "--save", path }
    assert.equal(1, code)
    assert.matches("can't save to .*File too large", problem)
    assert.equal(old, support.read(path))
    assert(os.remove(path .. ".old"))
    assert.same({ "é 1.neap" }, names_in(path:match "^.*/"))
  end)

  -- qemu writes /proc/self/maps to a file, so the limit would kill the process before it saves.
  it("stays whole if the process is killed while it writes a new one, and the next save tidies up #noarm64", function()
    local old = support.read(path)
    local saver = [[local world = require("neap").world { compile = false }
      world:use(dofile "spec/fixtures/saves/village.lua")
      world:step(9)
      world:save(...)]]
    local script = support.write(support.folder() .. "/saver.lua", saver)
    local limited = 'ulimit -c 0; ulimit -f 1; exec "$@"'
    local code = support.execute { "sh", "-c", limited, "-", support.program, "lua", script, path }
    assert.is_true(code > 128)
    assert.equal(old, support.read(path))
    assert.equal(2, #names_in(path:match "^.*/"))
    world:save(path)
    assert.same({ "é 1.neap" }, names_in(path:match "^.*/"))
  end)

  it("keeps its permissions, and is written through a link #nowindows", function()
    local link = path .. ".link"
    support.execute { "chmod", "640", path }
    assert(lfs.link(path, link, true))
    world:save(link)
    assert.same({ "link", "rw-r-----" }, { lfs.symlinkattributes(link, "mode"), lfs.attributes(path, "permissions") })
    world:load(path)
    assert.equal(hash, world:hash())
  end)

  it("is not written over a folder, and makes those that are missing", function()
    support.fails(function() world:save(support.folder()) end, "is a folder")
    local slot = support.folder() .. "/saves/first/slot1"
    world:save(slot)
    world:load(slot)
    support.fails(function() world:save(slot .. "/inside") end, "can't save to")
  end)
end)
