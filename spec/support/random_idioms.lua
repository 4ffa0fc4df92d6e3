-- Writes random bodies that mix the language's constructs, as source, for language_differential_spec.lua. They end, and
-- never take the length of a list with holes.
local grammar = require "spec.support.grammar"
local forms = grammar.forms

local idioms = {}

-- The rules are a Number, a Small whole number, a Condition, a Text, Anything, a Key, a Plain table with x and y, a
-- vector (W), a Definition that is captured, an Indexed list, a List of values, a Function, a Block and a Mistake. The
-- Variables hold numbers, U anything, Q vectors, R plain tables and H lists.
local RULES = {
  N = forms [[
    ($N + $N)  ($N - $N)  ($N * $S % 97)  (- $N)  ($C and $N or $N)  math.max($N, $N)  (tonum($A) or $N)  code($A)
    ($P).x  ($P)[$C and "x" or "y"]  (($P).z or 2)  ($W).y  ($W):dot($W)  ($D).speed  (($D).armor or $N)  #($I)
    (($I)[$S] or -1)  #($T)  (COSTS[$T] or 5)  (SPARSE[$S * 5000] or 1)  GRID[$S + 1][$S + 1]  ($D).act($N)
    OPS[mode]($N, $N)  (OPS[$T] or lib.add)($N, $N)  lib.add($N, $N)  twice($N)  ($F)($N)  sum($L)  select("#", $L)
    (select(2, $N, $N, $L))  (select(-1, $L, $N))  fold($I, $F)  PETS[$S + 1]:noise($N)  PETS[$S + 1].legs
    Puppy.new($N):noise($N)  (DEFAULTS[$K])  CALLABLE($N)  node.value  (node.left or node).value  (code(map[$K]))
    math.max(unpack(GRID[$S + 1]))  (assert($N, "never"))  late($N, $C)  math.min(1, $N, maybe($N, $C))  adder($N)($N)
    (WEIGHTS[$D] or 3)  (rawget($P, "y"))
  ]],
  C = forms [[
    $N < $N  $N <= $N  $N == $N  not ($C)  ($C and $C)  ($C or $C)  $A == $A  $A ~= $A  $T == $T  $T < $T  $T >= $T
    $P == $P  $W == $W  $W < $W  $W <= $W  rawequal($W, $W)  $D == $D  $I == $I  ($A)  not ($A)  type($A) == "number"
    type($A) ~= "table"  (type($U) == "string" and $U < "b")  next($I) == nil  ($D).flies  ($D).act == ($D).act
    getmetatable(PETS[$S + 1]) == Dog  PETS[$S + 1]:is(Dog)  map[$K]  (($D).tags or NOTHING)[$T]  seen[$D]  seen[$C]
  ]],
  T = forms [[
    ($T .. $T)  ($T .. $S)  ($C and $T or $T)  ($D).name  NAMES[$S + 1]  tostring($N)  type($A)  (NEXT[$T] or "none")
    ("<" .. $W)  ($N .. "")
  ]],
  A = forms [[
    $N  $T  ($C)  $P  $D  $I  ($C and $A or $A)  ($A or $A)  ($A and $A)  MIXED[$K]  map[$K]  ($D).extra  (id($L))
    node.left  ($P).z  lib.add
  ]],
  K = forms "$S  $T  ($S / 2)  (- $S)  ($C and $S or $T)",
  P = forms [[
    ({ x = $N, y = $N })  ({ x = 1, y = $N, z = $S })  ($C and $P or $P)  point($N, $N)  copy($P)  (id($P))  ($D).at
    ({ inner = $P }).inner
  ]],
  W = forms [[
    vec($N, $N)  ($W + $W)  ($W * $S)  ($S * $W)  (- $W)  ($C and $W or $W)  ($W):scaled($N)  Vec($N, $N)
  ]],
  D = forms "DEFS[mode]  (DEFS[$T] or DEFS.a)  ORDER[$S + 1]  ($D).foe  ($C and $D or $D)",
  I = forms "({ $N, $N })  ({ $N, pair($N, $N) })  GRID[$S + 1]  ($C and $I or $I)  mapped($I, $F)  pack($N, $N)  ({})",
  L = forms [[
    $N, $L  $A, $L  pair($N, $A)  id($L)  rest($L)  select($S + 1, $L)  none()  select(2, $N, $L)  unpack(GRID[1], 2, 3)
    maybe($N, $C)
  ]],
  F = forms [[
    function(n) return n + $N end  function(n) $V = ($V + n) % 50 return $N end  function(n) $B return n end
    function(n) if $C then return $N end $B return n, $N end  adder($N)  ($C and $F or $F)  ($D).act
  ]],
  B = forms [[
    $V = $N % 1000  $V, $V = $N % 99, $N % 99  $U = $A  $U, $U = $L  $U, $U = $U, $U  s = $T s = #s > 40 and "" or s
    note(o, $A)  note(o, $N)  $B $B  $B $B $B  $B $B  o.name = $T  o.name = e.In.name
    o.three = mapped(GRID[$S + 1], id) note(o, o.three[3])
    o.mode = NEXT[mode]
    $Q = $W  $Q, $Q = $Q, $W  $Q.x = $N % 99  $Q = $Q + $W  $Q:grow($S)  $R = { x = $N % 99, y = $R.x }
    $R, $R = $R, $R  $R.x = $N % 99  $R.z = $C and $S or nil  $R[$C and "x" or "y"] = $S  $R = copy($P)  box.r = $R
    $R = box.r  box.r.x = box.r.x + 1  box.r = { x = $S, y = box.r.x }  box = { r = $R }  move($R, $S)
    $H = { $N }  $H, $H = $H, $H  $H = mapped($I, $F)  push($H, $N)  table.insert($H, $N)  table.insert($H, 1, $N)
    note(o, table.remove($H))  note(o, (table.remove($H, 1)))  do local t = $H t[#t] = nil end
    map[$K] = $A  map[$K] = nil  map[$K] = $N  do local k = $K map[k] = (tonum(map[k]) or 0) + 1 end
    seen[$D] = true  seen[$C] = $N  seen[$R] = $S  note(o, seen[$R])
    node = node.left or TREE  $Q = $C and $Q or UP  node = node.parent or node  node = $C and node.right or node
    do local t = {} for i = 1, $S do t[i] = { x = i, y = $N } end for _, w in ipairs(t) do note(o, w) $R = w end end
    do local t = {} for i = 1, 3 do t[i] = {} for j = 1, i do t[i][j] = $N end end note(o, t[3][$S]) end
    do local top for i = 1, $S do top = { rest = top, x = i } end while top do note(o, top) top = top.rest end end
    do local t = setmetatable({}, { __index = function(_, k) return code(k) + $N end }) t.a = 1 note(o, t[$K]) end
    do local t = setmetatable({}, { __newindex = function(_, k, w) map[k] = w end }) t[$K] = $N end
    do local t = setmetatable({ x = $N }, { __index = $P }) note(o, t.x + t.y) end
    do local f = $F $B note(o, f($N)) end
    do local n = 0 local function up() n = n + 1 return n end $B a = up() + up() end
    do local count = counter() for _ = 1, $S do count() $B end note(o, count()) end
    for i = 1, $S do local n = i local function up() n = n + a end up() $B up() note(o, n) end
    if $C then $B end  if $C then $B else $B end  if $C then $B elseif $C then $B else $B end
    if type(u) == "number" then a = u % 9 elseif type(u) == "table" then note(o, u.x) else $B end
    if x % 5 == 0 and $C then return end  for i = 1, $S do a = a + i $B end  for i = 1, 3 do $B $B end
    for i = $S, 0, -1 do $B if $C then break end note(o, i) end  for i = 2, $S, $C and 1 or -1 do $B end
    for i, w in ipairs(mapped($I, id)) do note(o, w + i) $B end  for _, d in ipairs(ORDER) do def = d $B end
    for k, w in pairs($C and MIXED or COSTS) do note(o, k) $U = w $B end  for k, w in pairs($P) do s = k b = w end
    for k, w in pairs(map) do note(o, k) note(o, w) if $C then map[k] = nil end end
    for k, d in pairs(DEFS) do if $C then def, s = d, k break end end
    for i, j in range($S) do $B note(o, i + j) end  for i in upto, $S, 0 do note(o, i) $B end
    each(GRID[$S + 1], function(w) b = (b + w) % 99 $B end)
    do local n@ = 0 while n@ < 3 do n@ = n@ + 1 $B end end  while $C do $B break end
    do local n@ = 0 while n@ < 4 do n@ = n@ + 1 if (n@ + x) % 3 == 0 then $B else $B end end end
    do local n@ = 0 while n@ < 3 do n@ = n@ + 1 $B local m@ = 0 while m@ < n@ do m@ = m@ + 1 $B end end end
    do local n@ = 0 while true do n@ = n@ + 1 if n@ > 2 or $C then break end $B end end
    do local n@ = 0 repeat local d = $N n@ = n@ + 1 $B until n@ > 2 or d > $N end
    do local n@ = 0 ::again@:: n@ = n@ + 1 do $B end if n@ < 3 and $C then goto again@ end end
    for i = 1, 3 do if $C then goto continue@ end do $B end note(o, i) ::continue@:: end
    do for i = 1, 3 do for j in range(2) do if $C then goto out@ end $B end end ::out@:: end
  ]],
}

local LEAVES = {
  N = forms "$V  $V  x  1  3  -2  0.5  $R.x  $Q.y  def.speed  LEVEL  CONFIG.deep.rate",
  S = forms "0  1  2  3  (x % 4)  (x % 3)  (y % 4)",
  C = forms "a < b  x % 2 == 0  y % 3 > 0  x > 20  c ~= 1  CONFIG.on  mode == 'b'  ($U ~= nil)  true  false",
  T = forms '"a"  "b"  "x"  ""  mode  s  e.In.name',
  A = forms "$U  $U  nil  false  true  $V  s  $R  $H  def",
  K = forms '1  2  "a"  "x"  mode  (x % 5)',
  P = forms "$R  $R  box.r  ORIGIN",
  W = forms "$Q  $Q  UP",
  D = forms "def  DEFS.b  DEFS[mode]",
  I = forms "$H  $H  GRID[2]",
  L = forms "$N  a, b  nil, $A",
  F = forms "id  twice  lib.double",
  B = forms [[
    note(o, a + b)  $V = ($V + x) % 50  push($H, a)  $Q = $Q + UP  $R = { x = a, y = $R.x }  $R.y = $R.y + 1
    box.r.y = box.r.y + 1  box.r = { x = b, y = a }  note(o, #(s .. a))  note(o, #mapped(GRID[1], id))
  ]],
  V = forms "a  b  c",
  U = forms "u  v",
  Q = forms "p  q",
  R = forms "r  r2",
  H = forms "list  other",
  O = forms [[
    (x > 9 and MIXED.missing or x <= 9 and 1 or nil)  (x < 12 and 2)  (x < 7 and 1 or {})  DEFS[mode].armor  missing
    (x < 20 and 3 or "text")  (y < 5 and 2 or id)  CONFIG.missing  (x % 9 < 8 or nil)  map.gone  nil
  ]],
  M = forms [[
    note(o, $O + 1)  note(o, $N * $O)  note(o, $O - $O)  note(o, - $O)  note(o, $O ^ 2)  note(o, $O .. "x")
    note(o, s .. $O .. $O)  note(o, $O < 1)  note(o, $O >= $O)  note(o, $T <= $O)  note(o, #$O)  note(o, ($O).x)
    u = $O note(o, u.x.y)  u = $O u()  u = $O u:method()  u = $O if type(u) ~= "function" then u = u + a end
    ($O)()  lib.missing($L)  ($D):missing()  ($D).missing.x = 1  ($P).z.x = 1  note(o, ($D).extra % 2)  OPS[$T]($N, 1)
    note(o, GRID[$S][$S] + 1)  note(o, $W + $O)  note(o, $W / 2)  note(o, $W < $O)  note(o, $P < $P)  note(o, $P .. s)
    for _ = 1, $O do end  for _ = $O, 2 do end  for _ = 1, 2, $O do end  for _ in ($O and nil) do end
    for _ in pairs(($D).tags) do end  for _ in ipairs(node.left) do end  for _ in blame do end
    map[x < 9 and 1 or nil] = 1  map[(x - 9) / (x - 9)] = 1  o.f64 = $O
    map[$K] = 1 o.three = map  push(other, $O) o.three = other  o.mode = x < 9 and "a" or $S
    if $C then error("plain") end  if $C then error($T) end  if $C then error("at " .. $N .. $T, 0) end
    if $C then error($N) end  if $C then blame() end  if $C then return blame() end  note(o, STRICT[$T])
    if $C then return error("last") end  note(o, fails($C))  assert($C)  assert($C, "no " .. $T)  assert($O, $T)
    assert($C, "there.lua:1: " .. $S)  note(o, math.floor($O))  note(o, math.max(1, $O))  note(o, floored($O))
    assert(maybe(1, $C))  table.insert(list, maybe(1, $C))  note(o, type(maybe(1, $C)))
    note(o, bit.band($O, 1))  note(o, math.floor(maybe(1, $C)))  table.insert(x < 9 and list or nil, 1)
    note(o, select($S, 1, 2))  note(o, (unpack(($D).tags)))  note(o, lib.add($O, $O))  note(o, twice($O))
  ]],
}

-- Blocks that do little but pass a few tables round loops and closures.
local ALIASING = {
  B = forms [[
    $B $B  $B $B $B  $B $B  if $C then $B end  if $C then $B else $B end  for _ = 1, $S do $B $B end
    do local n@ = 0 while n@ < 4 do n@ = n@ + 1 c = c + 1 $B if $C then $B else $B end end end
    do local n@ = 0 while n@ < 3 do n@ = n@ + 1 $B local m@ = 0 while m@ < n@ do m@ = m@ + 1 $B end end end
    do local n@ = 0 repeat n@ = n@ + 1 $B if $C then break end $B until n@ > 2 end
    for _ = 1, 3 do c = c + 1 $B if $C then goto continue@ end do $B end ::continue@:: end
    each(GRID[1], function(w) c = c + w $B end)  for _ in range($S) do $B end
    do local t = $R $B $R = t end  do local t = $R $B t.x = t.x + 1 note(o, t == $R) end
    do local t = { x = c, y = $R.x } $B if $C then $R = t end end  do local t = $H $B push(t, c) note(o, t[1]) end
    do local t = {} push(t, c) $B if $C then $H = t end end  do local function f() $B end f() $B f() end
  ]],
}
local ALIASING_LEAVES = {
  B = forms [[
    $R = { x = c, y = $R.x }  $R = { x = $R.y, y = 1 }  $R.x = $R.x + 1  $R.y = ($R.y * 3 + c) % 101  note(o, $R.x)
    $R = $R  r, r2 = r2, r  note(o, $R == $R)  u = $C and { x = c } or nil  if u then u.x = u.x + 1 end  c = c + 1
    p = p + UP  p, q = q, p + q  push($H, c)  note(o, mapped(GRID[1], id)[$S])  note(o, $H[#$H])  s = "n" .. c
    note(o, #(s .. c))  a = a + 1
  ]],
  C = forms "(x + c) % 2 == 0  (y + c) % 3 == 0  x > 17",
  R = forms "r  r2  box.r",
  H = LEAVES.H,
  S = LEAVES.S,
}

-- What the bodies capture. Some of it is global.
idioms.PRELUDE = [[
local function id(...) return ... end
local function none() end
local function rest(_, ...) return 1, ... end
local function pair(p, q) return q, p end
local function pack(...) return { ... } end
local function maybe(n, wanted) if wanted then return n end end
local function tonum(v) return type(v) == "number" and v or nil end
local function blame() error("blamed", 2) end
local function fails(c) if c then return error("tail") end return 1 end
local function floored(n) return math.floor(n) end
local function adder(n) return function(m) return n + m end end
local function counter() local n = 0 return function() n = n + 1 return n end end
local function upto(last, i) if i < last then return i + 1 end end
local function range(last) local i = 0 return function() i = i + 1 if i <= last then return i, i * i end end end
local function each(list, visit) for i = 1, #list do visit(list[i]) end end
local function push(list, n) list[#list + 1] = n end
local function mapped(list, f) local new = {} for i = 1, math.min(#list, 3) do new[i] = f(list[i]) end return new end
local function fold(list, f) local n = 0 for i, v in ipairs(mapped(list, f)) do n = n * 2 + v + i end return n end
local function point(x, y) return { x = x, y = y } end
local function copy(t) return { x = t.x, y = t.y, z = t.z } end
local function move(t, by) t.x, t.y = t.y + by, t.x end
local function code(v)
  if type(v) == "number" then return v == v and v % 1013 or 7 end
  if type(v) == "string" then return #v + (v < "b" and 20 or v < "x" and 40 or 60) end
  if type(v) == "table" then return (v.x or v.speed or v.value or v[1] or 11) + (v.y or 0) * 3 end
  return v == nil and 1 or v == false and 2 or v == true and 3 or 4
end
local function note(o, v) o.f64 = (o.f64 * 31 + code(v)) % 1000003 end
local function sum(...)
  local total = 0
  for i = 1, select("#", ...) do total = total * 2 + code((select(i, ...))) end
  return total
end
local function late(n, early)
  local function inner()
    if early then return 1, pair(n, 2) end
    local function after() return n end
    return id(after(), 5)
  end
  return sum(inner())
end
function twice(n) return n * 2 end
LEVEL = 4
local lib = { add = function(p, q) return p + q end, double = twice }
local OPS = { a = lib.add, b = math.max, c = function(p, q) return p - q end }
local Vec = setmetatable({}, { __call = function(class, x, y) return setmetatable({ x = x, y = y }, class) end })
Vec.__index = Vec
local function vec(x, y) return setmetatable({ x = x % 100, y = y % 100 }, Vec) end
function Vec.__add(p, q) return vec(p.x + q.x, p.y + q.y) end
function Vec.__mul(p, q) if type(p) == "number" then return q * p end return vec(p.x * q, p.y * q) end
function Vec.__unm(p) return vec(-p.x, -p.y) end
function Vec.__eq(p, q) return p.x == q.x end
function Vec.__lt(p, q) return p.y < q.y end
function Vec.__concat(p, q) return p .. q.x end
function Vec:dot(other) return self.x * other.x + self.y * other.y end
function Vec:scaled(by) return vec(self.x * by, self.y) end
function Vec:grow(by) self.x = self.x + by return self end
local Object = {}
Object.__index = Object
function Object:extend() local class = setmetatable({ super = self }, self) class.__index = class return class end
function Object:noise(n) return self.age + n end
function Object:is(class)
  local own = getmetatable(self)
  while own and own ~= class do own = getmetatable(own) end
  return own ~= nil
end
local Animal = Object:extend()
local Dog, Bird = Animal:extend(), Animal:extend()
local Puppy = Dog:extend()
Animal.legs, Bird.legs = 4, 2
function Dog:noise(n) return Dog.super.noise(self, n) * 2 end
function Puppy.new(age) return setmetatable({ age = age }, Puppy) end
local PETS = { Puppy.new(1), setmetatable({ age = 2 }, Bird), setmetatable({ age = 3, legs = 3 }, Dog), Puppy.new(5) }
local UP, ORIGIN, NOTHING = vec(0, 1), { x = 0, y = 2 }, {}
local DEFS = {
  a = { name = "ant", speed = 1, act = twice, at = ORIGIN, extra = "b", tags = { x = true, a = false } },
  b = { name = "b", speed = 2.5, armor = 3, act = adder(3), at = { x = 5, y = 6, z = 7 }, flies = true, extra = 4 },
  c = { name = "cat", speed = -1, act = adder(-1), at = ORIGIN, flies = false, extra = ORIGIN },
}
DEFS.a.foe, DEFS.b.foe, DEFS.c.foe = DEFS.b, DEFS.a, DEFS.c
local ORDER, WEIGHTS = { DEFS.c, DEFS.a, DEFS.b, DEFS.a }, { [DEFS.a] = 8, [DEFS.c] = 9, [ORIGIN] = 1 }
local NAMES, NEXT = { "a", "bee", "c", "ab" }, { a = "b", b = "c", c = "a" }
local COSTS, SPARSE = { a = 2, ab = 3, a1 = 4, number = 6, [""] = 8 }, { [0] = 2, [5000] = 3, [15000] = 4, [0.5] = 5 }
local GRID = { { 1, 2, 3, 4 }, { 5, 6, 7, 8 }, { 0, -1, -2, 0.5 }, { 9, 9, 8, 7 } }
local MIXED = { 7, "two", ORIGIN, [0] = false, [0.5] = 3, [-1] = true, a = GRID[1], b = 2, x = "x", c = twice }
local TREE = { value = 1, left = { value = 2, right = { value = 4 } }, right = { value = 3 } }
TREE.left.parent, TREE.right.parent, TREE.left.right.parent = TREE, TREE, TREE.left
local DEFAULTS = setmetatable({ 5, a = 6 }, { __index = function(_, key) return code(key) end })
local STRICT = setmetatable({ a = 1, b = 2 }, { __index = function(_, key) error("no " .. key, 2) end })
local CALLABLE = setmetatable({ by = 3 }, { __call = function(self, n) return n * self.by end })
CONFIG = { on = true, deep = { rate = 0.25 } }
local CASES = {}
]]

local BODY = [[
function(e)
local o, x, y, mode = e.Out, e.In.x, e.In.y, e.In.mode
local a, b, c, u, v, s, def, node = x, 2, y, nil, y, "a", DEFS.a, TREE
local p, q, r, r2, list, other, map, seen = vec(x, 1), vec(2, y), { x = x, y = 1 }, { x = 3, y = y }, {}, { y }, {}, {}
local box = { r = { x = 1, y = 2 } }
%s
o.g64 = a + b * 3 + c * 5 + p.x + q.x * 7 + p.y + r.x * 11 + r.y + r2.x * 13 + r2.y + box.r.x + box.r.y * 17 + #s
  + def.speed + node.value + #list * 19 + (list[#list] or 0) + (list[1] or 0) + (other[#other] or 0)
note(o, u) note(o, v)
end]]

---The source of a body with these statements.
---@param statements string
---@return string
function idioms.body(statements) return BODY:format(statements) end

---Gives statements for `idioms.body`. Those of the kind "risky" may raise an error.
---@param seed integer
---@return fun(kind: "mixed"|"aliasing"|"risky"): string
function idioms.generator(seed)
  local draw = grammar.draws(seed)
  local expand, expand_aliasing =
    grammar.expander(draw, RULES, LEAVES), grammar.expander(draw, ALIASING, ALIASING_LEAVES)
  return function(kind)
    if kind == "aliasing" then return expand_aliasing("$B $B", 3) end
    return kind == "risky" and expand("$B do $M end", 1) or expand("$B $B $B", 3)
  end
end

return idioms
