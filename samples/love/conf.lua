-- A game that is shipped has Neap in runtime/, beside its folder or its .love file. Otherwise LuaJIT's own paths serve.
local runtime = love.filesystem.getSourceBaseDirectory() .. "/runtime/"
package.path = runtime .. "?.lua;" .. runtime .. "?/init.lua;" .. package.path
package.cpath = runtime .. "?.so;" .. package.cpath

function love.conf(settings)
  settings.window.title, settings.window.width, settings.window.height = "Fireflies", 960, 600
  settings.modules.audio, settings.modules.sound, settings.modules.physics = false, false, false
end
