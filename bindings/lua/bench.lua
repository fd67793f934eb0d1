-- Times a round of queries, in which every structure of a base asks for its neighbours, beside bucket grids in Lua.
local index = require("spatial_index")

local COUNT, RADIUS, PIECES_IN_A_RUN, REPEATS, ROUNDS = 2000, 350, 20, 15, 10
local floor = math.floor

---@alias Query fun(pos: spatial.Position, radius: number, exclude: spatial.Instance): spatial.Instance[]

---Straight runs with a piece every 200 cm, on the three floors of a base 100 m across and 4 km from the origin.
---@return spatial.Instance[]
local function buildBase()
    local structures, seed = {}, 1
    local function random() -- the same sequence on every Lua
        seed = seed * 16807 % 2147483647
        return seed / 2147483647
    end
    while #structures < COUNT do
        local x, y, z = 4e5 + 1e4 * random(), 1e4 * random(), 300 * floor(3 * random())
        local dx = random() < 0.5 and 200 or 0
        for piece = 1, PIECES_IN_A_RUN do
            structures[#structures + 1] = { pos = { x = x + piece * dx, y = y + piece * (200 - dx), z = z } }
        end
    end
    return structures
end

---Buckets in one table, under a number made of their three indices.
---@param structures spatial.Instance[]
---@param size number
---@return Query
local function bucketGrid(structures, size)
    local ROW, LAYER = 4099, 16801801
    local buckets = {}
    for _, structure in ipairs(structures) do
        local pos = structure.pos --[[@as table]]
        local key = floor(pos.x / size) + floor(pos.y / size) * ROW + floor(pos.z / size) * LAYER
        buckets[key] = buckets[key] or {}
        table.insert(buckets[key], structure)
    end
    return function(pos, radius, exclude)
        local found, length, x, y, z, limit = {}, 0, pos.x, pos.y, pos.z, radius * radius
        local x0, x1 = floor((x - radius) / size), floor((x + radius) / size)
        local y0, y1 = floor((y - radius) / size), floor((y + radius) / size)
        for layer = floor((z - radius) / size) * LAYER, floor((z + radius) / size) * LAYER, LAYER do
            for row = layer + y0 * ROW, layer + y1 * ROW, ROW do
                for key = row + x0, row + x1 do
                    local bucket = buckets[key]
                    if bucket then
                        for i = 1, #bucket do
                            local other = bucket[i]
                            local at = other.pos
                            local dx, dy, dz = at.x - x, at.y - y, at.z - z
                            if dx * dx + dy * dy + dz * dz <= limit and other ~= exclude then
                                length = length + 1
                                found[length] = other
                            end
                        end
                    end
                end
            end
        end
        return found
    end
end

local structures = buildBase()
index.reindexAll(structures)

---@type {name: string, query: Query, best: number?, hits: integer?}[]
local rivals = {
    { name = "spatial_index", query = index.neighbors },
    { name = "Lua buckets of BUCKET_CM", query = bucketGrid(structures, index.BUCKET_CM) },
    { name = "Lua buckets of the radius", query = bucketGrid(structures, RADIUS) },
    { name = "Lua buckets of twice the radius", query = bucketGrid(structures, 2 * RADIUS) },
}
for _ = 1, REPEATS do
    for _, rival in ipairs(rivals) do
        collectgarbage()
        if rawget(_G, "jit") then rawget(_G, "jit").flush() end -- or the traces of one rival would hinder the next
        local query, hits, start = rival.query, 0, os.clock()
        for _ = 1, ROUNDS do
            for i = 1, COUNT do
                hits = hits + #query(structures[i].pos, RADIUS, structures[i])
            end
        end
        rival.best, rival.hits = math.min(rival.best or math.huge, os.clock() - start), hits
    end
end

print(("%d structures, %.1f neighbours each within %d"):format(COUNT, rivals[1].hits / ROUNDS / COUNT, RADIUS))
for _, rival in ipairs(rivals) do
    assert(rival.hits == rivals[1].hits, rival.name .. " finds other neighbours")
    local milliseconds, ratio = rival.best * 1e3 / ROUNDS, rival.best / rivals[1].best
    print(("  %-32s %6.2f ms a round %5.1fx"):format(rival.name, milliseconds, ratio))
end
