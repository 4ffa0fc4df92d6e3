-- Running lua-language-server on a folder, as a check and as an editor does.
local cjson = require "cjson"
local support = require "spec.support"

local server = {}

local PATH = "PATH=" .. support.root .. "/build-tools/libexec/lua-language-server/bin:" .. os.getenv "PATH"

function server.is_installed() return support.execute { "env", PATH, "lua-language-server", "--version" } == 0 end

local function command(...)
  local scratch = support.folder()
  return { "env", PATH, "timeout", "120", "lua-language-server", "--logpath", scratch, "--metapath", scratch, ... }
end

---The warnings, sorted, each as "file:line: message".
function server.check(folder)
  local _, out = support.execute(command("--check", folder, "--checklevel", "Warning"))
  assert(out:find "Diagnosis complete", out)
  -- The server now and then prints a file's warnings twice.
  local warnings, seen = {}, {}
  for whole, place, message in out:gsub("\27%[%d*m", ""):gmatch "(([^/%s]+:%d+):%d+ %[%a+%] ([^\n]*))" do
    local short = message:match "^Undefined field `.-`%." or message:match "^(.-) `" or message
    if not seen[whole] then
      warnings[#warnings + 1], seen[whole] = place .. ": " .. short, true
    end
  end
  table.sort(warnings)
  return warnings
end

local Editor = {}

function Editor:send(message)
  message.jsonrpc = "2.0"
  local body = cjson.encode(message)
  self.input:write(("Content-Length: %d\r\n\r\n%s"):format(#body, body))
  self.input:flush()
end

---Until the reply comes, it says yes to what the server asks, which is whether to trust the plugin.
function Editor:request(method, params)
  self.id = self.id + 1
  self:send { id = self.id, method = method, params = params }
  while true do
    local length = assert(self.output:read "*l", "the server has gone"):match "^Content%-Length: (%d+)"
    local message = length and self.output:read "*l" and cjson.decode(self.output:read(tonumber(length))) or {}
    if message.id == self.id and not message.method then return message.result end
    if message.id then self:send { id = message.id, result = (message.params.actions or {})[1] or cjson.null } end
  end
end

---The labels offered at the "|" in `text`, which is taken for the file's content.
function Editor:complete(file, text)
  local before, after = text:match "^(.-)|(.*)$"
  local uri = self.root .. "/" .. file
  local document = { uri = uri, languageId = "lua", version = self.id, text = before .. after }
  self:send { method = "textDocument/didOpen", params = { textDocument = document } }
  -- Unlike completion, this waits for the folder to be loaded.
  self:request("textDocument/documentSymbol", { textDocument = { uri = uri } })
  local position = { line = select(2, before:gsub("\n", "")), character = #before:match "[^\n]*$" }
  local result = self:request("textDocument/completion", { textDocument = { uri = uri }, position = position })
  local labels = {}
  for _, item in ipairs(result ~= cjson.null and result.items or {}) do
    -- Kind 1 is any word of the file.
    if item.kind ~= 1 then labels[#labels + 1] = item.label:match "^[^(]*" end
  end
  table.sort(labels)
  self:send { method = "textDocument/didClose", params = { textDocument = { uri = uri } } }
  return labels
end

---Gives `body` an editor that has the folder open, over stdio.
function server.with_editor(folder, body)
  local editor = setmetatable({ id = 0, root = "file://" .. folder }, { __index = Editor })
  editor.input, editor.output = support.converse(command "--stdio")
  editor:request("initialize", { rootUri = editor.root, capabilities = {} })
  editor:send { method = "initialized", params = {} }
  local ok, problem = pcall(body, editor)
  editor:send { method = "exit" }
  editor.output:close()
  editor.input:close()
  assert(ok, problem)
end

return server
