std = "luajit"
max_line_length = 120
exclude_files = { "build*/**" }
self = false
files["samples/love"] = { globals = { "love" } }
files["samples/lockstep/main.lua"] = { globals = { "love" } }
files["spec/fixtures/player.lua"] = { globals = { "love" } }
files["spec"] = { std = "+busted" }
-- On Windows these don't take UTF-8; neap.base.disk has them.
files["lua/neap"] = { not_globals = { "io.open", "os.remove", "os.rename" } }
