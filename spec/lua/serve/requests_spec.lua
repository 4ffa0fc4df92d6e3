local served = require "spec.support.served"
local support = require "spec.support"

describe("the server of neap serve #native", function()
  local client
  before_each(function() client = served.script(served.HERD) end)
  after_each(served.cleanup)

  it("refuses a request without its token, and makes a new one for each run", function()
    assert.equal(200, (client:request("GET", "api/state")))
    assert.equal(34, #client.root)
    assert.not_equal(client.root, served.script(served.HERD).root)
    for _, path in ipairs { "/", "/api/state", client.root:sub(1, -3) .. "/api/state", "/" .. ("0"):rep(32) .. "/" } do
      assert.equal(403, (client:request("GET", path)))
    end
  end)

  it("sends a browser to the page if the URL lacks only its last slash", function()
    local status, _, head = client:request("GET", client.root:sub(1, -2))
    assert.same({ 307, client.root }, { status, head:match "Location: (%S+)" })
    assert.equal(403, (client:request("GET", client.root:sub(1, -2) .. "0")))
    assert.equal(403, (client:request("GET", client.root:sub(1, -3))))
  end)

  it("listens on loopback only", function()
    local port = ("%04X"):format(client.port)
    assert.equal("0100007F", support.read("/proc/net/tcp"):match("(%x+):" .. port .. " %x+:0000 0A"))
  end)

  it("refuses another Host or Origin, and changes nothing", function()
    local function status(headers) return (client:request("POST", "api/step", "{}", headers)) end
    assert.equal(403, status { Host = "example.test:" .. client.port })
    assert.equal(403, status { Host = false })
    assert.equal(403, status { Origin = "http://example.test" })
    assert.equal(403, status { Origin = "null" })
    assert.equal(0, client:get("state").tick)
    assert.equal(200, status { Host = "localhost:" .. client.port, Origin = "http://localhost:" .. client.port })
  end)

  it("refuses requests that are too large or malformed, and goes on", function()
    assert.equal(413, (client:request("POST", "api/step", nil, { ["Content-Length"] = 65537 })))
    assert.equal(411, (client:request("POST", "api/step", nil, { ["Transfer-Encoding"] = "chunked" })))
    assert.not_equal(200, (client:request("GET", "api/state?" .. ("a"):rep(40000))))
    for _, body in ipairs { "{", "[1]", "7", ("["):rep(5000), '{"ticks":"x"}', '{"ticks":null}', '{"ticks":-1}' } do
      assert.equal(400, (client:request("POST", "api/step", body)), body)
    end
    assert.equal(405, (client:request("GET", "api/step")))
    assert.equal(404, (client:request("GET", "api/nothing")))
    support.fails(function() client:frame { width = 5000, height = 10 } end, "400", "width")
    support.fails(function() client:frame { width = 9, height = 9, x = "nan", y = 0, scale = 1 } end, "400", "x must")
    assert.equal(0, client:get("state").tick)
  end)

  it("serves only the files of the page", function()
    for _, path in ipairs { "../routes.lua", "../page/index.html", "%2e%2e/page/index.html", "/x.html" } do
      assert.equal(404, (client:request("GET", client.root .. path)), path)
    end
    support.contains(select(3, client:request("GET", "api/state")), "Content-Security-Policy", "nosniff")
  end)

  it("shows no lines of a file that a typed value names, through the script's error", function()
    local other = support.folder() .. "/other.lua"
    support.write(other, "return 'private'")
    client = served.script [[return function(world)
      local map = world:param("map", "plain")
      if map ~= "plain" then error("unknown map: " .. map, 0) end
    end]]
    support.fails(function() client:post("param", { name = "map", value = other .. ":1:" }) end, "unknown map")
    local problem = client:get("state").problem
    assert.same({ 1 }, { problem.line, problem.excerpt })
  end)

  it("evaluates nothing that a request holds", function()
    local function set(field, value) client:post("set", { id = 1, component = "Cow", field = field, value = value }) end
    support.fails(function() set("fed", "1 + 1") end, "400", "takes a number")
    support.fails(function() client:get("entities", { filter = "Cow where os.exit(3)" }) end, "400")
    set("name", '"..os.exit(3).."<b>')
    assert.equal('"..os.exit(3).."<b>', client:fields(1)["Cow.name"])
  end)

  it("goes on ticking for a client that sends half a request, reads nothing, or leaves", function()
    local stalled = { client:send("POST", "api/step", "{", { ["Content-Length"] = 100 }) }
    for i = 2, 5 do
      stalled[i] = client:send("GET", "api/frame?width=2000&height=2000")
    end
    client:send("GET", "api/frame?width=2000&height=2000"):close()
    assert.equal(500, client:step(500).tick)
    assert.equal(served.hash_of(client.path, 500), client:hash())
    assert.equal("", client:stop())
    for _, connection in ipairs(stalled) do
      connection:close()
    end
  end)

  it("says when its port is taken", function()
    local _, problems = support.exits(1, "serve", client.path, "--port", client.port)
    support.contains(problems, "can't listen on port " .. client.port, "in use")
  end)
end)
