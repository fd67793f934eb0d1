std = "min" -- what every Lua has
files["examples/lua"] = { std = "luajit" }
