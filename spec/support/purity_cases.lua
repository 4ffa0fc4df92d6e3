-- Bodies that can be proved to run alike on any thread, and bodies that must not be.
-- Each is what the body captures, then "-->", then its statements.
local support = require "spec.support"

local purity_cases = {}

---A world with a system "body". Also gives what the case captures as `t`.
function purity_cases.world(case, options, keys)
  local captures, body = case:match "^(.-)%-%->(.*)$"
  local source = "local neap = ... %s\nreturn function(e, ctx) %s\nend, { t = t }"
  local chunk = assert(load(source:format(captures, body), "@case.lua", "t", setmetatable({}, { __index = _G })))
  local each, exposed = chunk(require "neap")
  local world = support.world(options)
  world:component("P", { x = "f64", y = "f64", kind = { "enum", "a", "b" }, cells = { "i32", count = 3 } })
  world:component("Other", { x = "f64", name = "string" })
  world:component("Label", { text = "string", texts = { "string", count = 2 } })
  world:component("Bag", { thing = "object", count = "i32" })
  world:resource("Total", { sum = "f64" })
  world:resource("Wind", { x = { "f64", default = 2 } })
  world:event("Hit", { amount = "f64" })
  world:event("Gift", { thing = "object" })
  world:event("Done", { x = "f64" })
  world:task("echo", { run = function(input) return { x = input.x[1] } end, result = "Done" })
  world:index("near", { key = { "Other.x" } })
  for i = 1, 40 do
    world:spawn {
      P = { x = i, y = i % 7, kind = i % 2 == 0 and "a" or "b" },
      Other = { x = i % 5 },
      Label = { text = "w" .. i },
    }
  end
  local spec = { name = "body", each = each, compile = false, write = { "P", "Label" }, read = { "Wind" } }
  spec.optional, spec.lookup, spec.emit, spec.reduce =
    { "Bag" }, { "Other", "near" }, { "Hit" }, { ["Total.sum"] = "sum" }
  for key, value in pairs(keys or {}) do
    spec[key] = value
  end
  world:system(spec)
  return world, exposed
end

local VECTOR = [[local V = {} V.__index = V
  local function vec(x, y) return setmetatable({ x = x, y = y }, V) end
  function V.__add(a, b) return vec(a.x + b.x, a.y + b.y) end
  function V.__mul(a, b) if type(b) == "number" then return vec(a.x * b, a.y * b) end return a.x * b.x + a.y * b.y end
  function V.__eq(a, b) return a.x == b.x end
  function V:len() return math.sqrt(self * self) end local UP = vec(0, 1) ]]

