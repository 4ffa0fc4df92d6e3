-- Loading a long mod list, against running the same code as plain scripts.
local lfs = require "lfs"

local COUNT = 200

-- Each pack has data, a prefab, two systems, a setup and a module, and builds on two earlier packs.
local MANIFEST = [[
local pack = ...
local tuning, parent = pack.require "tuning", pack.import "PARENT"
local count = 0
return {
  name = "NAME",
  version = "1.0",
  depends = { "PARENT?", "OTHER? >= 1" },
  exports = { rate = tuning.rate, bump = function() count = count + 1 end },
  declare = function(world)
    world:component("Has_NAME", { level = "f32", timer = "f32" })
    world:prefab("Unit_NAME", { Health = { hp = 10 }, Has_NAME = { level = parent and parent.rate or 1 } })
    world:setup(function() world:spawn "Unit_NAME" end)
    world:system { name = "wait_NAME", write = { "Has_NAME" }, each = function(e, ctx)
      e.Has_NAME.timer = e.Has_NAME.timer + ctx.dt
    end }
    world:system { name = "heal_NAME", read = { "Has_NAME" }, write = { "Health" }, each = function(e)
      e.Health.hp = e.Health.hp + e.Has_NAME.level * tuning.rate
    end }
  end,
  finalize = function(world)
    world:patch("Unit_NAME", function(unit) unit.Health.hp = unit.Health.hp + count end)
  end,
}]]

local function write(path, text)
  local file = assert(io.open(path, "w"))
  file:write(text)
  file:close()
end

local function name_of(number) return ("mod%04d"):format(number) end

---Writes the packs, and returns their folders in an order that they can load in.
local function write_packs(root, count)
  local folders, names = {}, {}
  assert(lfs.mkdir(root))
  for i = 1, count do
    local words = { NAME = name_of(i), PARENT = name_of(math.floor(i / 2)), OTHER = name_of(i - 1) }
    folders[i], names[i] = ("%s/%s-1.0"):format(root, words.NAME), words.NAME
    assert(lfs.mkdir(folders[i]))
    write(folders[i] .. "/pack.lua", (MANIFEST:gsub("%u%u%u+", words)))
    write(folders[i] .. "/tuning.lua", ("return { rate = %d }"):format(i))
  end
  write(root .. "/enabled.txt", table.concat(names, "\n"))
  return folders
end

---What the packs' own code does, with nothing of Neap's but the declarations that it calls.
local function run_plainly(world, folders)
  local manifests, exports = {}, {}
  for i, folder in ipairs(folders) do
    local pack = {
      require = function(name) return dofile(("%s/%s.lua"):format(folder, name)) end,
      import = function(name) return exports[name] end,
    }
    manifests[i] = assert(loadfile(folder .. "/pack.lua"))(pack)
    exports[manifests[i].name] = manifests[i].exports
  end
  for _, hook in ipairs { "declare", "finalize" } do
    for _, manifest in ipairs(manifests) do
      manifest[hook](world)
    end
  end
end

---The time is to the end of the first tick, which runs the setups and makes the plan.
local function loading(bench, load, argument)
  return function(n)
    local seconds = 0
    for _ = 1, n do
      local world = require("neap").world { threads = 1, compile = false }
      world:component("Health", { hp = "f32" })
      local start = bench.now()
      load(world, argument)
      world:step()
      seconds = seconds + (bench.now() - start)
      world:close()
    end
    return seconds
  end
end

local function load_list(world, root) world:pack_all(root) end

return function(bench)
  local root = os.tmpname()
  os.remove(root)
  local folders = write_packs(root, COUNT)
  write_packs(root .. "/.fewer", COUNT / 4)
  local listed, plain, shorter = bench.medians(
    loading(bench, load_list, root),
    loading(bench, run_plainly, folders),
    loading(bench, load_list, root .. "/.fewer")
  )
  require("neap.base.files").remove(root)
  local detail = ("%.2f s - %.2f s"):format(listed, plain)
  bench.report("200 Lua packs, less their own code", listed - plain, "s", { at_most = 1 }, detail)
  bench.ratio("200 packs / 50", listed, shorter)
end
