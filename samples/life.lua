-- Conway's Life on an unbounded plane: each live cell is an entity, and each tick a generation.
-- It starts from an RLE pattern file, or else the R-pentomino, and prints the last population. The file's header
-- is optional, and its size is not checked. Comments, line breaks anywhere, a BOM and CRLF make no difference.
--
--   neap run samples/life.lua --set pattern=samples/patterns/diehard.rle
local R_PENTOMINO = "b2o$2o$bo!"
local MOST_CELLS, LONGEST_RUN = 10000000, 1000000000
local CONWAY = { ["b3/s23"] = true, ["b3s23"] = true, ["s23/b3"] = true, ["23/3"] = true, life = true }

-- Returns the runs of live cells, each { x, y, length }. A count may be split over lines.
local function parse_rle(text, name)
  local runs, cells, x, y, count, number = {}, 0, 0, 0, nil, 0
  local function refuse(problem, ...) error(("%s:%d: " .. problem):format(name, number, ...), 0) end

  text = text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n"):gsub("\n?$", "\n", 1)
  for line in text:gmatch "([^\n]*)\n" do
    number = number + 1
    if line:find "^\31\139" then refuse "this is compressed with gzip; unpack it first" end
    if line:find "%z" then refuse "this is not UTF-8 text; save it as UTF-8" end
    line = line:gsub("^#r%s", "rule="):gsub("%s", "")
    local rule = line:match "^[^#!]*rule=(.*)"
    if rule and not CONWAY[rule:lower()] then refuse("the rule is %q, but this is Life; it runs only B3/S23", rule) end
    if line:find "^x=" and not line:gsub(",rule=.*", ""):find "^x=%d+,y=%d+,?$" then
      refuse 'the header should read like "x = 3, y = 3, rule = B3/S23"'
    end
    local is_data = not (line:find "^#" or line:find "^x=" or line:find "^rule=")
    for symbol in (is_data and line or ""):gmatch ".[\128-\191]*" do
      local length = count or 1
      if symbol:find "^%d$" then
        count = 10 * (count or 0) + tonumber(symbol)
        if count == 0 or count > LONGEST_RUN then refuse("a run count must be from 1 to %d", LONGEST_RUN) end
      elseif symbol == "b" then
        x, count = x + length, nil
      elseif symbol == "$" then
        x, y, count = 0, y + length, nil
      elseif symbol == "o" then
        runs[#runs + 1] = { x = x, y = y, length = length }
        x, cells, count = x + length, cells + length, nil
        if cells > MOST_CELLS then refuse("a pattern may have at most %d live cells", MOST_CELLS) end
      elseif symbol == "!" and not count then
        return runs
      else
        refuse("found %q where RLE has b, o or $, each after an optional count, or a last !", symbol)
      end
    end
  end
  refuse "the pattern has no ! at its end; is the file cut short?"
end

local function read_pattern(path)
  if path == "" then return parse_rle(R_PENTOMINO, "the R-pentomino") end
  local file, problem = io.open(path, "rb")
  if not file then error("can't open the pattern " .. problem, 0) end
  local text, fault = file:read "*a"
  file:close()
  return parse_rle(text or error(("can't read the pattern %s: %s"):format(path, fault), 0), path)
end

-- The live cells in the 3 by 3 square around a place: how many, the least id, and whether the middle is one.
local function survey(ctx, x, y)
  local count, least, alive = 0, math.huge, false
  for id, dx, dy in ctx:near("cells", x, y, 1.5) do
    count, least, alive = count + 1, math.min(least, id), alive or (dx == 0 and dy == 0)
  end
  return count, least, alive
end

return function(world)
  local pattern = world:param("pattern", "")

  world:component("Cell", { x = "f64", y = "f64" })
  world:index("cells", { space = "Cell", cell = 2 })

  world:setup(function()
    for _, run in ipairs(read_pattern(pattern)) do
      for x = run.x, run.x + run.length - 1 do
        world:spawn { Cell = { x = x, y = run.y } }
      end
    end
  end)

  -- Commands land at the end of the phase, so every cell sees the same generation.
  world:system {
    name = "live",
    read = { "Cell" },
    lookup = { "cells" },
    each = function(e, ctx)
      for x = e.Cell.x - 1, e.Cell.x + 1 do
        for y = e.Cell.y - 1, e.Cell.y + 1 do
          local count, least, alive = survey(ctx, x, y)
          if x == e.Cell.x and y == e.Cell.y then
            if count ~= 3 and count ~= 4 then ctx:despawn(e.id) end -- the count includes itself
          elseif not alive and count == 3 and least == e.id then -- only one of the three parents spawns it
            ctx:spawn { Cell = { x = x, y = y } }
          end
        end
      end
    end,
  }
  world:system {
    name = "finish",
    phase = "post",
    lookup = { "Cell" },
    run = function(ctx)
      if ctx:count { with = { "Cell" } } == 0 then ctx:stop() end
    end,
  }

  world:metric("cells", { count = "Cell" })
  world:view { x = "Cell.x", y = function(e) return -e.Cell.y end, size = 1, shape = "square", color = "yellow" }
  world:on_close(function() print(("generation %d: %d cells"):format(world.tick, world:measure().cells)) end)
end
