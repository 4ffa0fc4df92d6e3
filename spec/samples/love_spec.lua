local installed = require "spec.support.installed"
local support = require "spec.support"

local meadow = dofile "samples/love/meadow.lua"

---Leads fireflies to the jar from one spot after another, at 130 pixels a second.
local function play(world)
  local jar = world.res.Jar
  for _, spot in ipairs { { 100, 100 }, { 100, 500 }, { 480, 100 }, { 850, 100 }, { 300, 300 }, { 450, 520 } } do
    local dx, dy = jar.x - spot[1], jar.y - spot[2]
    local ticks = 60 * math.sqrt(dx * dx + dy * dy) / 130
    for tick = 1, ticks + 50 do
      local way = math.min(tick / ticks, 1)
      world.res.Lantern = { x = spot[1] + dx * way, y = spot[2] + dy * way, lit = true }
      world:step()
    end
    world.res.Lantern.lit = false
    world:step(60)
  end
end

---A folder whose game/ plays itself, and ends on an error where LÖVE would show it and wait.
local function with_player()
  local folder = installed.folder()
  local commands = [[
    cp -r "$ROOT/samples/love" game
    cp "$ROOT"/spec/fixtures/{player,hosted}.lua game
    echo 'require "player"' >>game/main.lua
    echo 'function love.errorhandler(text) io.stderr:write(debug.traceback(text)) os.exit(1) end' >>game/conf.lua]]
  installed.shell(folder, commands, { ROOT = support.root })
  return folder
end

local function check_played(folder, commands, goal)
  local on_own_display = 'xvfb-run -a -s "-screen 0 960x600x24 -nolisten tcp" timeout 100 bash -ec "$PLAY"'
  local output = installed.shell(folder, on_own_display, { PLAY = commands, SDL_VIDEODRIVER = "x11" })
  assert.is_true(tonumber(output:match "green pixels (%d+)") > 500, output)
  assert.matches("scored at 768 480\n", output, 1, true)
  installed.check_hosted(output)
  assert.matches(("tick %%d+: %%d+ of %d in the jar\n$"):format(goal), output)
end

