-- Neap runs only on LuaJIT, which LuaRocks knows as Lua 5.1.
rockspec_format = "3.0"
package = "neap"
version = "dev-1"
-- The source rock that `./dev package` makes has this archive in it.
source = { url = "neap-dev.tar.gz", dir = "neap-dev" }
description = {
  summary = "An entity-component-system engine for simulations and games",
  detailed = [[
    Data and systems are declared in Lua. A C core stores the data in columns, and runs native kernels
    over them on every core, with the same result on any number of threads. It needs a LuaJIT of 2023 or later.
  ]],
  license = "MIT",
}
supported_platforms = { "linux" }
dependencies = { "lua == 5.1", "argparse >= 0.7", "lua-cjson >= 2.1", "luafilesystem >= 1.8" }
build = {
  type = "cmake",
  variables = {
    CMAKE_INSTALL_PREFIX = "$(PREFIX)",
    CMAKE_INSTALL_LIBDIR = "lib",
    NEAP_DEVELOP = "OFF",
    NEAP_ROCK = "ON",
  },
  copy_directories = { "docs", "samples" },
}
