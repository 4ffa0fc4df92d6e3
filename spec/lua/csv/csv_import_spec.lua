local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

local contains, fails = support.contains, support.fails

local PEOPLE = "id,Age,Income (EUR),state,name\n7,34,1234.5,well,Ann\nb,7,0.25,ILL,Bo\n9,61,52000,well,\n"
local SPEC = { key = "id", Person = { "age", "name", income = "Income (EUR)" }, Health = { "state" } }

local function file(text)
  local path = support.folder() .. "/t.csv"
  support.write(path, text)
  return path
end

local function declare(world)
  world:component("Person", { age = "u8", income = "f32", name = "string" })
  world:component("Health", { state = { "enum", "well", "ill" }, days = { "i16", default = 5 } })
  world:relation("Knows", { weight = { "f32", default = 1 } })
  return world
end

local function new_world(options) return declare(support.world(options)) end

local function many(count, row)
  local lines = {}
  for i = 1, count do
    lines[i] = row(i)
  end
  return table.concat(lines, "\n") .. "\n"
end

describe("world:spawn_csv", function()
  after_each(support.cleanup)

  it("makes the world that spawning each row would", function()
    local world, by_hand = new_world(), new_world()
    local ids = world:spawn_csv(file(PEOPLE), SPEC)
    assert.same({
      [7] = by_hand:spawn { Person = { age = 34, income = 1234.5, name = "Ann" }, Health = { state = "well" } },
      b = by_hand:spawn { Person = { age = 7, income = 0.25, name = "Bo" }, Health = { state = "ill" } },
      [9] = by_hand:spawn { Person = { age = 61, income = 52000 }, Health = { state = "well" } },
    }, ids)
    assert.equal(by_hand:hash(), world:hash())
  end)

  it("keeps keys apart that are codes in the shape of numbers", function()
    local world = new_world()
    local people = "id,age\n0e1234,1\n00E9,2\n12e3,3\n12000,4\n1e+05,5\n7.0,6\n9007199254740993.0,7\n"
    local ids, ages = world:spawn_csv(file(people), { key = "id", "Person.age" }), {}
    for key, id in pairs(ids) do
      ages[world:get(id, "Person").age] = key
    end
    assert.same({ "0e1234", "00E9", "12e3", 12000, 100000, 7, "9007199254740993.0" }, ages)
    fails(function() world:relate_csv(file "from,to\n7,1e5\n", "Knows", ids) end, 'no entity has the key "1e5"')
  end)

  it("takes no time over cells full of brackets or spaces, or over many columns and values", function()
    local world, names = new_world(), {}
    for i = 1, 30000 do
      names[i] = "v" .. i
    end
    local title = ("(["):rep(2e5) .. '\n"' .. (" "):rep(4e5) .. '"\n'
    assert.equal(2, #world:spawn_csv(file(title .. "id,age\n1,2\n3,4\n"), { "Person.age" }))
    world:component("Wide", { kind = { "enum", "none", "v1" }, genes = { "u8", count = 256 } })
    local wide = table.concat(names, ",") .. ",kind\n" .. ("1,"):rep(#names) .. "V1\n"
    assert.equal("v1", world:get(world:spawn_csv(file(wide), "Wide")[1], "Wide").kind)
    world:component("Place", { code = { "enum", unpack(names, 1, 7000) } })
    local ids = world:spawn_csv(file("code\n" .. many(1e5, function(i) return "V" .. i % 7000 + 1 end)), "Place")
    assert.equal("v7000", world:get(ids[6999], "Place").code)
  end)

  it("finds the header by the names that it needs", function()
    local world, clean = new_world(), new_world()
    clean:spawn_csv(file(PEOPLE), SPEC)
    local german = PEOPLE:gsub(",", ";"):gsub("%.", ","):gsub("^[^\n]*", string.upper)
    world:spawn_csv(file(support.as_windows_saves("Census;of;the;whole;town\n\n" .. german)), SPEC)
    assert.equal(clean:hash(), world:hash())
  end)

  it("finds a column whose name ends in a unit, unless there are two", function()
    local clean, specs = new_world(), { "Person", { Person = { "age", "name", "income" } } }
    clean:spawn_csv(file(PEOPLE), { Person = SPEC.Person })
    for _, spec in ipairs(specs) do
      for _, text in ipairs { PEOPLE, "Town,census\n" .. PEOPLE:gsub("Age", "Age [years]"):gsub(" %(EUR%)", "（円）") } do
        local world = new_world()
        world:spawn_csv(file(text), spec)
        assert.equal(clean:hash(), world:hash())
      end
    end
    local two = "Income (EUR),Income (USD)\n1,2\n"
    fails(function() clean:spawn_csv(file(two), "Person") end, 'as in income = "Income (USD)"')
    local plain = clean:spawn_csv(file "Income (EUR),Income (USD),income\n1,2,3\n", "Person")
    assert.equal(3, clean:get(plain[1], "Person").income)
  end)

  it("is pointed to when links name rows that were given no key", function()
    local world = new_world()
    local ids = world:spawn_csv(file(PEOPLE), "Person")
    fails(function() world:relate_csv(file "from,to\nb,7\n", "Knows", ids) end, 'give spawn_csv key = "id"')
  end)

  it("gives every row an enum's value that no column has as its name", function()
    local world, spec = new_world(), { Health = { state = "ill" } }
    assert.equal("ill", world:get(world:spawn_csv(file "age\n3\n", spec)[1], "Health").state)
    assert.equal("well", world:get(world:spawn_csv(file "ill\nwell\n", spec)[1], "Health").state)
  end)

  it("reads whole components, constants, prefabs, nested fields and arrays", function()
    local world = new_world()
    world:component("Body", { at = { x = "f64" }, genes = { "u8", count = 2 }, fit = "bool" })
    world:component("Bag", { items = { "object", default = {} } })
    world:component("Team", { side = "u8" }, { shared = true })
    world:component("Rare", { luck = "u8" }, { sparse = true })
    world:prefab("Adult", { Person = { age = 18 }, Bag = {} })
    local path = file "age,at.x,genes[2],fit,Team.side,luck\n,1.5,3,yes,1,4\n40,2.5,4,0,2,5\n"
    local spec = { "Body", "Person.age", "Rare", Team = true, Health = { days = 2 }, prefab = "Adult" }
    local ids = world:spawn_csv(path, spec)
    assert.same({ at = { x = 1.5 }, genes = { 0, 3 }, fit = true }, world:get(ids[1], "Body"))
    assert.same({ 18, 40 }, { world:get(ids[1], "Person").age, world:get(ids[2], "Person").age })
    assert.same({ { side = 2 }, { luck = 5 } }, { world:get(ids[2], "Team"), world:get(ids[2], "Rare") })
    assert.equal(2, world:get(ids[2], "Health").days)
    assert.not_equal(world:get(ids[1], "Bag").items, world:get(ids[2], "Bag").items)
  end)

  it("reads an entity field as a key, of this file or another", function()
    local world = new_world()
    world:component("Kin", { mother = "entity" })
    local ids = world:spawn_csv(file "id,mother\na,c\nb,a\nc,\n", { key = "id", Kin = true })
    local pets = world:spawn_csv(file "mother\nb\n", { Kin = true, ids = ids })
    assert.same({ ids.c, ids.a }, { world:get(ids.a, "Kin").mother, world:get(ids.b, "Kin").mother })
    assert.same({ {}, { mother = ids.b } }, { world:get(ids.c, "Kin"), world:get(pets[1], "Kin") })
    local path = file "id,mother\na,z\n"
    fails(function() world:spawn_csv(path, { key = "id", Kin = true }) end, ':2: column 2 ("mother"): no row has')
  end)

  it("keeps an index of such a field up to date", function()
    local world = new_world()
    world:component("Kin", { mother = "entity" }, { sparse = true })
    world:index("children", { key = { "Kin.mother" } })
    assert.is_nil(world:first("children", world:spawn { Kin = {} }))
    local ids = world:spawn_csv(file "id,mother\na,b\nb,\n", { key = "id", Kin = true })
    assert.equal(ids.a, world:first("children", ids.b))
  end)

  it("fills an empty cell only from a default", function()
    local world = new_world()
    local ids = world:spawn_csv(file "days,age\n,1\nn/a,2\n", { Health = { "days" } })
    assert.same({ 5, 5 }, { world:get(ids[1], "Health").days, world:get(ids[2], "Health").days })
    local path = file "days,age\n1,\n"
    fails(function() world:spawn_csv(path, { Person = { "age" } }) end, "the value is missing", "with a default")
  end)

  it("refuses a value that its field can't hold, with the file, line and column", function()
    local world = new_world()
    for row, message in pairs {
      ["1,256,1,well,x"] = 'column 2 ("Age"): "256" doesn\'t suit Person.age, which takes a whole number from 0 to 255',
      ["1,-1,1,well,x"] = 'column 2 ("Age"): "-1" doesn\'t suit',
      ["1,1.5,1,well,x"] = 'column 2 ("Age"): "1.5" doesn\'t suit',
      ["1,1,1e39,well,x"] = 'column 3 ("Income (EUR)"): "1e39" doesn\'t suit Person.income',
      ["1,1,(5),well,x"] = 'column 3 ("Income (EUR)"): "(5)" doesn\'t suit Person.income, which takes a number',
      ["1,1,1,wel,x"] = 'column 4 ("state"): "wel" doesn\'t suit Health.state, which takes one of its values; did you',
      ["1,1,1,well,\233"] = 'column 5 ("name"): "\\xe9" is not UTF-8',
      ["7.0,1,1,well,x"] = 'column 1 ("id"): an earlier row has the key "7.0" too',
      [",1,1,well,x"] = 'column 1 ("id"): the key is empty',
    } do
      local path = file(PEOPLE .. row)
      fails(function() world:spawn_csv(path, SPEC) end, "csv_import_spec.lua:", path .. ":5: " .. message)
    end
    assert.equal(0, world:count())
  end)

  it("explains a mistake in the call", function()
    local world, path = new_world(), file(PEOPLE)
    world:component("Pet", { age = "u8", fleas = { "list", of = "u8" } })
    local function refuses(spec, ...)
      fails(function() world:spawn_csv(path, spec) end, ...)
    end
    refuses({ Person = { age = "ages" } }, ':1: there is no column "ages" for Person.age; did you mean "Age"?')
    refuses({ Person = { "agge" } }, 'Person has no field "agge"; did you mean "age"?')
    refuses({ Persons = { "age" } }, 'did you mean "Person"?')
    refuses({ kee = "id" }, 'unknown key "kee"; did you mean "key"?')
    refuses({ Person = true, Pet = true }, "would fill both Person.age and Pet.age")
    refuses({ Pet = { "fleas" } }, "Pet.fleas is a list")
    refuses(nil, "what to spawn")
    fails(function() world:spawn_csv("none.csv", SPEC) end, "can't open", "spec/lua/csv/none.csv")
  end)

  it("leaves no trace of a long file that is refused at its end", function()
    local rows = "age,side\n" .. many(200000, function(i) return ("%d,%d"):format(i % 100, i % 3) end)
    local function history(path, options, cause)
      local world, entered = new_world(options), {}
      world:component("Team", { side = "u8" }, { shared = true })
      world:index("ages", { key = { "Person.age" } })
      world:observe { name = "greet", read = { "Person" }, enter = function(e) entered[#entered + 1] = e.id end }
      world:spawn { Person = {} }
      world:despawn(world:spawn { Person = {} })
      world:first("ages", 1)
      if path then fails(function() world:spawn_csv(path, { Person = { "age" }, Team = true }) end, cause) end
      local hash, found = world:hash(), world:first("ages", 1)
      local made = { world:spawn { Team = { side = 2 } }, world:spawn { Person = {}, Team = { side = 1 } } }
      world:step()
      return { hash, found, made, entered, world:hash() }
    end
    assert.same(history(), history(file(rows .. "x,1\n"), nil, ":200002: column 1"))
    assert.same(history(), history(file(rows), { max_entities = 1000 }, ":1001: "))
  end)
end)

describe("world:relate_csv", function()
  after_each(support.cleanup)

  local function links(text, options)
    local world, found = new_world(), {}
    local ids = world:spawn_csv(file(PEOPLE), SPEC)
    local count = world:relate_csv(file(text), "Knows", ids, options)
    for _, from in ipairs { 7, "b", 9 } do
      for _, to in ipairs { 7, "b", 9 } do
        local link = world:related(ids[from], "Knows", ids[to])
        found[#found + 1] = link and ("%s>%s:%g"):format(from, to, link.weight)
      end
    end
    assert.equal(#found, count)
    return table.concat(found, " ")
  end

  it("links the first two columns by key, and reads the fields that have columns", function()
    assert.equal("7>b:0.5 b>9:1", links "a,b2,Weight\n7,b,0.5\nb,9.0,\n")
    assert.equal("7>b:0.5", links("who,w,whom\n7,0.5,b\n", { source = "who", target = "whom", weight = "w" }))
    assert.equal("7>b:0.5", links "weight,Target,Source\n0.5,b,7\n")
    assert.equal("7>b:1", links ",u,v\n0,7,b\n")
    assert.equal("7>9:1 b>b:1 9>7:1", links "u,v\nb,b\n7,9\n9,7\n")
    assert.equal("", links "u,v\n")
  end)

  it("keeps the first row of a file with no header", function()
    assert.equal("7>9:1 9>7:1", links "7,9\n9,7\n")
    assert.equal("7>9:1 b>b:1", links("b b\n7 9\n", { separator = " " }))
    fails(function() links "8,9\n9,7\n" end, ':1: column 1: no entity has the key "8"')
    fails(function() links "7,9,0.5\n" end, "Knows.weight", "header = {")
    fails(function() links "7 9\n9 7\n" end, "a link needs two columns", "separator")
  end)

  it("links two kinds of entity", function()
    local world = new_world()
    local people, places = { world:spawn {} }, { ["1"] = world:spawn {} }
    world:relate_csv(file "person,place\n1,1\n", "Knows", people, { target_ids = places })
    assert.truthy(world:related(people[1], "Knows", places["1"]))
  end)

  it("leaves the links as they were if a row is refused", function()
    local world = new_world()
    local ids = world:spawn_csv(file("age\n" .. many(1000, function() return "1" end)), { Person = { "age" } })
    world:relation("Weds", { weight = "f32" }, { exclusive = true, symmetric = true })
    local rows = many(150000, function(i) return ("%d,%d,%d"):format(i % 1000 + 1, i % 997 + 1, i) end)
    for _, name in ipairs { "Knows", "Weds" } do
      world:relate(ids[2], name, ids[2], { weight = 0.5 })
      local hash, path = world:hash(), file("a,b,weight\n" .. rows .. "1,1001,1\n")
      fails(function() world:relate_csv(path, name, ids) end, ':150002: column 2 ("b"): no entity has the key "1001"')
      assert.equal(hash, world:hash())
      assert.same({ weight = 0.5 }, world:related(ids[2], name, ids[2]))
    end
    local hash = world:hash()
    fails(function() world:relate_csv(file "a,b\n1,2\n2,1\n", "ChildOf", ids) end, "t.csv:3: ", "loop")
    assert.equal(hash, world:hash())
    world:despawn(ids[2])
    assert.is_true(world:alive(ids[1]))
  end)
end)

describe("a script that reads CSV", function()
  after_each(support.cleanup)

  local SCRIPT = [[
    return function(world)
      local rates = world:read_csv "data/rates.csv"
      world:component("Purse", { coins = "f64" })
      world:setup(function() world:spawn_csv("data/purses.csv", { Purse = true }) end)
      world:system {
        name = "earn",
        write = { "Purse" },
        each = function(e) e.Purse.coins = e.Purse.coins * rates[1].rate end,
      }
      world:metric("coins", function() return world:get(1, "Purse").coins end)
    end]]

  local function project()
    local folder = support.folder()
    require("lfs").mkdir(folder .. "/data")
    support.write(folder .. "/sim.lua", SCRIPT)
    support.write(folder .. "/data/rates.csv", "Rate\n2\n")
    support.write(folder .. "/data/purses.csv", "coins\n3\n")
    return folder, folder .. "/sim.lua"
  end

  it("finds files beside itself, and columns in lower case", function()
    local _, script = project()
    contains(support.exits(0, "run", script, "--ticks", "2", "--csv", "-"), "2,12\n")
    support.exits(0, "check", script, "--ticks", "3")
  end)

  it("reads by any call what only its folder or only the working directory has, and writes in the latter", function()
    local folder, here = project(), support.folder()
    local script = support.write(
      folder .. "/paths.lua",
      [[return function(world)
        for _, name in ipairs { "beside", "here", "both" } do
          local path = name .. ".csv"
          local _, line = io.lines(path, "*l", "*l")()
          print(world:read_csv(path)[1].where, io.open(path):read "*a":match "\n(%a+)", line)
        end
        print(dofile "beside.lua", io.open "none.csv")
        io.open("beside.csv", "a"):close()
      end]]
    )
    for _, place in ipairs { { folder, "beside" }, { here, "here" } } do
      for _, name in ipairs { place[2], "both" } do
        support.write(("%s/%s.csv"):format(place[1], name), ("where\n%s\n"):format(place[2]))
      end
    end
    support.write(folder .. "/beside.lua", "return 7")
    local _, out = support.execute { "env", "-C", here, support.program, "run", script, "--ticks", "1" }
    contains(out, "beside\tbeside\tbeside\nhere\there\there\nbeside\there\there\n7\tnil\tnone.csv: No such")
    assert.equal("", support.read(here .. "/beside.csv"))
  end)

  it("reads a pack's files from its folder, and in the sandbox no others", function()
    local root = support.folder()
    support.write(root .. "/outside.csv", "age\n1\n")
    local function load(name, call, trusted)
      local keys = "trusted = %s, declare = function(world) world:setup(function() world:%s end) end"
      support.write(kit.manifest(root, name, keys:format(trusted, call)) .. "/own.csv", "age\n5\n")
      local world = new_world { trust = { name } }
      world:pack(root .. "/" .. name)
      world:start()
      return world:get(1, "Person")
    end
    assert.equal(5, load("boxed", 'spawn_csv("own.csv", { "Person.age" })', false).age)
    assert.equal(5, load("trusted", 'spawn_csv("own.csv", { "Person.age" })', true).age)
    for _, name in ipairs { "read_csv", "spawn_csv", "relate_csv" } do
      fails(function() load(name, name .. '("../outside.csv")', false) end, "outside its folder")
    end
  end)

  it("reads back what neap inspect --csv writes", function()
    local function make()
      local world = new_world()
      world:component("More", { genes = { "f64", count = 2 }, at = { x = "f32" }, friend = "entity", fit = "bool" })
      return world
    end
    local world, copy, save = make(), make(), support.folder() .. "/w.neap"
    for i, name in ipairs { "=1+1", ' "a",\nb ', "007", "'-x", "NA" } do
      local more = { genes = { i / 3, -math.huge }, at = { x = 1 / i }, friend = i - 1, fit = i > 2 }
      local id = world:spawn { Person = { name = name, income = i / 7 }, More = more }
      world:relate(id, "Knows", 1, { weight = i / 9 })
    end
    world:save(save)
    local function dump(names) return file((support.exits(0, "inspect", save, "--csv", names))) end
    copy:relate_csv(dump "Knows", "Knows", copy:spawn_csv(dump "Person,More", { "Person", "More", key = "id" }))
    assert.equal(world:hash(), copy:hash())
  end)

  it("gives one hash on any threads, and through a save", function()
    local people, edges = file(PEOPLE), file "u,v\n7,b\nb,9\n"
    support.deterministic(function(world)
      local rows
      declare(world):setup(function()
        rows = world:read_csv(people, { text = { "id" } })
        world:relate_csv(edges, "Knows", world:spawn_csv(people, SPEC))
      end)
      world:system {
        name = "earn",
        write = { "Person" },
        each = function(e, ctx) e.Person.income = e.Person.income + ctx:degree(e.id, "Knows") * rows[2].age end,
      }
    end, 4)
  end)

  for _, name in ipairs { "rates", "purses", "notes" } do
    it("has a sweep refuse to go on once " .. name .. ".csv has changed", function()
      local folder, script = project()
      support.write(folder .. "/data/notes.csv", "")
      support.write(script, 'io.lines "data/notes.csv"\n' .. SCRIPT)
      local sweep = { "sweep", script, "--repeat", "2", "--ticks", "1", "--csv", folder .. "/out.csv", "--shard" }
      support.exits(0, unpack(support.merge({ [10] = "1/2" }, sweep)))
      support.write(("%s/data/%s.csv"):format(folder, name), "rate,coins\n4,4\n")
      local _, complaint = support.exits(1, unpack(support.merge({ [10] = "2/2" }, sweep)))
      contains(complaint, name .. ".csv")
    end)
  end

  it("replays without the files that it spawned from, but only with those that it declared from", function()
    local folder, script = project()
    local record = folder .. "/run.rec"
    local hash = support.exits(0, "run", script, "--ticks", "2", "--record", record, "--hash", "--quiet")
    local world = support.world()
    world:reload(script)
    world:record(folder .. "/host.rec")
    world:spawn_csv("data/purses.csv", { Purse = true })
    world:step()
    local hosts = world:hash()
    world:close()
    support.write(folder .. "/data/purses.csv", "coins\n4\n")
    assert.equal(hash, (support.exits(0, "run", script, "--replay", record, "--hash", "--quiet")))
    contains(support.exits(0, "run", script, "--replay", folder .. "/host.rec", "--hash", "--quiet"), hosts)
    support.write(folder .. "/data/rates.csv", "Rate\n3\n")
    contains(select(2, support.exits(1, "run", script, "--replay", record)), "data/rates.csv, which has changed")
  end)
end)
