-- The commands that compile a pack's C, C++ or Rust, so that its numbers round alike at every SIMD level.
local compiler = require "neap.base.compiler"
local languages = require "neap.base.languages"
local libraries = require "neap.packs.libraries"
local platforms = require "neap.base.platforms"
local shell = require "neap.base.shell"

local toolchains = {}

---@class neap.Toolchain
---@field name string of the language
---@field variable string of the environment, which names the compiler
---@field commands fun(pack: neap.Pack, to: table<string, string>, platform: neap.Platform, scratch: string): string[][]

local function add(words, ...)
  for _, word in ipairs { ... } do
    words[#words + 1] = word
  end
  return words
end

---The compiler, the flags that the user may override, and then the user's.
local function begin(words, flags, ...) return shell.words(shell.setting(flags, ""), add(words, ...)) end

---A library's own name carries the mark of its sources. A DLL takes that from the name of the file that is written.
---@return string?
local function soname(pack, platform, prefix)
  return platform ~= platforms.windows and prefix .. "-soname," .. libraries.mark(pack) or nil
end

---@return neap.Toolchain
local function c_family(name, variable, flags)
  local function commands(pack, outputs, platform)
    local list, missing = {}, platform ~= platforms.HERE and compiler.missing(platform, variable)
    if missing then error(('pack "%s": %s'):format(pack.name, missing), 0) end
    local own_flags = compiler.variable(flags, platform)
    for i, simd in ipairs(compiler.levels(platform)) do
      local words = begin(compiler.command(variable, platform), own_flags, "-O3", "-g", "-Wall")
      shell.words(compiler.ROUNDING .. (simd == "avx2" and " -mavx2 -w" or ""), words)
      shell.words(platform.flags, words)
      add(words, "-shared", "-fPIC", "-fvisibility=hidden", "-I", compiler.INCLUDE)
      for _, source in ipairs(libraries.sources(pack)) do
        add(words, "-x", languages.of(source), pack.folder .. "/" .. source)
      end
      list[i] = add(words, "-o", outputs[simd], "-lm", soname(pack, platform, "-Wl,"))
    end
    return list
  end
  return { name = name, variable = variable, commands = commands }
end

local function crate_root(pack)
  local sources = libraries.sources(pack)
  for _, wanted in ipairs { pack.name .. ".rs", "lib.rs" } do
    for _, name in ipairs(sources) do
      if name == wanted then return name end
    end
  end
  if not sources[2] then return sources[1] end
  error(('pack "%s": it has several Rust files; call the one with neap::pack! %s.rs'):format(pack.name, pack.name), 0)
end

---Rust never fuses or reorders floating-point operations, so it needs no flag for that. Unwinding lets a kernel's
---panic fail only its system.
local function rust_commands(pack, outputs, platform, scratch)
  if platform ~= platforms.HERE then
    local message = 'pack "%s": Rust is built only for the platform that builds it; run `neap pack build` on %s'
    error(message:format(pack.name, platform.title), 0)
  end
  local function rustc(kind, name, source, output)
    local words = begin(shell.words(shell.setting("RUSTC", "rustc")), "RUSTFLAGS", "-Copt-level=3", "-Cstrip=debuginfo")
    add(words, "--edition=2021", "-Cpanic=unwind")
    return add(words, "--crate-type", kind, "--crate-name", name, source, "-o", output)
  end
  local root, bindings = pack.folder .. "/" .. crate_root(pack), scratch .. "/libneap.rlib"
  local list = { add(rustc("rlib", "neap", compiler.INCLUDE .. "/neap/kernel.rs", bindings), "--cap-lints=allow") }
  for _, simd in ipairs(compiler.LEVELS) do
    local words = rustc("cdylib", "pack", root, outputs[simd])
    if simd == "avx2" then add(words, "-Ctarget-feature=+avx2", "-Awarnings") end
    list[#list + 1] = add(words, "--extern", "neap=" .. bindings, soname(pack, platform, "-Clink-arg=-Wl,"))
  end
  return list
end

local BY_LANGUAGE = {
  c = c_family("C", "CC", "CFLAGS"),
  ["c++"] = c_family("C++", "CXX", "CXXFLAGS"),
  rust = { name = "Rust", variable = "RUSTC", commands = rust_commands },
}

---The C++ compiler links its runtime, and also compiles any C beside it.
---@param pack neap.Pack
---@return neap.Toolchain
function toolchains.of(pack)
  for _, name in ipairs(libraries.sources(pack)) do
    if languages.of(name) ~= "c" then return BY_LANGUAGE[languages.of(name)] end
  end
  return BY_LANGUAGE.c
end

return toolchains
