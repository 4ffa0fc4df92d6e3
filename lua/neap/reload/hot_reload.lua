-- Hot reload. The new code is declared on a new world, whose state sits behind the same Lua world table, and the old
-- world's data is then transferred to it. Until the reload is committed or abandoned, both states exist.
local create = require "neap.world.create"
local declaration_log = require "neap.reload.declaration_log"
local errors = require "neap.base.errors"
local failed_patches = require "neap.packs.failed_patches"
local ffi = require "ffi"
local file_watch = require "neap.base.file_watch"
local files = require "neap.base.files"
local forward = require "neap.access.forward"
local later_closures = require "neap.variables.later_closures"
local libraries = require "neap.packs.libraries"
local migrating = require "neap.world.migrating"
local native = require "neap.base.native"
local objects = require "neap.data.objects"
local paths = require "neap.base.paths"
local resuming = require "neap.world.resuming"
local saving = require "neap.world.saving"
local sources = require "neap.reload.sources"
local states = require "neap.data.state"
local subscriptions = require "neap.access.subscriptions"
local systems = require "neap.systems"
local tables = require "neap.base.tables"
local transfer = require "neap.variables.transfer"
local upgrades = require "neap.packs.upgrades"
local variables = require "neap.variables"
local world_setups = require "neap.world.setups"
local C, core = native.C, native.core

---@class neap.State
---@field hot_reload neap.HotReload? the unfinished reload that this state is part of
---@field on_pack_read fun(path: string)? called before a pack is read
---@field on_pack_open fun(pack: neap.Pack)? called before its library is chosen
---@field reported table<string, true>? the lines of the reload that made it

---@class neap.HotReload
---@field world neap.World
---@field old neap.State
---@field new neap.State
---@field keeps_old boolean? the rows are copied instead of moved, so the reload can be abandoned
---@field is_transferred boolean? the data has been transferred to the new state
---@field is_adding boolean? a first script is declaring, after the transfer
---@field report string[]
---@field restore_views fun()? undoes forward.lua's redirection of the inactive state's views
---@field held neap.Held? the old code's variables and objects
---@field undo_modules fun()?
---@field undo_joins function[] see later_closures.rejoiner
local HotReload = {}
HotReload.__index = HotReload

-- LuaJIT's traces keep old functions alive, and machine code can only be freed all at once. A flush drops the host's
-- traces too, so it is done only after this many reloads.
local FLUSH_INTERVAL = 250
local finished_count = 0

local function on_pack_read(path)
  if not paths.is_within(path, files.HOME) then file_watch.add(path) end
end

local function on_pack_open(pack)
  if libraries.sources(pack)[1] then require("neap.building").refresh(pack) end
end

---Makes the old or the new state the one that the world table refers to.
---@param state neap.State
function HotReload:activate(state)
  local world = self.world
  local leaving = states.of(world)
  C.neap_bridge_transfer_activate(self.new.bridge, state.bridge)
  if leaving == state then return end
  if self.restore_views then self.restore_views() end
  self.restore_views = forward.all(leaving)
  debug.getmetatable(world)[states.KEY] = state
  world.res = state.res
  if state == self.new and not self.is_transferred then return end
  states.show_origin(state)
end

---Closes the state that is not `survivor`.
---@param survivor neap.State
function HotReload:finish(survivor)
  local closed = survivor == self.old and self.new or self.old
  self:activate(survivor)
  C.neap_bridge_transfer_end(self.new.bridge)
  for _, undo in ipairs(survivor == self.old and self.undo_joins or {}) do
    undo()
  end
  if survivor == self.old and self.held then transfer.reapply(self.old, self.held, true) end
  if survivor == self.old and self.undo_modules then self.undo_modules() end
  if closed.stop_jit_notes then closed.stop_jit_notes() end
  survivor.monitor, survivor.hot_reload = closed.monitor or survivor.monitor, nil
  survivor.server = survivor.server or closed.server
  closed.handle, closed.objects, closed.declaration_log, closed.declared, closed.hot_reload = nil, nil, nil, {}, nil
  closed.systems, closed.named, closed.loops, closed.compiler, self.held = {}, {}, {}, nil, nil
  closed.variables, closed.scope, closed.hosts = variables.new(), nil, nil
  finished_count = finished_count + 1
  if finished_count % FLUSH_INTERVAL == 0 or survivor == self.old and self.undo_joins[1] then jit.flush() end
