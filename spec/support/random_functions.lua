-- Writes random Lua functions, as source, for rewrite_differential_spec.lua. They end, and use only operations for
-- which stock Lua has one answer.
local grammar = require "spec.support.grammar"
local forms = grammar.forms

local functions = {}

-- The rules are a Number, a Condition, a Block, a List of values, a Function, a Variable, a Small whole number, an
-- Odd value that is seldom a number, and a Mistake. Every function takes varargs.
local RULES = {
  N = forms [[
    ($N + $N)  ($N - $N)  ($N * $S % 97)  (- $N)  ($N % 7)  (($S) ^ 2)  (2 ^ $S)  ((a % 3) ^ $S)  ("2" ^ $S)
    (($S) ^ ($S) ^ 1 + $N)  ($C and $N or $N)  ($C and ($S) ^ 2 or 2 ^ $S)  f($N)  (f($N, $L))  ($C and f or id)($N)
    sum($L)  sum($N, $L)  select("#", $L)  (select(2, $N, $N, $L))  #{ $N, pair($N, $N) }  ({ $N, k = $N, $L })[1]
    #($N .. "x" .. $S)
    box:add($N)  box.add(box, $N)  box:self():add($N, $L)  new($N):add($N)  box($N)  (box ^ $N)  ($N ^ box)
    (box + $N)  (-box)  box[$S]  (box .. $N)  lib.id($N)  lib[1]($N)  lib[$C and "id" or 1]($N)  id(id)($N)  global($N)
    ($F)($N, $L)  down($S, $N)  (tonumber(($S .. ""):rep(2)) or 0)  math.floor($N / 2)  math.abs($N)
    math.max($N, $N)  math.min($N, $N, $S)  bit.band($N % 64, $S)  bit.bor($S, 8, $S)  math.ldexp($S, $S)
    (select(2, assert($N, $N)))  (unpack { $N, $N })  coroutine.wrap(id)($N)  #(("abc"):gsub(".", $F))
    (sum { $N } or 0)  sum "x"  (tonumber((...)) or $N)  (nothing or f)($N)  (f or function() end)($N)
    ((a or b) + ($S) ^ 2)
    sum(a or 1, nothing and 1, f($N))  ($C and first or function() return 1 end)()  first()
  ]],
  C = forms [[
    $N < $N  $N <= $N  $N == $N  $N ~= 2  not ($C)  ($C and $C)  ($C or $C)  (($C) == ($C))  id($C)  not id($C)
    (box < new($N))  (box == new($N))  (pcall($F, $N))  next { $L }  not next($C and {} or list)  (next(list) == nil)
    (next(flags) == false)  (next(flags) ~= nil)  (next($C and flags or {}) or $C)  (next(list) and $C)
    (next(list) == 1)
    (not next(list, $S % 3 + 1))  (($C or nil) and id($C) or id(nil))
  ]],
  L = forms [[
    $N, $L  $N, $N  pair($N, $N)  id($L)  none()  ...  select(2, $N, $L)  unpack(list, 1, $S)  ($F)($N, $L)
    nil, $N  $C, $N  pcall(id, $L)
  ]],
  F = forms [[
    function(a, ...) $B return $N end  function(b, ...) local c = $N $B return $N, $L end
    function(_, ...) $B return f($N, $L) end  function(...) if $C then return id($N, ...) end $B return box:add($N) end
    function(...) if $C then return first() end $B return 1 end
    function(...) return ($S) ^ 2 end  function(...) for i = 1, 3 do if $C then return id(i) end $B end return 0 end
  ]],
  B = forms [[
    $V = $N % 1000  $V = ($S) ^ 2  $V, $V = $N % 99, $N % 99  a, b = pair($N % 99, c)  $V = $V % 4 $V = $V % 3 ^ 2
    note($L)  note($C)  $B $B  $B $B $B  box[$S] = $N  box.n = $N % 50  count = $N % 50  f($L)  box:add($N)
    do local a, d, e = $N % 99, $L note(d, e) $B end  do local d, e, g $B note(d, e, g) end
    do local d = $C or $N note(d) end  do local d = next(list) if d then note(d) end end
    do local d = not next(flags) note(d) end  do local d, e = next(list) if d then note(e) end end
    do local d d = next($C and list or {}) if not d then $B end note(d) end
    do local p = $S local q = p ^ 2 p = p ^ 2 note(p, q, q ^ 1) end
    do local next = id if next($C) then $B end end  do local f = $F $B note(f($N)) end
    if $C then $B end  if $C then $B else $B end  if $C then $B elseif $C then $B else $B end
    if $C then local d = $N note(function() return d end) else local e, g = $L note(g, e) end
    if x % 5 == 0 and $C then return $N, $L end  if x % 7 == 0 and $C then return id($N) end
    for i = 1, $S do a = a + i $B end  for i = $S, 0, -1 do $B if $C then break end note(i) end
    for i = 1, 4, $S + 1 do note(i) $B end  for i = 2, $S, $C and 1 or -1 do $B note(i) end
    for i = "1", 2, "0.5" do note(i) end  for _ = 1, $S do end
    for i = 1, 3 do for j = i, 3, i do note(i ^ j) $B end end
    for i = 1, 2, 0 do note(i) if $C or true then break end end
    for i, v in ipairs { $N, $L } do note(i, v) $B end  for k, v in pairs(list) do $B note(k, v) end
    for k, v in next, list do note(k, v) if $C then break end $B end  for _ in pairs {} do end
    for i, j, k, l in range($S) do $B note(i, j, k, l) end  for i in upto, $S, 0 do note(i) $B end
    for i in counter, $S, 0 do $B note(i) end  for w in ("a b"):gmatch "%a" do note(w) $B end
    for i in ($C and upto or counter), 2, 0 do note(i) end
    for v in coroutine.wrap(function(...) $B coroutine.yield($N) $B end) do note(v) if x > 0 then break end end
    do local n@ = 0 while n@ < 3 and $C do n@ = n@ + 1 $B end end  while $C do $B break end
    do local n@ = 0 while true do n@ = n@ + 1 if n@ > 2 or $C then break end $B end end
    do local n@ = 0 while id(n@) ^ 2 < 5 do local d = n@ n@ = n@ + 1 keep(function() return d end) $B end end
    do local n@ = 0 repeat local d = $N n@ = n@ + 1 $B until n@ > 2 or d > $N end  repeat $B until true
    do local n@ = 0 repeat local d = n@ n@ = n@ + 1 keep(function() d = d + 1 return d end) until d > 1 or $C end
    do local n@ = 0 ::again@:: n@ = n@ + 1 do $B end if n@ < 3 and $C then goto again@ end end
    do local n@ = 0 ::up@:: local d = $N keep(function() return d end) n@ = n@ + 1 if n@ < 3 then goto up@ end end
    do local n@ = 0 goto test@ ::body@:: do $B end ::test@:: n@ = n@ + 1 if n@ < 3 then goto body@ end end
    for i = 1, 3 do if $C then goto continue@ end do $B end note(i) ::continue@:: end
    do for i = 1, 3 do for j in range(2) do keep(function() return j end) if $C then goto o@ end $B end end ::o@:: end
    do goto over@ do $B end ::over@:: end  for i = 1, $S do keep(function() i = i + 1 return i end) $B end
    do local function loop(n, ...) if n == 0 then return 0, ... end $B return loop(n - 1, n, ...) end note(loop($S)) end
    note(pcall(function(...) $B $M; return $L end, $L))  note(pcall(function(...) $M end))
    note(pcall(function(...) $M end))
    note(xpcall(function(...) $B $M end, id, $L))  note(coroutine.resume(coroutine.create(function(...) $M; $B end)))
    if x % 9 == 0 and $C then $M end
    do local t = { $S, $S, $S } table.sort(t, function(p, q) return p ^ 2 > q ^ 2 end) note(table.concat(t, ",")) end
    do local t = { 1 } table.insert(t, $N) table.insert(t, 1, $S) note(table.remove(t), table.remove(t, 1), #t) end
  ]],
}

local LEAVES = {
  N = forms "$V  $V  x  1  3  -2  0.5  up  count  box.n  list[2]",
  S = forms "0  1  2  3  (x % 4)  (x % 3)  (math.floor(a) % 4)",
  C = forms "a < b  x % 2 == 0  x % 3 > 0  x > 20  c ~= 1  true  false",
  L = forms "$N  ...  a, b",
  F = forms "id  f  box",
  V = forms "a  b  c  up",
  B = forms "note(a, b, c)  $V = ($V + x) % 50  note(f(x))",
  O = forms 'nil  true  "text"  {}  (x % 4 > 0 and 2 or nil)  (x < 25 and 1 or {})  lib.missing  missing  nothing',
  M = forms [[
    missing($L)  nothing($L)  lib.missing($L)  box:missing($L)  lib[$S + 2]()  id($O)($L)  lib.id.deeper()
    do local d = $O d($L) end  do local d = $O d:method($L) end  do return missing($L) end  do return lib:missing() end
    do local d = $O return d() end  note(($C and missing or nothing)())  note(($O)())  do local d; (nil)(d) end
    note(("x"):missing())
    note($O ^ 2)  note(2 ^ $O)  do local d = $O note(d ^ a % 1) end  do local d = $O d = 2 ^ d end  note($O ^ $O)
    note(lib.missing ^ id(2))  note(nothing ^ (($S) ^ 2))  note(($S) ^ 2 + $O)  note(missing + id(1))
    note(lib.missing .. id(1) .. 2 ^ 2)  note($O < 1)  note(#nothing)  note(lib.missing[id(1)])  missing.x = id(1)
    for _ = 1, 2, $O do end  for _ = $O, 2, a % 2 + 1 do end  for _ = 1, $O, -1 - x do end  for _ in $O do end
    for _ in missing, 1 do end  for _ in pairs($O) do end  for _ in ipairs($O) do end  for _ in next, $O do end
    if next($O) then note() end  if not next($O) then note() end  note(next($O))  note(unpack($O))
    error("plain")  error("bare", 0)  error { $N }  error()  blame($N)  do return blame($N) end  box:blame()
    note(strict.key)  strict.key = 1  note(strict ^ 2)  note(strict())  for _ in blame do end  assert($O, "no")
    assert(nothing)  note(math.floor($O))  note(math.sin($O) * 0)  note(math.max(1, $O))  note(math.min($O, 1, 2))
    note(math.pow($O, 2))  note(math.ldexp(1, $O))  note(math.log($O) * 0)  note(math.atan2(1, $O) * 0)
    note(bit.band(1, $O))  note(bit.bor(1, $O, 2))  note(bit.bxor(1, 2, 4, 8, $O))  note(bit.lshift($O, 1))
    note(bit.tohex($O))  note(bit.bnot())
    note(bit.band())  note(bit.lshift(1))  note(math.sin())  note(math.max())  note(math.pow(2))  note(math.log())
    note(math.ldexp(1))  note(math.atan2(1))  note(next())
    note(unpack())  note(xpcall(id))  note(setmetatable($O, {}))
    note(setmetatable({}, $O))  note(coroutine.wrap($O))  note(("x"):gsub("x", $O))  note(("x"):gsub())
    note(("x"):rep($O))  table.insert($O, 1)  table.insert({}, 1, 2, 3)  note(table.remove($O))  table.sort($O)
    table.sort({ 2, 1 }, $O)  table.sort({ 2, 1 }, blame)  note(table.concat { 1, $O })  note(table.concat($O))
    note(table.concat())  note(table.remove {})  table.sort()  note(select($O))  note(pcall($O))  note(pcall(blame))
    do local sin = math.sin note(sin($O) * 0) end  do return math.sin({}) end  note(math.random({}))
    note(table.maxn($O))  table.foreach($O, id)  note(table.move($O, 1, 1, 1))
  ]],
}

local PRELUDE = [[
local note, keep, first = ...
local up, nothing, list, flags = 1, nil, { 4, 5, 6 }, { [false] = 1 }
local function id(...) return ... end
local function none() end
local function pair(p, q) return q, p end
local function blame() error("blamed", 2) end
local function f(p) return (tonumber(p) or 0) % 11 + 1 end
local function down(n, p) if n <= 0 then return p end return down(n - 1, p + 1) end
local function upto(last, i) if i < last then return i + 1 end end
local function range(last) local i = 0 return function() i = i + 1 if i <= last then return i, i ^ 2 end end end
local function sum(...)
  local total = 0
  for i = 1, select("#", ...) do total = total + (tonumber((select(i, ...))) or 1) end
  return total
end
local Box = { blame = blame }
local function new(n) return setmetatable({ n = n }, Box) end
local function of(p) return type(p) == "table" and p.n or tonumber(p) or 0 end
function Box:add(p) return self.n + p end
function Box:self() return self end
function Box.__index(_, key) return type(key) == "number" and key ^ 2 or Box[key] end
function Box.__newindex(_, key, value) note(key, value) end
function Box.__call(self, p) return self.n - of(p) end
function Box.__pow(p, q) note "pow" return of(p) - of(q) end
function Box.__add(p, q) return of(p) + of(q) end
function Box.__concat(p, q) return f(of(p) + of(q)) end
function Box.__unm(p) return -p.n end
function Box.__lt(p, q) return p.n < q.n end
function Box.__eq(p, q) return p.n == q.n end
local box, lib = new(2), { id, id = id }
local counter = setmetatable({}, { __call = function(_, last, i) return upto(last, i) end })
local strict = setmetatable({}, { __index = blame, __newindex = blame, __pow = blame, __call = blame })
count, global = 0, f
return function(x, ...)
local a, b, c = x, 2, x % 3
]]

---The source of a chunk, which takes `note`, `keep` and `first`, and returns a function of a whole number and varargs.
---That gives `note` values to compare, and `keep` closures to be called once it has returned. `first` gives a number.
---@param seed integer
---@return fun(): string
function functions.generator(seed)
  local expand = grammar.expander(grammar.draws(seed), RULES, LEAVES)
  return function()
    local body = expand("$B $B $B note(pcall(function(...) $M end))\nreturn a, b, c, $L\nend", 4)
    return PRELUDE .. body
  end
end

return functions
