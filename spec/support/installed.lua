-- What the specs of installing share: a user's folder, the manual's commands, and a test of an installed Neap.
local assert = require "luassert"
local lfs = require "lfs"
local support = require "spec.support"

local installed = { BUILD = support.program:match "^(.*)/" }

---An empty folder with a space and accents in its path.
function installed.folder() return support.folder "José Müller" end

---Runs shell commands in a folder, which is also the home, with nothing that leads to the checkout. Returns stdout.
function installed.shell(folder, commands, variables)
  local words = { "env", "-C", folder, "-u", "LUA_PATH", "-u", "LUA_CPATH", "-u", "NEAP_PATH", "-u", "XDG_CACHE_HOME" }
  words[#words + 1], words[#words + 2] = "HOME=" .. folder, "CMAKE_GENERATOR=Ninja"
  for name, value in pairs(variables or {}) do
    words[#words + 1] = name .. "=" .. value
  end
  for _, word in ipairs { "bash", "-eo", "pipefail", "-c", commands } do
    words[#words + 1] = word
  end
  local code, out, problems = support.execute(words)
  assert.equal(0, code, ("%s\n%s%s"):format(commands, out, problems))
  return out
end

---The first block in a language under a heading of a page, without the lines that call ./dev.
function installed.block(page, heading, language)
  local text = support.read(page) .. "\n## "
  local section = assert(text:match("\n## " .. heading:gsub("%p", "%%%0") .. "\n(.-)\n## "), heading)
  return (assert(section:match("```" .. language .. "\n(.-)```"), heading):gsub("%./dev [^\n]*\n", ""))
end

---Installs the build into a new prefix.
function installed.prefix()
  local prefix = installed.folder()
  installed.shell(prefix, 'cmake --install "$BUILD" --prefix .', { BUILD = installed.BUILD })
  return prefix
end

---Asserts what spec/fixtures/hosted.lua printed.
function installed.check_hosted(output) assert.matches("lua 30\nparallel 30\ncompiled 30\nkernel 30\n", output) end

local function try_page(program, samples)
  local served = require "spec.support.served"
  local client, replies = served.launch_program(program, "serve", samples .. "/wolves.lua", "--paused"), {}
  for _, name in ipairs { "", "main.js", "style/base.css", "dygraph.min.js" } do
    replies[#replies + 1] = select(2, pcall(client.request, client, "GET", name))
  end
  client:stop()
  assert.same({ 200, 200, 200, 200 }, replies)
end

---Asserts that a program runs a sample and each kind of body, serves its page and makes a pack, out of the checkout.
function installed.try_program(program, samples)
  local folder = installed.folder()
  support.write(folder .. "/hosted.lua", support.read "spec/fixtures/hosted.lua")
  local variables = { NEAP = program, SAMPLES = samples }
  local function neap(words) return installed.shell(folder, '"$NEAP" ' .. words, variables) end
  assert.equal("-0.169075164\n-0.169087605\n", neap 'run "$SAMPLES/nbody.lua" --ticks 1000')
  installed.check_hosted(neap "lua hosted.lua")
  assert.matches("integrate", neap "pack info motion")
  try_page(program, samples)
  neap "pack new air"
  neap "pack build air"
  assert.matches("1 success.*ok   air%.drag", neap "pack test air")
end

---Asserts that there are the licences of what every package has in it, in some folder below this one.
function installed.check_licences(folder)
  local terms = installed.shell(folder, "find . -path '*/neap_home/licences/*' -type f -exec cat {} +")
  support.contains(terms, support.read "LICENSE", "SIL OPEN FONT LICENSE", "Yann Collet")
end

---Asserts that a folder has every page of the manual, and each picture and file that those link to.
function installed.check_manual(folder)
  local pages, missing, pictures = { "README.md", "CHANGELOG.md" }, {}, 0
  for name in lfs.dir "docs" do
    if name:find "%.md$" then pages[#pages + 1] = "docs/" .. name end
  end
  for _, page in ipairs(pages) do
    local prose = support.read(folder .. "/" .. page):gsub("\n```.-\n```", ""):gsub("`[^`]*`", "")
    for link in prose:gsub('<img src="([^"]*)"', "](%1)"):gmatch "%]%(([^)#]+)" do
      local is_there = link:find "^%a+://" or lfs.attributes(folder .. "/" .. page:gsub("[^/]*$", "") .. link)
      if not is_there then missing[#missing + 1] = page .. " links to " .. link end
      if link:find "%.png$" then pictures = pictures + 1 end
    end
  end
  assert.same({}, missing)
  assert.is_true(pictures > 0)
end

---Asserts that stock luajit runs every kind of body, with the paths that the manual gives for a prefix.
function installed.try_luajit(prefix)
  local folder = installed.folder()
  support.write(folder .. "/hosted.lua", support.read "spec/fixtures/hosted.lua")
  local commands = installed.block("docs/installing.md", "From LuaJIT", "sh") .. "luajit hosted.lua"
  installed.check_hosted(installed.shell(folder, commands, { PREFIX = prefix }))
end

return installed
