-- Generates the loop that calls a body for each row. Each loop has code of its own, so that LuaJIT compiles it for the
-- one body that it calls.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local native = require "neap.base.native"
local states = require "neap.data.state"
local views = require "neap.access.views"
local C, guard_loop = native.C, native.core.guard_loop

---@class neap.Loop
---@field cursor any
---@field columns any
---@field memory any[] keeps alive the memory that `cursor` and `columns` point into
---@field run fun(body: function?, extra: any, exit: function?, change: function?)
---@field open boolean it is running
---@field has_cells boolean it is over a grid
---@field edits boolean its writes may change the key of an index that the system edits
---@field recorded string? see neap.Site

---Which rows a loop visits: one in each `stride` or, of a grid, those in a box whose x and y that divides.
---@class neap.Sample
---@field stride integer
---@field left integer? a multiple of the stride
---@field right integer?
---@field bottom integer?
---@field top integer?
---@field z integer?

local loops = {}

local PRELUDE = "local C, bridge, cursor, e, tonumber = ...\nreturn function(body, extra, exit, change)\n"
local LOOP = "while C.neap_bridge_%s do for row = cursor.row, cursor.last do cursor.row = row %s end end"
local NEXT = "next(bridge)"
local IS_ALIVE = "bridge.anyone_gone == 0 or C.neap_bridge_alive(bridge, tonumber(cursor.entities[cursor.row]))"
-- An ordered slice has one row. LuaJIT would blacklist an inner loop that never repeats, and with it the outer one.
local IN_TURN = [[local at, last = 0, 0
  while at < last or C.neap_bridge_%s(bridge) do
    if at < last then at = at + 1 else at, last = %s end
    cursor.row = %s
    if ]] .. IS_ALIVE .. " then body(e, extra) end end"

---The source of each kind of loop.
---@enum (key) neap.LoopStyle
local STYLES = {
  plain = LOOP:format(NEXT, "body(e, extra)"),
  -- With `edit` or `order`, where an earlier row may have despawned a later one.
  editing = IN_TURN:format("next", "cursor.row, cursor.last", "at"),
  -- The fill of spawn_many.
  numbered = LOOP:format(NEXT, "body(e, row + cursor.offset)"),
  -- For drawing, where `extra` is a neap.Sample.
  sampled = "while C.neap_bridge_next(bridge) do for row = cursor.row, cursor.last, extra.stride do "
    .. "cursor.row = row body(e, extra) end end",
  sampled_cells = [[while C.neap_bridge_next(bridge) do
    local y, start = cursor.y, cursor.line_start
    if y >= extra.bottom and y <= extra.top and y % extra.stride == 0 and cursor.z == extra.z then
      local last = start + extra.right
      for row = start + extra.left, last < cursor.last and last or cursor.last, extra.stride do
        cursor.row = row body(e, extra)
      end
    end
  end]],
  -- A tail, on its copy of the rows.
  copied = LOOP:format("next_copy(bridge, cursor)", "body(e, extra)"),
  -- An observer, which is given one entity at a time.
  observing = [[while C.neap_bridge_next(bridge) do
    if cursor.exiting then if exit then exit(e, extra) end
    elseif cursor.changing then change(e, extra)
    elseif body then body(e, extra) end
  end]],
}

-- With a `where`, these take the place of those with the same names.
local PICKING = "while C.neap_bridge_next_picks(bridge) do for i = 0, cursor.last_pick do "
  .. "cursor.row = cursor.picks[i] %s end end"
local PICKING_STYLES = {
  plain = PICKING:format "body(e, extra)",
  editing = IN_TURN:format("next_picks", "0, cursor.last_pick", "cursor.picks[at]"),
  sampled = PICKING:gsub("last_pick", "%0, extra.stride"):format "body(e, extra)",
  sampled_cells = PICKING:format [[local x, y = cursor.row - cursor.line_start, cursor.y
    if x % extra.stride == 0 and y % extra.stride == 0 and cursor.z == extra.z
      and x >= extra.left and x <= extra.right and y >= extra.bottom and y <= extra.top then body(e, extra) end]],
}

