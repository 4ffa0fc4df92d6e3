-- What is made of the finished build: a prefix, a .deb and a tarball.
local installed = require "spec.support.installed"
local lfs = require "lfs"
local support = require "spec.support"

local shell = installed.shell
local LANDED = "5 s: 0 in the air"

local function block(heading, language) return installed.block("docs/installing.md", heading, language or "sh") end

describe("the installed manual", function()
  after_each(support.cleanup)

  it("has all that it links to", function() installed.check_manual(installed.prefix() .. "/share/neap") end)
end)

describe("the source rock", function()
  after_each(support.cleanup)

  it("has the sources that its rockspec names", function()
    local script = [[cmake -P "$ROOT/cmake/source_rock.cmake"
      luarocks --lua-version 5.1 unpack neap-dev-1.src.rock >&2
      diff -r "$ROOT/engine" neap-dev-1/neap-dev/engine
      ls neap-dev-1/neap-dev]]
    support.contains(shell(support.folder(), script, { ROOT = support.root }), "CMakeLists.txt", "neap-dev-1.rockspec")
  end)
end)

describe("an installed prefix, once moved, #slow", function()
  local prefix

  lazy_setup(function()
    local home = support.folder()
    assert(lfs.link(installed.BUILD, home .. "/build", true))
    assert.matches("-0.169087605", shell(home, block "Packages"), 1, true)
    prefix = installed.folder() .. "/neap été"
    assert(os.rename(home .. "/.local", prefix))
  end)
  lazy_teardown(support.cleanup)

  local function project()
    local folder = installed.folder()
    shell(folder, 'cp "$PREFIX"/share/neap/samples/{embed.c,packs/frost/frost.c} .', { PREFIX = prefix })
    return folder
  end

  it("runs a sample and builds a pack, also through a link to the program", function()
    local link = support.folder() .. "/neap"
    assert(lfs.link(prefix .. "/bin/neap", link, true))
    installed.try_program(link, prefix .. "/share/neap/samples")
  end)

  it("serves stock luajit", function() installed.try_luajit(prefix) end)

  it("has every file of lua/, and no link or path back to the checkout", function()
    local variables = { ROOT = support.root }
    shell(prefix, 'diff -r "$ROOT/lua/neap" share/lua/5.1/neap', variables)
    assert.equal("", shell(prefix, [[find . -lname '/*'; grep -rlIF "$ROOT/" lib include || true]], variables))
    local dynamic = shell(prefix, "readelf -d bin/neap lib/libneap.so lib/lua/5.1/neap_core.so")
    assert.not_matches("PATH", (dynamic:gsub("[^\n]*%[%$ORIGIN/neap_home/lib%]", "")))
  end)

  it("has libraries that define only names of Neap's, and a soname", function()
    for _, list in ipairs { "nm -gj --defined-only lib/libneap.a", "nm -Dj --defined-only lib/libneap.so" } do
      local names = shell(prefix, list)
      assert.matches("neap_world_step\n", names)
      assert.equal("", (("\n" .. names):gsub("\nneap_[^\n]*", ""):gsub("\n", "")))
    end
    assert.matches("soname: %[libneap%.so%.%d+%.%d+%]", shell(prefix, "readelf -d lib/libneap.so"))
  end)

  it("gives CMake a shared library, a static one, headers for a pack, and the program", function()
    local folder = project()
    support.write(folder .. "/clash.c", "int table_add, memory_alloc, error_set, standard_packs;\n")
    local start = "cmake_minimum_required(VERSION 3.21)\nproject(game C)\n"
    support.write(folder .. "/CMakeLists.txt", start .. block("From CMake", "cmake") .. [[
      add_library(frost MODULE frost.c)
      set_target_properties(frost PROPERTIES PREFIX "")
      target_link_libraries(frost PRIVATE neap::headers)
      add_executable(whole embed.c clash.c)
      target_link_libraries(whole PRIVATE neap::static)
      add_custom_target(info COMMAND neap::program pack info $<TARGET_FILE:frost> VERBATIM)]])
    -- CMake comes to it by a link, as it does to /usr/lib by /lib.
    assert(lfs.link(prefix .. "/lib", folder .. "/lib", true))
    local build = 'cmake -B out -DCMAKE_PREFIX_PATH="$PREFIX"; cmake --build out; out/game'
    assert.matches(LANDED, shell(folder, build, { PREFIX = folder }))
    assert.matches(LANDED, shell(folder, "out/whole"))
    assert.not_matches("libneap", shell(folder, "readelf -d out/whole out/frost.so"))
    assert.matches("march", shell(folder, "cmake --build out --target info"))
  end)

  it("gives pkg-config the shared library and the static one", function()
    local script = [[export PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig"
      eval "cc embed.c $(pkg-config --cflags --libs neap) -o game"
      LD_LIBRARY_PATH="$PREFIX/lib" ./game
      libs=$(pkg-config --cflags --static --libs neap)
      eval "cc embed.c ${libs/-lneap/-l:libneap.a} -o whole"
      ./whole]]
    local output = shell(project(), script, { PREFIX = prefix })
    assert.matches(LANDED .. ".*" .. LANDED, output)
  end)

  it("says what is wrong with a program that is moved alone, or to a path that Lua can't search", function()
    local folder = support.folder()
    shell(folder, [[cp "$PREFIX/bin/neap" . && cp -r "$PREFIX" 'why?']], { PREFIX = prefix })
    for program, text in pairs { neap = "move Neap's folders together", ["why?/bin/neap"] = "a path with no ? or ;" } do
      local code, _, problems = support.execute { folder .. "/" .. program, "--version" }
      assert.equal(1, code)
      assert.matches(text, problems, 1, true)
    end
  end)
end)

