local disk = require "neap.base.disk"
local files = require "neap.base.files"
local platforms = require "neap.base.platforms"
local support = require "spec.support"

local contains, fails = support.contains, support.fails

-- No one code page has all these letters.
local AWKWARD = "Zoë's 日本 файл"

local SCRIPT = [[
local helper = require "aidé"
return function(world)
  local speed = world:param("speed", 1)
  world:component("P", { x = "f64" })
  world:setup(function()
    for _, row in ipairs(world:read_csv "données.csv") do world:spawn { P = { x = row.x } } end
  end)
  local function move(e) e.P.x = e.P.x + speed * helper.step end
  world:system { name = "move", write = { "P" }, compile = true, each = move }
  world:metric("total", { sum = "P.x" })
end
]]

describe("a path with spaces and accents", function()
  local root

  before_each(function()
    root = support.folder() .. "/" .. AWKWARD
    files.make_folder(root)
  end)
  after_each(support.cleanup)

  ---As a user of this platform would type it.
  local function typed(name)
    local path = files.real(root) .. "/" .. name
    return platforms.IS_WINDOWS and path:gsub("/", "\\") or path
  end

  local function write_game()
    files.write(root .. "/jeu.lua", SCRIPT)
    files.write(root .. "/aidé.lua", "return { step = 0.5 }")
    files.write(root .. "/données.csv", "x\r\n1\r\n2\r\n")
  end

  local function write_pack(folder, code)
    files.make_folder(root .. "/" .. folder .. "/data")
    files.write(root .. "/" .. folder .. "/data/é.txt", "a\r\n")
    local manifest = "local pack = ...\nreturn { name = %q, version = '1', declare = function() %s end }"
    files.write(root .. "/" .. folder .. "/pack.lua", manifest:format(folder:match "%w+$", code))
    return typed(folder)
  end

  it("names a file that keeps its bytes, and can be replaced, cut and removed", function()
    local path = typed(AWKWARD)
    files.write(path, "old")
    files.write(path .. ".new", "a\r\n\26b\n")
    assert(disk.rename(path .. ".new", path))
    files.write(path, "c\n", "a")
    assert.equal("a\r\n\26b\nc\n", files.read(path))
    assert(disk.truncate(path, 2))
    assert.same({ AWKWARD }, files.list(root))
    assert.equal(2, disk.attributes(path, "size"))
    assert.near(os.time(), disk.attributes(path, "modification"), 60)
    files.remove(root)
    contains(select(2, files.read(path)), "No such file or directory")
  end)

  it("may be longer than 260 letters", function()
    local folder = root .. ("/" .. ("long"):rep(25)):rep(4)
    files.make_folder(folder)
    files.write(folder .. "/a", "b")
    assert.same({ { "a" }, "b" }, { files.list(folder), files.read(folder .. "/a") })
  end)

  it("gives world code the same bytes through io on every platform", function()
    local path, lines = typed "é.txt", {}
    support.world():use(function()
      local file = assert(io.open(path, "w"))
      file:write "a\r\nb\n"
      file:close()
      for line in io.lines(path) do
        lines[#lines + 1] = line
      end
    end)
    assert.same({ "a\r\nb\n", "a\r", "b" }, { files.read(path), unpack(lines) })
  end)

  it("works for run, inspect and sweep, whose files have no carriage returns", function()
    write_game()
    local script, save, csv = typed "jeu.lua", typed "é.neap", typed "é.csv"
    support.exits(0, "run", script, "--ticks", "1", "--save", save, "--csv", csv)
    support.exits(0, "run", script, "--ticks", "1", "--load", save, "--save", save, "--csv", csv)
    assert.equal("tick,total\n0,3\n1,4\n2,5\n", files.read(csv))
    contains(support.exits(0, "inspect", save), "P")
    local sweep = { "sweep", script, "--ticks", "2", "--set", "speed=1,2", "--csv", typed "ü.csv" }
    support.exits(0, unpack(sweep))
    assert.equal("run,seed,speed,tick,total\n1,1,1,2,5\n2,2,2,2,7\n", files.read(typed "ü.csv"))
    files.write(root .. "/données.csv", "x\n3\n")
    contains(select(2, support.exits(1, unpack(sweep))), "données.csv has changed")
  end)

  it("is found in NEAP_PATH, among other folders", function()
    write_pack("mods/air", "print(#pack.read 'data/é.txt')")
    local script = root .. "/empty.lua"
    files.write(script, "return function() end")
    local list = typed "none" .. platforms.HERE.separator .. typed "mods"
    local words = { "env", "NEAP_PATH=" .. list, support.program, "run", script, "--pack", "air" }
    local _, out, problems = support.execute(words)
    assert.equal("3\n", out, problems)
  end)

  it("is no pack of plain Lua if its library is for another platform", function()
    local folder = write_pack("air", "")
    files.write(folder .. (platforms.IS_WINDOWS and "/air.so" or "/air.dll"), "")
    local missing = "air" .. platforms.HERE.library .. " is missing"
    fails(function() support.world():pack(folder) end, "its library is for", missing)
  end)

  if not platforms.IS_WINDOWS then return end

  it("leads a sandboxed pack nowhere outside its folder, however Windows lets it be written", function()
    files.write(root .. "/secret.txt", "secret")
    local secret = typed "secret.txt"
    local paths = {
      "..\\secret.txt",
      "data\\..\\..\\secret.txt",
      ".. \\secret.txt",
      secret,
      secret:sub(3),
      secret:upper(),
      "Z:secret.txt",
      "\\\\?\\" .. secret,
      "nul",
      "data/CON.txt",
      "com1 .x",
      "pack.lua:x",
      "pack.lua.",
    }
    for i, path in ipairs(paths) do
      local folder = write_pack("air" .. i, ("pack.read %q"):format(path))
      fails(function() support.world():pack(folder) end, "outside its folder")
    end
    support.world():pack(write_pack("air", [[assert(pack.read "DATA\\é.txt" == "a\r\n")]]))
  end)

  it("works in a host whose code page isn't UTF-8", function()
    write_game()
    local host = support.write(
      support.folder() .. "/host.lua",
      ([[
        local script, pack, save = %q, %q, %q
        assert(not io.open(script), "the code page is UTF-8")
        local world = require("neap").world()
        world:reload(script)
        world:pack(pack)
        world:step(2)
        world:save(save)
        world:load(save)
        io.write(world:measure().total)
      ]]):format(typed "jeu.lua", write_pack("air", "assert(#pack.read 'data/é.txt' == 3)"), typed "é.neap")
    )
    local luajit = files.parent(support.program) .. "/luajit.exe"
    local cache = "XDG_CACHE_HOME=" .. typed "cache"
    local _, out, problems = support.execute { "env", cache, "TMPDIR=" .. root, "wine", luajit, host }
    assert.equal("5", out, problems)
    assert.truthy(files.list(root .. "/cache/neap")[1])
  end)
end)
