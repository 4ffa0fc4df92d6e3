-- What is built from the sources by another tool: a rock, and a subproject. Neither is optimised, to save time.
local installed = require "spec.support.installed"
local support = require "spec.support"

local shell = installed.shell

---A copy of the sources as they are now, committed or not.
local function checkout()
  local folder = installed.folder()
  local copy = 'cp -r "$ROOT"/{CMakeLists.txt,LICENSE,*.rockspec,*.md,bench,cmake,docs,engine,kernels,lua,samples} .'
  shell(folder, copy, { ROOT = support.root })
  return folder
end

describe("from its sources, #slow Neap", function()
  after_each(support.cleanup)

  it("builds as a rock, which needs them no longer", function()
    local sources, home = checkout(), installed.folder()
    local make = 'luarocks --lua-version 5.1 make --tree "$HOME/rocks" --deps-mode none'
    shell(sources, make, { HOME = home, CMAKE_BUILD_TYPE = "None" })
    shell(home, 'rm -r "$SOURCES"', { SOURCES = sources })
    local rock = shell(home, "luarocks --lua-version 5.1 show --tree rocks --rock-dir neap"):match "[^\n]+"
    installed.try_program(home .. "/rocks/bin/neap", rock .. "/samples")
    installed.try_luajit(home .. "/rocks")
    installed.check_licences(home .. "/rocks")
    installed.check_manual(rock)
    assert.equal("", shell(home, "luarocks --lua-version 5.1 remove --tree rocks neap >&2; find rocks -name 'neap*'"))
  end)

  it("builds inside a project that fetches it, and leaves that project as it was", function()
    local sources, folder = checkout(), installed.folder()
    shell(sources, "git init -qb main; git add .; git -c user.name=spec -c user.email=spec@localhost commit -qm all")
    support.write(folder .. "/embed.c", support.read "samples/embed.c")
    support.write(folder .. "/frost.c", support.read "samples/packs/frost/frost.c")
    support.write(folder .. "/CMakeLists.txt", [[
      cmake_minimum_required(VERSION 3.21)
      project(game C)
      include(FetchContent)
      FetchContent_Declare(neap GIT_REPOSITORY "${NEAP_URL}" GIT_TAG main)
      FetchContent_MakeAvailable(neap)
      add_executable(game embed.c)
      target_link_libraries(game PRIVATE neap::static)
      add_executable(linked embed.c)
      target_link_libraries(linked PRIVATE neap::neap)
      add_library(frost MODULE frost.c)
      target_link_libraries(frost PRIVATE neap::headers)]])
    local build = 'cmake -B out -DNEAP_URL="$NEAP_URL"; cmake --build out; out/game; out/linked'
    local output = shell(folder, build, { NEAP_URL = "file://" .. sources })
    assert.matches("5 s: 0 in the air.*5 s: 0 in the air", output)
    local built = folder .. "/out/_deps/neap-"
    installed.try_program(built .. "build/neap", built .. "src/samples")
    assert.matches("march", shell(folder, "out/_deps/neap-build/neap pack info out/libfrost.so"))

    assert.matches("\nCMAKE_BUILD_TYPE:STRING=\n", support.read(folder .. "/out/CMakeCache.txt"))
    local command = shell(folder, "ninja -C out -t commands CMakeFiles/game.dir/embed.c.o | tail -n 1")
    assert.matches("embed.c", command)
    assert.not_matches(" %-[DWOf]", command)
    local extras = "-name samples -o -name bench -o -name spec -o -name 'CPack*' -o -name compile_commands.json"
    assert.equal("", shell(folder, "find out -name neap-src -prune -o \\( " .. extras .. " \\) -print"))
    assert.equal("", shell(folder, "mkdir prefix; cmake --install out --prefix prefix >&2; ls prefix"))
  end)
end)