describe("cpack #slow", function()
  after_each(support.cleanup)

  local function pack(generator)
    local folder = support.folder()
    shell(folder, 'cpack --config "$BUILD/CPackConfig.cmake" -G ' .. generator, { BUILD = installed.BUILD })
    return folder
  end

  it("makes a tarball that works where it is unpacked", function()
    local folder = installed.folder()
    shell(folder, 'tar -xf "$FROM"/neap-*.tar.gz --strip-components=1', { FROM = pack "TGZ" })
    installed.try_program(folder .. "/bin/neap", folder .. "/share/neap/samples")
    installed.check_licences(folder)
    installed.check_manual(folder .. "/share/neap")
  end)

  it("makes a .deb that asks for what it needs, and is where Debian's LuaJIT looks", function()
    local folder = pack "DEB"
    local depends = shell(folder, "dpkg-deb -x neap_*.deb root; dpkg-deb -f neap_*.deb Depends")
    for _, name in ipairs { "lua-argparse", "lua-cjson", "lua-filesystem", "libzstd1", "libstb0", "libgif7" } do
      assert.matches(name, depends, 1, true)
    end
    local least = depends:match "^libluajit2%-5%.1%-2 %(>= 2%.1%-2023%d+%) | libluajit%-5%.1%-2 %(>= (.-)%)"
    shell(folder, "dpkg --compare-versions 2.1.0~beta3+git20220320+dfsg-4.1 lt " .. least)
    installed.check_licences(folder .. "/root")
    installed.check_manual(folder .. "/root/usr/share/neap")
    installed.check_manual(folder .. "/root/usr/share/doc/neap")
    support.contains(support.read(folder .. "/root/usr/share/doc/neap/copyright"), "SIL OPEN FONT LICENSE")
    installed.try_program(folder .. "/root/usr/bin/neap", folder .. "/root/usr/share/neap/samples")
    assert.matches("MIT", support.read(folder .. "/root/usr/lib/lua/5.1/neap_home/licences/dygraphs.txt"))

    support.write(folder .. "/hosted.lua", support.read "spec/fixtures/hosted.lua")
    installed.check_hosted(shell(
      folder,
      [[luajit -e 'for _, key in ipairs { "path", "cpath" } do
        package[key] = package[key]:gsub("/usr/", "root/usr/") .. ";" .. package[key]
      end' hosted.lua]]
    ))
  end)
end)
