-- A game is shipped by an installed Neap, and played where there is no Neap and no compiler. Its body has
-- `compile = true`, so it raises unless the baked library is found. `./dev test ports` runs this, once it has made the
-- zip for Windows and the bare root.
local installed = require "spec.support.installed"
local support = require "spec.support"

describe("a shipped game", function()
  local folder, expected, variables

  local function shell(commands) return (installed.shell(folder, commands, variables):gsub("\r", "")) end

  local function played_under_wine(name, words)
    return shell(([[rm -rf 'Жук (2)'; mkdir 'Жук (2)'; cd 'Жук (2)'; cmake -E tar xf ../dist/%s-windows.zip
      WINEPATH= "$ROOT/ports/windows" run wine cmd /c '%s-windows\play.bat' %s | cat]]):format(name, name, words or ""))
  end

  lazy_setup(function()
    folder = installed.folder()
    variables = { ROOT = support.root, PATH = installed.prefix() .. "/bin:" .. os.getenv "PATH", LC_ALL = "C.UTF-8" }
    variables.CC_WINDOWS, variables.CXX_WINDOWS = "x86_64-w64-mingw32-gcc-posix", "x86_64-w64-mingw32-g++-posix"
    expected = shell [[
      cmake -E tar xf "$ROOT"/build/packages/neap-*-windows-x86_64.zip; mv neap-*-windows-x86_64 win
      cp -r "$ROOT/spec/fixtures/shipped" game; mkdir game/packs; cd game/packs
      {
        neap pack new air; neap pack build air
        neap pack new fog --lang cpp; neap pack build fog; neap pack build fog --for windows
        rm fog/*.cpp; zip -qrm fog.zip fog
        printf 'air\nfog\n' >enabled.txt
      } >&2
      cd ..; neap lua main.lua]]
    assert.matches("^drift compiled\nair/air_drag kernel\nfog/fog_drag kernel\n%x+\n$", expected)
    support.write(
      folder .. "/game/conf.lua",
      [[function love.conf(t) t.window, t.modules.graphics, t.modules.audio = nil, false, false end
      function love.errorhandler(text) io.stderr:write(text) os.exit(1) end]]
    )
  end)
  lazy_teardown(support.cleanup)

  it("plays in a root that has only LÖVE, and not without its baked bodies", function()
    shell "neap ship game >&2; mkdir player; tar -xf dist/game-linux.tar.gz -C player"
    local bare = 'bash "$ROOT/ports/bare-root.sh" run player '
    assert.equal("", shell(bare .. "sh -c 'command -v cc gcc clang luajit neap; ls /usr/lib/*/libcsv* 2>/dev/null; :'"))
    local play = bare .. "env SDL_VIDEODRIVER=dummy game-linux/play"
    assert.equal(expected, shell(play))
    assert.matches("no C compiler", shell("rm -r player/game-linux/game/baked; ! " .. play .. " 2>&1"))
  end)

  it("plays under wine with LuaJIT in LÖVE's place, and not without its baked bodies", function()
    shell [[mkdir love; cp win/lua51.dll love; cp win/luajit.exe love/love.exe
      neap ship game --for windows --runtime win --love love >&2]]
    assert.equal("", shell "find dist/game-windows -name '*.so'")
    support.contains(shell "cat dist/game-windows/licences/*", "SIL OPEN FONT", "Mike Pall", "mingw-w64", "GNU LESSER")
    -- LuaJIT runs this before it looks at its arguments.
    variables.LUA_INIT = "local _, problem = pcall(dofile, 'main.lua') print(problem) os.exit()"
    finally(function() variables.LUA_INIT = nil end)
    assert.equal(expected, played_under_wine "game")
    shell "zip -qd dist/game-windows.zip 'game-windows/game/baked/*'"
    assert.matches("no C compiler", played_under_wine "game")
  end)

  it("plays under wine through neap.exe, if it is a script", function()
    shell "neap ship game/rules.lua --for windows --runtime win >&2"
    local hash = shell "cd game; neap run rules.lua --ticks 20 --hash"
    assert.matches("^%x+\n$", hash)
    assert.equal(hash, played_under_wine("rules", "--ticks 20 --hash"))
  end)

  it("has a zip for Windows that runs a sample where it is unpacked", function()
    local run = '"$ROOT/ports/windows" run env -u LUA_PATH -u LUA_CPATH wine win/neap.exe run '
    assert.equal("-0.169075164\n-0.169087605\n", shell(run .. "win/share/neap/samples/nbody.lua --ticks 1000"))
    installed.check_licences(folder .. "/win")
  end)
end)
