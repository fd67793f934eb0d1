-- Usage: luajit lua_layouts.lua LAYOUTS. The structs that examples/lua declares are laid out as in C.
local ffi = require("ffi")
require("spatial_index")

local unchecked = { spatial_allocator = true, spatial_desc = true, spatial_hits = true }
for line in io.lines(arg[1]) do
    local struct, field, offset, size = line:match("^([%w_]+)%.?([%w_]*) (%d+) (%d+)$")
    if pcall(ffi.typeof, struct) then
        unchecked[struct] = nil
        assert(field ~= "" or ffi.sizeof(struct) == tonumber(size), line)
        assert(field == "" or ffi.offsetof(struct, field) == tonumber(offset), line)
    end
end
assert(next(unchecked) == nil)
