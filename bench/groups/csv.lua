-- Loading a million rows of CSV, against pandas' read_csv, and the memory that it takes.
local files = require "neap.base.files"
local shell = require "neap.base.shell"

local FOLDER = arg[0]:match "^(.*)/" or "."
local PYTHON = FOLDER .. "/../build-peers/bin/python"
local ROWS, ROUNDS = 1e6, 5
local STATES, TOWNS = { "well", "ill", "immune" }, { "Ely", "Bath", "Wells", "St Davids", "Zürich" }
local TARGET = { at_most = 2 }

local function write(header, row)
  local path = files.make_temporary()
  local file = assert(io.open(path, "wb"))
  file:write(header, "\n")
  for i = 1, ROWS do
    file:write(row(i), "\n")
  end
  file:close()
  return path
end

local function pandas_seconds(path)
  local script = shell.quote(FOLDER .. "/peers/read_csv.py")
  local output = assert(io.popen(("%s %s %s"):format(shell.quote(PYTHON), script, shell.quote(path))))
  local seconds = output:read "*n"
  output:close()
  return seconds
end

local function new_world(bench)
  local world = bench.world()
  world:component("Person", { age = "u8", income = "f32", state = { "enum", unpack(STATES) }, town = "string" })
  world:component("Body", { x = "f64", y = "f64", z = "f64" })
  world:component("Name", { text = "string" })
  world:relation("Knows", { weight = "f32" })
  return world
end

local function median(list)
  table.sort(list)
  return list[(#list + 1) / 2]
end

---`prepare` takes a new world, and returns the call to time.
local function compare(bench, label, path, target, prepare)
  local ours, theirs = {}, {}
  for round = 1, ROUNDS do
    local load = prepare(new_world(bench))
    collectgarbage()
    local began = bench.now()
    load()
    ours[round] = bench.now() - began
    bench.close()
    theirs[round] = files.is_file(PYTHON) and pandas_seconds(path) or nil
  end
  if theirs[1] then return bench.ratio(label .. " / pandas", median(ours), median(theirs), target) end
  bench.report(label .. "; pandas is not installed", median(ours) * 1e3, "ms")
end

local function spawning(path, spec)
  return function(world)
    return function() world:spawn_csv(path, spec) end
  end
end

local function pick(list) return list[math.random(#list)] end

return function(bench)
  local people = write("id,age,income,state,town", function(i)
    return ("%d,%d,%.2f,%s,%s"):format(i, math.random(0, 99), math.random() * 1e5, pick(STATES), pick(TOWNS))
  end)
  local bodies = write("x,y,z", function()
    return ("%.17g,%.17g,%.17g"):format(math.random(), math.random() * 1e3, math.random() - 0.5)
  end)
  local names = write("id,text", function(i) return ('p%d,"Smith, J. no. %d"'):format(i, i) end)
  local edges = write("source,target,weight", function(i)
    return ("%d,%d,%.2f"):format(math.ceil(i / 10), math.random(ROWS / 10), math.random())
  end)

  local world = new_world(bench)
  collectgarbage()
  local before = bench.resident()
  world:spawn_csv(bodies, { Body = true })
  local beyond = bench.resident() - before - world:stats().memory
  bench.report("spawn_csv: bytes a row beyond the world's own", beyond / ROWS, "B")
  bench.close()

  compare(bench, "spawn_csv, 1M people with a key", people, TARGET, spawning(people, { key = "id", Person = true }))
  compare(bench, "spawn_csv, 1M rows of 17-digit numbers", bodies, TARGET, spawning(bodies, { Body = true }))
  compare(bench, "spawn_csv, 1M unique names and keys", names, TARGET, spawning(names, { key = "id", Name = true }))
  compare(bench, "relate_csv, 1M links among 100,000", edges, TARGET, function(fresh)
    local ids = {}
    for key = 1, ROWS / 10 do
      ids[key] = fresh:spawn {}
    end
    return function() fresh:relate_csv(edges, "Knows", ids) end
  end)
  compare(bench, "read_csv, 1M people as Lua tables", people, nil, function(fresh)
    return function() fresh:read_csv(people) end
  end)
  for _, path in ipairs { people, bodies, names, edges } do
    os.remove(path)
  end
end
