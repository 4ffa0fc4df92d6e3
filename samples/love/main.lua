-- Fireflies, a game for LÖVE 11. This file has the input and the picture; meadow.lua has the rules.
--
--   love samples/love [FIREFLIES] [--record FILE]
--   neap run samples/love/meadow.lua --replay FILE
--
-- In a checkout, with no Neap installed:
--
--   LUA_PATH='lua/?.lua;lua/?/init.lua;;' LUA_CPATH='build/?.so;;' love samples/love
local meadow = require "meadow"
local neap = require "neap"
local swarm = require "swarm"

local graphics = love.graphics
local fireflies, record, world, fraction, draw_swarm, sky, halo, small, large

local function restart()
  if world then world:close() end
  world, fraction = neap.world { seed = os.time(), params = { fireflies = fireflies } }, 0
  world:use(meadow):start()
  if record then world:record(record) end
end

function love.load(arguments)
  fireflies = tonumber(arguments[1]) or 40000
  for i, word in ipairs(arguments) do
    if word == "--record" then record = arguments[i + 1] end
  end
  draw_swarm, small, large = swarm(fireflies), graphics.newFont(16), graphics.newFont(40)
  local width, height = graphics.getDimensions()
  sky = graphics.newMesh {
    { 0, 0, 0, 0, 0.02, 0.02, 0.09 },
    { width, 0, 0, 0, 0.05, 0.03, 0.13 },
    { width, height, 0, 0, 0.02, 0.11, 0.13 },
    { 0, height, 0, 0, 0.01, 0.08, 0.1 },
  }
  local fan = { { 0, 0, 0, 0, 1, 1, 1, 1 } }
  for i = 0, 32 do
    fan[i + 2] = { math.cos(i * math.pi / 16), math.sin(i * math.pi / 16), 0, 0, 1, 1, 1, 0 }
  end
  halo = graphics.newMesh(fan)
  restart()
end

function love.update(seconds)
  local x, y = love.mouse.getPosition()
  world.res.Lantern = { x = x, y = y, lit = love.mouse.isDown(1) or love.keyboard.isDown "space" }
  fraction = select(2, world:advance(seconds))
end

function love.keypressed(key)
  if key == "r" then restart() end
  if key == "escape" then love.event.quit() end
end

function love.quit()
  local game = world.res.Game
  print(("tick %d: %d of %d in the jar"):format(world.tick, game.score, game.goal))
  if record then print("recorded, with the hash " .. world:hash()) end
  world:close()
end

local function draw_bat(e)
  local from, to = e.Previous, e.Position
  local x, y = from.x + (to.x - from.x) * fraction, from.y + (to.y - from.y) * fraction
  local flap = 9 * math.sin(14 * love.timer.getTime() + e.id)
  graphics.setColor(0.72, 0.42, 0.95)
  for side = -1, 1, 2 do
    graphics.polygon("fill", x, y - 2, x + 11 * side, y - 7 - flap, x + 25 * side, y - flap, x, y + 6)
    graphics.polygon("fill", x, y - 4, x + 4 * side, y - 12, x + 5 * side, y, x, y + 10)
  end
end

local function draw_jar(jar, full)
  graphics.setColor(1, 0.8, 0.3, 0.1 + 0.4 * full)
  graphics.draw(halo, jar.x, jar.y, 0, 90)
  graphics.setColor(1, 0.85, 0.35)
  graphics.rectangle("fill", jar.x - 19, jar.y + 25 - 50 * full, 38, 50 * full)
  graphics.setColor(0.7, 0.9, 1)
  graphics.rectangle("line", jar.x - 22, jar.y - 28, 44, 56, 6)
  graphics.rectangle("fill", jar.x - 17, jar.y - 36, 34, 7, 2)
end

function love.draw()
  local game, lantern, width = world.res.Game, world.res.Lantern, graphics.getWidth()
  graphics.setLineWidth(2)
  graphics.setColor(1, 1, 1)
  graphics.draw(sky)
  graphics.setColor(1, 0.55, 0.2, lantern.lit and 0.3 or 0.05)
  graphics.draw(halo, lantern.x, lantern.y, 0, 130)
  draw_swarm(world, fraction)
  draw_jar(world.res.Jar, math.min(game.score / game.goal, 1))
  world:each({ read = { "Previous", "Position" }, with = { "Bat" } }, draw_bat)
  graphics.setColor(1, 0.95, 0.8)
  graphics.circle(lantern.lit and "fill" or "line", lantern.x, lantern.y, 7)

  graphics.setColor(0, 0, 0.04, 0.75)
  graphics.rectangle("fill", 0, 0, width, 38)
  graphics.setColor(1, 0.95, 0.8)
  graphics.print(("%d / %d in the jar"):format(game.score, game.goal), small, 14, 10)
  graphics.printf("Hold the mouse button, and lead the fireflies to the jar", small, 0, 10, width, "center")
  graphics.printf(("dawn in %d s"):format(math.ceil(game.left)), small, 0, 10, width - 14, "right")
  if game.state == "playing" then return end
  local verdict = game.state == "won" and "The jar is full!" or "Dawn has come."
  graphics.printf(verdict .. "\nPress R to play again", large, 0, 230, width, "center")
end
