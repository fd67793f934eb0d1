-- Usage: luajit spatial_index_test.lua LAYOUTS
local ffi = require("ffi")
local index = require("spatial_index")

local ORIGIN = { 0, 0, 0 }
local failures = 0

---@param name string
---@param body fun()
local function test(name, body)
    index.indexReset()
    local passed, problem = xpcall(body, debug.traceback)
    print(passed and "ok     " .. name or "FAILED " .. name .. "\n" .. problem)
    failures = failures + (passed and 0 or 1)
end

---@param name string | integer
---@param x number
---@return Instance
local function at(name, x) return { name = name, pos = { x, 0, 0 } } end

---@param instances Instance[]
---@return string
local function names(instances)
    local list = {}
    for i, instance in ipairs(instances) do
        list[i] = instance.name
    end
    table.sort(list)
    return table.concat(list, " ")
end

---@param instances Instance[]
---@param expected string
local function expect(instances, expected)
    if names(instances) ~= expected then error(("got '%s', not '%s'"):format(names(instances), expected), 2) end
end

test("the structs are laid out as in C", function()
    local unchecked = { spatial_allocator = true, spatial_desc = true, spatial_hits = true, spatial_entity = true }
    for line in io.lines(arg[1]) do
        local struct, field, offset, size = line:match("^([%w_]+)%.?([%w_]*) (%d+) (%d+)$")
        if pcall(ffi.typeof, struct) then
            unchecked[struct] = nil
            assert(field ~= "" or ffi.sizeof(struct) == tonumber(size), line)
            assert(field == "" or ffi.offsetof(struct, field) == tonumber(offset), line)
        end
    end
    assert(next(unchecked) == nil)
end)

test("instances are added, moved and removed", function()
    local a, b = at("a", 0), { name = "b", pos = { x = 0, y = 210, z = 280 } }
    assert(index.indexAdd(a) and index.indexAdd(b) and index.indexAdd(b))
    expect(index.neighbors(ORIGIN, 350), "a b")
    expect(index.neighbors(ORIGIN, 350, a), "b")
    b.pos.z = 281
    assert(index.indexUpdate(b))
    expect(index.neighbors(ORIGIN, 350), "a")
    assert(index.indexRemove(a) and not index.indexRemove(a) and not index.indexRemove(nil))
    expect(index.neighbors(ORIGIN, math.huge), "b")
end)

test("no position or a bad radius gives an empty list", function()
    local a = index.attach(at("a", 0), { at("b", 0) })
    expect(a:neighbors(1), "b")
    for _, radius in ipairs({ 0, -1, 0 / 0, "5", {}, true }) do
        expect(index.neighbors(ORIGIN, radius), "")
        expect(a:neighbors(radius), "")
    end
    expect(a:neighbors(), "")
    for _, pos in ipairs({ false, {}, { 0 }, { "0", 0, 0 }, { 0 / 0, 0, 0 }, { 1e300, 0, 0 }, 5 }) do
        expect(index.neighbors(pos, math.huge), "")
        assert(not index.indexAdd({ pos = pos }))
    end
    a.pos = nil
    expect(a:neighbors(1), "")
    assert(index.count() == 2)
end)

test("reindexAll adds and moves but never removes", function()
    local a, b, c = at("a", 0), at("b", 900), at("c", 2)
    index.reindexAll({ a, b, c })
    b.pos[1], c.pos = 1, nil
    index.reindexAll({ b = b, c = c, d = at("d", 3) })
    expect(index.neighbors(ORIGIN, 5), "a b c d")
end)

test("self:neighbors reindexes first", function()
    local all = {}
    local Pipe = index.attach({}, function() return all end)
    Pipe.__index = Pipe
    all = { setmetatable(at("a", 0), Pipe), setmetatable(at("b", 900), Pipe) }
    expect(all[1]:neighbors(350), "")
    all[2].pos = { 300, 0, 0 }
    expect(all[1]:neighbors(350), "b")
end)

test("the index holds an instance until it is removed", function()
    local watched = setmetatable({ at("a", 0) }, { __mode = "v" })
    index.indexAdd(watched[1])
    collectgarbage()
    expect(index.neighbors(ORIGIN, 1), "a")
    index.indexRemove(watched[1])
    collectgarbage()
    assert(watched[1] == nil)
end)

test("the index survives a reload, and a reset clears it for old and new holders", function()
    index.indexAdd(at("a", 0))
    package.loaded.spatial_index = nil
    local reloaded = require("spatial_index")
    collectgarbage()
    assert(reloaded ~= index)
    expect(reloaded.neighbors(ORIGIN, 1), "a")
    reloaded.indexReset()
    expect(index.neighbors(ORIGIN, 1), "")
    index.indexAdd(at("b", 0))
    expect(reloaded.neighbors(ORIGIN, 1), "b")
end)

test("cells are 200 by default, and another size keeps the contents", function()
    assert(index.cellSize() == 200)
    index.reindexAll({ at("a", 0), at("b", 400) })
    assert(not pcall(index.setCellSize, -1) and index.cellSize() == 200)
    index.setCellSize(50)
    collectgarbage()
    assert(index.cellSize() == 50)
    expect(index.neighbors({ 399, 0 }, 1), "b")
end)

test("a random history gives the lists of a plain loop, however long", function()
    math.randomseed(1)
    local live = {}
    for step = 1, 5000 do
        local name = math.random(600)
        if live[name] and math.random(3) == 1 then
            index.indexRemove(live[name])
            live[name] = nil
        else
            live[name] = live[name] or { name = name }
            live[name].pos = { math.random(-999, 999), math.random(-999, 999), math.random(-999, 999) }
            index.indexUpdate(live[name])
        end
        if step % 50 == 0 then
            local radius, expected = math.random(1500), {}
            for _, instance in pairs(live) do
                local x, y, z = unpack(instance.pos)
                if x * x + y * y + z * z <= radius * radius then table.insert(expected, instance) end
            end
            collectgarbage()
            expect(index.neighbors(ORIGIN, radius), names(expected))
        end
    end
end)

os.exit(failures == 0 and 0 or 1, true)