end

function HotReload:commit() self:finish(self.new) end

function HotReload:abandon() self:finish(self.old) end

function HotReload:before_closing()
  if self.is_adding or not self.is_transferred then errors.fail "world:close can't be used while the world reloads" end
  self:commit()
end

local function check_plan(state)
  local plan = ffi.new "const neap_plan_entry *[1]"
  if C.neap_world_plan(state.handle, plan) ~= 0 then error(states.core_error(state), 0) end
end

---The transfer replaces the entities that a script has spawned while declaring. That is news if the old one had not
---spawned as many.
local function report_spawns(self, replaced)
  local entries = declaration_log.of(self.new).entries
  local now, was = entries[#entries].spawned, replaced and replaced.spawned or 0
  if now == was then return end
  local line = replaced
      and "not applied: the entities spawned while declaring are now %.0f, and were %.0f; that takes a new run"
    or "not applied: the entities spawned while declaring (%.0f), since the save's are in their place"
  table.insert(self.report, line:format(now, was))
end

---@param script function? nil to declare only what the log has
---@return table<function, true> setups those of the new script
local function declare(self, script, replaced)
  local world, new, setups = self.world, self.new, {}
  local function use()
    local first = #new.setups + 1
    world:use(script)
    report_spawns(self, replaced)
    for i = first, #new.setups do
      setups[new.setups[i]] = true
    end
  end
  for _, entry in ipairs(declaration_log.of(self.old).entries) do
    if entry == replaced then
      use()
    else
      declaration_log.replay(world, entry)
    end
  end
  if not script then return setups end
  if not replaced then use() end
  check_plan(new)
  return setups
end

---Keeps the setups that have yet to run: those that were waiting, and those of a pack that is new. A script that
---replaces none follows a load, which has what its setups make.
local function keep_setups(old, new, replaced, scripts_own)
  local waiting, kept = {}, {}
  for _, setup in ipairs(old.setups) do
    local pack = old.packs.setups[setup]
    waiting[pack and pack.name or setup], waiting[setup] = true, true
  end
  for _, setup in ipairs(new.setups) do
    local pack = new.packs.setups[setup]
    local is_new = pack and not old.packs.loaded[pack.name]
    local script_waits = not pack and scripts_own[setup] and replaced and waiting[replaced.setup]
    if is_new or script_waits or waiting[pack and pack.name or setup] then
      kept[#kept + 1] = setup
    else
      resuming.take_setup(new, setup)
    end
  end
  new.setups = kept
end

---Re-enables the systems that had failed, and applies each world:enable that differs between the old script and the
---new.
local function switch_systems(self, failures)
  local before, now, wanted = declaration_log.of(self.old).switches, declaration_log.of(self.new).switches, {}
  for _, failure in ipairs(failures) do
    wanted[failure.system] = true
  end
  for name in pairs(self.new.declared) do
    local on = now[name] ~= false
    local is_switched = wanted[name] or on ~= (before[name] ~= false)
    if is_switched and not C.neap_bridge_declare_switch(self.new.bridge, name, on) then errors.native(self.new) end
  end
end

local function write_report(self, lines)
  local old, new, report = self.old, self.new, self.report
  new.reported = {}
  local text = ffi.string(C.neap_world_load_report(new.handle)) .. table.concat(lines, "\n")
  for line in (text .. "\n" .. table.concat(self.held.notes, "\n")):gmatch "[^\n]+" do
    local is_old_news = line:find "^carried" and old.reported and old.reported[line]
    if not (is_old_news or line:find "^dropped: the state of system") then report[#report + 1] = line end
    new.reported[line] = true
  end
end

---Copies the old state's origin (see data/origin.lua) to the new one, and finds the migrations that are due. A pack
---that the new code lacks stays listed.
---@return neap.Migration[] due
---@return neap.Source? before the old code's state, if there are any
local function pass_origin(self)
  local old, new, new_packs = self.old, self.new, {}
  if not declaration_log.of(old).begun then return {} end
  local was = resuming.origin_of(old)
  for name in pairs(new.packs.loaded) do
    new_packs[name] = not was.packs[name] or nil
  end
  new.origin.versions, new.origin.packs, new.origin.systems = was.versions, was.packs, was.systems
  new.origin.data, new.origin.migrated = was.data, upgrades.versions_of(was)
  for _, setup in ipairs(old.setups) do
    local pack = old.packs.setups[setup]
    if pack then was.packs[pack.name] = old.origin.packs[pack.name] end
  end
  for name in pairs(new.packs.loaded) do
    if old.packs.loaded[name] then was.packs[name] = old.origin.packs[name] end
  end
  resuming.compare_asked(new, was, self.report)
  local due = migrating.due(new, was.versions, new_packs, self.report)
  if not due[1] then return due end
  local setups = old.setups
  old.setups, old.variables.lists_objects = {}, true
  local ok, snapshot = pcall(self.world.snapshot, self.world)
  old.setups, old.variables.lists_objects = setups, nil
  if not ok then error(snapshot, 0) end
  return due, saving.source_of(snapshot)
end

---What setups have declared stays as it was, but must share the variables of the new code.
local function rejoin_variables(self)
  local new = self.new
  local rejoin = later_closures.rejoiner(self.old.variables.baseline, new.variables.baseline, self.undo_joins)
  for _, entry in ipairs(declaration_log.of(new).entries) do
    local name = not entry.entries and rejoin(entry.arguments) and (entry.subject or ""):match "^system (.*)"
    -- A compiled or parallel body has looked at its captures already.
    if new.declared[name] then systems.rewrite(new, name, function() end) end
  end
  if self.undo_joins[1] then jit.flush() end
  world_setups.refresh_captures(new)
end

local function declare_and_transfer(self, script, replaced, resume)
  local old, new, failures = self.old, self.new, self.world:failures()
  self:activate(new)
  local setups = declare(self, script, replaced)
  failed_patches.match(new, failed_patches.record(old, true), self.report)
  self:activate(old)
  resume()
  local due, before = pass_origin(self)
  self.keeps_old = self.keeps_old or before ~= nil
  local problem, status = core.dismiss(old.vm, old.dispatch, new.vm)
  if status == C.NEAP_NO_MEMORY then errors.fail("%s", problem) end
  if problem then table.insert(self.report, "failed in the old code: " .. problem) end
  local held = transfer.extract(old, true)
  if not C.neap_bridge_transfer_carry(new.bridge, self.keeps_old == true) then errors.native(new) end
  self.is_transferred = true
  self:activate(new)
  self.held = held
  if old.variables.setup_locals then variables.hold_setup_locals(new, tables.shallow(old.variables.setup_names)) end
  local lines = transfer.reapply(new, held, false)
  rejoin_variables(self)
  objects.copy_templates(new)
  new.started, new.on_pack_read, new.on_pack_open = old.started, nil, nil
  local old_log, new_log = declaration_log.of(old), declaration_log.of(new)
  new_log.begun, new_log.is_loaded, new_log.created_at = old_log.begun, old_log.is_loaded, old_log.created_at
  if old_log.begun then keep_setups(old, new, replaced, setups) end
  for name, asked in pairs(old.params) do
    if not new.params[name] then
      local kept = tables.shallow(asked)
      new.params[name], kept.is_left_over, kept.by_declaring = kept, asked.by_declaring or asked.is_left_over, nil
    end
  end
  subscriptions.pass_on(old, new)
  switch_systems(self, failures)
  write_report(self, lines)
  if before then migrating.run(new, due, before.fill, before.anchored.objects, self.report) end
end

local function source_of(script) return debug.getinfo(script, "S") end

---The logged script that a new one replaces: the same function of the same file, or else the same file, or else the
---first.
---@param state neap.State
---@param script function
---@return neap.LogEntry?
local function find_replaced(state, script)
  local best, likeness, new = nil, -1, source_of(script)
  for _, entry in ipairs(declaration_log.of(state).entries) do
    local was = entry.entries and source_of(entry.arguments[1])
    local file = was and was.source:find "^@" and files.real(was.source:sub(2))
    local same_file = was and (was.source == new.source or file and file == files.real(new.source:sub(2)))
    local score = was and (same_file and (was.linedefined == new.linedefined and 2 or 1) or 0) or -1
    if score > likeness then
      best, likeness = entry, score
    end
  end
  return best
end

---A world's first script is declared after the transfer, so that what it spawns and writes is added to the data. After
---a load it goes before, like any other, since the save has those things already.
local function reload(self, script, resume)
  local replaced = find_replaced(self.old, script)
  if replaced or declaration_log.of(self.old).is_loaded then
    return declare_and_transfer(self, script, replaced, resume)
  end
  self.keeps_old = true
  declare_and_transfer(self, nil, nil, resume)
  self.new.on_pack_read, self.new.on_pack_open, self.is_adding = on_pack_read, on_pack_open, true
  self.world:use(script)
  self.new.on_pack_read, self.new.on_pack_open, self.is_adding = nil, nil, nil
  check_plan(self.new)
end

local hot_reload = {}

---The state of a world that may be reloaded now.
---@param world neap.World
---@return neap.State
function hot_reload.ready(world)
  local state = states.idle(world, "reload")
  if declaration_log.of(state).busy > 0 or state.hot_reload and not state.hot_reload.is_transferred then
    errors.fail "world:reload can't be used while a script declares, sets up, loads or closes; call it between ticks"
  end
  if state.hot_reload then state.hot_reload:commit() end
  return state
end

local function start(old, script, how, resume)
  local world, packs = old.world, how.packs
  local options = tables.shallow(old.options)
  options.seed = C.neap_bridge_seed(old.bridge)
  options.params, options.pack_path = old.given, { unpack(old.pack_path) }
  local listed = ("\0" .. table.concat(old.pack_path, "\0") .. "\0"):find("\0" .. (packs or "") .. "\0", 1, true)
  if packs and not listed then table.insert(options.pack_path, packs) end
  options.load, options.dt = nil, old.dt
  local blank = create(options)
  local new = states.open(blank, "reload")
  if not C.neap_bridge_transfer_begin(old.bridge, new.bridge) then
    local problem = ffi.string(C.neap_bridge_error(new.bridge))
    blank:close()
    errors.fail("%s", problem)
  end
  local self = setmetatable({ world = world, old = old, new = new, report = {}, undo_joins = {} }, HotReload)
  new.world, new.objects, new.on_pack_read, new.hot_reload, old.hot_reload =
    world, old.objects, on_pack_read, self, self
  self.keeps_old, new.options, new.chosen, new.pending_load = how.keeps_old, old.options, old.chosen, old.pending_load
  new.on_pack_open, new.mod_list, new.server = on_pack_open, old.mod_list and "awaited", old.server
  new.origin.removed, new.outputs = tables.shallow(old.origin.removed), old.outputs
  new.origin.in_setup, new.has_loaded = tables.shallow(old.origin.in_setup), old.has_loaded
  new.origin.params = tables.shallow(old.origin.params)
  new.scope, new.hosts, new.drew_declaring, new.deadlines = old.scope, old.hosts, old.drew_declaring, how.deadlines
  local ok, problem = pcall(reload, self, script, resume)
  new.deadlines = nil
  if ok then return self end
  self:finish(self.is_transferred and not self.keeps_old and new or old)
  error(problem, 0)
end

---@class neap.ReloadOptions
---@field keeps_old boolean? copy the rows, so that the reload can be abandoned
---@field packs string? a folder to look for packs in
---@field created_at number? as sources.load takes it
---@field after fun(world: neap.World)? declares more, as part of the script
---@field deadlines number? the time allowed for declaring, as a multiple of the world's deadline

---Starts a reload, which the caller must commit or abandon. If it raises, the world is as it was.
---@param world neap.World
---@param script fun(world: neap.World)|string a script, or the path of its file
---@param how neap.ReloadOptions
---@return neap.HotReload
function hot_reload.begin(world, script, how)
  local old = hot_reload.ready(world)
  local resume, made = transfer.suspend(old), nil
  local function use(body)
    local function with_more()
      body(world)
      how.after(world)
    end
    made = start(old, how.after and with_more or body, how, resume)
  end
  old.deadlines = how.deadlines
  local ok, result = pcall(function()
    if type(script) == "function" then return use(script) end
    return sources.load(old, script, how.created_at, use)
  end)
  old.deadlines = nil
  if not ok then
    if old.handle then resume() end
    error(result, 0)
  end
  ---@cast made neap.HotReload
  made.undo_modules = result
  return made
end

---Runs the on_load hooks, so that the new code can rebuild what could not be transferred.
---@param world neap.World
function hot_reload.call_hooks(world)
  local state = states.idle(world, "reload")
  if declaration_log.of(state).begun then saving.call_hooks(state) end
end

return hot_reload
