-- Writes random `each` bodies, as source, for the world of compile_differential_spec.lua.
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
-- field's name.
local FLAT = {
  N = words [[
    ($N+$N) ($N-$N) ($N*$N) ($N/$N) ($N%$N) (-~$N) ($N+$K) ($K-$N) ($N*$K) ($N/$K) ($N%$K) ($K%$N)
    math.abs($N) math.floor($N) math.ceil($N) math.sqrt($N) math.deg($N) math.rad($N) (math.modf($N))
    forms.min($N,$N) forms.max($N,$N,$N) forms.clamp($N,$N,$N) math.max(e.In.i8,e.In.u16-5,3)
    ($C~and~$N~or~$N) (swap($N,$N)) sign($N) sum(swap($N,$N)) (e.Some~and~e.Some.x~or~$N)
    bit.band($W,$W) bit.bor($W,e.In.u32,$K) bit.bxor($W,bit.bnot($W)) bit.tobit($W) bit.lshift($W,$W)
    bit.rshift($W,$W) bit.arshift($W,$W)
  ]],
  W = words "math.floor($N) math.ceil($N)",
  C = words [[
    ($N<$N) ($N<=$N) ($N>$N) ($N>=$K) ($N==$N) (not($N==$K)) (not~$C) ($C~and~$C) ($C~or~$C) ($C==$C)
    ($E==$E) (e.In.mode=="b")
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
    ($I~or~$N) (ctx:has($I,"Some")~and~1~or~0) ((ctx:get($I,"In")~or~ctx:get(e.id,"In")).$F) #e.In.list
    (ctx:first("by_mode",$E)~or~0)
  ]],
  C = words [[ ctx:alive($I) ($I==$I) (not~$I) ]],
  B = words [[
    for~i=1,e.In.u8%4~do~a=a+i~$B~end for~i=2,-1,-0.75~do~$B~b=b-i~if~$C~then~break~end~end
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
  do~local~o=$O~if~o~then~e.Out=o~o.list=e.In.list~end~end
  do~local~id=$I~local~o=ctx:get(id,"In")~if~o~and~ctx:random(9)==1~then~ctx:despawn(id)~o.i8=$N~c=o.i8+o.u8~end~end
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
local function swap(x, y) return y, x end
local function sum(x, y) return x + y end
local function sign(x) if x > 0 then return 1 elseif x < 0 then return -1 end return x end
local function positive(x) if x < 0 then error("negative", 2) end return x end
]]

---@param seed integer
---@return fun(kind: "flat"|"wild"|"risky"|"editing", statements: integer): string
function bodies.generator(seed)
  local bits = seed * 7919 % 2147483646 + 1
  local function draw(count)
    bits = bits * 48271 % 2147483647
    return bits % count + 1
  end
  local function pick(list) return list[draw(#list)] end

  local function fill(form, depth, wild)
    return (
      form:gsub("%$(%u)", function(rule)
        local forms = depth > 0 and draw(5) > 1 and (wild and draw(3) == 1 and WILD or FLAT)[rule] or LEAVES[rule]
        local text = fill(pick(rule == "T" and depth > 0 and EDITING or forms), depth - 1, wild)
        return text .. (not rule:find "[BT]" and " " or text:find ";$" and "" or ";")
      end)
    )
  end

  return function(kind, statements)
    local lines = { "function(e, ctx)", "local out, a, b, c, who = e.Out, e.In.f64, e.In.f32, e.In.i8, e.In.who" }
    for i = 1, statements do
      local risky = kind == "risky" and i == statements
      local form = risky and pick(RISKY) or kind == "editing" and "$T" or "$B"
      lines[#lines + 1] = fill(form, risky and 1 or kind == "editing" and 2 or 3, kind ~= "flat")
    end
    if kind == "editing" then lines[#lines + 1] = SURVEY end
    return table.concat(lines, "\n") .. "\nout.list[2] = a - b * c\nend"
  end
end

return bodies
