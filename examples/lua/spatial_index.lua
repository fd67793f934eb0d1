-- A neighbour index for LuaJIT, over instance tables that carry pos = {x, y, z} or pos = {x = x, y = y, z = z}.
-- It needs the shared library: on the system's search path, or named by the variable SPATIAL_LIBRARY.

local ffi = require("ffi")

---@alias Position number[] | {x: number, y: number, z: number?}
---@class Instance
---@field pos Position?

local DEFAULT_CELL_SIZE = 200
local NONE, TRUNCATED, ERROR_MEMORY = 0xFFFFFFFF, 1, -7

local DECLARATIONS = [[
typedef struct spatial_grid spatial_grid;
typedef struct spatial_allocator {
    void *(*allocate)(void *user, size_t bytes, size_t alignment);
    void (*release)(void *user, void *memory, size_t bytes);
    void *user;
} spatial_allocator;
typedef struct spatial_desc {
    float cell_size;
    int32_t backend;
    spatial_allocator allocator;
    uint32_t reserved[29];
    float period[3];
} spatial_desc;
typedef struct spatial_hits {
    uint32_t *ids;
    uint32_t capacity;
    float *distances;
    uint32_t count;
    uint32_t total;
} spatial_hits;
typedef struct spatial_entity {
    float position[3];
    float body_radius;
    uint32_t layers;
} spatial_entity;

const char *spatial_status_text(int32_t status);
int32_t spatial_create(const spatial_desc *desc, spatial_grid **grid);
void spatial_destroy(spatial_grid *grid);
void spatial_reset(spatial_grid *grid);
uint32_t spatial_count(const spatial_grid *grid);
int32_t spatial_update(spatial_grid *grid, uint32_t id, float x, float y, float z);
int32_t spatial_remove(spatial_grid *grid, uint32_t id);
int32_t spatial_get(const spatial_grid *grid, uint32_t id, spatial_entity *entity);
int32_t spatial_neighbors(const spatial_grid *grid, float x, float y, float z, float radius, uint32_t exclude,
                          spatial_hits *hits);
]]

-- Reloading runs this file again. What must outlive that is kept under a name of its own: the index, the C types,
-- which cannot be declared twice, and the library, which LuaJIT unloads once nothing refers to it.
local STATE = "spatial_index.state"
if not package.loaded[STATE] then
    local library = ffi.load(os.getenv("SPATIAL_LIBRARY") or "spatial")
    ffi.cdef(DECLARATIONS)
    package.loaded[STATE] = { library = library, idOf = {}, instanceOf = {}, freeIds = {}, lastId = 0 }
end

---@class State
---@field library ffi.namespace*
---@field grid ffi.cdata*
---@field cellSize number
---@field idOf table<Instance, integer>
---@field instanceOf table<integer, Instance> strong references: an instance lives until it is removed
---@field freeIds integer[]
---@field lastId integer
local state = package.loaded[STATE]
local C = state.library

local ids = ffi.new("uint32_t[?]", 64) -- held here as well: the pointer in `hits` does not keep it alive
local hits = ffi.new("spatial_hits", { ids = ids, capacity = 64 })

local M = {}

---@param status integer
local function check(status)
    if status < 0 then error("spatial: " .. ffi.string(C.spatial_status_text(status)), 3) end
end

---@param pos any
---@return number? x, number? y, number? z nothing, unless pos is a position
local function coordinates(pos)
    if type(pos) ~= "table" then return end
    local x, y, z = pos.x or pos[1], pos.y or pos[2], pos.z or pos[3] or 0
    if type(x) == "number" and type(y) == "number" and type(z) == "number" then return x, y, z end
end

---Changes the cell size, which affects speed and never the answers. 0 lets it follow the data.
---@param cellSize number
function M.setCellSize(cellSize)
    local created, entity = ffi.new("spatial_grid *[1]"), ffi.new("spatial_entity")
    check(C.spatial_create(ffi.new("spatial_desc", { cell_size = cellSize }), created))
    local grid = ffi.gc(created[0], C.spatial_destroy)
    for id in pairs(state.instanceOf) do
        check(C.spatial_get(state.grid, id, entity))
        check(C.spatial_update(grid, id, entity.position[0], entity.position[1], entity.position[2]))
    end
    state.grid, state.cellSize = grid, cellSize
end

---@return number
function M.cellSize() return state.cellSize end

---@return integer
function M.count() return C.spatial_count(state.grid) end

---Moves an instance to its `pos`, or adds it. Without a usable position nothing changes.
---@param instance Instance
---@return boolean indexed
function M.indexUpdate(instance)
    local x, y, z = coordinates(type(instance) == "table" and instance.pos)
    if not x then return false end
    local known = state.idOf[instance]
    local id = known or state.freeIds[#state.freeIds] or state.lastId + 1
    local status = C.spatial_update(state.grid, id, x, y, z)
    if status == ERROR_MEMORY then check(status) end
    if status < 0 then return false end
    if not known then
        if not table.remove(state.freeIds) then state.lastId = id end
        state.idOf[instance], state.instanceOf[id] = id, instance
    end
    return true
end

---Adding an instance twice only moves it.
M.indexAdd = M.indexUpdate

---@param instance Instance
---@return boolean removed
function M.indexRemove(instance)
    local id = state.idOf[instance]
    if not id then return false end
    check(C.spatial_remove(state.grid, id))
    state.idOf[instance], state.instanceOf[id] = nil, nil
    table.insert(state.freeIds, id)
    return true
end

---Empties the index in place, for every copy of the module that has been loaded.
function M.indexReset()
    C.spatial_reset(state.grid)
    state.idOf, state.instanceOf, state.freeIds, state.lastId = {}, {}, {}, 0
end

---Adds and moves. It never removes: an instance that is not listed stays.
---@param instances table<any, Instance>?
function M.reindexAll(instances)
    for _, instance in pairs(instances or {}) do
        M.indexUpdate(instance)
    end
end

---Always a new list, in no set order; an empty one without a position or a positive radius.
---@param pos Position?
---@param radius number?
---@param exclude Instance?
---@return Instance[]
function M.neighbors(pos, radius, exclude)
    local found = {}
    local x, y, z = coordinates(pos)
    if not x or type(radius) ~= "number" then return found end
    -- The library refuses NaN and a radius of 0 or less, and then counts no hits.
    while C.spatial_neighbors(state.grid, x, y, z, radius, state.idOf[exclude] or NONE, hits) == TRUNCATED do
        ids = ffi.new("uint32_t[?]", 2 * hits.total)
        hits.ids, hits.capacity = ids, 2 * hits.total
    end
    for i = 1, hits.count do
        found[i] = state.instanceOf[ids[i - 1]]
    end
    return found
end

---Gives a class, or one instance, the method `self:neighbors(radius)`. Each call first reindexes all of
---`instances`, so it sees every move; with many askers, reindex once and call `neighbors` instead.
---@generic T: table
---@param class T
---@param instances table<any, Instance> | fun(): table<any, Instance>
---@return T
function M.attach(class, instances)
    function class:neighbors(radius)
        M.reindexAll(type(instances) == "function" and (instances() or {}) or instances)
        M.indexUpdate(self)
        return M.neighbors(self.pos, radius, self)
    end
    return class
end

if not state.grid then M.setCellSize(DEFAULT_CELL_SIZE) end
return M
