local lfs = require "lfs"
local support = require "spec.support"

-- On tick 3, the run with n = 3 does what $ACT says, as its last person's row is made.
local MODEL = [[
return function(world)
  local n, width = world:param("n", 2), world:param("width", 1)
  local crowd = world:param("crowd", n)
  world:component("Person", { age = "f32", name = "string", marks = { "u8", count = width } })
  world:setup(function()
    world:spawn_many(crowd, { Person = { name = 'a,"b"\nc' } })
  end)
  world:system { name = "age", write = { "Person" }, each = function(e, ctx)
    e.Person.age = e.Person.age + ctx:random()
  end }
  world:metric("count", { count = "Person" })
  world:table("people", { "Person.marks", "Person.name", "Person.age", acted = function(e)
    if n == 3 and world.tick == 3 and e.id == world:count() then loadstring(os.getenv "ACT")() end
  end })
  world:table("final", { seed = "Person.age", last = true })
end]]

local PACK = 'return { name = %q, version = "1.0.0", declare = function(world) %s end }'

local folder

local function neap(act, ...)
  return support.execute_with_fixtures { "env", "-C", folder, "ACT=" .. act, support.program, ... }
end

local function exits(wanted, text, code, out, err)
  assert.equal(wanted, code, err)
  assert.matches(text, err, 1, true)
  return out
end

local function run(...) return exits(0, "", neap("", "run", "model.lua", ...)) end
local function sweep(...) return exits(0, "", neap("", "sweep", "model.lua", "--ticks", 4, ...)) end
local function read(name) return support.read(folder .. "/" .. name) end
local function write(name, text) support.write(folder .. "/" .. name, text) end

