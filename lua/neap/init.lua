-- Neap's scripting API. `require("neap").world()` makes a world; the rest is its methods.
local native = require "neap.base.native" -- first, as it refuses a Lua that the rest can't run in

local marks = require "neap.data.marks"
local specs = require "neap.bodies.specs"

require "neap.world.async"
require "neap.world.declaring"
require "neap.world.entities"
require "neap.world.grids"
require "neap.world.importing"
require "neap.world.inspecting"
require "neap.world.listing"
require "neap.world.measuring"
require "neap.world.migrating"
require "neap.world.packs"
require "neap.world.params"
require "neap.world.running"
require "neap.world.saving"
require "neap.world.subscribing"

require "neap.reload"
require "neap.replay"
require "neap.serve"

local neap = {
  ---@type string
  version = native.core.version,
  math = require "neap.math",
  world = require "neap.world.create",
}
marks.put("module", marks.put("engine", neap))

---Opens a file of Chrome trace JSON, for the world option `trace`.
---@param path string
---@return neap.Trace
function neap.trace(path) return require("neap.world.trace").open(path) end

---Exempts a table from saves, hashes, restores and reloads: for caches and timings.
---@generic T
---@param t T
---@return T
function neap.transient(t) return (marks.put("transient", t)) end

---Promises that a table, with all that is in it, won't change once the script has declared. It is then never compared
---or copied, which spares time for a large one.
---@generic T
---@param t T
---@return T
function neap.constant(t) return (marks.put("constant", t)) end

---For `before` and `after`: every other system that writes this.
---@param name string
---@return table
function neap.writers_of(name) return specs.group(name, native.C.NEAP_WRITERS_OF) end

---For `before` and `after`: every other system that reads this.
---@param name string
---@return table
function neap.readers_of(name) return specs.group(name, native.C.NEAP_READERS_OF) end

return neap
