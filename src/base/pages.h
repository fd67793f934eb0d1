#pragma once

/* ---- Pages: an array that grows without moving what it holds, so that no growth costs in proportion to its size ----
 *
 * The pages lie in a few slabs. While less than one page is needed, the first slab is shorter than a page. */

#include "base/allocator.h"
#include "base/numbers.h"

/* The head of a later slab. Its pages start a cache line in. */
typedef struct spatiali_slab {
    struct spatiali_slab *next;
    size_t bytes;
} spatiali_slab;

typedef struct spatiali_pages {
    spatiali_buffer table; /* a pointer to each page */
    spatiali_buffer first;
    spatiali_slab *later;
    uint32_t count; /* of whole pages */
} spatiali_pages;

SPATIALI_INLINE void *spatiali_page(const spatiali_pages *pages, uint32_t index) {
    return ((void *const *)pages->table.data)[index];
}

static bool spatiali_reserve_table(spatiali_memory *memory, spatiali_pages *pages, uint64_t count) {
    return spatiali_reserve(memory, &pages->table, count * sizeof(void *), pages->table.bytes);
}

static void spatiali_release_slabs(spatiali_memory *memory, spatiali_pages *pages) {
    spatiali_release_buffer(memory, &pages->first);
    while (pages->later) {
        spatiali_buffer slab = {pages->later, pages->later->bytes};
        pages->later = pages->later->next;
        spatiali_release_buffer(memory, &slab);
    }
    pages->count = 0;
}

static void spatiali_release_pages(spatiali_memory *memory, spatiali_pages *pages) {
    spatiali_release_slabs(memory, pages);
    spatiali_release_buffer(memory, &pages->table);
}

/* The half of getting `bytes` in one piece that can fail. `slab` stays empty if the first slab is large enough. */
static bool spatiali_prepare_slab(spatiali_memory *memory, spatiali_pages *pages, size_t page_bytes, uint64_t bytes,
                                  spatiali_buffer *slab) {
    if (bytes <= pages->first.bytes) return true;
    if (bytes < spatiali_grown(pages->first.bytes)) bytes = spatiali_grown(pages->first.bytes);
    const uint64_t count = (bytes + page_bytes - 1) / page_bytes;
    return spatiali_reserve_table(memory, pages, count) &&
           spatiali_reserve(memory, slab, count > 1 ? count * page_bytes : bytes, 0);
}

/* The other half, which loses the contents unless `slab` is empty. */
static void spatiali_adopt_slab(spatiali_memory *memory, spatiali_pages *pages, size_t page_bytes,
                                const spatiali_buffer *slab) {
    if (!slab->data) return;
    spatiali_release_slabs(memory, pages);
    pages->first = *slab;
    pages->count = (uint32_t)(slab->bytes / page_bytes);
    for (uint32_t i = 0; i < spatiali_maxu(pages->count, 1); i++) {
        ((void **)pages->table.data)[i] = (char *)slab->data + i * page_bytes;
    }
}

/* Makes room for `bytes`: a part of one page, or whole ones. The contents are kept, after a failure too. */
static bool spatiali_reserve_pages(spatiali_memory *memory, spatiali_pages *pages, size_t page_bytes, uint64_t bytes) {
    if (bytes <= pages->first.bytes || bytes <= (uint64_t)pages->count * page_bytes) return true;
    if (pages->count == 0) {
        spatiali_buffer slab = {NULL, 0};
        if (!spatiali_prepare_slab(memory, pages, page_bytes, bytes, &slab)) return false;
        if (slab.data && pages->first.data) memcpy(slab.data, pages->first.data, pages->first.bytes);
        spatiali_adopt_slab(memory, pages, page_bytes, &slab);
        return true;
    }
    const uint32_t count = spatiali_maxu((uint32_t)(bytes / page_bytes), (uint32_t)spatiali_grown(pages->count));
    spatiali_buffer slab = {NULL, 0};
    if (!spatiali_reserve_table(memory, pages, count) ||
        !spatiali_reserve(memory, &slab, SPATIALI_CACHE_LINE + (uint64_t)(count - pages->count) * page_bytes, 0)) {
        return false;
    }
    const spatiali_slab head = {pages->later, slab.bytes};
    pages->later = (spatiali_slab *)slab.data;
    *pages->later = head;
    for (char *page = (char *)slab.data + SPATIALI_CACHE_LINE; pages->count < count; page += page_bytes) {
        ((void **)pages->table.data)[pages->count++] = page;
    }
    return true;
}
