-- A lockstep session over LuaSocket's UDP, which LÖVE includes. Its socket is on loopback unless it is told otherwise.
local lockstep = require "neap.lockstep"
local socket = require "socket"

local MOST_PER_FRAME = 1000

---@param world neap.World
---@param where { is_host: boolean, address: string?, port: integer, through: function? } `through` wraps sending
---@param options neap.LockstepOptions
---@return neap.LockstepSession session
---@return fun() receive to call before each update
---@return integer port
return function(world, where, options)
  local udp, address = assert(socket.udp()), where.address or "127.0.0.1"
  udp:settimeout(0)
  if where.is_host then
    assert(udp:setsockname(address, where.port))
  else
    if address == "127.0.0.1" then assert(udp:setsockname(address, 0)) end
    assert(udp:setpeername(address, where.port))
  end

  local function send(bytes, to)
    if not to then return udp:send(bytes) end
    local ip, port = to:match "^(.*):(%d+)$"
    udp:sendto(bytes, ip, tonumber(port))
  end
  options.send = where.through and where.through(send) or send
  local session = where.is_host and lockstep.host(world, options) or lockstep.join(world, options)

  local function receive()
    for _ = 1, MOST_PER_FRAME do
      local bytes, ip, port = (where.is_host and udp.receivefrom or udp.receive)(udp)
      if not bytes then return end
      session:receive(bytes, port and ip .. ":" .. port)
    end
  end
  return session, receive, tonumber((select(2, udp:getsockname())))
end
