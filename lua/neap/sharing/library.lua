-- What a parallel body may use of Lua's own library, by name: each state has its own copy.
local library = {}

---Captured by name, not copied. A table among them has its members as "table.member".
library.NAMES = {}
for name in
  ([[assert error getmetatable ipairs pairs pcall print rawequal rawget select setmetatable tonumber
  tostring type unpack xpcall bit coroutine math string table]]):gmatch "%S+"
do
  library.NAMES[#library.NAMES + 1] = name
end

---Modules that hold no state, which each Lua state loads for itself.
library.MODULES = { "neap.math" }

---What to do instead of each thing that is refused.
library.REFUSED = {
  ["math.random"] = "use ctx:random",
  ["math.randomseed"] = "give the world a seed and use ctx:random",
  next = "its order differs between Lua states; use pairs, which goes in key order here",
  rawset = "it could change a captured table; assign plainly",
}

---Those that change their first argument.
library.CHANGING = { setmetatable = true, ["table.insert"] = true, ["table.remove"] = true, ["table.sort"] = true }

local names

local function note(value, name)
  names[value] = name
  for key, member in pairs(type(value) == "table" and value or {}) do
    if type(member) == "function" and not names[member] then names[member] = name .. "." .. key end
  end
end

---The name of a value that is part of the library, allowed or not.
---@param value any
---@return string? name
---@return boolean allowed
function library.name_of(value)
  if not names then
    names = {}
    for name in
      ([[_G collectgarbage debug dofile getfenv io jit load loadfile loadstring module newproxy next os
      package rawset require setfenv]]):gmatch "%S+"
    do
      names[rawget(_G, name)] = "!" .. name
    end
    for _, name in ipairs { "io", "os", "debug" } do
      note(_G[name], "!" .. name)
    end
    names[require "ffi"] = "!ffi"
    for _, name in ipairs(library.NAMES) do
      note(rawget(_G, name), name)
    end
  end
  for _, module in ipairs(library.MODULES) do
    if package.loaded[module] and not names[package.loaded[module]] then note(package.loaded[module], module) end
  end
  local name = names[value]
  if not name then return nil, false end
  return name:match "^!?(.*)", name:sub(1, 1) ~= "!" and not library.REFUSED[name]
end

return library
