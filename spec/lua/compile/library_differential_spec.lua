-- Lua's library gives the same results, errors and output in a compiled body as in Lua. Each body has many cases, of
-- which a tick runs one. NEAP_SEEDS=from,to runs more seeds than the usual one.
local compiling = require "spec.support.compiling"
local grammar = require "spec.support.grammar"
local support = require "spec.support"

local NUMBERS = { 1, 0, 2, -1, 3, -0.0, 0.5, 2.5, -2.5, 0.25, 2 ^ -21, 65, 255, 256, 100000.5, 999999.5, 0.1, 1e-5 }
for _, number in ipairs { 1e14, 1e15, 1e21, 2 ^ 31, -2 ^ 53, 2 ^ 63, 1e300, 5e-324, 1 / 0, -1 / 0, 0 / 0 } do
  NUMBERS[#NUMBERS + 1] = number
end

local TEXTS = { "12", " -0x1.8p1 ", "1e3", ".5", "5.", "0b101", "0.1e-320", "9007199254740993", "-inf", "nan", "-0" }
for text in ('|1e|0x|1 2|ff|2d6|Boss of (a (b)) c|key = a, k2=b|aaa|a.b-c|"\\\n\r1\t\127\200|a\0b'):gmatch "[^|]*" do
  TEXTS[#TEXTS + 1] = text
end

local ROWS = 120

local SCRIPT = [[
local new, clear = require "table.new", require "table.clear"
local WORDS, PRICES = { "x", "yy", 3 }, { a = 1, b = "bee", c = false, aaa = 2.5, [1] = 10, [7] = 70 }
local Named = { __tostring = function(self) return "<" .. self.n .. ">" end }
local function all(...) return select("#", ...), ... end
local function shown(list)
  local parts = {}
  for k, v in pairs(list) do parts[#parts + 1] = k .. "=" .. v end
  return table.concat(parts, " ")
end
local function drawn(count, most)
  local list = {}
  for i = 1, count do list[i] = math.random(most) end
  return list
end
local CASES = {}
%s
return function(world)
  world:system { name = "body", read = { "In", "Given" }, write = { "Out" }, compile = %s, each = function(e, ctx)
    local a, b, c, d = CASES[ctx.res.Given.case](e.In.s, e.In.t, e.In.x, e.In.i, e.In.j, e)
    e.Out.text = tostring(a) .. "|" .. tostring(b) .. "|" .. tostring(c) .. "|" .. tostring(d)
  end }
end]]

local function random_text(random)
  local text = ""
  for i = 1, random(0, 8) do
    local at = random(1, 10)
    text = text .. ("aab1 (),.B"):sub(at, at + i % 2)
  end
  return text
end

local function generator(seed)
  local state = seed * 7919
  return function(low, high)
    state = state * 48271 % 2147483647
    return low + state % (high - low + 1)
  end
end

local function world_of(cases, compile, path, seed)
  local world, random, lines = support.world(), generator(seed), {}
  local mode = { "enum", "none", "walk", "run" }
  world:component("In", { s = "string", t = "string", x = "f64", i = "i32", j = "i32", mode = mode })
  world:component("Out", {
    text = "string",
    bag = { "i32", count = 4, default = { 4, 3, 9, 1 } },
    modes = { "enum", "none", "walk", "run", count = 3 },
    ids = { "entity", count = 4 },
  })
  world:resource("Given", { case = "i32" })
  for row = 1, ROWS do
    local row_in =
      { s = TEXTS[row] or random_text(random), t = random_text(random):sub(1, 2), mode = mode[row % 3 + 2] }
    row_in.x, row_in.i, row_in.j =
      NUMBERS[row] or random(-9999, 9999) * 2 ^ random(-30, 30), random(-5, 9), random(-5, 9)
    world:spawn { In = row_in, Out = { modes = { "run", row_in.mode, "walk" } } }
  end
  for i, case in ipairs(cases) do
    lines[i] = ("CASES[%d] = function(s, t, x, i, j, e) %s end"):format(
      i,
      (case:find "^local " or case:find "^return ") and case or "local a, b, c, d = " .. case .. " return a, b, c, d"
    )
  end
  world:reload(support.write(path, SCRIPT:format(table.concat(lines, "\n"), compile)))
  return world
end

---What a case writes to each row, and its error. The interpreter is the reference: a trace of `s:sub(i, j)` that was
---recorded with `j` past the end takes a negative `j` to be past the end too.
local function outcome(world, case)
  world.res.Given.case = case
  jit.off()
  jit.flush()
  local ok, problem = pcall(world.step, world)
  jit.on()
  local rows = { problem = not ok and problem or nil }
  world:each({ write = { "Out" } }, function(e)
    rows[#rows + 1] = table.concat({ e.Out.text, table.concat(e.Out.bag, " "), table.concat(e.Out.modes, " ") }, "/")
    e.Out.text = ""
  end)
  return rows
end

---Each of `sound` runs on all rows, and each of `failing` fails on some row.
local function agree(seed, sound, failing)
  local path, cases = support.folder() .. "/cases.lua", { unpack(sound) }
  for _, case in ipairs(failing or {}) do
    cases[#cases + 1] = case
  end
  local lua, compiled = world_of(cases, false, path, seed), world_of(cases, true, path, seed)
  local differences = {}
  for i, case in ipairs(cases) do
    local expected, got = outcome(lua, i), outcome(compiled, i)
    local key = "problem"
    for row = #expected, 1, -1 do
      key = expected[row] ~= got[row] and row or key
    end
    if expected[key] ~= got[key] or (expected.problem ~= nil) ~= (i > #sound) then
      differences[#differences + 1] = ("%s, at %s:\n  %s\n  %s"):format(case, key, expected[key], got[key])
    end
  end
  assert(not differences[1], table.concat(differences, "\n"))
  assert.equal("compiled", support.planned(compiled, "body").body)
end

local function one_of(random, words)
  local list = {}
  for word in words:gmatch "%S+" do
    list[#list + 1] = (word:gsub("_", " "):gsub("~", ""))
  end
  return list[random(1, #list)]
end

local function random_format(random, letters)
  local parts = {}
  for letter in letters:gmatch "." do
    local flags = one_of(random, "~ ~ - 0 + #") .. one_of(random, "~ ~ _ 0 #")
    parts[#parts + 1] = "%" .. flags .. one_of(random, "~ 1 8 25") .. one_of(random, "~ ~ . .1 .3 .14 .30") .. letter
  end
  return ("(%q):format(%s)"):format(table.concat(parts, "%%"), ("x"):rep(#letters, ", "))
end

local function random_pattern(random)
  local items = {}
  for i = 1, random(1, 3) do
    items[i] = one_of(random, "a b . %a %d %s %W %u %p [ab] [^a,] [a-c%d] []a] %.") .. one_of(random, "~ ~ ? * + -")
    items[i] = one_of(random, "X X X (X) (X) ()X %b() %f[%w]X (X)%f[%W]"):gsub("X", { X = items[i] })
  end
  return ("%q"):format(one_of(random, "~ ~ ~ ^") .. table.concat(items) .. one_of(random, "~ ~ ~ $"))
end

describe("a compiled body does as Lua does", function()
  compiling.with_own_cache(before_each, after_each)

  -- Optimising bodies this large would take most of the time, so only a run with chosen seeds does.
  before_each(function()
    if os.getenv "NEAP_SEEDS" then return end
    local script = support.write(support.folder() .. "/cc.sh", ('exec %s "$@" -O0'):format(os.getenv "CC" or "cc"))
    compiling.set("CC", "sh " .. script)
  end)

  local first, last = grammar.seeds(1)
  for seed = first, last do
    it(("with formats and the simple functions of string and bit (seed %d)"):format(seed), function()
      local random = generator(seed)
      local sound = {
        [[("%d %5.2f %s %-8.3s| %q %g %.17g %.0f"):format(x, x, x, s, s, x, x, x), x]],
        [[("%s %s %s %3c"):format(i > 0, nil, setmetatable({ n = i }, Named), i + 70), ("%d"):format(i .. "")]],
        [[string.format(i > 0 and "%d%%" or "[%s]", j), string.format(WORDS[2]), ("%02x"):format((s .. "z"):byte())]],
        "s:sub(i), s:sub(i, j), string.sub(x, 2, j > 0 and j or nil), s:sub(1, x)",
        "s:byte(i, j)",
        "all(s:byte(i))",
        "s:upper(), string.lower(s), s:reverse(), s:len()",
        "t:rep(i), t:rep(j, ', '), string.char(i + 70, 0, 255), e.In.mode:upper():sub(2)",
        "('%.17g'):format(tonumber(s) or 7), tonumber(x), tonumber(i > 0), tonumber(tostring(x))",
        "tonumber(s, 16), tonumber(s, i + 7), tonumber(('%.17g'):format(x)) == x, tonumber '0x10'",
        "(i .. '') * 2, -(j .. '.5'), math.floor(x .. ''), '10' + i",
        [[table.concat(WORDS, t), table.concat({ s, x, t }),
          table.concat(drawn(9, 9), ', ', 2, i), table.concat(e.Out.bag)]],
        "bit.rol(x, i), bit.ror(x, j), bit.bswap(x), bit.tohex(x) .. bit.tohex(x, -3)",
      }
      for _, letters in ipairs { "dixXouc", "dxoeEf", "gGgfes", "gggffe" } do
        sound[#sound + 1] = random_format(random, letters)
      end
      agree(seed, sound, {
        "('%d'):format(s)",
        "('%s %s'):format(s, s:byte(3))",
        "string.char(x)",
        "s:sub(i > 7 and {} or 1)",
        "string.len(i < 7 and s or nil)",
        "return string.upper(i < 7 and s)",
        "tonumber(s:byte(3))",
        "tonumber(s, i + 6)",
        "s + 1",
        "table.concat({ s, i < 7 and t })",
        "table.concat(WORDS, t, 1, i)",
      })
    end)

    it(("with patterns (seed %d)"):format(seed), function()
      local random = generator(seed)
      local sound = {
        "all(s:match '(%d+)d(%d+)')",
        "all(s:find(t, i, true))",
        "s:find 'a)', s:match '(a+)%1', s:match '^%s*(.-)%s*$', e.In.mode:match '^w(.*)'",
        "s:gsub('%a+', PRICES), s:gsub('()(%a)', '%2%1%%%0', i)",
        "s:gsub('', t), s:gsub('%d', function(d) return d ~= '1' and d * 1.5 end)",
        "local all = '' for k, v in s:gmatch '(%w+)%s*=?%s*(%w*)' do all = v .. k .. all end return all",
        "local step = s:gmatch '.' return step(), step(), all(step())",
      }
      for _ = 1, 4 do
        local a, b, c = random_pattern(random), random_pattern(random), random_pattern(random)
        sound[#sound + 1] = ("s:match(%s, i), s:find(%s)"):format(a, b)
        sound[#sound + 1] = ("s:gsub(%s, '<%%1>')"):format(c)
      end
      agree(seed, sound, {
        "s:gsub('a', '%2')",
        "s:gsub('a', function() return {} end)",
        "s:gsub('a', i < 7 and t)",
        "s:find(i < 7 and 'a' or nil)",
      })
    end)

    it(
      ("with sorting, next and array fields (seed %d)"):format(seed),
      function()
        agree(seed, {
          "local list = drawn(i * 4, 9) table.sort(list) return table.concat(list)",
          [[local list = drawn(i * 5, 99) table.sort(list, function(a, b) return a % 4 > b % 4 end)
          return table.concat(list, " ")]],
          "local list = { s, t, s .. t, 'b', t .. 1 } table.sort(list) return table.concat(list, '/')",
          [[local map, all = { i, j, [s] = 1, [t] = 2, [x + 0 == x and x or 0] = 3 }, ''
            for k, v in next, map do all = all .. k .. v map[k] = nil end return all, next(map)]],
          [[local map = { 5, 6, a = 1, b = 2, [j] = 3 }
            return next(map, i), next(map, t), table.maxn(map), table.maxn(PRICES)]],
          [[local all = '' for k in next, PRICES do all = all .. k end
            return all, next(PRICES, i), all:len(), (next(PRICES, t))]],
          "local bag = e.Out.bag bag[4] = j table.sort(bag) return table.remove(bag, i), table.remove(e.Out.modes, 1)",
          [[local ids = e.Out.ids table.remove(ids, i) if not ids[4] then table.insert(ids, 1, e.id) end
            return table.maxn(ids), table.getn(ids)]],
          "local list = table.move(WORDS, 1, 3, 2, drawn(5, 9)) table.move(list, 1, j, i) return shown(list), #list",
          [[local list = new(i, j + 5) list[j], list[4], list[1] = 1, 2, 3 local n = #list clear(list) list[2] = 5
            return n, #list]],
        }, {
          "local list = drawn(i + 5, 2) table.sort(list, function(a, b) return (a or 0) <= (b or 0) end)",
          "local list = { 1, 2, i < 7 and 3 or s } table.sort(list)",
          "table.sort(drawn(3, 3), i > 7 and 1 or nil)",
          "table.insert(e.Out.bag, 1)",
          "#new(1, j)",
          "table.remove(drawn(3, 3), i > 7 and {} or 1)",
        })
      end
    )

    it(
      ("with pcall (seed %d)"):format(seed),
      function()
        agree(seed, {
          "all(pcall(function(n) if n > 4 then error('big ' .. x, 0) end return assert(n > 0 and n, s), t end, i))",
          [[local n = 0 local ok, why = pcall(function() for k = 1, 9 do n = n + 1 e.Out.bag[k + j] = k end end)
            return ok, why, n]],
          "pcall(string.rep, i > 0 and t or nil, 2)",
          "pcall(i > 0 and function() return error 'tail' end or nil)",
          "pcall(table.sort, { 1, i > 0 and s or 2 })",
          "pcall(function() local _, why = pcall(function() return s + 1 end) error(why .. '', 2) end)",
        }, { "local ok = pcall(error, s) error(tostring(ok))" })
      end
    )

    it(("with the length of a list that has holes (seed %d)"):format(seed), function()
      local sound = {}
      for i, start in ipairs {
        "{}",
        "{ 1, nil, 3, nil, 5, n = 1 }",
        "{ i, j, nil, x, a = s, b = t }",
        "{ nil, s:byte(1, 6) }",
      } do
        sound[i] = ([[local list, lengths = %s, ""
          for _ = 1, 6 do list[math.random(j + 6)] = 1 lengths = lengths .. #list .. " " end
          return lengths]]):format(start)
      end
      sound[#sound + 1] = [[local list, lengths = drawn(i + 9, 9), ""
        for _ = 1, 6 do
          list[math.random(i + 9)] = nil
          lengths = lengths .. #list .. (table.remove(list, j) or "-") .. " "
          table.insert(list, 7)
        end
        return lengths, shown(list)]]
      agree(seed, sound)
    end)
  end
end)

-- The rows of `a` and `c` print between those of Lua systems. On the third tick a row of `c` fails.
local PRINTING = [[
local world = require("neap").world { threads = tonumber(arg[1]), on_error = "disable" }
local compile = arg[2] == "compiled"
world:component("N", { n = "i32", sum = "f64" })
world:component("M", { n = "i32" })
for n = 1, 4000 do world:spawn { N = { n = n }, M = { n = n } } end
local Loud = { __tostring = function(self) print "inside" return "loud " .. self.n end }
local function say(name) world:system { name = name, run = function(ctx) print(name, ctx.tick) end } end
say "first"
world:system { name = "a", write = { "N" }, compile = compile, each = function(e)
  for i = 1, 50 do e.N.sum = e.N.sum + math.sin(i) end
  if e.N.n % 97 > 0 then return end
  print(e.N.n, e.N.sum, nil, e.N.n % 2 == 0, "a\0b", setmetatable({ n = e.N.n }, Loud))
  print()
end }
say "between"
world:system { name = "c", read = { "M" }, compile = compile, each = function(e, ctx)
  local sum = 0
  for i = 1, 50 do sum = sum + math.sin(i * e.M.n) end
  if e.M.n % 100 == 0 then io.write(("%.3f "):format(sum), (ctx.tick < 2 or e.M.n < 2500) and e.M.n, "\n") end
end }
say "last"
for _ = 1, 4 do world:step() print "host" end
print(world:failures()[1].message)
for _, entry in ipairs(world:plan()) do
  if entry.name == "a" then assert((entry.body == "compiled") == compile) end
end
local stock, count = print, 0
print = function() count = count + 1 end
world:step()
stock(count)
]]

describe("a compiled body prints", function()
  compiling.with_own_cache(before_each, after_each)

  it("the same bytes on any number of threads, up to a failure, and until print is replaced", function()
    local path = support.write(support.folder() .. "/printing.lua", PRINTING)
    local expected = support.exits(0, "lua", path, "1", "lua")
    support.contains(expected, "loud 3977", "bad argument #2 to 'write'")
    for _, threads in ipairs { "1", "2", "8" } do
      assert.equal(expected, (support.exits(0, "lua", path, threads, "compiled")))
    end
  end)
end)
