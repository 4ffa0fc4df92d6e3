-- Random functions give the same results and errors as world code, which is rewritten, as they do as stock Lua.
-- NEAP_SEEDS=from,to runs more seeds than the usual ones.
local functions = require "spec.support.random_functions"
local grammar = require "spec.support.grammar"
local support = require "spec.support"

local FUNCTIONS, CALLS = 25, 30

---A host's chunk, with globals of its own.
local function compiled(source) return assert(load(source, "@random.lua", "t", setmetatable({}, { __index = _G }))) end

local function show(value)
  if type(value) == "number" then return value == 0 and "0" or ("%.17g"):format(value) end
  -- World code's own library functions pass a missing argument on as nil.
  if type(value) == "string" then return (value:gsub("got no value", "got nil")) end
  return type(value) == "boolean" and tostring(value) or type(value)
end

---All that a chunk's function notes, returns and raises, a line at a time.
local function transcript(chunk, first)
  local lines, kept = {}, {}
  local function note(...)
    local line = { ... }
    for i = 1, select("#", ...) do
      line[i] = show(line[i])
    end
    lines[#lines + 1] = table.concat(line, ", ")
  end
  local fn = chunk(note, function(closure) kept[#kept + 1] = closure end, first)
  for x = 1, CALLS do
    note(pcall(fn, x, unpack({ 7, false, 9 }, 1, x % 4)))
    while kept[1] do
      note(table.remove(kept)())
    end
  end
  return lines
end

-- It gives -2 only as world code, and so shows a call that reaches a host's function as it is.
local SCATTERED = { [-2] = true, true }
local function least_key() return (next(SCATTERED)) end

local function as_hosts(source)
  local chunk, lines = compiled(source), nil
  support.world():use(function() lines = transcript(chunk, least_key) end)
  return lines
end

local function as_file(source)
  local script = "return function(world) transcribe(load(%q, '@random.lua')) end"
  local world, lines = support.world(), nil
  rawset(_G, "transcribe", function(chunk) lines = transcript(chunk, least_key) end)
  world:reload(support.write(support.folder() .. "/script.lua", script:format(source)))
  return lines
end

local MODES = {
  { name = "a host's function, interpreted", run = as_hosts },
  { name = "a host's function, traced", run = as_hosts, jit = true },
  { name = "loaded by a script, interpreted", run = as_file },
  { name = "loaded by a script, traced", run = as_file, jit = true },
}

local function numbered(source)
  local line = 0
  return (source:gsub("[^\n]*\n?", function(text)
    line = line + 1
    return ("%3d %s"):format(line, text)
  end))
end

local function compare(expected, got, mode, source)
  for i = 1, math.max(#expected, #got) do
    if expected[i] ~= got[i] then
      assert.equal(expected[i], got[i], ("%s, note %d:\n%s\n"):format(mode.name, i, numbered(source)))
    end
  end
end

local function check(source)
  jit.off()
  jit.flush()
  local expected = transcript(compiled(source), function() return -2 end)
  for _, mode in ipairs(MODES) do
    jit[mode.jit and "on" or "off"]()
    jit.flush()
    compare(expected, mode.run(source), mode, source)
  end
  support.cleanup()
  return expected
end

-- Shapes of bytecode that few random functions have.
local RARE = {
  ["a callee that `or` chooses"] = "local f; note((f or first)(), (first or function() end)(), (x or 1) + x ^ 2)",
  ["a tail call before a closure"] = "if x > 9 then return first() end keep(function() end) return x, tostring(x)",
  ["a loop over what can't be called"] = "for _ in {} do end",
  ["a bad operand among several"] = "return bit.bor(1, x % 2 == 0 and 2, x % 3 == 0 and 4, 8, nil)",
  ["loops that meet a NaN"] = [[
    local values = { math.abs(0 / 0), 0, 2, 1, 1 / 0, -1 / 0, -1 }
    for case = x * 12, x * 12 + 11 do
      local from, to, by, n = values[case % 7 + 1], values[math.floor(case / 7) % 7 + 1], values[x % 7 + 1], 0
      for _ = from, to, by do n = n + 1 if n > 3 then break end end
      for _ = 1, to do n = n + 10 if n > 30 then break end end
      note(n)
    end]],
}

describe("a random function", function()
  -- Short loops are traced too.
  before_each(function() jit.opt.start("hotloop=3", "hotexit=2") end)
  after_each(function()
    jit.opt.start("hotloop=56", "hotexit=10")
    jit.on()
    rawset(_G, "transcribe", nil)
    support.cleanup()
  end)

  it("can tell world code from stock Lua", function() assert.equal(1, least_key()) end)

  for name, body in pairs(RARE) do
    it(
      "may have " .. name,
      function() check(("local note, keep, first = ... return function(x, ...) %s end"):format(body)) end
    )
  end

  local first, last = grammar.seeds(6)
  for seed = first, last do
    it(("does as world code what it does as stock Lua (seed %d)"):format(seed), function()
      local generate, errors = functions.generator(seed), 0
      for _ = 1, FUNCTIONS do
        errors = errors + (table.concat(check(generate())):find "random%.lua:%d+: " and 1 or 0)
      end
      assert.is_true(errors > 0)
    end)
  end
end)
