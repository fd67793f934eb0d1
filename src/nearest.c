/* ---- The best k that pass a probe ----
 *
 * Tiles are visited nearest first, and once there are k hits the worst becomes the probe's limit. The search
 * first bets on a radius that the local spacing suggests: if k hits lie within it, they are the best. */

typedef struct spatiali_search {
    const spatial_grid *grid;
    const spatiali_wishes *wishes;
    spatiali_probe probe;
    spatiali_heap heap; /* its capacity is k, but it is used only when the pool cannot rank so many */
    spatiali_pool pool;
} spatiali_search;

SPATIALI_INLINE void spatiali_clear_matches(spatial_match *matches, size_t count) {
    const float infinity = spatiali_float_of(SPATIALI_INFINITY_BITS);
    const spatial_match empty = {SPATIAL_NONE, infinity, infinity};
    for (size_t i = 0; i < count; i++)
        matches[i] = empty;
}

/* Keeps the best k, and returns how many there are. */
static uint32_t spatiali_settle(spatiali_search *search) {
    spatiali_pool *const pool = &search->pool;
    spatiali_heap *const heap = &search->heap;
    const uint32_t k = heap->capacity;
    if (k <= SPATIALI_POOL_K) {
        SPATIALI_RUN(search->grid->backend, keep_best, pool, k);
        if (pool->count == k && !search->wishes->score) search->probe.limit = pool->key[k - 1];
        return pool->count;
    }
    for (uint32_t i = 0; i < pool->count; i++)
        spatiali_offer(heap, pool->id[i], pool->key[i]);
    pool->count = 0;
    if (heap->count == k && !search->wishes->score) search->probe.limit = heap->matches[0].distance;
    return heap->count;
}

/* The radius, in spacings, that holds `hits` entities. */
SPATIALI_INLINE float spatiali_radius_holding(float hits, uint32_t dimensions) {
    static const float inverse_ball[4] = {0, 0.5f, 0.3183f, 0.2387f};
    return spatiali_root(hits * inverse_ball[dimensions], dimensions);
}

/* By chance a radius holds fewer than expected; one that expects this many rarely holds fewer than k. */
SPATIALI_INLINE float spatiali_hits_for(uint32_t k) { return (float)k + 2 * sqrtf((float)k) + 1.5f; }

/* About how much of its surroundings a probe sees. */
static float spatiali_share_seen(const spatiali_probe *probe) {
    const float *const h = probe->heading;
    const float length2 = h[0] * h[0] + h[1] * h[1] + h[2] * h[2];
    if (length2 <= 0) return 1;
    const float cosine = sqrtf(fabsf(probe->edge) / length2);
    return spatiali_maxf(probe->edge > 0 ? 1 - cosine : 1 + cosine, 0.05f) / 2;
}

/* A radius that should hold `hits`, for a probe whose nearest tile has this least key. */
SPATIALI_INLINE float spatiali_guess_radius(const spatiali_probe *probe, const spatiali_tile *tile, float key,
                                            float hits) {
    if (probe->tests & SPATIALI_CONE) hits /= spatiali_share_seen(probe);
    const float radius = tile->spacing * spatiali_radius_holding(hits, tile->dimensions);
    const float body_radius = probe->tests & SPATIALI_SURFACE ? probe->body_radius : 0;
    const float gap = probe->tests & SPATIALI_SURFACE ? spatiali_maxf(key + body_radius, 0) : sqrtf(key);
    return spatiali_minf(gap + radius + spatiali_minf(gap, radius), SPATIALI_MAX_RADIUS) - body_radius;
}

SPATIALI_INLINE float spatiali_trial_limit(float radius, uint32_t tests) {
    return tests & SPATIALI_SURFACE ? radius : radius * radius;
}

SPATIALI_INLINE uint32_t spatiali_blocks_near(spatiali_block *blocks, const spatiali_tile *tile,
                                              const spatiali_probe *probe, float key) {
    if (probe->tests & SPATIALI_SEGMENT) return (uint32_t)(spatiali_add_segment(blocks, tile, probe) - blocks);
    const bool is_far = key > probe->limit / 2 && !(probe->tests & SPATIALI_WRAP);
    const spatiali_extent span = is_far ? spatiali_cap_span_of(probe, tile) : spatiali_span_of(probe, tile);
    return (uint32_t)(spatiali_add_span(blocks, tile, &span) - blocks);
}