---@param state neap.State
---@param terms neap.Term[]
---@param style neap.LoopStyle
---@param who string for messages
---@param up string[]?
---@param picks boolean? it has a `where`
---@return neap.Loop
function loops.make(state, terms, style, who, up, picks)
  local defs, count = {}, 0
  local has_cells = terms[1] ~= nil and terms[1].schema.kind == "grid"
  -- No cell is ever despawned, or in an index.
  if has_cells then style = style == "sampled" and "sampled_cells" or "plain" end
  for i, term in ipairs(terms) do
    defs[i], count = { term.schema.id, term.writes }, count + 1 + #term.schema.fields
  end
  local memory = { ffi.new "neap_cursor[1]", ffi.new("void *[?]", count), native.list("neap_cursor_term", defs) }
  ---@type any
  local cursor = ffi.cast("neap_cursor *", memory[1])
  local loop = {
    memory = memory,
    cursor = cursor,
    columns = ffi.cast("void **", memory[2]),
    open = false,
    has_cells = has_cells,
    edits = not has_cells and style ~= "plain" and style ~= "numbered" and style ~= "sampled",
  }
  if state.recorder and not state.running then
    loop.recorded = has_cells and "cursor.row" or "tonumber(cursor.entities[cursor.row])"
  end
  cursor.columns, cursor.terms, cursor.term_count = loop.columns, memory[3], #terms
  if has_cells then
    table.insert(memory, ffi.new("int16_t[?]", count))
    cursor.unclaimed = memory[#memory]
  end
  local row = (has_cells and require("neap.access.cells").make or views.entity)(state, loop, terms, who, up)
  local source = PRELUDE .. (picks and PICKING_STYLES or STYLES)[style] .. "\nend"
  loop.run = errors.generate(source, C, state.bridge, loop.cursor, row, tonumber)
  return loop
end

local funcinfo = require("jit.util").funcinfo

---A loop that is not in use, kept for the next call with the same key from the same function.
---@param state neap.State
---@param key string
---@param body function
---@param make fun(state: neap.State, argument: any): neap.Loop
---@param argument any
---@return neap.Loop
function loops.cached(state, key, body, make, argument)
  key = key .. (state.recorder and not state.running and "\0recorded" or "\0") .. (funcinfo(body).loc or "")
  ---@type { [integer]: neap.Loop, reuses: integer? }
  local made = state.loops[key] or {}
  state.loops[key] = made
  for i, loop in ipairs(made) do
    if not loop.open then
      -- LuaJIT specialises a trace to one closure until it has seen three of the same function, and with any other
      -- closure the trace then exits on every row. A body may be a new closure on each call, so the loop is generated
      -- again on its third reuse.
      made.reuses = (made.reuses or 0) + 1
      if made.reuses == 3 then made[i] = make(state, argument) end
      return made[i]
    end
  end
  made[#made + 1] = make(state, argument)
  return made[#made]
end

local function open_and_run(state, loop, body, extra, query, order, where)
  local bridge, cursor = state.bridge, loop.cursor
  local opened
  if loop.has_cells then
    opened = C.neap_bridge_loop_cells(bridge, cursor, order ~= nil)
  elseif query then
    opened = C.neap_bridge_loop_query(bridge, cursor, query, order)
  else
    opened = C.neap_bridge_loop_spawned(bridge, cursor)
  end
  if not opened then errors.native(state) end
  loop.open, state.depth = true, state.depth + 1
  if where and not C.neap_bridge_filter_loop(bridge, query, native.list("const char *", where)) then
    errors.native(state)
  end
  if state.serial == 0 then state.serial = states.next_serial() end
  loop.run(body, extra)
  if not C.neap_bridge_end_loop(bridge) then errors.native(state) end
end

---Runs a loop, and closes it even if the body raises. Nothing is called after guard_loop returns, since any call could
---overflow the script's stack.
---@param state neap.State
---@param loop neap.Loop
---@param body function
---@param extra any
---@param query any nil for cells, and for the rows that spawn_many has just made
---@param order string?
---@param where string[]?
function loops.drive(state, loop, body, extra, query, order, where)
  local depth, serial = state.depth, state.serial
  local ok, problem = guard_loop(state.vm, open_and_run, state, loop, body, extra, query, order, where)
  loop.open, state.depth, state.serial = false, depth, serial
  if not ok then error(problem, 0) end
end

return loops
