-- Coins, for two to four players in LÖVE 11. Run with the arrow keys. coins.lua has the rules.
--
--   love samples/lockstep host [ADDRESS]
--   love samples/lockstep join [ADDRESS]
local connect = require "udp"
local neap = require "neap"

local COLORS = { { 1, 0.4, 0.4 }, { 0.4, 0.7, 1 }, { 0.5, 1, 0.5 }, { 1, 0.6, 1 } }
local graphics, world, session, receive, verdict = love.graphics, nil, nil, nil, nil
local glow = 0

local function held(key) return love.keyboard.isDown(key) and 1 or 0 end

function love.load(arguments)
  love.window.setMode(800, 500)
  world = neap.world():use(require "coins")
  session, receive = connect(world, { is_host = arguments[1] ~= "join", address = arguments[2], port = 47017 }, {
    max_players = #COLORS,
    input = function() return { x = held "right" - held "left", y = held "down" - held "up" } end,
    -- A predicted coin may turn out to be another's, so the effect waits until its tick is confirmed.
    on_tick = function() return world:events "Clink" end,
    on_confirm = function(_, clinks)
      for _, clink in ipairs(clinks) do
        if clink.player == session.player then glow = 1 end
      end
    end,
    on_close = function(reason) verdict = reason end,
  })
end

function love.update(seconds)
  receive()
  local _, _, stopped = session:update(seconds)
  verdict, glow = verdict or stopped and "The round is over." or nil, math.max(glow - 4 * seconds, 0)
end

function love.draw()
  graphics.clear(0.05 + 0.1 * glow, 0.06 + 0.1 * glow, 0.1)
  graphics.setColor(1, 0.85, 0.3)
  world:each(
    { read = { "Position" }, with = { "Coin" } },
    function(e) graphics.circle("fill", e.Position.x, e.Position.y, 5) end
  )
  world:each({ read = { "Position", "Runner" } }, function(e)
    graphics.setColor(COLORS[e.Runner.player])
    graphics.circle(e.Runner.player == session.player and "fill" or "line", e.Position.x, e.Position.y, 14)
    graphics.print(e.Runner.score, 60 * e.Runner.player - 50, 10)
  end)
  graphics.setColor(1, 1, 1)
  graphics.print(verdict or session.status, 10, 475)
end

function love.quit()
  session:close()
  world:close()
end