local function ticks(csv, before)
  local list = {}
  for tick in csv:gmatch("\n" .. ("%d+,"):rep(before or 0) .. "(%d+),") do
    if list[#list] ~= tick then list[#list + 1] = tick end
  end
  return table.concat(list, " ")
end

local SHAPES = [[
return function(world)
  world:component("A", {
    at = { x = "f32", y = "f64" }, on = "bool", pal = "entity", kind = { "enum", "=1", "b" },
    pair = { "i8", count = 2 },
    bag = { "list", of = { item = "string", kg = "f32" } }, path = { "list", of = "f32" }, brain = "object",
  })
  world:component("Team", { side = "u8" }, { shared = true })
  world:component("Hurt", { days = "u8" }, { sparse = true })
  world:component "Tag"
  world:grid("Map", { heat = "u8" }, { size = { 2, 2 } })
  world:relation("Knows", { years = "u8" })
  world:relation "Likes"
  world:setup(function()
    local bag = { { item = "a/b", kg = 0.1 } }
    local a = world:spawn { A = { at = { x = 0.1, y = 1 / 3 }, bag = bag, path = { 1, 2.5 } }, Team = { side = 7 } }
    local b = world:spawn { A = { on = true, pal = a, kind = "b", pair = { -1, 2 } }, Hurt = { days = 3 }, Tag = {} }
    world:relate(b, "Knows", a, { years = 9 })
    world:relate(a, "Likes", b)
    world:cell("Map", 1, 0).heat = 5
  end)
  world:table("t", %s)
end]]

local function shape(spec, ...)
  write("model.lua", SHAPES:format(spec))
  return run("--ticks", 0, "--table", "t=-", ...)
end

describe("tables", function()
  before_each(function()
    folder = support.folder "it's 100%"
    write("model.lua", MODEL)
  end)
  after_each(support.cleanup)

  it("have a column for each field of any type, and a row for each entity, cell or link", function()
    assert.equal(
      "tick,id,A.at.x,A.at.y,A.bag,A.kind,A.on,A.pair_1,A.pair_2,A.pal,A.path\n"
        .. '0,1,0.1,0.3333333333333333,"[{""item"":""a\\/b"",""kg"":0.1}]",\'=1,false,0,0,,"[1,2.5]"\n',
      shape '{ "A", without = { "Tag" } }'
    )
    assert.equal("tick,id,Hurt.days,A.pal\n0,2,3,1\n", shape '{ "Hurt.days", "A.pal" }')
    local called = '{ last = "Team.side", on = function(e) return e.A.on end, read = { "A" } }'
    assert.equal("tick,id,last,on\n0,1,7,false\n", shape(called))
    assert.equal("tick,x,y,Map.heat\n0,1,0,5\n", shape '{ "Map", where = "Map.heat > 0" }')
    assert.equal("tick,source,target,Knows.years\n0,2,1,9\n", shape '{ "Knows" }')
    assert.equal("tick,source,target\n0,1,2\n", shape '{ "Likes" }')
  end)

  it("say what is wrong with a declaration", function()
    local world = support.world()
    world:component("A", { v = "f32", brain = "object", huge = { "u8", count = 20000 } })
    world:grid("Map", { heat = "u8" }, { size = { 2, 2 } })
    world:relation "Knows"
    world:table("t", { "A.v" })
    for message, spec in pairs {
      ["needs some fields"] = {},
      ['no field "w"'] = { "A.w" },
      ["holds objects"] = { "A.brain" },
      ["over 16384 columns"] = { "A" },
      ['a column "id" already'] = { id = "A.v" },
      ['did you mean "without"'] = { "A.v", withuot = { "A" } },
      ["Map is a grid"] = { "A.v", "Map" },
      ["declare two tables"] = { "Knows", "A.v" },
    } do
      support.fails(function() world:table("u", spec) end, message, "tables_spec.lua:")
    end
    support.fails(function() world:table("t", { "A.v" }) end, "already declared")
  end)

  it("have the metrics' ticks, or only the last, on any threads, and leave the hash alone", function()
    local plain, first = run("--ticks", 5, "--hash"), nil
    for _, threads in ipairs { 1, 2, 8 } do
      local tables = { "--table", "people=p.csv", "--table", "final=f.csv" }
      assert.equal(plain, run("--ticks", 5, "--hash", "--every", 2, "--threads", threads, unpack(tables)))
      first = first or read "p.csv"
      assert.equal(first, read "p.csv")
    end
    assert.same({ "0 2 4 5", "5" }, { ticks(first), ticks(read "f.csv") })
    assert.equal("4", ticks(run("--ticks", 4, "--table", "final=-")))
  end)

  it("of packs are called pack/name, which is needed only for namesakes", function()
    lfs.mkdir(folder .. "/packs")
    for name, other in pairs { a = "ages", b = "years" } do
      lfs.mkdir(folder .. "/packs/" .. name)
      local body = 'world:table("mine", { %s = "Person.age" }) world:table(%q, { one = function() return 1 end })'
      write(("packs/%s/pack.lua"):format(name), PACK:format(name, body:format(name, other)))
    end
    assert.equal("tick,id,b\n0,1,0\n0,2,0\n", run("--ticks", 0, "--pack=a", "--pack=b", "--table=b/mine=-"))
    assert.equal("tick,id,one\n0,1,1\n0,2,1\n", run("--ticks", 0, "--pack=a", "--table=ages=-"))
    exits(1, "name one of a/mine, b/mine", neap("", "run", "model.lua", "--pack=a", "--pack=b", "--table=mine=-"))
  end)

  it("and all other outputs go into folders that are made for them", function()
    for command, options in pairs {
      run = { "--csv=a/b/m.csv", "--table=people=c/p.csv", "--plot=d/p.svg", "--save=e/s.neap", "--trace=f/t.json" },
      sweep = { "--csv=g/h/m.csv", "--table=people=i/p.csv", "--plot=j/p.svg" },
    } do
      assert.equal(0, (neap("", command, "model.lua", "--ticks=1", unpack(options))))
      for _, option in ipairs(options) do
        assert.is_true(lfs.attributes(folder .. "/" .. option:match "[^=]*$", "size") > 0)
      end
    end
  end)

  it("refuse a wrong call before they touch a file", function()
    write("p.csv", "mine")
    for _, command in ipairs { "run", "sweep" } do
      local function call(...) return neap("", command, "model.lua", "--csv", "p.csv", ...) end
      exits(1, 'unknown table "poeple"; did you mean "people"', call("--table", "poeple=q.csv"))
      exits(command == "run" and 1 or 2, "can't write p.csv/q.csv", call("--table", "people=p.csv/q.csv"))
      exits(2, "NAME=FILE", call("--table", "q.csv"))
      exits(2, "the same file", call("--table", "people=./p.csv"))
      exits(2, "twice", call("--table", "people=q.csv", "--table", "people=r.csv"))
    end
    assert.equal("mine", read "p.csv")
    assert.is_nil(lfs.attributes(folder .. "/q.csv"))
    exits(1, "can't write /dev/full", neap("", "run", "model.lua", "--table", "people=/dev/full"))
  end)

  it("never replace a CSV file that the script reads", function()
    write("model.lua", (MODEL:gsub("world:spawn_many", 'world:read_csv "p.csv" %0')))
    write("p.csv", "age\n30\n")
    for _, command in ipairs { "run", "sweep" } do
      for _, option in ipairs { "--table=people=./p.csv", "--csv=p.csv" } do
        local code, out, err = neap("", command, "model.lua", option)
        assert.equal(1, code)
        assert.matches("would write over", out .. err)
        assert.equal("age\n30\n", read "p.csv")
      end
    end
  end)

  it("keep only whole ticks if a column fails", function()
    local words = { "model.lua", "--ticks=4", "--set=crowd=5000", "--every=1", "--table=people=p.csv" }
    exits(1, 'table "people" failed at tick 3', neap('error "boom"', "run", "--set=n=3", unpack(words)))
    assert.equal("0 1 2", ticks(read "p.csv"))
    exits(1, "1 of 2 runs failed", neap('error "boom"', "sweep", "--set=n=3,4", unpack(words)))
    assert.equal("0 1 2 0 1 2 3 4", ticks(read "p.csv", 4))
  end)

  describe("of a run that is resumed", function()
    local function part(act, ...)
      local words = { "--set", "n=3", "--set", "crowd=5000", "--table", "people=p.csv", "--save", "s.neap" }
      for _, word in ipairs { ... } do
        words[#words + 1] = word
      end
      return neap(act, "run", "model.lua", unpack(words))
    end
    local function whole(...) return run("--set", "n=3", "--set", "crowd=5000", "--table", "people=-", ...) end
    local KILL = 'local ffi = require "ffi" ffi.cdef "void _exit(int);" ffi.C._exit(137)'

    it("are as if it had never stopped, also after a kill within a tick's rows", function()
      local expected = whole("--ticks", 4)
      part(KILL, "--ticks", 4, "--checkpoint", 2)
      assert.equal("0 1 2 3", ticks(read "p.csv"))
      write("p.csv", read("p.csv"):sub(1, -7))
      exits(0, "", part("", "--load", "s.neap", "--ticks", 1))
      exits(0, "", part("", "--load", "s.neap", "--ticks", 1))
      assert(expected == read "p.csv")
    end)

    it("get the rest of a last tick that was saved and only partly written", function()
      part(KILL, "--ticks", 3, "--every", 2)
      local cut = read "p.csv"
      exits(0, "", part("", "--load", "s.neap", "--ticks", 1, "--every", 2))
      local first = whole("--ticks", 3, "--every", 2)
      assert(#cut < #first and first == read("p.csv"):sub(1, #first))
      assert.equal("0 2 3 4", ticks(read "p.csv"))
    end)

    it("refuse another run's file, with or without the save's note, and keep an earlier run's", function()
      exits(0, "", part("", "--ticks", 2))
      local own, other = read "p.csv", whole("--ticks", 2, "--seed", 2)
      write("p.csv", other)
      exits(1, "name another --table", part("", "--load", "s.neap", "--ticks", 1))
      os.remove(folder .. "/.s.neap.rows")
      exits(1, "name another --table", part("", "--load", "s.neap", "--ticks", 1))
      assert(other == read "p.csv")
      write("p.csv", own)
      exits(0, "p.csv.old", part("", "--ticks", 0))
      assert(own == read "p.csv.old")
    end)
  end)

  describe("of a sweep", function()
    it("have each run's rows after its number, seed and params, under every run's columns", function()
      sweep("--set", "width=1,2", "--seed", 7, "--table", "people=p.csv", "--table", "final=f.csv")
      assert.matches("^run,seed,width,tick,id,table.seed\n1,7,1,4,1,", read "f.csv")
      local alone = run("--ticks", 4, "--seed", 8, "--set", "width=2", "--table", "final=-")
      support.contains(read "f.csv", "\n2,8,2," .. alone:match "\n(.-\n)")
      local name = '"a,""b""\nc"'
      assert.equal(
        "run,seed,width,tick,id,Person.marks_1,Person.name,Person.age,acted,Person.marks_2\n"
          .. ("1,7,1,4,1,0,N,A,,\n1,7,1,4,2,0,N,A,,\n2,8,2,4,1,0,N,A,,0\n2,8,2,4,2,0,N,A,,0\n"):gsub("N", name),
        (read("p.csv"):gsub("%d+%.%d+", "A"))
      )
    end)

    it("are the same from shards, from Slurm, and after a failure and a retry #nowindows", function()
      local function four(act, stem, ...)
        local table = "--table=people=" .. stem .. "-people.csv"
        return neap(act, "sweep", "model.lua", "--ticks=4", "--every=1", "--set=n=1:4:1", "--csv", stem, table, ...)
      end
      exits(0, "", four("", "plain"))
      exits(0, "waits", four("", "shards", "--shard", "2/2"))
      assert.is_nil(lfs.attributes(folder .. "/shards-people.csv"))
      exits(0, "wrote", four("", "shards", "--shard", "1/2"))
      exits(0, "", four("", "slurm", "--on", "slurm", "--jobs", 2))
      exits(1, "failed", four('os.execute "kill -9 $PPID"', "again"))
      exits(0, "3 done before", four("", "again", "--retry"))
      for _, stem in ipairs { "shards", "slurm", "again" } do
        assert.equal(read "plain-people.csv", read(stem .. "-people.csv"))
      end
      exits(1, "--table has changed", four("", "plain", "--table", "final=f.csv"))
    end)
  end)

  it("come from a save by neap inspect --csv, as the run would write them", function()
    for _, names in ipairs { "A,Tag", "Team", "Hurt.days,A.bag", "Map", "Knows" } do
      local expected = shape('{ "' .. names:gsub(",", '", "') .. '" }', "--save", "s.neap")
      local dumped = exits(0, names == "A,Tag" and "A.brain" or "", neap("", "inspect", "s.neap", "--csv", names))
      assert.equal(expected:gsub("^tick,", ""):gsub("\n0,", "\n"), dumped)
    end
    exits(1, 'no values of "Teem"; did you mean "Team"', neap("", "inspect", "s.neap", "--csv", "Teem"))
    exits(2, "one save", neap("", "inspect", "s.neap", "s.neap", "--csv", "A"))
    exits(1, "model.lua", neap("", "inspect", "model.lua", "--csv", "A"))
  end)
end)
