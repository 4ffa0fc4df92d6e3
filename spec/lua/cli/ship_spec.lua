-- `neap ship`. What needs wine, mingw or a bare root is in spec/ports/shipped.lua.
local installed = require "spec.support.installed"
local support = require "spec.support"

local RULES = [[return function(world)
  world:component("P", { x = "f32" })
  world:setup(function() world:spawn { P = {} } end)
  world:system { name = "add", write = { "P" }, each = function(e) e.P.x = e.P.x + 1 end }
end]]

describe("neap ship #native", function()
  local folder

  before_each(function() folder = installed.folder() end)
  after_each(support.cleanup)

  local function shell(commands)
    local variables = { PATH = installed.BUILD .. ":" .. os.getenv "PATH", ROOT = support.root, RULES = RULES }
    variables.BUILD = installed.BUILD
    return installed.shell(folder, commands, variables)
  end

  local function refused(commands, ...)
    support.contains(shell(("if { %s; } 2>&1; then exit 1; fi"):format(commands)), ...)
    assert.equal("", shell "find . -name '.ship-*'")
  end

  local function game() shell 'mkdir game; echo "$RULES" >game/main.lua' end

  ---What passes for Neap for Windows, up to the point of running it.
  local function runtime()
    shell [[mkdir -p win/{lua,neap_home/licences}; touch win/{neap.exe,{neap_core,lua51,lfs,cjson}.dll}
      cp "$BUILD/neap_home/revision" win/neap_home]]
  end

  it("says what to get for Windows", function()
    game()
    refused("neap ship game --for windows", "needs Neap for Windows", "./dev package --for windows", "--runtime")
    refused("neap ship game --for windows --runtime game", "has no neap.exe")
    runtime()
    local absent = "CC_WINDOWS=/absent/gcc neap ship game --for windows --runtime win"
    refused(absent, "/absent/gcc was not found", "gcc-mingw-w64-x86-64-posix", "--no-bake")
    refused("echo 0 >win/neap_home/revision; neap ship game --for windows --runtime win", "from other sources")
  end)

  it("refuses what is no game, or no LÖVE", function()
    game()
    refused("neap ship nothing", "there is no 'nothing'")
    refused("mkdir empty; neap ship empty", "has no main.lua; name the file")
    refused("neap ship game --script other.lua", "other.lua is no file in")
    refused("neap ship game --love empty", "has no LÖVE for Linux")
    refused("neap ship game --name a/b", "--name must be a plain name")
    refused([[neap ship game --trust 'a"&b']], "--trust takes a pack's name")
    refused("cp game/main.lua .; neap ship main.lua", "move the game to a folder of its own")
    runtime()
    local old = "mkdir love; touch love/love.exe; echo 'LuaJIT 2.1.0-beta3' >love/lua51.dll"
    refused(old .. "; neap ship game --for windows --runtime win --love love", "LÖVE 11.5 or later")
  end)

  it("refuses a game none of whose scripts runs", function()
    runtime()
    shell [[mkdir game; touch game/main.lua; echo 'return function(world) error "broken" end' >game/rules.lua]]
    refused("CC_WINDOWS=true neap ship game --for windows --runtime win", "rules.lua:1: broken", "none of the game's")
  end)

  it("leaves alone a folder that it didn't make", function()
    game()
    refused("mkdir -p dist/game-linux; echo mine >dist/game-linux/notes; neap ship game", "is in the way")
    assert.equal("mine\n", shell "cat dist/game-linux/notes")
  end)

  it("refuses names that Windows can't have, links in a circle, and packs with no DLL", function()
    game()
    runtime()
    local ship = "; neap ship game --for windows --runtime win --no-bake"
    refused("touch game/aux.lua" .. ship, "Windows allows no file", "aux.lua")
    refused("rm game/aux.lua; touch game/{Map,map}.csv" .. ship, "Map.csv", "for one file")
    refused("rm game/*.csv; ln -s . game/loop" .. ship, "loop is a link to a folder that it lies in")
    shell [[rm game/loop; mkdir -p game/packs/air; touch game/packs/air/air.so
      echo 'return { name = "air", version = "1.0" }' >game/packs/air/pack.lua]]
    refused(":" .. ship, "packs/air", "air.dll is missing")
    refused("(cd game/packs; zip -qrm air.zip air)" .. ship, "packs/air.zip", "air.dll is missing")
  end)

  it("keeps an earlier folder in which the game has saved, and no other", function()
    game()
    runtime()
    local ship = "neap ship game --for windows --runtime win --no-bake;"
    shell(ship .. ship .. "echo 1 >dist/game-windows/game/.slot;" .. ship)
    support.contains(shell("echo 2 >>dist/game-windows/game/main.lua;" .. ship), "kept as", "game-windows.old2")
    assert.equal("game-windows game-windows.old game-windows.old2 game-windows.zip\n", shell "cd dist; echo *")
    assert.equal("1\n", shell "cat dist/game-windows.old/game/.slot")
  end)

  it("ships a zip of the game's own, but not the runtime that lies in its folder", function()
    game()
    runtime()
    local printed = shell [[mv win game; cd game; touch stained-windows.zip
      neap ship . --for windows --runtime win --no-bake >&2; neap ship . --for windows --runtime win --no-bake]]
    support.contains(printed, "game/ has main.lua, stained-windows.zip\n")
  end)

  it("leaves out the author's saves, notes and backups, but not levels or what the game reads", function()
    game()
    runtime()
    local ship = "neap ship game --for windows --runtime win --no-bake"
    local listing = " 2>&1; cd dist/game-windows/game; find . -type f | LC_ALL=C sort | xargs"
    shell [[cd game; mkdir levels saves art; touch TODO.md notes.txt README.md main.lua~ art/{a,b}.psd
      neap run main.lua --ticks 1 --save slot1 --record bug.rec; neap types main.lua
      cp slot1 levels/1.neap; cp slot1 saves/2.neap; cp slot1 start.neap
      sed -i '1i io.open("notes.txt"):close()' main.lua]]
    support.contains(
      shell(ship .. listing),
      "left out TODO.md, bug.rec, main.lua~, neap-types, saves/2.neap, slot1, start.neap;",
      "\n./README.md ./art/a.psd ./art/b.psd ./levels/1.neap ./main.lua ./notes.txt\n"
    )
    local chosen = " --include start.neap --include game/saves/ --exclude art --include art/b.psd --exclude notes.txt"
    support.contains(
      shell(ship .. chosen .. listing),
      "the game reads notes.txt, which is left out",
      "\n./README.md ./art/b.psd ./levels/1.neap ./main.lua ./saves/2.neap ./start.neap\n"
    )
    refused(ship .. " --exclude tood.md", "--exclude: tood.md is not in")
    refused(ship .. " --include ../win", "--include: ../win is not in")
  end)

  it("tells Windows that the zip's names are UTF-8", function()
    game()
    runtime()
    shell "seq 1000 >game/forêt.csv; neap ship game --for windows --runtime win --no-bake"
    local zip, name = support.read(folder .. "/dist/game-windows.zip"), "game%-windows/game/forêt%.csv"
    assert.equal("\8", zip:match("PK\3\4...(.)" .. ("."):rep(22) .. name))
    assert.equal("\8", zip:match("PK\1\2.....(.)" .. ("."):rep(36) .. name))
    shell "LC_ALL=C.UTF-8 cmake -E tar xf dist/game-windows.zip; cmp {game-windows/,}game/forêt.csv"
  end)

  it("makes an archive that plays with no compiler, with its packs, and has its licences #slow", function()
    local hash = shell [[cp -r "$ROOT/spec/fixtures/shipped" game; mkdir game/packs game/.git more
      { neap pack new more/air; neap pack build more/air; } >&2
      echo air >game/packs/enabled.txt
      export NEAP_PATH=$PWD/more
      neap ship game >&2
      cd game; neap lua main.lua]]
    assert.matches("^drift compiled\nair/air_drag kernel\n%x+\n$", hash)
    local play = [[mkdir 'why: $100%'; tar -xf dist/game-linux.tar.gz -C 'why: $100%'; rm -r game more dist .cache
      ln -s wh*/game-linux/play link
      CC=/absent/cc ./link]]
    assert.equal(hash, shell(play))
    assert.equal("", shell "find wh* -name .git -o -name 'neap_serve*' -o -type l")
    local terms = shell "cat wh*/game-linux/licences/*"
    support.contains(terms, support.read "LICENSE", "SIL OPEN FONT", "Mike Pall", "Kepler", "GNU LESSER GENERAL")
    assert.matches("libcsv[^\n]*game%-linux/runtime/neap_home/lib/", shell "ldd wh*/game-linux/runtime/neap_core.so")
  end)

  it("replaces its own work and never ships it, and warns of what lies outside #slow", function()
    game()
    local printed = shell [[echo 'return 1' >far.lua; cd game; mv main.lua "it's.lua"
      sed -i '1i dofile "../far.lua"' "it's.lua"
      neap ship . --no-bake --out . >/dev/null 2>&1
      neap ship . --no-bake --out . --serve 2>&1
      echo 'error "broken"' >>"it's.lua"; neap ship "it's.lua" --name game --out . 2>/dev/null && exit 1
      ls game-linux/game game-linux/runtime/neap_home/neap_serve.so]]
    support.contains(printed, "far.lua, which players won't have", "game/ has it's.lua\n", "game:\nit's.lua\n")
    assert.matches("^%x+\n$", shell "cd game/game-linux; cp ../../far.lua .; ./play --ticks 2 --hash")
  end)
end)

describe("neap pack build --for windows #native", function()
  after_each(support.cleanup)

  local function problems(language, setting)
    local pack = support.folder() .. "/air"
    support.exits(0, "pack", "new", pack, "--lang", language)
    local code, _, said = support.execute { "env", setting, support.program, "pack", "build", pack, "--for", "windows" }
    assert.equal(1, code)
    return said
  end

  it("names the cross compiler to get", function()
    support.contains(problems("c", "CC_WINDOWS=/absent/gcc"), "gcc-mingw-w64-x86-64-posix", "CC_WINDOWS")
    support.contains(problems("cpp", "CXX_WINDOWS=/absent/g++"), "g++-mingw-w64-x86-64-posix", "CXX_WINDOWS")
  end)

  it("refuses Rust", function() support.contains(problems("rust", "A=1"), "run `neap pack build` on Windows") end)
end)
