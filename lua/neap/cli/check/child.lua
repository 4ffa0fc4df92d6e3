-- The main program of a child process of `neap check`: `neap lua child.lua REQUEST REPLY`, where those are files. See
-- process.lua.
local buffer = require "string.buffer"
local files = require "neap.base.files"
local keys = require "neap.cli.check.keys"
local C = require("neap.base.native").C

local asked, answered = ...
local request = buffer.decode((assert(files.read(asked)))) --[[@as neap.CheckRequest]]

C.neap_bridge_divert_stdout(true)
-- The rest of Neap is loaded after this, as it keeps the `pairs` and `next` that it finds.
local walks = keys.take_over(request.way.reversed)
local outcome = require "neap.cli.check.execute"(request)
outcome.walks = walks
files.write(answered, buffer.encode(outcome))