purity_cases.PURE = {
  "local t = { 5 } --> e.P.x = ctx:submit('echo', { x = t }, { ticks = 1 }) if e.P.y > 3 then ctx:cancel(e.P.x) end",
  "--> e.P.x = math.max(0, e.P.x + ctx.dt * ctx.res.Wind.x) + bit.band(ctx.tick, 1) + math.random(6) + ctx:random()",
  "local t = { a = { speed = 2, name = 'x' }, b = { speed = 3, name = 'yy' } }"
    .. " --> e.P.x = t[e.P.kind].speed * #t[e.P.kind].name:upper()",
  "local t = { a = function(e) e.P.x = 1 end, b = function(e, ctx) e.P.y = ctx.tick end } --> t[e.P.kind](e, ctx)",
  "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end --> e.P.x = fib(e.P.y)",
  "--> local n = 0 local function add(k) n = n + k end add(1) add(e.P.x) e.P.x = n",
  "--> local l = {} for i = 1, 5 do l[#l + 1] = { d = i * e.P.x % 4 } end table.insert(l, { d = 9 }) table.remove(l, 1)"
    .. " table.sort(l, function(a, b) return a.d < b.d end) e.P.x = l[1].d",
  "local t = { { w = 1 }, { w = 2 } } --> local l = {} for i, v in ipairs(t) do l[i] = v end"
    .. " table.sort(l, function(a, b) return a.w > b.w end) e.P.x = l[1].w + (l[1] == t[2] and 1 or 0)",
  "local t = { { w = 1 }, { w = 2 } } --> local l = table.move(t, 1, #t, 1, {}) table.move(l, 1, 2, 2)"
    .. " e.P.x = table.move(l, 2, 3, 2, { t[2] })[3].w + #l",
  "local t = { z = 1, y = 2, 3 } --> local c = {} for k, v in pairs(t) do c[k] = v end"
    .. " for k, v in next, c do e.P.x = e.P.x * 2 + v end",
  "local t = { 1, 2 } local function copy(m) local r = {} for k, v in pairs(m) do r[k] = v end return r end"
    .. " --> local mine = copy(t) mine[1] = 5 e.P.x = mine[1] + select('#', unpack(t))",
  "--> local s = ('%s-%03d'):format(e.Label.text, e.P.y):gsub('%d', function(d) return d + 1 end)"
    .. " for w in s:gmatch '%a+' do e.P.x = #w + s:byte(-1) end ctx:set(e.id, 'Other', { name = s"
    .. " .. tostring(e.P.y) })",
  "local function range(n) local i = 0 return function() i = i + 1 if i <= n then return i end end end"
    .. " --> for i in range(3) do e.P.cells[i] = i end e.P.x = #table.concat(e.P.cells, ',')",
  "local function sum(...) local n = 0 for _, v in ipairs { ... } do n = n + v end return n end"
    .. " --> e.P.x = sum(1, e.P.x, 3)",
  VECTOR .. "--> local v = (vec(e.P.x, e.P.y) + UP) * 2 e.P.x = v == UP and 0 or v:len()",
  "local Base = {} Base.__index = Base function Base:get() return self.n end"
    .. " local Sub = setmetatable({}, { __index = Base, __call = function(c, ...) local o ="
    .. " setmetatable({}, c) o:init(...) return o end })"
    .. " Sub.__index = Sub function Sub:init(n) self.n = n end"
    .. " --> local o = Sub(e.P.x) e.P.y = getmetatable(o) == Sub and o:get()",
  "--> for id in ctx:find('near', e.P.y) do e.P.x = e.P.x + ctx:get(id, 'Other').x end ctx:reduce('Total.sum', e.P.x)",
  "local t = { amount = 2 }"
    .. " --> ctx:emit('Hit', t) if e.P.y == 3 then ctx:spawn { Other = { x = 1 } } ctx:despawn(e.id) end",
  "--> if e.Bag then e.P.x = e.Bag.count end e.P = { y = neap.math.clamp(e.P.x, 1, 4) }",
  "local t = {} t.next, t.n = t, 2 --> local at = t for _ = 1, 3 do at = at.next end e.P.x = at.n",
  "local t = { [10] = 1, [500] = 2 } --> local seen = { [t] = 3 } e.P.x = (t[e.P.x] or 0) + seen[t]",
  "local t = { n = 1 } --> local x = t e.P.x = x.n x = {} x.n = 2",
  "--> local i = 0 ::again:: i = i + 1 repeat local j = i local f = function() return j end until"
    .. " f() > 0 if i < 3 then goto again end e.P.x = i",
  -- These fail as they run, with the same message on any thread.
  "local t = { a = {} } --> if e.P.x > 20 then e.P.x = t.a + 1 end",
  "local t = { a = {} } --> if e.P.x > 20 then e.P.x = math.floor(t.a) end",
  "local t = { a = {} } --> if e.P.x > 20 then e.P.x = t.a end",
  "local t = {} --> if e.P.x > 20 then t.missing(e) end",
  "--> assert(e.P.x < 20, 'too far: ' .. e.P.x)",
  "--> if e.P.x > 20 then error('too far', 2) end",
}

local CHANGES = "captured table t"