/* One search, betting on a radius for `hits` unless that is 0. Returns the count, or SPATIAL_NONE for a lost bet. */
SPATIALI_INLINE uint32_t spatiali_try(spatiali_search *search, float hits) {
    const spatial_grid *const grid = search->grid;
    spatiali_probe *const probe = &search->probe;
    const uint32_t k = search->heap.capacity;
    search->pool.count = search->heap.count = 0;

    spatiali_descent descent;
    spatiali_begin_descent(&descent, &grid->tree, grid->backend, probe);
    float key = 0;
    const spatiali_tile *tile = spatiali_next_nearest(&descent, &grid->tree, grid->backend, probe, &key);
    bool betting = false;
    if (tile && hits > 0) {
        const float trial = spatiali_trial_limit(spatiali_guess_radius(probe, tile, key, hits), probe->tests);
        betting = trial < probe->limit;
        probe->limit = spatiali_minf(trial, probe->limit);
    }
    /* With a good limit, ranking once at the end is quickest; without one, finding it comes first. */
    const uint32_t too_many = spatiali_minu(k, SPATIALI_POOL_K) + (hits > 0 ? SPATIALI_POOL_K : 0);
    for (uint32_t ranked = 0; tile; tile = spatiali_next_nearest(&descent, &grid->tree, grid->backend, probe, &key)) {
        spatiali_block blocks[SPATIALI_TILE_BLOCKS];
        const uint32_t block_count = spatiali_blocks_near(blocks, tile, probe, key);
        for (uint32_t done = 0; done < block_count;) {
            done += spatiali_fill_pool(grid, probe, search->wishes, blocks + done, block_count - done, &search->pool);
            if (search->pool.count < too_many || search->pool.count == ranked) continue;
            spatiali_settle(search);
            ranked = search->pool.count;
        }
    }
    const uint32_t count = spatiali_settle(search);
    return betting && count < k ? SPATIAL_NONE : count;
}

/* Fills all k > 0 slots, and returns how many are not empty. */
static uint32_t spatiali_nearest(const spatial_grid *grid, const spatiali_probe *probe, const spatiali_wishes *wishes,
                                 uint32_t k, spatial_match *matches) {
    spatiali_search search;
    const spatiali_heap heap = {NULL, matches, 0, k};
    search.grid = grid;
    search.wishes = wishes;
    search.probe = *probe;
    search.heap = heap;

    const bool may_bet = !wishes->score && !(probe->tests & SPATIALI_SEGMENT) && k < grid->census.count;
    float hits = may_bet ? spatiali_hits_for(k) : 0;
    uint32_t count;
    for (uint32_t lost = 0; (count = spatiali_try(&search, hits)) == SPATIAL_NONE; lost++) {
        search.probe.limit = probe->limit;
        hits = lost < 2 ? hits * 8 : 0;
    }

    if (k > SPATIALI_POOL_K) spatiali_sort_heap(search.heap);
    for (uint32_t i = 0; i < count; i++) {
        const spatial_id id = k > SPATIALI_POOL_K ? matches[i].id : search.pool.id[i];
        const float key = k > SPATIALI_POOL_K ? matches[i].distance : search.pool.key[i];
        matches[i] = wishes->score ? spatiali_match_of(grid, probe, id) : spatiali_match_from_key(grid, probe, id, key);
    }
    spatiali_clear_matches(matches + count, k - count);
    return count;
}

/* Answers a checked probe, or empties the slots after a refusal. */
SPATIALI_INLINE spatial_status spatiali_answer_nearest(const spatial_grid *grid, spatial_status status,
                                                       const spatiali_probe *probe, const spatiali_wishes *wishes,
                                                       uint32_t k, spatial_match *matches, uint32_t *count) {
    if (count) *count = 0;
    if (k == 0) return status;
    if (!matches) return SPATIAL_ERROR_ARGUMENT;
    if (status < 0) {
        spatiali_clear_matches(matches, k);
        return status;
    }
    const uint32_t found = spatiali_nearest(grid, probe, wishes, k, matches);
    if (count) *count = found;
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_nearest(const spatial_grid *grid, const spatial_query *query, uint32_t k,
                                           spatial_match *matches, uint32_t *count) {
    spatiali_probe probe;
    spatiali_wishes wishes = {NULL, NULL, 0, false};
    const spatial_status status = spatiali_make_single_probe(grid, query, &probe);
    if (status == SPATIAL_OK) wishes = spatiali_wishes_of(query);
    return spatiali_answer_nearest(grid, status, &probe, &wishes, k, matches, count);
}
