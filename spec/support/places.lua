-- The searches by place, by brute force. A unit is { id = …, side = …, x, y, z }, and a point is { x, y, z }. Each
-- search returns a list of { id, dx, dy, dz }.
local places = {}

local function wrapped(at, extent)
  if not extent or extent == 0 then return at end
  at = math.fmod(at, extent)
  if at < 0 then at = at + extent end
  return at >= extent and 0 or at
end

local function dot(a, b) return a[1] * b[1] + a[2] * b[2] + (a[3] or 0) * (b[3] or 0) end

local function collect(units, side, test)
  local hits = {}
  for _, unit in ipairs(units) do
    if (not side or unit.side == side) and dot(unit, unit) < math.huge then hits[#hits + 1] = test(unit) end
  end
  table.sort(hits, function(a, b) return a.rank < b.rank or a.rank == b.rank and a[1] < b[1] end)
  return hits
end

local function within(units, wrap, side, from, radius, except)
  return collect(units, side, function(unit)
    local offset = {}
    for d = 1, #from do
      local gap, extent = wrapped(unit[d], wrap[d]) - wrapped(from[d], wrap[d]), wrap[d] or 0
      offset[d] = gap > extent / 2 and gap - extent or gap < -extent / 2 and gap + extent or gap
    end
    local square = dot(offset, offset)
    if math.sqrt(square) > radius or unit.id == except then return nil end
    return { rank = except and square or 0, unit.id, unpack(offset) }
  end)
end

---By id.
function places.near(units, wrap, side, from, _, radius) return within(units, wrap, side, from, radius) end

function places.nearest(units, wrap, side, from, _, radius, asker)
  return { within(units, wrap, side, from, radius, asker or 0)[1] }
end

function places.in_box(units, wrap, side, from, to)
  return collect(units, side, function(unit)
    for d = 1, #from do
      local low, high, extent = math.min(from[d], to[d]), math.max(from[d], to[d]), wrap[d] or 0
      local at, first, last = wrapped(unit[d], extent), wrapped(low, extent), wrapped(high, extent)
      local is_out = first <= last and (at < first or at > last) or at < first and at > last
      if is_out and not (extent > 0 and high - low >= extent) then return nil end
    end
    return { rank = 0, unit.id }
  end)
end

---With `wrap`, the radius must be under half of each extent, and the segment under twice it.
function places.along(units, wrap, side, from, to, radius)
  local span = {}
  for d = 1, #from do
    span[d] = to[d] - from[d]
  end
  local length = dot(span, span)
  return collect(units, side, function(unit)
    local best, offset, gap = nil, {}, {}
    local function try(d)
      if d <= #from then
        local extent = wrap[d] or 0
        for lap = extent > 0 and -3 or 0, extent > 0 and 3 or 0 do
          offset[d] = wrapped(unit[d], extent) - wrapped(from[d], extent) + lap * extent
          if math.abs(offset[d] - span[d] / 2) <= math.abs(span[d]) / 2 + radius + 1 then try(d + 1) end
        end
        return
      end
      local at = dot(offset, span)
      for axis = 1, #from do
        gap[axis] = offset[axis] - (at <= 0 and 0 or at >= length and span[axis] or at * span[axis] / length)
      end
      at = math.min(math.max(at, 0), length)
      if math.sqrt(dot(gap, gap)) <= radius and (not best or at < best.rank) then
        best = { rank = at, unit.id, unpack(offset) }
      end
    end
    try(1)
    return best
  end)
end

---Makes the same search through a world or a `ctx`, in the index "units".
function places.ask(searcher, method, side, from, to, radius)
  local given, hits = { unpack(from) }, {}
  for d = 1, (method == "in_box" or method == "along") and #to or 0 do
    given[#given + 1] = to[d]
  end
  given[#given + 1] = method ~= "in_box" and radius or nil
  given[#given + 1] = side or nil
  if method == "nearest" then
    local hit = { searcher:nearest("units", unpack(given)) }
    return { hit[1] and hit }
  end
  for id, dx, dy, dz in searcher[method](searcher, "units", unpack(given)) do
    hits[#hits + 1] = { id, dx, dy, dz }
  end
  if method == "near" then table.sort(hits, function(a, b) return a[1] < b[1] end) end
  return hits
end

---Raises unless two lists of hits are the same, to the last bit.
function places.compare(expected, found, what)
  for i = 1, math.max(#expected, #found) do
    local a, b = expected[i] or {}, found[i] or {}
    if a[1] ~= b[1] or a[2] ~= b[2] or a[3] ~= b[3] or a[4] ~= b[4] then
      error(("%s: result %d is (%s), not (%s)"):format(what, i, table.concat(b, " "), table.concat(a, " ")))
    end
  end
end

return places
