-- The methods for indexes and relations that a world and a `ctx` share.
local indexes = require "neap.access.indexes"
local relations = require "neap.access.relations"

---@class neap.Searching
---@field find fun(self: any, index: string, ...: any): fun(): number?
---@field first fun(self: any, index: string, ...: any): number?
---@field pick fun(self: any, index: string, ...: any): number?
---@field range fun(self: any, index: string, low: any, high: any): fun(): number?
---@field near fun(self: any, index: string, ...: any): fun(): number?, number, number, number?
---@field nearest fun(self: any, index: string, ...: any): number?, number, number, number?
---@field in_box fun(self: any, index: string, ...: any): fun(): number?
---@field along fun(self: any, index: string, ...: any): fun(): number?, number, number, number?
---@field relate fun(self: any, source: number, relation: string, target: number, values: table?)
---@field unrelate fun(self: any, source: number, relation: string, target: number?)
---@field related fun(self: any, source: number?, relation: string, target: number?): table?
---@field degree fun(self: any, id: number?, relation: string): integer
---@field targets fun(self: any, source: number?, relation: string): fun(): number?, table?
---@field sources fun(self: any, target: number?, relation: string): fun(): number?, table?

local searching = {}

---Adds the methods to a class. The functions return the state for a call, or raise if it isn't allowed now.
---@param class table
---@param reading fun(self: any, method: string): neap.State
---@param changing fun(self: any, method: string): neap.State
---@param drawing fun(self: any, method: string): neap.State
function searching.install(class, reading, changing, drawing)
  function class:find(name, ...) return indexes.find(reading(self, "find"), name, ...) end

  function class:first(name, ...) return (indexes.first(reading(self, "first"), name, ...)) end

  function class:pick(name, ...) return (indexes.pick(drawing(self, "pick"), name, ...)) end

  function class:range(name, low, high) return indexes.range(reading(self, "range"), name, low, high) end

  function class:near(name, ...) return indexes.near(reading(self, "near"), name, ...) end

  function class:nearest(name, ...) return indexes.nearest(reading(self, "nearest"), name, ...) end

  function class:in_box(name, ...) return indexes.within(reading(self, "in_box"), "in_box", name, ...) end

  function class:along(name, ...) return indexes.within(reading(self, "along"), "along", name, ...) end

  function class:relate(source, name, target, fields)
    relations.relate(changing(self, "relate"), source, name, target, fields)
  end

  function class:unrelate(source, name, target) relations.unrelate(changing(self, "unrelate"), source, name, target) end

  function class:related(source, name, target)
    return (relations.related(reading(self, "related"), source, name, target))
  end

  function class:degree(id, name) return (relations.degree(reading(self, "degree"), id, name)) end

  function class:targets(source, name) return relations.links(reading(self, "targets"), source, name, true) end

  function class:sources(target, name) return relations.links(reading(self, "sources"), target, name, false) end
end

return searching
