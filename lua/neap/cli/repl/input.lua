-- The prompt's lines: from a terminal, with editing and a history; or from a pipe, with no prompt.
local files = require "neap.base.files"
local format = require "neap.inspect.format"
local platforms = require "neap.base.platforms"
local terminal = require "neap_core.editor"

local input = {}

---@class neap.Input
---@field editor userdata? at a terminal
---@field history string? its file, while that can be written
---@field continuing boolean?
---@field complete fun(typed: string): string?, string?
local Input = {}

local function history_path()
  -- Windows' console keeps its own.
  local folder = not platforms.IS_WINDOWS and files.user_folder("XDG_STATE_HOME", ".local/state")
  return folder and folder .. "/history" or nil
end

local function remember(self, line)
  local path = self.history
  if path then files.make_parent(path) end
  if terminal.remember(self.editor, line, path) or not path then return end
  format.warn(("can't write %s, so this prompt's history won't be kept"):format(path))
  self.history = nil
end

---The next line, without its end: false if Ctrl-C dropped it, and nil when there are no more.
---@param prompt string? nil for a line that continues the last
---@return string|false|nil
function Input:read(prompt)
  files.check("to stdout", io.stdout:flush())
  local line
  if self.editor then
    self.continuing = not prompt
    line = terminal.read(self.editor, prompt or "... ", self.complete)
  else
    line = io.stdin:read "*l"
  end
  if not line then return line end
  line = files.without_bom(line):gsub("\r?\n?$", "", 1)
  if self.editor and line:find "%S" then remember(self, line) end
  return line
end

---@param complete fun(typed: string): string?, string? gives the text to insert, or else choices to show
---@return neap.Input
function input.open(complete)
  local path = history_path()
  return setmetatable({ editor = terminal.open(path), history = path, complete = complete }, { __index = Input })
end

return input
