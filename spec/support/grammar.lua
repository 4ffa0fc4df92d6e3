-- What the generators of random Lua share: seeds, draws, and expanding a grammar.
local grammar = {}

---The first and last seed to run: those of NEAP_SEEDS=from,to, or else 1 to `usual`.
---@param usual integer
---@return integer
---@return integer
function grammar.seeds(usual)
  local first, last = (os.getenv "NEAP_SEEDS" or "1," .. usual):match "^(%d+),(%d+)$"
  return math.floor(first), math.floor(last)
end

---@param seed integer
---@return fun(count: integer): integer draw which gives 1 to `count`
function grammar.draws(seed)
  local bits = seed * 7919 % 2147483646 + 1
  return function(count)
    bits = bits * 48271 % 2147483647
    return bits % count + 1
  end
end

---A list of forms, which the text separates by line breaks or by two spaces.
---@param text string
---@return string[]
function grammar.forms(text)
  local list = {}
  for form in text:gsub("  +", "\n"):gmatch "[^\n]+" do
    list[#list + 1] = form:match "^ *(.-) *$"
  end
  return list
end

---In a form, a capital after a $ stands for one more of that rule, and @ for a number that no other form has. A rule
---takes one of its `leaves` when the depth runs out, and now and then before.
---@param draw fun(count: integer): integer
---@param rules table<string, string[]>
---@param leaves table<string, string[]>
---@return fun(form: string, depth: integer): string
function grammar.expander(draw, rules, leaves)
  local count = 0
  local function expand(form, depth)
    count = count + 1
    return (
      form
        :gsub("@", count)
        :gsub("%$(%u)", function(rule)
          local forms = depth > 0 and draw(6) > 1 and rules[rule] or leaves[rule]
          -- A block has lines of its own, so that an error's line says where it was.
          return expand(forms[draw(#forms)], depth - 1) .. (rule == "B" and ";\n" or "")
        end)
        :gsub(";\n;", ";")
    )
  end
  return expand
end

return grammar
