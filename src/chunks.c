/* ---- Chunks: the memory of lists, which jobs on many threads draw from without a lock ----
 *
 * Chunks come in powers of two, and each size has a chain that stays fixed while jobs run: taking a chunk
 * only moves a cursor. A job that finds the chain used up allocates, and the next plan chains those too. */

#define SPATIALI_SMALLEST_CHUNK \
    4096 /* ids: more wastes memory at the end of each job, fewer at the end of each chunk */
#define SPATIALI_CHUNK_SIZES 20

typedef struct spatiali_chunk {
    struct spatiali_chunk *next;
    uint64_t size; /* the ids that follow are SPATIALI_SMALLEST_CHUNK << size */
} spatiali_chunk;

typedef struct spatiali_chunks {
    spatiali_chunk *first[SPATIALI_CHUNK_SIZES];
    spatiali_chunk *unused[SPATIALI_CHUNK_SIZES]; /* atomic */
} spatiali_chunks;

/* Relaxed order is enough: a chain is older than the jobs, and the scheduler publishes their results. */
#ifdef SPATIALI_MSVC

static int32_t spatiali_atomic_load(const int32_t *word) { return *(const volatile int32_t *)word; }
static void spatiali_atomic_store(int32_t *word, int32_t value) { _InterlockedExchange((volatile long *)word, value); }

static uint64_t spatiali_atomic_add(uint64_t *total, uint64_t more) {
    for (__int64 seen = 0, was;; seen = was) {
        was = _InterlockedCompareExchange64((volatile __int64 *)total, seen + (__int64)more, seen);
        if (was == seen) return (uint64_t)was + more;
    }
}

static spatiali_chunk *spatiali_atomic_pop(spatiali_chunk **cursor) {
    spatiali_chunk *chunk;
    do {
        chunk = *(spatiali_chunk *volatile *)cursor;
    } while (chunk && _InterlockedCompareExchangePointer((void *volatile *)cursor, chunk->next, chunk) != chunk);
    return chunk;
}

#else

static int32_t spatiali_atomic_load(const int32_t *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
/* NOLINTBEGIN(readability-non-const-parameter): the check does not see these built-ins write */
static void spatiali_atomic_store(int32_t *word, int32_t value) { __atomic_store_n(word, value, __ATOMIC_RELAXED); }
static uint64_t spatiali_atomic_add(uint64_t *total, uint64_t more) {
    return __atomic_add_fetch(total, more, __ATOMIC_RELAXED);
}
/* NOLINTEND(readability-non-const-parameter) */

static spatiali_chunk *spatiali_atomic_pop(spatiali_chunk **cursor) {
    spatiali_chunk *chunk = __atomic_load_n(cursor, __ATOMIC_RELAXED);
    while (chunk) {
        if (__atomic_compare_exchange_n(cursor, &chunk, chunk->next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) break;
    }
    return chunk;
}

#endif

static uint64_t spatiali_chunk_bytes(uint64_t size) {
    return sizeof(spatiali_chunk) + ((uint64_t)SPATIALI_SMALLEST_CHUNK << size) * sizeof(spatial_id);
}

/* Allocates a chunk onto a job's own chain. */
static spatiali_chunk *spatiali_new_chunk(const spatial_allocator *allocator, uint32_t size, spatiali_chunk **fresh) {
    spatiali_chunk *const chunk = (spatiali_chunk *)spatiali_allocate(allocator, spatiali_chunk_bytes(size));
    if (!chunk) return NULL;
    chunk->next = *fresh;
    chunk->size = size;
    *fresh = chunk;
    return chunk;
}

static void spatiali_adopt_chunks(spatiali_chunks *chunks, spatiali_chunk *fresh) {
    while (fresh) {
        spatiali_chunk *const chunk = fresh;
        fresh = chunk->next;
        chunk->next = chunks->first[chunk->size];
        chunks->first[chunk->size] = chunk;
    }
}

static void spatiali_release_chunks(const spatiali_chunks *chunks, const spatial_allocator *allocator) {
    for (uint32_t size = 0; size < SPATIALI_CHUNK_SIZES; size++) {
        for (spatiali_chunk *chunk = chunks->first[size], *next; chunk; chunk = next) {
            next = chunk->next;
            spatiali_release(allocator, chunk, (size_t)spatiali_chunk_bytes(size));
        }
    }
}
