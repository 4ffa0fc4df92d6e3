std = "luajit"
max_line_length = 120
exclude_files = { "build*/**" }
self = false
files["spec"] = { std = "+busted" }
