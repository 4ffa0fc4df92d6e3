-- What a record does about each method of a world. One that is not listed, as those that declare are not, ends it.
local KINDS = {
  -- Changes nothing; or only by other methods, views, random numbers and ticks, which are followed by themselves.
  passes = [[get has alive count each cell size raycast find first pick range near nearest in_box along related degree
    targets sources random uniform normal exponential poisson choice spawn_now step step_async advance setup start
    param check_params handled hash save snapshot delta measure picture metric view camera on_close on_load plan stats
    table monitor failures components prefabs systems indexes subscribe events record replay packs read_csv serve]],
  -- Is recorded with its arguments.
  changes = "spawn spawn_many despawn add set remove relate unrelate emit cancel post enable remove_task",
  -- The same, and calls bodies, which may read and write the script's variables.
  runs = "run remove_system",
  -- Is followed by the whole state.
  replaces = "load restore apply purge spawn_csv relate_csv",
}

---@type table<string, "passes"|"changes"|"runs"|"replaces">
local methods = {}
for kind, names in pairs(KINDS) do
  for name in names:gmatch "%S+" do
    methods[name] = kind
  end
end

return methods
