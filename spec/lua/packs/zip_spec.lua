local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"
local LIBRARY = support.LIBRARY

local contains, fails = support.contains, support.fails

local function little(value, count)
  local bytes = {}
  for i = 1, count do
    bytes[i], value = string.char(value % 256), math.floor(value / 256)
  end
  return table.concat(bytes)
end

local function crc32(bytes)
  local crc = -1
  for i = 1, #bytes do
    crc = bit.bxor(crc, bytes:byte(i))
    for _ = 1, 8 do
      crc = bit.bxor(bit.rshift(crc, 1), bit.band(0xEDB88320, -bit.band(crc, 1)))
    end
  end
  return bit.bnot(crc) % 2 ^ 32
end

---A zip of stored entries, each { name, text }, which may also claim a `size`, `mode`, `flags`, `method` or `crc`.
local function zip_of(entries)
  local body, directory, offset = {}, {}, 0
  for i, entry in ipairs(entries) do
    local name, text = entry[1], entry[2] or ""
    local shared = little(20, 2) .. little(entry.flags or 0, 2) .. little(entry.method or 0, 2) .. little(0, 4)
    shared = shared .. little(entry.crc or crc32(text), 4) .. little(#text, 4) .. little(entry.size or #text, 4)
    shared = shared .. little(#name, 4)
    body[i] = "PK\3\4" .. shared .. name .. text
    directory[i] = "PK\1\2\20\3" .. shared .. little(0, 8) .. little(entry.mode or 0, 2) .. little(offset, 4) .. name
    offset = offset + #body[i]
  end
  local listing, count = table.concat(directory), little(#entries, 2)
  local ending = "PK\5\6\0\0\0\0" .. count .. count .. little(#listing, 4) .. little(offset, 4) .. "\0\0"
  return table.concat(body) .. listing .. ending
end

local function manifest(version, name) return ('return { name = %q, version = %q }'):format(name or "air", version) end

describe("a pack's file", function()
  local root

  before_each(function() root = support.folder() end)
  after_each(support.cleanup)

  local function write(file, entries) support.write(root .. "/" .. file, zip_of(entries)) end
  local function version(name)
    local world = support.world { pack_path = { root } }
    world:pack(name or "air")
    return world:packs()[1].version
  end
  local function run(cache, ...)
    return support.execute { "env", "-C", root, "XDG_CACHE_HOME=" .. cache, support.program, ... }
  end

  it("may have a version in its name, and the latest is taken unless one has none", function()
    kit.folder(root .. "/air-1.9", { ["pack.lua"] = manifest "1.9" })
    assert.equal("1.9", version())
    write("air_v1.10.0.ZIP", { { "pack.lua", manifest "1.10" } })
    assert.equal("1.10", version())
    write("air.zip", { { "pack.lua", manifest "0.2" } })
    assert.equal("0.2", version())
    kit.folder(root .. "/air", { ["pack.lua"] = manifest "0.1" })
    assert.equal("0.1", version())
    assert.same({ "1.9", "0.2", "0.2" }, { version "air-1.9", version "air.zip", version(root .. "/air.zip") })
  end)

  it("is not taken for a version of another pack if its own name ends in a number", function()
    kit.folder(root .. "/level-2", { ["pack.lua"] = manifest("5", "level-2") })
    fails(function() version "level" end, "it is not in")
    kit.folder(root .. "/level-1", { ["pack.lua"] = manifest("1", "level") })
    assert.same({ "1", "5" }, { version "level", version "level-2" })
  end)

  it("may be a zip as people make them", function()
    local main, data = 'return { name = "air", version = (...).require "data.version" }', 'return "7"'
    for i, entries in ipairs {
      { { "pack.lua", main }, { "data/version.lua", data } },
      { { "./" }, { "./pack.lua", main }, { "./data/version.lua", data }, { "./data/" } },
      { { "air-main\\pack.lua", main }, { "air-main\\data\\" }, { "air-main\\data\\version.lua", data } },
      { { "README.txt" }, { "a/air/pack.lua", main }, { "a/air/data/version.lua", data }, { "a/air/x/pack.lua" } },
      { { "__MACOSX/pack.lua" }, { "air/._pack.lua" }, { "air/pack.lua", main }, { "air/data/version.lua", data } },
    } do
      write(("air-%d.zip"):format(i), entries)
      assert.equal("7", version())
    end
  end)

  it("gives as a zip, with a library and a dependency beside it, the hash that it gives as a folder", function()
    local keys = [[depends = { "base" }, declare = function(world)
      world:resource("Luck", { x = { "f64", default = luck } })
    end]]
    local source = support.folder()
    local folder = kit.manifest(source, "counter", keys, "local luck = math.random()")
    support.write(folder .. "/counter" .. LIBRARY, kit.counter())
    kit.manifest(source, "base")
    kit.manifest(root, "base")
    assert.equal(0, (support.execute { "env", "-C", source, "zip", "-qr", root .. "/counter-1.0.zip", "counter" }))
    local function hash(path)
      return (support.deterministic(function(world) world:pack(path) end, 2))
    end
    assert.equal(hash(source .. "/counter"), hash(root .. "/counter-1.0.zip"))
    contains(support.exits(0, "pack", "info", root .. "/counter-1.0.zip"), "\ncounter.")
  end)

  local many = {}
  for i = 1, 501 do
    many[i] = { i .. ("/d"):rep(100) }
  end
  for _, case in ipairs {
    { "leads out of it", { "../out.lua" } },
    { "leads out of it", { "a/../../out.lua" } },
    { "leads out of it", { "a\\..\\..\\out.lua" } },
    { "leads out of it", { "/out.lua" } },
    { "leads out of it", { "C:\\out.lua" } },
    { "is a symbolic link", { "link", "..", mode = 0xA1FF } },
    { "has a password", { "secret", flags = 1 } },
    { "zip it with deflate", { "odd", method = 14 } },
    { "over 1 GiB", { "a", size = 2 ^ 29 }, { "b", size = 2 ^ 29 } },
    { "over 50,000 files and folders", unpack(many) },
    { "a path of over 1000 bytes", { ("long/"):rep(300) } },
    { 'has "pack.lua" twice', { "./pack.lua" } },
    { 'has "a" twice', { "a" }, { "a/b" } },
    { "it is damaged", { "flipped", "text", crc = 1 } },
    { "it is damaged", { "short", "text", size = 9 } },
    { "it is damaged", { "long", "text", size = 2 } },
  } do
    it(("is refused as a zip with %s, and leaves nothing"):format(case[2][1]:sub(1, 20)), function()
      write("air.zip", { { "pack.lua", manifest "1" }, unpack(case, 2) })
      local cache = support.folder()
      local code, _, problems = run(cache, "pack", "info", "air.zip")
      assert.equal(1, code)
      contains(problems, "air.zip: ", case[1])
      assert.equal("", (select(2, support.execute { "find", cache, "!", "-type", "d" })))
    end)
  end

  it("is refused as a zip of no pack or of several, or cut short", function()
    write("air.zip", { { "air/mypack.lua" } })
    fails(version, "it has no pack.lua")
    write("air.zip", { { "a/pack.lua" }, { "b/pack.lua" } })
    fails(version, "several packs, such as a/ and b/")
    support.write(root .. "/air.zip", zip_of({ { "pack.lua", manifest "1" } }):sub(1, -30))
    fails(version, "download or make it again")
  end)

  if jit.os == "Windows" then
    it("is refused if Windows would take a name for a device, or for another file", function()
      for _, name in ipairs { "nul", "data/Aux.lua", "pack.lua:hidden", "pack.lua.", "a?" } do
        write("air.zip", { { "pack.lua", manifest "1" }, { name, "x" } })
        fails(version, "Windows allows no file named", name:match "[^/]*$")
      end
      write("air.zip", { { "pack.lua", manifest "1" }, { "PACK.lua", manifest "2" } })
      fails(version, "two names", "PACK.lua")
    end)
  end

  it("is unpacked again when it changes, and old copies go", function()
    local cache = support.folder()
    local function copies() return select(2, support.execute { "find", cache, "-type", "f" }) end
    write("other.zip", { { "pack.lua", manifest("1", "other") } })
    run(cache, "pack", "info", "other.zip")
    assert.equal(0, (support.execute { "touch", "-d", "@1", copies():match "^(.*)/other.zip/" }))
    write("air.zip", { { "pack.lua", manifest "1" }, { ".hidden/.file" } })
    contains(select(2, run(cache, "pack", "info", "air.zip")), "air 1")
    write("air.zip", { { "pack.lua", manifest "2" } })
    contains(select(2, run(cache, "pack", "info", "air.zip")), "air 2")
    assert.matches("^[^\n]*/air.zip/pack.lua\n$", copies())
  end)

  it("is itself a sweep's input, so its copy may go, but no later version may come", function()
    local cache = support.folder()
    kit.folder(root .. "/packs", { ["air-1.0.zip"] = zip_of { { "pack.lua", manifest "1" } } })
    support.write(root .. "/game.lua", "return function(world) world:metric('one', function() return 1 end) end")
    local function sweep() return run(cache, "sweep", "game.lua", "--pack=air", "--ticks=1", "--csv=out.csv") end
    assert.equal(0, (sweep()))
    cache = support.folder()
    assert.equal(0, (sweep()))
    write("packs/air-2.0.zip", { { "pack.lua", manifest "2" } })
    assert.equal(1, (sweep()))
  end)
end)