describe("the game for LÖVE #native", function()
  after_each(support.cleanup)

  it("gives one hash on 1, 2 and 8 threads, and through a save", function()
    local function short(world)
      meadow(world)
      world:setup(function() world.res.Lantern = { x = world.res.Jar.x, y = world.res.Jar.y, lit = true } end)
    end
    local _, world = support.deterministic(short, 50, { params = { fireflies = 3000 } })
    assert.is_true(world.res.Game.score > 0)
  end)

  it("is won by leading the fireflies, and lost by waiting #slow", function()
    local options = { params = { fireflies = 300 } }
    local won, lost = support.world(options):use(meadow), support.world(options):use(meadow)
    won:start()
    play(won)
    lost:step(3601)
    assert.equal("won", won.res.Game.state)
    assert.same({ "lost", 0 }, { lost.res.Game.state, lost.res.Game.score })
  end)

  it("replays with no window a game that was recorded in one #slow", function()
    local folder = with_player()
    local commands = [[
      export LUA_PATH="$ROOT/lua/?.lua;$ROOT/lua/?/init.lua;;" LUA_CPATH="$BUILD/?.so;;" SDL_VIDEODRIVER=x11
      xvfb-run -a -s "-screen 0 960x600x24 -nolisten tcp" timeout 100 love game 3000 --record game.rec
      "$BUILD/neap" run "$ROOT/samples/love/meadow.lua" --replay game.rec --hash --csv - --every 1000000]]
    local output = installed.shell(folder, commands, { ROOT = support.root, BUILD = installed.BUILD })
    local tick, score = output:match "tick (%d+): (%d+) of"
    assert.is_true(tonumber(score) > 0)
    support.contains(output, ("\n%s,%s\n%s\n"):format(tick, score, output:match "with the hash (%x+)"))
  end)

  it("has a small sibling in the manual, which moves, saves, loads and reloads #slow", function()
    local folder, blocks = installed.folder(), {}
    for code in support.read("docs/designers.md"):match("\n## A window\n(.-)\n## "):gmatch "```lua\n(.-)```" do
      blocks[#blocks + 1] = code
    end
    local player = [[
      function love.errorhandler(text) io.stderr:write(debug.traceback(text)) os.exit(1) end
      function love.keyboard.isDown(key) return key == "right" end
      local function show(ticks)
        for _ = 1, ticks do love.update(world.dt) end
        love.draw()
        print(("%.0f"):format(world:get(1, "Position").x))
      end
      function love.load()
        show(31)
        love.keypressed "f6"
        os.execute "sed -i s/200/400/ game/rules.lua"
        love.keypressed "f5"
        show(31)
        love.keypressed "f9"
        show(0)
        love.event.quit()
      end]]
    installed.shell(folder, "mkdir game")
    support.write(folder .. "/game/rules.lua", blocks[1])
    support.write(folder .. "/game/main.lua", blocks[2] .. player)
    local commands = [[
      export LUA_PATH="$ROOT/lua/?.lua;$ROOT/lua/?/init.lua;;" LUA_CPATH="$BUILD/?.so;;" SDL_VIDEODRIVER=x11
      XDG_DATA_HOME="$PWD" xvfb-run -a -s "-screen 0 800x600x24 -nolisten tcp" timeout 100 love game]]
    local output = installed.shell(folder, commands, { ROOT = support.root, BUILD = installed.BUILD })
    assert.matches("500\ntrue\n703\ntrue\n500\n$", (output:gsub("\t[^\n]*", "")))
  end)

  it("draws, takes input and runs every kind of body, from the checkout #slow", function()
    local folder = with_player()
    local links = 'mkdir samples; mv game samples/love; ln -s "$ROOT/lua" lua; ln -s "$BUILD" build'
    installed.shell(folder, links, { ROOT = support.root, BUILD = installed.BUILD })
    check_played(folder, support.read("samples/love/main.lua"):match "LUA_PATH=[^\n]*", 20000)
  end)

  it("finds baked bodies inside a .love file, as stock LuaJIT does beside a script #slow", function()
    local folder = installed.folder()
    local main = [[local world = require("neap").world():use(require "rules")
      print(world:plan()[1].body)
      world:close()
      os.exit(0)]]
    support.write(folder .. "/main.lua", main)
    support.write(
      folder .. "/conf.lua",
      [[function love.conf(t) t.window, t.modules.graphics, t.modules.audio = nil, false, false end
      function love.errorhandler(text) io.stderr:write(text) os.exit(1) end]]
    )
    support.write(
      folder .. "/rules.lua",
      [[return function(world)
      world:component("P", { x = "f32" })
      world:system { name = "set", write = { "P" }, compile = true, each = function(e) e.P.x = 1 end }
    end]]
    )
    local commands = [[
      "$BUILD/neap" bake rules.lua baked >&2
      export LUA_PATH="$ROOT/lua/?.lua;$ROOT/lua/?/init.lua;;" LUA_CPATH="$BUILD/?.so;;"
      export CC=/absent/cc XDG_CACHE_HOME="$PWD/empty"
      luajit main.lua
      zip -qrm game.love *.lua baked
      SDL_VIDEODRIVER=dummy timeout 100 love game.love]]
    assert.equal(
      "compiled\ncompiled\n",
      installed.shell(folder, commands, { ROOT = support.root, BUILD = installed.BUILD })
    )
  end)

  it("draws and runs them too once it is shipped as the manual says #slow", function()
    local folder = with_player()
    local variables = { PATH = installed.prefix() .. "/bin:" .. os.getenv "PATH" }
    installed.shell(folder, installed.block("docs/designers.md", "Shipping", "sh"), variables)
    check_played(folder, 'mv dist/heroes-linux "déjà vu"; "déjà vu/play" 10000', 5000)
  end)
end)
