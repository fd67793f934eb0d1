-- bindings/lua/spatial_index.lua, with LuaJIT's FFI in place of its C module. Nothing is compiled against Lua: it
-- needs only the shared library, on the system's search path or named by the variable SPATIAL_LIBRARY.

local TRUNCATED, ERROR_POSITION = 1, -2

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

const char *spatial_status_text(int32_t status);
int32_t spatial_create(const spatial_desc *desc, spatial_grid **grid);
void spatial_destroy(spatial_grid *grid);
void spatial_reset(spatial_grid *grid);
uint32_t spatial_count(const spatial_grid *grid);
int32_t spatial_update(spatial_grid *grid, uint32_t id, float x, float y, float z);
int32_t spatial_remove(spatial_grid *grid, uint32_t id);
int32_t spatial_neighbors(const spatial_grid *grid, float x, float y, float z, float radius, uint32_t exclude,
                          spatial_hits *hits);
int32_t spatial_persistence_key(const double position[3], double step, int64_t key[3]);
]]

---Runs once: the index keeps the result across reloads, and with it the library, which LuaJIT would otherwise unload.
---@return spatial.Core
local function openCore()
    local ffi = require("ffi")
    local C = ffi.load(os.getenv("SPATIAL_LIBRARY") or "spatial")
    ffi.cdef(DECLARATIONS)
    local hits = ffi.new("spatial_hits") --[[@as table]]
    local ids, distances -- held here as well: the pointers in `hits` do not keep them alive
    local core = { reset = C.spatial_reset, count = C.spatial_count }

    ---@param status integer
    local function check(status)
        if status < 0 then error("spatial: " .. ffi.string(C.spatial_status_text(status)), 3) end
    end

    function core.create(cellSize)
        local created = ffi.new("spatial_grid *[1]")
        check(C.spatial_create(ffi.new("spatial_desc", { cell_size = cellSize }), created))
        return ffi.gc(created[0], C.spatial_destroy)
    end

    function core.update(grid, id, x, y, z)
        local status = C.spatial_update(grid, id, x, y, z)
        if status ~= ERROR_POSITION then check(status) end
        return status >= 0
    end

    function core.remove(grid, id) check(C.spatial_remove(grid, id)) end

    function core.neighbors(grid, x, y, z, radius, excludedId, instanceOf)
        local found, farthest = {}, 0
        while C.spatial_neighbors(grid, x, y, z, radius, excludedId, hits) == TRUNCATED do
            local capacity = 2 * hits.total
            ids, distances = ffi.new("uint32_t[?]", capacity), ffi.new("float[?]", capacity)
            hits.ids, hits.distances, hits.capacity = ids, distances, capacity
        end
        for i = 0, hits.count - 1 do
            found[#found + 1], farthest = instanceOf[ids[i]], math.max(farthest, distances[i])
        end
        return found, farthest
    end

    function core.key(x, y, z, step)
        local key = ffi.new("int64_t[3]")
        if C.spatial_persistence_key(ffi.new("double[3]", x, y, z), step, key) < 0 then return false end
        return (("%s,%s,%s"):format(key[0], key[1], key[2]):gsub("LL", ""))
    end

    return core
end

if rawget(_G, "jit") then package.preload.spatial_index_core = openCore end
local folder = debug.getinfo(1, "S").source:match("^@(.*[/\\])") or ""
return dofile(folder .. "../../bindings/lua/spatial_index.lua")