---With a part of the reason for each.
purity_cases.IMPURE = {
  { "captured variable n", "local n = 0 --> n = n + 1" },
  { "captured variable n", "local n --> local function f() return function() n = 1 end end f()()" },
  { "global G", "--> G = 1" },
  { CHANGES, "local t = {} --> t[e.id] = true" },
  { CHANGES, "local t = { a = {} } --> t.a.b = 1" },
  { CHANGES, "local t = {} --> local x = e.P.x > 1 and t or {} x.n = 1" },
  { CHANGES, "local t = {} --> local x = t or {} x.n = 1" },
  { CHANGES, "local t = {} --> local x = {} for _ = 1, 2 do x.n = 1 x = t end" },
  { CHANGES, "local t = {} --> local x, y = {}, {} while true do x.n = 1 x = y y = t end" },
  { CHANGES, "local t = {} local function f(x) x.n = 1 end --> f(t)" },
  { CHANGES, "local t = {} function t:bump() self.n = 1 end --> t:bump()" },
  { CHANGES, "local t = {} local function f() return 1, t end --> select(2, f()).n = 1" },
  { CHANGES, "local t = {} local function f(...) local _, x = ... x.n = 1 end --> f(1, t)" },
  { CHANGES, "local t = {} local function f(...) return ... end --> ({ f(1, f(2, t)) })[3].n = 1" },
  {
    CHANGES,
    "local t = {} local function f(n, ...) if n > 0 then return f(n - 1, 0, ...) end return ... end"
      .. " --> select(21, f(20, t)).n = 1",
  },
  { CHANGES, "local t = {} --> local box = { inner = { t } } box.inner[1].n = 1" },
  { CHANGES, "local t = {} --> local box = {} box[e.P.kind] = t box.a.n = 1" },
  { CHANGES, "local t = {} --> local box = { a = t } box[e.P.kind].n = 1" },
  { CHANGES, "local t = {} --> local box = {} table.insert(box, t) table.remove(box).n = 1" },
  { CHANGES, "local t = {} --> local x = {} local function f() x = t end f() x.n = 1" },
  { CHANGES, "local t = {} --> local x = {} local function f() x.n = 1 end x = t f()" },
  { CHANGES, "local t = {} local function g() local x local function f() x = t end f() return x end --> g().n = 1" },
  { CHANGES, "local t = { {} } --> for _, v in ipairs(t) do v.n = 1 end" },
  { CHANGES, "local t = { a = {} } --> for _, v in pairs(t) do v.n = 1 end" },
  { CHANGES, "local t = { a = {} } --> for _, v in next, t do v.n = 1 end" },
  { CHANGES, "local t = { a = {} } --> rawget(t, 'a').n = 1" },
  { CHANGES, "local t = { {} } --> unpack(t).n = 1" },
  { CHANGES, "local t = {} --> assert(t).n = 1" },
  { CHANGES, "local t = {} --> for x in function(s, c) return not c and s or nil end, t do x.n = 1 end" },
  { CHANGES, "local t = {} --> table.insert(t, 1)" },
  { CHANGES, "local t = {} --> table.remove(t)" },
  { CHANGES, "local t = {} --> table.move(t, 1, 1, 2)" },
  { CHANGES, "local t = {} --> table.move({ 1 }, 1, 1, 2, t)" },
  { CHANGES, "local t = {} --> table.move(t, 1, 1, 2, e.P.x > 1 and {} or nil)" },
  { CHANGES, "local t = {} --> local into table.move(t, 1, 1, 2, into and {})" },
  { CHANGES, "local t = { {} } --> table.move(t, 1, 1, 1, {})[1].n = 1" },
  { CHANGES, "local t = {} local s = { go = table.sort } --> s.go(t)" },
  { CHANGES, "local t = {} --> setmetatable(t, {})" },
  { CHANGES, "local t = {} --> setmetatable({}, { __newindex = t }).n = 1" },
  { CHANGES, "local t = { a = {} } --> setmetatable({}, { __index = t }).a.n = 1" },
  { CHANGES, "local t = {} --> getmetatable(setmetatable({}, t)).n = 1" },
  { CHANGES, "local t = {} --> getmetatable(setmetatable({}, { __metatable = t })).n = 1" },
  { CHANGES, "local t = setmetatable({}, { __index = function(self, k) self[k] = 1 end }) --> e.P.x = t[1]" },
  { CHANGES, "local t = setmetatable({}, { __call = function(self) self.n = 1 end }) --> t()" },
  { CHANGES, "local t = setmetatable({}, { __add = function(_, b) b.n = 1 end }) --> local _ = 1 + t" },
  { CHANGES, "local t = setmetatable({}, { __concat = function(_, b) b.n = 1 end }) --> local _ = 'a' .. 'b' .. t" },
  { CHANGES, "local t = setmetatable({}, { __lt = function(a) a.n = 1 end }) --> table.sort { t, t }" },
  { CHANGES, "local t = setmetatable({}, { __eq = function(a) a.n = 1 end }) --> local _ = t == {}" },
  { CHANGES, "local t = setmetatable({}, { __index = function(self) self.n = 1 end }) --> e.P.cells = t" },
  { CHANGES, "local t = setmetatable({}, { __tostring = function(self) self.n = 1 end }) --> ctx:has(1, t)" },
  { CHANGES, "local t = {} --> table.sort({ t, t }, function(a) a.n = 1 end)" },
  { CHANGES, "local t = {} --> e.Label.text:gsub('.', function(c) t[c] = 1 end)" },
  { CHANGES, "local t = { a = math.abs, b = function(x) x.n = 1 end } --> t[e.P.kind](t)" },
  { "captured table math", "--> math.tau = 6" },
  { "rawset", "local t = {} --> rawset(t, 1, 1)" },
  { "print", "--> print(e.id)" },
  { "io", "--> io.write 'x'" },
  { "os", "--> e.P.x = os.clock()" },
  { "_G", "--> _G.x = 1" },
  { "math.randomseed", "--> math.randomseed(1)" },
  { "coroutine.wrap", "--> coroutine.wrap(function() end)()" },
  { "pcall", "--> pcall(math.abs, 1)" },
  { "ctx:each", "--> ctx:each({ read = { 'Other' } }, function() end)" },
  { "ctx:count", "local function f(c) return c:count { with = { 'Other' } } end --> f(ctx)" },
  { "ctx.input", "--> e.P.x = ctx.input" },
  { "not a constant", "--> ctx[e.P.kind](ctx)" },
  { "changes ctx", "--> ctx.last = e.id" },
  { "captured variable kept", "local kept --> kept = ctx" },
  { "Bag.thing", "--> local _ = e.Bag.thing" },
  { "Bag.thing", "--> for _ in pairs(e.Bag) do end" },
  { "Bag.thing", "--> local _ = e[e.P.kind].thing" },
  { "Bag.thing", "--> ctx:add(e.id, 'Bag', { thing = {} })" },
  { "Bag.thing", "--> ctx:spawn { Bag = {} }" },
  { "Gift.thing", "--> for _ in ctx:events 'Gift' do end" },
  { "string Label.text", "--> e.Label.text = 'x'" },
  { "string Label.text", "--> e.Label = { text = 'x' }" },
  { "string Label.texts", "--> table.sort(e.Label.texts)" },
  { "address", "local t = {} --> e.P.x = #tostring(t)" },
  { "address", "local t = {} --> e.P.x = #('%s'):format(t)" },
  { "address", "--> e.P.x = #('%p'):format 'x'" },
  { "address", "--> error {}" },
  { "addresses", "local t = { [{}] = 1, [{}] = 2 } --> for _, v in pairs(t) do e.P.x = v end" },
  { "addresses", "--> for _, v in pairs { [{}] = 1, [{}] = 2 } do e.P.x = v end" },
  { "compares math.sin", "local f = math.sin --> e.P.x = f == math.sin and 1 or 0" },
  { "as a key", "local t = { [math.sin] = 1 } --> e.P.x = t[math.sin]" },
  { "holes", "local t = { 1, nil, 3 } --> e.P.x = #t" },
  { "weak", "local t = setmetatable({}, { __mode = 'v' }) --> e.P.x = t[1]" },
  { "weak", "--> setmetatable({}, { __mode = 'v' })" },
  { "metatable of a string", "--> getmetatable('').x = 1" },
  { "`pairs` loop", "--> local _, walk = pairs {} walk[1].x = 1" },
  { "cdata", "local t = require('ffi').new 'double[1]' --> t[0] = 1" },
  { "other threads lack", "--> neap.world()" },
  { "through a metamethod", "setmetatable(getfenv(), { __index = function() end }) --> e.P.x = MISSING" },
}

return purity_cases
