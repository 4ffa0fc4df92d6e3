-- Writes random `each` bodies, as source, for the world of awkward_world.lua.
local grammar = require "spec.support.grammar"

local bodies = {}

local CONSTANTS = "0 1 2 3 0.5 0.1 7 255 256 1e10 2147483648 1e308 5e-324 (-0) (-1) (-3) (-0.7) (1/0) (-1/0) (0/0) k z"
local NUMBERS = "f32 f64 g64 i8 u8 i16 u16 i32 u32 list[1] list[3]"

local function words(text)
  local list = {}
  for word in text:gmatch "%S+" do
    list[#list + 1] = word:gsub("~", " ")
  end
  return list
end

-- In a form, each capital after a $ stands for one more of that rule: a Number, a Condition, a Block,
-- a Whole number, an Id, an Enum's string. $V is a local, $K a constant, and $F a number
-- field's name. $S is a loop's step, $X an exponent, and $Z a number that the compiler may keep in an integer.
local FLAT = {
  N = words [[
    ($N+$N) ($N-$N) ($N*$N) ($N/$N) ($N%$N) (-~$N) ($N+$K) ($K-$N) ($N*$K) ($N/$K) ($N%$K) ($K%$N)
    math.abs($N) math.floor($N) math.ceil($N) math.sqrt($N) math.deg($N) math.rad($N) (math.modf($N))
    forms.min($N,$N) forms.max($N,$N,$N) forms.clamp($N,$N,$N) math.max(e.In.i8,e.In.u16-5,3)
    ($C~and~$N~or~$N) (swap($N,$N)) sign($N) sum(swap($N,$N)) (e.Some~and~e.Some.x~or~$N)
    bit.band($W,$W) bit.bor($W,e.In.u32,$K) bit.bxor($W,bit.bnot($W)) bit.tobit($W) bit.lshift($W,$W)
    bit.rshift($W,$W) bit.arshift($W,$W) ($N^2) math.min($N,$N) math.max($N,$N) math.min($N,$K,$N) math.max($K,$N)
    $Z $Z (1/$Z) (1/math.min(z,$N*0)) (1/math.max($N*0,0,z,$N)) bit.band($N+$N,$W) bit.tobit(e.In.f32+e.In.f64-0.5)
    bit.bor($N,$N+0.5,$N) bit.bxor($N-$K,$N,$W,$K,$N+$N) bit.bnot($N+$N) bit.lshift($N+$K,$N+0.5) bit.arshift($N,$N)
  ]],
  W = words "math.floor($N) math.ceil($N)",
  Z = words [[
    ($Z+$Z) ($Z-$Z) ($Z*$Z) ($Z%$Z) ($Z%7) ($Z%side) (-~$Z) math.abs($Z) math.floor($Z) math.floor($Z*0.5)
    math.min($Z,$Z) math.max($Z,$Z) ($C~and~$Z~or~$Z) bit.bxor($Z,$Z)
  ]],
  C = words [[
    ($N<$N) ($N<=$N) ($N>$N) ($N>=$K) ($N==$N) (not($N==$K)) (not~$C) ($C~and~$C) ($C~or~$C) ($C==$C)
    ($E==$E) (e.In.mode=="b") ($Z<$Z) ($Z==$Z)
  ]],
  B = words [[
    e.Out.$F=$N e.Out.$F=$N e.Out.g64=$N out.f64=$N out.f32=$N $V=$N $V=$N a,b=swap($N,$N) a,b,c=b,c,a
    e.Out.flag=$C e.Out.mode=$E $B~$B $B~$B if~$C~then~$B~end if~$C~then~$B~else~$B~end
    if~$C~then~$B~elseif~$C~then~$B~else~$B~end if~$C~then~$B~return~end do~local~a=$N~$B~end
    e.Out={f32=$N,i16=$N} e.Out.list={$N,$N}
  ]],
}

local WILD = {
  N = words [[
    math.sin($N) math.cos($N) math.tan($N) math.asin($N) math.acos($N) math.atan($N) math.exp($N) math.log($N)
    math.log($N,$N) math.log10($N) math.sinh($N) math.cosh($N) math.tanh($N) math.atan2($N,$N) math.fmod($N,$N)
    sum(math.modf($N)) sum(math.frexp($N)) math.ldexp($N,e.In.i8) forms.pow($N,$N) ($N^3) ($N^0.5) ($N^-1) (2^$N)
    ctx:random() ctx:random(6) ctx:random(-3,e.In.u8) e.In.list[e.In.u8%3+1] (LIST[$N]~or~$N) BY_MODE[$E]
    ($I~or~$N) (ctx:has($I,"Some")~and~1~or~0) ((ctx:get($I,"In")~or~ctx:get(e.id,"In")).$F) (#e.In.list)
    (ctx:first("by_mode",$E)~or~0) (ctx:pick("by_mode",$E)~or~0)
    ($N^$N) ($N^$X) ($K^$X) math.pow($N,$X) math.ldexp($N,$X) math.ldexp($N,$N)
    math.random() math.random(6) math.random(e.In.u8+1) math.random(-3,e.In.u8) math.random($N) math.random($N,$N)
  ]],
  C = words [[ ctx:alive($I) ($I==$I) (not~$I) ]],
  B = words [[
    do~local~n=$Z~for~i=1,e.In.u8%4~do~n=n*$Z+i~end~out.g64=1/n~end do~local~n=$Z~for~_=1,3~do~n=n-1~end~a=n~end
    for~i=1,e.In.u8%4~do~a=a+i~$B~end for~i=2,-1,-0.75~do~$B~b=b-i~if~$C~then~break~end~end
    do~local~n=0~for~i=$N,$N,$S~do~n=n+1~a=i~if~n>2~then~break~end~end~out.u8=n~end
    do~local~n=0~for~i=1,e.In.$F~do~n=n+1~if~n>2~then~break~end~end~out.i16=n~end
    do~local~n=0~for~i=e.In.i8%3,1,$S~do~n=n+1~$B~if~n>3~then~break~end~b=b+i~end~out.i8=n~end
    do~local~n=0~while~n<3~and~$C~do~n=n+1~$B~end~end do~local~n=0~repeat~n=n+1~$B~until~n>2~or~$C~end
    for~i=1,3~do~if~$C~then~goto~next~end~out.list[i]=$N~::next::~end for~_,x~in~ipairs(LIST)~do~c=c+x~$B~end
    for~id,dx,dy~in~ctx:near("near",e.At.x,e.At.y,1.5)~do~a,who=a*0.5+dx-dy,id~$B~end
    for~id~in~ctx:find("by_mode",$E)~do~who=id~if~id%5==0~then~break~end~end who=$I e.Out.who=$I
    ctx:reduce("Total.sum",$N) ctx:reduce("Total.least",$N) ctx:emit("Note",{x=$N,who=$I,flag=$C})
    ctx:set(e.id,"Made",{f32=$N,u8=$N,who=$I,mode=$E,list={$N,nil,$N}}) ctx:add(e.id,"Made",e.In)
    ctx:remove(e.id,"Made") if~$C~then~who=ctx:spawn{Made={i32=$N,who=who},Mark=$C}~end
    if~$C~then~ctx:despawn(ctx:spawn("Thing",{Made={g64=$N}}))~end
  ]],
}

-- What keeps a flat body vectorised. Few rows meet a Rare condition, and only those go to the scalar code.
local VECTOR = {
  N = words [[
    math.sin($N) math.cos($N) math.tan($N) math.exp($N) math.log($N) math.log($N,$N) math.log10($N) math.atan2($N,$N)
    ($N^$X) math.atan($N) math.tanh($N) math.fmod($N,$N) sum(math.frexp($N)) math.sin(e.At.x) (e.At.x^e.At.y)
    ctx:random() ctx:random() ctx:random(6) math.random(-3,e.In.u8) (LIST[$N]~or~$N) BY_MODE[$E] ($I~or~$N) (e.id%5)
  ]],
  C = words "($I==$I) (not~$I) (ctx:random()<0.5)",
  B = words [[
    ctx:reduce("Total.sum",finite($N)%1000) ctx:reduce("Total.least",$N) e.Out.who=$I who=$I out.f32=e.In.f32*e.At.x
    if~$R~then~ctx:emit("Note",{x=$N,who=$I})~$B~end if~$R~then~for~i=1,2~do~a=a+ctx:random()~$B~end~end
    if~$R~then~b=ctx:get(e.id,"In").$F~else~$B~end
  ]],
}

-- What the compiler doesn't take. $L is a list of numbers without holes, and $M a table or a view of numbers.
local TABULAR = {
  N = words [[
    (select(2,next($M))~or~0) (tonumber((next($M)))~or~#tostring(next($M))) (next($M)~and~1~or~0) (#$L) table.maxn($L)
    (unpack($L)~or~0) (select(-1,0,unpack($L))) math.max($N,unpack($L)) (#table.concat($L,","))
    select("#",unpack($L,2))
    bit.rol($N+$N,$N) bit.ror($N,$N+0.5) bit.bswap($N+$K) tonumber(bit.tohex($N+$N),16)
  ]],
  B = words [[
    for~key,x~in~pairs($M)~do~a=a*0.5+finite(x)+#tostring(key)~$B~end for~_,x~in~next,$M~do~b=finite(b)/3-finite(x)~end
    do~local~t=$M~local~key,x=next(t)~while~not(key==nil)~do~c=finite(c)/2+finite(x)~key,x=next(t,key)~end~end
    for~i,x~in~ipairs($L)~do~c=finite(c)/2+i*x~$B~end for~_,x~in~pairs($M)~do~out.g64=x~if~$C~then~break~end~end
    for~key,x~in~pairs(e.In)~do~if~type(x)=="number"~then~a=finite(a)/2+finite(x)*#key~end~end
    do~local~t={p=$N,q=$N,[3]=$N,[-1]=$N}~for~key,x~in~pairs(t)~do~t[key],t.q=nil~b=finite(b)/2+x~end~end
    do~local~t={}~for~i=1,e.In.u8%5~do~t["k"..(e.In.u16*i)%7]=i~end~for~_,i~in~pairs(t)~do~a=finite(a)/2+i~end~end
    out.list={finite($N),finite($N),finite($N)}~table.sort(out.list)~a=out.list[1]
    out.list={finite($N),1,finite($N)}~table.sort(out.list,function(x,y)~return~x^2>y^2~end)~b=out.list[3]
    a=table.remove(out.list,1) table.move($L,1,1,3,out.list) table.move(out.list,1,2,2)
    do~local~t={unpack($L)}~table.insert(t,$N)~table.insert(t,1,$N)~a=table.remove(t,2)~out.list={t[1],t[2]}~end
    table.foreach($M,function(_,x)~c=finite(c)/2+x~end) table.foreachi($L,function(i,x)~a=finite(a)/i+x~end)
  ]],
}

local RISKY = words [[
  a=e.In.list[e.In.$F] out.list[a+$N]=1 a=ctx:random($N,$N) a=e.Some.x a=a+who a=$N*e.In.who a=ctx:get($I,"Some").x
  if~$I<$N~then~a=1~end out.f32=$I out.who=$N ctx:despawn($I) a=math.floor(who)
  out.mode=(a>b)~and~"a"~or~e.In.flag~and~"b"~or~"oops" out.flag=(a>b)~or~nil assert($C) assert($C,"not~so")
  if~$C~then~error("got~"..$N.."~and~"..$N)~end a=positive($N) if~$C~then~error("plain",0)~end
  ctx:reduce("Total.sum",(a>b)~and~$N) a=LIST[e.In.$F]+1 a=sum($N,$I) for~_=1,who~do~break~end
  do~local~view=ctx:get($I,"Some")~a=view.x~end a=ctx:has($N,"Some")~and~1~or~0 ctx:despawn($N)
]]

-- For a system that edits In, Out, At and both indexes. $T is one of these Turns, $P a Place, and $O
-- another's In, or nil.
local EDITING = words [[
  do~local~o=$O~if~o~then~o.$F=$N~a=a+e.In.$F~$B~e.In.$F=$N~b=o.$F~end~end
  do~local~o=ctx:get(e.id,"Out")~if~o~then~out.f64=$N~o.f64=o.f64+1~a=out.f64~o.list={a,b}~c=out.list[2]~end~end
  do~local~o=$O~if~o~then~o.mode=$E~o.who=$I~o.list[e.In.u8%3+1]=$N~o.flag=$C~end~end
  do~local~o=$O~if~o~then~e.Out={f64=o.f64,list=o.list}~o.list=e.In.list~end~end
  do~local~i=$I~or~1~local~o=ctx:get(i,"In")~if~o~and~ctx:random(9)==1~then~ctx:despawn(i)~o.i8=$N~c=o.i8+o.u8~end~end
  do~local~at=ctx:get($I,"At")~if~at~then~at.x=$P~$T~at.y=$P~end~end e.At.x=$P e.At={x=$P,y=$P} e.In.mode=$E
  for~id,dx,dy~in~ctx:near("near",e.At.x,e.At.y,2.5)~do~a,who=a*0.5+dx-dy,id~$T~end
  for~id,dx~in~ctx:near("near",$P,$P,3)~do~local~at=ctx:get(id,"At")~at.x=at.x-dx/2~b=b/2+id~end
  for~id~in~ctx:find("by_mode",$E)~do~who=id~ctx:get(id,"In").mode=$E~if~id%3==0~then~break~end~end
  for~id~in~ctx:near("near",e.At.x,e.At.y,3)~do~b=b/2+id~if~ctx:random(40)==1~then~ctx:despawn(id+1)~end~end
  do~local~n=0~repeat~n=n+1~e.In.mode=$E~until~n>2~or~ctx:first("by_mode",$E)==e.id~c=n~end
  if~ctx:random(12)==1~then~ctx:despawn(ctx:first("by_mode",$E)~or~e.id)~end who=ctx:first("by_mode",$E)
  if~ctx:random(20)==1~then~ctx:despawn(e.id)~$T~end $T~$T $B if~$C~then~$T~else~$T~end
]]

local LEAVES = {
  N = words "e.In.$F e.In.$F e.In.$F e.Out.$F $V $V $K ctx.dt ctx.tick ctx.res.Given.x",
  C = words "e.In.flag out.flag (e.In.$F<e.In.$F) (a>b)",
  B = words "out.$F=$N $V=$N",
  W = words "e.In.i32 e.In.u32 (e.In.u32+e.In.i8) $K",
  I = words "e.In.who who e.id",
  E = words 'e.In.mode out.mode "a" "c" (e.In.flag~and~"b"~or~e.In.mode)',
  O = words 'ctx:get($I,"In") ctx:get(ctx:first("by_mode",$E),"In") ctx:get(e.id+1,"In")',
  P = words "(30*ctx:random()) (30*ctx:random()) (e.At.y+0.25) (e.At.x+a%3)",
  T = words "e.At.y=$P e.In.$F=$N",
  L = words "LIST e.In.list out.list ({$N,$N}) ({a,b,c,$N})",
  M = words "$L BY_MODE MIXED e.At ({x=$N,y=$N,[2]=$N,[0.5]=c,[true]=1})",
  S = words "0 (-0) z (0/0) (-(0/0)) (e.In.f64*0) e.In.f32 e.In.g64 (e.In.i8%3-1) k $V",
  X = words "2 (e.In.u8%4) 0.5 (-1.5) 1024 (-1074) (-1075.5) 2147483648 (-1e10) (1/0) (0/0) e.In.g64 e.In.i32 k",
  R = words "(e.At.x<1) (e.id%16==0) (ctx:random()<0.05)",
  Z = words "e.In.i8 e.In.u8 e.In.i16 e.In.i32 e.In.u32 out.i8 e.id (e.In.who~or~0) 0 1 (-1) 3 (2^31) (2^52) side",
  V = words "a b c",
  K = words(CONSTANTS),
  F = words(NUMBERS),
}

-- Shows where the indexes have everyone, and in what order.
local SURVEY = [[
for id, dx in ctx:near("near", e.At.x, e.At.y, 3) do out.u32 = out.u32 % 1000 * 7 + id % 999 + dx end
out.who = ctx:first("by_mode", e.In.mode)]]

---What every body's source starts with.
bodies.PRELUDE = [[
local forms = require("neap").math
local k, z, LIST, BY_MODE = 2.5, -0.0, { 3, -0.25, 1e300 }, { a = 1, b = -2, c = 0.5 }
local side = 5
local MIXED = { 8, 9, [-1] = 2, [1.5] = 3, [false] = 4, north = 5, south = 6, east = 7 }
local function finite(x) return x - x == 0 and x or 0.25 end
local function swap(x, y) return y, x end
local function sum(x, y) return x + y end
local function sign(x) if x > 0 then return 1 elseif x < 0 then return -1 end return x end
local function positive(x) if x < 0 then error("negative", 2) end return x end
]]

---@param seed integer
---@param captured string[]? more expressions for numbers, which the bodies use often
---@return fun(kind: "flat"|"vector"|"wild"|"tabular"|"risky"|"editing", statements: integer): string
function bodies.generator(seed, captured)
  local draw = grammar.draws(seed)
  local function pick(list) return list[draw(#list)] end

  local function forms_of(rule, depth, kind)
    if rule == "T" and depth > 0 then return EDITING end
    if rule == "N" and captured and draw(4) == 1 then return captured end
    if depth <= 0 or draw(5) == 1 then return LEAVES[rule] end
    if kind == "tabular" and TABULAR[rule] and draw(2) == 1 then return TABULAR[rule] end
    return (kind ~= "flat" and draw(3) == 1 and (kind == "vector" and VECTOR or WILD) or FLAT)[rule] or LEAVES[rule]
  end

  local function fill(form, depth, kind)
    return (
      form:gsub("%$(%u)", function(rule)
        local text = fill(pick(forms_of(rule, depth, kind)), depth - 1, kind)
        return text .. (not rule:find "[BT]" and " " or text:find ";$" and "" or ";")
      end)
    )
  end

  return function(kind, statements)
    local lines = { "function(e, ctx)", "local out, a, b, c, who = e.Out, e.In.f64, e.In.f32, e.In.i8, e.In.who" }
    for i = 1, statements do
      local risky = kind == "risky" and i == statements
      local form = risky and pick(RISKY) or kind == "editing" and "$T" or "$B"
      lines[#lines + 1] = fill(form, risky and 1 or kind == "editing" and 2 or 3, kind)
    end
    if kind == "editing" then lines[#lines + 1] = SURVEY end
    return table.concat(lines, "\n") .. "\nout.list[2] = a - b * c\nend"
  end
end

---One body that does as the function of the present case does.
---@param functions string[]
---@param first integer the case of the first
---@return string
function bodies.choosing(functions, first)
  local shared, choices = {}, {}
  for i, source in ipairs(functions) do
    shared[i] = ("local case%d = %s\n"):format(i, source)
    choices[i] = ("if case == %d then case%d(e, ctx) end\n"):format(first + i - 1, i)
  end
  local body = "%sreturn function(e, ctx)\nlocal case = ctx.res.Given.case\n%send"
  return body:format(table.concat(shared), table.concat(choices))
end

return bodies
