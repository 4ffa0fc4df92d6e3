-- The main program of a child that children.call starts where there is no fork: `neap lua child.lua REQUEST`.
local buffer = require "string.buffer"
local children = require "neap.cli.children"
local disk = require "neap.base.disk"
local files = require "neap.base.files"

local path = ...
local request = buffer.decode((assert(files.read(path)))) --[[@as neap.ChildCall]]
disk.remove(path)
children.perform(request)
